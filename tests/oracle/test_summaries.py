"""One-pass statistics of resident and lazy tensors."""

import math

import binding as lt
import chains
import numpy as np
import pytest
import samples as s
from cli.oracle import make_cold
from test_loads import FORMS, NUMPY_REALS, store


def check(got, array):
    values = array.astype(np.float64).ravel()
    finite = values[np.isfinite(values)]
    assert (got.count, got.nan, got.inf, got.zeros, got.negative, got.positive) == (
        values.size,
        *map(np.count_nonzero, (np.isnan(values), np.isinf(values))),
        *map(np.count_nonzero, (finite == 0, finite < 0, finite > 0)),
    )
    if not finite.size:
        assert np.isnan([got.min, got.max, got.mean, got.std]).all() and not any(got.bins)
        return
    assert (got.min, got.max) == (finite.min(), finite.max())
    # Scaled by a power of two, so that the oracle's own sums cannot overflow.
    exponent = math.frexp(abs(finite).max())[1]
    scaled = np.ldexp(finite, -exponent)
    assert math.ldexp(got.mean, -exponent) == pytest.approx(scaled.mean(), abs=1e-12)
    if exponent > -1000:  # Or the deviation itself is subnormal.
        assert math.ldexp(got.std, -exponent) == pytest.approx(scaled.std(), rel=1e-8, abs=1e-15)

    assert math.frexp(got.bin_width)[0] == 0.5
    edges = (got.bin_start / got.bin_width + np.arange(129)) * got.bin_width
    counts = np.bincount(np.searchsorted(edges, finite, "right") - 1, minlength=128)
    assert list(got.bins) == counts.tolist()
    assert got.bins[0]
    # The grid is no coarser than it need be.
    assert got.max - got.min < abs(got.max) * 1e-12 + 1e-290 or any(got.bins[63:])


def random_data(rng, dtype, shape):
    if s.chance(rng, 0.3):
        return s.random_bits(rng, dtype, shape)
    array = s.random_values(rng, dtype, shape, special=s.chance(rng, 0.5))
    # Sorted values make the grid grow all the way through.
    return np.sort(array, None).reshape(shape) if s.chance(rng, 0.3) else array


def test_resident_tensors_of_any_dtype_and_layout(backend, seeds):
    for rng in seeds(60):
        dtype = s.pick(rng, s.REALS)
        array = random_data(rng, dtype, s.whole_bytes(s.random_shape(rng), dtype))
        check(backend.stats(s.scattered(rng, backend, array)), array)


@pytest.mark.parametrize("form", FORMS)
def test_lazy_views(host, form, tmp_path, seeds):
    for rng in seeds(30):
        dtype = s.pick(rng, s.REALS if form == "safetensors" else NUMPY_REALS)
        array = random_data(rng, dtype, s.whole_bytes(s.random_shape(rng), dtype))
        lazy, array = store(rng, tmp_path / "x", form, array)
        view, array = chains.follow(rng, lazy, array, most=0 if dtype in lt.PACKED_BITS else 4)
        check(host.stats(view), array)


@pytest.mark.parametrize("dtype", ["F32", "BF16", "F64"])
@pytest.mark.parametrize("count", [2047, 2048, 4095, 4096, 3 * 4096 + 2100])
def test_long_runs_fill_every_bin(backend, dtype, count):
    rng = np.random.default_rng(count)
    for scale, shift in (1, 0), (1e-3, 0), (300, 0), (1, 1e6), (1e-20, -3e-20), (1, 63):
        values = rng.uniform(-64, 63.9, count) * scale + shift
        values[rng.integers(count, size=50)] = shift
        array = s.cast(values, dtype)
        check(backend.stats(backend.put(array)), array)


def test_a_file_gives_the_same_bits_cached_or_not(host, tmp_path):
    """It is read in steps when it is cached, and whole when it is not."""
    array = np.random.default_rng(0).normal(3, 1, 2_500_001).astype(np.float32)
    np.save(tmp_path / "x.npy", array)
    cached = host.stats(lt.open_tensor(tmp_path / "x.npy"))
    check(cached, array)
    assert bytes(host.stats(lt.open_tensor(make_cold(tmp_path / "x.npy")))) == bytes(cached)


def test_a_large_mean_costs_no_accuracy(backend, tmp_path):
    array = np.random.default_rng(0).normal(1e6, 1, 2_300_000).astype(np.float32)
    array[[5, 2_000_000]] = np.nan, -np.inf
    check(backend.stats(backend.put(array)), array)
    if not backend.is_gpu:
        np.save(tmp_path / "x.npy", array)
        check(backend.stats(lt.open_tensor(tmp_path / "x.npy")), array)


@pytest.mark.parametrize(
    "values",
    [[], [0.0], [np.nan, np.inf], [5.0] * 3000, [-1.7e308, 1.7e308], [-5e-324, 5e-324, 1e300]]
    + [np.arange(3000.0) * scale for scale in (1e200, 1e-200, 1e90, 1e-91)],
    ids=[
        "empty",
        "zero",
        "none-finite",
        "constant",
        "widest",
        "subnormal",
        "huge",
        "tiny",
        "large",
        "small",
    ],
)
def test_extremes(backend, values):
    check(backend.stats(backend.put(np.array(values))), np.array(values))
