"""The calls that the extension shortens give what the longer ways do, and what numpy does."""

import gc
import os
import pickle
import sys
import weakref
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import as_numpy, noise, same
from lazytensor import Dataset, Field, Subset

X = noise("int16", 40, 4, 3)
TOKENS = np.arange(1, 21, dtype=np.uint16)
OFFSETS = np.array([0, 3, 3, 10, 20])

# For each kind of field: its file's content, its options, and its samples.
KINDS = {
    "rows": (X, {}, list(X)),
    "scalars": (TOKENS, {}, list(TOKENS)),
    "cast": (X, {"dtype": "float32", "scale": 2}, list(X.astype("f4") * 2)),
    "big-endian": (X.astype(">i2"), {}, list(X)),
    "Fortran": (np.asfortranarray(X), {}, list(X)),
    "windows": (TOKENS, {"window": 5}, list(TOKENS.reshape(4, 5))),
    "ragged": (TOKENS, {"offsets": OFFSETS}, np.split(TOKENS, OFFSETS[1:-1])),
    "packed": (TOKENS, {"offsets": OFFSETS, "packed": True}, np.split(TOKENS, OFFSETS[1:-1])),
    "padded": (TOKENS, {"offsets": OFFSETS, "pad_multiple": 8}, np.split(TOKENS, OFFSETS[1:-1])),
}


@pytest.fixture
def table():
    np.save("x.npy", X)
    return lazytensor.open("x.npy")["data"]


@pytest.mark.parametrize("framework", ["numpy", "torch"])
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_a_sample_is_the_same_on_its_first_use_and_later(kind, framework):
    stored, options, samples = kind
    np.save("x.npy", stored)
    dataset = Dataset({"x": Field("x.npy", **options)}, framework)
    backwards = Subset(dataset, range(len(samples) - 1, -1, -1))
    first = dataset[0]["x"]
    for i in range(-len(samples), len(samples)):
        for got in dataset[i], dataset[np.int32(i)], backwards[~i], dataset.__getitems__([i])[0]:
            assert (list(got), type(got["x"])) == (["x"], type(first))
            same(np.asarray(as_numpy(got["x"])), np.asarray(samples[i]))
    same(np.asarray(as_numpy(pickle.loads(pickle.dumps(backwards))[0]["x"])), samples[-1])
    for source in dataset, backwards:
        for wrong in len(samples), -len(samples) - 1, 2**64, np.uint64(2**63):
            with pytest.raises(IndexError, match="there is no sample"):
                source[wrong]
        for wrong in True, np.True_, 1.0:
            with pytest.raises(TypeError):
                source[wrong]


def test_jitter_follows_the_epoch_after_the_first_sample():
    dataset = Dataset({"x": Field(np.arange(1000), window=100, jitter=True)})
    starts = set()
    for epoch in range(8):
        dataset.set_epoch(epoch, 1)
        same(dataset[2]["x"], dataset.__getitems__([0, 2])[1]["x"])
        starts.add(int(dataset[2]["x"][0]))
    assert len(starts) > 1


@pytest.mark.parametrize(
    "index",
    [3, -1, np.uint8(7), np.s_[2:9:3], np.s_[-(2**70) :], ..., np.s_[..., 1], np.s_[5, 1:, -2], ()],
    ids=str,
)
def test_a_view_loads_and_pickles(table, index):
    for view in table[index], pickle.loads(pickle.dumps(table[index])):
        got = view.load()
        same(got, X[index])
        assert view.device is None and got.flags.writeable and got.flags.aligned


def test_a_view_keeps_the_bounds_that_it_was_made_with(table):
    stop = np.array(5)
    view = table[:stop]
    stop += 9
    same(pickle.loads(pickle.dumps(view)).load(), X[:5])


def test_a_tensor_can_be_iterated(table):
    same(np.stack([row.load() for row in reversed(table)]), X[::-1])
    assert len(list(table)) == len(X)


def test_indices_of_any_layout_pick_rows(table):
    picks = np.arange(12)
    for index in picks[::3], picks.astype(">i8"), picks.astype("u8"), [np.int8(2), -1], []:
        same(table[index], X[index])


def test_a_cycle_through_a_file_is_collected():
    np.save("x.npy", X)
    file = lazytensor.open("x.npy")
    file.row = file["data"][3]
    alive = weakref.ref(file)
    del file
    gc.collect()
    assert alive() is None


def test_small_calls_keep_no_references(table):
    dataset, index, dtype = Dataset({"x": table}), 10**3 - 993, np.dtype("int16")

    def counts():
        for _ in range(50):
            table[index].load(), np.asarray(table[[1, 2]]), dataset[index], lazytensor.load("x.npy")
        gc.collect()
        return [sys.getrefcount(it) for it in (table, dtype, lazytensor.Tensor)]

    assert counts() == counts()


@pytest.mark.parametrize("summed", [False, True])
def test_a_small_file_is_read_again_after_its_open(summed):
    (lazytensor.save if summed else lambda array, path: np.save(path, array))(X, "x.npy")
    tensor = lazytensor.open(Path("x.npy").absolute())["data"]
    with Path("x.npy").open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write((~X[-1, -1, -1]).tobytes())
    os.utime("x.npy", (1, 1))
    with pytest.raises((OSError, ValueError), match=r"changed|damaged"):
        tensor.load()


def test_a_file_under_a_link_that_moves_is_opened_again_where_it_was():
    for name, array in ("old", X), ("new", -X):
        Path(name).mkdir()
        np.save(f"{name}/x.npy", array)
    Path("latest").symlink_to("old")
    with lazytensor.Context(max_open_files=1):
        tensor = lazytensor.open(Path("latest/x.npy").absolute())["data"]
        Path("latest").unlink()
        Path("latest").symlink_to("new")
        same(lazytensor.load(Path("latest/x.npy").absolute())["data"], -X)
        same(tensor.load(), X)


@pytest.mark.parametrize("code", "?bhilqBHILQefdFD")
def test_numpys_types_have_the_names_of_their_text(code):
    data = memoryview(bytes(16))
    named = lazytensor.open_raw(data, str(np.dtype(code))).dtype
    assert lazytensor.open_raw(data, np.dtype(code)).dtype == named
