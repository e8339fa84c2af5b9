# SPDX-License-Identifier: MIT
"""The storage reader. It shows the planner whole tensors, and the library finds their chunks."""

from __future__ import annotations

import io
import uuid
from typing import Any

import torch
from torch.distributed.checkpoint import DefaultLoadPlanner
from torch.distributed.checkpoint import metadata as dcp
from torch.distributed.checkpoint.planner import LoadItemType, LoadPlan, LoadPlanner, ReadItem
from torch.distributed.checkpoint.storage import StorageReader
from torch.futures import Future

from .. import _frameworks
from .._borrow import borrow, identity
from .._file import File, absolute
from .._meta import storage_key
from .._modules import overlapping
from .._progress import ProgressMeter
from .._sharded import box_of
from .._source import Source
from .._types import Path, Progress
from .._writes import Writes, is_in_reach
from ._values import check_harmless


def describe(file: File, name: str) -> dcp.TensorStorageMetadata | dcp.BytesStorageMetadata:
    """A tensor that cannot be read passes for a value, and fails only a load that wants it."""
    try:
        handle = file._handle(name)
    except (OSError, TypeError, ValueError):
        return dcp.BytesStorageMetadata()
    size = torch.Size(_frameworks.torch_shape(handle.shape, handle.dtype))
    whole = dcp.ChunkStorageMetadata(torch.Size([0] * len(size)), size)
    properties = dcp.TensorProperties(_frameworks.torch_dtype(handle.dtype))
    return dcp.TensorStorageMetadata(properties, size, [whole])


def resolves_together(planner: LoadPlanner) -> bool:
    """Another planner may give the same buffer for each item, or use it when it is committed."""
    kind = type(planner)
    return getattr(planner, "supports_batched_resolve", False) or (
        kind.resolve_tensor is DefaultLoadPlanner.resolve_tensor
        and kind.commit_tensor is DefaultLoadPlanner.commit_tensor
    )


def read_tensors(writes: Writes, items: list[ReadItem], planner: LoadPlanner, last: bool) -> None:
    dests = [planner.resolve_tensor(item).detach() for item in items]
    storages: dict[int, list[torch.Tensor]] = {}
    for dest in filter(is_in_reach, dests):
        storages.setdefault(storage_key(dest), []).append(dest)
    shared = {key for views in storages.values() if views[1:] for key in overlapping(views)}
    copies: dict[object, tuple[Any, ...]] = {}  # Of tied destinations the last counts.
    for item, dest in zip(items, dests, strict=True):
        name = item.storage_index.fqn
        box = box_of(writes.source.handle(name), item.storage_offsets, item.lengths)
        if not is_in_reach(dest):
            writes.copy_through_host(name, box, dest)
            continue
        handle = borrow(dest, name, write=True)
        if id(dest) in shared:  # One load cannot write a byte twice.
            writes.copy([(name, box, handle)])
        else:
            copies[identity(handle)] = name, box, handle
    writes.copy(list(copies.values()), writes.reporter(last))
    for item, dest in zip(items, dests, strict=True):
        if not dest.is_inference():
            torch.autograd.graph.increment_version(dest)
        planner.commit_tensor(item, dest)


class Reader(StorageReader):  # type: ignore[misc]
    """The storage_reader of dcp.load(). Each rank reads only its own shards, straight into them.

    The path is a distributed checkpoint, or anything else that open() takes. Its metadata is not
    run. A value that is no tensor must be plain data or numpy's, unless weights_only is False. The
    other options are those of load_into(), and progress is this rank's.
    """

    __module__ = "lazytensor.dcp"

    def __init__(
        self,
        path: Path,
        *,
        weights_only: bool = True,
        saturate: bool = False,
        verify: bool = True,
        keep_cached: bool = False,
        progress: Progress = None,
    ) -> None:
        self.checkpoint_id = absolute(path)
        self._flags = {"saturate": saturate, "verify": verify, "keep_cached": keep_cached}
        self._weights_only, self._progress = weights_only, progress

    def reset(self, checkpoint_id: Path | None = None) -> None:
        if checkpoint_id:
            self.checkpoint_id = absolute(checkpoint_id)

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Path) -> bool:
        return True

    def read_metadata(self) -> dcp.Metadata:
        file = self._file = File(self.checkpoint_id, self._flags["verify"], _pickles=True)
        is_dcp = file.format == "dcp"
        values = file.metadata if is_dcp else {}
        paths = file._paths() if is_dcp else {name: (name,) for name in file}
        items = {
            name: dcp.BytesStorageMetadata() if name in values else describe(file, name)
            for name in file
        }
        about = dcp.StorageMeta(file._path, load_id=str(uuid.uuid4()))
        return dcp.Metadata(items, paths, storage_meta=about)

    def set_up_storage_reader(self, metadata: Any, is_coordinator: bool, *_: Any) -> None:
        pass

    def prepare_local_plan(self, plan: LoadPlan) -> LoadPlan:
        return plan

    def prepare_global_plan(self, plans: list[LoadPlan]) -> list[LoadPlan]:
        return plans

    def read_data(self, plan: LoadPlan, planner: LoadPlanner) -> Future[None]:
        values = [item for item in plan.items if item.type == LoadItemType.BYTE_IO]
        tensors = [item for item in plan.items if item.type != LoadItemType.BYTE_IO]
        with ProgressMeter(self._progress, "loading") as report:
            writes = Writes(Source(self._file, {}, None), report, **self._flags)
            if values:
                self._read_values(writes, values, planner)
            groups = [tensors] if resolves_together(planner) else [[it] for it in tensors]
            for group in groups:
                read_tensors(writes, group, planner, group is groups[-1])
        done: Future[None] = Future()
        done.set_result(None)
        return done

    def _read_values(self, writes: Writes, items: list[ReadItem], planner: LoadPlanner) -> None:
        names = [item.storage_index.fqn for item in items]
        handles = tuple(map(writes.source.handle, names))
        arrays = _frameworks.load(handles, "numpy", "cpu", None, **self._flags)
        pickles = {name: array.tobytes() for name, array in zip(names, arrays, strict=True)}
        if self._weights_only:
            check_harmless(pickles, writes.source.where)
        for item, name in zip(items, names, strict=True):
            planner.load_bytes(item, io.BytesIO(pickles[name]))
