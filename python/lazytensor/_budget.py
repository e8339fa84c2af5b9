# SPDX-License-Identifier: MIT
"""Running a PyTorch module in a budget of memory: choosing what streams. Imports torch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import torch

from . import _frameworks
from ._borrow import has_storage
from ._budget_plan import Entry, Part, Weight
from ._budget_supply import Supply, fill
from ._budget_tensor import StreamedTensor, streamed
from ._meta import storage_key, view_key
from ._report import listing
from ._sizes import parse_budget
from ._streamer import StreamStats

__all__ = ["Budget", "Part", "Weight", "attach", "tensors_by_tie"]

# Vectors up to this size stay. So do all that are buffers, which batch norm changes unannounced.
VECTOR_BYTES_MAX = 1 << 20
# So do other tensors up to this size, within a share of the budget. Their use would cost more.
SMALL_BYTES_MAX, SMALL_SHARE = 64 << 10, 1 / 16

Tied = dict[str, torch.Tensor]


class Budget:
    """The memory that a module's weights share. It lasts as long as they or this do."""

    def __init__(self, supply: Supply) -> None:
        self._supply = supply
        self.nbytes = supply.budget

    def stats(self) -> StreamStats:
        """They count the tensors that stay, and the rows that are gathered."""
        return self._supply.stats()

    def __deepcopy__(self, memo: dict[int, Any]) -> Budget:
        """Copies of streamed weights share it."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled weights are ordinary tensors, so a module's budget comes back as None."""
        return type(None), ()

    def __repr__(self) -> str:
        return f"<Budget of {self.nbytes} bytes: {self.stats()}>"


def tensors_by_tie(module: torch.nn.Module) -> list[Tied]:
    """The parameters and buffers by name, in the modules' order. Tied ones are in one dict."""
    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"only a torch.nn.Module runs in a budget, not {type(module).__name__}")
    ties: dict[object, Tied] = {}
    for prefix, owner in module.named_modules(remove_duplicate=False):
        for find in (owner.named_parameters, owner.named_buffers):
            for name, tensor in find(prefix, recurse=False, remove_duplicate=False):
                if isinstance(tensor, StreamedTensor):
                    raise ValueError(f"{name!r} is streamed already; build the module again")
                if tensor.is_meta and not has_storage(tensor):
                    raise ValueError(f"{name!r} is not a dense tensor with a shape")
                key = (storage_key(tensor), view_key(tensor)) if has_storage(tensor) else id(tensor)
                ties.setdefault(key, {})[name] = tensor
    return list(ties.values())


def bytes_with_memory(ties: list[Tied]) -> int:
    tensors = [it for tied in ties for it in tied.values() if has_storage(it) and not it.is_meta]
    return sum({storage_key(it): it.untyped_storage().nbytes() for it in tensors}.values())


def checked_parts(name: str, parts: Weight, tensor: torch.Tensor) -> Weight:
    """From the first corner on. Loads refuse parts that overlap, so these leave no hole."""
    shape = list(tensor.shape)
    for part in parts:
        box = part.start, part.source.shape, shape
        if any(len(it) != len(shape) for it in box) or any(
            start < 0 or start + size > end for start, size, end in zip(*box, strict=True)
        ):
            raise ValueError(f"{name!r} is {shape}, and has no {part.source} at {list(part.start)}")
    if (count := sum(math.prod(part.source.shape) for part in parts)) != tensor.numel():
        raise ValueError(f"{name!r} is {shape}, and its parts have {count} elements")
    filled = [part for part in parts if part.source.nbytes]
    parts = [Part(part.source._as(tensor.dtype), tuple(part.start)) for part in filled]
    starts = {part.start for part in parts}
    if len(starts) < len(parts) or any(min(starts, default=())):
        raise ValueError(f"{name!r} has parts that overlap")
    return sorted(parts, key=lambda part: part.start)


def describe(module: torch.nn.Module, tied: Tied, name: str, parts: Weight) -> Entry:
    """With a guess at how it is used. Its first use corrects that."""
    tensor = tied[name]
    dtype = _frameworks.dtype_name(tensor.dtype)
    if dtype not in _frameworks.THEIR_NAMES or dtype == "F4":
        raise TypeError(f"{name!r} is {tensor.dtype}, which cannot be streamed")
    entry = Entry(
        name, checked_parts(name, parts, tensor), tuple(tensor.shape), dtype, tensor.nbytes
    )
    if not tensor.is_contiguous():
        entry.strides = torch.empty_like(tensor).stride()
        return entry
    owners = (module.get_submodule(name.rpartition(".")[0]) for name in tied)
    entry.by_rows = all(isinstance(owner, torch.nn.Embedding) for owner in owners)
    stacked = len(parts) > 1 and all(part.source.shape[:1] == (1,) for part in parts)
    fused = stacked or ("expert" in name and not entry.expert)
    entry.by_experts = tensor.ndim == 3 and len(tensor) > 1 and fused
    return entry


def choose_resident(entries: Mapping[Entry, Tied], room: int) -> set[Entry]:
    """The tensors that get memory of their own, and so are ordinary ones."""
    if sum(entry.nbytes for entry in entries) <= room:
        return set(entries)
    resident, small = set(), 0
    for entry in sorted(entries, key=lambda entry: entry.nbytes):
        is_buffer = not isinstance(entries[entry][entry.name], torch.nn.Parameter)
        is_vector = len(entry.shape) < 2 and (is_buffer or entry.nbytes <= VECTOR_BYTES_MAX)
        if is_vector or not entry.nbytes:
            resident.add(entry)
        elif entry.nbytes <= SMALL_BYTES_MAX and not (entry.by_experts or entry.expert):
            small += entry.nbytes
            if small <= room * SMALL_SHARE:
                resident.add(entry)
    return resident


def link_siblings(entries: list[Entry]) -> None:
    fused = [entry for entry in entries if entry.by_experts]
    for _, run in itertools.groupby(fused, lambda it: (it.name.rpartition(".")[0], it.shape[0])):
        siblings = list(run)
        for index, entry in enumerate(siblings):
            entry.siblings = siblings[index + 1 :]


def become(old: torch.Tensor, new: torch.Tensor) -> None:
    """The module's tensor stays the object that it is, so whatever else refers to it follows."""
    torch._C._swap_tensor_impl(old, new.requires_grad_(old.requires_grad))
    if isinstance(new, StreamedTensor):
        vars(old).update(vars(new), _is_param=isinstance(old, torch.nn.Parameter))
        old.__class__, new.__class__ = StreamedTensor, torch.Tensor


def attach(
    module: torch.nn.Module,
    weights: Mapping[str, Weight],
    budget: int | str,
    device: Any = "cpu",
    *,
    saturate: bool = False,
    verify: bool = True,
    keep_cached: bool | None = None,
) -> Budget:
    """Give values to all the module's tensors that are on the meta device, as they are needed.

    weights has the parts of each, under any one of its names. They are cast to its dtype. The other
    tensors stay where they are, and count against the budget. A failure changes nothing.
    """
    budget, device = parse_budget(budget), _frameworks.device_name(device, "torch")
    if device != "cpu" and not device.startswith("cuda:"):
        raise ValueError(f"a module runs in a budget on 'cpu' or 'cuda', not on {device!r}")
    ties = tensors_by_tie(module)
    on_meta = [tied for tied in ties if next(iter(tied.values())).is_meta]
    if unknown := weights.keys() - {name for tied in on_meta for name in tied}:
        raise ValueError(f"no tensor on the meta device is {listing(sorted(map(repr, unknown)))}")
    if missing := [repr(next(iter(tied))) for tied in on_meta if not tied.keys() & weights.keys()]:
        raise ValueError(f"there are no values for {listing(missing)}, on the meta device")

    entries: dict[Entry, Tied] = {}
    for tied in on_meta:
        name = next(name for name in tied if name in weights)
        entries[describe(module, tied, name, weights[name])] = tied
    taken = bytes_with_memory(ties)
    resident = choose_resident(entries, budget - taken)
    streaming = [entry for entry in entries if entry not in resident]
    loaded = sum(entry.nbytes for entry in resident)
    if taken + loaded + bool(streaming) > budget:
        raise ValueError(
            f"the budget is {budget} bytes, and what cannot be streamed takes {taken + loaded}: "
            f"{taken} in tensors that are not on the meta device, and {loaded} in small ones"
        )
    for entry in streaming:
        for name, tensor in entries[entry].items():
            if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
                raise TypeError(f"{name!r} is a {type(tensor).__name__}, which cannot be streamed")
    link_siblings(streaming)

    verify = verify and any(part.source._verify for entry in entries for part in entry.parts)
    options = {"saturate": saturate, "verify": verify}
    supply = Supply(
        streaming, budget, taken + loaded, device, options | {"keep_cached": keep_cached}
    )
    supply.earlier.bytes_loaded = loaded
    with torch.inference_mode(False), torch.no_grad():
        layouts = {entry: torch.empty_like(tied[entry.name]) for entry, tied in entries.items()}
        values = {
            it: torch.empty_like(layouts[it], device=device) for it in entries if it in resident
        }
        fill(((entry.parts, tensor) for entry, tensor in values.items()), device, **options)
        for entry, tied in entries.items():
            for old in {id(tensor): tensor for tensor in tied.values()}.values():
                if entry in resident:
                    become(old, values[entry].detach())
                else:
                    become(old, streamed(supply, entry, layouts[entry]))
    return Budget(supply)
