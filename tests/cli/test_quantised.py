"""Each command on quantised tensors, against gguf.dequantize."""

import re
from pathlib import Path

import ggml
import numpy as np
import pytest
from oracle import FLOATS, describe_array, flip, make_cold, read_numpy, read_safetensors
from spec import zstd_frame
from test_diff import SAME, diff
from test_gguf import stored
from test_stats import check, stats
from xxhash import xxh3_64_hexdigest

pytestmark = pytest.mark.usefixtures("here")

MODEL = {name: ggml.blocks(name, 5, 512) for name in ggml.SCALES}
SWAPPABLE = {name: MODEL[name] for name in ggml.DEQUANTISING[">"]}
OPAQUE = ggml.blocks("Q8_K", 5, 512)
NO_FORMULA = "tensor 'opaque': dequantising Q8_K is not supported; it loads only as stored"


def cast(tensors, dtype):
    values = {k: t.values().astype(FLOATS[dtype]) for k, t in tensors.items()}
    return {k: (dtype, list(v.shape), xxh3_64_hexdigest(v.tobytes())) for k, v in values.items()}


@pytest.fixture(scope="module")
def large():
    """Of more than one chunk, among small ones. Rows repeat, so that it compresses quickly."""
    some = ggml.blocks("Q8_0", 101, 4096)
    tensors = {"first": MODEL["MXFP4"], "large": ggml.Blocks("Q8_0", np.tile(some.raw, (10, 1)))}
    return tensors | MODEL, cast(tensors | MODEL, "F32")


def held_in(order, tensors, expected):
    """Those that a file of this byte order can hold."""
    names = [k for k, t in tensors.items() if t.dtype in ggml.DEQUANTISING[order]]
    return {k: tensors[k] for k in names}, {k: expected[k] for k in names}


@pytest.mark.parametrize("order", ["<", ">"])
def test_hash_and_load_as(each_way, large, order):
    tensors, expected = held_in(order, *large)
    path = ggml.write("a", tensors, order=order, alignment=1)
    assert each_way.hashes(make_cold(path), "--as", "f32") == expected
    assert each_way.hashes(make_cold(path)) == stored(tensors)
    loaded = each_way.json("load", path, "--as", "bf16", "--verify", *each_way.options)
    assert loaded["bytes"] == sum(2 * np.prod(t.shape) for t in tensors.values())
    loaded = each_way.json("load", make_cold(path), "--verify", *each_way.options)
    assert loaded["bytes"] == sum(t.raw.size for t in tensors.values())


def test_a_gpu_with_no_kernels(tool, fake_gpu):
    tool.env["FAKE_CUDA_NO_KERNELS"] = "1"
    assert tool.hashes(ggml.write("a", MODEL), "--device=cuda", "--as=f16") == cast(MODEL, "F16")


def test_a_type_with_no_formula_fails_alone(tool):
    ggml.write("a", {"opaque": OPAQUE, **MODEL})
    assert tool.hashes("a", "--as", "bf16", status=1) == cast(MODEL, "BF16")
    for words in [
        ["hash", "a", "--as", "f32"],
        ["load", "a", "--as", "f32"],
        ["show", "a", "opaque"],
        ["batches", "a", "opaque", "--as", "f32"],
        ["convert", "a", "b.safetensors", "--as", "f32"],
        ["stats", "a"],
    ]:
        assert NO_FORMULA in tool.error(*words), words
    assert not Path("b.safetensors").exists()


def test_the_listing(tool):
    ggml.write("a", {"w": MODEL["Q4_K"], "opaque": OPAQUE})
    text = tool.ok("ls", "a")
    assert re.search(r"^w +Q4_K +\[5, 512\] +1\.4 KiB$", text, re.MULTILINE)
    assert "Q8_K: 1 tensor, 2,560 elements, 2.9 KiB" in text
    assert "not q4_k" in tool.run("hash", "a", "--as", "q4_k").stderr


def test_stats(tool, engine, large):
    found = stats(tool, make_cold(ggml.write("a", large[0])), engine)
    for name, t in MODEL.items():
        assert found[name]["dtype"] == name
        check(found[name], t.values())
    check(found["large"], large[0]["large"].values())


def shown(tool, *args):
    """The numbers in the text."""
    text = tool.ok("show", *args).split("\n", 1)[1]
    return np.array([word for word in re.findall(r"[^][\s]+", text) if word != "..."], "f4")


@pytest.mark.parametrize(
    ("index", "cut"),
    [
        ("[1]", np.s_[1]),
        ("[::2, 256:]", np.s_[::2, 256:]),
        ("[0, :10]", np.s_[0, :10]),
        ("[1:4, 250:270:3]", np.s_[1:4, 250:270:3]),
        ("[:, -1]", np.s_[:, -1]),
        ("[None, 2, 300]", np.s_[None, 2, 300]),
        ("[..., 7, None]", np.s_[..., 7, None]),
        ("[2, 300]", np.s_[2, 300]),
        ("[::3, 1::300]", np.s_[::3, 1::300]),
        ("[:0, 5:9]", np.s_[:0, 5:9]),
    ],
)
def test_show_takes_any_index(tool, index, cut):
    ggml.write("a", SWAPPABLE, order=">")
    values = MODEL["Q5_K"].values()[cut]
    answer = tool.json("show", "a", f"Q5_K{index}", "--all")
    assert answer["shape"] == list(values.shape)
    assert np.array_equal(np.array(answer["values"], "f4").ravel(), values.ravel())
    heading = tool.ok("show", "a", f"Q5_K{index}").split("\n")[0]
    assert heading.startswith(f"Q5_K{index}: Q5_K as F32 {list(values.shape)}")


def test_show_names_the_fault_in_an_index(tool):
    ggml.write("a", MODEL)
    for index in ["[0, 512]", "[5, :3]", "[0, 0, 0]", "[0, x]"]:
        reason = tool.error("show", "a", f"Q8_0{index}")
        assert "a: tensor 'Q8_0': " in reason and "block" not in reason


@pytest.mark.parametrize(
    "shape", [(4096,), (50, 64), (9, 9, 96), (2000, 32), (3, 3, 3, 3, 3, 3, 32)]
)
def test_show_gives_the_edges_of_a_large_tensor(tool, shape):
    blocks = ggml.blocks("Q4_1", *shape)
    ggml.write("a", {"x": blocks})
    np.save("b.npy", blocks.values())
    assert np.array_equal(shown(tool, "a"), shown(tool, "b.npy"))
    assert np.array_equal(shown(tool, "a", "[..., 1:]"), shown(tool, "b.npy", "[..., 1:]"))
    assert np.array_equal(shown(tool, "a", "--as", "f16"), shown(tool, "b.npy", "--as", "f16"))


def test_diff(tool):
    tensors = {"x": MODEL["Q4_0"], "y": MODEL["Q6_K"], "opaque": OPAQUE}
    changed = {k: ggml.Blocks(t.dtype, t.raw.copy()) for k, t in tensors.items()}
    changed["x"].raw[2, 5] ^= 0x11
    changed["opaque"].raw[4, [3, 4, 300]] ^= 1
    ggml.write("a", tensors)
    ggml.write("b", changed)
    assert diff(tool, "a", "a") == dict.fromkeys("xy", SAME) | {"opaque": ("same", 0, None, None)}
    found = diff(tool, "a", "b")
    distance = np.abs(changed["x"].values() - tensors["x"].values()).max()
    assert (found["x"][:3], found["y"]) == (("changed", 2, distance), SAME)
    assert found["opaque"] == ("changed", 2, None, None)
    assert "2 blocks  20.0%" in tool.run("diff", "a", "b").stdout
    np.savez("c.npz", x=tensors["x"].values(), opaque=np.zeros(OPAQUE.shape))
    found = diff(tool, "a", "c.npz")
    assert (found["x"], found["opaque"]) == (("dtype", 0, 0, 0), ("dtype", None, None, None))


def test_convert(tool, engine, large):
    ggml.write("a", large[0] | {"ids": ggml.blocks("I32", 7)})
    expected = large[1] | stored({"ids": ggml.blocks("I32", 7)})
    tool.ok("convert", "a", "b.safetensors", "--as", "f32", engine)
    assert read_safetensors("b.safetensors") == expected
    tool.ok("convert", "a", "b.npz", "--as", "f16", "--only", "Q3_K", engine)
    assert read_numpy("b.npz") == {"Q3_K": describe_array(MODEL["Q3_K"].values().astype("f2"))}
    for name in ["c.safetensors", "c.npz"]:
        reason = tool.error("convert", "a", name)
        assert "has no MXFP4" in reason and "--as" in reason and not Path(name).exists()


def test_checksums_find_the_damaged_tensor(each_way, large):
    path = ggml.write("a", large[0])
    each_way.ok("sum", "a")
    assert each_way.hashes(make_cold(path), "--as", "f32") == large[1]
    flip(path, 2_000_000)
    found = each_way.hashes(path, "--as", "f32", status=1)
    assert found == {k: v for k, v in large[1].items() if k != "large"}
    assert "tensor 'large': damaged" in each_way.error("verify", "a")


@pytest.mark.parametrize("order", ["<", ">"])
def test_packed_files(tool, large, order):
    tensors, expected = held_in(order, *large)
    whole = ggml.write("a", tensors, order=order).read_bytes()
    tool.ok("pack", "a", "a.ltz")
    Path("a.zst").write_bytes(zstd_frame(whole))
    for name in ["a.ltz", "a.zst"]:
        assert tool.hashes(name, "--as", "f32") == expected
        assert tool.hashes(name) == stored(tensors)
        tool.ok("unpack", name, f"{name}.gguf")
        assert Path(f"{name}.gguf").read_bytes() == whole


def test_raw_blocks(tool):
    blocks = MODEL["Q6_K"]
    Path("a").write_bytes(b"abc" + blocks.raw.tobytes())
    for layout, values in [("[-1,512]", blocks.values()), ("", blocks.values().ravel())]:
        found = tool.hashes("a", "--raw", f"q6_k{layout}@3", "--as", "f32")
        assert found == {"data": describe_array(values)}
    assert "whole blocks of 256" in tool.error("ls", "a", "--raw", "Q6_K[-1,128]@3")
    assert "not whole rows of 210 bytes" in tool.error("ls", "a", "--raw", "Q6_K")


def test_batches(each_way):
    make_cold(ggml.write("a", MODEL))
    options = "batches", "a", "Q2_K", "--batch", "2", *each_way.options
    assert each_way.json(*options)["bytes"] == MODEL["Q2_K"].raw.size
    answer = each_way.json(*options, "--as", "f16", "--window", "2")
    assert (answer["samples"], answer["bytes"]) == (2, 4 * 512 * 2)
