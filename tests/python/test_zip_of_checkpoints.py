"""ZIP archives whose members are tensor files, as zipfile writes them."""

import io
import json
import zipfile
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import same
from cli.conftest import tool  # noqa: F401

STORED, DEFLATED = zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED
ARRAYS = {
    "fc.weight": np.arange(60_000, dtype="f4").reshape(200, 300),
    "fc.bias": np.arange(201, dtype="i2") - 7,
}
each_method = pytest.mark.parametrize("method", [STORED, DEFLATED], ids=["stored", "deflated"])


def zipped(members, method=STORED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def write(members, method=STORED):
    Path("a.zip").write_bytes(zipped(members, method))
    return "a.zip"


def saved(torch, state, **options):
    torch.save(state, out := io.BytesIO(), **options)
    return out.getvalue()


def content(kind, torch):
    out = io.BytesIO()
    tensors = {name: torch.from_numpy(array) for name, array in ARRAYS.items()}
    if kind in ("torch", "legacy"):
        return saved(torch, tensors, _use_new_zipfile_serialization=kind == "torch")
    if kind == "no crc":
        torch.serialization.set_crc32_options(False)
        try:
            return saved(torch, tensors)
        finally:
            torch.serialization.set_crc32_options(True)
    if kind == "safetensors":
        return safetensors.numpy.save(ARRAYS)
    if kind == "gguf":
        writer = pytest.importorskip("gguf").GGUFWriter("w.gguf", "llama")
        for name, array in ARRAYS.items():
            writer.add_tensor(name, array)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return Path("w.gguf").read_bytes()
    (np.savez if kind == "npz" else np.savez_compressed)(out, **ARRAYS)
    return out.getvalue()


PLAIN_KINDS = ["torch", "legacy", "no crc", "safetensors", "gguf", "npz"]
KINDS = [*PLAIN_KINDS, "deflated npz"]


def under(prefix, arrays=ARRAYS):
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def holds(path, wanted):
    same(lazytensor.load(path), wanted)


def flipped(data):
    at = data.index(ARRAYS["fc.weight"][100].tobytes())
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


@each_method
@pytest.mark.parametrize("kind", KINDS)
def test_one_checkpoint_keeps_its_names(torch, tool, kind, method):  # noqa: F811
    members = {
        "run/": b"",
        "run/README.md": b"# A model",
        "run/weights": content(kind, torch),
        "run/notes.docx": zipped({"word/document.xml": b"<a/>"}),
        "run/._weights.pt": b"\0\5\x16\7" + bytes(99),
        "run/.DS_Store": b"\0\0\0\1Bud1",
        "__MACOSX/run/._weights.pt": b"\0\5\x16\7" + bytes(99),
    }
    holds(write(members, method), ARRAYS)
    file = lazytensor.open("a.zip")
    assert file.format == "zip"
    same(file["fc.weight"][5:90, ::7].load(), ARRAYS["fc.weight"][5:90, ::7])
    tool.ok("verify", "a.zip")
    tool.ok("convert", "a.zip", "b.safetensors")
    holds("b.safetensors", ARRAYS)


@each_method
def test_several_are_named_by_their_paths(torch, method):
    members = {
        "top/policy.pth": content("torch", torch),
        "top/policy.optimizer.pth": saved(torch, {"step": torch.ones(1), "lr": 0.5}),
        "top/sub/m.npz": content("npz", torch),
        "top/sub/m.gguf": content("gguf", torch),
    }
    wanted = under("policy") | under("sub/m.npz") | under("sub/m.gguf")
    holds(write(members, method), wanted | {"policy.optimizer/step": np.ones(1, "f4")})
    assert lazytensor.open("a.zip").metadata["policy.optimizer/lr"] == 0.5


def test_arrays_beside_a_checkpoint(torch):
    np.save(out := io.BytesIO(), np.arange(3))
    write({"d/x.npy": out.getvalue(), "d/m.pt": content("torch", torch)})
    holds("a.zip", under("d/m") | {"d/x": np.arange(3)})
    holds(write({"x.npy": out.getvalue(), "m.h5": b"\x89HDF" + bytes(9)}), {"x": np.arange(3)})
    assert lazytensor.open("a.zip").format == "npz"


def test_a_deflated_checkpoint_is_decoded_once_to_open(torch):
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    rng = np.random.default_rng(0)
    arrays = {str(i): rng.integers(0, 256, 300_001, "u1") for i in range(30)}
    # Data can look like a member's header.
    arrays["3"][:4] = list(b"PK\3\4")
    state = {name: torch.from_numpy(array) for name, array in arrays.items()}
    size = Path(write({"m.pt": saved(torch, state)}, DEFLATED)).stat().st_size
    lazytensor.open("a.zip")
    before = bytes_read()
    lazytensor.open("a.zip")
    assert bytes_read() - before < 1.3 * size
    holds("a.zip", arrays)


def test_a_stored_member_maps(torch):
    write({"m.pt": content("torch", torch)})
    same(lazytensor.open("a.zip")["fc.weight"].map(), ARRAYS["fc.weight"])


@each_method
def test_one_checkpoint_keeps_its_nesting_and_ties(torch, method):
    tied = torch.arange(4.0)
    write({"m.pt": saved(torch, {"epoch": 3, "w": [tied, tied]})}, method)
    state = {"epoch": 0, "w": [torch.zeros(4), torch.zeros(4)]}
    lazytensor.load_into("a.zip", state)
    assert state["epoch"] == 3
    assert torch.equal(state["w"][1], tied)
    got = lazytensor.load("a.zip", "torch")
    assert got["w.0"].data_ptr() == got["w.1"].data_ptr()


@each_method
@pytest.mark.parametrize("kind", PLAIN_KINDS)
def test_damage_to_the_archive_costs_its_member(torch, tool, kind, method):  # noqa: F811
    members = {"a.bin": content(kind, torch), "b.safetensors": content("safetensors", torch)}
    # Level 0 keeps the bytes, so that only a CRC can tell.
    with zipfile.ZipFile(out := io.BytesIO(), "w", method, compresslevel=0) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    Path("a.zip").write_bytes(flipped(out.getvalue()))
    file = lazytensor.open("a.zip")
    with pytest.raises(ValueError, match=r"a\.zip.*a/fc\.weight.*CRC-32"):
        file["a/fc.weight"].load()
    with pytest.raises(ValueError, match="CRC-32"):
        lazytensor.load("a.zip")
    same(file["b/fc.weight"].load(), ARRAYS["fc.weight"])
    assert "CRC-32" in tool.error("verify", "a.zip")
    unchecked = lazytensor.load("a.zip", verify=False)["a/fc.weight"]
    assert (unchecked != ARRAYS["fc.weight"]).sum() == 1


@each_method
@pytest.mark.parametrize("kind", ["torch", "npz"])
def test_damage_from_before_it_was_zipped(torch, tool, kind, method):  # noqa: F811
    write({"a.bin": flipped(content(kind, torch))}, method)
    with pytest.raises(ValueError, match="CRC-32"):
        lazytensor.load("a.zip")
    assert "CRC-32" in tool.error("verify", "a.zip")


def test_a_damaged_header_fails_its_tensors():
    data = zipped({"m.safetensors": safetensors.numpy.save(ARRAYS)})
    Path("a.zip").write_bytes(data.replace(b'"F32"', b'"I32"'))
    with pytest.raises(ValueError, match="CRC-32"):
        lazytensor.load("a.zip")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("tf.h5", b"\x89HDF\r\n\x1a\n" + bytes(99), "an HDF5 file"),
        ("cut.safetensors", safetensors.numpy.save(ARRAYS)[:999], "truncated"),
        ("lfs.pt", b"version https://git-lfs.github.com/spec/v1", "a Git LFS pointer"),
        ("x/y/data.pkl", b"\x80\2}q\0." + bytes(9), "extracted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_understood_costs_only_itself(tool, name, data, cause):  # noqa: F811
    write({name: data, "m.safetensors": safetensors.numpy.save(ARRAYS)})
    listing = tool.json("ls", "a.zip")
    assert {t["name"] for t in listing["tensors"]} == set(under("m"))
    (failure,) = listing["unreadable"]
    assert failure["error"].startswith(f"a.zip: member '{name}': ")
    assert cause in failure["error"]
    assert f"member '{name}': " in tool.refusal(write({name: data}))


def test_nesting_is_limited(torch, tool):  # noqa: F811
    agent = zipped({"policy.pth": content("torch", torch), "q.pth": content("legacy", torch)})
    for method in STORED, DEFLATED:
        holds(write({"agent.zip": agent}, method), under("policy") | under("q"))
    assert "deeper than the limit of 2" in tool.refusal(write({"b": zipped({"c": agent})}))
    twice = zipped({"m.pt": content("torch", torch)}, DEFLATED)
    holds(write({"b.zip": twice}), ARRAYS)
    assert "compressed too" in tool.refusal(write({"b.zip": twice}, DEFLATED))


def test_names_do_not_multiply_a_long_path(tool):  # noqa: F811
    many = safetensors.numpy.save({str(i): np.zeros(0) for i in range(3000)})
    write({"x" * 60_000: many, "b": many}, DEFLATED)
    assert "over the limit" in tool.refusal("a.zip")


SHARDS = {
    f"model-0000{i + 1}-of-00002.safetensors": safetensors.numpy.save({name: ARRAYS[name]})
    for i, name in enumerate(ARRAYS)
}


@each_method
def test_a_model_folder(torch, method):
    others = {"config.json": b"{}", "optimizer.pt": saved(torch, {"a": torch.ones(1)})}
    others |= {"pytorch_model.bin": content("torch", torch), "tf_model.h5": b"\x89HDF" + bytes(9)}
    holds(write(under("bert", SHARDS | others), method), ARRAYS)
    pipeline = under("sd/unet", SHARDS | others) | under("sd/vae", others)
    holds(write(pipeline, method), under("unet") | under("vae"))


@pytest.mark.parametrize("shard", SHARDS)
def test_a_missing_shard(tool, shard):  # noqa: F811
    assert "only 1 of its model's 2 shards" in tool.refusal(write({shard: SHARDS[shard]}))


def test_scales_are_not_dropped(torch):
    codes = torch.tensor([[1.0, 2.0]]).to(torch.float8_e4m3fn)
    data = saved(torch, {"fc.weight": codes, "fc.weight_scale": torch.tensor([0.25])})
    got = lazytensor.load(write({"m.pt": data}), dtype="F32")
    assert got["fc.weight"].tolist() == [[0.25, 0.5]]
    config = json.dumps({"quantization_config": {"quant_method": "other"}})
    with pytest.raises(ValueError, match="unzip it first"):
        lazytensor.load(write({"m.pt": data, "config.json": config}), dtype="F32")
