"""Which of a folder's files is its model. Standard names go as in from_pretrained()."""

import io
import json

import numpy as np
import pytest
from safetensors.numpy import save

SHARDS = ["{}-00001-of-00002{}", "{}-00002-of-00002{}"]


def shards(stem, ending=".safetensors"):
    return [pattern.format(stem, ending) for pattern in SHARDS]


def lay_out(folder, entries):
    """Each file has one tensor, of the file's own name. A dict gives an index, or a JSON text."""
    for entry in entries:
        for name, content in (entry if isinstance(entry, dict) else {entry: None}).items():
            if isinstance(content, list):
                (folder / name).write_text(json.dumps({"weight_map": {n: n for n in content}}))
            elif content:
                (folder / name).write_text(content)
            elif name.endswith("/"):
                (folder / name).mkdir()
            else:
                # Formats are told by content, so one stands in for all.
                (folder / name).write_bytes(save({name: np.zeros(1)}))


CONFIG = {"config.json": "{}"}
MODEL, TORCH = "model.safetensors", "pytorch_model.bin"
INDEX = f"{MODEL}.index.json"
DIFFUSION = "diffusion_pytorch_model.safetensors"
INDEXED = [*shards("model"), {INDEX: shards("model")}]
VARIANT = [*shards("model.bf16"), {f"{MODEL}.index.bf16.json": shards("model.bf16")}]
WIDE = ["m-00001-of-000002.safetensors", "m-00002-of-000002.safetensors"]

CHOSEN = {
    "sharded variant": ([MODEL, *VARIANT], [MODEL]),
    "other files": ([MODEL, "consolidated.safetensors", "model.fp16.safetensors"], [MODEL]),
    "stale index": ([MODEL, {INDEX: shards("model")}], [MODEL]),
    "older shards": ([MODEL, *INDEXED], [MODEL]),
    "a shard with the whole's name": (
        [MODEL, "mtp.safetensors", {INDEX: [MODEL, "mtp.safetensors"]}],
        [MODEL, "mtp.safetensors"],
    ),
    "index before torch": ([*INDEXED, TORCH, *VARIANT], shards("model")),
    "torch before variants": ([TORCH, "model.fp16.safetensors", "head.safetensors"], [TORCH]),
    "torch before bare shards": ([TORCH, shards("model")[0]], [TORCH]),
    "bare shards before others": ([*shards("model"), "head.safetensors"], shards("model")),
    "flax's index": ([TORCH, {"flax_model.msgpack.index.json": ["gone.msgpack"]}], [TORCH]),
    "optimiser's shards": (
        ["w.pt", *shards("optimizer"), {"optimizer.safetensors.index.json": shards("optimizer")}],
        ["w.pt"],
    ),
    "a trainer's files": (
        ["last.ckpt", "optimizer.pt", "scheduler.pt", "rng_state_0.pth", "training_args.bin"],
        ["last.ckpt"],
    ),
    "base before adapter": ([TORCH, "adapter_model.safetensors"], [TORCH]),
    "adapter": (["adapter_model.bin", "embeddings.safetensors"], ["adapter_model.bin"]),
    "diffusers": ([DIFFUSION, "diffusion_pytorch_model.fp16.safetensors"], [DIFFUSION]),
    "diffusers' index": (
        [DIFFUSION, *shards("d"), {f"{DIFFUSION}.index.json": shards("d")}],
        shards("d"),
    ),
    "named by the config": (
        [
            MODEL,
            "x.safetensors",
            {"config.json": '{"a": [-Infinity, NaN], "transformers_weights": "x.safetensors"}'},
        ],
        ["x.safetensors"],
    ),
    "named by a nested config": (
        [MODEL, {"config.json": '{"text": {"transformers_weights": "x.safetensors"}}'}],
        [MODEL],
    ),
    "one model in two formats": (
        ["clip_model.safetensors", "clip_pytorch_model.bin"],
        ["clip_model.safetensors"],
    ),
    "an index of any names": (
        ["a.bin", "b.safetensors", {"w.index.json": ["a.bin", "b.safetensors"]}],
        ["a.bin", "b.safetensors"],
    ),
    "another program's index": (["w.pt", {"search.index.json": '{"a": 1}'}], ["w.pt"]),
    "other digits": (WIDE, WIDE),
    "a tag with no config": (["model.v2.safetensors"], ["model.v2.safetensors"]),
}

REFUSED = {
    "two names": (["a.safetensors", "b.gguf", "c.pt"], "models (a.safetensors, b.gguf, c.pt)"),
    "arrays beside a checkpoint": (["mean.npy", "net.pt"], "models (mean.npy, net.pt)"),
    "a file beside an index": (
        [*shards("a"), {"a.safetensors.index.json": shards("a")}, "b.safetensors"],
        "models (a.safetensors.index.json, b.safetensors)",
    ),
    "many": ([f"step-{n}.safetensors" for n in range(99)], "more); open one by its path"),
    "two sets": ([*shards("model"), "model-00001-of-00001.safetensors"], "several models"),
    "only a variant": ([CONFIG, *VARIANT], "only a variant"),
    "an adapter and a variant": (["adapter_model.bin", "model.fp16.safetensors"], "several"),
    "only side files": (
        ["optimizer.pt", "scheduler.pt"],
        "side files (optimizer.pt, scheduler.pt)",
    ),
    "one shard": (WIDE[:1], f"the shard {WIDE[1]} is missing"),
    "one short shard": (["m-2-of-3.safetensors"], "the shard m-1-of-3.safetensors is missing"),
    "one shard of a variant": (shards("pytorch_model", ".fp16.bin")[:1], "is missing"),
    "one rank": (["consolidated.01.pth"], "distributed checkpoint"),
    "one archive of a rank": (["__0_0.distcp"], "distributed checkpoint"),
    "a pipeline": (
        [{"model_index.json": "{}"}, "unet/", "vae/", "lora.safetensors"],
        "subfolders (unet, vae)",
    ),
    "a run": (["step-2/", "step-10/"], "subfolders (step-2, step-10)"),
    "a config that leads out": (
        [MODEL, {"config.json": '{"transformers_weights": "../model.safetensors"}'}],
        "names no file inside the folder",
    ),
    "a config that leads back": ([{"config.json": '{"transformers_weights": "."}'}], "a folder"),
    "a config that leads nowhere": (
        [MODEL, {"config.json": '{"transformers_weights": "x.safetensors"}'}],
        "x.safetensors: No such file",
    ),
}


@pytest.mark.parametrize("layout", CHOSEN)
def test_chosen(tool, tmp_path, layout):
    entries, wanted = CHOSEN[layout]
    lay_out(tmp_path, entries)
    assert sorted(row["name"] for row in tool.json("ls", tmp_path)["tensors"]) == wanted


@pytest.mark.parametrize("layout", REFUSED)
def test_refused(tool, tmp_path, layout):
    entries, cause = REFUSED[layout]
    lay_out(tmp_path, entries)
    assert cause in tool.refusal(tmp_path)


def write(kind, array):
    stream = io.BytesIO()
    if kind == "safetensors":
        return save({"x": array})
    if kind == "npz":
        np.savez(stream, array)
    else:
        torch = pytest.importorskip("torch")
        torch.save(torch.from_numpy(array), stream, _use_new_zipfile_serialization=kind == "torch")
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["safetensors", "npz", "torch", "old torch"])
@pytest.mark.parametrize("sizes", [(3, 3), (3, 500), (3, 20_000), (20_000, 20_000, 20_000)])
def test_the_first_of_several_files_is_not_the_whole(tool, tmp_path, kind, sizes):
    path = tmp_path / "joined"
    path.write_bytes(b"".join(write(kind, np.full(size, n)) for n, size in enumerate(sizes)))
    assert "several files laid end to end" in tool.refusal(path)
    path.write_bytes(write(kind, np.ones(3)) + b"a signature")
    assert len(tool.hashes(path)) == 1
