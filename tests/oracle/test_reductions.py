"""Reductions, norms, all-close and matrix products."""

import ctypes
import errno
import math
import warnings

import binding as lt
import chains
import numpy as np
import pytest
import samples as s

REAL = {"mean": "mean", "variance": "var", "deviation": "std"}
ORDER = ["min", "max", "argmin", "argmax"]


def random_dims(rng, rank):
    if s.chance(rng, 0.25):
        return None
    return [int(d) - rank * s.chance(rng, 0.3) for d in rng.permutation(rank) if s.chance(rng, 0.5)]


def as_lines(array, dims):
    """With the reduced dimensions as one, which is last."""
    dims = range(array.ndim) if dims is None else sorted(d % array.ndim for d in dims)
    kept = [d for d in range(array.ndim) if d not in dims]
    count = math.prod(array.shape[d] for d in dims)
    return array.transpose(*kept, *dims).reshape(*(array.shape[d] for d in kept), count)


def real_result(dtype):
    return "F32" if dtype in lt.PACKED_BITS else dtype if dtype in s.FLOATS else "F64"


def reference(torch, op, lines, unbiased):
    """Along the last dimension of 64-bit values."""
    name = {"product": "prod", **REAL}.get(op, op)
    with warnings.catch_warnings(action="ignore"):
        if not torch:
            return getattr(np, name)(lines, -1, **({"ddof": 1} if unbiased else {}))
        name = {"min": "amin", "max": "amax"}.get(name, name)
        options = {"correction": int(unbiased)} if name in ("var", "std") else {}
        return getattr(torch, name)(s.to_torch(torch, lines), -1, **options).numpy()


def check(rng, backend, compute, shape, dims, wanted, dtype, flags=0, atol=0):
    """compute(dest=, flags=) gives these values, with or without a dest and the reduced dims."""
    wanted = s.cast(np.asarray(wanted), dtype)
    if s.chance(rng, 0.3):
        flags |= lt.KEEP_DIMS
        wanted = wanted.reshape(kept_shape(shape, dims))
    got = s.maybe_to_dest(rng, backend, lambda dest: compute(dest, flags), dtype, wanted.shape)
    s.assert_close(got, wanted, ulps=1000 if dtype == "F64" else 2, atol=1e-8 + atol)


def kept_shape(shape, dims):
    gone = range(len(shape)) if dims is None else [d % len(shape) for d in dims]
    return [1 if d in gone else n for d, n in enumerate(shape)]


@pytest.mark.parametrize("op", lt.REDUCTIONS[:9])
def test_reductions_along_any_dimensions(backend, torch, op, seeds):
    for rng in seeds(15):
        dtype = s.pick(rng, s.TORCH_REALS if torch else [*s.REALS, "F32", "F32"])
        shape = s.whole_bytes(s.random_shape(rng, large=0.15), dtype)
        array = s.random_values(rng, dtype, shape, special=s.chance(rng, 0.3) and op not in REAL)
        if op == "product" and dtype in s.FLOATS:  # which must not overflow in any order
            array = s.cast(np.asarray(rng.choice([-1, 1, 1, 1.5, 0.5, 1], shape)), dtype)
            array = array if array.size < 2000 else s.cast(np.sign(array.astype(float)), dtype)
        x = s.scattered(rng, backend, array)
        if dtype not in lt.PACKED_BITS and op != "product" and s.chance(rng, 0.3):
            x, array = chains.follow(rng, backend.put(array), array, most=3)
        dims = random_dims(rng, array.ndim)
        exact = "U64" if dtype[0] == "U" else "I64"
        wide = "F64" if dtype in s.FLOATS or op in REAL else "I64" if torch else exact
        lines = as_lines(s.cast(array, wide), dims)
        if op in ORDER and not lines.shape[-1]:
            with s.refused(errno.EINVAL, "no elements"):
                backend.reduce(op, x, dims=dims)
            continue
        unbiased = op in ("variance", "deviation") and s.chance(rng, 0.5)
        result = real_result(dtype) if wide == "F64" else dtype if op in ORDER else exact

        def compute(dest, flags, x=x, dims=dims):
            return backend.reduce(op, x, dims=dims, dest=dest, flags=flags)

        wanted = reference(torch, op, lines, unbiased)
        result = "I64" if op.startswith("arg") else result
        flags, atol = lt.UNBIASED * unbiased, 0
        if op in ("sum", "mean") and dtype in ("F32", "F16", "BF16") and lines.size:
            # Eight values may be added as F32, which rounds seven times.
            sizes = reference(None, op, np.where(np.isfinite(lines), abs(lines), 0), False)
            atol = 7 * 2.0**-24 * sizes.max()
        check(rng, backend, compute, array.shape, dims, wanted, result, flags, atol)


@pytest.mark.parametrize("shape", [(600_001,), (3, 290_000), (290_000, 3), (600, 2, 1100)])
def test_reductions_that_are_cut_into_parts(backend, shape):
    array = np.random.default_rng(0).integers(-99_999, 99_999, shape).astype(np.float32)
    x = backend.put(array)
    for dims in {(0,), (-1,), tuple({0, len(shape) - 1})}:
        lines = as_lines(array, dims)
        s.assert_same(backend.reduce("sum", x, dims=dims, dtype="F64").numpy(), lines.sum(-1, "f8"))
        s.assert_same(backend.reduce("argmax", x, dims=dims).numpy(), lines.argmax(-1))


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
@pytest.mark.parametrize("width", [3, 5, 17, 32, 33, 101, 128, 129, 256, 257, 1000, 8191])
def test_a_row_sums_to_its_own_elements_alone(backend, dtype, width):
    rows = 3 if width == 3 or width > 1000 else 1030
    values = np.random.default_rng(0).integers(-99, 99, (rows, width + 2)).astype(float)
    values[:, 0] = values[:, -1] = np.nan
    x = backend.put(s.cast(values, dtype)).view("narrow", 1, 1, width)
    got = backend.reduce("sum", x, dims=[1], dtype="F64").numpy()
    s.assert_same(got, values[:, 1:-1].sum(1))
    for dim in (0, 1):
        got = backend.reduce("sum", x, dims=[dim], dtype="F32").numpy()
        s.assert_same(got, values[:, 1:-1].sum(dim).astype(np.float32))


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
@pytest.mark.parametrize("width", [3, 5, 8, 16, 17, 33, 49, 101, 1100])
def test_extremes_of_rows_and_columns(backend, dtype, width):
    """Some rows have one sign, an infinity or a NaN of either sign, and all lie between NaNs."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 9, (43, width + 2))
    values[:10], values[10:20] = abs(values[:10]), -abs(values[10:20])
    values[20], values[21] = np.inf, -np.inf
    values[range(22, 30), rng.integers(1, width + 1, 8)] = [np.nan, -np.nan, np.inf, -np.inf] * 2
    values[:, 0] = values[:, -1] = np.nan
    for rows in (values, values[:9], values[10:20]):
        array = s.cast(rows, dtype)
        x = backend.put(array).view("narrow", 1, 1, width)
        for op in ORDER:
            for dim in (0, 1):
                wanted = getattr(np, op)(array[:, 1:-1].astype(float), dim)
                wanted = wanted if op.startswith("arg") else s.cast(wanted, dtype)
                s.assert_same(backend.reduce(op, x, dims=[dim]).numpy(), wanted, op)


def test_variance_survives_a_large_mean(backend):
    array = np.random.default_rng(0).normal(1e6, 1, 100_000).astype(np.float32)
    got = backend.reduce("deviation", backend.put(array)).numpy()
    s.assert_close(got, np.float32(array.std(dtype=np.float64)))


def test_a_result_may_overwrite_what_is_reduced(backend):
    array = s.random_values(np.random.default_rng(0), "I64", (300, 300))
    x = backend.put(array)
    got = backend.reduce("sum", x, dims=[1], dest=x.view("select", 0, 299)).numpy()
    s.assert_same(got, array.sum(1))


def of_pair(torch, op, a, b):
    if torch:
        a, b = s.to_torch(torch, a), s.to_torch(torch, b)
        if op == "cosine":
            return torch.cosine_similarity(a, b, -1, eps=1e-100).numpy()
        return (torch.linalg.vecdot(a, b) if op == "dot" else (a - b).norm(dim=-1)).numpy()
    if op == "distance":
        return np.linalg.norm(a - b, axis=-1)
    lengths = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1) if op == "cosine" else 1
    return np.vecdot(a, b) / np.where(lengths, lengths, 1)


@pytest.mark.parametrize("op", lt.REDUCTIONS[9:])
def test_pairs_broadcast_and_reduce(backend, torch, op, seeds):
    for rng in seeds(15):
        dtype, shape = s.pick(rng, ["I8", "I64", *s.USUAL_FLOATS]), s.random_shape(rng)
        arrays = [s.random_values(rng, dtype, s.broadcasting_to(rng, shape)) for _ in range(2)]
        tensors = [s.scattered(rng, backend, array) for array in arrays]
        a, b = np.broadcast_arrays(*(array.astype(np.float64) for array in arrays))
        dims = random_dims(rng, a.ndim)

        def compute(dest, flags, tensors=tensors, dims=dims):
            return backend.reduce(op, *tensors, dims=dims, dest=dest, flags=flags)

        wanted = of_pair(torch, op, as_lines(a, dims), as_lines(b, dims))
        result = "I64" if op == "dot" and dtype in s.INTEGERS else real_result(dtype)
        check(rng, backend, compute, a.shape, dims, wanted, result)


def test_norms(backend, torch, seeds):
    for rng in seeds(30):
        dtype, p = s.pick(rng, s.TORCH_REALS), s.pick(rng, [0.0, 0.5, 1.0, 2.0, 3.0, math.inf])
        array = s.random_values(rng, dtype, s.random_shape(rng, empty=p < math.inf))
        x, dims = s.scattered(rng, backend, array), random_dims(rng, array.ndim)
        lines = as_lines(array.astype(np.float64), dims)

        def compute(dest, flags, x=x, p=p, dims=dims):
            return backend.make("norm", x, p, *lt.counted(lt.INT, dims), dest=dest, flags=flags)

        if torch:
            wanted = torch.linalg.vector_norm(s.to_torch(torch, lines), p, -1).numpy()
        else:
            wanted = np.linalg.norm(lines, p, -1)
        check(rng, backend, compute, array.shape, dims, wanted, real_result(dtype))


def test_allclose(backend, seeds):
    answers = set()
    for rng in seeds(60):
        dtype, shape = s.pick(rng, ["F32", "F64", "BF16", "I16"]), s.random_shape(rng)
        b = s.random_values(rng, dtype, s.broadcasting_to(rng, shape), special=True)
        a = np.broadcast_to(b, shape).astype(np.float64)
        if a.size:
            a.flat[rng.integers(a.size)] += s.pick(rng, [0.01, 0.3, 2, math.inf, math.nan])
        rtol, atol, equal_nan = (
            s.pick(rng, [0.0, 0.11]),
            s.pick(rng, [0.0, 0.4]),
            s.chance(rng, 0.7),
        )
        wanted = np.allclose(a, b.astype(np.float64), rtol, atol, equal_nan)
        x, y = s.scattered(rng, backend, a), s.scattered(rng, backend, b)
        assert backend.call("allclose", x, y, rtol, atol, flags=lt.EQUAL_NAN * equal_nan) == wanted
        answers.add(wanted)
    assert answers == {False, True}


@pytest.mark.parametrize("dtype", s.UNPACKED)
def test_item(place, dtype):
    array, out = s.random_values(np.random.default_rng(0), dtype, (2, 3)), lt.F64()
    place.call("item", ctypes.byref(out), place.put(array).view("index", "1:, 2"))
    assert out.value == float(array[1, 2])


@pytest.fixture
def blas(host):
    one = host.put(np.ones(1))
    try:
        host.make("matmul", one, one, 1.0, 0.0)
    except lt.Error as error:
        pytest.skip(str(error))
    return host


def test_matmul_with_vectors_batches_and_any_layout(blas, torch, seeds):
    for rng in seeds(200):
        dtype = s.pick(rng, s.USUAL_FLOATS)
        m, k, n = (s.pick(rng, [0, 1, 1, 1, 2, 3, 5, 8, 17, 40]) for _ in range(3))
        batch = tuple(rng.integers(1, 4, size=rng.integers(3)).tolist())
        shapes = [
            (k,) if s.chance(rng, 0.15) else (*s.broadcasting_to(rng, batch), *matrix)
            for matrix in ((m, k), (k, n))
        ]
        # Small whole numbers make every order of summing exact.
        a, b = (rng.integers(-4, 5, shape).astype(np.float64) for shape in shapes)
        x, y = (s.scattered(rng, blas, s.cast(array, dtype)) for array in (a, b))
        product = (torch.from_numpy(a) @ torch.from_numpy(b)).numpy() if torch else a @ b
        alpha, beta = s.pick(rng, [1.0, -0.5]), s.pick(rng, [None, 0.0, 1.0, 2.0])
        if beta is None:
            got, wanted = blas.make("matmul", x, y, alpha, 0.0).numpy(), alpha * product
        else:
            before = np.asarray(rng.integers(-4, 5, product.shape) * (1.0 if beta else math.nan))
            dest = s.Placed(rng, blas, s.cast(before, dtype))
            blas.make("matmul", x, y, alpha, beta, dest=dest.tensor)
            got, wanted = dest.read(), alpha * product + (beta * before if beta else 0)
        assert got.dtype == lt.DTYPES[dtype]
        wanted = s.cast(np.asarray(wanted), dtype).astype(np.float64)
        np.testing.assert_array_equal(got.astype(np.float64), wanted, strict=True)


def test_matmul_into_one_of_its_factors(blas):
    array = np.random.default_rng(0).integers(-4, 5, (70, 70)).astype(np.float32)
    x = blas.put(array)
    blas.make("matmul", x, x.view("transpose", 0, 1), 1.0, 1.0, dest=x)
    np.testing.assert_array_equal(x.numpy(), array + array @ array.T)


@pytest.mark.parametrize("exponent", [1000, 600, 0, -600, -1040])
def test_norms_of_extreme_values_neither_overflow_nor_vanish(backend, exponent):
    """Scaling by a power of two is exact, so numpy gets moderate values. One row is ordinary."""
    a, b = np.random.default_rng(0).integers(-999, 1000, (2, 3, 50)).astype(float)
    exponents = np.array([exponent, 0, exponent])
    x, y = (backend.put(np.ldexp(each, exponents[:, None])) for each in (a, b))

    def check(got, wanted):
        np.testing.assert_allclose(np.ldexp(got.numpy(), -exponents), wanted, rtol=1e-12)

    for p in (2, 3, 100):
        check(backend.make("norm", x, float(p), *lt.counted(lt.INT, [1])), np.linalg.norm(a, p, 1))
    check(backend.reduce("distance", x, y, dims=[1]), np.linalg.norm(a - b, axis=1))
    check(backend.reduce("deviation", x, dims=[1]), a.std(1))
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    np.testing.assert_allclose(backend.reduce("cosine", x, y, dims=[1]).numpy(), cosines, 1e-12)


def test_a_high_norm_of_f32_does_not_overflow(backend):
    x = backend.put(np.array([3e30, -4e30, 1], np.float32))
    got = backend.make("norm", x, 40.0, *lt.counted(lt.INT, None)).numpy()
    np.testing.assert_allclose(got, 4e30 * (1 + 0.75**40) ** (1 / 40), rtol=1e-6)
