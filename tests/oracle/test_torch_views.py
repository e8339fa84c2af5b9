# SPDX-License-Identifier: MIT
"""Random views of one storage, which may overlap or repeat, by every way of reading them."""

import zipfile
from pathlib import Path

import binding as lt
import pytest
import samples as s
import xxhash
from checkpoints import File, described, members, save, torch, torch_bytes, wanted, write_zip
from cli.oracle import make_cold
from cli.spec import zstd_frame

pytestmark = [pytest.mark.plain_build, pytest.mark.usefixtures("here")]

COUNT = 100_000


def random_view(rng, storage):
    while True:
        shape = [s.pick(rng, [1, 2, 3, 7, 40, 300]) for _ in range(rng.integers(1, 4))]
        strides = [s.pick(rng, [0, 1, 1, 2, 5, 40, 301, 9000]) for _ in shape]
        span = 1 + sum((n - 1) * step for n, step in zip(shape, strides, strict=True))
        if span <= COUNT and torch.Size(shape).numel() <= COUNT:
            view = storage.as_strided(shape, strides, int(rng.integers(COUNT - span + 1)))
            return s.pick(rng, [view, view, view.conj(), view._neg_view()])


def store(tool, tensors, form):
    Path(f"{form}.pt.ltsum").unlink(missing_ok=True)
    path = Path(save(tensors, f"{form}.pt", "old" if form == "old" else "zip"))
    if form == "deflated":
        write_zip(path, members(path).items(), zipfile.ZIP_DEFLATED)
    elif form == "zst":
        path.write_bytes(zstd_frame(path.read_bytes()))
    elif form == "ltz":
        tool.ok("pack", path, path := Path("a.ltz"))
    elif form == "summed":
        tool.ok("sum", path)
    return path


@pytest.mark.parametrize("form", ["zip", "old", "deflated", "zst", "ltz", "summed"])
def test_random_views(tool, place, seeds, form):
    for rng in seeds(1):
        storage = torch.from_numpy(rng.standard_normal(COUNT))
        storage = s.pick(rng, [storage.half(), storage.float(), storage * (1 + 2j)])
        tensors = {str(i): random_view(rng, storage) for i in range(12)}
        path = store(tool, tensors, form)
        digests = {name: xxhash.xxh3_64_hexdigest(torch_bytes(t)) for name, t in tensors.items()}
        assert {name: row[2] for name, row in tool.hashes(path).items()} == digests

        for name, lazy in File(path).lazy.items():
            t, cold = tensors[name], s.chance(rng, 0.5)
            print(t.dtype, t.shape, t.stride(), t.storage_offset(), cold)
            cast = not t.is_complex() and s.chance(rng, 0.5)
            if cold:
                make_cold(path)
            loaded = place.load(lazy, "F64" if cast else None)
            assert {name: described(loaded)} == wanted({name: t.double() if cast else t})
            if cold:
                make_cold(path)
            dataset = lt.Dataset(place, x={"shards": [lazy]})
            flags = s.pick(rng, [0, lt.LOADER_NO_MAP])
            with lt.Loader(dataset, "shuffle", batch_size=64, flags=flags) as loader:
                batches = list(loader)
            assert sum(len(batch.indices) for batch in batches) == len(t)
            for batch in batches:
                assert {name: described(batch.tensors["x"])} == wanted({name: t[batch.indices]})
