import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from oracle import damaged_npz, describe_array, flip, random_array, tree
from safetensors.numpy import save_file
from spec import is_summed, ltsum

pytestmark = pytest.mark.usefixtures("here")

ARRAY = random_array("f4", (100, 100))
ADVICE = "run 'tensor-inspect sum' on it, or delete a.npy.ltsum"


@pytest.fixture
def summed(tool, here):
    """The bytes of a.npy, which has blocks of 1 KiB."""
    np.save("a.npy", ARRAY)
    assert tool.ok("sum", "a.npy") == "a.npy: summed 39.2 KiB into a.npy.ltsum\n"
    return Path("a.npy").read_bytes()


def faults(tool, *args):
    answer = tool.json("verify", *args, status=1)
    assert answer["ok"] is False
    return [(f["path"], f["tensor"]) for f in answer["faults"]]


def kinds(answer):
    return {f["path"]: f["checksums"] for f in answer["files"]}


@pytest.mark.parametrize("size", [0, 1, 16, 1024, 1025, 2 << 20, (2 << 20) + 1, 9_000_001])
def test_a_checksum_file_is_as_specified(tool, size):
    data = np.random.default_rng(size).bytes(size)
    Path("a").write_bytes(data)
    answer = tool.json("sum", "a", "--raw", "U8")
    assert tree() == {"a": data, "a.ltsum": ltsum(data)}
    sizes = {"bytes_read": size, "bytes_written": len(ltsum(data))}
    assert answer.pop("seconds") > 0
    file = {"path": "a", "checksums": "ltsum", **sizes}
    assert answer == {"ok": True, "files": [file], "faults": [], **sizes}
    assert kinds(tool.json("verify", "a", "--raw", "U8")) == {"a": "ltsum"}


@pytest.mark.parametrize("block", [16, 4096, 65536])
@pytest.mark.parametrize("version", [1, 2])
def test_any_size_of_block_is_read(tool, summed, block, version):
    Path("a.npy.ltsum").write_bytes(ltsum(summed, block, version=version))
    assert tool.ok("verify", "a.npy") == "a.npy: ok, 39.2 KiB match their ltsum checksums\n"
    flip("a.npy", 5000)
    assert f"at offset {5000 // block * block} do not" in tool.error("verify", "a.npy")


def test_damage_is_named_by_every_command(tool, summed):
    flip("a.npy", 20_500, 6)
    for command in ["verify"], ["hash"], ["load"], ["stats"], ["show", "--all"], ["batches"]:
        message = tool.error(*command, "a.npy")
        assert "a.npy: tensor 'data': damaged: the 1024 bytes at offset 20480 do not" in message
        assert ADVICE in message
        if command != ["verify"]:
            tool.ok(*command, "a.npy", "--no-verify")
    assert faults(tool, "a.npy") == [("a.npy", "data")]
    tool.ok("ls", "a.npy")
    tool.ok("show", "a.npy", "[0]")
    assert "damaged" in tool.error("show", "a.npy", "[51, 0]")
    tool.ok("sum", "a.npy")
    tool.ok("verify", "a.npy")


@pytest.mark.parametrize("other", [ARRAY[::-1], ARRAY[:50, ::-1], np.tile(ARRAY, 2)])
def test_a_rewrite_by_numpy_is_not_called_damage(tool, summed, other):
    np.save("a.npy", other)
    assert tool.hashes("a.npy") == {"data": describe_array(other)}
    assert "another program has replaced the file" in tool.error("verify", "a.npy")
    tool.ok("sum", "a.npy")
    tool.ok("verify", "a.npy")


def test_truncation_and_zeros_are_not_called_a_rewrite(tool, summed):
    os.truncate("a.npy", 3000)
    assert "truncated: it has 3000 bytes, and its checksums cover 40128" in tool.refusal("a.npy")
    os.truncate("a.npy", len(summed))
    assert "damaged: " in tool.refusal("a.npy")


def test_a_bad_checksum_file_is_never_passed_over(tool, summed):
    good = ltsum(summed)
    bad = [b"", good[:-1], good + b"\0", good[:40] + bytes(8) + good[48:], ltsum(summed, 1000)]
    for image in [*bad, ltsum(summed, growing=3), ltsum(summed, version=0)]:
        Path("a.npy.ltsum").write_bytes(image)
        assert "its checksum file is damaged" in tool.refusal("a.npy")
    Path("a.npy.ltsum").write_bytes(ltsum(summed, version=4)[:12] + bytes(20))
    assert "too new: it is of version 4, and this library reads up to" in tool.refusal("a.npy")
    tool.ok("hash", "a.npy", "--no-verify")
    tool.ok("sum", "a.npy")
    assert is_summed("a.npy")
    assert "a checksum file; open the file that it lies beside" in tool.refusal("a.npy.ltsum")


def test_only_a_growing_file_may_be_longer(tool, summed):
    Path("a.npy").write_bytes(summed + b"rows that were not committed")
    assert "it has 40156 bytes, and its checksums cover 40128" in tool.refusal("a.npy")
    Path("a.npy.ltsum").write_bytes(ltsum(summed, growing=1))
    assert tool.hashes("a.npy") == {"data": describe_array(ARRAY)}


@pytest.mark.parametrize(
    ("left", "settled", "kind"),
    [
        ({"sums": "right"}, "wrong", "ltsum"),
        ({"sums": "none"}, "wrong", None),
        ({"sums": "wrong", "data": "none"}, "right", "ltsum"),
        ({"sums": "wrong and growing"}, "right", "ltsum"),
    ],
)
def test_the_rule_for_pending_checksums(tool, summed, left, settled, kind):
    images = {"right": ltsum(summed), "wrong": ltsum(summed[::-1]), "none": b""}
    images["wrong and growing"] = ltsum(summed[::-1], growing=1)
    Path(".a.npy.ltsave").mkdir()
    for name, image in left.items():
        Path(".a.npy.ltsave", name).write_bytes(images[image])
    Path("a.npy.ltsum").write_bytes(images[settled])
    assert kinds(tool.json("verify", ".", status=not kind)) == {"./a.npy": kind}
    tool.ok("sum", "a.npy")
    assert tree() == {"a.npy": summed, "a.npy.ltsum": images["right"]}


def test_a_link_leads_to_its_targets_checksums(tool, summed):
    Path("link.npy").symlink_to("a.npy")
    flip("a.npy", -1)
    assert faults(tool, "link.npy") == [("link.npy", "data")]


def test_a_folder(tool):
    save_file(dict.fromkeys(("a", "b", "c", "d"), ARRAY), "in")
    tool.ok("convert", "in", "m/", "--shard-size", "80KB", "--no-checksums")
    Path("m/vae").mkdir()
    Path("m/config.json").write_text("{}")
    np.savez("m/vae/extra.npz", x=ARRAY)
    one, two = (f"m/model-0000{i}-of-00002.safetensors" for i in (1, 2))
    model = [one, two, "m/model.safetensors.index.json"]
    answer = tool.json("verify", "m", status=1)
    assert kinds(answer) == dict.fromkeys(model) | {"m/vae/extra.npz": "zip"}
    assert faults(tool, "m") == [(one, None), (two, None)]
    assert f"{one}: not checked: it is readable, but has no" in tool.error("verify", one)

    assert set(kinds(tool.json("sum", model[2]))) == set(model)
    everything = dict.fromkeys([*model, "m/vae/extra.npz"], "ltsum")
    assert kinds(tool.json("sum", "m")) == kinds(tool.json("verify", "m")) == everything
    assert all(map(is_summed, everything))
    assert not Path("m/config.json.ltsum").exists()

    shutil.copytree("m", "gap")
    Path("gap", Path(two).name).unlink()
    assert f"the shard {Path(two).name} is missing" in tool.error("verify", "gap")
    flip(one, -1)
    flip(two, 4096 + 40_000)
    assert sorted(faults(tool, "m")) == [(one, "b"), (two, "c"), (two, "d")]
    assert set(tool.hashes("m", status=1)) == {"a"}


def test_patterns_pass_over_checksum_files(tool, summed):
    assert tool.json("batches", "a.*")["samples"] == 100


def test_an_npz_has_checksums_of_its_own(tool, here):
    damaged_npz(here / "a.npz")
    assert faults(tool, "a.npz") == [("a.npz", "flipped")]


@pytest.mark.parametrize("command", ["sum", "verify"])
def test_nothing_to_check_is_a_fault(tool, command):
    Path("notes.txt").write_text("Not tensors.")
    assert "no shard index and no tensor file" in tool.error(command, ".")
    assert "not an npy, npz" in tool.error(command, "notes.txt")
    [fault] = tool.json(command, "gone", status=1)["faults"]
    assert fault == {"path": "gone", "tensor": None, "error": "gone: No such file or directory"}
    assert set(tree()) == {"notes.txt"}


def test_control_characters_stay_escaped(tool):
    path, shown = "a\x1b[2J\n", "a\\x1b[2J\\x0a"
    save_file({"w\x1b": ARRAY}, path)
    assert tool.ok("sum", path).endswith(f" into {shown}.ltsum\n")
    assert tool.ok("verify", path).startswith(f"{shown}: ok")
    flip(path, 20_000)
    message = tool.error("verify", path)
    assert f"{shown}: tensor 'w\\x1b': damaged" in message and message[:-1].isprintable()
    assert faults(tool, path) == [(path, "w\x1b")]
