"""Distributed checkpoints that stock PyTorch writes, for any number of ranks in one process."""

import dataclasses
import itertools
import pickle
import warnings
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.metadata import (
    ChunkStorageMetadata,
    MetadataIndex,
    TensorProperties,
)
from torch.distributed.checkpoint.planner import TensorWriteData, WriteItem, WriteItemType


@dataclasses.dataclass
class Cut:
    """A tensor, and the slices of it that the ranks have in turn."""

    whole: torch.Tensor
    boxes: list
    stored: object = torch.clone  # what a chunk is turned into before it is saved


def grid(whole, *counts, **options):
    """As DTensor cuts it, with short and empty chunks at the ends."""
    sides = []
    for size, count in itertools.zip_longest(whole.shape, counts, fillvalue=1):
        step = -(-size // count)
        sides.append([slice(min(n * step, size), min(n * step + step, size)) for n in range(count)])
    return Cut(whole, list(itertools.product(*sides)), **options)


class Planner(dcp.DefaultSavePlanner):
    def __init__(self, rank, world):
        super().__init__()
        self.rank, self.world, self.chunks = rank, world, {}

    def create_local_plan(self):
        plan = super().create_local_plan()
        items = []
        for item in plan.items:
            name, cut = item.index.fqn, self.state_dict[item.index.fqn]
            if not isinstance(cut, Cut):
                items.append(item)
                continue
            for box in cut.boxes[self.rank :: self.world]:
                corner, chunk = torch.Size(side.start for side in box), cut.whole[box]
                self.chunks[name, corner] = cut.stored(chunk)
                data = TensorWriteData(
                    ChunkStorageMetadata(corner, chunk.shape),
                    TensorProperties.create_from_tensor(chunk),
                    cut.whole.shape,
                )
                index = MetadataIndex(name, corner)
                items.append(WriteItem(index, WriteItemType.SHARD, tensor_data=data))
        self.plan = dataclasses.replace(plan, items=items)
        return self.plan

    def resolve_data(self, item):
        chunk = self.chunks.get((item.index.fqn, item.index.offset))
        return super().resolve_data(item) if chunk is None else chunk


def save(state, path, world, writer=dcp.FileSystemWriter, **options):
    """The steps of dcp.save(), rank by rank."""
    planners = [Planner(rank, world) for rank in range(world)]
    writers = [writer(path, **options) for _ in planners]
    plans = []
    for rank, (planner, storage) in enumerate(zip(planners, writers, strict=True)):
        planner.set_up_planner(state, None, not rank)
        storage.set_up_storage_writer(not rank, rank=rank)
        with warnings.catch_warnings(action="ignore"):
            plans.append(storage.prepare_local_plan(planner.create_local_plan()))
    plans, metadata = planners[0].create_global_plan(plans)
    results = [
        storage.write_data(planner.finish_plan(plan), planner).wait()
        for planner, storage, plan in zip(
            planners, writers, writers[0].prepare_global_plan(plans), strict=True
        )
    ]
    writers[0].finish(metadata, results)


def edit_metadata(path, edit):
    file = Path(path, ".metadata")
    metadata = pickle.loads(file.read_bytes())
    edit(metadata)
    file.write_bytes(pickle.dumps(metadata))


def location(path, name, *corner):
    """The file, offset and length of a chunk."""
    metadata = pickle.loads(Path(path, ".metadata").read_bytes())
    info = metadata.storage_data[MetadataIndex(name, corner or None)]
    return Path(path, info.relative_path), info.offset, info.length


def flip_in_chunk(path, name, *corner):
    file, offset, length = location(path, name, *corner)
    data = bytearray(file.read_bytes())
    data[offset + length // 2] ^= 1
    file.write_bytes(data)


def noise(*shape, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return (torch.randn(shape, generator=generator) * 20).to(dtype)


def wholes(state):
    return {name: it.whole if isinstance(it, Cut) else it for name, it in state.items()}


def bits(tensor):
    flat = torch.empty(tensor.numel(), dtype=tensor.dtype).copy_(tensor.reshape(-1))
    return tensor.dtype, tensor.shape, bytes(flat.view(torch.uint8).numpy())


def assert_same(got, expected):
    assert sorted(got) == sorted(expected)
    for name, tensor in expected.items():
        assert bits(got[name]) == bits(tensor), name
