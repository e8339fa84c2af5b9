"""The benchmark's suite for mixtures. Each docstring is a heading."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from race import HERE
from suite_python import PYTHON
from targets import judge

STEPS = 4000
WAYS = {
    "mixed": "**`Loader(Mix(...))`**",
    "plain": "a `Loader` of the same files as one dataset, with no weights",
    "memmaps": "numpy memmaps, `choice` and `stack`",
}


def run(way: str, folder: str, steps: int) -> dict[str, float]:
    # The threads that numpy's import starts would spin for the first part of each run.
    command = [
        "env",
        "OPENBLAS_NUM_THREADS=1",
        *PYTHON,
        str(HERE / "mixers.py"),
        way,
        folder,
        str(steps),
    ]
    return dict(json.loads(subprocess.check_output(command)))


def first_batch(folder: Path, rounds: int) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for i in range(100):
            np.lib.format.open_memmap(f"{scratch}/{i}.npy", "w+", np.uint16, (10**10,))
        results = [run("mixed", scratch, 500) for _ in range(rounds)]
    first = 1e3 * max(result["first"] for result in results)
    peak = max(result["peak_mib"] for result in results)
    print(
        f"100 sparse sources of 10^10 tokens: at worst, the first batch came {first:.0f} ms after "
        f"the open began, and the Python process peaked at {peak:.0f} MiB over 500 batches.\n"
    )
    judge("100 sources, 10^12 tokens: the first batch", first, 1000, " ms", most=True)
    judge("100 sources, 10^12 tokens: peak memory", peak, 100, " MiB", most=True)


def warm_seconds(folder: Path, rounds: int, sources: int) -> list[float]:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        for i in range(sources):
            np.save(f"{scratch}/{i}.npy", rng.integers(0, 50_000, 2**27 // sources, np.uint16))
        seconds = [[run(way, scratch, STEPS)["seconds"] for way in WAYS] for _ in range(rounds)]
    return [min(each) for each in zip(*seconds, strict=True)]


def mixtures(folder: Path, rounds: int) -> None:
    """Mixtures of windows of 1,025 tokens, U16 to I64, in batches of 64"""
    first_batch(folder, rounds)
    few, many = warm_seconds(folder, rounds, 4), warm_seconds(folder, rounds, 100)
    print(f"| {STEPS:,} batches from 256 MiB, warm | 4 sources | 100 sources |\n|---|---:|---:|")
    for name, a, b in zip(WAYS.values(), few, many, strict=True):
        print(f"| {name} | {a:.3f} s | {b:.3f} s |")
    print()
