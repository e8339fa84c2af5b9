"""Batches of many shards share their checks for changes, and are as safe as others."""

import os
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from lazytensor import Loader

SHARDS, ROWS = 100, 50
DATA = np.arange(SHARDS * ROWS * 4).reshape(-1, 4)


def loader_of(save, ending, **options):
    for i, part in enumerate(np.split(DATA, SHARDS)):
        save(f"s{i:03}.{ending}", part)
        os.utime(f"s{i:03}.{ending}", (1, 1))
    return Loader({"x": f"s*.{ending}"}, 8, shuffle=True, index_key="i", **options)


def check(batches):
    count = 0
    for batch in batches:
        np.testing.assert_array_equal(batch["x"], DATA[batch["i"]])
        count += len(batch["i"])
    return count


@pytest.mark.parametrize("depth", [0, 1, 2, 5])
def test_epochs_are_whole(depth):
    loader = loader_of(np.save, "npy", depth=depth)
    assert [check(loader), check(loader)] == [len(DATA)] * 2
    for step in range(20):
        loader.seek(step)
    assert check(loader) == len(DATA) - 19 * 8


@pytest.mark.parametrize("taken", [0, 1, 300])
@pytest.mark.parametrize("change", ["overwrite", "truncate"])
def test_no_changed_row_is_delivered(change, taken):
    loader = loader_of(np.save, "npy")
    steps = loader.steps()
    check(next(steps) for _ in range(taken))
    with Path("s042.npy").open("r+b") as file:
        file.seek(-ROWS * DATA[0].nbytes, os.SEEK_END)
        file.write(bytes(ROWS * DATA[0].nbytes)) if change == "overwrite" else file.truncate()
    for _ in range(2):
        with pytest.raises(OSError, match=r"s042\.npy.*(changed|truncated)"):
            check(next(steps) for _ in range(3 * len(loader)))
    # It stands at a batch that has a row of that shard, and so has lost none before.
    order = Loader({"i": np.arange(len(DATA))}, 8, shuffle=True)
    order.seek(loader.step)
    assert 42 in next(order.steps())["i"] // ROWS


def test_a_new_time_is_no_change_to_files_with_checksums():
    loader = loader_of(lambda path, part: lazytensor.save({"x": part}, path), "safetensors")
    steps = loader.steps()
    for time in range(2, 6):
        check(next(steps) for _ in range(200))
        os.utime(f"s{time:03}.safetensors", (time, time))
    assert check(next(steps) for _ in range(len(loader))) == len(DATA)
