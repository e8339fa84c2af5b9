"""No density of damage passes for a replaced file, and the same files do load when replaced."""

import itertools
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.spec import ltsum
from safetensors.numpy import save

PATH = Path("a.safetensors")
KINDS = {
    "f32": lambda random, size: random.standard_normal(size // 4, "f4") / 50,
    "f16": lambda random, size: (random.standard_normal(size // 2) / 50).astype("f2"),
    "f64": lambda random, size: random.random(size // 8),
    "sparse": lambda random, size: random.standard_normal(size // 4, "f4").clip(1) - 1,
    "tokens": lambda random, size: random.integers(50_000, size=size // 4, dtype="i4"),
    "padded": lambda random, size: (
        random.integers(1, 50_000, (size // 100, 25), "i4")
        * (np.arange(25) < random.integers(25, size=(size // 100, 1)))
    ),
    "noise": lambda random, size: random.integers(256, size=size, dtype="u1"),
}
SIZES = 2000, 30_000, 1_000_000


def tensors(kind, size, count, random):
    return {f"t{i:02}": KINDS[kind](random, size // count) for i in range(count)}


def summed(arrays, version):
    """Writes the checksums alone, and returns the file that they are of."""
    Path(f"{PATH}.ltsum").write_bytes(ltsum(good := save(arrays), version=version))
    return good


def flipped(good, count, random):
    """The header is spared, since the parser would notice what the checksums let through."""
    data = np.frombuffer(good, "u1").copy()
    start = 8 + int.from_bytes(good[:8], "little")
    bits = 8 * start + random.choice(8 * (len(good) - start), count, replace=False)
    np.bitwise_xor.at(data, bits // 8, (1 << bits % 8).astype("u1"))
    return data.tobytes()


def loads(data):
    PATH.write_bytes(data)
    try:
        lazytensor.load(PATH)
    except ValueError as error:
        assert "restore the file" in str(error) and "another program" in str(error)
        return False
    return True


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
def test_scattered_flips_are_refused(kind, version):
    random = np.random.default_rng(version)
    for size, count in itertools.product(SIZES, [1, 20]):
        good = summed(tensors(kind, size, count, random), version)
        flips = [n for n in (1, 10, 30, 100, 300, 1000, 3000, 10_000, 40_000) if n <= size // 20]
        assert [n for n in flips if loads(flipped(good, n, random))] == [], (size, count)


@pytest.mark.parametrize("kind", KINDS)
def test_scattered_flips_are_refused_in_a_copy_that_is_renamed_into_place(kind):
    random = np.random.default_rng(3)
    lazytensor.save(tensors(kind, SIZES[-1], 5, random), PATH)
    good = PATH.read_bytes()
    PATH.rename("keeps its inode in use")
    assert [n for n in (30, 100, 300, 1000, 10_000) if loads(flipped(good, n, random))] == []


@pytest.mark.parametrize("fill", [None, 255])
def test_garbage_over_floats_is_refused(fill):
    random = np.random.default_rng(4)
    good = summed(tensors("f32", 200_000, 100, random), 2)
    for start, size in (100_000, 512), (65_536, 4096), (20_000, 150_000):
        garbage = bytes([fill] * size) if fill else random.bytes(size)
        assert not loads(good[:start] + garbage + good[start + size :])


@pytest.mark.parametrize(
    ("kind", "version"), [*((kind, 2) for kind in KINDS), ("f32", 1), ("f16", 1), ("f64", 1)]
)
def test_new_values_load(kind, version):
    random = np.random.default_rng(5)
    for size, count in itertools.product(SIZES, [1, 20]):
        summed(tensors(kind, size, count, random), version)
        assert loads(save(tensors(kind, size, count, random))), (size, count)


def test_a_step_of_training_loads():
    """It changes only the lowest bits, and in F16 only those of some values."""
    random = np.random.default_rng(6)
    for dtype, version in itertools.product(["f2", "f4"], [1, 2]):
        weights = KINDS["f32"](random, 2_000_000)
        summed({"w": weights.astype(dtype)}, version)
        assert loads(save({"w": (weights + 1e-6 * random.standard_normal(500_000)).astype(dtype)}))


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("kind", ["f32", "f16", "tokens", "noise"])
def test_a_few_flips_in_a_tiny_file_or_last_tensor_are_refused(kind, version):
    random = np.random.default_rng(7)
    for size, before in itertools.product([4, 8, 12, 16, 20, 36, 68], [0, 1, 4000]):
        arrays = {"a": KINDS[kind](random, 4 * before), "b": KINDS[kind](random, size)}
        good = summed(arrays, version)
        for count in 1, 2, 3, 5, 8, 12:
            bits = sum(1 << int(bit) for bit in random.choice(8 * size, count, replace=False))
            tail = (int.from_bytes(good[-size:], "little") ^ bits).to_bytes(size, "little")
            assert not loads(good[:-size] + tail), (size, before, count)
