"""Views of tensors in files, loaded with casts into any layout, and then computed with."""

import json
import os

import binding as lt
import chains
import numpy as np
import pytest
import samples as s

NUMPY_REALS = ["BOOL", *s.INTEGERS, "F16", "F32", "F64"]
FORMS = ["npy", "fortran", "big-endian", "npz", "deflated", "safetensors"]


def write_safetensors(path, array):
    """By hand, as the library of that name takes no packed array from numpy."""
    data = lt.to_bytes(array).tobytes()
    entry = {"dtype": lt.NAMES[array.dtype], "shape": array.shape}
    header = {
        "before": {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]},
        "x": {**entry, "data_offsets": [3, 3 + len(data)]},
    }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + b"abc" + data)


def store(rng, path, form, array):
    """The lazy tensor, and the array in the layout that the file has."""
    path.unlink(missing_ok=True)
    if form == "fortran" or (form in FORMS[2:5] and s.chance(rng, 0.3)):
        array = np.array(array, order="F")
    swap = form == "big-endian" or (form in FORMS[3:5] and s.chance(rng, 0.3))
    stored = array.astype(array.dtype.newbyteorder(">")) if swap else array
    if form == "safetensors":
        write_safetensors(path, array)
        return lt.open_tensor(path, "x"), array
    with path.open("wb") as file:
        if form in ("npz", "deflated"):
            (np.savez if form == "npz" else np.savez_compressed)(file, x=stored)
        else:
            np.save(file, stored)
    return lt.open_tensor(path), array


def evict(path):
    with path.open("rb") as file:
        os.fdatasync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def load_and_check(rng, place, view, values, dtypes):
    dtype = s.pick(rng, dtypes) if view.dtype in s.REALS and s.chance(rng, 0.5) else view.dtype
    if s.whole_bytes(view.shape, dtype) != view.shape:
        dtype = view.dtype
    print("as", dtype)
    wanted, saturate = s.saturated(values, dtype), bool(s.misfits(values, dtype).any())
    if s.chance(rng, 0.5):
        loaded = place.load(view, dtype, saturate=saturate)
        s.assert_same(loaded.numpy(), wanted)
        return loaded, wanted
    dest = s.Placed(rng, place, s.random_bits(rng, dtype, view.shape))
    print("into", dest.tensor.strides)
    place.load(view, dtype, dest.tensor, saturate)
    s.assert_same(dest.read(), wanted)
    return dest.tensor, wanted


@pytest.mark.parametrize("form", FORMS)
def test_views_then_loads_then_ops(place, torch, form, tmp_path, seeds):
    sources = [*(s.UNPACKED if form == "safetensors" else NUMPY_REALS), "C64"]
    for rng in seeds(20):
        dtype = s.pick(rng, sources)
        array = s.random_values(rng, dtype, s.random_shape(rng))
        view, values = chains.follow(rng, *store(rng, tmp_path / "x", form, array), torch)
        if s.chance(rng, 0.2):
            evict(tmp_path / "x")
        loaded, values = load_and_check(rng, place, view, values, s.REALS)
        if loaded.dtype not in s.TORCH_REALS:
            continue
        tripled = place.map("mul", loaded, 3)
        dims = tuple(d for d in range(values.ndim) if s.chance(rng, 0.5))
        got = place.reduce("sum", tripled, dims=dims, dtype="F64").numpy()
        if torch:
            wanted = (s.to_torch(torch, values) * 3).double()
            wanted = (wanted.sum(dims) if dims else wanted).numpy()
        else:
            wanted = (values * values.dtype.type(3)).astype(np.float64).sum(dims)
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-6)


@pytest.mark.parametrize("form", FORMS)
def test_views_that_span_several_chunks(place, form, tmp_path, seeds):
    for rng in seeds(1):
        dtype = s.pick(rng, ["BF16", "F32"] if form == "safetensors" else ["I32", "F32", "F64"])
        count = 13e6 / lt.DTYPES[dtype].itemsize
        shape = [round(count**share) for share in rng.dirichlet(np.ones(rng.integers(2, 4)))]
        # A prime period hides no misplaced run, and deflates quickly.
        array = np.resize(s.random_values(rng, dtype, (10_007,)), shape)
        lazy, array = store(rng, tmp_path / "x", form, array)
        for cold in (False, True):
            view, values = chains.follow(rng, lazy, array, most=3)
            if values.size > 2 * array.size:
                view, values = lazy, array
            if cold:
                evict(tmp_path / "x")
            load_and_check(rng, place, view, values, s.USUAL_FLOATS)


def test_resident_views_load_between_devices(place, host, gpu, seeds):
    for rng in seeds(80):
        array = s.random_values(rng, s.pick(rng, [*s.UNPACKED, "C128"]), s.random_shape(rng))
        view, values = chains.follow(rng, s.pick(rng, [host, gpu]).put(array), array)
        load_and_check(rng, place, view, values, s.REALS)


@pytest.mark.parametrize("dtype", lt.PACKED_BITS)
def test_packed_rows_and_columns_load(place, dtype, tmp_path, seeds):
    for rng in seeds(20):
        shape = s.whole_bytes(s.random_shape(rng, least_rank=1), dtype)
        lazy, array = store(rng, tmp_path / "x", "safetensors", s.random_bits(rng, dtype, shape))
        start, stop = sorted(4 * rng.integers(shape[-1] // 4 + 1, size=2))
        view, values = lazy.view("slice", -1, start, stop, 1), array[..., start:stop]
        if len(shape) > 1:
            view, values = view.view("index", "1::2"), values[1::2]
        load_and_check(rng, place, view, values, s.REALS)


def test_columns_far_apart_load_as_a_packed_dtype(host, tmp_path):
    # Four columns must come together, and with the gaps between them would not fit the scratch.
    array = np.resize(np.arange(7, dtype="f4"), (4, 100_000)).T
    np.savez_compressed(tmp_path / "x.npz", x=array)
    loaded = host.load(lt.open_tensor(tmp_path / "x.npz"), "F6_E2M3")
    s.assert_same(loaded.numpy(), s.cast(array, "F6_E2M3"))
