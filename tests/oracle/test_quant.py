"""Quantised tensors against gguf.dequantize: loads, views, copies, statistics and batches."""

import errno
import functools
import math
import subprocess
import sys
from pathlib import Path

import binding as lt
import ggml
import gguf
import numpy as np
import pytest
import samples as s
from test_loads import evict

ROOT = Path(__file__).parents[2]
DEQUANTISING = list(ggml.SCALES)
# Blocks of each size that is awkward: odd, twice odd, a multiple of 16, and with swapped words.
AWKWARD = ["MXFP4", "Q5_0", "Q4_K", "Q6_K"]


def resident(backend, blocks):
    tensor = lt.wrap(blocks.raw, blocks.dtype, blocks.shape)
    return backend.load(tensor) if backend.is_gpu else tensor


def lazy(path, blocks, form=None, **options):
    """In a GGUF file, which may have checksums or be packed."""
    path.with_suffix(".ltsum").unlink(missing_ok=True)
    ggml.write(path, {"before": ggml.blocks("I8", 3), "x": blocks}, **options)
    if form == "sum":
        lt.call("file_sum", path, None)
    elif form == "pack":
        lt.call("file_pack", path, path.with_suffix(".ltz"), None)
        path.with_suffix(".ltz").rename(path)
    return lt.open_tensor(path, "x")


def bytes_of(tensor):
    return tensor.view("reinterpret", lt.dtype_number("U8")).numpy()


def random_view(rng, tensor, blocks, values):
    """A view that keeps blocks whole, with its bytes and its values."""
    _, elements, size = ggml.TYPES[blocks.dtype]
    raw = blocks.raw
    for _ in range(rng.integers(4)):
        kind, d = s.pick(rng, ["rows", "rows", "columns", "expand", "swap"]), 0
        if kind == "columns":
            count = values.shape[-1] // elements
            a, b = sorted(rng.choice(count + 1, 2, replace=False).tolist())
            tensor = tensor.view("slice", -1, a * elements, b * elements, 1)
            raw, values = raw[..., a * size : b * size], values[..., a * elements : b * elements]
        elif kind == "rows":
            d = int(rng.integers(values.ndim - 1))
            cut = slice(int(rng.integers(values.shape[d] // 3 + 1)), None, s.pick(rng, [1, 2, 7]))
            tensor = tensor.view("slice", d, cut.start, values.shape[d], cut.step)
            raw, values = (x[(slice(None),) * d + (cut,)] for x in (raw, values))
        elif kind == "expand" and values.size < 1e6:
            d = int(rng.integers(values.ndim))
            shape = [*values.shape[:d], 3, *values.shape[d:]]
            tensor = tensor.view("unsqueeze", d).view("expand", *lt.counted(lt.I64, shape))
            raw, values = (np.stack([x] * 3, d) for x in (raw, values))
        elif kind == "swap" and values.ndim > 2:
            tensor = tensor.view("transpose", 0, 1)
            raw, values = raw.swapaxes(0, 1), values.swapaxes(0, 1)
    print(blocks.dtype, blocks.shape, "viewed as", tensor.shape, tensor.strides)
    return tensor, raw, values


def check_stored(rng, place, view, raw, move):
    """As stored, into a new tensor or into the middle columns of a wider one."""
    if s.chance(rng, 0.5):
        s.assert_same(bytes_of(move(view, None, None)), raw)
        return
    _, elements, size = ggml.TYPES[view.dtype]
    room = ggml.blocks(view.dtype, *view.shape[:-1], view.shape[-1] + 3 * elements)
    wanted = room.raw.copy()
    wanted[..., size : -2 * size] = raw
    whole = resident(place, room)
    move(view, None, whole.view("narrow", -1, elements, view.shape[-1]))
    s.assert_same(bytes_of(whole), wanted)


def check_cast(rng, place, view, values, move, dtypes):
    dtype = s.pick(rng, dtypes)
    print("as", dtype)
    wanted = s.cast(values, dtype)
    if move == place.load and s.misfits(values, dtype).any():
        wanted, move = s.saturated(values, dtype), functools.partial(move, saturate=True)
    if s.chance(rng, 0.5):
        s.assert_same(move(view, dtype, None).numpy(), wanted)
        return
    dest = s.Placed(rng, place, np.zeros(view.shape, lt.DTYPES[dtype]))
    print("into", dest.tensor.strides)
    move(view, dtype, dest.tensor)
    s.assert_same(dest.read(), wanted)


def small_blocks(rng, order="<"):
    dtype = s.pick(rng, ggml.DEQUANTISING[order])
    rows = rng.integers(1, 9, size=rng.integers(1, 3)).tolist()
    width = ggml.TYPES[dtype][1] * s.pick(rng, [1, 2, 3, 8, 9])
    return ggml.blocks(dtype, *rows, width, seed=rng)


@pytest.mark.parametrize("dtype", DEQUANTISING)
def test_any_bytes_have_the_values_that_gguf_gives(backend, dtype):
    # Scales are among them that are subnormal, infinite and NaN.
    blocks = ggml.blocks(dtype, 300, ggml.TYPES[dtype][1], wild=True)
    ggml.set_scales(dtype, blocks.raw[:4], lambda: np.array([0, -0.0, np.inf, 6e-8]))
    if dtype in ("MXFP4", "NVFP4"):
        blocks.raw[:256, 0] = range(256)
    tensor, values = resident(backend, blocks), blocks.values()
    for to in ["F32", "F16", "BF16", "F64", "F8_E4M3", "I16", "BOOL"]:
        s.assert_same(backend.make("copy", tensor, dtype=to).numpy(), s.cast(values, to), to)
    turned = backend.put(np.zeros(values.shape[::-1], "f4")).view("transpose", 0, 1)
    s.assert_same(backend.make("copy", tensor, dest=turned).numpy(), values)


@pytest.mark.parametrize("dtype", ggml.LATTICES)
def test_every_point_of_a_lattice(backend, dtype):
    # 65,536 indices or more, which leave out one of 2,048 points once in 10^10 seeds.
    blocks = ggml.blocks(dtype, 128, 4096)
    got = backend.make("copy", resident(backend, blocks), dtype="F32")
    s.assert_same(got.numpy(), blocks.values())


def test_the_lattice_tables_are_current():
    script = ROOT / "scripts/make-lattice-tables.py"
    made = subprocess.run([sys.executable, script], check=True, capture_output=True, text=True)
    assert made.stdout == (ROOT / "lib/compute/element/lattice-tables.c").read_text()


@pytest.mark.parametrize("dtype", ggml.QUANTISED)
def test_a_type_dequantises_if_gguf_decodes_it(host, dtype):
    blocks = ggml.blocks(dtype, 2, 256)
    try:
        values = blocks.values() if dtype in gguf.GGMLQuantizationType.__members__ else None
    except NotImplementedError:
        values = None
    if values is None:
        with s.refused(errno.ENOTSUP, f"dequantising {dtype} is not supported"):
            host.load(resident(host, blocks), "F32")
    else:
        s.assert_same(host.load(resident(host, blocks), "F32").numpy(), values)


@pytest.mark.parametrize("order", ["<", ">"])
def test_views_of_files_load(place, order, tmp_path, seeds):
    for rng in seeds(20):
        blocks = small_blocks(rng, order)
        tensor = lazy(tmp_path / "a", blocks, order=order, alignment=s.pick(rng, [1, 32]))
        if order == "<" and s.chance(rng, 0.2):
            tensor = tensor.view("map", 0)
        elif s.chance(rng, 0.2):
            evict(tmp_path / "a")
        view, raw, values = random_view(rng, tensor, blocks, blocks.values())
        check_cast(rng, place, view, values, place.load, s.REALS)
        check_stored(rng, place, view, raw, place.load)


@pytest.mark.parametrize("order", ["<", ">"])
def test_views_of_several_chunks_load(place, order, tmp_path, seeds):
    for rng in seeds(1):
        dtype = s.pick(rng, AWKWARD)
        _, elements, size = ggml.TYPES[dtype]
        width = elements * int(math.exp(rng.uniform(0, math.log(2e6 / size))))
        # A prime number of rows repeats, which hides no misplaced row and saves dequantising all.
        some = ggml.blocks(dtype, 101 if width < 20000 else 3, width, seed=rng)
        picks = np.arange(int(5e6 / some.raw.shape[1])) % len(some.raw)
        blocks, form = ggml.Blocks(dtype, some.raw[picks]), s.pick(rng, [None, None, "sum", "pack"])
        tensor = lazy(tmp_path / "a", blocks, form, order=order)
        halves = s.cast(some.values(), "F16")
        for cold in (False, True):
            view, raw, values = random_view(rng, tensor, blocks, halves[picks])
            if cold:
                evict(tmp_path / "a")
            check_stored(rng, place, view, raw, place.load)
            check_cast(rng, place, view, values, place.load, ["F16"])


def test_long_rows_load_into_a_transposed_destination(place, tmp_path):
    blocks = ggml.blocks("Q6_K", 130, 7424)
    dest = place.put(np.zeros(blocks.shape[::-1], "f4")).view("transpose", 0, 1)
    place.load(lazy(tmp_path / "a", blocks), dest=dest)
    s.assert_same(dest.numpy(), blocks.values())


def test_resident_views_load_and_copy(place, host, gpu, seeds):
    def copy(view, dtype, dest):
        return place.make("copy", view, dtype=dtype, dest=dest)

    for rng in seeds(20):
        blocks, source = small_blocks(rng), s.pick(rng, [host, gpu])
        view, raw, values = random_view(rng, resident(source, blocks), blocks, blocks.values())
        for move in [place.load, copy][: 1 + (source.is_gpu == place.is_gpu)]:
            check_cast(rng, place, view, values, move, s.REALS)
            check_stored(rng, place, view, raw, move)


def test_statistics(place, tmp_path, seeds):
    for rng in seeds(20):
        order = s.pick(rng, "<>")
        blocks = small_blocks(rng, order) if s.chance(rng, 0.9) else ggml.blocks("Q5_K", 301, 768)
        tensor = lazy(tmp_path / "a", blocks, order=order)
        tensor = tensor if s.chance(rng, 0.4) else resident(place, blocks)
        view, _, values = random_view(rng, tensor, blocks, blocks.values().astype("f8"))
        got = place.stats(view)
        assert (got.count, got.min, got.max) == (values.size, values.min(), values.max())
        assert (got.zeros, got.negative) == ((values == 0).sum(), (values < 0).sum())
        assert (got.mean, got.std) == pytest.approx((values.mean(), values.std()), abs=1e-6)
        assert sum(got.bins) == values.size


@pytest.mark.parametrize("dtype", [*AWKWARD, "IQ1_S", "NVFP4", "Q8_K"])
def test_blocks_are_rearranged_whole(place, dtype):
    a, b = ggml.blocks(dtype, 5, 512), ggml.blocks(dtype, 5, 512, seed=1)
    x, y, picks = resident(place, a), resident(place, b), np.array([[4, 0, 4], [1, 3, 2]])
    both = lt.counted(lt.P, [x, y])
    for name, args, oracle in [
        ("gather_rows", (x, place.put(picks)), lambda p, q: p[picks]),
        ("gather_rows", (x, place.put(picks[0, :1])), lambda p, q: p[4:]),
        ("concat", (*both, 0), lambda p, q: np.concatenate([p, q])),
        ("concat", (*both, -1), lambda p, q: np.concatenate([p, q], -1)),
        ("stack", (*both, 1), lambda p, q: np.stack([p, q], 1)),
        ("repeat", (x, *lt.counted(lt.I64, [2, 3, 2])), lambda p, q: np.tile(p, [2, 3, 2])),
        ("contiguous", (x.view("index", "::2"),), lambda p, q: p[::2]),
    ]:
        s.assert_same(bytes_of(place.make(name, *args)), oracle(a.raw, b.raw), name)
        if dtype in DEQUANTISING:
            got = place.make(name, *args, dtype="F32").numpy()
            s.assert_same(got, oracle(a.values(), b.values()), name)
        else:
            with s.refused(errno.ENOTSUP, f"dequantising {dtype} is not supported"):
                place.make(name, *args, dtype="F32")


def test_joins_that_dequantise(place):
    a, b = ggml.blocks("Q4_K", 2, 256), ggml.blocks("Q8_0", 2, 256)
    tensors = [resident(place, a), resident(place, b), place.put(np.ones((2, 256), "f2"))]
    values = [a.values(), b.values(), np.ones((2, 256), "f4")]
    for name, oracle in ("concat", np.concatenate), ("stack", np.stack):
        got = place.make(name, *lt.counted(lt.P, tensors), -1, dtype="F32")
        s.assert_same(got.numpy(), oracle(values, -1), name)
    with s.refused(errno.EINVAL, "Q4_K", "Q8_0", "differ"):
        place.make("concat", *lt.counted(lt.P, tensors), 0)


def test_rows_move_within_a_tensor(place):
    blocks = ggml.blocks("Q6_K", 9, 256)
    wanted, x = blocks.raw[[0, *range(8)]], resident(place, blocks)
    place.make("copy", x.view("index", ":-1"), dest=x.view("index", "1:"))
    s.assert_same(bytes_of(x), wanted)


def test_batches(place, tmp_path, seeds):
    for rng in seeds(12):
        order = s.pick(rng, "<<>")
        blocks = small_blocks(rng, order) if s.chance(rng, 0.8) else ggml.blocks("Q6_K", 14, 25600)
        form = s.pick(rng, ["warm", "cold", "resident", "sum", "pack"])
        tensor = lazy(tmp_path / "a", blocks, form, order=order)
        tensor = resident(place, blocks) if form == "resident" else tensor
        view, raw, values = random_view(rng, tensor, blocks, blocks.values())
        dtype = s.pick(rng, ["F32", "BF16", "I32"])
        fields = {
            "stored": {"shards": [view, view]},
            "cast": {"shards": [view, view], "dtype": dtype, "flags": lt.FIELD_SATURATE},
            "scaled": {"shards": [view, view], "dtype": "F32", "scale": 0.3, "shift": -1},
        }
        print(form, dtype)
        if form == "cold":
            evict(tmp_path / "a")
        options = {"batch_size": 5, "flags": int(rng.integers(2))}
        with lt.Loader(lt.Dataset(place, **fields), s.pick(rng, lt.ORDERS), **options) as loader:
            batches = list(loader)
        assert sum(len(batch.indices) for batch in batches) == 2 * len(raw)
        for batch in batches:
            rows, got = np.array(batch.indices) % len(raw), batch.tensors
            s.assert_same(bytes_of(got["stored"]), raw[rows])
            s.assert_same(got["cast"].numpy(), s.cast(values[rows], dtype))
            s.assert_same(got["scaled"].numpy(), values[rows] * np.float32(0.3) - 1)


def test_batches_of_varying_length(place):
    blocks = ggml.blocks("Q4_1", 3, 64)
    field = {"shards": [resident(place, blocks)], "offsets": [place.put(np.array([0, 1, 3]))]}
    dataset = lt.Dataset(place, stored=field, cast={**field, "dtype": "F32", "pad": 7})
    with lt.Loader(dataset, batch_size=2) as loader:
        [batch] = loader
    raw, values = blocks.raw[[0, 0, 1, 2]], blocks.values()[[0, 0, 1, 2]]
    raw[1], values[1] = 0, 7
    s.assert_same(bytes_of(batch.tensors["stored"]), raw.reshape(2, 2, -1))
    s.assert_same(batch.tensors["cast"].numpy(), values.reshape(2, 2, -1))
    with s.refused(errno.ENOTSUP, "pad", "Q4_1"):
        lt.Dataset(place, x={**field, "pad": 7})
    with s.refused(errno.EINVAL, "floating-point dtype", "Q4_1"):
        lt.Dataset(place, x={**field, "scale": 2.0})
    with s.refused(errno.EINVAL, "Q4_1", "whole blocks"):
        lt.Dataset(place, x={"shards": [field["shards"][0].view("index", "0")], "dtype": "F32"})


@pytest.mark.parametrize(
    "view",
    [
        ("index", ":, :16"),
        ("index", ":, 16:48"),
        ("index", "0, 16:48"),
        ("index", ":, ::2"),
        ("index", ":, 0"),
        ("index", "0, 0"),
        ("transpose", 0, 1),
        ("unsqueeze", -1),
        ("share", 1, 0, 4),
        ("diagonal", 0, 0, 1),
        ("windows", 1, 32, 16),
        ("reshape", *lt.counted(lt.I64, [-1, 16])),
    ],
    ids=lambda view: view[0],
)
def test_a_view_cannot_split_a_block(view, tmp_path):
    tensor = lazy(tmp_path / "a", ggml.blocks("Q4_0", 64, 64))
    with s.refused(errno.EINVAL, "tensor 'x'", "Q4_0", "block", "of 32"):
        tensor.view(*view)


def test_what_has_no_quantised_form_is_refused(place):
    x, real = resident(place, ggml.blocks("Q8_0", 32, 32)), place.put(np.ones((32, 32), "f4"))
    other, picks = resident(place, ggml.blocks("Q4_0", 32, 32)), place.put(np.arange(32))
    for quantise in [
        lambda: place.load(real, "Q8_0"),
        lambda: place.load(other, "Q8_0", x),
        lambda: place.make("copy", real, dest=x),
        lambda: place.make("copy", other, dtype="Q8_0"),
        lambda: place.make("gather_rows", real, picks, dtype="Q8_0"),
        lambda: place.make("concat", *lt.counted(lt.P, [x, real]), 0, dtype="Q8_0"),
        lambda: place.make("repeat", real, *lt.counted(lt.I64, [2]), dtype="Q8_0"),
        lambda: lt.Dataset(place, x={"shards": [real], "dtype": "Q8_0"}),
    ]:
        with s.refused(errno.ENOTSUP, "to Q8_0: quantising is not supported"):
            quantise()
    for compute in [
        lambda: place.map("neg", x),
        lambda: place.map("add", real, x, dtype="F32"),
        lambda: place.map("add", real, 1, dtype="Q8_0"),
        lambda: place.reduce("sum", x),
        lambda: place.reduce("sum", real, dims=[0], dtype="Q8_0"),
        lambda: place.reduce("dot", real, x),
        lambda: place.make("sort", x, 0),
        lambda: place.make("matmul", real, x, 1.0, 0.0, dtype="F32"),
        lambda: place.call("allclose", real, x, 0.0, 0.0),
        lambda: place.call("fill", x, lt.arg(0)),
        lambda: place.call("fill_range", x, lt.arg(0), lt.arg(1)),
        lambda: place.call("fill_normal", x, 0.0, 1.0, 0, 0),
        lambda: place.call("scatter_add_rows", x, picks, x),
        lambda: place.load(x, "C64"),
    ]:
        with s.refused(errno.ENOTSUP, "real numbers", "Q8_0"):
            compute()
    with s.refused(errno.ENOTSUP, "rows of Q8_0 [32]", "whole blocks"):
        place.make("gather_rows", x.view("index", "0"), picks)
    with s.refused(errno.EINVAL, "Q8_0", "blocks of 32"):
        place.make("stack", *lt.counted(lt.P, [x] * 32), -1)
    s.assert_same(bytes_of(x), ggml.blocks("Q8_0", 32, 32).raw)
