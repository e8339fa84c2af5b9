"""Commands that could lose or hide data, and must not."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from oracle import describe_array, flip, random_array, tree
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("here")

OLD = {f"t{i}": random_array("f4", (1000 + i,)) for i in range(4)}
NEW = {name: array[::-1].copy() for name, array in OLD.items()}
SHARD = "model-00002-of-00002.safetensors"


def described(arrays):
    return {name: describe_array(array) for name, array in arrays.items()}


@pytest.fixture(autouse=True)
def sharded(tool, here):
    save_file(OLD, "old")
    save_file(NEW, "new")
    tool.ok("convert", "old", "m/", "--shard-size", "8100")


@pytest.mark.parametrize("out", ["m", "m/model.safetensors"])
def test_only_the_same_model_replaces_shards_without_force(tool, out):
    save_file({f"other.{name}": array for name, array in NEW.items()}, "other")
    before = tree()
    assert "--force" in tool.error("convert", f"m/{SHARD}", out)
    assert "--force" in tool.error("convert", "other", out, "--shard-size=1")
    assert "--force" in tool.error("convert", "new", out, "--only=t1")
    assert tree() == before
    tool.ok("convert", "other", out, "--shard-size=1", "--force")
    tool.ok("convert", "new", out, "--shard-size=1", "--force")
    tool.ok("convert", "old", out)
    assert set(tree("m")) == {"model.safetensors", "model.safetensors.ltsum"}
    assert tool.hashes("m") == described(OLD)


@pytest.mark.parametrize("options", [["--force"], ["--shard-size=4100"], ["--shard-size=8100"]])
def test_a_packed_save_replaces_a_packed_folders_model(tool, options):
    tool.ok("pack", "m", "p")
    tool.ok("convert", "new", "p/model.safetensors.ltz", *options)
    assert tool.hashes("p") == described(NEW)


@pytest.mark.parametrize("options", [[], ["--shard-size=8100"]])
def test_a_folder_with_a_plain_and_a_packed_model_is_ambiguous(tool, options):
    tool.ok("convert", "new", "m/model.safetensors.ltz", *options)
    assert "several models" in tool.error("ls", "m")
    assert tool.hashes("m/model.safetensors") == described(OLD)
    assert tool.hashes("m/model.safetensors.ltz") == described(NEW)


def test_a_folder_that_does_not_open_as_what_was_saved_is_said(tool):
    assert tool.run("convert", "new", "m", "--shard-size=16023").stderr == ""
    tool.ok("convert", "old", "m/unet.safetensors")
    Path("m/config.json").write_text('{"transformers_weights": "unet.safetensors"}')
    done = tool.run("convert", "new", "m", "--force")
    assert done.returncode == 0
    assert "still opens as m/unet.safetensors" in done.stderr
    Path("m/config.json").unlink()
    tool.ok("convert", "old", "m/model.safetensors.ltz")
    assert (
        "saved, but m: the folder holds several"
        in tool.run("convert", "old", "m", "--force").stderr
    )


def test_shards_that_a_killed_save_left_hidden_are_not_overlooked(tool):
    side = ".model.safetensors.ltsave/a"
    Path("m", side).mkdir(parents=True)
    for shard in list(Path("m").glob("model-*")):
        shard.rename(Path("m", side, shard.name))
    index = Path("m/model.safetensors.index.json")
    names = json.loads(index.read_text())["weight_map"]
    index.write_text(json.dumps({"weight_map": {k: f"{side}/{v}" for k, v in names.items()}}))
    Path(f"{index}.ltsum").unlink()

    assert "shards still hidden" in tool.error("pack", "m", "p")
    assert not Path("p").exists()
    tool.ok("verify", "m")
    flip(f"m/{side}/{SHARD}", -1)
    assert "tensor 't3': damaged" in tool.error("verify", "m")


def test_summing_a_folder_again_keeps_the_evidence_of_damage(tool):
    flip(f"m/{SHARD}", -1)
    np.save("m/added.npy", OLD["t0"])
    assert "damaged" in tool.error("sum", "m")
    assert "damaged" in tool.error("verify", "m")
    tool.ok("sum", f"m/{SHARD}")
    np.save("m/added.npy", NEW["t0"])
    assert "of other content" in tool.error("verify", "m")
    tool.ok("sum", "m")
    tool.ok("verify", "m")


def test_a_lost_file_and_a_broken_link_are_faults_among_others(tool):
    Path("m/a").symlink_to("nowhere")
    np.save("m/lost.npy", OLD["t0"])
    tool.ok("sum", "m/lost.npy")
    Path("m/lost.npy").unlink()
    answer = tool.json("verify", "m", status=1)
    assert [fault["path"] for fault in answer["faults"]] == ["m/a", "m/lost.npy.ltsum"]
    assert len(answer["files"]) == 3


def test_a_name_may_not_belie_its_content(tool):
    np.save("a.npy", OLD["t0"])
    tool.ok("pack", "a.npy", "a.ltz")
    shutil.copy("old", "model.bin")
    before = tree()
    for out in ("a.npy", "model.bin", "old", "m/model.safetensors.index.json"):
        assert "must end in .ltz" in tool.error("pack", "a.npy", out)
    assert "must not end in" in tool.error("unpack", "a.ltz", "a.ltz")
    for ending in (".npz", ".gguf", ".safetensors"):
        assert f"does not hold a {ending} file" in tool.error("unpack", "a.ltz", f"a{ending}")
    assert "must end in" in tool.error("convert", "a.npy", "a.gguf.ltz")
    assert tree() == before


def test_reading_the_packed_form_of_a_missing_file_is_said(tool):
    tool.ok("pack", "old", "gone.ltz")
    assert "gone: there is no such file" in tool.run("diff", "gone", "gone.ltz").stderr


def test_damage_near_the_end_of_an_npz_spares_its_other_members(tool):
    np.savez("a.npz", **{name: np.tile(array, 3) for name, array in OLD.items()})
    tool.ok("sum", "a.npz")
    flip("a.npz", 20000)
    assert set(tool.hashes("a.npz", status=1)) == {"t0", "t2", "t3"}


def test_a_cached_model_stands_for_its_snapshot(tool):
    Path("cache/refs").mkdir(parents=True)
    Path("cache/refs/main").write_text("abc1")
    Path("cache/snapshots/abc1").mkdir(parents=True)
    Path("cache/blobs").mkdir()
    shutil.copy("old", "cache/blobs/f00")
    Path("cache/snapshots/abc1/model.safetensors").symlink_to("../../blobs/f00")
    tool.ok("pack", "cache", "p")
    assert set(tree("p")) == {"model.safetensors.ltz"}
    tool.ok("sum", "cache")
    assert set(tree("cache/blobs")) == {"f00"}
