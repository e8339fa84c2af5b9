"""Ways to draw batches of random crops from a volume. Each prints one line of JSON."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lazytensor
import numpy as np
from race import CORES, warm

SIZE, BATCH = 64, 8


def crop_of(volume: Any, rng: Any, dtype: str) -> Any:
    z, y, x = rng.integers(np.array(volume.shape) - SIZE + 1).tolist()
    view = volume[z : z + SIZE, y : y + SIZE, x : x + SIZE]
    return view if dtype == "u16" else view.astype(np.float32)


def loader(path: str, dtype: str, **options: Any) -> Iterator[Any]:
    field = lazytensor.Field(path, window=(SIZE, SIZE, SIZE), dtype=dtype)
    return lazytensor.Loader({"x": field}, BATCH, shuffle=True, **options).steps()


def unguarded(path: str, dtype: str) -> Iterator[Any]:
    return loader(path, dtype, unguarded=True)


def memmap(path: str, dtype: str) -> Iterator[Any]:
    volume, rng = np.load(path, mmap_mode="r"), np.random.default_rng(0)
    while True:
        yield np.stack([crop_of(volume, rng, dtype) for _ in range(BATCH)])


class Crops:
    def __init__(self, path: str, dtype: str) -> None:
        self.volume, self.dtype = np.load(path, mmap_mode="r"), dtype

    def __len__(self) -> int:
        return 10**6

    def __getitem__(self, index: int) -> Any:
        return np.ascontiguousarray(crop_of(self.volume, np.random.default_rng(index), self.dtype))


def workers(path: str, dtype: str) -> Iterator[Any]:
    from torch.utils.data import DataLoader

    crops: Any = Crops(path, dtype)
    yield from DataLoader(crops, BATCH, num_workers=CORES)


def main(way: str, path: str, dtype: str, steps: str, state: str) -> None:
    if way == "workers":
        import torch  # noqa: F401
    if state == "warm":
        warm(Path(path))
    start = time.perf_counter()
    for _ in itertools.islice(globals()[way](path, dtype), int(steps)):
        pass
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*sys.argv[1:])
