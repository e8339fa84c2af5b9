# SPDX-License-Identifier: MIT
"""A tensor with a weight's shape, dtype and device, whose values come for each operation.

It works below autograd, so it serves any code that uses a weight, in any module. Its views are such
tensors too. No tensor over the streamer's memory outlives an operation, so none can be written to,
and none keeps a group from being evicted. Imports torch.
"""

from __future__ import annotations

import functools
import math
import sys
import traceback
from collections.abc import Callable, Collection, Iterable
from typing import Any, NoReturn

import torch
from torch._C import DispatchKey

from ._budget_plan import Entry
from ._budget_supply import Supply, torch_dtype

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]
Handler = Callable[[Any, Arguments, Keywords], Any]

SEQUENCES = (list, tuple)
INDEX_DTYPES = (torch.int32, torch.int64)
NO_ADDRESS = "a streamed weight has no memory of its own; its clone() is an ordinary tensor"


class StreamedTensor(torch.Tensor):  # type: ignore[misc]
    _supply: Supply
    _entry: Entry
    _layout: torch.Tensor  # on the meta device: the same view of a tensor like the weight

    # With one, nn.MultiheadAttention and others would take paths that round differently.
    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(
        cls, func: Any, types: Any, args: Arguments = (), kwargs: Keywords | None = None
    ) -> Any:
        # Keeping torch.compile() out would import it, which is slow.
        run = dispatch_uncompiled if "torch._dynamo" in sys.modules else dispatch
        return run(func, args, kwargs or {})

    def _refuse(self, action: str) -> NoReturn:
        raise RuntimeError(
            f"{self._entry.name!r} is streamed from its file within a budget, so it cannot "
            f"{action}. Its clone() is an ordinary tensor, and load_into() gives a whole model"
        )

    @property
    def data(self) -> torch.Tensor:
        return self.detach()

    @data.setter
    def data(self, value: torch.Tensor) -> None:
        """Module.to() assigns each parameter to itself if there is nothing to change."""
        if value is not self:
            self._refuse("be moved, cast or replaced")

    def data_ptr(self) -> NoReturn:
        self._refuse("give an address, as saving it or a custom kernel needs")

    def untyped_storage(self) -> NoReturn:
        self._refuse("give its storage, as saving or sharing it needs")

    def _copy(self) -> torch.Tensor:
        with torch.no_grad():
            copy = self.clone().requires_grad_(self.requires_grad)
        is_parameter = isinstance(self, torch.nn.Parameter)
        return torch.nn.Parameter(copy, self.requires_grad) if is_parameter else copy

    def tolist(self) -> Any:
        return self._copy().tolist()

    def numpy(self, *, force: bool = False) -> Any:
        """A copy, which is read-only since a write to it would not reach the weight."""
        array = self._copy().numpy(force=force)
        array.flags.writeable = False
        return array

    def __dlpack__(self, **options: Any) -> NoReturn:
        self._refuse("lend its memory")

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._copy().__reduce_ex__(protocol)

    def __deepcopy__(self, memo: dict[int, Any]) -> torch.Tensor:
        """The copy shares the budget."""
        copy = streamed(self._supply, self._entry, self._layout)
        copy.__dict__ |= self.__dict__
        return copy.requires_grad_(self.requires_grad)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if not self.ndim else format(repr(self), spec)

    def __repr__(self, *, tensor_contents: Any = None) -> str:
        return f"<streamed {self._entry.name!r} {self.dtype} {list(self.shape)} {self.device}>"


def streamed(supply: Supply, entry: Entry, layout: torch.Tensor) -> StreamedTensor:
    if torch.is_inference_mode_enabled():
        # Autograd cannot make an inference tensor the view of a parameter.
        with torch.inference_mode(False):
            return streamed(supply, entry, layout)
    tensor: StreamedTensor = torch.Tensor._make_wrapper_subclass(
        StreamedTensor,
        layout.shape,
        layout.stride(),
        layout.storage_offset(),
        dtype=layout.dtype,
        device=supply.torch_device,
    )
    # Code that goes round the dispatcher would otherwise follow a null pointer.
    torch._C._set_storage_data_ptr_access_error_msg(torch._C._storage_id(tensor), NO_ADDRESS)
    tensor._supply, tensor._entry, tensor._layout = supply, entry, layout
    return tensor


def view_of(values: torch.Tensor, layout: torch.Tensor, skipped: int = 0) -> torch.Tensor:
    """values has the weight's elements from skipped on."""
    place = layout.shape, layout.stride(), int(layout.storage_offset()) - skipped
    if layout.dtype == values.dtype:
        return values.as_strided(*place)
    empty = values.new_empty(0, dtype=layout.dtype)
    return empty.set_(values.untyped_storage(), place[2], *place[:2])


def row_size(tensor: StreamedTensor) -> int:
    """The elements in each index of its weight's first dimension; 0 if those cannot come apart."""
    entry, layout = tensor._entry, tensor._layout
    same_dtype = layout.dtype == torch_dtype(entry)
    return math.prod(entry.shape[1:]) if entry.shape and same_dtype and not entry.strides else 0


def values_of(tensor: StreamedTensor) -> torch.Tensor:
    """A view that spans few rows of a table, or one expert, needs only those."""
    supply, entry, layout = tensor._supply, tensor._entry, tensor._layout
    if (entry.by_experts or entry.by_rows) and (size := row_size(tensor)):
        offset = int(layout.storage_offset())
        last = offset + sum((n - 1) * s for n, s in zip(layout.shape, layout.stride(), strict=True))
        rows = range(offset // size, last // size + 1 if layout.numel() else 0)
        if entry.by_experts and len(rows) == 1:
            supply.hint([entry, *entry.siblings], rows)
            return view_of(supply.expert(entry, rows.start), layout, rows.start * size)
        if 2 * len(rows) <= entry.shape[0]:
            return view_of(supply.rows(entry, rows), layout, rows.start * size)
    return view_of(supply.whole(entry), layout)


def streamed_in(arguments: Iterable[Any]) -> list[StreamedTensor]:
    found = []
    for argument in arguments:
        if type(argument) is StreamedTensor:
            found.append(argument)
        elif type(argument) in SEQUENCES:
            found += streamed_in(argument)
    return found


def with_values(arguments: Iterable[Any], values: dict[int, torch.Tensor]) -> list[Any]:
    """values has each streamed tensor's by its id."""
    return [
        with_values(it, values) if type(it) in SEQUENCES else values.get(id(it), it)
        for it in arguments
    ]


def compute(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Runs an operation on the values of the streamed tensors among its arguments."""
    weights = streamed_in((*args, *kwargs.values()))
    supply = weights[0]._supply
    # Waiting for another module's lock while holding this one's could deadlock.
    values = {id(it): it.clone() for it in weights if it._supply is not supply}
    with supply.lock:
        supply.begin()
        for weight in weights:
            if id(weight) not in values:
                values[id(weight)] = values_of(weight)
        if kwargs:
            kwargs = dict(zip(kwargs, with_values(kwargs.values(), values), strict=True))
        return owned(func(*with_values(args, values), **kwargs), values.values())


def owned(result: Any, lent: Collection[torch.Tensor]) -> Any:
    """A few operations, such as _unsafe_view, return their argument's memory unannounced."""
    if isinstance(result, torch.Tensor):
        return result.clone() if any(torch._C._is_alias_of(result, it) for it in lent) else result
    if isinstance(result, list | tuple):
        return type(result)(owned(item, lent) for item in result)
    return result


def view(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    base = args[0]
    if not isinstance(base, StreamedTensor):
        return compute(func, args, kwargs)
    layout = func(base._layout, *args[1:], **kwargs)
    if isinstance(layout, torch.Tensor):
        return streamed(base._supply, base._entry, layout)
    return [streamed(base._supply, base._entry, piece) for piece in layout]


def write(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    for place, argument in enumerate(func._schema.arguments):
        # set_() would give its target the weight's memory.
        if argument.is_write or func.overloadpacket is torch.ops.aten.set_:
            value = args[place] if place < len(args) else kwargs.get(argument.name)
            for weight in streamed_in([value]):
                weight._refuse(f"be changed in place, as by {func}")
    return compute(func, args, kwargs)


def decompose(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    """In inference mode, operations arrive that autograd would have made of simpler ones."""
    # Views must get their base's requires_grad, by which matmul chooses its kernel.
    with torch._C._SetExcludeDispatchKeyGuard(DispatchKey.ADInplaceOrView, False):
        return func._op_dk(DispatchKey.CompositeImplicitAutograd, *args, **kwargs)


def cast(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Autocast would keep its copy of every weight. Its block restores the setting as it ends."""
    torch.autocast_increment_nesting()
    if torch.autocast_decrement_nesting():
        torch.set_autocast_cache_enabled(False)
    return compute(func, args, kwargs)


def make_like(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    """It takes a shape, a dtype and a device from the weight, and no values."""
    device = kwargs.get("device") or args[0]._supply.torch_device
    return func(args[0]._layout, *args[1:], **{**kwargs, "device": device})


def has_all_rows(tensor: Any) -> bool:
    """Whether its first dimension is its weight's, so that each index is within one row."""
    if not isinstance(tensor, StreamedTensor) or not (size := row_size(tensor)):
        return False
    layout = tensor._layout
    if not layout.ndim or (len(layout), layout.stride(0)) != (tensor._entry.shape[0], size):
        return False
    rest = zip(layout.shape[1:], layout.stride()[1:], strict=True)
    return bool(layout.storage_offset() + sum((n - 1) * stride for n, stride in rest) < size)


def in_rows(values: torch.Tensor, layout: torch.Tensor) -> torch.Tensor:
    """The view that has all the weight's rows, of values that are only some of them."""
    shape = (len(values), *layout.shape[1:])
    return values.as_strided(shape, layout.stride(), layout.storage_offset())


def gather(
    weight: Any, indices: Any, wraps: bool, pick: Callable[[torch.Tensor, torch.Tensor], Any]
) -> Any:
    """Calls pick with only the rows that are needed, and their indices. None if it cannot."""
    if not has_all_rows(weight) or getattr(indices, "dtype", None) not in INDEX_DTYPES:
        return None
    count, supply = len(weight), weight._supply
    indices = indices.clone()  # which may be streamed too
    rows, places = (indices.where(indices >= 0, indices + count) if wraps else indices).unique(
        return_inverse=True
    )
    wanted = rows.tolist()
    if wanted and not 0 <= wanted[0] <= wanted[-1] < count:
        raise IndexError(f"an index is out of range for the {count} rows of {weight._entry.name!r}")
    with supply.lock:
        supply.begin()
        values = supply.rows(weight._entry, wanted)
    return pick(in_rows(values, weight._layout), places)


def embedding(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    """Its other arguments matter only to its gradient."""
    result = gather(args[0], args[1], False, func)
    return compute(func, args, kwargs) if result is None else result


def index_select(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    weight, dim, indices = args
    result = gather(weight, indices, False, lambda v, i: func(v, 0, i)) if dim == 0 else None
    return compute(func, args, kwargs) if result is None else result


def index(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    weight, (first, *others) = args
    result = gather(weight, first, True, lambda values, places: func(values, [places, *others]))
    return compute(func, args, kwargs) if result is None else result


def grouped_mm(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    """One expert at a time, and only those that have rows of the input."""
    inputs, weight, offsets, *options = (*args, None) if len(args) == 2 else args
    if (
        not (has_all_rows(weight) and weight._entry.by_experts and weight.ndim == 3)
        or isinstance(inputs, StreamedTensor)
        or inputs.ndim != 2
        or offsets is None
        or offsets.shape != (len(weight),)
        or any(option is not None for option in (*options, *kwargs.values()))
    ):
        return compute(func, args, kwargs)
    supply, entry = weight._supply, weight._entry
    bounds = [0, *offsets.tolist()]
    experts = [expert for expert in range(len(weight)) if bounds[expert] < bounds[expert + 1]]
    counts = offsets.diff(prepend=offsets.new_zeros(1))
    result = inputs.new_zeros(len(inputs), weight.shape[2])
    with supply.lock:
        supply.begin()
        supply.hint([entry, *entry.siblings], experts)
        for expert in experts:
            rows = slice(bounds[expert], bounds[expert + 1])
            result[rows] = func(
                inputs[rows],
                in_rows(supply.expert(entry, expert), weight._layout),
                counts[expert : expert + 1],
            )
    return result


HANDLERS: dict[str, Handler] = {
    "aten::embedding": embedding,
    "aten::index_select": index_select,
    "aten::index.Tensor": index,
    "aten::_grouped_mm": grouped_mm,
    "transformers::grouped_mm_fallback": grouped_mm,
    "aten::_to_copy": cast,
    **{f"aten::{fill}_like": make_like for fill in ("empty", "zeros", "ones", "full", "randn")},
    **{f"aten::new_{fill}": make_like for fill in ("empty", "zeros", "ones", "full")},
    # Views with a flag that a layout does not have.
    "aten::_conj": compute,
    "aten::_neg_view": compute,
}


@functools.cache
def handler_of(func: Any) -> Handler:
    name, schema = func.name(), func._schema
    has_kernel = functools.partial(torch._C._dispatch_has_kernel_for_dispatch_key, name)
    if name in HANDLERS:
        return HANDLERS[name]
    if has_kernel(DispatchKey.CompositeImplicitAutograd) and not any(
        map(has_kernel, (DispatchKey.CPU, DispatchKey.CUDA, DispatchKey.CompositeExplicitAutograd))
    ):
        return decompose
    if schema.is_mutable:
        return write
    return view if func.is_view else compute


def dispatch(func: Any, args: Arguments, kwargs: Keywords) -> Any:
    try:
        return handler_of(func)(func, args, kwargs)
    except BaseException as error:
        # Whoever keeps the error would keep the values in its frames, and so their groups.
        traceback.clear_frames(error.__traceback__)
        raise


dispatch_uncompiled = torch._disable_dynamo(dispatch)
