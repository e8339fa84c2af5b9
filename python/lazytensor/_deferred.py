# SPDX-License-Identifier: MIT
"""Running a module's own load_state_dict() with no copy of its state. Imports torch.

The state dict holds placeholders that have a shape and no memory. A copy from one becomes a waiting
write. Any other use of one reads it, and any use of another tensor first finishes the writes, so
hooks see what they would have seen.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch

from . import _frameworks
from ._borrow import tensors_in
from ._casts import CheckedCasts

# These need no values.
DESCRIPTIONS = {
    *(
        getattr(torch.Tensor, name).__get__
        for name in ("shape", "ndim", "dtype", "device", "layout", "is_meta", "requires_grad")
    ),
    *(
        getattr(torch.Tensor, name)
        for name in ("size", "dim", "numel", "is_floating_point", "__len__", "__hash__")
    ),
}


class Placeholder(torch.Tensor):  # type: ignore[misc]
    """A stored tensor that has not been read."""

    __torch_function__ = torch._C._disabled_torch_function_impl
    stored_name: str
    casts: CheckedCasts
    value: torch.Tensor | None

    @staticmethod
    def of(casts: CheckedCasts, name: str) -> Placeholder:
        handle = casts.writes.source.handle(name)
        shape = _frameworks.torch_shape(handle.shape, handle.dtype)
        dtype = _frameworks.torch_dtype(handle.dtype)
        self: Placeholder = torch.Tensor._make_wrapper_subclass(
            Placeholder, shape, dtype=dtype, device="cpu"
        )
        self.stored_name, self.casts, self.value = name, casts, None
        return self

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """For code that DeferredCopies does not see, such as TorchScript."""
        read([leaf for leaf in tensors_in((args, kwargs)) if isinstance(leaf, Placeholder)])
        args, kwargs = torch.utils._pytree.tree_map_only(
            Placeholder, lambda leaf: leaf.value, (args, kwargs or {})
        )
        return func(*args, **kwargs)


def read(placeholders: list[Placeholder]) -> None:
    if unread := [item for item in placeholders if item.value is None]:
        values = unread[0].casts.writes.read([item.stored_name for item in unread], "torch")
        for item, value in zip(unread, values, strict=True):
            item.value = value
            item.casts.track(value, item.stored_name)


def materialize(placeholders: list[Placeholder]) -> None:
    """Each becomes a plain tensor, wherever it has been put."""
    read(placeholders)
    for item in placeholders:
        if isinstance(item, Placeholder) and item.value is not None:
            torch._C._swap_tensor_impl(item, item.value.detach())
            del item.stored_name, item.casts, item.value
            item.__class__ = torch.Tensor


class DeferredCopies(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __init__(
        self, casts: CheckedCasts, copy: Callable[[torch.Tensor, torch.Tensor], bool]
    ) -> None:
        """copy() defers a copy to its first argument from its second, or returns False."""
        super().__init__()
        self.casts, self.copy = casts, copy
        self.placeholders: list[weakref.ref[Placeholder]] = []

    def placeholder(self, name: str) -> Placeholder:
        result = Placeholder.of(self.casts, name)
        self.placeholders.append(weakref.ref(result))
        return result

    def read_kept(self) -> None:
        """For those that the module has kept, as it may its extra state."""
        materialize([item for ref in self.placeholders if isinstance(item := ref(), Placeholder)])

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in DESCRIPTIONS:
            return func(*args, **kwargs)
        try:
            # The second is what copies after set_swap_module_params_on_conversion(True).
            copies = func is torch.Tensor.copy_ or (
                func is torch.Tensor.module_load and not kwargs.get("assign")
            )
            if copies and isinstance(args[0], Placeholder):
                materialize([args[0]])
            if copies and len(args) > 1 and self.copy(args[0], args[1]):
                return args[0] if func is torch.Tensor.copy_ else args[0].detach()
            tensors = list(tensors_in((args, kwargs)))
            placeholders = [tensor for tensor in tensors if isinstance(tensor, Placeholder)]
            if len(placeholders) < len(tensors):
                self.casts.writes.flush()
            materialize(placeholders)
        except Exception as error:
            self.casts.failure = self.casts.failure or error
            raise
        return func(*args, **kwargs)
