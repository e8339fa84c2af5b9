"""Every cast between real dtypes."""

import functools
import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
import samples as s
from binding import DTYPES, PACKED_BITS

NARROW = [name for name in s.REALS if DTYPES[name].itemsize <= 2]
WIDE = [name for name in s.REALS if name not in NARROW]


def every_value(dtype):
    size = DTYPES[dtype].itemsize
    codes = np.arange(2 if dtype == "BOOL" else 2 ** PACKED_BITS.get(dtype, 8 * size))
    # Enough for the vector loops, and then for their tails.
    return np.resize(codes, max(codes.size, 256) + 12).astype(f"u{size}").view(DTYPES[dtype])


@pytest.mark.parametrize("source", NARROW)
def test_every_narrow_value_casts_as_in_ml_dtypes(backend, source):
    values = every_value(source)
    tensor = backend.put(values)
    for dtype in s.REALS:
        got = backend.make("copy", tensor, dtype=dtype).numpy()
        s.assert_same(got, s.cast(values, dtype), f"to {dtype}")


@pytest.mark.plain_build
@pytest.mark.parametrize("source", [name for name in NARROW if name not in PACKED_BITS])
def test_every_narrow_value_casts_as_in_torch(backend, source):
    torch = pytest.importorskip("torch")
    values = every_value(source)
    tensor, wide = backend.put(values), values.astype(np.float64)
    for dtype in s.UNPACKED:
        # Where PyTorch has other rules, or none: it saturates E4M3 and drops the sign for E8M0.
        shared = np.full(values.shape, True)
        if source in s.FLOATS and dtype in s.INTEGERS:
            shared = (wide >= np.iinfo(DTYPES[dtype]).min) & (wide < np.iinfo(DTYPES[dtype]).max)
        elif dtype != source and dtype in ("F8_E4M3", "F8_E8M0"):
            shared = abs(wide) <= 464 if dtype == "F8_E4M3" else wide > 0
        wanted = s.to_torch(torch, values).to(s.torch_dtypes(torch)[DTYPES[dtype]])
        got = backend.make("copy", tensor, dtype=dtype).numpy()
        s.assert_same(got[shared], s.from_torch(torch, wanted)[shared], f"to {dtype}")


def round_once(value, dtype):
    """To the dtype's precision, in exact arithmetic. The result may be past its range."""
    if not value or not math.isfinite(value):
        return float(value)
    info, exact = ml_dtypes.finfo(DTYPES[dtype]), abs(Fraction(value))
    exponent = exact.numerator.bit_length() - exact.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    steps = round(exact / unit)
    if dtype == "F8_E8M0":  # which has no zero
        steps = max(steps, 1)
    return math.copysign(float(steps * unit) if steps * unit < 2**1024 else math.inf, value)


def near_ties(dtype):
    """Halfway between neighbours: at both ends of the range, and where large integers are."""
    info = ml_dtypes.finfo(DTYPES[dtype])
    powers = {info.minexp, info.minexp + 1, 0, 8, 12, 24, 25, 30, 31, 53, 54, 62, 63}
    powers |= {info.maxexp - 2, info.maxexp - 1}
    full = 2**info.nmant
    for power in sorted(p for p in powers if info.minexp <= p < info.maxexp):
        for steps in {0, 1, 2, full - 1} if power == info.minexp else ():
            yield Fraction(2 * steps + 1, 2 * full) * Fraction(2) ** power
        for steps in {0, 1, 2, full - 2, full - 1}:
            yield (1 + Fraction(2 * steps + 1, 2 * full)) * Fraction(2) ** power


@functools.cache
def edge_cases(source, dtype):
    """Ties and limits with their neighbours in the source, and what each should become."""
    points = [0, 1, *(2**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64))]
    if dtype in s.FLOATS and (source, dtype) != ("F64", "F64"):
        points += [p for p in near_ties(dtype) if p < 2**1023]
    points += [-p for p in points]
    if source in s.INTEGERS:
        info = np.iinfo(DTYPES[source])
        near = {int(p) + step for p in points for step in (-1, 0, 1)}
        values = np.array(sorted(n for n in near if info.min <= n <= info.max), DTYPES[source])
    else:
        values = np.array([*map(float, points), 0.5, -0.0, np.inf, -np.inf, np.nan, -np.nan])
        values = values.astype(DTYPES[source])
        values = np.concatenate([values, *(np.nextafter(values, to) for to in (-np.inf, np.inf))])
    values = np.concatenate([values, s.random_bits(np.random.default_rng(0), source, (200,))])
    values = values[: values.size // 4 * 4]
    if dtype not in s.FLOATS:
        return values, s.cast(values, dtype)
    rounded = np.array([round_once(value, dtype) for value in values.tolist()])
    return values, rounded.astype(DTYPES[dtype])


@pytest.mark.parametrize("source", WIDE)
def test_wide_values_round_once_at_ties_and_limits(backend, source):
    for dtype in s.REALS:
        values, wanted = edge_cases(source, dtype)
        got = backend.make("copy", backend.put(values), dtype=dtype).numpy()
        s.assert_same(got, wanted, f"to {dtype}")


@pytest.mark.parametrize("dtype", s.FLOATS)
def test_exact_rounding_agrees_with_ml_dtypes_from_f32(dtype):
    values, wanted = edge_cases("F32", dtype)
    s.assert_same(values.astype(DTYPES[dtype]), wanted)


def test_packed_codes_fill_from_the_lowest_bit(backend):
    def stored(values, dtype):
        packed = backend.make("copy", backend.put(np.float32(values)), dtype=dtype)
        return packed.view("reinterpret", list(DTYPES).index("U8") + 1).numpy().tobytes()

    assert stored([0.5, 6, -1, 0], "F4") == bytes([0x71, 0x0A])
    word = 1 | 2 << 6 | 3 << 12 | 63 << 18
    assert stored([1 / 8, 2 / 8, 3 / 8, -7.5], "F6_E2M3") == word.to_bytes(3, "little")


def test_any_byte_but_zero_is_true(backend):
    raw = np.arange(256, dtype=np.uint8)
    for dtype in ("U8", "I64", "BF16", "F32"):
        got = backend.make("copy", backend.put(raw.view(bool)), dtype=dtype).numpy()
        s.assert_same(got, s.cast(raw != 0, dtype))


def test_copies_cast_and_broadcast_between_any_layouts(backend, seeds):
    for rng in seeds(100):
        source = s.pick(rng, list(DTYPES))
        dtype = s.pick(rng, s.REALS) if source in s.REALS and s.chance(rng, 0.6) else source
        shape = s.whole_bytes(s.random_shape(rng), source, dtype)
        part = s.broadcasting_to(rng, shape)
        if source in PACKED_BITS and math.prod(part) % 4:
            part = shape
        values = s.random_values(rng, source, part)
        dest = s.Placed(rng, backend, s.random_bits(rng, dtype, shape))
        backend.make("copy", s.scattered(rng, backend, values), dest=dest.tensor)
        s.assert_same(dest.read(), np.broadcast_to(s.cast(values, dtype), shape))


def test_packed_rows_need_not_be_whole_bytes_in_a_contiguous_tensor(backend, seeds):
    for rng in seeds(6):
        dtype, rows = s.pick(rng, list(PACKED_BITS)), s.pick(rng, [4, 24_000])
        for shape, part in ((rows, 3), (rows, 1)), ((3, rows, 3), (rows, 3)):
            values = s.random_values(rng, dtype, part)
            dest = backend.put(s.random_bits(rng, dtype, shape))
            backend.make("copy", backend.put(values), dest=dest)
            s.assert_same(dest.numpy(), np.broadcast_to(values, shape))
        turned = s.random_values(rng, "F32", (9, rows))
        got = backend.make("copy", backend.put(turned).view("transpose", 0, 1), dtype=dtype)
        s.assert_same(got.numpy(), s.cast(turned.T, dtype))
