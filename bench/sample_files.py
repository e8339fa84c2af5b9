"""A shuffled epoch of files that are one sample each. `sample_files.py NAME FOLDER [WORKERS]`

The clock covers listing the folder, the shuffle and the epoch, and no import. `make FOLDER` writes
the kind of samples that the folder is named after.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from race import BUILD
from torch.utils.data import DataLoader

sys.path.insert(0, str(BUILD / "python"))
import lazytensor

BATCH = 64


def make(folder: Path) -> None:
    random = np.random.default_rng(1)
    partial = folder.with_name(f"partial-{folder.name}")
    partial.mkdir(parents=True, exist_ok=True)
    for i in range(20_000 if folder.name == "small" else 5_000):
        path = partial / f"{i:05}"
        if folder.name == "ragged":
            mel = random.standard_normal((random.integers(50, 400), 40), "f4").round(1)
            np.savez_compressed(path, x=mel, label=i % 10)
        else:
            side = 64 if folder.name == "small" else 224
            np.save(path, random.integers(256, size=(3, side, side), dtype="u1"))
    partial.rename(folder)


class Files:
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(map(str, folder.iterdir()))

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        loaded = np.load(self.paths[index])
        if isinstance(loaded, np.ndarray):
            return {"x": torch.from_numpy(loaded)}
        with loaded:
            return {"x": torch.from_numpy(loaded["x"]), "label": int(loaded["label"])}


def pad(samples: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "x": torch.nn.utils.rnn.pad_sequence([s["x"] for s in samples], batch_first=True),
        "lengths": torch.tensor([len(s["x"]) for s in samples]),
        "label": torch.tensor([s["label"] for s in samples]),
    }


def data_loader(folder: Path, workers: int) -> Any:
    collate = pad if folder.name == "ragged" else None
    return DataLoader(Files(folder), BATCH, True, num_workers=workers, collate_fn=collate)


def ours(folder: Path) -> Any:
    members = {"x": "x", "label": "label"} if folder.name == "ragged" else {"x": None}
    fields = {
        key: lazytensor.Field(folder / "*", name, stack=True) for key, name in members.items()
    }
    return lazytensor.Loader(fields, BATCH, shuffle=True, framework="torch")


def main(name: str, path: str, workers: str = "0") -> None:
    if name == "make":
        return make(Path(path))
    warnings.simplefilter("ignore")  # about more workers than cores
    start = time.perf_counter()
    batches = ours(Path(path)) if name == "ours" else data_loader(Path(path), int(workers))
    nbytes = sum(batch["x"].nbytes for batch in batches)
    print(json.dumps({"seconds": time.perf_counter() - start, "bytes": nbytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
