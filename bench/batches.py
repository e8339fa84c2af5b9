"""The other ways to get shuffled batches of 256. `batches.py NAME PATH BATCHES [WORKERS]`

As for the library, the clock covers the open and the shuffle, and no import.
"""

import json
import mmap
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

BATCH = 256
WINDOW, STRIDE = 1025, 1024

Batches = Iterator[Any]
PEERS: dict[str, Callable[[str], Batches]] = {}


def peer(function: Callable[[str], Batches]) -> Callable[[str], Batches]:
    PEERS[function.__name__] = function
    return function


def mapped(path: str, advice: int = mmap.MADV_NORMAL) -> Any:
    """A plain array over the mapping, since the memmap class costs microseconds a call."""
    array = np.load(path, mmap_mode="r")
    array.base.madvise(advice)
    return np.asarray(array)


def shuffled(count: int) -> Batches:
    order = np.random.default_rng(1).permutation(count)
    return (order[i : i + BATCH] for i in range(0, count, BATCH))


@peer
def index(path: str) -> Batches:
    rows = mapped(path)
    return (rows[i] for i in shuffled(len(rows)))


def take_from(rows: Any) -> Batches:
    out = np.empty((BATCH, *rows.shape[1:]), rows.dtype)
    # Only with a mode other than "raise" does take() write straight into `out`.
    return (rows.take(i, 0, out[: len(i)], "clip") for i in shuffled(len(rows)))


@peer
def take(path: str) -> Batches:
    return take_from(mapped(path))


@peer
def take_random(path: str) -> Batches:
    return take_from(mapped(path, mmap.MADV_RANDOM))


@peer
def normalise(path: str) -> Batches:
    out = np.empty((BATCH, *mapped(path).shape[1:]), "f4")
    for batch in take(path):
        part = np.multiply(batch, np.float32(1 / 127.5), out[: len(batch)])
        yield np.add(part, np.float32(-1), part)


@peer
def slice_and_stack(path: str) -> Batches:
    tokens, out = mapped(path), np.empty((BATCH, WINDOW), "i8")
    for windows in shuffled((len(tokens) - WINDOW) // STRIDE + 1):
        slices = [tokens[i : i + WINDOW] for i in (windows * STRIDE).tolist()]
        yield np.stack(slices, out=out[: len(slices)])


@peer
def window_view(path: str) -> Batches:
    windows = np.lib.stride_tricks.sliding_window_view(mapped(path), WINDOW)[::STRIDE]
    out = np.empty((BATCH, WINDOW), "i8")
    for i in shuffled(len(windows)):
        out[: len(i)] = windows[i]
        yield out[: len(i)]


class Rows:
    """Indexed by a number, or by a list for a whole batch."""

    def __init__(self, path: str) -> None:
        self.rows = mapped(path)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, i: int | list[int]) -> Any:
        return sys.modules["torch"].from_numpy(self.rows[i])


@peer
def torch_rows(path: str) -> Batches:
    from torch.utils.data import DataLoader

    yield from DataLoader(Rows(path), BATCH, shuffle=True, num_workers=int(sys.argv[4]))


@peer
def torch_batches(path: str) -> Batches:
    from torch.utils.data import BatchSampler, DataLoader, RandomSampler

    rows = Rows(path)
    sampler = BatchSampler(RandomSampler(rows), BATCH, drop_last=False)
    yield from DataLoader(rows, None, sampler=sampler, num_workers=int(sys.argv[4]))


def main() -> None:
    name, path, most = sys.argv[1:4]
    warnings.simplefilter("ignore")  # about read-only arrays, and more workers than cores
    np.random.default_rng()  # numpy imports this on first use
    if name.startswith("torch"):
        import torch.utils.data  # noqa: F401
    start = time.perf_counter()
    batches = PEERS[name](path)
    nbytes = sum(batch.nbytes for batch in islice(batches, int(most)))
    print(json.dumps({"seconds": time.perf_counter() - start, "bytes": nbytes}))


if __name__ == "__main__":
    main()
