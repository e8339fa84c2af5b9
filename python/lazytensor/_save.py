# SPDX-License-Identifier: MIT
"""Saving a tensor, a dict of them or a nested state, at once or in the background."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Mapping

from . import _frameworks, _native, _state
from ._borrow import borrow, identity, is_instance, is_tensor
from ._file import File, warn
from ._gather import gather_state
from ._load import for_cast
from ._progress import ProgressMeter
from ._sizes import size_or_default

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Future
    from typing import Any

    from ._types import Path, Progress


exiting = False


@atexit.register
def wait_at_exit() -> None:
    """The interpreter does not wait for threads that exit handlers start."""
    global exiting
    exiting = True
    if background := sys.modules.get(f"{__package__}._background"):
        background.wait_for_all()


def metadata_pairs(metadata: Mapping[str, str] | None) -> tuple[tuple[str, str], ...] | None:
    if metadata is None:
        return None
    if not isinstance(metadata, Mapping):
        raise TypeError(f"the metadata is a dict or None, not {type(metadata).__name__}")
    for key, value in metadata.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"metadata {key!r}: keys and values must be str")
    return tuple(metadata.items())


def stream_of(handles: dict[str, _native.Tensor]) -> int:
    return _frameworks.first_stream(handle.device for handle in handles.values())


def start(
    path: Path,
    handles: dict[str, _native.Tensor],
    metadata: Mapping[str, str] | None,
    **options: Any,
) -> _native.Save:
    items, pairs = tuple(handles.items()), metadata_pairs(metadata)
    return _native.save(os.fsencode(path), items, pairs, stream=stream_of(handles), **options)


def remove_ties(handles: dict[str, _native.Tensor]) -> dict[str, str]:
    """Leaves each tensor under its first name only."""
    firsts: dict[object, str] = {}
    ties = {}
    for name, handle in list(handles.items()):
        if (first := firsts.setdefault(identity(handle), name)) != name:
            ties[name] = first
            del handles[name]
    return ties


def as_array(value: Any) -> Any:
    """numpy's own files hold its scalars as arrays with no dimensions."""
    return value.__array__() if is_instance(value, "numpy", "generic") else value


def borrow_all(tensors: Mapping[str, Any]) -> dict[str, _native.Tensor]:
    return {name: borrow(tensor, name) for name, tensor in tensors.items()}


def numpy_contents(state: Mapping[Any, Any], path: str) -> dict[str, _native.Tensor]:
    if isinstance(state, File) and state._state_to_save().root is not None:
        warn(f"{path!r} gets only the tensors of the state, without its nesting and plain values")
    arrays = {name: as_array(value) for name, value in state.items()}
    if not _state.is_flat(arrays):
        raise ValueError(f"{path!r}: only safetensors holds a nested state, or plain values")
    return borrow_all(arrays)


def state_contents(state: Mapping[Any, Any], metadata: dict[str, str]) -> dict[str, _native.Tensor]:
    """Adds to the metadata what the tensors' names do not tell."""
    tensors, layout = _state.split_state(state)
    handles = borrow_all(tensors)
    ties = remove_ties(handles)
    if ties or layout.root is not None or layout.modules:
        metadata[_state.KEY] = layout.text(ties)
    return handles


def start_state(
    state: Any, path: Path, metadata: Mapping[str, str] | None, dtype: Any, **options: Any
) -> _native.Save:
    if is_tensor(single := as_array(state)):
        state = {"data": single}
    if not isinstance(state, Mapping):
        raise TypeError(
            f"save() takes a dict, a tensor or a module first, not {type(state).__name__}"
        )
    state, metadata = for_cast(state, dtype), dict(metadata or {})
    if _state.KEY in metadata:
        raise ValueError(f"the metadata key {_state.KEY!r} is the library's own")
    if not _native.holds_metadata(os.fsencode(path)):
        handles = numpy_contents(state, os.fsdecode(path))
    elif isinstance(state, File):
        # The library copies the metadata, with any state that is in it.
        options["origin"] = state._file
        handles = borrow_all(state)
        ties = remove_ties(handles)
        if (layout := state._state_to_save()) is not state._state:
            metadata[_state.KEY] = layout.text(ties)
    else:
        handles = state_contents(state, metadata)
    return start(path, handles, metadata, dtype=_frameworks.dtype_name(dtype), **options)


def save(
    tensors: Any,
    path: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    dtype: Any = None,
    saturate: bool = False,
    shard_bytes: int | str = 0,
    checksums: bool = True,
    deflate: bool = False,
    keep_cached: bool = False,
    overwrite: bool = False,
    progress: Progress = None,
    group: Any = None,
) -> None:
    """Save a tensor, a dict of them, a nested state or a PyTorch module, atomically and durably.

    The path ends in .safetensors, .npz or .npy, and a further .ltz packs it. A folder stands for
    model.safetensors in it, and is made if the path ends in a slash. shard_bytes is a number or
    text such as "2GB". dtype and saturate are as for load().

    A save that fails or is interrupted leaves the old content. An open File keeps its nesting and
    metadata. Shards of that name which hold mostly other tensor names are a FileExistsError, unless
    overwrite is True. Within a state, a module, an optimiser or the like stands for its state dict.

    If the state has DTensors, or a process group is given, all ranks call this with one folder,
    which becomes a checkpoint of torch.distributed.checkpoint.
    """
    state, collective = gather_state(tensors, group)
    if collective:
        from .dcp import _collective

        _collective.check(path, metadata, dtype, shard_bytes, deflate)
        options = {"checksums": checksums, "keep_cached": keep_cached, "progress": progress}
        return _collective.save(state, path, group, options)
    with ProgressMeter(progress, "saving") as report:
        start_state(
            state,
            path,
            metadata,
            dtype,
            saturate=saturate,
            shard_bytes=size_or_default(shard_bytes, "shard_bytes"),
            snapshot_bytes=1,  # the least, as nothing is gained by it
            checksums=checksums,
            deflate=deflate,
            keep_cached=keep_cached,
            overwrite=overwrite,
        ).wait(True, report)


def save_async(
    tensors: Any,
    path: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    dtype: Any = None,
    saturate: bool = False,
    shard_bytes: int | str = 0,
    checksums: bool = True,
    deflate: bool = False,
    keep_cached: bool = False,
    overwrite: bool = False,
    snapshot_bytes: int | str = 0,
    group: Any = None,
) -> Future[None]:
    """As save(), but return as soon as the tensors may be changed.

    Up to snapshot_bytes, by default 1 GiB, are copied aside, and the rest is written first. The
    future ends when the file is durable, and the interpreter waits for that before it exits.
    """
    from ._background import finish

    state, collective = gather_state(tensors, group)
    if collective:
        from .dcp import _collective

        _collective.check(path, metadata, dtype, shard_bytes, deflate)
        options = {"checksums": checksums, "keep_cached": keep_cached}
        return _collective.save_async(state, path, group, options)
    job = start_state(
        state,
        path,
        metadata,
        dtype,
        saturate=saturate,
        shard_bytes=size_or_default(shard_bytes, "shard_bytes"),
        snapshot_bytes=size_or_default(snapshot_bytes, "snapshot_bytes"),
        checksums=checksums,
        deflate=deflate,
        keep_cached=keep_cached,
        overwrite=overwrite,
    )
    job.wait(False, None)
    return finish(job, at_once=exiting)
