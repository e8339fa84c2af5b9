"""One file for each sample, in a bucket."""

import pickle
from pathlib import Path

import lazytensor as lt
import numpy as np


def test_objects_are_samples(s3):
    for i in range(20):
        np.savez_compressed("sample.npz", x=np.full(1 + i % 4, i), label=i)
        s3.put(f"clips/{i}.npz", Path("sample.npz"))
    fields = {key: lt.Field(s3.url("clips/*.npz"), key, stack=True) for key in ("x", "label")}
    dataset = pickle.loads(pickle.dumps(lt.Dataset(fields)))
    (batch,) = lt.Loader(dataset, 20, shuffle=True, index_key="i")
    assert sorted(batch["i"]) == list(range(20))
    for x, label, i in zip(batch["x"], batch["label"], batch["i"], strict=True):
        assert (x.tolist(), label) == ([i] * (1 + i % 4) + [0] * (3 - i % 4), i)
