import filecmp
import json
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from oracle import FLOATS, describe_array, flip, random_array, read_safetensors, save_typed, tree
from safetensors.numpy import save_file
from spec import is_summed, ltz, ltz_index, read_ltz, zstd_frame

pytestmark = pytest.mark.usefixtures("here")

WEIGHTS = np.random.default_rng(0).normal(0, 0.02, (300, 1000)).astype("f4")
MODEL = {"a": WEIGHTS, "b": np.arange(5000), "c": -WEIGHTS}
EXPECTED = {name: describe_array(array) for name, array in MODEL.items()}


@pytest.fixture
def plain(here):
    save_file(MODEL, "m.safetensors", {"format": "pt"})
    return Path("m.safetensors").read_bytes()


def test_a_packed_file_is_as_specified(tool):
    arrays = {name: WEIGHTS[:150].astype(dtype) for name, dtype in FLOATS.items()}
    arrays |= {"U8": np.ones(3, "u1"), "C64": WEIGHTS[:20].view("c8"), "I64": np.arange(9000)}
    arrays |= {"I16": np.arange(700, dtype="i2"), "BOOL": np.ones(1, "?")}
    save_typed("a", {name: (name, a.shape, a.tobytes()) for name, a in arrays.items()})
    answer = tool.json("pack", "a", "a.ltz")
    original, packed = Path("a").read_bytes(), Path("a.ltz").read_bytes()
    assert (answer["bytes_read"], answer["bytes_written"]) == (len(original), len(packed))
    assert read_ltz("a.ltz") == original
    entries = ltz_index(packed)
    methods = {(e.width, e.rotated) for e in entries if e.coded}
    assert methods >= {(1, 0), (2, 0), (2, 1), (4, 1), (8, 0), (8, 1)}
    assert any(e.bias for e in entries) and any(e.size % e.width for e in entries)

    assert tool.hashes("a.ltz") == read_safetensors("a")
    assert tool.ok("unpack", "a.ltz", "b").startswith("b: unpacked ")
    tool.ok("pack", "a.ltz", "again.ltz", "--engine", "threads", "--keep-cached")
    assert tree() == {"a": original, "b": original, "a.ltz": packed, "again.ltz": packed}


def test_what_the_specification_allows_is_read(tool):
    words = np.arange(0, 1 << 32, 1 << 22, dtype="<u8")
    stored = ((words + (0xEF << 16)) % (1 << 32) * 0x1_0000_0001 >> 31).astype("<u4")
    planes = [plane.tobytes() for plane in stored.view("u1").reshape(-1, 4).T]
    mixed = zstd_frame(planes[0]) + zstd_frame(planes[1], False, False) + planes[2] + planes[3]
    chunks = [(1, 8, 1, 7, 0, b"x"), (4099, 4, 1, 0xEF, 0b11, mixed + b"end")]
    Path("a.ltz").write_bytes(ltz(chunks))
    tool.ok("unpack", "a.ltz", "a")
    assert Path("a").read_bytes() == b"x" + words.astype("<u4").tobytes() + b"end"


@pytest.mark.parametrize(
    "chunk",
    [
        (0, 1, 0, 0, 0, b""),
        (262145, 1, 0, 0, 0, bytes(262145)),
        (3, 3, 0, 0, 0, b"abc"),
        (3, 1, 1, 0, 0, b"abc"),
        (3, 2, 0, 1, 0, b"abc"),
        (3, 2, 0, 0, 4, b"abc"),
        (4, 2, 0, 0, 0, b"abc"),
        (99, 1, 0, 0, 1, zstd_frame(bytes(98))),
        (99, 1, 0, 0, 1, zstd_frame(bytes(99)) + b"x"),
    ],
    ids=lambda chunk: str(chunk[:5]),
)
def test_what_it_forbids_is_refused(tool, chunk):
    Path("a.ltz").write_bytes(ltz([chunk]))
    assert "corrupt: " in tool.error("unpack", "a.ltz", "a")
    assert set(tree()) == {"a.ltz"}


@pytest.mark.parametrize("size", [0, 1, 1_000_000])
def test_noise_hardly_grows(tool, size):
    data = random_array("u1", (size,)).tobytes()
    Path("a").write_bytes(data)
    tool.ok("pack", "a", "a.ltz", "--raw", "U8")
    assert Path("a.ltz").stat().st_size == size + 40 + 20 * -(-size // 262144)
    tool.ok("unpack", "a.ltz", "b")
    assert Path("b").read_bytes() == read_ltz("a.ltz") == data


def test_a_packed_file_reads_like_the_original(tool, plain):
    tool.ok("pack", "m.safetensors", "p.safetensors.ltz")
    for command, *rest in ["ls"], ["stats"], ["show", "c[60:70, ::333]"]:
        original = tool.json(command, "m.safetensors", *rest)
        assert tool.json(command, "p.safetensors.ltz", *rest) == original
    assert tool.json("batches", "p.*", "a", "--batch", "7")["bytes"] == WEIGHTS.nbytes
    assert tool.hashes("p.safetensors") == EXPECTED
    assert "has checksums of its own" in tool.ok("sum", "p.safetensors.ltz")
    assert "match their ltz checksums" in tool.ok("verify", "p.safetensors.ltz")


def test_damage_spoils_only_its_chunk(tool, plain):
    tool.ok("pack", "m.safetensors", "a.ltz")
    flip("a.ltz", -1000)
    [fault] = tool.json("verify", "a.ltz", status=1)["faults"]
    assert fault["tensor"] == "c" and "packed bytes at offset" in fault["error"]
    assert set(tool.hashes("a.ltz", "--no-verify", status=1)) == {"a", "b"}
    tool.ok("show", "a.ltz", "c[0]")
    assert "m.safetensors: not written" in tool.error("unpack", "a.ltz", "m.safetensors")
    assert Path("m.safetensors").read_bytes() == plain


def test_the_ends_of_a_packed_file(tool, plain):
    tool.ok("pack", "m.safetensors", "a.ltz")
    packed = Path("a.ltz").read_bytes()
    for offset in (12, -30, -24, -16, -1):
        flip("a.ltz", offset)
        assert "damaged" in tool.refusal("a.ltz")
        flip("a.ltz", offset)
    Path("a.ltz").write_bytes(packed[:-1])
    assert "truncated" in tool.refusal("a.ltz")
    Path("a.ltz").write_bytes(packed[:8] + struct.pack("<I", 2) + b"anything at all")
    assert "version 2 of the .ltz format, and this library reads up to" in tool.refusal("a.ltz")


def test_checksum_files_are_checked_and_kept_true(tool, plain):
    tool.ok("sum", "m.safetensors")
    flip("m.safetensors", -1)
    assert "damaged" in tool.error("pack", "m.safetensors", "a.ltz")
    assert "damaged" in tool.error("pack", "m.safetensors", "a.ltz", "--no-verify")
    Path("other.safetensors").write_bytes(Path("m.safetensors").read_bytes())
    tool.ok("pack", "other.safetensors", "a.ltz")
    tool.ok("unpack", "a.ltz", "m.safetensors")
    assert is_summed("m.safetensors")


def test_a_folder(tool, plain):
    tool.ok("convert", "m.safetensors", "m/", "--shard-size", "1.5MB")
    Path("m/vae/empty").mkdir(parents=True)
    Path("m/config.json").write_text("{}")
    Path("m/.gitattributes").touch()
    Path("m/vae/linked.safetensors").symlink_to("../../m.safetensors")
    Path("m/vae/kept.safetensors.zst").write_bytes(zstd_frame(plain))
    original = tree("m")
    tool.ok("pack", "m", "packed/")
    renamed = {re.sub(r"(?<=safetensors)(?=$|\.index)", ".ltz", name) for name in original}
    assert set(tree("packed")) == renamed
    assert tool.hashes("packed/model.safetensors.index.json") == EXPECTED
    assert tool.hashes("packed/model.safetensors") == EXPECTED
    assert tool.hashes("packed") == tool.hashes("packed/vae/linked.safetensors") == EXPECTED
    tool.ok("verify", "packed")

    Path("back").mkdir()
    tool.ok("unpack", "packed/", "back")
    assert tree("back") == original
    assert "it exists" in tool.error("unpack", "packed", "back")
    Path("packed/vae/linked.safetensors").touch()
    assert "both packed and not" in tool.error("unpack", "packed", "other")
    assert {p.name for p in Path().iterdir()} == {"m.safetensors", "m", "packed", "back"}


def test_a_packed_save_in_shards_unpacks_to_a_plain_one(tool, plain):
    Path("packed").mkdir()
    tool.ok("convert", "m.safetensors", "packed/model.safetensors.ltz", "--shard-size", "1.5MB")
    index = json.loads(Path("packed/model.safetensors.ltz.index.json").read_text())
    assert all(Path(f"packed/{file}.ltz").exists() for file in index["weight_map"].values())
    assert tool.hashes("packed") == tool.hashes("packed/model.safetensors.ltz") == EXPECTED
    tool.ok("unpack", "packed", "back")
    tool.ok("convert", "m.safetensors", "plain/", "--shard-size", "1.5MB")
    assert tree("back") == {k: v for k, v in tree("plain").items() if "safetensors.ltsum" not in k}


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["pack", "notes.txt", "a.ltz"], "not an npy, npz"),
        (["pack", "gone", "a.ltz"], "No such file"),
        (["pack", "m/model.safetensors.index.json", "a.ltz"], "pack their folder"),
        (["pack", "in.npz", "m"], "must end in .ltz"),
        (["pack", "in.npz", "folder.ltz"], "a folder, where a file is to go"),
        (["pack", "m", "notes.txt"], "it exists"),
        (["pack", "m", "new", "--raw", "U8"], "a raw layout is for a file"),
        (["unpack", "in.npz", "a"], "neither an .ltz nor a .zst file"),
    ],
)
def test_a_refusal_changes_nothing(tool, args, cause):
    np.savez("in.npz", a=[1], b=[2])
    tool.ok("convert", "in.npz", "m/", "--shard-size", "1")
    Path("notes.txt").write_text("Not tensors.")
    Path("folder.ltz").mkdir()
    before = tree()
    assert cause in tool.error(*args)
    assert tree() == before


@pytest.mark.parametrize("checksum", [False, True])
@pytest.mark.parametrize("sized", [False, True])
def test_zstd_files_open(tool, plain, checksum, sized):
    skippable = struct.pack("<2I", 0x184D2A50, 3) + b"abc"
    frames = [zstd_frame(part, checksum, sized) for part in (plain[:5], plain[5:])]
    Path("z.safetensors.zst").write_bytes(skippable + skippable.join(frames))
    assert tool.hashes("z.safetensors.zst") == tool.hashes("z.safetensors") == EXPECTED
    assert tool.json("show", "z.safetensors.zst", "c[299]")["values"] == MODEL["c"][299].tolist()
    assert tool.json("batches", "*.zst", "a")["bytes"] == WEIGHTS.nbytes
    [file] = tool.json("verify", "z.safetensors.zst", status=not checksum)["files"]
    assert file["checksums"] == ("zstd" if checksum else None)
    tool.ok("unpack", "z.safetensors.zst", "back")
    tool.ok("pack", "z.safetensors.zst", "a.ltz")
    assert Path("back").read_bytes() == read_ltz("a.ltz") == plain


def test_bad_zstd_files(tool, plain):
    frame = zstd_frame(plain)
    Path("a.zst").write_bytes(frame)
    flip("a.zst", -1)
    assert tool.hashes("a.zst", status=1) == {}
    assert "corrupt zstd data" in tool.error("show", "a.zst", "b[0]")
    assert "corrupt zstd data" in tool.error("unpack", "a.zst", "a")
    assert tool.hashes("a.zst", "--no-verify", "--only", "b") == {"b": EXPECTED["b"]}
    for data, cause in [(frame[:-9], "truncated"), (zstd_frame(frame), "compressed twice")]:
        Path("a.zst").write_bytes(data)
        assert cause in tool.refusal("a.zst")


def test_control_characters_stay_escaped(tool, plain):
    assert tool.ok("pack", "m.safetensors", "a\x1b.ltz").startswith("a\\x1b.ltz: packed 2.3 MiB")
    flip("a\x1b.ltz", -1000)
    assert "b\\x0a: not written: a\\x1b.ltz: " in tool.error("unpack", "a\x1b.ltz", "b\n")


@pytest.mark.plain_build
def test_a_real_model(tool, download):
    path = download("google-bert/bert-base-uncased")
    answer = tool.json("pack", path, "a.ltz")
    assert answer["bytes_written"] == Path("a.ltz").stat().st_size < 0.835 * path.stat().st_size
    tool.ok("unpack", "a.ltz", "a")
    assert filecmp.cmp("a", path, shallow=False)
