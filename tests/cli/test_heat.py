import resource
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM
from oracle import flip, tree
from PIL import Image
from terminal import COLOUR, screen

pytestmark = pytest.mark.usefixtures("here")

MAGENTA, GREEN = [255, 0, 255], [0, 255, 0]


def png(tool, array, *options):
    np.save("a.npy", array)
    answer = tool.json("show", "a.npy", "--png", "a.png", *options)
    with Image.open("a.png") as image:
        image.verify()  # the CRCs
    with Image.open("a.png") as image:
        return answer, np.asarray(image.convert("RGB")).astype(int)


def test_without_colour_it_is_drawn_in_characters(tool):
    np.save("a.npy", [[0, 1, 2, 3, 4], [5, 6, 7, 8, 9], [np.nan, np.inf, -np.inf, 9, 9]])
    expected = """\
data: F64 [3, 5]
  ..::--==
++**##%%@@
NNIIII@@@@
0 [ .:-=+*#%@] 9
N: 1 NaN at [2, 0]
I: 2 Inf, first at [2, 1]
"""
    assert tool.ok("show", "a.npy", "--heat") == expected


@pytest.mark.parametrize(("columns", "lines"), [(80, 24), (160, 50)])
def test_in_colour_it_fills_the_terminal_and_no_more(tool, columns, lines):
    values = np.ones((1000, 800), "f2")
    values[999, 799] = np.nan
    np.save("a.npy", values)
    text = screen(tool, "show", "a.npy", "--heat", columns=columns, lines=lines)
    drawn = COLOUR.sub("", text).splitlines()
    assert drawn[1] == "▀" * columns and lines - 8 < len(drawn) < lines
    assert text.count("5;201") == 3  # magenta: half a character, and both halves in the legend


@pytest.mark.parametrize("order", "CF")
def test_a_cell_is_the_largest_magnitude(tool, order):
    values = np.random.default_rng(0).normal(size=(1001, 703)).astype("f4", order=order)
    np.save("a.npy", values)
    answer = tool.json("show", "a.npy", "--heat", "--size", "30x20")
    padded = np.pad(abs(values), [(0, 20 * 51 - 1001), (0, 30 * 24 - 703)])
    assert answer["cell"] == [51, 24]
    assert answer["cells"] == padded.reshape(20, 51, 30, 24).max((1, 3)).tolist()


def test_slices_of_any_real_dtype(tool):
    values = np.arange(-60, 60, dtype="i1").reshape(2, 3, 1, 20)
    np.save("a.npy", values)
    assert tool.json("show", "a.npy", "[1]", "--heat")["cells"] == values[1, :, 0].tolist()
    assert tool.json("show", "a.npy", "[0,0,0,::9]", "--heat")["cells"] == [[-60, -51, -42]]
    Path("q").write_bytes((np.float16(0.5).tobytes() + bytes(range(32))) * 2)
    answer = tool.json("show", "q", "--raw", "Q8_0[2,32]", "--heat")
    assert answer["cells"] == [[i / 2 for i in range(32)]] * 2


def test_a_png_of_one_sign_grows_lighter(tool):
    values = np.arange(32.0).reshape(4, 8) + 10
    answer, pixels = png(tool, values)
    assert (answer["low"], answer["high"], pixels.shape) == (10, 41, (512, 1024, 3))
    cells = pixels[::128, ::128]
    assert (pixels == cells.repeat(128, 0).repeat(128, 1)).all()
    assert (np.diff(cells.sum(2).ravel()) > 0).all()
    assert (cells[0, 0].tolist(), cells[-1, -1].tolist()) == ([0] * 3, [255] * 3)


@pytest.mark.parametrize("scale", [1, 1.7e308])
def test_a_png_of_both_signs_has_zero_white(tool, scale):
    _, pixels = png(tool, np.array([[-1, 0], [0.5, 1]]) * scale, "--size", "2x2")
    assert pixels.tolist() == [[[0, 60, 170], [255] * 3], [[255, 170, 90], [175, 60, 0]]]


def test_an_outlier_does_not_take_the_whole_scale(tool):
    values = np.random.default_rng(0).random((1024, 1024), "f4")
    values[5, 5] = 1000
    answer, pixels = png(tool, values)
    assert answer["high"] == pytest.approx(0.99, abs=0.005)
    assert np.corrcoef(pixels.sum(2).ravel(), values.clip(0, 1).ravel())[0, 1] > 0.98
    assert "≥ 0.9" in tool.ok("show", "a.npy", "--png", "a.png")


def test_one_bad_value_among_millions_is_seen(tool):
    values = np.ones((2048, 2048), "f2")
    values[1001, 601], values[1000, 600], values[-1, 0] = np.nan, np.inf, -np.inf
    answer, pixels = png(tool, values)
    assert [answer[k] for k in ("nan", "inf", "first_nan")] == [1, 2, [1001, 601]]
    expected = np.zeros((1024, 1024, 3))
    expected[497:504, 297:304], expected[-4:, :4] = MAGENTA, GREEN
    assert (pixels == expected).all()


def test_nothing_but_nan(tool):
    answer, pixels = png(tool, np.full(3, np.nan))
    assert answer["low"] is None and (pixels == MAGENTA).all()


@pytest.mark.plain_build
def test_a_large_tensor_needs_little_memory(tool):
    np.lib.format.open_memmap("a.npy", "w+", "i1", (8000, 8000))  # 488 MiB as doubles
    done = tool.run("-f", "%M", PROGRAM, "show", "a.npy", "--png", "a.png", program="/usr/bin/time")
    assert "8 rows" in done.stdout and int(done.stderr.split()[-1]) < 200 << 10


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((2, 2, 2)), "has 3 longer than 1"),
        (np.ones((0, 2)), "no values"),
        (np.ones(2, "c8"), "not of C64"),
    ],
)
def test_what_is_no_picture(tool, array, cause):
    np.save("a.npy", array)
    assert cause in tool.error("show", "a.npy", "--png", "a.png")
    assert list(tree()) == ["a.npy"]


def test_a_failure_leaves_the_old_png(tool):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900, 900))

    png(tool, np.eye(100))
    tool.ok("sum", "a.npy")
    before = tree()
    args = "show", "a.npy", "[1:]", "--png", "a.png"
    assert "a.png: not written: File too large" in tool.error(*args, preexec_fn=no_room)
    assert "No such file" in tool.error(*args[:-1], "gone/a.png")
    assert tree() == before
    flip("a.npy", 70_000)
    assert "damaged" in tool.error(*args)
    assert tree()["a.png"] == before["a.png"]
