"""Files for the tests of remote reads, written by the formats' own libraries."""

import json

import numpy as np
from safetensors.numpy import save

MIB = 1 << 20


def weights(seed=0, rows=768):
    """About 12 MiB, so that a load takes several requests."""
    rng = np.random.default_rng(seed)
    return {
        "a": rng.standard_normal((rows, 2048), np.float32),
        "b": rng.standard_normal((rows, 4096), np.float32).astype(np.float16),
        "c": rng.integers(-9, 9, 7),
    }


def check(loaded, wanted):
    assert sorted(loaded) == sorted(wanted)
    for name, values in wanted.items():
        np.testing.assert_array_equal(loaded[name], values, strict=True)


def serve(web, name="model.safetensors", tensors=None):
    """Stores the tensors by a rename, which gives a new ETag, and returns the URL."""
    (web.root / "new").write_bytes(save(weights() if tensors is None else tensors))
    (web.root / "new").rename(web.root / name)
    return f"{web.url}/{name}"


def write_shards(folder, count, name="model-{:05}-of-{:05}.safetensors"):
    folder.mkdir(exist_ok=True)
    tensors = {f"w{i}": np.arange(i, i + 50, dtype=np.float32) for i in range(count)}
    owners = {key: name.format(i + 1, count) for i, key in enumerate(tensors)}
    for key, file in owners.items():
        (folder / file).write_bytes(save({key: tensors[key]}))
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": owners}))
    return tensors
