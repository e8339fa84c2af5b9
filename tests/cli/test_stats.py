import numpy as np
import pytest
from oracle import FLOATS, damaged_npz, make_cold, save_typed
from safetensors.numpy import save_file

NUMBERS = ["min", "max", "mean", "std"]
COUNTS = ["nan", "inf", "zeros", "negative", "positive"]


def stats(tool, *args, status=0):
    return {t["name"]: t for t in tool.json("stats", *args, status=status)["tensors"]}


def check(found, array):
    values = array.astype("f8")
    finite = values[np.isfinite(values)]
    counts = [np.isnan(values), np.isinf(values), finite == 0, finite < 0, finite > 0]
    assert (found["shape"], found["count"]) == (list(array.shape), array.size)
    assert [found[key] for key in COUNTS] == [count.sum() for count in counts]
    assert (found["min"], found["max"]) == (finite.min(), finite.max())
    for key, where in ("first_nan", counts[0]), ("first_inf", counts[1]):
        assert found[key] == (np.argwhere(where)[0].tolist() if where.any() else None)
    assert found["mean"] == pytest.approx(finite.mean(), abs=1e-6 * finite.std())
    assert found["std"] == pytest.approx(finite.std(), rel=1e-6)
    bins = found["histogram"]
    edges = bins["start"] + bins["width"] * np.arange(len(bins["counts"]) + 1)
    assert bins["counts"] == np.histogram(finite, edges)[0].tolist()


def test_against_numpy(tool, engine, tmp_path):
    rng = np.random.default_rng(0)
    arrays = {name: rng.normal(size=(31, 77)).astype(dtype) for name, dtype in FLOATS.items()}
    arrays["F32"] = rng.normal(1e6, 1, (1500, 1001)).astype("f4")
    arrays["F16"][0, :5] = [np.nan, np.inf, -np.inf, 0, -0.0]
    arrays |= {"I8": rng.integers(-128, 128, 999, "i1"), "U64": rng.integers(0, 1 << 50, 99, "u8")}
    arrays["BOOL"] = rng.random(100) < 0.3
    path = save_typed(tmp_path / "a", {k: (k, v.shape, v.tobytes()) for k, v in arrays.items()})
    found = stats(tool, make_cold(path), engine, "--keep-cached")
    for name, array in arrays.items():
        assert found[name]["dtype"] == name
        check(found[name], array)


def test_what_has_no_number_is_null(tool, tmp_path):
    path, largest = tmp_path / "a.npz", np.finfo("f8").max
    unreal = {"complex": np.ones(3, "c8"), "text": np.array(["a"])}
    np.savez(path, nan=[np.nan, np.inf], empty=[], huge=[-largest, largest], **unreal)
    found = stats(tool, path)
    for name in ["nan", "empty", *unreal]:
        assert [found[name][key] for key in [*NUMBERS, "histogram"]] == [None] * 5
    assert [found["nan"][key] for key in COUNTS] == [1, 1, 0, 0, 0]
    assert [found["complex"][key] for key in ["count", *COUNTS]] == [3] + [None] * 5
    assert (found["huge"]["min"], found["huge"]["max"]) == (-largest, largest)
    assert "█        █\n" in tool.run("stats", path, "--only", "huge").stdout


def test_a_file_with_no_tensors(tool, tmp_path):
    save_file({}, tmp_path / "a")
    assert tool.json("stats", tmp_path / "a") == {"tensors": [], "unreadable": []}
    assert tool.run("stats", tmp_path / "a").stdout.endswith("0 tensors, 0 B\n")


def test_damaged_members_fail_alone(tool, engine, tmp_path):
    path = damaged_npz(tmp_path / "a.npz")
    answer = tool.json("stats", path, engine, status=1)
    assert [t["name"] for t in answer["tensors"]] == ["good"]
    assert [t["name"] for t in answer["unreadable"]] == ["pickled", "flipped"]
    done = tool.run("stats", path, engine)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 2)
    assert "2 unreadable" in done.stdout


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensors = {
        "layer.10.w": np.zeros((3, 4), "f4"),
        "layer.2.w": np.linspace(-1, 3, 10_000, dtype="f4"),
        "bad": np.array([np.nan, np.inf, -np.inf, 1, 1, 1, 2], "f2"),
        "é\x1b": np.ones(2, "c8"),
    }
    save_file(tensors, "m")
    return "m"


def test_the_text(tool, model):
    expected = """\
m: safetensors, 4 tensors, 39.1 KiB, 1 with NaN, 1 with Inf, 1 all zeros

name        dtype  shape    min  max  mean    std  histogram
bad         F16    [7]        1    2  1.25  0.433  █        ▃  NaN! Inf!
layer.2.w   F32    [10000]   -1    3     1   1.15  ██████████
layer.10.w  F32    [3, 4]     0    0     0      0       █      ALL ZEROS!
é\\x1b       C64    [2]        -    -     -      -

1 tensor of complex numbers or BYTES was not examined.
bad: 1 NaN at [0]
bad: 2 Inf, first at [1]
layer.10.w: all zeros
"""
    assert tool.run("stats", model).stdout == expected


@pytest.mark.parametrize(("columns", "kept"), [(73, ["dtype", "shape"]), (72, ["dtype"]), (63, [])])
def test_columns_give_way_to_a_narrow_terminal(tool, model, columns, kept):
    tool.env["COLUMNS"] = str(columns)
    titles = tool.run("stats", model).stdout.split("\n\n")[1].splitlines()[0]
    assert titles.split() == ["name", *kept, *NUMBERS, "histogram"]


def test_flags_take_the_place_of_the_histogram_where_there_is_no_room(tool, model):
    tool.env["COLUMNS"] = "50"
    text = tool.ok("stats", model)
    assert "\nbad           1    2  1.25  0.433  NaN! Inf!\n" in text
    assert "\nlayer.10.w    0    0     0      0  ALL ZEROS!\n" in text


def test_a_sound_file_is_said_to_be(tool, model):
    text = tool.ok("stats", model, "--only", "layer.2.w")
    assert text.endswith("\n\nNo NaN, no Inf, and no tensor of all zeros.\n")


def test_what_is_not_examined_is_not_said_to_be_sound(tool, tmp_path):
    path = tmp_path / "c.npz"
    np.savez(path, c=np.array([1j, np.nan]), text=np.array(["a"]), real=np.ones(2))
    assert tool.ok("stats", path, "--only=c").endswith(
        "\n\n1 tensor of complex numbers or BYTES was not examined.\n"
    )
    assert tool.ok("stats", path).splitlines()[-2:] == [
        "2 tensors of complex numbers or BYTES were not examined.",
        "Among the rest, no NaN, no Inf, and no tensor of all zeros.",
    ]


@pytest.mark.parametrize("order", "CF")
def test_the_first_bad_index_is_in_c_order(tool, here, order):
    late = np.full((3, 500, 401), 1e300, order=order)
    late[2, 3, 1] = late[1, 499, 400] = np.nan
    late[2, 499, 0] = -np.inf
    np.savez("a.npz", late=late, scalar=np.float16(np.nan), sound=[1])
    found = stats(tool, "a.npz")
    assert {name: (t["first_nan"], t["first_inf"]) for name, t in found.items()} == {
        "late": ([1, 499, 400], [2, 499, 0]),
        "scalar": ([], None),
        "sound": (None, None),
    }


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_check_fails_on_what_is_not_finite(tool, tmp_path, dtype, bad):
    path, values = tmp_path / "a.npz", np.ones(1_100_000, dtype)
    fine = {"fine": values.copy(), "zeros": np.zeros(3), "text": ["nan"]}
    values[-1] = complex(1, bad) if "c" in dtype else bad
    np.savez(path, bad=values, **fine)
    assert tool.ok("stats", path, "--check", "--exclude", "bad")
    done = tool.run("stats", path, "--check")
    assert (done.returncode, done.stdout) == (1, tool.ok("stats", path))
    assert done.stderr.endswith("a.npz: NaN or infinity in 1 tensor\n")
    assert stats(tool, path, "--check", status=1) == stats(tool, path)
