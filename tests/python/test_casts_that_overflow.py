"""Casts in loads, saves and batches lose only precision."""

import os

import lazytensor
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import torch
from lazytensor import Dataset, Field, Loader

F16_MAX = 65504


def weights(count=3000):
    """Only the last but one is too large for F16."""
    values = np.linspace(-9, 9, count, dtype=np.float32)
    values[-2] = 1e6
    return values


def saturated(values):
    return values.clip(-F16_MAX, F16_MAX).astype(np.float16)


def test_a_load_refuses_or_saturates(tmp_path):
    path = tmp_path / "a.safetensors"
    safetensors.numpy.save_file({"w": weights()}, path)
    lazy = lazytensor.open(path)["w"]
    for load in (
        lambda **options: lazytensor.load(path, dtype="f16", **options)["w"],
        lambda **options: lazy.load(dtype="f16", **options),
    ):
        with pytest.raises(ValueError, match=r"a\.safetensors: tensor 'w': its value 1e\+06 .*F16"):
            load()
        np.testing.assert_array_equal(load(saturate=True), saturated(weights()))


def save_async(*args, **options):
    lazytensor.save_async(*args, **options).result()


@pytest.mark.parametrize("save", [lazytensor.save, save_async])
@pytest.mark.parametrize("name", ["a.safetensors", "a.npz", "a.safetensors.ltz"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_save_that_would_overflow_keeps_the_only_copy(tmp_path, save, name, lazy):
    path, state = tmp_path / name, {"first": np.ones(5, np.float32), "w": weights()}
    lazytensor.save(state, path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    source = lazytensor.open(path) if lazy else state
    with pytest.raises(ValueError, match=r"tensor 'w': its value 1e\+06 does not fit F16"):
        save(source, path, dtype="f16")
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
    save(source, path, dtype="f16", saturate=True)
    np.testing.assert_array_equal(lazytensor.load(path)["w"], saturated(weights()))


def test_a_save_turns_a_mask_into_the_target_s(tmp_path):
    mask = torch.full((40, 40), torch.finfo(torch.float32).min).triu(1)
    lazytensor.save({"mask": mask.T}, tmp_path / "a.safetensors", dtype="f16")
    stored = safetensors.numpy.load_file(tmp_path / "a.safetensors")["mask"]
    np.testing.assert_array_equal(stored, np.tril(np.full((40, 40), -F16_MAX, np.float16), -1))


def test_a_whole_file_s_dtype_narrows_no_scalar(tmp_path):
    state = {"w": np.ones(2, np.float32), "step": np.array(1001, np.float32)}
    lazytensor.save(state, tmp_path / "cast.safetensors", dtype="bf16")
    lazytensor.save(state, tmp_path / "plain.safetensors")
    for found in (
        lazytensor.load(tmp_path / "cast.safetensors"),
        lazytensor.load(tmp_path / "plain.safetensors", dtype="bf16"),
    ):
        assert (found["w"].dtype, found["step"].dtype) == (ml_dtypes.bfloat16, np.float32)
        assert found["step"] == 1001
    assert lazytensor.load(tmp_path / "plain.safetensors", dtype="f64")["step"].dtype == np.float64


@pytest.mark.parametrize("name", ["i8", "u8", "f4"])
def test_a_name_that_numpy_reads_otherwise_is_refused(tmp_path, name):
    np.save(tmp_path / "a.npy", np.ones(4, np.float32))
    for call in (
        lambda: lazytensor.load(tmp_path / "a.npy", dtype=name),
        lambda: lazytensor.save(np.ones(4), tmp_path / "b.npy", dtype=name),
        lambda: Field(tmp_path / "a.npy", dtype=name),
    ):
        with pytest.raises(ValueError, match=np.dtype(name).name):
            call()


def evict(path):
    with path.open() as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


STORED = {
    "plain": lambda rows: rows,
    "swapped": lambda rows: rows.astype(">i4"),
    "fortran": np.asfortranarray,
}


@pytest.mark.parametrize("width", [1, 3, 700])
@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("way", ["guarded", "unguarded", "reads", "cold"])
def test_a_batch_names_the_shard_with_the_token_that_would_wrap(tmp_path, width, stored, way):
    rows = np.arange(60 * width, dtype=np.int32).reshape(60, width) % 999
    rows[33, -1] = 70000
    for i in range(3):
        np.save(tmp_path / f"t-{i}.npy", STORED[stored](rows[20 * i : 20 * i + 20]))
    options = {"shuffle": True, "unguarded": way == "unguarded", "mmap": way != "reads"}

    def first_batch(**more):
        loader = Loader({"t": Field(tmp_path / "t-*.npy", dtype="u16", **more)}, 60, **options)
        for path in tmp_path.iterdir() if way == "cold" else ():
            evict(path)
        return next(iter(loader))["t"]

    with pytest.raises(ValueError, match=r"t-1\.npy: .*its value 70000 does not fit U16"):
        first_batch()
    assert sorted(first_batch(saturate=True).tolist()) == sorted(rows.clip(0, 65535).tolist())


def test_a_row_with_wide_gaps_is_checked(tmp_path):
    rows = np.zeros((4, 100_000), np.int32)
    rows[2, 50_000] = -1
    np.save(tmp_path / "a.npy", rows)
    sparse = np.load(tmp_path / "a.npy", mmap_mode="r")[:, ::10_000]
    with pytest.raises(ValueError, match="its value -1 does not fit U8"):
        list(Loader({"t": Field(sparse, dtype="uint8")}, 4))


def test_only_the_samples_that_do_not_fit_fail():
    dataset = Dataset({"label": Field(np.array([1, 2.5, 3, np.nan]), dtype="i64")})
    assert (dataset[0]["label"], dataset[2]["label"]) == (1, 3)
    with pytest.raises(ValueError, match=r"2\.5 is not a whole number"):
        dataset[1]
    with pytest.raises(ValueError, match="nan"):
        dataset[3]


@pytest.mark.parametrize("scale", [300, [1, 300], [1, -300]])
def test_scaled_values_are_checked_as_delivered(scale):
    pixels = np.array([[1, 200], [2, 255]], np.uint8)
    right = saturated(pixels * np.float32(scale))
    dataset = Dataset({"x": Field(pixels, dtype="f16", scale=scale)})
    np.testing.assert_array_equal(dataset[0]["x"], right[0])
    with pytest.raises(ValueError, match=r"once scaled and shifted: its value -?76500 "):
        dataset[1]
    dataset = Dataset({"x": Field(pixels, dtype="f16", scale=scale, saturate=True)})
    np.testing.assert_array_equal(dataset[1]["x"], right[1])


def test_a_scale_can_bring_values_into_range():
    dataset = Dataset({"x": Field(np.array([1 << 20], np.int32), dtype="f16", scale=2**-10)})
    assert dataset[0]["x"] == 1024


def test_asarray_of_a_lazy_tensor_is_a_checked_load(tmp_path):
    np.save(tmp_path / "a.npy", weights())
    lazy = lazytensor.open(tmp_path / "a.npy")["data"]
    with pytest.raises(ValueError, match="does not fit F16"):
        np.asarray(lazy, np.float16)
    for dtype in np.float64, ">f8", np.complex64, object:
        found = np.asarray(lazy, dtype)
        assert (found.dtype, found.tolist()) == (dtype, weights().tolist())


@pytest.mark.parametrize("pad", [-1e9, -(10**9)])
def test_a_pad_is_checked(pad):
    def first(**options):
        field = Field(np.ones(3, np.float16), offsets=np.array([0, 1, 3]), **options)
        return next(iter(Loader({"x": field}, 2)))["x"][0].tolist()

    with pytest.raises(ValueError, match=r"its pad: its value -1e\+09 does not fit F16"):
        first(pad=pad)
    assert first(pad=pad, saturate=True) == [1, -F16_MAX]
    assert first(pad=-np.inf) == [1, -np.inf]
