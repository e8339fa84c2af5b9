"""The benchmark's suite for Python's calls on single tensors. Its docstring is a heading."""

from pathlib import Path

import numpy as np
import safetensors.numpy
from race import HERE, Contender, race
from suite_python import PYTHON
from targets import judge_speed

# Rows of F32, by the name of their size.
SHAPES = {"small": (64, 16), "large": (65536, 1024)}
SHORT_ROWS = (1 << 20, 16)

# The work, its file's ending, our function, the others by their labels, and our target if large.
CASES = [
    (
        "`open_raw`, and a load",
        "npy",
        "raw",
        {"`np.fromfile`": "fromfile", "`np.memmap`": "memmap"},
        1,
    ),
    ("`open_bytes` of npy, and a load", "npy", "bytes", {"`np.load`": "numpy"}, 1),
    ("the same, of safetensors", "safetensors", "bytes", {"safetensors": "safetensors"}, 2),
    ("`T`, and a load", "npy", "transpose", {"memmap": "numpy"}, 2),
    ("a sixteenth of the rows, again and again", "npy", "rows", {"memmap": "numpy"}, 0.8),
    ("the same, with the open", "npy", "first_rows", {"memmap": "numpy"}, 0.5),
    ("`stats`", "npy", "stats", {"numpy": "numpy"}, 3),
    ("`Appender`, row by row", "npy", "append", {"`write` and `fsync`": "numpy"}, 1),
    ("`Appender`, by documents", "npy", "documents", {"Megatron's way": "megatron"}, 1),
    ("a load in a `Context`", "npy", "context", {"outside it": "default"}, 0.9),
    ("a load to JAX", "safetensors", "jax", {"`safetensors.flax`": "safetensors"}, 2),
    ("an epoch of batches for JAX", "npy", "jax_batches", {"memmap": "numpy"}, 1),
]


def ensure(folder: Path, shape: tuple[int, int], ending: str) -> Path:
    """The safetensors file has the same values as 16 tensors."""
    path = folder / "tensor-calls" / f"{shape[0]}x{shape[1]}.{ending}"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        array = np.random.default_rng(0).standard_normal(shape, np.float32)
        unfinished = path.with_stem("unfinished")
        if ending == "npy":
            np.save(unfinished, array)
        else:
            parts = {f"part{i}": part for i, part in enumerate(np.split(array, 16))}
            safetensors.numpy.save_file(parts, unfinished)
        unfinished.rename(path)
    return path


def compare(path: Path, call: str, rivals: dict[str, str], rounds: int) -> list[Contender]:
    everyone = [
        Contender(label, path, [*PYTHON, HERE / "tensor_calls.py", f"{call}_{who}", path], False)
        for label, who in {"lazytensor": "ours", **rivals}.items()
    ]
    race(everyone, rounds)
    return everyone


def shown(contender: Contender) -> str:
    return contender.failure or f"{1e3 * contender.best:.3f} ms"


def calls(folder: Path, rounds: int) -> None:
    """Python's raw files, buffers, views, rows, statistics, appender and JAX, warm"""
    print("| work | F32 array | lazytensor | others |\n|---|---|---:|---|")
    for work, ending, call, rivals, target in CASES:
        for shape in [*SHAPES.values(), *[SHORT_ROWS][: "rows" in call]]:
            us, *others = compare(ensure(folder, shape, ending), call, rivals, rounds)
            theirs = "; ".join(f"{other.name} {shown(other)}" for other in others)
            print(f"| {work} | {shape[0]} x {shape[1]} | {shown(us)} | {theirs} |", flush=True)
            if shape == SHAPES["large"]:
                judge_speed(f"{work}, beside {' or '.join(rivals)}", us, others, target)
    print()
