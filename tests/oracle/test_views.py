"""Views of resident tensors, and which of them alias."""

import errno
import itertools
import math

import binding as lt
import chains
import numpy as np
import pytest
import samples as s
from binding import DTYPES


def test_chains_of_views_pick_the_same_elements(host, torch, seeds):
    for rng in seeds(600):
        shape = s.random_shape(rng, large=0)
        array = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        base = host.put(array)
        view, wanted = chains.follow(rng, base, array, torch)
        s.assert_same(view.numpy(), wanted)
        assert view.ask("shares_storage", base)
        assert view.ask("self_overlaps") == (np.unique(wanted).size < wanted.size)
        assert bool(lt.get("tensor_flags", lt.U64, view) & 8) == wanted.flags.c_contiguous


def test_any_view_can_be_made_contiguous(backend, seeds):
    for rng in seeds(100):
        dtype = s.pick(rng, ["U8", "BF16", "F32", "I64", "C128"])
        array = s.random_bits(rng, dtype, s.random_shape(rng))
        view, wanted = chains.follow(rng, backend.put(array), array, most=4)
        got = backend.make("contiguous", view)
        s.assert_same(got.numpy(), wanted)
        assert got.ask("shares_storage", view) == wanted.flags.c_contiguous


def random_layout(rng, memory):
    """Any strides at all, as a tensor and as an array."""
    dtype = s.pick(rng, ["U8", "U16", "F32", "F64"])
    shape = [s.pick(rng, [0, *range(1, 6), *range(1, 6)]) for _ in range(rng.integers(4))]
    strides = [s.pick(rng, [0, 1, 2, 3, 4, 5, 6, 7, 12, 20, 31]) for _ in shape]
    start = int(rng.integers(60))
    steps = [stride * DTYPES[dtype].itemsize for stride in strides]
    array = np.ndarray(shape, DTYPES[dtype], memory, start, steps)
    return lt.wrap(memory[start:], dtype, shape, strides), array


def test_overlap_is_exact_for_any_strides(seeds):
    memory, answers = np.zeros(4096, np.uint8), set()
    for rng in seeds(2000):
        (x, a), (y, b) = random_layout(rng, memory), random_layout(rng, memory)
        answers.add(np.shares_memory(a, b))
        assert x.ask("overlaps", y) == y.ask("overlaps", x) == np.shares_memory(a, b)
        places = {np.dot(at, x.strides) for at in itertools.product(*map(range, x.shape))}
        assert x.ask("self_overlaps") == (len(places) < a.size)
        assert x.ask("is_writable") == (len(places) == a.size)
    assert answers == {False, True}


def test_views_of_a_file_overlap_where_they_share_an_element(tmp_path, seeds):
    array = np.arange(6 * 8 * 10, dtype=np.int16).reshape(6, 8, 10)
    np.save(tmp_path / "a.npy", array)
    lazy, again = lt.open_tensor(tmp_path / "a.npy"), lt.open_tensor(tmp_path / "a.npy")
    for rng in seeds(200):
        x, a = chains.follow(rng, lazy, array)
        y, b = chains.follow(rng, s.pick(rng, [lazy, again, lazy.view("map", 0)]), array)
        assert x.ask("overlaps", y) == bool(np.intersect1d(a, b).size)
        assert not x.ask("is_writable")


def test_reshape_refuses_exactly_where_a_copy_is_needed(torch, seeds):
    memory = np.arange(4096, dtype=np.uint8)
    for rng in seeds(600):
        tensor, array = random_layout(rng, memory)
        twin = array
        if torch:
            dtype = s.torch_dtypes(torch)[array.dtype]
            twin = torch.empty(1024, dtype=dtype).as_strided(tensor.shape, tensor.strides)
        view, twin = chains.reshape(rng, tensor, twin, torch)
        s.assert_same(view.numpy(), array.reshape(twin.shape))


def test_reinterpreting_keeps_the_bytes(host, seeds):
    whole = [name for name in DTYPES if name not in lt.PACKED_BITS]
    for rng in seeds(400):
        dtype, to = s.pick(rng, whole), s.pick(rng, whole)
        shape = (*s.random_shape(rng, empty=False, large=0)[:2], s.pick(rng, [1, 3, 16, 32]))
        placed = s.Placed(rng, host, s.random_bits(rng, dtype, shape))
        try:
            wanted = placed.array.view(DTYPES[to])
        except ValueError:
            wanted = None
        # Strides count elements here, and so cannot be what numpy's may.
        if wanted is None or any(
            n > 1 and stride % wanted.itemsize
            for n, stride in zip(wanted.shape, wanted.strides, strict=True)
        ):
            with s.refused(errno.EINVAL, dtype, to):
                placed.tensor.view("reinterpret", lt.number(DTYPES, to))
        else:
            s.assert_same(placed.tensor.view("reinterpret", lt.number(DTYPES, to)).numpy(), wanted)


@pytest.mark.parametrize("dtype", lt.PACKED_BITS)
def test_views_of_packed_tensors_are_right_or_refused(backend, dtype, seeds):
    made = 0
    for rng in seeds(100):
        array = s.random_bits(rng, dtype, s.whole_bytes(s.random_shape(rng, large=0), dtype))
        try:
            view, wanted = chains.follow(rng, backend.put(array), array, most=3)
        except lt.Error as error:
            assert error.code == errno.EINVAL and "bytes" in str(error)
            continue
        made += 1
        s.assert_same(backend.make("copy", view).numpy(), wanted)
        s.assert_same(backend.make("copy", view, dtype="F32").numpy(), s.cast(wanted, "F32"))
    assert made > 30
