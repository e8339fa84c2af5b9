# SPDX-License-Identifier: MIT
"""A process's rank among those that share an epoch out."""

from __future__ import annotations

import sys

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The usual names of a mesh's dimensions whose ranks get the same samples, and different ones.
MODEL_PARALLEL = ("tp", "pp", "cp", "sp", "mp", "tensor", "pipeline", "context", "model")
DATA_PARALLEL = ("dp", "ddp", "fsdp", "data", "batch", "replicate", "shard")


def is_data_parallel(name: str | None, alone: bool) -> bool:
    word = (name or "").lower().split("_")[0]
    if word in MODEL_PARALLEL:
        return False
    if word in DATA_PARALLEL or alone:
        return True
    raise ValueError(
        f"the mesh's dimension {name!r} may or may not be data-parallel; give the part of the "
        'mesh that is, such as mesh["dp"], or its process group'
    )


def rank_in(group: Any) -> tuple[int, int]:
    """From a ProcessGroup, or from the data-parallel dimensions of a DeviceMesh."""
    if not hasattr(group, "get_coordinate"):
        if not hasattr(group, "rank"):
            raise TypeError(
                f"group is a DeviceMesh or a ProcessGroup that this process is in, not {group!r}"
            )
        return group.rank(), group.size()
    coordinate = group.get_coordinate()
    if coordinate is None:
        raise ValueError("this process is not in the mesh")
    rank, size = 0, 1
    for dimension, name in enumerate(group.mesh_dim_names or [None] * group.ndim):
        if is_data_parallel(name, group.ndim == 1):
            rank = rank * group.size(dimension) + coordinate[dimension]
            size *= group.size(dimension)
    return rank, size


def group_rank() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def resolve_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if world_size is None or (rank is None and world_size > 1):
        job_rank, job_size = group_rank() or _native.launcher_rank()
        world_size = job_size if world_size is None else world_size
        if rank is None and world_size == job_size:
            rank = job_rank
    if world_size < 1:
        raise ValueError(f"world_size is at least 1, not {world_size}")
    if rank is None and world_size > 1:
        raise ValueError(f"a world_size of {world_size} needs a rank")
    return rank or 0, world_size
