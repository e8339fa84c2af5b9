import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from conftest import BUILD
from oracle import FLOATS, damaged_npz, make_cold, pack_f4, random_array, save_typed
from safetensors.numpy import save_file


@pytest.fixture
def show(tool, tmp_path):
    """The text for an array, without its heading."""

    def run(array, *args):
        np.save(tmp_path / "a.npy", array)
        return body(tool, tmp_path / "a.npy", *args)

    return run


def body(tool, *args):
    done = tool.run("show", *args)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.split("\n", 1)[1].rstrip("\n")


def words(text):
    return re.findall(r"[^][\s]+", text)


def test_the_text(tool, tmp_path):
    save_file({"w\x1b": np.array([[[0.1, -20], [np.nan, 1e-7]]] * 2, "f4")}, tmp_path / "a")
    expected = """\
w\\x1b[:2]: F32 [2, 2, 2]
[[[  0.1   -20.0  ]
  [nan       1e-07]]

 [[  0.1   -20.0  ]
  [nan       1e-07]]]
"""
    assert tool.run("show", tmp_path / "a", "w\x1b[:2]").stdout == expected
    assert tool.run("show", tmp_path / "a", "w\x1b", ":2").stdout == expected
    assert tool.run("show", tmp_path / "a", "[:2]").stdout == expected
    assert tool.json("show", tmp_path / "a")["name"] == "w\x1b"


@pytest.mark.parametrize(
    ("array", "text", "values"),
    [
        (np.array([2**64 - 1], "u8"), f"[{2**64 - 1}]", [2**64 - 1]),
        (np.array(-(2**63)), f"{-(2**63)}", -(2**63)),
        (np.array([-3, 100], ">i2"), "[ -3 100]", [-3, 100]),
        (np.array([True, False]), "[ true false]", [True, False]),
        (np.array([np.nan, np.inf, -np.inf]), "[ nan  inf -inf]", ["nan", "inf", "-inf"]),
        (np.array([0.1, -0.0], "f2"), "[ 0.1 -0.0]", [float(np.float16(0.1)), -0.0]),
        (np.array([1 - 2j, 0.5 + 3j], "c8"), "[1.0-2.0j 0.5+3.0j]", [[1, -2], [0.5, 3]]),
        (np.array([0.1 + 0.2j]), "[0.1+0.2j]", [[0.1, 0.2]]),
        (np.array([b"a\x1b", b"\xee"]), "[611b ee00]", ["611b", "ee00"]),
        (np.array(b"a" * 40), "61" * 32 + "...", "61" * 40),
        (np.zeros(2, "V0"), '["" ""]', ["", ""]),
        (np.zeros((3, 0)), "[]", []),
    ],
)
def test_each_kind(tool, show, tmp_path, array, text, values):
    assert show(array) == text
    answer = tool.json("show", tmp_path / "a.npy")
    assert (answer["shape"], answer["values"]) == (list(array.shape), values)


@pytest.mark.parametrize("name", FLOATS)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_digits_round_trip(tool, tmp_path, name):
    dtype = np.dtype(FLOATS[name])
    every = dtype.itemsize < 4
    array = np.arange(1 << 16, dtype="u2").view(dtype) if every else random_array(dtype, (9999,))
    path = save_typed(tmp_path / "a", {"x": (name, array.shape, array.tobytes())})
    shown = words(body(tool, path, "--all"))
    back = np.array(shown, "f8").astype(dtype)
    np.testing.assert_array_equal(back.astype("f8"), array.astype("f8"))
    exact = np.array(tool.json("show", path)["values"], "f8")
    np.testing.assert_array_equal(exact, array.astype("f8"))
    if dtype.kind == "f" and dtype.itemsize > 1:
        # At a power of two, the shortest form need not be the nearest, which is what is printed.
        for text, value in zip(shown, array, strict=True):
            if 0 < abs(value) < 1 and abs(np.frexp(value)[0]) != 0.5:
                assert float(text) == float(np.format_float_scientific(value))


@pytest.mark.parametrize(
    "index", ["[1]", "[0, 2:10:2]", "[..., -1]", "[None, ::2, 3, 1:]", "[-1,0,0]"]
)
def test_indices_agree_with_numpy(tool, engine, tmp_path, index):
    array = np.arange(4 * 11 * 600.0).reshape(4, 11, 600)
    np.save(tmp_path / "a.npy", array)
    expected = eval(f"array{index}")
    answer = tool.json("show", make_cold(tmp_path / "a.npy"), index, engine)
    assert answer == {
        "name": "data",
        "dtype": "F64",
        "shape": list(expected.shape),
        "values": expected.tolist(),
    }


@pytest.mark.parametrize("shape", [(1001,), (50, 70), (7, 2, 9, 30), (2000, 2)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_elision_is_numpys(tool, engine, tmp_path, shape, order, save):
    array = np.arange(np.prod(shape), dtype="i4").reshape(shape).copy(order)
    save(tmp_path / "a.npz", x=array)
    assert body(tool, make_cold(tmp_path / "a.npz"), engine) == str(array)
    assert words(body(tool, tmp_path / "a.npz", "--all")) == [str(i) for i in range(array.size)]


@pytest.mark.parametrize("columns", [60, 80, 160])
@pytest.mark.parametrize("args", [[], ["[:3]"]])
def test_lines_fit(tool, show, columns, args):
    tool.env["COLUMNS"] = str(columns)
    lines = show(np.random.default_rng(0).normal(size=(99, 99)).astype("f4"), *args).splitlines()
    assert columns / 2 < max(map(len, lines)) <= columns


@pytest.mark.parametrize("shape", [(160_000, 160_000), (2,) * 32, (9,) * 11])
def test_only_what_is_shown_is_read(tool, tmp_path, shape):
    array = np.lib.format.open_memmap(tmp_path / "a", "w+", "i4", shape)
    array[(0,) * len(shape)] = 7
    array.flush()
    # The file is sparse, and reading it all would take more than this second of processor time.
    command = [BUILD / ".libs/tensor-inspect", "show", tmp_path / "a"]
    done = tool.run("--cpu=1", *command, program="prlimit")
    (tmp_path / "a").unlink()
    assert done.returncode == 0, done.stderr
    values = [word for word in words(done.stdout.split("\n", 1)[1]) if word != "..."]
    assert values[0] == "7" and len(values) <= 1000
    assert done.stdout.count("[") == done.stdout.count("]")


@pytest.mark.plain_build
def test_all_needs_little_memory(tool, tmp_path):
    np.lib.format.open_memmap(tmp_path / "a", "w+", "V65536", (2400,))
    command = [BUILD / ".libs/tensor-inspect", "show", tmp_path / "a", "--all"]
    with Path("/dev/null").open("w") as sink:
        done = tool.run("-f", "%M", *command, program="/usr/bin/time", stdout=sink)
    assert done.returncode == 0
    assert int(done.stderr.split()[-1]) < 128 << 10


@pytest.mark.parametrize("shape", [(40, 50), (40, 51)])
def test_elements_that_share_bytes(tool, tmp_path, shape):
    array = np.random.default_rng(0).normal(0, 2, shape).astype(ml_dtypes.float4_e2m1fn)
    path = save_typed(tmp_path / "a", {"x": ("F4", shape, pack_f4(array))})
    array = array.astype("f4")
    assert tool.json("show", path)["values"] == array.tolist()
    edges = [0, 1, 2, 3, -4, -3, -2, -1]
    odd = shape[1] % 2 == 1
    expected = array.ravel()[edges] if odd else array[[0, 1, 2, -3, -2, -1]][:, edges]
    assert [float(w) for w in words(body(tool, path)) if w != "..."] == expected.ravel().tolist()
    assert ("flattened" in tool.run("show", path).stdout) == odd


def test_six_bit_edges_are_those_of_all_the_values(tool, tmp_path):
    data = random_array("u1", (40 * 39,)).tobytes()
    path = save_typed(tmp_path / "a", {"x": ("F6_E2M3", (40, 52), data)})
    array = np.array(tool.json("show", path)["values"])
    expected = array[[0, 1, 2, -3, -2, -1]][:, [0, 1, 2, 3, -4, -3, -2, -1]]
    assert [float(w) for w in words(body(tool, path)) if w != "..."] == expected.ravel().tolist()


def test_as_casts_any_real_dtype(tool, show, tmp_path):
    assert show(np.array([1, 257]), "--as", "bf16") == "[  1.0 256.0]"
    assert show(np.array([0.4, 2.9, -7]), "--as", "f4") == "[ 0.5  3.0 -6.0]"
    assert show(np.array([0, 2.9]), "--as", "bool") == "[false  true]"
    answer = tool.json("show", tmp_path / "a.npy", "--as", "i8")
    assert (answer["dtype"], answer["values"]) == ("I8", [0, 2])


def test_names_with_brackets(tool, tmp_path):
    path = tmp_path / "a"
    save_file({"w": np.array([1, 2]), "w[0]": np.array([3, 4]), "[1]": np.array([5, 6])}, path)
    assert body(tool, path, "w[0]") == "[3 4]"
    assert body(tool, path, "w[0][1]") == "4"
    assert body(tool, path, "w", "[0]") == "1"
    assert body(tool, path, "w[1]") == "2"
    assert body(tool, path, "[1]") == "[5 6]"


@pytest.mark.parametrize("json", [[], ["--json"]])
@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "it has 3 tensors, so a name is needed"),
        (["[0]"], "it has 3 tensors, so a name is needed"),
        (["x\x1b[0]"], "no tensor is named 'x\\x1b'"),
        (["x", "[0]"], "no tensor is named 'x'"),
        (["good[4]"], "index 4 is outside a dimension of size 4"),
        (["good[0, 0]"], "too many dimensions"),
        (["good[a]"], "is not an index"),
        (["flipped"], "CRC-32"),
        (["pickled"], "tensor 'pickled'"),
    ],
)
def test_mistakes(tool, tmp_path, args, cause, json):
    path = damaged_npz(tmp_path / "a.npz")
    done = tool.run("show", path, *args, *json)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"tensor-inspect: {path}: ")
    assert cause in done.stderr


def test_complex_values_cannot_be_cast(tool, tmp_path):
    np.save(tmp_path / "a.npy", np.ones(2, "c8"))
    done = tool.run("show", tmp_path / "a.npy", "--as", "f32")
    assert done.returncode == 1
    assert "a.npy: tensor 'data': C64 cannot be cast to F32" in done.stderr
