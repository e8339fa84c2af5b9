"""Ways to draw batches of token windows from weighted sources. Each prints one line of JSON."""

import itertools
import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lazytensor
import numpy as np

WINDOW, BATCH = 1025, 64


def weights_of(paths: list[Path]) -> Any:
    weights = 1 / np.arange(1, len(paths) + 1)
    return weights / weights.sum()


def fields(source: Any) -> dict[str, Any]:
    return {"x": lazytensor.Field(source, window=WINDOW, dtype="i64")}


def mixed(paths: list[Path]) -> Iterator[Any]:
    mix = lazytensor.Mix(map(fields, paths), weights_of(paths))
    return lazytensor.Loader(mix, BATCH, shuffle=True).steps()


def plain(paths: list[Path]) -> Iterator[Any]:
    return lazytensor.Loader(fields(paths), BATCH, shuffle=True).steps()


def memmaps(paths: list[Path]) -> Iterator[Any]:
    """Draws with replacement, as nanoGPT does, so it has no epochs and no state."""
    sources = [np.load(path, mmap_mode="r").view(np.ndarray) for path in paths]
    windows = np.array([len(source) // WINDOW for source in sources])
    weights, rng = weights_of(paths), np.random.default_rng(0)
    while True:
        chosen = rng.choice(len(sources), BATCH, p=weights)
        starts = zip(
            chosen.tolist(), (rng.integers(windows[chosen]) * WINDOW).tolist(), strict=True
        )
        yield np.stack([sources[i][at : at + WINDOW] for i, at in starts]).astype(np.int64)


def main(way: str, folder: str, steps: str) -> None:
    paths = sorted(Path(folder).glob("*.npy"))
    start = time.perf_counter()
    batches = {"mixed": mixed, "plain": plain, "memmaps": memmaps}[way](paths)
    next(batches)
    first = time.perf_counter() - start
    for _ in itertools.islice(batches, int(steps) - 1):
        pass
    seconds = time.perf_counter() - start
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    peak = sum(int(status[name].split()[0]) for name in ("VmHWM", "VmPTE")) / 1024
    print(json.dumps({"first": first, "seconds": seconds, "peak_mib": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
