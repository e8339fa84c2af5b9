# SPDX-License-Identifier: MIT
"""Tensors that record how transformers' conversions cut, turn and join the stored ones.

Each parameter then comes out as boxes of lazy views, which one load fills in place. A conversion
that does anything else gets the real values, so it is right too.
"""

from __future__ import annotations

import contextlib
import itertools
import mmap
from collections import defaultdict

import torch

from .. import _frameworks
from .._borrow import tensors_in
from .._budget import Part
from .._load_into import load_into

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .. import _native
    from .._tensor import Tensor

HUGE_PAGE = 2 << 20
DEVICES = "cpu", "cuda"
FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
CAST_FROM = FLOATS | {torch.float8_e4m3fn, torch.float8_e5m2}
# These need no values.
DESCRIBING = {
    *(getattr(torch.Tensor, name).__get__ for name in ("shape", "dtype", "ndim")),
    *(getattr(torch.Tensor, name) for name in ("dim", "size", "numel", "is_floating_point")),
}


class Stored:
    """An entry of the state dict. transformers takes entry[...].to(device, dtype) of it."""

    def __init__(self, tensor: Tensor, mapped: bool) -> None:
        self.tensor, self.mapped = tensor, mapped

    def __getitem__(self, index: Any) -> Stored:
        return self if index is ... else Stored(self.tensor[index], self.mapped)

    def to(self, device: Any = None, dtype: torch.dtype | None = None) -> torch.Tensor:
        tensor, target = self.tensor, torch.device("cpu" if device is None else device)
        stored = getattr(torch, _frameworks.THEIR_NAMES.get(tensor.dtype, ""), None)
        dtype = dtype or stored
        is_ours = dtype == stored or (dtype in FLOATS and stored in CAST_FROM)
        if target.type not in DEVICES or not is_ours:
            result: torch.Tensor = tensor.load("torch").to(target, dtype)
            return result
        layout = torch.empty_strided(
            tensor.shape, tensor._handle.strides, dtype=dtype, device="meta"
        )
        return traced(layout, [Part(tensor, (0,) * tensor.ndim)], target, self.mapped)


class Traced(torch.Tensor):  # type: ignore[misc]
    meta: torch.Tensor  # on the meta device, with the strides that the result would have had
    parts: list[Part]
    target: torch.device
    mapped: bool
    loaded: torch.Tensor | None

    def derive(self, layout: torch.Tensor, parts: list[Part]) -> Traced:
        return traced(layout, parts, self.target, self.mapped)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func in DESCRIBING:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs)
        inputs = list(tensors_in((args, kwargs)))
        if func in RULES and is_alike(inputs):
            result = RULES[func](*args, **kwargs)
            if result is not NotImplemented:
                return result
        unread = [it for it in inputs if isinstance(it, Traced) and it.loaded is None]
        for tensor, real in zip(unread, read(unread), strict=True):
            tensor.loaded = real
        return func(*with_values(args), **with_values(kwargs))


def traced(layout: torch.Tensor, parts: list[Part], target: torch.device, mapped: bool) -> Traced:
    self: Traced = torch.Tensor._make_subclass(Traced, layout)
    self.meta, self.parts, self.target, self.mapped = layout, parts, target, mapped
    self.loaded = None
    return self


def is_alike(inputs: list[Any]) -> bool:
    """Whether all are unread, and can be joined with no cast."""
    if not all(isinstance(it, Traced) and it.loaded is None for it in inputs):
        return False
    return len({(it.meta.dtype, it.target) for it in inputs}) == 1


def with_values(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_values(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(with_values, value))
    return value.loaded if isinstance(value, Traced) else value


def replaced(values: Sequence[int], dim: int, value: int) -> tuple[int, ...]:
    return (*values[:dim], value, *values[dim + 1 :])


def axis(tensor: Traced, dim: int) -> int:
    return range(tensor.meta.ndim)[dim]


def transpose(input: Traced, dim0: int, dim1: int) -> Traced:
    order = list(range(input.meta.ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    parts = [Part(p.source.permute(order), tuple(p.start[i] for i in order)) for p in input.parts]
    return input.derive(input.meta.transpose(dim0, dim1), parts)


def unsqueeze(input: Traced, dim: int) -> Traced:
    layout = input.meta.unsqueeze(dim)
    dim %= layout.ndim
    index = (*[slice(None)] * dim, None)
    parts = [Part(p.source[index], (*p.start[:dim], 0, *p.start[dim:])) for p in input.parts]
    return input.derive(layout, parts)


def cut(input: Traced, pieces: Sequence[torch.Tensor], dim: int) -> tuple[Traced, ...]:
    """pieces are the layouts, which follow each other along dim."""
    dim = axis(input, dim)
    edges = [0, *itertools.accumulate(piece.shape[dim] for piece in pieces)]
    results = []
    for piece, (begin, end) in zip(pieces, itertools.pairwise(edges), strict=True):
        parts = []
        for part in input.parts:
            at = part.start[dim]
            low, high = max(begin, at), min(end, at + part.source.shape[dim])
            if low < high:
                source = part.source[(*[slice(None)] * dim, slice(low - at, high - at))]
                parts.append(Part(source, replaced(part.start, dim, low - begin)))
        results.append(input.derive(piece, parts))
    return tuple(results)


def cat(tensors: Sequence[Traced], dim: int = 0) -> Traced:
    first, dim = tensors[0], axis(tensors[0], dim)
    shapes = [it.meta.shape for it in tensors]
    if len({replaced(shape, dim, 0) for shape in shapes}) > 1:
        raise ValueError(f"cannot join the shapes {sorted({tuple(shape) for shape in shapes})}")
    edges = [0, *itertools.accumulate(shape[dim] for shape in shapes)]
    parts = [
        Part(part.source, replaced(part.start, dim, part.start[dim] + at))
        for tensor, at in zip(tensors, edges, strict=False)
        for part in tensor.parts
    ]
    shape = replaced(shapes[0], dim, edges[-1])
    return first.derive(torch.empty(shape, dtype=first.meta.dtype, device="meta"), parts)


def stack(tensors: Sequence[Traced], dim: int = 0) -> Traced:
    return cat([unsqueeze(tensor, dim) for tensor in tensors], dim)


def chunk(input: Traced, chunks: int, dim: int = 0) -> tuple[Traced, ...]:
    return cut(input, input.meta.chunk(chunks, dim), dim)


def split(input: Traced, sizes: Any, dim: int = 0) -> tuple[Traced, ...]:
    return cut(input, torch.split(input.meta, sizes, dim), dim)


def contiguous(input: Traced, **options: Any) -> Traced:
    return input.derive(input.meta.contiguous(**options), input.parts)


def to(input: Traced, device: Any = None, *others: Any, **options: Any) -> Any:
    """transformers joins its largest weights for the CPU, and then moves them."""
    if others or options or not isinstance(device, str | int | torch.device):
        return NotImplemented
    if (target := torch.device(device)).type not in DEVICES:
        return NotImplemented
    return traced(input.meta, input.parts, target, input.mapped)


RULES: dict[Any, Callable[..., Any]] = {
    torch.Tensor.to: to,
    torch.Tensor.contiguous: contiguous,
    torch.Tensor.transpose: transpose,
    torch.transpose: transpose,
    torch.Tensor.chunk: chunk,
    torch.chunk: chunk,
    torch.split: split,
    torch.cat: cat,
    torch.stack: stack,
}


def allocate(tensor: Traced) -> torch.Tensor:
    """PyTorch's own memory on the CPU has small pages, whose faults cost more than the reads."""
    layout = torch.empty_like(tensor.meta)
    if tensor.target.type != "cpu" or layout.nbytes < HUGE_PAGE:
        return torch.empty_like(layout, device=tensor.target)
    memory = mmap.mmap(-1, layout.nbytes, mmap.MAP_PRIVATE)
    with contextlib.suppress(OSError):  # from a kernel that has none
        memory.madvise(mmap.MADV_HUGEPAGE)
    return torch.frombuffer(memory, dtype=layout.dtype).as_strided(layout.shape, layout.stride())


def box_of(whole: torch.Tensor, part: Part) -> torch.Tensor:
    sizes = part.source.shape
    return whole[tuple(slice(at, at + size) for at, size in zip(part.start, sizes, strict=True))]


def is_as_stored(tensor: Traced) -> bool:
    dtype = _frameworks.dtype_name(tensor.meta.dtype)
    return tensor.target.type == "cpu" and all(it.source.dtype == dtype for it in tensor.parts)


def read(
    tensors: Sequence[Traced], landed: dict[_native.Tensor, torch.Tensor] | None = None
) -> list[torch.Tensor]:
    """The values of each. What is stored as it is wanted is mapped, in the order given.

    landed has some that were loaded earlier. It is emptied, so that the rest are freed in time.
    """
    results: dict[int, torch.Tensor] = {}
    whole = defaultdict(list)
    sources: dict[str, Tensor] = {}
    boxes = {}
    for number, tensor in enumerate(tensors):
        if len(tensor.parts) == 1 and tensor.meta.is_contiguous():
            source, wanted = tensor.parts[0].source, (tensor.target, tensor.meta.dtype)
            early = landed.get(source._handle) if landed else None
            if early is not None and (early.device, early.dtype) == wanted:
                results[number] = early
            else:
                whole[(*wanted, tensor.mapped, source._verify)].append(number)
            continue
        results[number] = allocate(tensor)
        for part in tensor.parts:
            key = str(len(sources))
            sources[key], boxes[key] = part.source, box_of(results[number], part)
    if landed:
        landed.clear()
    for (target, dtype, mapped, verify), numbers in whole.items():
        handles = tuple(tensors[number].parts[0].source._handle for number in numbers)
        loaded = _frameworks.load(
            handles, "torch", target, dtype, cast_all=True, mmap=mapped, verify=verify
        )
        results.update(zip(numbers, loaded, strict=True))
    if sources:
        load_into(sources, boxes, verify=all(source._verify for source in sources.values()))
    # A load ties what is stored once, where transformers' casts and moves make a copy of each.
    seen = set()
    for number, tensor in enumerate(tensors):
        if (address := results[number].data_ptr()) in seen and not is_as_stored(tensor):
            results[number] = results[number].clone()
        seen.add(address)
    return [results[number] for number in range(len(tensors))]
