"""Errors have the documented code, and name both sides."""

from errno import EINVAL, ENODATA, ENOTSUP, ERANGE

import binding as lt
import numpy as np
import pytest
from samples import refused


@pytest.fixture
def zeros(place):
    return lambda dtype, *shape: place.put(np.zeros(shape, lt.DTYPES[dtype]))


def test_shapes_that_disagree_are_both_named(place, zeros):
    a, b = zeros("F32", 2, 3), zeros("F32", 4, 5)
    for attempt in (
        lambda: place.map("add", a, b),
        lambda: place.map("neg", a, dest=b),
        lambda: place.make("copy", a, dest=b),
        lambda: place.reduce("dot", a, b),
        lambda: place.reduce("sum", a, dims=[], dest=b),
        lambda: place.call("allclose", a, b, 0.0, 0.0),
        lambda: place.make("concat", *lt.counted(lt.P, [a, b]), 0),
        lambda: place.make("stack", *lt.counted(lt.P, [a, b]), 0),
        lambda: place.make("matmul", a, b, 1.0, 0.0),
        lambda: place.load(a, dest=b),
        lambda: a.view("reshape", *lt.counted(lt.I64, b.shape)),
        lambda: a.view("expand", *lt.counted(lt.I64, b.shape)),
        lambda: lt.call("tensor_broadcast", (lt.P * 2)(), *lt.counted(lt.P, [a, b])),
    ):
        with refused(EINVAL, "[2, 3]", "[4, 5]"):
            attempt()


def test_dtypes_that_disagree_are_both_named(place, zeros):
    a, b = zeros("F32", 2, 2), zeros("I16", 2, 2)
    for attempt in (
        lambda: place.map("add", a, b),
        lambda: place.map("neg", a, dest=b),
        lambda: place.make("copy", a, dest=b, dtype="F32"),
        lambda: place.reduce("dot", a, b),
        lambda: place.make("concat", *lt.counted(lt.P, [a, b]), 0),
        lambda: place.make("matmul", a, b, 1.0, 0.0),
        lambda: place.load(a, dest=b),
    ):
        with refused(EINVAL, "F32", "I16"):
            attempt()
    with refused(ENOTSUP, "C64", "F32"):
        place.make("copy", zeros("C64", 2), dtype="F32")


def test_ops_that_a_dtype_lacks(place, zeros):
    with refused(ENOTSUP, "sqrt", "I32"):
        place.map("sqrt", zeros("I32", 2))
    with refused(ENOTSUP, "sum", "C64"):
        place.reduce("sum", zeros("C64", 2))
    with refused(ENOTSUP, "normal", "I32"):
        place.call("fill_normal", zeros("I32", 2), 0.0, 1.0, 0, 0)
    with refused(EINVAL, "BOOL", "U8"):
        place.map("where", zeros("U8", 2), 1, 0)


def test_what_is_out_of_range(place, zeros):
    x = zeros("U8", 3, 100)
    with refused(ERANGE, "256", "U8"):
        place.map("add", x, 256)
    with refused(ERANGE, "0.5", "U8"):
        place.call("fill", x, lt.arg(0.5))
    with refused(ERANGE, "299", "U8"):
        place.call("fill_range", x, lt.arg(0), lt.arg(1))
    with refused(ERANGE, "dimension 2"):
        place.reduce("sum", x, dims=[2])
    for index in (3, -1):
        with refused(ERANGE, f"index {index} "):
            place.make("gather_rows", x, place.put(np.array([0, index])))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        *((text, EINVAL) for text in ["[0", "0]", "a", "0,,1", "1:2:3:4", "::0", "::-1", "1.5"]),
        ("..., ...", EINVAL),
        *((text, ERANGE) for text in ["3", "-4", "0, 0, 0", "99999999999999999999"]),
    ],
)
def test_bad_index_text(host, text, code):
    with refused(code):
        host.put(np.zeros((3, 4))).view("index", text)


def test_a_destination_must_be_writable(host, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros(4))
    lazy, x = lt.open_tensor(tmp_path / "x.npy"), host.put(np.zeros(4))
    for dest, why in (
        (lazy, "lazy"),
        (lazy.view("map", 0), "read-only"),
        (lt.wrap(np.zeros(4), "F64", [4], read_only=True), "read-only"),
        (lt.wrap(np.zeros(4), "F64", [4], [0]), "overlap"),
    ):
        with refused(EINVAL, why):
            host.map("neg", x, dest=dest)
        with refused(EINVAL, why):
            host.call("fill", dest, lt.arg(1))
    with refused(ENODATA):
        host.map("neg", lazy)


def test_a_gpu_never_falls_back_in_silence(gpu, host):
    x, indices = gpu.put(np.zeros(2)), gpu.put(np.zeros((1, 2), np.int64))
    for name, attempt in (
        ("sort", lambda: gpu.make("sort", x, 0)),
        ("argsort", lambda: gpu.make("argsort", x, 0)),
        ("scatter-add", lambda: gpu.call("scatter_add_rows", x, indices.view("index", "0"), x)),
        ("sparse", lambda: gpu.make("sparse_new", indices, x, *lt.counted(lt.I64, [2]))),
    ):
        with refused(ENOTSUP, name, "no CUDA form"):
            attempt()
    with refused(EINVAL, "cuda:0", "the host"):
        gpu.map("add", x, host.put(np.zeros(2)))


def test_the_most_dimensions_work_and_one_more_is_refused(place):
    x = place.put(np.arange(6.0)).view("reshape", *lt.counted(lt.I64, [2, *[1] * 1022, 3]))
    sums = place.reduce("sum", place.map("add", x, x), dims=[0])
    assert sums.view("squeeze", None, 0).numpy().tolist() == [6, 10, 14]
    pair = place.put(np.zeros((1, 2), np.int64))
    for attempt in (
        lambda: x.view("unsqueeze", 0),
        lambda: x.view("windows", 0, 1, 1),
        lambda: x.view("reshape", *lt.counted(lt.I64, (1, *x.shape))),
        lambda: x.view("expand", *lt.counted(lt.I64, (1, *x.shape))),
        lambda: place.make("stack", *lt.counted(lt.P, [x, x]), 0),
        lambda: place.make("gather_rows", x, pair),
    ):
        with refused(EINVAL, "1024"):
            attempt()
