"""ls and stats over a folder or a pattern of samples."""

from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("here")


def clips(count=40, **changed):
    """Writes ragged samples with labels, and returns them. s7=members replaces one."""
    rng = np.random.default_rng(0)
    samples = [
        {"x": rng.normal(3, 2, (10 + i, 8)).astype(np.float32), "label": np.int64(i % 3)}
        for i in range(count)
    ]
    Path("d").mkdir()
    Path("d/notes.txt").write_text("not a sample")
    for i, sample in enumerate(samples):
        np.savez(f"d/s{i}.npz", **changed.get(f"s{i}", sample))
    return samples


def findings(answer):
    return [(odd["path"], odd["finding"]) for odd in answer["odd"]]


@pytest.mark.parametrize("path", ["d", "d/", "d/*.npz", "**/s*.npz"])
def test_ragged_axes_are_ranges(tool, path):
    clips()
    text = tool.ok("ls", path)
    assert text.startswith(f"{path}: 40 files, 37.2 KiB, 0 odd\n")
    assert [line.split()[:5] for line in text.splitlines()[3:]] == [
        ["x", "F32", "[10..49,", "8]", "40"],
        ["label", "I64", "[]", "40", "320"],
    ]
    assert tool.ok("ls", path, "--names") == "x\nlabel\n"


def test_values_are_those_of_all_files_together(tool):
    values = np.concatenate([sample["x"] for sample in clips(300)]).astype(np.float64)
    answer = tool.json("stats", "d", "--check", "--only", "x")
    (x,) = answer["members"]
    assert (answer["files"], answer["odd"]) == (300, [])
    assert (x["min_shape"], x["max_shape"], x["files"]) == ([10, 8], [309, 8], 300)
    for key in "min", "max", "mean", "std":
        assert x[key] == pytest.approx(getattr(values, key)(), rel=1e-6)


def test_each_odd_file_is_named(tool):
    good = {"x": np.ones((20, 8), np.float32), "label": np.int64(1)}
    clips(
        s2={**good, "x": np.ones((20, 8))},
        s3={**good, "x": np.ones((20, 9), np.float32)},
        s10={**good, "x": np.ones(20, np.float32)},
        s11={"x": good["x"]},
        s12={**good, "extra\n": np.int8(1)},
    )
    Path("d/s13.npz").write_bytes(b"")
    usual = "and in most files F32 [10..49, 8]"
    assert findings(tool.json("ls", "d")) == [
        ("d/s2.npz", f"'x' is F64 [20, 8], {usual}"),
        ("d/s3.npz", f"'x' is F32 [20, 9], {usual}"),
        ("d/s10.npz", f"'x' is F32 [20], {usual}"),
        ("d/s11.npz", "it lacks 'label', which most files have"),
        ("d/s12.npz", "it has 'extra\\x0a', I8 [], which most files lack"),
        ("d/s13.npz", "the file is empty"),
    ]
    assert f"\nd/s3.npz: 'x' is F32 [20, 9], {usual}\n" in tool.ok("ls", "d")
    assert "not all of it could be read" in tool.error("stats", "d")


def test_stats_names_the_file_with_a_nan(tool):
    bad = np.ones((20, 8), np.float32)
    bad[3, :2], bad[4, 0] = np.nan, np.inf
    clips(s7={"x": bad, "label": 1}, s9={"x": np.zeros_like(bad), "label": 0})
    assert findings(tool.json("ls", "d")) == []
    assert findings(tool.json("stats", "d")) == [
        ("d/s7.npz", "'x' has 2 NaN"),
        ("d/s7.npz", "'x' has 1 Inf"),
        ("d/s9.npz", "'x' is all zeros"),
    ]
    assert "NaN or infinity in 1 tensor" in tool.error("stats", "d", "--check")


def test_two_common_kinds_are_not_odd(tool):
    Path("d [1]").mkdir()
    for i in range(5):
        np.save(f"d [1]/image{i}.npy", np.ones((3, 4, 4), np.float32))
        np.save(f"d [1]/mask{i}.npy", np.ones((4, 4), np.uint8))
    answer = tool.json("ls", "d [1]")
    kinds = [(kind["dtype"], kind["max_shape"], kind["files"]) for kind in answer["members"]]
    assert (kinds, answer["odd"]) == ([("F32", [3, 4, 4], 5), ("U8", [4, 4], 5)], [])


def test_a_few_files_in_a_models_format_are_still_several_models(tool):
    for i in range(16):
        assert i < 2 or "several models" in tool.error("ls", ".")
        save_file({"x": np.ones(3)}, f"s{i}.safetensors")
    assert tool.json("ls", ".")["files"] == 16
    Path("config.json").write_text("{}")
    assert "several models" in tool.error("ls", ".")
    assert tool.json("ls", "s?.safetensors")["files"] == 10
    assert "No such file" in tool.error("ls", "*.npy")
