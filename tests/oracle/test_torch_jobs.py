# SPDX-License-Identifier: MIT
"""The tool's everyday jobs on checkpoints, on model folders, and on a real model."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from checkpoints import check, each_form, random, save, torch, torch_bytes, wanted
from cli.oracle import flip, read_safetensors, tree
from cli.spec import zstd_frame

pytestmark = [pytest.mark.plain_build, pytest.mark.usefixtures("here")]

X = random(300, 200)
TENSORS = {
    "x": X,
    "tied": X,
    "turned": X.T,
    "part": X[5:, ::3],
    "conj": random(4, 5, dtype=torch.complex64).conj(),
    "half": random(7).bfloat16(),
}
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@each_form
def test_sum_covers_parts_of_storages_too(tool, form):
    save(TENSORS, form=form)
    (report,) = tool.json("verify", "a.pt", status=form != "zip")["files"]
    assert (report.get("remarks"), report["checksums"]) == (None, "zip" if form == "zip" else None)
    tool.ok("sum", "a.pt")
    check("a.pt", TENSORS)
    assert "match their ltsum checksums" in tool.ok("verify", "a.pt")
    flip("a.pt", Path("a.pt").read_bytes().index(torch_bytes(X[125])))
    assert "tensor 'part'" in tool.error("hash", "a.pt", "--only", "part")
    assert "tensor 'x'" in tool.error("verify", "a.pt")


@each_form
def test_packed_and_compressed(tool, place, form):
    data = Path(save(TENSORS, form=form)).read_bytes()
    tool.ok("pack", "a.pt", "b.pt.ltz")
    Path("c.pt.zst").write_bytes(zstd_frame(data))
    for name in ("b.pt.ltz", "c.pt.zst"):
        check(name, TENSORS, place)
        assert "ok, " in tool.ok("verify", name)
        tool.ok("unpack", name, name[:4])
        assert Path(name[:4]).read_bytes() == data


@each_form
def test_convert_and_diff(tool, form):
    save({**TENSORS, "step": 7, "name": "run", "betas": (0.9, 0.99)}, form=form)
    tool.ok("convert", "a.pt", "b.safetensors")
    assert wanted(safetensors.torch.load_file("b.safetensors")) == wanted(TENSORS)
    with safetensors.safe_open("b.safetensors", "pt") as file:
        assert {
            "step": "7",
            "name": "run",
            "betas": "[0.9, 0.99]",
        }.items() <= file.metadata().items()
    tool.ok("diff", "a.pt", "b.safetensors")
    save(TENSORS | {"conj": TENSORS["conj"].conj()}, "c.pt", form)
    done = tool.run("diff", "a.pt", "c.pt")
    assert (done.returncode, "conj" in done.stdout, "turned" in done.stdout) == (1, True, False)

    save({"x": X, "meta": X.to("meta")}, form=form)
    assert "1 tensor would be lost" in tool.error("convert", "a.pt", "d.safetensors")


def add_training_files(folder):
    save({"state": {0: {"exp_avg": X[0].clone()}}}, folder / "optimizer.pt")
    save(np.random.default_rng(), folder / "training_args.bin")
    save(torch.nn.Linear(2, 2), folder / "module.pt")
    np.save(folder / "mean.npy", np.zeros(3))
    (folder / "config.json").write_text("{}")


@each_form
def test_a_sharded_model(tool, here, form):
    folder, weight_map = here / "m", {}
    folder.mkdir()
    for number, names in enumerate([list(TENSORS)[:4], list(TENSORS)[4:]], 1):
        shard = f"pytorch_model-0000{number}-of-00002.bin"
        save({name: TENSORS[name] for name in names}, folder / shard, form)
        weight_map |= dict.fromkeys(names, shard)
    add_training_files(folder)
    check(folder, TENSORS)
    index = folder / "pytorch_model.bin.index.json"
    index.write_text(json.dumps({"metadata": {"total_size": 9}, "weight_map": weight_map}))
    assert check(folder, TENSORS).metadata == {"total_size": 9}

    tool.ok("pack", "m", "packed")
    check("packed", TENSORS)
    tool.ok("unpack", "packed", "back")
    assert {k: v for k, v in tree("back").items() if not k.endswith(".ltsum")} == tree("m")
    tool.ok("sum", "m")
    reports = {Path(r["path"]).name: r["checksums"] for r in tool.json("verify", "m")["files"]}
    assert [reports[name] for name in (index.name, shard, "optimizer.pt")] == ["ltsum"] * 3
    (folder / shard).unlink()
    assert f"the shard {shard} is missing" in tool.refusal(folder)


@pytest.mark.parametrize("stem", ["pytorch_model", "diffusion_pytorch_model", "adapter_model"])
def test_the_weights_are_found_among_a_trainers_files(tool, here, stem):
    folder = here / "m"
    folder.mkdir()
    add_training_files(folder)
    assert "mean.npy" in tool.error("verify", folder)
    weights = save(TENSORS, folder / f"{stem}.bin")
    check(folder, TENSORS)
    tool.ok("pack", "m", "packed")
    check("packed", TENSORS)
    weights.write_text(LFS_POINTER)
    assert f"{stem}.bin: a Git LFS pointer" in tool.refusal(folder)
    assert f"{stem}.bin: a Git LFS pointer" in tool.error("verify", folder)


def test_a_real_model_hashes_as_its_safetensors_file_does(tool, download):
    path = download("google-bert/bert-base-uncased")
    tensors, expected = safetensors.torch.load_file(path), read_safetensors(path)
    assert len(expected) > 100
    for form in ("zip", "old"):
        assert tool.hashes(save(tensors, form=form)) == expected
        Path("a.pt").unlink()
