"""Random values, shapes and layouts, and how results are compared."""

import contextlib
import functools
import math

import binding as lt
import ml_dtypes
import numpy as np
import pytest
from binding import DTYPES, NAMES, PACKED_BITS

INTEGERS = [name for name in DTYPES if name[0] in "UI"]
FLOATS = [name for name in DTYPES if "F" in name]
REALS = ["BOOL", *INTEGERS, *FLOATS]
UNPACKED = [name for name in REALS if name not in PACKED_BITS]
USUAL_FLOATS = ["F16", "BF16", "F32", "F64"]
# What PyTorch has arithmetic for.
TORCH_REALS = ["U8", "I8", "I16", "I32", "I64", *USUAL_FLOATS]


def pick(rng, options):
    return options[rng.integers(len(options))]


def chance(rng, p):
    return bool(rng.random() < p)


def random_shape(rng, least_rank=0, empty=True, large=0.08):
    """Mostly tiny. Some fill the vector loops, and some are cut into jobs for several threads."""
    rank = int(rng.integers(least_rank, 5))
    if not rank or chance(rng, 0.6):
        return tuple(pick(rng, [0 if empty else 2, 1, 1, 1, *range(2, 10)]) for _ in range(rank))
    count = rng.uniform(7e4, 3e5) if chance(rng, large / 0.4) else rng.uniform(50, 5000)
    return tuple(round(count**share) for share in rng.dirichlet(np.ones(rank)).tolist())


def whole_bytes(shape, *dtypes):
    """The shape, with rows that are whole bytes if any of the dtypes is packed."""
    if not PACKED_BITS.keys() & dtypes:
        return shape
    return (*shape[:-1], -(-shape[-1] // 4) * 4) if shape else (4,)


def broadcasting_to(rng, shape):
    """A shape that broadcasts to this one, and is often the same."""
    if chance(rng, 0.5):
        return shape
    return tuple(1 if chance(rng, 0.4) else n for n in shape[rng.integers(len(shape) + 1) :])


def random_bits(rng, dtype, shape):
    size = math.prod(shape) * DTYPES[dtype].itemsize
    mask = 1 if dtype == "BOOL" else 2 ** PACKED_BITS.get(dtype, 8) - 1
    raw = np.frombuffer(rng.bytes(size), np.uint8) & np.uint8(mask)
    return raw.view(DTYPES[dtype]).reshape(shape)


def random_values(rng, dtype, shape, special=False):
    """Modest numbers, with ties. With special, the dtype's extremes are among them."""
    if dtype not in FLOATS + INTEGERS:
        return random_bits(rng, dtype, shape)
    if dtype in INTEGERS:
        info = np.iinfo(DTYPES[dtype])
        values = np.asarray(rng.integers(max(info.min, -9), 10, shape)).astype(DTYPES[dtype])
        extremes = np.array([info.min, info.max, info.max - 1, info.max // 2 + 1], DTYPES[dtype])
    else:
        values = np.asarray(rng.normal(0, 3, shape))
        values = np.where(rng.random(shape) < 0.3, np.round(values * 2) / 2, values)
        values = np.asarray(abs(values) + 0.1 if dtype == "F8_E8M0" else values)
        values = values.astype(DTYPES[dtype])
        extremes = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0]).astype(DTYPES[dtype])
    if special:
        chosen = np.asarray(rng.random(shape) < pick(rng, [0.001, 0.2]))
        values[chosen] = rng.choice(extremes, chosen.sum())
    return values


class Placed:
    """Values in a random layout: a view of a larger tensor, with a numpy twin of each."""

    def __init__(self, rng, backend, values):
        dtype, rank = NAMES[values.dtype], values.ndim
        order, cuts, outer = list(range(rank)), [], []
        # Packed elements can only be moved apart in whole rows.
        free = rank if dtype not in PACKED_BITS else (rank - 1) * (values.shape[-1] % 4 == 0)
        if chance(rng, 0.5):
            order[:free] = rng.permutation(free).tolist()
        gaps = pick(rng, [0, 0.3 if values.size < 5000 else 0.15])
        for i, n in enumerate(values.shape[d] for d in order):
            start, step = (0, 1)
            if i < free and chance(rng, gaps):
                start, step = pick(rng, [(1, 1), (3, 1), (0, 2), (1, 3)])
            cuts.append(slice(start, start + n * step, step))
            outer.append(start + n * step + bool(start))
        back = np.argsort(order).tolist()
        self.base_array = random_bits(rng, dtype, outer)
        self.array = self.base_array[(*cuts, ...)].transpose(back)
        self.array[...] = values
        self.base = backend.put(self.base_array, misaligned=chance(rng, 0.2))
        text = ",".join(f"{cut.start}:{cut.stop}:{cut.step}" for cut in cuts)
        self.tensor = self.base.view("index", text).view("permute", *lt.counted(lt.INT, back))

    def read(self):
        """What the view now holds, after checking that nothing around it has changed."""
        self.array[...] = self.tensor.numpy()
        assert self.base.numpy().tobytes() == self.base_array.tobytes()
        return self.array.copy()


def scattered(rng, backend, values):
    return Placed(rng, backend, values).tensor


def maybe_to_dest(rng, backend, compute, dtype, shape):
    """compute(dest=...), either with none or with one in a random layout."""
    if chance(rng, 0.5):
        return compute(dest=None).numpy()
    dest = Placed(rng, backend, random_bits(rng, dtype, shape))
    compute(dest=dest.tensor)
    return dest.read()


def cast(values, dtype):
    """The library's rules. Only exact where ml_dtypes rounds once: test_casts.py has the rest."""
    source, to = NAMES[values.dtype], DTYPES[dtype]
    if source == dtype:
        return values
    if source in FLOATS and dtype in INTEGERS:
        info, whole = np.iinfo(to), np.trunc(values.astype(np.float64))
        inside = np.where((whole > info.min) & (whole < info.max), whole, 0).astype(to)
        least, most = to.type(info.min), to.type(info.max)
        return np.where(whole >= info.max, most, np.where(whole <= info.min, least, inside))
    if source in FLOATS or dtype in FLOATS:
        wide = dtype in ("F32", "F64") and source in INTEGERS
        values = values if wide else values.astype(np.float64)
    return values.astype(to)


def misfits(values, dtype):
    """Where a cast would lose more than precision. As exact as cast() is."""
    if NAMES[values.dtype] == dtype or dtype == "BOOL":
        return np.zeros(values.shape, bool)
    exact = values.astype(np.float64) if NAMES[values.dtype] in FLOATS else values
    exact = exact.astype(np.longdouble)
    if dtype in INTEGERS:
        info = np.iinfo(DTYPES[dtype])
        least, most = np.longdouble(info.min), np.longdouble(info.max)
        return ~((exact >= least) & (exact <= most) & (exact == np.trunc(exact)))
    if dtype in PACKED_BITS:  # These never overflow by themselves, and their ties go up.
        info = ml_dtypes.finfo(DTYPES[dtype])
        return ~(abs(exact) < float(info.max) + 2.0 ** (info.maxexp - info.nmant - 2))
    result = cast(values, dtype).astype(np.float64)
    return (np.isnan(result) != np.isnan(exact)) | (np.isinf(result) != np.isinf(exact))


def saturated(values, dtype):
    """As a load gives them that may saturate."""
    source, to = NAMES[values.dtype], DTYPES[dtype]
    result, wrong = cast(values, dtype), misfits(values, dtype)
    if not wrong.any() or (source in FLOATS and dtype in INTEGERS):
        return result
    wide = values.astype(np.float64)
    info = np.iinfo(to) if dtype in INTEGERS else ml_dtypes.finfo(to)
    ends = np.where(wide > 0, to.type(info.max), to.type(info.min))
    return np.where(wrong & ~np.isnan(wide), ends, result)


def assert_same(got, wanted, note=""):
    """Bit for bit, but for which NaN."""
    wanted = np.asarray(wanted)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), note
    if got.tobytes() == wanted.tobytes():
        return
    raw = f"V{got.itemsize}" if got.itemsize > 8 else f"u{got.itemsize}"
    wrong = np.asarray(got.view(raw) != wanted.view(raw))
    if NAMES[got.dtype] in FLOATS:
        wrong &= ~(np.isnan(got) & np.isnan(wanted))
    assert not wrong.any(), (
        f"{note} at {np.argwhere(wrong)[:4].tolist()}: {got[wrong][:4]} for {wanted[wrong][:4]}"
    )


def assert_close(got, wanted, note="", ulps=4, atol=0.0):
    """Integers exactly, and floats to a few of their own last places."""
    wanted = np.asarray(wanted)
    if NAMES[got.dtype] not in FLOATS:
        return assert_same(got, wanted, note)
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), note
    info = ml_dtypes.finfo(got.dtype)
    ulps = ulps if got.itemsize > 2 else 1
    return np.testing.assert_allclose(
        got.astype(np.float64),
        wanted.astype(np.float64),
        rtol=ulps * float(info.eps),
        atol=atol + ulps * float(info.smallest_subnormal),
        err_msg=note,
    )


@functools.cache
def torch_dtypes(torch):
    return {d: getattr(torch, d.name) for d in NAMES if hasattr(torch, d.name)}


def to_torch(torch, array):
    raw = torch.from_numpy(np.array(array, order="C").view(f"i{array.itemsize}"))
    return raw.view(torch_dtypes(torch)[array.dtype])


def from_torch(torch, tensor):
    dtype = next(ours for ours, theirs in torch_dtypes(torch).items() if theirs == tensor.dtype)
    return tensor.view(getattr(torch, f"int{8 * dtype.itemsize}")).numpy().view(dtype)


@contextlib.contextmanager
def refused(code, *words):
    with pytest.raises(lt.Error) as caught:
        yield
    assert caught.value.code == code, caught.value
    for word in words:
        assert word in str(caught.value)
