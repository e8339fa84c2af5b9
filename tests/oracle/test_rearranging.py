"""Gathering, scattering, joining, sorting, and sparse tensors."""

import functools

import binding as lt
import chains
import numpy as np
import pytest
import samples as s
from binding import DTYPES


def any_dtype(rng, torch):
    return s.pick(rng, s.TORCH_REALS if torch else list(DTYPES))


def maybe_cast(rng, dtype):
    return s.pick(rng, s.UNPACKED) if dtype in s.REALS and s.chance(rng, 0.2) else dtype


def check(rng, backend, wanted, dtype, name, *args, **opts):
    compute = functools.partial(backend.make, name, *args, dtype=dtype, **opts)
    got = s.maybe_to_dest(rng, backend, compute, dtype, wanted.shape)
    s.assert_same(got, s.cast(np.asarray(wanted), dtype), name)


def random_rows(rng, dtype):
    """A tensor's values, and indices of any shape into them."""
    shape = s.random_shape(rng, least_rank=1)
    if dtype in lt.PACKED_BITS:
        shape = s.whole_bytes((*shape, 4)[: max(len(shape), 2)], dtype)
    array = s.random_values(rng, dtype, shape)
    many = (200_000 * shape[0] // max(array.size, shape[0], 1) // s.pick(rng, [1, 50, 50]),)
    picks = s.pick(rng, [(), (0,), (1,), (1, 1), (2,), (7,), (2, 3), (3, 1, 2), many])
    indices = rng.integers(min(shape[0], 127), size=picks) if shape[0] else np.zeros(0, int)
    return array, np.asarray(indices)


def as_any_integers(rng, backend, indices):
    return s.scattered(rng, backend, s.cast(indices, s.pick(rng, [*s.INTEGERS, "I64", "I64"])))


def test_gather_rows(backend, torch, seeds):
    for rng in seeds(50):
        dtype = any_dtype(rng, torch)
        array, indices = random_rows(rng, dtype)
        x = s.scattered(rng, backend, array)
        if dtype not in lt.PACKED_BITS and array.size and s.chance(rng, 0.2):
            cut = ",".join(s.pick(rng, [":", ":1"]) for _ in array.shape)
            x = x.view("index", cut).view("expand", *lt.counted(lt.I64, array.shape))
            array = x.numpy()
        if torch:
            wanted = s.from_torch(torch, s.to_torch(torch, array)[torch.from_numpy(indices)])
        else:
            wanted = array[indices, ...]
        picks = as_any_integers(rng, backend, indices)
        check(rng, backend, wanted, maybe_cast(rng, dtype), "gather_rows", x, picks)


def test_gather_may_overwrite_its_rows_and_its_indices(backend):
    order = np.random.default_rng(0).permutation(5000)
    x = backend.put(order)
    s.assert_same(backend.make("gather_rows", x, x, dest=x).numpy(), order[order])


def test_scatter_add_adds_in_order(host, torch, seeds):
    for rng in seeds(80):
        dtype = s.pick(rng, ["I8", "I64", "F64"] if torch else s.REALS)
        array, indices = random_rows(rng, dtype)
        rows = s.random_values(rng, dtype, indices.shape + array.shape[1:])
        dest = s.Placed(rng, host, array)
        picks = as_any_integers(rng, host, indices)
        host.call("scatter_add_rows", dest.tensor, picks, s.scattered(rng, host, rows))
        rows = rows.reshape(indices.size, *array.shape[1:])
        if torch:
            flat = torch.from_numpy(indices.ravel())
            array = s.to_torch(torch, array).index_add(0, flat, s.to_torch(torch, rows)).numpy()
        else:
            np.add.at(array, indices.ravel(), rows)
        s.assert_same(dest.read(), array)


@pytest.mark.parametrize("name", ["concat", "stack"])
def test_joining(place, torch, name, seeds):
    for rng in seeds(40):
        dtype = any_dtype(rng, torch)
        shape = list(s.whole_bytes(s.random_shape(rng, name == "concat", large=0.03), dtype))
        rank = len(shape) + (name == "stack")
        dim, arrays = chains.any_dim(rng, rank), []
        if dtype in lt.PACKED_BITS and name == "stack" and dim % rank == rank - 1:
            dim = 0
        for _ in range(rng.integers(1, 5)):
            arrays.append(s.random_values(rng, dtype, s.whole_bytes(tuple(shape), dtype)))
            if name == "concat":
                shape[dim] = int(rng.integers(shape[dim] + 3))
        if torch:
            joined = getattr(torch, name)([s.to_torch(torch, a) for a in arrays], dim)
            wanted = s.from_torch(torch, joined)
        else:
            wanted = getattr(np, name)(arrays, dim)
        parts = [s.scattered(rng, place, array) for array in arrays]
        check(rng, place, wanted, maybe_cast(rng, dtype), name, *lt.counted(lt.P, parts), dim)


def test_concat_may_swap_the_halves_of_its_destination(place):
    x = place.put(np.arange(10))
    halves = x.parts("split", 2, 0, None)
    place.make("concat", *lt.counted(lt.P, halves[::-1]), 0, dest=x)
    s.assert_same(x.numpy(), np.roll(np.arange(10), 5))


def test_repeat(place, torch, seeds):
    for rng in seeds(60):
        dtype = any_dtype(rng, torch)
        array = s.random_values(rng, dtype, s.whole_bytes(s.random_shape(rng, large=0), dtype))
        times = [s.pick(rng, [0, 1, 1, 1, 1, 2, 2, 2, 3, 3]) for _ in range(rng.integers(5))]
        if torch:
            wanted = s.from_torch(torch, s.to_torch(torch, array).tile(times))
        else:
            wanted = np.tile(array, times)
        x = s.scattered(rng, place, array)
        check(rng, place, wanted, maybe_cast(rng, dtype), "repeat", x, *lt.counted(lt.I64, times))


def stable_order(torch, array, dim, descending):
    if torch:
        return s.to_torch(torch, array).argsort(dim=dim, descending=descending, stable=True).numpy()
    keys = array.astype(np.float64) if lt.NAMES[array.dtype] in s.FLOATS else array
    if not descending:
        return keys.argsort(dim, stable=True)
    return array.shape[dim] - 1 - np.flip(np.flip(keys, dim).argsort(dim, stable=True), dim)


def test_sorts_are_stable_with_nan_largest(host, torch, seeds):
    for rng in seeds(80):
        dtype, shape = s.pick(rng, s.TORCH_REALS if torch else s.UNPACKED), s.random_shape(rng, 1)
        array = s.random_values(rng, dtype, shape, special=True)
        array = s.random_bits(rng, dtype, shape) if s.chance(rng, 0.3) else array
        dim, descending = chains.any_dim(rng, array.ndim), s.chance(rng, 0.5)
        order, flags = stable_order(torch, array, dim, descending), lt.DESCENDING * descending
        x, wanted = s.scattered(rng, host, array), np.take_along_axis(array, order, dim)
        check(rng, host, order, "I64", "argsort", x, dim, flags=flags)
        check(rng, host, wanted, dtype, "sort", x, dim, flags=flags)
        s.assert_same(host.make("sort", x, dim, dest=x, flags=flags).numpy(), wanted)


def sparse_part(sparse, name):
    borrowed = lt.P(lt.get(f"sparse_{name}", lt.P, sparse))
    part = lt.Tensor(lt.P(lt.get("tensor_ref", lt.P, borrowed)))
    assert not part.ask("is_writable")
    return part.numpy()


def coalesced(torch, indices, values, shape):
    """The indices, the values and the dense form."""
    if torch:
        args = torch.from_numpy(indices), torch.from_numpy(values), shape
        made = torch.sparse_coo_tensor(*args, check_invariants=True).coalesce()
        return made.indices().numpy(), made.values().numpy(), made.to_dense().numpy()
    dense, unique = np.zeros(shape, values.dtype), np.unique(indices, axis=1)
    np.add.at(dense, tuple(indices), values)
    return unique, dense[tuple(unique)], dense


def test_sparse_tensors_coalesce_and_become_dense(host, torch, seeds):
    for rng in seeds(60):
        dtype, shape = s.pick(rng, ["I16", "I64", "F32", "F64"]), s.random_shape(rng, least_rank=1)
        dims = int(rng.integers(len(shape))) + 1
        count = s.pick(rng, [0, 1, 5, 40, 300 if np.prod(shape) < 5000 else 9]) * all(shape[:dims])
        indices = np.array([rng.integers(min(n, 127) or 1, size=count) for n in shape[:dims]])
        values = rng.integers(-9, 10, (count, *shape[dims:])).astype(DTYPES[dtype])
        parts = as_any_integers(rng, host, indices), s.scattered(rng, host, values)
        sparse = lt.make("sparse_new", *parts, *lt.counted(lt.I64, shape), host.opts())
        merged = lt.make("sparse_coalesce", sparse, host.opts())
        unique, sums, dense = coalesced(torch, indices, values, shape)
        for made, name, wanted in (
            (sparse, "indices", indices),
            (sparse, "values", values),
            (merged, "indices", unique),
            (merged, "values", sums),
        ):
            s.assert_same(sparse_part(made, name), wanted)
        for made in (sparse, merged):
            check(rng, host, dense, dtype, "sparse_to_dense", made)
            lt.get("sparse_free", None, made)
