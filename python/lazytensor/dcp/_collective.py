# SPDX-License-Identifier: MIT
"""save() and save_async() of a state that the ranks hold between them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

import torch.distributed as dist
import torch.distributed.checkpoint as dcp

from .. import _frameworks, _state
from .._background import SaveFuture
from .._borrow import borrow, is_dense, is_instance, is_tensor, is_torch
from .._gather import GatherFailure
from .._sharded import is_dtensor
from .._types import Path
from ._planner import Planner
from ._writer import Writer, unwrapped

FILE_ENDINGS = (".safetensors", ".json", ".npz", ".npy", ".ltz", ".pt", ".pth", ".bin")

running: list[Future[None]] = []  # the latest save in the background
# By the default group. A thread's collectives would be mixed up with those of the training loop.
background_groups: dict[Any, Any] = {}


def check(path: Path, metadata: Any, dtype: Any, shard_bytes: Any, deflate: bool) -> None:
    name = os.fsdecode(path)
    if name.endswith(FILE_ENDINGS) and not os.path.isdir(name):
        raise ValueError(
            f"{name!r}: a state that the ranks hold between them is saved to a folder; "
            "tensor-inspect convert makes one file of that"
        )
    given = {"metadata": metadata, "dtype": dtype, "shard_bytes": shard_bytes, "deflate": deflate}
    for option, value in given.items():
        if value or (option == "dtype" and value is not None):
            raise ValueError(f"{name!r}: a distributed checkpoint has no {option} option")


def is_plain_array(value: Any) -> bool:
    """PyTorch's loads expect it as a pickle, in which ours find it too."""
    is_array = is_instance(value, "numpy", "ndarray") and type(value).__name__ == "ndarray"
    return is_array and value.dtype.name in _frameworks.STANDARD.values()


def without_subclass(tensor: Any, name: str) -> Any:
    """Our loads read no subclass, so one that cannot be unwrapped is refused."""
    if is_instance(tensor, "torch.distributed._shard.sharded_tensor", "ShardedTensor"):
        return tensor
    local = tensor._local_tensor if is_dtensor(tensor) else tensor
    if is_dense(local):
        return tensor
    if not is_dense(local := unwrapped(local)):
        raise TypeError(f"tensor {name!r}: it is not a plain dense tensor; save its parts")
    if is_dtensor(tensor):
        return type(tensor)(local.detach(), tensor._spec, requires_grad=False)
    return local


def for_pytorch(value: Any, path: tuple[Any, ...] = ()) -> Any:
    """PyTorch would pickle a tuple whole, with its shards, and the tensors of other libraries."""
    if is_torch(value):
        return without_subclass(value, _state.label(path))
    if is_plain_array(value):
        return value
    if is_tensor(value):
        return _frameworks.load((borrow(value, _state.label(path)),), "torch", "cpu", None)[0]
    if isinstance(value, Mapping):
        items = _state.expand_file(value).items()
        return {key: for_pytorch(child, (*path, key)) for key, child in items}
    if all(is_plain_array(it) for _, it in _state.leaves(value)):
        return value
    return [for_pytorch(child, (*path, key)) for key, child in enumerate(value)]


def cause_of(error: BaseException) -> BaseException:
    """PyTorch's CheckpointException is no Exception, and has the error of each rank in it."""
    if not isinstance(error, dcp.CheckpointException):
        return error
    rank, (cause, _) = min(error.failures.items())
    cause.add_note(f"on rank {rank}")
    return cause  # type: ignore[no-any-return]


@contextmanager
def calling_pytorch() -> Iterator[None]:
    wait(running)
    try:
        yield
    except dcp.CheckpointException as error:
        raise cause_of(error) from None


def arguments(state: Any, path: Path, group: Any, options: dict[str, Any]) -> dict[str, Any]:
    size = dist.get_world_size(group)
    try:
        if isinstance(state, GatherFailure):
            raise state.error
        planner, state_dict = Planner(state, size), for_pytorch(state)
    except Exception as error:  # The other ranks would wait for this one.
        planner, state_dict = Planner({}, size, error), {}
    return {
        "planner": planner,
        "state_dict": state_dict,
        "storage_writer": Writer(path, **options),
        "process_group": group,
    }


def save(state: Any, path: Path, group: Any, options: dict[str, Any]) -> None:
    with calling_pytorch():
        dcp.save(**arguments(state, path, group, options))


def background_group() -> Any:
    if dist.group.WORLD not in background_groups:
        background_groups.clear()
        background_groups[dist.group.WORLD] = dist.new_group(backend="gloo")
    return background_groups[dist.group.WORLD]


def save_async(state: Any, path: Path, group: Any, options: dict[str, Any]) -> Future[None]:
    future = SaveFuture()
    future.set_running_or_notify_cancel()

    def finish(upload: Future[Any]) -> None:
        if error := upload.exception():
            future.set_exception(cause_of(error))
        else:
            future.set_result(None)

    with calling_pytorch():
        group = background_group() if group in (None, dist.group.WORLD) else group
        given = arguments(state, path, group, options)
        upload = dcp.async_save(**given)
        if given["planner"].refusal:
            upload.result()
    upload.add_done_callback(finish)
    running[:] = [upload]
    return future
