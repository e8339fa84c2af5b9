"""Shuffled batches of 32 windows of tokens, as PyTorch's. `documents.py NAME PATH [OPTION]`

The clock covers the open and one epoch, and no import. `documents.py write PATH` makes the data.
"""

import json
import os
import struct
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

BATCH, WINDOW, END = 32, 2049, 50256
SHARDS, SHARD_TOKENS, MEAN_LENGTH = 8, 1 << 25, 700

# Or litdata could ask a registry for its latest version.
os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"


def write(folder: Path) -> None:
    """Each shard as tokens and offsets in two .npy files, and as a Megatron pair."""
    for form in ("tokens", "offsets", "megatron"):
        (folder / form).mkdir(parents=True)
    for i in range(SHARDS):
        random = np.random.default_rng(i)
        ends = np.cumsum(random.geometric(1 / MEAN_LENGTH, SHARD_TOKENS // 100))
        offsets = np.concatenate([[0], ends[ends < SHARD_TOKENS], [SHARD_TOKENS]])
        tokens = random.integers(END, size=SHARD_TOKENS, dtype="u2")
        tokens[offsets[1:] - 1] = END
        np.save(folder / "tokens" / f"{i}.npy", tokens)
        np.save(folder / "offsets" / f"{i}.npy", offsets)
        tokens.tofile(folder / "megatron" / f"{i}.bin")
        count = len(offsets) - 1
        parts = np.diff(offsets).astype("i4"), 2 * offsets[:-1], np.arange(count + 1)
        header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8, count, count + 1)
        (folder / "megatron" / f"{i}.idx").write_bytes(header + b"".join(map(bytes, parts)))


def documents_of(path: str) -> Iterator[Any]:
    yield from np.split(np.load(path), np.load(path.replace("/tokens/", "/offsets/"))[1:-1])


def convert(folder: Path) -> None:
    import litdata

    litdata.optimize(
        documents_of,
        sorted(map(str, folder.glob("tokens/*.npy"))),
        str(folder / "litdata"),
        chunk_bytes="64MB",
        item_loader=litdata.TokensLoader(),
        num_workers=1,
    )


def ours(folder: Path, bounds: str) -> Iterable[Any]:
    import lazytensor

    source: tuple[Any, ...] = (folder / "tokens" / "*.npy",)
    options: dict[str, Any] = {}
    if bounds != "none":
        options = {"dtype": "i64", "positions": True, "labels": True, "cu_seqlens": True}
    if bounds == "end_token":
        options["end_token"] = END
    if bounds in ("offsets", "whole"):
        options |= {"offsets": folder / "offsets" / "*.npy", "whole": bounds == "whole"}
    if bounds == "megatron":
        source = folder / "megatron" / "*.idx", "tokens"
        options["offsets"] = lazytensor.Field(source[0], "offsets")
    field = lazytensor.Field(*source, window=WINDOW, **options)
    return (batch["x"] for batch in lazytensor.Loader({"x": field}, BATCH, True, framework="torch"))


def streaming(folder: Path, workers: str) -> Iterable[Any]:
    import litdata

    tokens = litdata.TokensLoader(block_size=WINDOW)
    dataset = litdata.StreamingDataset(str(folder / "litdata"), item_loader=tokens, shuffle=True)
    batches: Iterable[Any] = litdata.StreamingDataLoader(
        dataset, batch_size=BATCH, num_workers=int(workers)
    )
    return batches


def main() -> None:
    name, folder = sys.argv[1], Path(sys.argv[2])
    if name in ("write", "convert"):
        (write if name == "write" else convert)(folder)
        return
    warnings.simplefilter("ignore")  # about more workers than cores
    for module in ("torch", name):
        __import__(module)
    start = time.perf_counter()
    batches = (ours if name == "lazytensor" else streaming)(folder, sys.argv[3])
    tokens = sum(batch.numel() for batch in batches)
    print(json.dumps({"seconds": time.perf_counter() - start, "bytes": 2 * tokens}))


if __name__ == "__main__":
    main()
