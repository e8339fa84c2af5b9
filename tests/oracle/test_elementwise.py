"""Element-wise operations, with broadcasting, numbers, and destinations that overlap inputs."""

import math

import binding as lt
import chains
import numpy as np
import pytest
import samples as s
from binding import DTYPES, OPS

FLOATS_ONLY = [*OPS[OPS.index("reciprocal") : OPS.index("not")], "div", "atan2"]
# Maths libraries differ in their last bits. Every other op must be exact.
INEXACT = [*OPS[OPS.index("rsqrt") : OPS.index("not")], "pow", "atan2"]


def integer_power(a, b):
    """numpy refuses a negative power, which the library cuts towards zero."""
    return np.where(b < 0, np.where(abs(a) == 1, a ** (b & 1), 0), a ** np.maximum(b, 0))


NUMPY = {
    "neg": np.negative, "relu": lambda a: np.maximum(a, 0), "round": np.round,
    "rsqrt": lambda a: 1 / np.sqrt(a), "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    "erf": lambda a: np.vectorize(math.erf, [a.dtype])(a), "not": np.logical_not,
    "is_nan": np.isnan, "is_inf": np.isinf, "is_finite": np.isfinite, "sub": np.subtract,
    "mul": np.multiply, "floor_div": np.floor_divide, "min": np.minimum, "max": np.maximum,
    "pow": lambda a, b: np.power(a, b) if a.dtype.kind == "f" else integer_power(a, b),
    "div": np.divide, "eq": np.equal, "ne": np.not_equal, "lt": np.less, "le": np.less_equal,
    "gt": np.greater, "ge": np.greater_equal, "and": np.logical_and, "or": np.logical_or,
    "xor": np.logical_xor, "clamp": lambda a, b, c: np.minimum(np.maximum(a, b), c),
}  # fmt: skip
TORCH = {
    "not": "logical_not", "and": "logical_and", "or": "logical_or", "xor": "logical_xor",
    "is_nan": "isnan", "is_inf": "isinf", "is_finite": "isfinite", "floor_div": "floor_divide",
    "mod": "remainder", "min": "minimum", "max": "maximum",
}  # fmt: skip


def arity(op):
    return 1 + (OPS.index(op) >= OPS.index("add")) + (op in ("where", "clamp"))


def by_numpy(op, dtype, arrays):
    """Narrow floats are worked on as F32, and BOOL as an integer."""
    work = {"BOOL": "I32", "F64": "F64"}.get(dtype, "F32" if dtype in s.FLOATS else dtype)
    result = np.asarray((NUMPY.get(op) or getattr(np, op))(*(s.cast(a, work) for a in arrays)))
    return result if result.dtype == bool else s.cast(result, dtype)


def by_torch(torch, op, arrays):
    narrow = arrays[-1].dtype.name in ("float16", "bfloat16") and op in ("floor_div", "mod")
    tensors = [s.to_torch(torch, a.astype(np.float32) if narrow else a) for a in arrays]
    result = s.from_torch(torch, getattr(torch, TORCH.get(op, op))(*tensors))
    return result.astype(arrays[-1].dtype) if narrow else result


def check(op, got, wanted):
    if op in INEXACT:
        s.assert_close(got, wanted, op, ulps=8)
    elif op in ("relu", "min", "max", "clamp", "sign"):
        # Which of two zeros is the larger differs even between the oracles' own loops.
        s.assert_same(*(np.where(a == 0, np.zeros_like(a), a) for a in (got, wanted)), op)
    else:
        s.assert_same(got, wanted, op)


def inputs(rng, op, dtype, shapes):
    return [
        s.random_values(rng, "BOOL" if op == "where" and not k else dtype, shape, special=True)
        for k, shape in enumerate(shapes)
    ]


@pytest.mark.parametrize("dtype", s.REALS)
def test_every_op_agrees_with_numpy(backend, dtype, seeds):
    for rng in seeds(1):
        for op in OPS if dtype in s.FLOATS else [op for op in OPS if op not in FLOATS_ONLY]:
            arrays = inputs(rng, op, dtype, [(604,)] * arity(op))
            got = backend.map(op, *map(backend.put, arrays)).numpy()
            check(op, got, by_numpy(op, dtype, arrays))


@pytest.mark.plain_build
@pytest.mark.parametrize("dtype", s.TORCH_REALS)
def test_every_op_agrees_with_torch(host, dtype, seeds):
    torch = pytest.importorskip("torch")
    for rng in seeds(1):
        for op in OPS if dtype in s.FLOATS else [op for op in OPS if op not in FLOATS_ONLY]:
            arrays = inputs(rng, op, dtype, [(604,)] * arity(op))
            # PyTorch refuses to divide integers by 0, and says that the sign of NaN is 0.
            if op in ("floor_div", "mod") and dtype in s.INTEGERS:
                arrays[1][(arrays[1] == 0) | (arrays[1] + 1 == 0)] = 3
            if op == "sign":
                arrays[0][np.isnan(arrays[0])] = 0
            got, wanted = host.map(op, *map(host.put, arrays)).numpy(), by_torch(torch, op, arrays)
            s.assert_close(got, wanted, op, ulps=8)


def test_operands_broadcast_from_any_layout_or_are_numbers(backend, seeds):
    ops = ["neg", "is_nan", "add", "sub", "mul", "max", "lt", "eq", "where", "clamp"]
    for rng in seeds(80):
        op, dtype = s.pick(rng, ops), s.pick(rng, [*s.REALS, *s.USUAL_FLOATS * 3])
        shape = s.whole_bytes(s.random_shape(rng), dtype)
        shapes = [s.broadcasting_to(rng, shape) for _ in range(arity(op))]
        shapes = [shape if dtype in lt.PACKED_BITS and math.prod(p) % 4 else p for p in shapes]
        arrays = inputs(rng, op, dtype, shapes)
        values = [s.scattered(rng, backend, array) for array in arrays]
        if arity(op) > 1 and s.chance(rng, 0.3):
            k = int(rng.integers(op == "where", arity(op)))
            arrays[k] = s.random_values(rng, dtype, ())
            values[k] = (float if dtype in s.FLOATS else int)(arrays[k])
        wanted = by_numpy(op, dtype, arrays)
        if s.chance(rng, 0.5):
            got = backend.map(op, *values).numpy()
        else:
            dest = s.Placed(rng, backend, s.random_bits(rng, lt.NAMES[wanted.dtype], shape))
            backend.map(op, *values, dest=dest.tensor)
            got, wanted = dest.read(), np.broadcast_to(wanted, shape)
        check(op, got, wanted)


def test_mixed_dtypes_are_read_as_the_one_to_compute_in(backend, seeds):
    for rng in seeds(40):
        shape, dtype = s.random_shape(rng), s.pick(rng, ["F32", "F64", "I32", "I64"])
        arrays = [s.random_values(rng, s.pick(rng, s.UNPACKED), shape) for _ in range(2)]
        got = backend.map("sub", *(s.scattered(rng, backend, a) for a in arrays), dtype=dtype)
        s.assert_same(got.numpy(), by_numpy("sub", dtype, arrays))


def test_a_number_compares_as_the_dtype_would_hold_it(backend):
    for dtype in ("F8_E4M3", *s.USUAL_FLOATS):
        values = np.array([0.1, 0.2, 0.05]).astype(DTYPES[dtype])
        assert backend.map("eq", backend.put(values), 0.1).numpy().tolist() == [True, False, False]
    # Just past a tie of F16, and exactly on it after a first rounding to F32.
    x, number = backend.put(np.zeros(1, np.float16)), 1 + 2**-11 + 2**-40
    backend.call("fill", x, lt.arg(number))
    assert x.numpy() == 1 + 2**-10 and backend.map("eq", x, number).numpy()


def test_a_destination_may_overlap_the_inputs_in_any_way(backend, seeds):
    def window(rng, base, array, shape):
        order = rng.permutation(3).tolist()
        steps = [s.pick(rng, [1, 1, 2]) for _ in shape]
        starts = [int(rng.integers(3)) for _ in shape]
        cuts = [slice(a, a + n * b, b) for a, b, n in zip(starts, steps, shape, strict=True)]
        view = base.view("permute", *lt.counted(lt.INT, order))
        text = ",".join(f"{cut.start}:{cut.stop}:{cut.step}" for cut in cuts)
        return view.view("index", text), array.transpose(order)[tuple(cuts)]

    for rng in seeds(30):
        side, dtype = s.pick(rng, [2, 4, 4, 9, 9, 20]), s.pick(rng, ["I8", "BF16", "F32", "I64"])
        shape = [s.pick(rng, [1, side, side]) for _ in range(3)]
        array = s.random_values(rng, dtype, (2 * side + 2,) * 3)
        base = backend.put(array)
        dest, (x, a), (y, b) = (window(rng, base, array, shape) for _ in range(3))
        x, a = s.pick(rng, [dest, (x, a)])
        y, b = s.pick(rng, [(y, b), (dest[0].view("index", ":1"), dest[1][:1])])
        if s.chance(rng, 0.3):
            backend.make("copy", y, dest=dest[0])
            dest[1][...] = b.copy()
        else:
            backend.map("sub", x, y, dest=dest[0])
            dest[1][...] = by_numpy("sub", dtype, [a, b])
        s.assert_same(base.numpy(), array)


@pytest.mark.parametrize("dtype", ["I32", "BF16", "F64", "U8"])
def test_a_cast_may_write_over_its_own_source(backend, dtype):
    values = s.random_values(np.random.default_rng(0), "F32", (70_000,))
    room = backend.put(np.concatenate([values, values]))
    dest = room.view("reinterpret", lt.number(DTYPES, dtype)).view("narrow", 0, 0, values.size)
    backend.make("copy", room.view("narrow", 0, 0, values.size), dest=dest)
    s.assert_same(dest.numpy(), s.cast(values, dtype))


def test_ops_take_any_chain_of_views(backend, torch, seeds):
    for rng in seeds(40):
        dtype, op = s.pick(rng, s.TORCH_REALS), s.pick(rng, ["add", "mul", "ge"])
        array = s.random_values(rng, dtype, s.random_shape(rng))
        x, a = chains.follow(rng, backend.put(array), array, torch)
        b = s.random_values(rng, dtype, s.broadcasting_to(rng, a.shape))
        got = backend.map(op, x, s.scattered(rng, backend, b)).numpy()
        s.assert_same(got, by_torch(torch, op, [a, b]) if torch else by_numpy(op, dtype, [a, b]))


@pytest.mark.parametrize("dtype", ["U8", "F16", "F32", "F64", "C128"])
def test_transposes_of_every_element_size_with_ragged_edges(backend, dtype, seeds):
    for rng in seeds(2):
        shape = (s.pick(rng, [1, 3]), *rng.integers(8, 400, size=2).tolist())
        array = s.random_bits(rng, dtype, shape)
        turned = backend.put(array, misaligned=s.chance(rng, 0.5)).view("transpose", 1, 2)
        s.assert_same(backend.make("copy", turned).numpy(), array.swapaxes(1, 2))


@pytest.mark.plain_build
def test_outputs_that_go_around_the_cache(backend):
    if backend.is_gpu:
        pytest.skip("only the CPU has such a path")
    array = np.resize(s.random_values(np.random.default_rng(0), "F32", (10_007,)), (2903, 2909))
    assert array.nbytes > 32 << 20
    x, dest = backend.put(array), backend.put(array, misaligned=True)
    s.assert_same(backend.make("copy", x).numpy(), array)
    s.assert_same(backend.map("add", x, x, dest=dest).numpy(), array + array)
    column, row, picks = array[:, :1].copy(), array[0], np.arange(2903) * 7 % 2903
    s.assert_same(backend.map("mul", x, backend.put(column), dest=dest).numpy(), array * column)
    s.assert_same(backend.map("sub", x, backend.put(row), dest=dest).numpy(), array - row)
    wide = backend.put(row).view("expand", *lt.counted(lt.I64, [11_600, 2909]))
    assert (backend.map("lt", wide, 0.5).numpy() == (row < 0.5)).all()
    picked = backend.make("gather_rows", x, backend.put(picks), dest=dest)
    s.assert_same(picked.numpy(), array[picks])
    s.assert_same(backend.make("copy", x.view("transpose", 0, 1)).numpy(), array.T)
    s.assert_same(backend.make("copy", x, dtype="I32").numpy(), array.astype(np.int32))
    backend.call("fill", dest, lt.arg(1.5))
    assert (dest.numpy() == 1.5).all()


@pytest.mark.parametrize("dtype", ["F32", "F16", "BF16"])
@pytest.mark.parametrize("width", [9, 16, 31, 47, 101])
def test_rows_with_a_row_a_column_or_a_number_leave_their_neighbours_alone(backend, dtype, width):
    rng = np.random.default_rng(0)
    array = s.random_values(rng, dtype, (2, 1030 if width == 9 else 9, width + 2), special=True)
    for op, shape in (
        ("add", (width,)),
        ("sub", (len(array[0]), 1)),
        ("mul", ()),
        ("div", (2, 1, width)),
    ):
        other, base, wanted = s.random_values(rng, dtype, shape), backend.put(array), array.copy()
        x = base.view("narrow", 2, 1, width)
        backend.map(op, x, backend.put(other), dest=x)
        wanted[..., 1:-1] = by_numpy(op, dtype, [array[..., 1:-1], other])
        s.assert_same(base.numpy(), wanted, op)
        for test in ("eq", "ne", "lt", "le", "gt", "ge"):
            truths, expected = backend.put(np.ones(array.shape, bool)), np.ones(array.shape, bool)
            backend.map(test, x, backend.put(other), dest=truths.view("narrow", 2, 1, width))
            expected[..., 1:-1] = by_numpy(test, dtype, [wanted[..., 1:-1], other])
            s.assert_same(truths.numpy(), expected, test)


OWN = [*OPS[OPS.index("exp") : OPS.index("sigmoid")], "erf"]


@pytest.mark.parametrize("op", ["exp", "sigmoid", "sin", "cos", "tan"])
def test_a_result_does_not_depend_on_a_large_neighbour(backend, op):
    x = np.random.default_rng(0).uniform(-85.9, 85.9, 5000).astype("f4")
    alone = backend.map(op, backend.put(x)).numpy()
    x[::100] = 1e30
    kept = x < 100
    s.assert_same(backend.map(op, backend.put(x)).numpy()[kept], alone[kept])


@pytest.mark.parametrize("op", OWN)
def test_own_functions_are_within_two_units_at_every_exponent(backend, op):
    bits = np.arange(0, 2**32, 40_009, dtype=np.uint64).astype(np.uint32)
    edges = [0, -0.0, np.inf, -np.inf, 1, 88.72283, 88.72284, -103.97, -103.98, 1e-45]
    quarters = np.arange(-600_000, 700_000, 997) * np.pi / 2
    near_one = 1 + np.arange(-500, 500) * 2.0**-23
    x = np.concatenate([bits.view("f4"), *map(np.float32, (edges, near_one, -near_one, quarters))])
    with np.errstate(all="ignore"):
        exact = by_numpy(op, "F64", [x.astype("f8")])
        wanted, got = exact.astype("f4"), backend.map(op, backend.put(x)).numpy()
        usual = np.isfinite(wanted)
        assert np.array_equal(got[~usual], wanted[~usual], equal_nan=True)
        assert (abs(got - exact)[usual] <= 2 * np.spacing(abs(wanted[usual]))).all()


def test_log2_of_a_power_of_two_is_exact(backend):
    powers = np.arange(-149, 128)
    got = backend.map("log2", backend.put(np.ldexp(np.float32(1), powers))).numpy()
    assert np.array_equal(got, powers)
