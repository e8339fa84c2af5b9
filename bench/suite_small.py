"""The benchmark's suite for Python's calls on tiny cached data. Its docstring is a heading."""

import importlib
import itertools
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
SIZES = {"16 B": 16, "4 KiB": 4 << 10, "64 KiB": 64 << 10, "1 MiB": 1 << 20}
LARGE_FILE, MOST_PIECES = 64 << 20, 4096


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


def sized_calls(folder: Path, nbytes: int, framework: Any) -> dict[str, tuple[Call, Call]]:
    """Ours and the peer's. Each call takes another piece of a large file, in a shuffled order."""
    import lazytensor as lt
    import lazytensor.safetensors
    import torch

    rows = np.ones((LARGE_FILE // nbytes, nbytes // 4), "f4")
    order = np.random.default_rng(0).permutation(len(rows))[:MOST_PIECES].tolist()
    model, npy, one = (folder / f"sized.{it}" for it in ("safetensors", "npy", "one.safetensors"))
    safetensors.numpy.save_file({"rest": rows} | {str(i): rows[i] for i in order}, model)
    safetensors.numpy.save_file({"x": rows[0]}, one)
    np.save(npy, rows)
    kind = {"numpy": "np", "torch": "pt"}[framework]
    ours = lazytensor.safetensors.safe_open(model, kind)
    theirs: Any = safetensors.safe_open(model, kind)
    table, mapped = lt.open(npy)["data"], np.load(npy, mmap_mode="r")
    dataset = lt.Dataset({"x": npy}, framework)
    index, name = itertools.cycle(order).__next__, itertools.cycle(map(str, order)).__next__
    # For PyTorch, safetensors gives a view of its mapping, and reads nothing until that is used.
    own: Any = (lambda it: it) if framework == "numpy" else torch.clone
    copy: Any = np.array if framework == "numpy" else lambda it: torch.from_numpy(np.array(it))
    load_file = importlib.import_module(f"safetensors.{framework}").load_file
    return {
        "`get_tensor`": (lambda: ours.get_tensor(name()), lambda: own(theirs.get_tensor(name()))),
        "`get_slice`": (
            lambda: ours.get_slice("rest")[index()],
            lambda: own(theirs.get_slice("rest")[index()]),
        ),
        "`load`": (lambda: lt.load(one, framework), lambda: own(load_file(one)["x"])),
        "`tensor[i].load()`": (
            lambda: table[index()].load(framework),
            lambda: copy(mapped[index()]),
        ),
        "`dataset[i]`": (lambda: dataset[index()], lambda: {"x": copy(mapped[index()])}),
    }


def best_time(call: Call) -> float:
    times: list[float] = []
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        for _ in range(REPEATS):
            call()
        times.append((time.perf_counter() - start) / REPEATS)
    return min(times)


def best_times(ours: Call, theirs: Call, rounds: int) -> list[float]:
    times = [(best_time(ours), best_time(theirs)) for _ in range(rounds)]
    return [*map(min, zip(*times, strict=True))]


def measure_sizes(folder: Path, rounds: int) -> None:
    for framework, (size, nbytes) in itertools.product(("numpy", "torch"), SIZES.items()):
        for work, calls in sized_calls(folder, nbytes, framework).items():
            print(f"{work}, {framework}", size, *best_times(*calls, rounds), sep="|")


def measure(folder: Path, rounds: int) -> None:
    for work, (ours, peer, theirs) in make_calls(folder).items():
        print(work, peer, *best_times(ours, theirs, rounds), sep="|")


def run(function: str, folder: Path, rounds: int) -> list[list[str]]:
    (folder / "small").mkdir(exist_ok=True)
    command = [*PYTHON, __file__, function, str(folder / "small"), str(rounds)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
    return [line.split("|") for line in done.stdout.splitlines()]


def small_calls(folder: Path, rounds: int) -> None:
    """Python's calls on cached tensors of 1 KiB, and on rows of 256 bytes"""
    print("| work | ours, us | peer | us | time ratio |\n|---|---:|---|---:|---:|")
    for work, peer, *seconds in run("measure", folder, rounds):
        ours, theirs = (1e6 * float(it) for it in seconds)
        print(f"| {work} | {ours:.1f} | {peer} | {theirs:.1f} | {theirs / ours:.2f} |")
        judge(f"tiny and cached: {work}, over {peer}", theirs / ours, 1, "x")
    print()


def small_sizes(folder: Path, rounds: int) -> None:
    """Python's calls on cached pieces of a large file: our us, and the peer's time over ours"""
    cells: dict[str, list[str]] = {}
    for work, size, *seconds in run("measure_sizes", folder, rounds):
        ours, theirs = (1e6 * float(it) for it in seconds)
        cells.setdefault(work, []).append(f"{ours:.1f} ({theirs / ours:.2f})")
        judge(f"{size} and cached: {work}, over its peer", theirs / ours, 1, "x")
    print(f"| work | {' | '.join(SIZES)} |\n|---|{'---:|' * len(SIZES)}")
    for work, row in cells.items():
        print(f"| {work} | {' | '.join(row)} |")
    print()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
