"""Many views of one file, and many destinations in one array."""

import itertools
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy


def mappings_of(name):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return sum(line.endswith(str(Path(name).resolve())) and " rw-p " in line for line in lines)


@pytest.fixture
def experts():
    tensors = {f"e{i}": np.full(5 + i % 7 * 700, i, "i4") for i in range(3000)}
    safetensors.numpy.save_file(tensors, "m.safetensors")
    return tensors


def test_views_share_mappings_but_not_writes(experts):
    file, names = lazytensor.open("m.safetensors"), list(experts)
    passes = []
    for mark in range(1, 4):
        np.random.default_rng(mark).shuffle(names)
        passes.append({name: np.asarray(file[name].map()) for name in names})
        for view in passes[-1].values():
            view += mark
    assert mappings_of("m.safetensors") < 30
    for name in names[::2]:
        del passes[0][name]
    for mark, views in enumerate([lazytensor.load(file), *passes]):
        assert all(np.array_equal(view, experts[name] + mark) for name, view in views.items())
    passes = views = view = None
    assert mappings_of("m.safetensors") == 0


def test_views_that_are_dropped_leave_no_writes_and_use_up_no_mappings(experts):
    file, kept = lazytensor.open("m.safetensors"), []
    for _ in range(8):
        views = {name: np.asarray(tensor.map()) for name, tensor in file.items()}
        assert mappings_of("m.safetensors") < 60
        for name, view in views.items():
            assert np.array_equal(view, experts[name])
            view[...] = -1
        kept += list(views.values())[::100]
    assert all((view == -1).all() for view in kept)


def test_views_that_overlap_keep_their_writes_apart():
    np.save("a.npy", np.arange(5000))
    tensor = lazytensor.open("a.npy")["data"]
    views = [np.asarray(tensor[i * 10 : i * 10 + 95].map()) for i in range(400)]
    for view in views:
        view *= 2
    assert all(np.array_equal(v, 2 * np.arange(i * 10, i * 10 + 95)) for i, v in enumerate(views))


def parts_of(rng, array):
    """Views that cover the array once: each axis is kept whole, or cut, or dealt out in turn."""
    cuts = []
    for size in array.shape:
        step = rng.integers(2, 4)
        dealt = [slice(i, None, step) for i in range(step)]
        cut = [slice(i, i + step - 1) for i in range(0, size, step - 1)]
        cuts.append([[slice(None)], cut, dealt][rng.integers(3)])
    return [array[index] for index in itertools.product(*cuts)]


@pytest.mark.parametrize("seed", range(40))
def test_destinations_in_one_array_are_refused_only_if_they_overlap(seed):
    rng = np.random.default_rng(seed)
    array = np.zeros(rng.integers(4, 9, 3), "i2")
    parts = parts_of(rng, array.transpose(rng.permutation(3)))
    parts = [part for part in parts if rng.random() < 0.8]
    flat = array.reshape(-1)
    for _ in range(5):
        extra = flat[rng.integers(flat.size) :: rng.integers(1, 70)][: rng.integers(1, 4)]
        dests = {str(i): part for i, part in enumerate([*parts, extra])}
        stored = {name: np.full(part.shape, int(name) + 1, "i2") for name, part in dests.items()}
        safetensors.numpy.save_file(stored, "m.safetensors")
        if any(np.shares_memory(part, extra) for part in parts):
            with pytest.raises(ValueError, match="overlaps"):
                lazytensor.load_into("m.safetensors", dests)
        else:
            lazytensor.load_into("m.safetensors", dests)
            assert all(np.array_equal(dests[name], stored[name]) for name in stored)
