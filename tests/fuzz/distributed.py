"""Small distributed checkpoints of two ranks, as PyTorch writes them."""

import io
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dcp_folders
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.placement_types import _StridedShard
from torch.testing._internal.distributed.fake_pg import FakeStore

W = torch.arange(12.0).reshape(3, 4)


def saved(state: dict[str, Any], *writer: Any, **options: Any) -> list[bytes]:
    with tempfile.TemporaryDirectory() as folder:
        dcp_folders.save(state, folder, 2, *writer, **options)
        if not writer:  # it has a random id, and the folder's name
            dcp_folders.edit_metadata(folder, lambda metadata: delattr(metadata, "storage_meta"))
        return [file.read_bytes() for file in sorted(Path(folder).iterdir())]


def folders() -> Iterator[list[bytes]]:
    as_safetensors = dcp.filesystem.SerializationFormat.SAFETENSORS
    yield saved({"w": dcp_folders.grid(W, 2), "a": [{"b": (1, "c")}]})
    yield saved({"w": dcp_folders.grid(W, 1, 2), "s": torch.tensor(1)})
    yield saved({"w": dcp_folders.grid(W, 2), "n": 1}, serialization_format=as_safetensors)


def rank_files() -> Iterator[list[bytes]]:
    """In torch.save's older form, which has no CRC for a mutation to break."""
    state = {"w": dcp_folders.grid(W, 2), "v": dcp_folders.grid(W, 1, 2)}
    yield saved(state, dcp.HuggingFaceStorageWriter, save_distributed=True)
    for placements in [Replicate(), Shard(1)], [_StridedShard(0, split_factor=2), Shard(0)]:
        files = [io.BytesIO(), io.BytesIO()]
        for rank, file in enumerate(files):
            dist.init_process_group("fake", rank=rank, world_size=2, store=FakeStore())
            w = distribute_tensor(
                W, init_device_mesh("cpu", (1, 2)), placements, src_data_rank=None
            )
            torch.save({"w": w, "b": W[0]}, file, _use_new_zipfile_serialization=False)
            dist.destroy_process_group()
        yield [file.getvalue() for file in files]
