# SPDX-License-Identifier: MIT
"""The storage writer: one data file for each rank, and then the metadata that commits them."""

from __future__ import annotations

import io
import os
import pickle
import uuid
from typing import Any

import torch
from torch.distributed._functional_collectives import AsyncCollectiveTensor
from torch.distributed.checkpoint import filesystem
from torch.distributed.checkpoint.metadata import Metadata, StorageMeta
from torch.distributed.checkpoint.planner import SavePlan, SavePlanner, WriteItem
from torch.distributed.checkpoint.staging import BlockingAsyncStager, DefaultStager, StagingOptions
from torch.distributed.checkpoint.storage import StorageWriter, WriteResult
from torch.futures import Future

from .. import _frameworks, _native, _state
from .._borrow import borrow, is_dense, is_torch
from .._file import absolute
from .._progress import ProgressMeter
from .._types import Path, Progress
from . import _bucket, _folder


def unwrapped(tensor: Any) -> Any:
    """The tensor in a subclass that only holds one, such as a weight of torchao's FP8 training."""
    if isinstance(tensor, AsyncCollectiveTensor):
        tensor = tensor.wait()
    if is_dense(tensor) or not hasattr(tensor, "__tensor_flatten__"):
        return tensor
    tensor = tensor.detach()  # That drops torchao's cached scale.
    parts = [getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]]
    if len(parts) == 1 and (parts[0].dtype, parts[0].shape) == (tensor.dtype, tensor.shape):
        return parts[0]
    return tensor


def record(name: str, data: torch.Tensor | io.BytesIO) -> _native.Tensor:
    if isinstance(data, io.BytesIO):
        return _folder.opaque(data.getvalue())
    data = unwrapped(data if data.is_cuda or data.is_meta else data.cpu())
    if is_dense(data) and _frameworks.dtype_name(data.dtype) in _frameworks.THEIR_NAMES:
        return borrow(data, name)
    torch.save(data.detach().cpu().clone(), stream := io.BytesIO())
    return record(name, stream)


def check_shape(item: WriteItem, data: Any) -> None:
    """PyTorch goes by a DTensor's placements alone, and no reader could load such a chunk."""
    if item.tensor_data is None or not isinstance(data, torch.Tensor):
        return
    sizes = list(item.tensor_data.chunk.sizes)
    if sizes != list(data.shape) and (data.numel() or 0 not in sizes):
        raise ValueError(
            f"tensor {item.index.fqn!r}: its placements give this rank {sizes} of it, and its "
            f"local tensor is {list(data.shape)}"
        )


def on_one_gpu(items: list[Any]) -> list[Any]:
    """One save reads from one GPU, so the tensors of any other go through the host."""
    gpus = [it.device if isinstance(it, torch.Tensor) and it.is_cuda else None for it in items]
    first = next(filter(None, gpus), None)
    return [it if gpu in (None, first) else it.cpu() for it, gpu in zip(items, gpus, strict=True)]


class Writer(StorageWriter, BlockingAsyncStager):  # type: ignore[misc]
    """The storage_writer of dcp.save() or dcp.async_save(). PyTorch's own reader reads its files.

    They are durable and have checksums. Whenever any rank dies, the folder holds the old checkpoint
    or the new one. All ranks must see the same folder. The options are those of save(), and
    progress is this rank's.
    """

    __module__ = "lazytensor.dcp"

    def __init__(
        self,
        path: Path,
        *,
        checksums: bool = True,
        keep_cached: bool = False,
        progress: Progress = None,
    ) -> None:
        BlockingAsyncStager.__init__(self)
        self.checkpoint_id = absolute(path)
        self._options = {"checksums": checksums, "keep_cached": keep_cached}
        self._progress = progress
        self.reset()

    def reset(self, checkpoint_id: Path | None = None) -> None:
        if checkpoint_id:
            self.checkpoint_id = absolute(checkpoint_id)
        self._save_id = str(uuid.uuid4())

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: Path) -> bool:
        in_bucket = os.fsdecode(checkpoint_id).startswith("s3://")
        return in_bucket or bool(filesystem.FileSystem.validate_checkpoint_id(checkpoint_id))

    def _is_local(self) -> bool:
        return self.checkpoint_id.startswith("/")

    def stage(self, state_dict: dict[str, Any]) -> Any:
        """The copy that async_save() makes. The default stager leaves a subclass's unwritten."""
        tensors = (it for _, it in _state.leaves(state_dict) if is_torch(it))
        if all(is_dense(getattr(it, "_local_tensor", it)) for it in tensors):
            return DefaultStager(StagingOptions(False, False, False, False)).stage(state_dict)
        return super().stage(state_dict)

    def storage_meta(self) -> StorageMeta:
        return StorageMeta(checkpoint_id=self.checkpoint_id, save_id=self._save_id)

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            raise ValueError(
                f"{self.checkpoint_id!r}: with use_collectives=False no rank can commit the "
                "checkpoint; leave that out"
            )
        self._rank: int = kwargs.get("rank") or 0

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        return plan

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        (_folder if self._is_local() else _bucket).prepare(self.checkpoint_id)
        return plans

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
        # A planner that caches its plans would give a name from the plan to the next save too.
        name = _folder.new_data_name(self._rank)
        # Readers take the small values together, so they lie together.
        items = sorted(plan.items, key=lambda item: item.tensor_data is not None)
        records: dict[str, _native.Tensor] = {}
        for item, data in zip(
            items, on_one_gpu(list(map(planner.resolve_data, items))), strict=True
        ):
            check_shape(item, data)
            key = item.index.fqn
            records[f"{key}\0{len(records)}" if key in records else key] = record(key, data)
        offsets = []
        if records:
            with ProgressMeter(self._progress, "saving") as report:
                path = os.path.join(self.checkpoint_id, name)
                offsets = _folder.write_records(path, records, report, **self._options)
        done: Future[list[WriteResult]] = Future()
        done.set_result(
            [
                WriteResult(item.index, end - at, filesystem._StorageInfo(name, at, end - at))
                for item, at, end in zip(items, offsets[:-1], offsets[1:], strict=True)
            ]
        )
        return done

    def finish(self, metadata: Metadata, results: list[list[WriteResult]]) -> None:
        places = {it.index: it.storage_data for of_rank in results for it in of_rank}
        metadata.version = filesystem.CURRENT_DCP_VERSION
        metadata.storage_data, metadata.storage_meta = places, self.storage_meta()
        files = {place.relative_path for place in places.values()}
        commit = _folder.commit if self._is_local() else _bucket.commit
        commit(self.checkpoint_id, pickle.dumps(metadata, 4), files, **self._options)
