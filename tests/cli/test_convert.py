import io
import json
import resource
import struct
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from oracle import (
    FLOATS,
    damaged_npz,
    describe_array,
    flip,
    pack_f4,
    random_array,
    raw_safetensors,
    read_numpy,
    read_safetensors,
    save_typed,
    tree,
)
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from spec import is_summed, read_ltz

pytestmark = pytest.mark.usefixtures("here")

NUMBERS = ["?", "u1", "i2", "f8", "i1", "f2", "u4", "c8", "u2", "i8", "f4", "i4", "u8"]
MIXED = {code: random_array(code, (3, 7), seed) for seed, code in enumerate(NUMBERS)} | {
    "scalar": np.array(1.5),
    "empty": np.zeros((0, 4), "f4"),
    'a/"é"\\\n': np.asfortranarray(random_array(">f4", (5, 6, 7))),
}
LAYERS = {f"h.{i}.w": random_array("f4", (250,), i) for i in range(5)}


def described(arrays):
    return {name: describe_array(array) for name, array in arrays.items()}


def npy_bytes(array):
    out = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that old versions of numpy cannot read it
        np.save(out, array)
    return out.getvalue()


def metadata(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


def load_sharded(folder):
    """As transformers does: each file that the index names, whole."""
    index = json.loads((folder / "model.safetensors.index.json").read_text())
    loaded = {}
    for file in sorted(set(index["weight_map"].values())):
        shard = load_file(folder / file)
        assert set(shard) == {name for name, f in index["weight_map"].items() if f == file}
        assert metadata(folder / file) == {"format": "pt"}
        loaded |= shard
    assert index["metadata"] == {"total_size": sum(a.nbytes for a in loaded.values())}
    return loaded


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        *((code, (3, 5)) for code in [*NUMBERS, "c16", "S5", "U3", ">U3", "V7", "M8[ns]", "m8[D]"]),
        *(("f4", shape) for shape in [(), (0,), (7,), (10**12, 0), (1,) * 32, (1100, 1000)]),
        *(("u1", (1,) * rank + (last,)) for rank in (12, 13, 14) for last in (1, 10, 100)),
        ([("x", "<f4"), ("y", ">i2", (2, 3)), ("z", [("it's", "S2")])], (4,)),
        (np.dtype([("a", "u1"), ("b", "f8")], align=True), (4,)),
        ([("größe", "f4")], (4,)),
        ([("重さ", "f4"), ("größe", "u1")], (4,)),
        ([(f"field{i}", "u1") for i in range(4000)], (2,)),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_an_npy_is_what_numpy_writes(tool, dtype, shape):
    expected = npy_bytes(random_array(dtype, shape))
    Path("in.npy").write_bytes(expected)
    tool.ok("convert", "in.npy", "out.npy")
    assert Path("out.npy").read_bytes() == expected
    assert is_summed("out.npy")


def test_an_npy_comes_out_in_c_order_and_native_byte_order(tool):
    array = np.arange(60, dtype=">i4").reshape(3, 4, 5).T
    np.save("a.npy", array)
    tool.ok("convert", "a.npy", "a.npy")
    assert Path("a.npy").read_bytes() == npy_bytes(array.astype("=i4", order="C"))


@pytest.mark.parametrize("options", [[], ["--deflate"]])
def test_numpy_and_zipfile_read_an_npz(tool, options):
    more = {"text": np.array(["é", "abc"]), "long": np.arange(200_000) % 1000}
    np.savez("in.npz", **MIXED, **more)
    tool.ok("convert", "in.npz", "out.npz", *options)
    assert list(read_numpy("out.npz").items()) == list(described(MIXED | more).items())
    assert is_summed("out.npz")
    data = Path("out.npz").read_bytes()
    with zipfile.ZipFile("out.npz") as archive:
        assert archive.testzip() is None
        assert archive.read("text.npy") == npy_bytes(more["text"])
        for member in archive.infolist():
            start = member.header_offset + 30
            start += sum(struct.unpack_from("<2H", data, start - 4))
            assert member.compress_type == (zipfile.ZIP_DEFLATED if options else zipfile.ZIP_STORED)
            assert options or start % 64 == 0
    assert (len(data) < 500_000) == bool(options)


@pytest.mark.plain_build
def test_an_npz_of_more_members_than_plain_zip_counts(tool):
    header = {f"t{i}": ["U8", [1], [i, i + 1]] for i in range(65_600)}
    raw_safetensors("in", header, bytes(range(200)) * 328)
    tool.ok("convert", "in", "out.npz")
    with np.load("out.npz") as archive:
        assert archive.files == list(header)
        assert archive["t65599"] == [199]


def test_no_tensors_at_all(tool):
    save_file({}, "in.safetensors")
    tool.ok("convert", "in.safetensors", "out.npz")
    tool.ok("convert", "out.npz", "out.safetensors")
    assert read_numpy("out.npz") == read_safetensors("out.safetensors") == {}


def test_safetensors_reads_ours_and_every_tensor_is_aligned(tool):
    np.savez_compressed("in.npz", **MIXED)
    answer = tool.json("convert", "in.npz", "out.safetensors")
    assert (answer["path"], answer["saved"]) == ("out.safetensors", len(MIXED))
    assert answer["bytes"] == sum(a.nbytes for a in MIXED.values())
    assert read_safetensors("out.safetensors") == described(MIXED)
    data = Path("out.safetensors").read_bytes()
    assert int.from_bytes(data[:8], "little") + 8 == 4096
    for name, entry in json.loads(data[8:4096]).items():
        assert entry["data_offsets"][0] % MIXED[name].itemsize == 0


def test_dtypes_that_numpy_lacks_pass_through(tool):
    bits = {"F4": 4, "F6_E2M3": 6, "F8_E4M3": 8, "F8_E8M0": 8, "BF16": 16}
    save_typed("in", {name: (name, [3, 4], bytes(range(12 * n // 8))) for name, n in bits.items()})
    tool.ok("convert", "in", "out.safetensors")
    assert read_safetensors("out.safetensors") == read_safetensors("in")


@pytest.mark.parametrize("dtype", FLOATS)
def test_floats_are_cast_and_the_rest_left(tool, dtype):
    weights, steps = np.random.default_rng(0).normal(size=(40, 50)).astype("f4"), np.arange(9)
    np.savez("in.npz", w=weights.T, steps=steps)
    tool.ok("convert", "in.npz", "out.safetensors", "--as", dtype)
    cast = weights.T.astype(FLOATS[dtype]).view(f"u{np.dtype(FLOATS[dtype]).itemsize}")
    assert read_safetensors("out.safetensors") == {
        "w": (dtype, *describe_array(cast)[1:]),
        "steps": describe_array(steps),
    }


def test_narrow_floats_widen_for_numpy(tool):
    values = np.array([0.5, -6, 3, 0], "f4")
    save_typed("in", {"w": ("F4", [4], pack_f4(values))})
    assert "'w': numpy has no F4; cast it to F32 (--as F32)" in tool.error("convert", "in", "a.npy")
    tool.ok("convert", "in", "a.npy", "--as", "F32")
    assert Path("a.npy").read_bytes() == npy_bytes(values)


def test_only_and_raw(tool):
    save_file(LAYERS, "in")
    tool.ok("convert", "in", "two.npz", "--only", "h.0.*", "--only", "*.[3].w")
    assert read_numpy("two.npz") == described({k: LAYERS[k] for k in ("h.0.w", "h.3.w")})
    Path("raw").write_bytes(b"head" + LAYERS["h.1.w"].tobytes())
    assert tool.ok("convert", "raw", "a.npy", "--raw", "F32[-1,10]@4").startswith(
        "a.npy: saved 1 tensor, 1000 B, in "
    )
    assert Path("a.npy").read_bytes() == npy_bytes(LAYERS["h.1.w"].reshape(-1, 10))


def test_metadata_is_kept_or_its_loss_told(tool):
    notes = {"format": "pt", 'é"\\\n\x1b': "\0\U0001f600", "total_size": "mine", "": ""}
    save_file(LAYERS, "in", notes)
    tool.ok("convert", "in", "out.safetensors")
    assert metadata("out.safetensors") == notes
    done = tool.run("convert", "in", "out.npz")
    assert done.returncode == 0
    assert "out.npz: the metadata was left out" in done.stderr


def test_a_path_is_one_checkpoint_however_it_is_cut(tool):
    save_file(LAYERS, "in", {"format": "pt"})
    tool.ok("convert", "in", "out/")
    Path("out/config.json").write_text("{}")
    whole = tree("out")
    for size, count in [("2KB", 3), ("1999", 5), ("1", 5), ("3KiB", 2)]:
        tool.ok("convert", "out", "out", "--shard-size", size)
        files = [f"model-{i + 1:05}-of-{count:05}.safetensors" for i in range(count)]
        files.append("model.safetensors.index.json")
        assert set(tree("out")) == {"config.json", *files, *(f"{f}.ltsum" for f in files)}
        assert all(is_summed(f"out/{file}") for file in files)
        assert described(load_sharded(Path("out"))) == described(LAYERS)
        assert tool.hashes("out/model.safetensors") == described(LAYERS)
    tool.ok("convert", "out", "merged.safetensors")
    assert Path("merged.safetensors").read_bytes() == whole["model.safetensors"]
    tool.ok("convert", "out", "out", "--shard-size", "5kB")
    assert tree("out") == whole


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.safetensors"])
def test_a_packed_save_holds_the_plain_one(tool, name):
    np.save("in.npy", np.linspace(0, 1, 100_000, dtype="f4"))
    tool.ok("convert", "in.npy", f"{name}.ltz")
    assert set(tree()) == {"in.npy", f"{name}.ltz"}
    tool.ok("convert", f"{name}.ltz", name)
    assert read_ltz(f"{name}.ltz") == Path(name).read_bytes()


def test_what_a_save_does_to_the_old_file(tool):
    np.save("in.npy", np.arange(3))
    np.save("target.npy", np.arange(4))
    Path("target.npy").chmod(0o640)
    Path("a.npy").symlink_to("target.npy")
    tool.ok("convert", "in.npy", "a.npy")
    assert (len(np.load("a.npy")), len(np.load("target.npy"))) == (3, 4)
    assert Path("a.npy").lstat().st_mode == Path("target.npy").stat().st_mode
    tool.ok("convert", "target.npy", "a.npy", "--no-checksums")
    assert set(tree()) == {"in.npy", "a.npy", "target.npy"}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["a.pt"], "must end in .npy, .npz or .safetensors"),
        (["a.npy.zst"], "must end in .npy, .npz or .safetensors"),
        (["a.npy"], "an .npy holds one tensor, and there are 4; pick one (--only)"),
        (["a.npz", "--as", "BF16"], "tensor 'w': numpy has no BF16"),
        (["a.npz", "--shard-size", "1"], "only .safetensors can be saved in shards"),
        (["a.safetensors", "--deflate"], "only .npz can be deflated"),
        (["a.safetensors", "--only", "text"], "no strings, dates or records; save it as .npz"),
        (["new/", "--only", "z"], "tensor 'z': safetensors has no C128"),
        (["empty/", "--only", "_*"], "safetensors keeps that name for itself"),
        (["a.safetensors", "--only", "w", "--as", "F4"], "not be a whole number of bytes"),
        (["a.npz", "--only", "nothing"], "no tensor matches 'nothing'"),
        (["gone/a.npz"], "No such file or directory"),
    ],
)
def test_a_refusal_changes_nothing(tool, args, cause):
    np.savez("in.npz", w=np.ones(3), text=np.array(["a"]), z=np.array([1j]), __metadata__=[1])
    Path("empty").mkdir()
    for name in ("a.npy", "a.npz", "a.safetensors"):
        Path(name).write_text("old")
    before = tree()
    assert cause in tool.error("convert", "in.npz", *args)
    assert tree() == before


def test_damage_is_not_passed_on_unless_asked(tool, here):
    path = damaged_npz(here / "in.npz")
    assert "not written, as 1 tensor would be lost" in tool.error("convert", path, "a.npz")
    assert "tensor 'flipped'" in tool.error("convert", path, "a.npz", "--only", "[fg]*")
    assert set(tree()) == {"in.npz"}
    tool.ok("convert", path, "a.npy", "--only", "flipped", "--no-verify")
    assert (np.load("a.npy") == -1234.5).all()
    assert "has no checksums" in tool.error("verify", "a.npy")
    tool.ok("sum", "a.npy")
    flip("a.npy", -1)
    assert "damaged" in tool.error("convert", "a.npy", "b.npy")


@pytest.mark.parametrize(
    "args", [["a.npz"], ["a.npz", "--deflate"], ["a.ltz"], ["a.safetensors", "--shard-size=1"]]
)
@pytest.mark.parametrize("size", [100_000, 5_000_000])
def test_a_limit_on_file_size_leaves_the_old_content(tool, args, size):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    save_file(LAYERS, "old")
    save_file({"a": np.ones(3), "b": random_array("u1", (size,))}, "new")
    tool.ok("convert", "old", *args)
    before = tree()
    message = tool.error("convert", "new", *args, "--force", preexec_fn=limit)
    assert f"{args[0]}: not written: " in message and "File too large" in message
    assert tree() == before


def test_control_characters_stay_escaped(tool):
    save_file({"w\x1b[2J": np.ones(3)}, "in", {"a": "b"})
    done = tool.run("convert", "in", "a\x1b[2J.npz")
    assert done.stdout.startswith("a\\x1b[2J.npz: saved")
    assert done.stderr.startswith("tensor-inspect: a\\x1b[2J.npz: the metadata")
    message = tool.error("convert", "in", "a\n.npy", "--as", "bf16")
    assert "a\\x0a.npy: not written: tensor 'w\\x1b[2J'" in message
    assert tool.json("convert", "in", "a\x1b.safetensors")["path"] == "a\x1b.safetensors"
    assert tool.json("convert", "in", b"a\xff.safetensors")["path"] == "a\\xff.safetensors"


@pytest.mark.parametrize(
    ("out", "kind"), [("b.NPZ.ltz", "npz"), ("b.Npy.LTZ", "npy"), ("b.NPZ.x.LTZ", "safetensors")]
)
def test_the_case_of_an_ending_changes_neither_format_nor_warning(tool, out, kind):
    save_file({"x": np.ones(3)}, "in", {"note": "kept"})
    warned = "the metadata was left out" in tool.run("convert", "in", out).stderr
    answer = tool.json("ls", out)
    assert answer["format"] == kind
    assert ("note" in answer["metadata"]) == (kind == "safetensors") != warned


def test_a_name_with_a_scheme_is_not_taken_for_a_local_folder(tool):
    save_file({"x": np.ones(3)}, "in")
    Path("x:").mkdir()
    assert tool.error("convert", "in", "x://out/").startswith("tensor-inspect: x://out/: ")
    assert not list(Path("x:").iterdir())
    assert tool.error("ls", "y://host/model").startswith("tensor-inspect: y://host/model: ")
