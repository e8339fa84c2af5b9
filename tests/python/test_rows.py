"""Indexing by a list or an array, against numpy."""

import os
import threading
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import flip_last_byte, noise, same
from scaled import LARGE, save


def opened(path, save, array):
    save(path, array)
    return next(iter(lazytensor.open(path).values()))


def ours(path, array):
    lazytensor.save(array, path)


FORMS = {
    "plain": lambda a: opened("a.npy", np.save, a),
    "checksums": lambda a: opened("a.safetensors", ours, a),
    "stored member": lambda a: opened("a.npz", np.savez, a),
    "deflated": lambda a: opened("a.npz", np.savez_compressed, a),
    "packed": lambda a: opened("a.npy.ltz", ours, a),
    "Fortran": lambda a: opened("a.npy", np.save, np.asfortranarray(a)),
    "big-endian": lambda a: opened("a.npy", np.save, a.astype(a.dtype.newbyteorder(">"))),
    "buffer": lambda a: lazytensor.open_raw(memoryview(a), a.dtype, a.shape),
    "mapped": lambda a: opened("a.npy", np.save, a).map(),
    "resident": lambda a: opened("a.npy", np.save, a).load(None),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize("shape", [(30000,), (9000, 3), (700, 40, 30), (3, 1_300_000)], ids=str)
def test_rows_in_any_order(form, shape):
    array, rng = (
        np.arange(np.prod(shape), dtype=np.int32).reshape(shape) % 1009,
        np.random.default_rng(0),
    )
    tensor = form(array)
    for count in min(3 * shape[0], 2500), 0, 1, 2:
        index = rng.integers(-shape[0], shape[0], count)
        got = tensor[index]
        assert got.device == "cpu"
        same(got, array[index])


def random_index(rng, shape):
    at = rng.integers(len(shape))
    parts = []
    for axis, size in enumerate(shape):
        picks = [
            rng.integers(size, size=3).tolist(),
            rng.integers(size, size=(2, 3)).astype(np.uint8),
            rng.random(size) < 0.5,
            range(size - 1, -1, -2),
        ]
        basic = [slice(None), slice(1, None, 2), int(rng.integers(size))]
        parts.append(picks[rng.integers(4)] if axis == at else basic[rng.integers(3)])
    start, stop = sorted(rng.integers(len(shape) + 1, size=2))
    if not start <= at < stop:
        parts[start:stop] = [...]
    if rng.random() < 0.3:
        parts.insert(rng.integers(len(parts) + 1), None)
    return tuple(parts)


@pytest.mark.parametrize("form", ["plain", "deflated", "resident"])
def test_one_array_among_other_indices(form):
    array, rng = noise("int16", 5, 4, 6, 3), np.random.default_rng(1)
    tensor = FORMS[form](array)
    for _ in range(300):
        index = random_index(rng, array.shape)
        same(tensor[index], array[index])


@pytest.mark.parametrize("form", ["plain", "deflated", "resident"])
def test_strings_and_records_keep_their_dtype(form):
    for array in np.array(["a", "bcd", "ef"]), np.array([(1, 2.5), (3, 4.5)], "i2,f8"):
        tensor = FORMS[form](array)
        same(tensor[[1, 0, 1]], array[[1, 0, 1]])
        same(tensor[[]], array[[]])


def test_tensors_as_indices_and_results(torch):
    tensor = FORMS["plain"](array := noise("float32", 9, 2))
    same(torch.from_dlpack(tensor[torch.tensor([8, 0])]), array[[8, 0]])
    np.save("i.npy", np.array([2, 2], np.int16))
    same(tensor[lazytensor.open("i.npy")["data"]], array[[2, 2]])
    np.asarray(tensor[[1]])[:] = 0
    same(tensor[[1]], array[[1]])


def test_rows_of_quantised_and_scaled_weights():
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.random.default_rng(0).standard_normal((9, 64), np.float32), kind)
    picked = lazytensor.open_raw(memoryview(blocks), "Q8_0", (-1, 64))[[7, 1]]
    assert picked.dtype == "Q8_0"
    same(np.asarray(picked), gguf.dequantize(blocks, kind)[[7, 1]])
    for name in "awq", "fp8":
        folder = save(weight := LARGE[name](), name)
        same(lazytensor.open(folder, decode=True)[weight.name][[99, 3]], weight.values[[99, 3]])
    with pytest.raises(ValueError, match=r"no scales.*decode=True"):
        lazytensor.open(folder)[weight.name][[1]]


@pytest.mark.parametrize("form", ["checksums", "stored member", "packed", "big-endian"])
def test_only_those_rows_are_read(form):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    array = np.random.default_rng(0).integers(1 << 30, size=(8000, 1000), dtype=np.int32)
    tensor = FORMS[form](array)
    before = bytes_read()
    got = tensor[[7999, 3, 7999]]
    assert bytes_read() - before < array.nbytes // 8
    same(got, array[[7999, 3, 7999]])


def test_damage_and_truncation_are_errors():
    array = noise("int32", 100, 1000)
    lazytensor.save(array, "a.npy")
    flip_last_byte("a.npy")
    with pytest.raises(ValueError, match=r"a\.npy.*checksum"):
        lazytensor.open("a.npy")["data"][[0, 99]]
    same(lazytensor.open("a.npy", verify=False)["data"][[99]][:, :5], array[[99], :5])
    tensor = opened("b.npy", np.save, array)
    same(tensor[[99]], array[[99]])
    Path("b.npy").write_bytes(b"")
    with pytest.raises(OSError, match=r"b\.npy"):
        tensor[[99]]


def test_many_threads_pick_from_one_tensor():
    tensor, results = FORMS["checksums"](array := noise("int32", 500, 8)), {}
    threads = [
        threading.Thread(target=lambda i=i: results.update({i: tensor[[i, -i]]})) for i in range(8)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    same(results, {i: array[[i, -i]] for i in range(8)})


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ([0, 4], "no index 4 among 4"),
        ([-5], "no index -5 among 4"),
        (np.array([2**64 - 1], np.uint64), "no index 18446744073709551615"),
        ([2**70], "not object"),
        ([1.0], "not float64"),
        ([True, False], r"mask has the shape \(4,\)"),
        (np.ones((4, 6), bool), "mask"),
        (([0], [1]), "one list or array"),
        ((0, 0, [0]), "too many|3"),
    ],
)
def test_indices_that_are_refused(index, message):
    with pytest.raises(IndexError, match=message):
        FORMS["plain"](noise("int8", 4, 6))[index]


def test_a_small_load_leaves_its_rows_cached():
    def from_storage():
        return int(Path("/proc/self/io").read_text().split("\nread_bytes:")[1].split()[0])

    array = np.arange(1 << 20, dtype="i4").reshape(-1, 64)
    with Path("a.npy").open("wb") as file:
        np.save(file, array)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    tensor, start = lazytensor.open("a.npy")["data"], from_storage()
    same(tensor[9000].load(), array[9000])
    if (first := from_storage()) == start:
        pytest.skip("this filesystem has no cold reads")
    for _ in range(1000):
        tensor[9000].load()
    assert from_storage() - first < 1000 * 4096 // 2
