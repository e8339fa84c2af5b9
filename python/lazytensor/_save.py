# SPDX-License-Identifier: MIT
"""Saving."""

from __future__ import annotations

import os
from collections.abc import Mapping

from . import _frameworks, _native, _state
from ._borrow import borrow, identity, is_tensor
from ._progress import Meter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Future
    from typing import Any

    from ._types import Path, Progress


def start(
    path: Path, handles: dict[str, _native.Tensor], metadata: Mapping[str, str], **options: Any
) -> _native.Save:
    for key, value in metadata.items():
        if not (isinstance(key, str) and isinstance(value, str)):
            raise TypeError(f"metadata {key!r}: keys and values must be str")
    gpus = _frameworks.gpus(handle.device for handle in handles.values())
    return _native.save(
        os.fsencode(path),
        tuple(handles.items()),
        tuple(metadata.items()),
        stream=_frameworks.current_stream(min(gpus, default=None)),
        **options,
    )


def take_ties(handles: dict[str, _native.Tensor]) -> dict[str, str]:
    """Leaves each tensor under its first name only."""
    firsts: dict[object, str] = {}
    ties = {}
    for name, handle in list(handles.items()):
        if (first := firsts.setdefault(identity(handle), name)) != name:
            ties[name] = first
            del handles[name]
    return ties


def start_state(
    state: Any, path: Path, metadata: Mapping[str, str] | None, dtype: Any, **options: Any
) -> _native.Save:
    if is_tensor(state):
        state = {"data": state}
    if not isinstance(state, Mapping):
        raise TypeError(f"save() takes a dict or a tensor first, not {type(state).__name__}")
    metadata = dict(metadata or {})
    if _state.KEY in metadata:
        raise ValueError(f"the metadata key {_state.KEY!r} is the library's own")
    flat = _state.is_flat(state)
    tensors = state if flat else _state.flatten(state)
    root = None if flat else _state.encode(state, iter(tensors))
    handles = {name: borrow(tensor, name) for name, tensor in tensors.items()}
    if os.fsdecode(path).removesuffix(".ltz").endswith((".npy", ".npz")):
        if not flat:
            raise ValueError(f"{os.fsdecode(path)!r}: only safetensors holds a nested state")
    elif (ties := take_ties(handles)) or not flat:
        metadata[_state.KEY] = _state.State(ties, root).text()
    return start(path, handles, metadata, dtype=_frameworks.dtype_name(dtype), **options)


def save(
    tensors: Any,
    path: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    dtype: Any = None,
    shard_bytes: int = 0,
    checksums: bool = True,
    deflate: bool = False,
    keep_cached: bool = False,
    progress: Progress = None,
) -> None:
    """Save a tensor, a dict of them, or a nested state, atomically and durably.

    The path ends in .safetensors, .npz or .npy, and a further .ltz packs it. dtype applies to
    floating-point and quantised tensors only. An interrupted save leaves the old content.
    """
    with Meter(progress, "saving") as report:
        start_state(
            tensors,
            path,
            metadata,
            dtype,
            shard_bytes=shard_bytes,
            snapshot_bytes=1,  # the least, as nothing is gained by it
            checksums=checksums,
            deflate=deflate,
            keep_cached=keep_cached,
        ).wait(True, report)


def save_async(
    tensors: Any,
    path: Path,
    metadata: Mapping[str, str] | None = None,
    *,
    dtype: Any = None,
    shard_bytes: int = 0,
    checksums: bool = True,
    deflate: bool = False,
    keep_cached: bool = False,
    snapshot_bytes: int = 0,
) -> Future[None]:
    """As save(), but return as soon as the tensors may be changed.

    Up to snapshot_bytes, by default 1 GiB, are copied aside, and the rest is written first. The
    future ends when the file is durable, and the interpreter waits for that before it exits.
    """
    from ._background import finish

    job = start_state(
        tensors,
        path,
        metadata,
        dtype,
        shard_bytes=shard_bytes,
        snapshot_bytes=snapshot_bytes,
        checksums=checksums,
        deflate=deflate,
        keep_cached=keep_cached,
    )
    job.wait(False, None)
    return finish(job)
