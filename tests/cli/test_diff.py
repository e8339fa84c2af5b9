from pathlib import Path

import numpy as np
import pytest
from oracle import FLOATS, damaged_npz, flip, pack_f4, random_array, save_typed
from safetensors.numpy import save_file
from spec import zstd_frame

pytestmark = pytest.mark.usefixtures("here")

NAN, INF = np.nan, np.inf
SAME = ("same", 0, 0, 0)


def diff(tool, *args):
    """{name: (status, changed, max_abs, max_rel)}, after checking the exit status."""
    done = tool.run("diff", *args)
    answer = tool.json("diff", *args, status=done.returncode)
    keys = "status", "changed", "max_abs", "max_rel"
    found = {t["name"]: tuple(t[key] for key in keys) for t in answer["tensors"]}
    differ = answer["unreadable"] or any(row[0] != "same" for row in found.values())
    assert done.returncode == bool(differ)
    return found


def diff_arrays(tool, a, b, *options):
    np.save("a.npy", a)
    np.save("b.npy", b)
    return diff(tool, "a.npy", "b.npy", *options)["data"]


def by_numpy(a, b, atol=0, rtol=0):
    """For finite values, and no zeros in b."""
    a, b = a.astype("c16"), b.astype("c16")
    changed = np.count_nonzero(~np.isclose(a, b, atol=atol, rtol=rtol))
    distance = np.abs(a - b)
    return changed, *(pytest.approx(x.max(), rel=1e-14) for x in (distance, distance / np.abs(b)))


def test_every_status(tool):
    ones = np.ones((2, 3), "f4")
    both = {"same": ones, "empty": ones[:0]}
    np.savez("a.npz", **both, h10=ones, h2=ones, cut=ones, cast=ones, **{"old\x1b[2J": ones})
    changed = ones * np.float32([1, 1, 5])
    b = {"h10": changed, "h2": -ones, "cut": ones.ravel(), "cast": ones.astype("f2"), "new": ones}
    save_file(both | b, "b", {"metadata": "is not compared"})
    assert diff(tool, "a.npz", "b") == {
        "same": SAME,
        "empty": SAME,
        "h2": ("changed", 6, 2, 2),
        "h10": ("changed", 2, 4, 0.8),
        "cut": ("shape", None, None, None),
        "cast": ("dtype", 0, 0, 0),
        "new": ("added", None, None, None),
        "old\x1b[2J": ("removed", None, None, None),
    }
    expected = """\
8 tensors, 2 same, 2 changed, 1 added, 1 removed, 1 of another shape, 1 of another dtype

name        status         type        differ  share  max abs  max rel  rel L2     cosine
cast        F32 -> F16     F32 [2, 3]       0     0%        0        0       0   1.000000
cut         [2, 3] -> [6]  F32 [2, 3]
h2          changed        F32 [2, 3]       6   100%        2        2       2  -1.000000
h10         changed        F32 [2, 3]       2  33.3%        4      0.8    0.77   0.777778
new         added          F32 [2, 3]
old\\x1b[2J  removed        F32 [2, 3]

The largest difference is 4, in h10
Over the 5 compared, the relative L2 distance is 0.882 and the cosine 0.481125
"""
    assert tool.run("diff", "a.npz", "b").stdout == expected
    assert tool.ok("diff", "a.npz", "b", "--only", "same") == "1 tensor, 1 same\n"
    assert list(diff(tool, "a.npz", "b", "--only", "new", "--only", "h?")) == ["h2", "new"]
    assert "no tensor matches 'x'" in tool.error("diff", "a.npz", "b", "--only", "x")
    assert "gone: No such file" in tool.error("diff", "a.npz", "gone")


def test_formats_layouts_and_shards_have_no_say(tool):
    rng = np.random.default_rng(0)
    a = {"big": rng.random((1100, 1000), "f4") + 1, "ints": np.arange(1, 9), "one": np.array(2.0)}
    b = a | {"big": a["big"].copy()}
    b["big"].flat[[0, 8191, 8192, (1 << 20) - 1, 1 << 20, -1]] += rng.random(6, "f4")
    expected = {"big": ("changed", *by_numpy(a["big"], b["big"])), "ints": SAME, "one": SAME}
    save_file(a, "a")
    np.savez("b.npz", one=b["one"], ints=b["ints"], big=b["big"].astype(">f4", order="F"))
    tool.ok("convert", "a", "a.ltz", "--shard-size", "1MB")
    tool.ok("convert", "b.npz", "shards/", "--shard-size", "8")
    tool.ok("convert", "b.npz", "deflated.npz", "--deflate")
    Path("a.zst").write_bytes(zstd_frame(Path("a").read_bytes()))
    for paths in [("a", "b.npz"), ("a.ltz", "shards"), ("a.zst", "deflated.npz")]:
        assert diff(tool, *paths) == expected


def test_an_npy_pairs_with_any_one_tensor(tool):
    np.save("a.npy", np.arange(3))
    save_file({"w": np.arange(3), "x": np.arange(4)}, "b")
    save_file({"v": np.arange(3)}, "c")
    assert diff(tool, "a.npy", "c") == {"data": SAME}
    assert set(diff(tool, "b", "a.npy")) == {"w", "x", "data"}
    assert set(diff(tool, "b", "c", "--only", "[vw]")) == {"v", "w"}


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "c8", "c16", "i1", "u2", "i4"])
@pytest.mark.parametrize(("atol", "rtol"), [(0, 0), (1, 0), (0, 0.03), (0.5, 0.02)])
def test_tolerances_are_those_of_isclose(tool, dtype, atol, rtol):
    rng = np.random.default_rng(1)
    a = rng.uniform(10, 100, 20_000) + (1j * rng.normal(size=20_000) if "c" in dtype else 0)
    a, b = a.astype(dtype), (a * rng.uniform(0.95, 1.05, a.shape)).astype(dtype)
    found = diff_arrays(tool, a, b, f"--atol={atol}", f"--rtol={rtol}")
    assert found == ("changed", *by_numpy(a, b, atol, rtol))


def test_within_the_tolerance_is_the_same(tool):
    assert diff_arrays(tool, [1.0], [2.0], "--rtol", "0.5") == ("same", 0, 1, 0.5)
    assert diff_arrays(tool, [2.0], [1.0], "--rtol", "0.5") == ("changed", 1, 1, 1)


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (np.int64([2**63 - 1]), np.int64([2**63 - 2]), ("changed", 1, 1, 2**-63)),
        (np.int64([-(2**63)]), np.int64([2**63 - 1]), ("changed", 1, 2**64, 2)),
        (np.uint64([2**64 - 2]), np.uint64([2**64 - 1]), ("changed", 1, 1, 2**-64)),
        (np.int64([-1, 5]), np.uint64([2**64 - 1, 5]), ("dtype", 1, 2**64, 1)),
        (np.int64([2**53 + 1]), [2.0**53], ("dtype", 1, 1, 2**-53)),
        ([1, 2], [NAN, 2], ("dtype", 1, None, None)),
        ([False, True], [True, True], ("changed", 1, 1, 1)),
        ([NAN, INF, -INF, 0.0], [-NAN, INF, -INF, -0.0], SAME),
        ([NAN, 1, INF, INF, 1], [1, NAN, -INF, NAN, INF], ("changed", 5, None, None)),
        ([1.0], [0.0], ("changed", 1, 1, None)),
        ([5e-324], [1e-323], ("changed", 1, 5e-324, 0.5)),
        ([complex(NAN, 1), complex(0.0, INF)], [complex(NAN, 1), complex(-0.0, INF)], SAME),
        (
            [complex(NAN, 1), complex(INF, 1)],
            [complex(NAN, 2), complex(INF, 4)],
            ("changed", 2, 3, 0.75),
        ),
        (np.complex64([3 + 4j]), [6 + 8j], ("dtype", 1, 5, 0.5)),
        ([1.0], [1 + 0j], ("dtype", None, None, None)),
        (["ab", "cd", "ef"], ["ab", "xy", "eg"], ("changed", 2, None, None)),
        (["ab"], ["ab"], ("same", 0, None, None)),
        (["ab"], ["abc"], ("dtype", None, None, None)),
    ],
)
def test_values_at_the_edges(tool, a, b, expected):
    assert diff_arrays(tool, a, b) == expected


def test_no_tolerance_covers_an_infinity(tool):
    assert diff_arrays(tool, [1, INF], [INF, 1], "--rtol", "1e300")[:2] == ("changed", 2)


def test_an_element_that_is_read_in_pieces_counts_once(tool):
    a = np.zeros((2, 5_000_000), "u1")
    b = a.copy()
    b[1, [0, -1]] = 1
    assert diff_arrays(tool, a.view("V5000000"), b.view("V5000000"))[:2] == ("changed", 1)


def test_narrow_floats_against_their_source(tool):
    exact = np.random.default_rng(2).uniform(0.5, 6, 9000).astype("f4")
    cast = {name: exact.astype(dtype) for name, dtype in FLOATS.items() if name != "F32"}
    tensors = {name: (name, [9000], values.tobytes()) for name, values in cast.items()}
    save_typed("a", tensors | {"F4": ("F4", [9000], pack_f4(exact))})
    cast["F4"] = exact.astype("float4_e2m1fn")
    save_file(dict.fromkeys(cast, exact), "b")
    assert diff(tool, "a", "b", "--atol", "0.01") == {
        name: ("dtype", *by_numpy(values.astype("f8"), exact, atol=0.01))
        for name, values in cast.items()
    }
    assert diff(tool, "a", "a") == dict.fromkeys(cast, SAME)


@pytest.mark.parametrize("order", [1, -1])
def test_what_cannot_be_read_is_never_the_same(tool, here, order):
    damaged_npz(here / "a.npz")
    np.savez("b.npz", flipped=np.full(50, -1234.5), pickled=[1], good=np.arange(4.0))
    paths = ["a.npz", "b.npz"][::order]
    assert diff(tool, *paths) == {"good": SAME}
    unreadable = tool.json("diff", *paths, status=1)["unreadable"]
    assert {t["name"] for t in unreadable} == {"flipped", "pickled"}
    assert tool.run("diff", *paths).stdout.startswith("3 tensors, 1 same, 2 unreadable\n")
    assert diff(tool, *paths, "--no-verify") == {"good": SAME, "flipped": SAME}


def test_damage_in_one_tensor_leaves_the_next_in_step(tool):
    save_file({name: random_array("u1", (5_000_000,), ord(name)) for name in "xy"}, "a")
    tool.ok("convert", "a", "b.safetensors")
    flip("b.safetensors", 100_000)
    assert diff(tool, "a", "b.safetensors") == diff(tool, "b.safetensors", "a") == {"y": SAME}
    assert diff(tool, "a", "b.safetensors", "--no-verify")["x"][:3] == ("changed", 1, 1)


def test_a_member_that_neither_side_can_read_is_counted(tool, here):
    path = damaged_npz(here / "a.npz")
    done = tool.run("diff", path, path, "--no-verify")
    assert (done.returncode, done.stdout) == (1, "3 tensors, 2 same, 1 unreadable\n")


def distances(found):
    return found["rel_l2"], found["cosine"]


def distances_by_numpy(a, b):
    a, b = (np.concatenate([x.astype("c16").ravel() for x in side]) for side in (a, b))
    length = np.linalg.norm
    expected = length(a - b) / length(b), np.vdot(a, b).real / length(a) / length(b)
    return pytest.approx(expected, rel=1e-11)


def test_distances_of_each_tensor_and_of_all(tool):
    rng = np.random.default_rng(3)
    a, b = {}, {}
    for dtype in "f2", "f4", "f8", "c8", "c16", "i1", "u4", "i8":
        x = rng.uniform(1, 100, 50_001) + (1j * rng.normal(size=50_001) if "c" in dtype else 0)
        y = x.copy()
        # Long runs stay the same, and still count towards the lengths.
        y[20_000:30_000] *= rng.uniform(0.5, 1.2, 10_000)
        a[dtype], b[dtype] = x.astype(dtype), y.astype(dtype)
    a["same"] = b["same"] = rng.normal(0, 300, (70, 300)).astype("f4")
    a["cast"], b["cast"] = a["f8"].astype("f2"), a["f8"]
    np.savez("a.npz", **a, text=["x"], cut=[1.0], gone=[1e9])
    np.savez("b.npz", **b, text=["y"], cut=[1e9, 1e9])
    answer = tool.json("diff", "a.npz", "b.npz", "--atol", "5", status=1)
    expected = {name: distances_by_numpy([a[name]], [b[name]]) for name in a}
    expected |= dict.fromkeys(["text", "cut", "gone"], (None, None))
    assert {t["name"]: distances(t) for t in answer["tensors"]} == expected
    assert answer["overall"]["tensors"] == len(a)
    assert distances(answer["overall"]) == distances_by_numpy(a.values(), b.values())
    nothing = tool.json("diff", "a.npz", "b.npz", "--only", "text", status=1)["overall"]
    assert nothing == {"tensors": 0, "rel_l2": None, "cosine": None}


def distances_of(tool, a, b):
    np.save("a.npy", a)
    np.save("b.npy", b)
    answer = tool.json(
        "diff", "a.npy", "b.npy", status=tool.run("diff", "a.npy", "b.npy").returncode
    )
    assert distances(answer["overall"]) == distances(answer["tensors"][0])
    return distances(answer["overall"])


@pytest.mark.parametrize(
    ("dtype", "exponent"),
    [("f8", 1020), ("f8", 510), ("f8", -530), ("f8", -1070), ("f4", 124), ("f4", -146)],
)
def test_distances_do_not_depend_on_the_scale(tool, dtype, exponent):
    a, b = np.random.default_rng(4).integers(-15, 16, (2, 20_000)).astype(dtype)
    b[:9000] = a[:9000]
    scaled = np.ldexp(a, exponent), np.ldexp(b, exponent)
    assert distances_of(tool, *scaled) == distances_by_numpy([a], [b])


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([0.0, 0], [0.0, 0], (0, 1)),
        (np.zeros(0), np.zeros(0), (0, 1)),
        ([0.0, 0], [3.0, 4], (1, None)),
        ([3.0, 4], [0.0, 0], (None, None)),
        ([NAN, -INF, 3, 0], [NAN, -INF, 3, 4], (0.8, 0.6)),
        ([NAN, 3], [1.0, 3], (None, None)),
        (np.float32([INF, 3]), np.float32([-INF, 3]), (None, None)),
        ([1.0, 1e-200], [1.0, 0], (1e-200, 1)),
        ([3e150, 4e150], [1e-150, 0], (5e300, 0.6)),
        (np.int64([2**62 + 1]), np.int64([2**62]), (2**-62, 1)),
    ],
)
def test_distances_at_the_edges(tool, a, b, expected):
    close = tuple(x and pytest.approx(x, rel=1e-15, abs=0) for x in expected)
    assert distances_of(tool, a, b) == close
