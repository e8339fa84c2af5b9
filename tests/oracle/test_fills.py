"""Constants, ranges and random numbers."""

import errno
import math

import binding as lt
import numpy as np
import pytest
import samples as s
from binding import DTYPES


def philox(key, counters):
    """Philox4x32-10 on counters whose upper half is 0: four words for each."""
    low = np.uint64(2**32 - 1)
    x = [counters & low, counters >> 32, np.zeros_like(counters), np.zeros_like(counters)]
    for i in range(10):
        k0, k1 = (key + i * 0x9E3779B9) % 2**32, ((key >> 32) + i * 0xBB67AE85) % 2**32
        p, q = x[0] * 0xD2511F53, x[2] * 0xCD9E8D57
        x = [q >> 32 ^ x[1] ^ k0, q & low, p >> 32 ^ x[3] ^ k1, p & low]
    return x


def draws(seed, first, shape):
    x = philox(seed, np.arange(math.prod(shape), dtype=np.uint64) + np.uint64(first))
    return x[1] << 32 | x[0], x[3] << 32 | x[2]


def unit(bits):
    return (bits >> 12) / 2**52


def filled(rng, backend, dtype, shape, name, *args):
    dest = s.Placed(rng, backend, s.random_bits(rng, dtype, shape))
    backend.call(name, dest.tensor, *args)
    return dest.read()


def random_stream(rng):
    return int(rng.integers(2**64, dtype=np.uint64)), s.pick(rng, [0, 5, 2**32 - 3, 2**64 - 3])


def test_the_oracle_gives_random123s_known_answer():
    words = [int(word[0]) for word in philox(0, np.zeros(1, np.uint64))]
    assert words == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_uniform_floats_are_the_stream_in_c_order(backend, seeds):
    for rng in seeds(30):
        dtype = s.pick(rng, ["F16", "F32", "F64"])
        shape, stream = s.random_shape(rng), random_stream(rng)
        low, high = s.pick(rng, [(0.0, 1.0), (-3.0, 5.0), (0.25, 0.375)])
        wanted = (low + (high - low) * unit(draws(*stream, shape)[0])).astype(DTYPES[dtype])
        wanted[wanted == high] = low
        got = filled(rng, backend, dtype, shape, "fill_uniform", lt.arg(low), lt.arg(high), *stream)
        s.assert_same(got, wanted.reshape(shape))


@pytest.mark.parametrize("dtype", s.FLOATS)
def test_uniform_floats_stay_within_bounds_that_the_dtype_lacks(place, dtype):
    dest = place.put(np.ones(8000, DTYPES[dtype]))
    for low, high in (0.51, 2.1), (-1e6, 1e6), (1 + 1e-9, 4.5):
        place.call("fill_uniform", dest, lt.arg(low), lt.arg(high), 1, 0)
        got = dest.numpy().astype(np.float64)
        assert low <= got.min() < got.max() < high
    if dtype != "F64":
        with s.refused(errno.ERANGE, dtype):
            place.call("fill_uniform", dest, lt.arg(1 + 1e-9), lt.arg(1 + 2e-9), 1, 0)


@pytest.mark.parametrize("dtype", s.INTEGERS)
def test_uniform_integers_scale_the_stream(place, dtype, seeds):
    least, most = (int(getattr(np.iinfo(DTYPES[dtype]), end)) for end in ("min", "max"))
    for rng in seeds(1):
        for low, high in (3, 10), (least, most), (least, most + 1):
            shape, stream = s.random_shape(rng, large=0), random_stream(rng)
            wanted = [low + (n * (high - low) >> 64) for n in draws(*stream, shape)[0].tolist()]
            bounds = lt.arg(low), lt.arg(high if high < 2**64 else float(high))
            got = filled(rng, place, dtype, shape, "fill_uniform", *bounds, *stream)
            s.assert_same(got, np.array(wanted, DTYPES[dtype]).reshape(shape))


def test_normal_values_are_box_and_mullers(backend, seeds):
    for rng in seeds(15):
        shape, stream = s.random_shape(rng), random_stream(rng)
        u, v = map(unit, draws(*stream, shape))
        wanted = 2 + 3 * np.sqrt(-2 * np.log1p(-u)) * np.cos(2 * np.pi * v)
        got = filled(rng, backend, "F64", shape, "fill_normal", 2.0, 3.0, *stream)
        np.testing.assert_allclose(got, wanted.reshape(shape), rtol=0, atol=1e-12)


@pytest.mark.parametrize("dtype", ["F64", "BF16", "F4"])
def test_normal_values_have_the_same_bits_everywhere(backend, dtype):
    alone, shape = lt.Backend("portable", threads=1), (300, 500)
    wanted = alone.put(np.zeros(shape, DTYPES[dtype]))
    alone.call("fill_normal", wanted, 0.0, 1.0, 7, 0)
    alone.close()
    got = filled(np.random.default_rng(0), backend, dtype, shape, "fill_normal", 0.0, 1.0, 7, 0)
    s.assert_same(got, wanted.numpy())


def test_moments(host):
    n = 400_000
    dest, error = host.put(np.zeros(n)), 5 / math.sqrt(n)
    host.call("fill_normal", dest, 0.0, 1.0, 1, 0)
    x = dest.numpy()
    # Each moment, and the deviation of one term of it.
    for power, moment, deviation in (1, 0, 1), (2, 1, 2**0.5), (3, 0, 15**0.5), (4, 3, 96**0.5):
        assert abs((x**power).mean() - moment) < error * deviation
    assert abs((x[1:] * x[:-1]).mean()) < error
    host.call("fill_uniform", dest, lt.arg(0.0), lt.arg(1.0), 1, 0)
    shares = np.histogram(dest.numpy(), 10, (0, 1))[0] / n
    assert abs(shares - 0.1).max() < error * 0.3


def test_ranges(backend, seeds):
    for rng in seeds(30):
        dtype, shape = s.pick(rng, ["I32", "I64", "F16", "F32", "F64"]), s.random_shape(rng)
        start, step = s.pick(rng, [(0, 1), (7, -3), (-5, 0), (0.1, 0.7)][: 3 + (dtype in s.FLOATS)])
        start += 2**62 * (dtype == "I64")
        wanted = (start + np.arange(math.prod(shape)) * step).astype(DTYPES[dtype])
        got = filled(rng, backend, dtype, shape, "fill_range", lt.arg(start), lt.arg(step))
        s.assert_same(got, wanted.reshape(shape))


def test_constants(backend, seeds):
    for rng in seeds(60):
        dtype = s.pick(rng, s.REALS)
        shape = s.whole_bytes(s.random_shape(rng), dtype)
        if dtype in s.FLOATS:
            value = np.array(s.pick(rng, [0.0, -0.0, 1.0, 0.1, -2.7, 1e30, math.inf, math.nan]))
        else:
            value = s.random_bits(rng, dtype, ())
        got = filled(rng, backend, dtype, shape, "fill", lt.arg(value.item()))
        s.assert_same(got, np.broadcast_to(s.cast(value, dtype), shape))


def test_full_makes_a_tensor_on_the_device(place):
    like = lt.counted(lt.I64, [2, 3])[0]
    layout = lt.sized(lt.Layout, dtype=lt.number(DTYPES, "I16"), rank=2, shape=lt.c.addressof(like))
    made = place.make("full", layout, place.device, lt.arg(-7))
    assert lt.get("tensor_device", lt.Device, made).type == place.device.type
    s.assert_same(made.numpy(), np.full((2, 3), -7, np.int16))
