# SPDX-License-Identifier: MIT
"""Which boxes of a whole tensor a DTensor has on this rank."""

from __future__ import annotations

import itertools
import math

from . import _frameworks
from ._borrow import is_dense, is_instance

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

    from . import _native


def is_dtensor(value: object) -> bool:
    return is_instance(value, "torch.distributed.tensor", "DTensor")


def shard_identity(tensor: Any) -> object:
    """Equal for DTensors that are tied, also on a rank that has none of their elements."""
    local = tensor._local_tensor
    if not is_dense(local):
        return "shard", id(local)
    return "shard", local.untyped_storage()._cdata, local.storage_offset(), tensor.shape


def new_shard(like: Any, stored: _native.Tensor) -> Any:
    """A DTensor for what is stored: sharded as like is, or if its shape differs, replicated."""
    import torch
    from torch.distributed.tensor import DTensor

    dtype = _frameworks.torch_dtype(stored.dtype)
    shape = _frameworks.torch_shape(stored.shape, stored.dtype)
    if shape == like.shape:
        return torch.empty_like(like.detach(), dtype=dtype)
    whole = torch.empty(shape, dtype=dtype, device=like.device)
    return DTensor.from_local(whole, like.device_mesh)


def box_of(whole: _native.Tensor, starts: Sequence[int], sizes: Sequence[int]) -> _native.Tensor:
    """A view, by PyTorch's sizes, which count F4 in pairs."""
    bounds = [(start, start + size) for start, size in zip(starts, sizes, strict=True)]
    if whole.dtype == "F4":
        bounds[-1] = 2 * bounds[-1][0], 2 * bounds[-1][1]
    if all(bound == (0, size) for bound, size in zip(bounds, whole.shape, strict=True)):
        return whole
    return whole.index(f"[{','.join(f'{start}:{end}' for start, end in bounds)}]")


def part(whole: range, count: int, index: int) -> range:
    """As torch.chunk() cuts, which can leave the last parts empty."""
    size = -(-len(whole) // count)
    return whole[index * size : (index + 1) * size]


def shard(runs: list[range], count: int, index: int, groups: int) -> list[range]:
    """One rank's part of each of the groups, of the positions that the runs have between them."""
    kept = []
    for group in range(groups):
        wanted = part(part(range(sum(map(len, runs))), groups, group), count, index)
        before = 0
        for run in runs:
            kept.append(run[max(wanted.start - before, 0) : max(wanted.stop - before, 0)])
            before += len(run)
    return list(filter(None, kept))


def local_runs(tensor: Any, name: str) -> list[list[range]]:
    """For each dimension, the positions in the whole that the local tensor has, in its order."""
    mesh, runs = tensor.device_mesh, [[range(size)] for size in tensor.shape]
    for axis, placement in enumerate(tensor.placements):
        kind = type(placement).__name__
        if kind in ("Shard", "_StridedShard"):
            groups = int(getattr(placement, "split_factor", 1))
            index = mesh.get_coordinate()[axis]
            runs[placement.dim] = shard(runs[placement.dim], mesh.size(axis), index, groups)
        elif not placement.is_replicate():
            raise ValueError(
                f"tensor {name!r}: a DTensor with the placement {placement} holds no box of the "
                "whole; redistribute it to Shard or Replicate"
            )
    shape, local = tuple(sum(map(len, of_dim)) for of_dim in runs), tensor._local_tensor
    if shape != local.shape and (math.prod(shape) or local.numel()):
        raise ValueError(
            f"tensor {name!r}: its placements give this rank {list(shape)} of it, and its local "
            f"tensor is {list(local.shape)}; give DTensor.from_local() the whole shape"
        )
    return runs


def local_boxes(tensor: Any, name: str) -> Iterator[tuple[list[int], Any]]:
    """Views of the local tensor, each with where it starts in the whole. None is empty."""
    if tensor.device_mesh.get_coordinate() is None:
        return
    runs = local_runs(tensor, name)
    local = tensor._local_tensor.detach()
    placed = [zip(of, itertools.accumulate(map(len, of), initial=0), strict=False) for of in runs]
    for box in itertools.product(*placed) if local.numel() else ():
        view = local[tuple(slice(at, at + len(run)) for run, at in box)]
        yield [run.start for run, _ in box], view
