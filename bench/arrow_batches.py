"""Packed batches of 16 x 1,024 tokens, with positions. `arrow_batches.py NAME FOLDER [WORKERS]`

The clock covers the open, the shuffle and an epoch, and no import. `make FOLDER` writes the data.
"""

import json
import sys
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from race import BUILD
from torch.utils.data import DataLoader

sys.path.insert(0, str(BUILD / "python"))
import datasets
import lazytensor

BATCH, WINDOW, DOCUMENTS, LONGEST = 16, 1024, 100_000, 1000


def make(folder: Path) -> None:
    """The same documents as they are, in small record batches, and packed ahead of time."""
    import pyarrow as pa

    random = np.random.default_rng(1)
    lengths = random.integers(20, LONGEST, DOCUMENTS)
    offsets = np.cumsum([0, *lengths])
    tokens = random.integers(50257, size=offsets[-1], dtype="i4")
    columns = {
        "input_ids": pa.ListArray.from_arrays(offsets, tokens),
        "attention_mask": pa.ListArray.from_arrays(offsets, np.ones(len(tokens), "i1")),
    }
    index = np.arange(len(tokens))
    positions = np.minimum(index - np.repeat(offsets[:-1], lengths), index % WINDOW).astype("i4")
    bounds = np.arange(0, len(tokens) + 1, WINDOW)
    packed = {
        "input_ids": pa.ListArray.from_arrays(bounds, tokens),
        "position_ids": pa.ListArray.from_arrays(bounds, positions),
    }
    for name, table, rows in ("packed", packed, 1000), ("small", columns, 20), ("", columns, 1000):
        datasets.config.DEFAULT_MAX_BATCH_SIZE = rows
        datasets.Dataset(pa.table(table)).save_to_disk(folder / (name or "documents"))


def ours(source: Any) -> Iterable[Any]:
    field = lazytensor.Field(source, "input_ids", window=WINDOW, dtype="i64", positions=True)
    return lazytensor.Loader({"input_ids": field}, BATCH, shuffle=True, framework="torch")


def ours_mapped(path: str) -> Iterable[Any]:
    return ours(datasets.load_from_disk(path).shuffle(seed=1, keep_in_memory=True))


def packed_ahead(path: str, workers: int) -> Any:
    dataset = datasets.load_from_disk(path).with_format("torch")
    return DataLoader(dataset, BATCH, shuffle=True, num_workers=workers)


def flattening(path: str, workers: int, collator: Any) -> Any:
    """Twice as many documents as there are windows have about as many tokens."""
    dataset = datasets.load_from_disk(path).select_columns("input_ids")
    return DataLoader(dataset, 2 * BATCH, shuffle=True, num_workers=workers, collate_fn=collator)


def main(name: str, path: str, workers: str = "0") -> None:
    datasets.disable_progress_bars()
    torch.set_num_threads(1)
    if name == "make":
        return make(Path(path))
    ways: dict[str, Any] = {"ours": ours, "ours_mapped": ours_mapped}
    ways["packed_ahead"] = partial(packed_ahead, workers=int(workers))
    if name == "flattening":
        from transformers import DataCollatorWithFlattening

        collator = DataCollatorWithFlattening()
        ways[name] = partial(flattening, workers=int(workers), collator=collator)
    start = time.perf_counter()
    nbytes = sum(batch["input_ids"].nbytes for batch in ways[name](path))
    print(json.dumps({"seconds": time.perf_counter() - start, "bytes": nbytes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
