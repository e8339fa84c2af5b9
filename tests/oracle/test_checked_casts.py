"""Casts in loads lose only precision, or fail, unless they may saturate."""

import errno

import binding as lt
import ml_dtypes
import numpy as np
import pytest
import samples as s
from binding import DTYPES
from test_casts import NARROW, WIDE, every_value

MASKED = ["F16", "BF16", "F32", "F64"]


def edges(source):
    """Around every dtype's limits. F32 holds all the floats, as ml_dtypes rounds by way of it."""
    if source in s.INTEGERS:
        info = np.iinfo(DTYPES[source])
        limits = [0, 7, 8, 30, 248, 464, 61440, 65520, *(2**bits for bits in range(7, 65))]
        near = {sign * limit + step for limit in limits for sign in (1, -1) for step in (-1, 0, 1)}
        inside = sorted(n for n in near if info.min <= n <= info.max)
        return np.array(
            [n for n in inside if abs(n) < 2**24 or n & (n - 1) == 0 or n in (info.min, info.max)],
            info.dtype,
        )
    limits = [0, 0.5, 7, 7.75, 30, 248, 464, 61440, 65520, 1.5 * 2.0**127, 2.0**128 - 2.0**119]
    limits = np.array([*limits, *(2.0**bits for bits in (7, 8, 15, 16, 31, 32, 63, 64))], "f4")
    near = np.concatenate([limits, np.nextafter(limits, 0), np.nextafter(limits, np.inf)])
    extremes = [np.inf, np.nan, np.finfo(DTYPES[source]).max]
    both = np.concatenate([near.astype(DTYPES[source]), np.array(extremes, DTYPES[source])])
    return np.concatenate([both, -both])


def among_ones(values, place, count=300):
    array = np.ones(count, values.dtype)
    array[place] = values
    return array


@pytest.mark.parametrize("source", NARROW + WIDE)
def test_each_value_casts_or_is_refused(backend, source):
    values = every_value(source) if source in NARROW else edges(source)
    values = np.resize(values, -(-values.size // 4) * 4)
    # A GPU casts what starts on it; the CPU's kernels cast for each instruction set.
    whole = backend.put(values)
    for dtype in s.REALS:
        wanted, wrong = s.saturated(values, dtype), s.misfits(values, dtype)
        s.assert_same(backend.load(whole, dtype, saturate=True).numpy(), wanted, f"to {dtype}")
        if source in MASKED and dtype in s.FLOATS and dtype != "F8_E8M0":
            wrong &= values != ml_dtypes.finfo(values.dtype).min
        fitting = np.resize(np.flatnonzero(~wrong), values.size)
        got = backend.load(backend.put(values[fitting]), dtype).numpy()
        s.assert_same(got, wanted[fitting], f"to {dtype}")

        # Those beside a value that fits are the ones that a wrong bound would let through.
        borders = np.flatnonzero(wrong & ~(np.roll(wrong, 1) & np.roll(wrong, -1)))
        for number, at in enumerate(borders[:: max(1, borders.size // 12)]):
            with pytest.raises(lt.Error, match=f"{dtype}.*ask to saturate") as raised:
                backend.load(backend.put(among_ones(values[at], number * 27 % 300)), dtype)
            assert raised.value.code == errno.ERANGE


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("place_of", [0, 1_234_567, -1])
def test_one_value_in_a_large_file_is_found(place, tmp_path, order, place_of):
    array = np.ones((1500, 1500), "f4", order)
    array.flat[7] = -np.inf
    array.flat[place_of] = -70_000
    np.save(tmp_path / "x.npy", array)
    with pytest.raises(lt.Error, match=r"x\.npy.*its value -70000 does not fit F16"):
        place.load(lt.open_tensor(tmp_path / "x.npy"), "F16")
