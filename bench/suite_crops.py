"""The benchmark's suite for crops of a volume. Each docstring is a heading."""

import os
import tempfile
from pathlib import Path

import numpy as np
from race import HERE, Contender, print_table, race
from suite_python import PYTHON
from targets import judge_speed

WAYS = {
    "loader": "**`Loader`**",
    "memmap": "a numpy memmap, slices and `stack`",
    "workers": "a memmap in a `DataLoader`, with a worker for each core",
    "unguarded": "`Loader(unguarded=True)`",
}


def write_volume(path: Path, side: int) -> None:
    volume = np.lib.format.open_memmap(path, "w+", np.uint16, (side, side, side))
    volume.reshape(-1, 64, side, side)[:] = np.random.default_rng(0).integers(
        0, 4000, (64, side, side), np.uint16
    )
    volume.flush()


def compare(folder: Path, rounds: int, side: int, steps: int, state: str, *dtypes: str) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        path = Path(scratch, "volume.npy")
        write_volume(path, side)
        os.sync()
        # The threads that numpy's import starts would spin for the first part of each run.
        command: list[str | Path] = ["env", "OPENBLAS_NUM_THREADS=1", *PYTHON, HERE / "croppers.py"]
        for dtype in dtypes:
            ways = [
                Contender(name, path, [*command, way, path, dtype, str(steps), state])
                for way, name in WAYS.items()
            ]
            race(ways, rounds, cold=state == "cold")
            print(f"{steps:,} batches from a volume of {side}^3, as {dtype.upper()}:\n")
            print_table(ways, rates=False)
            work = f"crops as {dtype.upper()}, {state}, over a memmap"
            judge_speed(work, ways[0], ways[1:3], 2)


def warm_crops(folder: Path, rounds: int) -> None:
    """Random crops of 64^3 from U16, in batches of 8, warm"""
    compare(folder, rounds, 512, 600, "warm", "f32", "u16")


def cold_crops(folder: Path, rounds: int) -> None:
    """Random crops of 64^3 from U16, in batches of 8, cold"""
    compare(folder, rounds, 1024, 16, "cold", "f32")
