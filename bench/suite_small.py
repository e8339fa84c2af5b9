"""The benchmark's suite for Python's calls on tiny cached data. Its docstring is a heading."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from suite_python import PYTHON
from targets import judge

Call = Callable[[], object]
SECONDS, REPEATS = 0.1, 20


def make_calls(folder: Path) -> dict[str, tuple[Call, str, Call]]:
    """For each piece of work: our call, the peer's name, and its call."""
    import lazytensor as lt
    import lazytensor.safetensors

    tensors = {f"t{i}": np.full((16, 16), i, "f4") for i in range(4)}
    plain, summed = folder / "plain.safetensors", folder / "summed.safetensors"
    npy, rows = folder / "one.npy", folder / "rows.npy"
    safetensors.numpy.save_file(tensors, plain)
    lt.save(tensors, summed)
    np.save(npy, tensors["t0"])
    np.save(rows, np.ones((10_000, 64), "f4"))
    ours = lazytensor.safetensors.safe_open(plain, "np")
    theirs: Any = safetensors.safe_open(plain, "np")
    file, table, mapped = lt.open(plain), lt.open(rows)["data"], np.load(rows, mmap_mode="r")
    dataset, picks = lt.Dataset({"x": rows}), np.array([5, 900, 33, 7000])

    def their_load() -> object:
        return safetensors.numpy.load_file(plain)

    def their_tensor() -> object:
        return theirs.get_tensor("t1")

    return {
        "`get_tensor`": (lambda: ours.get_tensor("t1"), "safetensors", their_tensor),
        "`get_slice`": (
            lambda: ours.get_slice("t1")[2:4],
            "safetensors",
            lambda: theirs.get_slice("t1")[2:4],
        ),
        "`file[name].load()`": (lambda: file["t1"].load(), "safetensors", their_tensor),
        "`load` of four tensors": (lambda: lt.load(plain), "safetensors", their_load),
        "the same, with checksums": (lambda: lt.load(summed), "safetensors", their_load),
        "`load` of an npy file": (lambda: lt.load(npy), "`np.load`", lambda: np.load(npy)),
        "`tensor[i].load()`": (lambda: table[77].load(), "memmap", lambda: np.array(mapped[77])),
        "four rows by a list": (lambda: np.asarray(table[picks]), "memmap", lambda: mapped[picks]),
        "`dataset[i]`": (lambda: dataset[77], "memmap", lambda: {"x": np.array(mapped[77])}),
    }


def best_time(call: Call) -> float:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        for _ in range(REPEATS):
            call()
        times.append((time.perf_counter() - start) / REPEATS)
    return min(times)


def measure(folder: Path, rounds: int) -> None:
    for work, (ours, peer, theirs) in make_calls(folder).items():
        times = [(best_time(ours), best_time(theirs)) for _ in range(rounds)]
        print(work, peer, *map(min, zip(*times, strict=True)), sep="|")


def small_calls(folder: Path, rounds: int) -> None:
    """Python's calls on cached tensors of 1 KiB, and on rows of 256 bytes"""
    (folder / "small").mkdir(exist_ok=True)
    command = [*PYTHON, __file__, str(folder / "small"), str(rounds)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    print("| work | ours, us | peer | us | time ratio |\n|---|---:|---|---:|---:|")
    for work, peer, *seconds in (line.split("|") for line in done.stdout.splitlines()):
        ours, theirs = (1e6 * float(it) for it in seconds)
        print(f"| {work} | {ours:.1f} | {peer} | {theirs:.1f} | {theirs / ours:.2f} |")
        judge(f"tiny and cached: {work}, over {peer}", theirs / ours, 1, "x")
    print()


if __name__ == "__main__":
    measure(Path(sys.argv[1]), int(sys.argv[2]))
