"""Times everyday jobs beside what users run without the library: FOLDER SIZE [JOB...].

A job prepares two calls, ours and the peer's, which then take turns. Each line of the output is a
job's description and the best time of each call, as JSON.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import lazytensor
import numpy as np
import safetensors.torch
import torch
from race import BUILD

Call = Callable[[], object]
Job = Callable[["Inputs"], tuple[Call, Call]]

# The blocks of a model and their width, and the rows of a dataset.
SIZES = {"tiny": (1, 12, 100), "usual": (30, 200, 20_000), "tenfold": (300, 200, 200_000)}
SECONDS = 0.25
# The program itself: libtool's script around it takes longer than a tiny job does.
TOOL = BUILD / ".libs" / "tensor-inspect"
JOBS: dict[str, Job] = {}


class Inputs:
    """A model of many small and middling tensors, and rows of 784 bytes with their labels."""

    def __init__(self, folder: Path, size: str) -> None:
        self.folder = folder
        self.blocks, self.width, self.rows = SIZES[size]

    @cached_property
    def model(self) -> Any:
        torch.manual_seed(0)
        nn, width = torch.nn, self.width
        layers = (nn.TransformerEncoderLayer(width, 4, 2 * width) for _ in range(self.blocks))
        return nn.Sequential(*layers).requires_grad_(False)

    @cached_property
    def state(self) -> dict[str, Any]:
        return dict(self.model.state_dict())

    @cached_property
    def arrays(self) -> dict[str, Any]:
        return {name: tensor.numpy() for name, tensor in self.state.items()}

    def file(self, name: str, write: Callable[[Path], object]) -> Path:
        path = self.folder / name
        if not path.exists():
            write(path)
        return path

    @property
    def safetensors(self) -> Path:
        return self.file("m.safetensors", lambda p: safetensors.torch.save_file(self.state, p))

    @property
    def checkpoint(self) -> Path:
        return self.file("m.pt", lambda p: torch.save(self.state, p))

    @property
    def images(self) -> Path:
        rng = np.random.default_rng(0)
        return self.file(
            "x.npy", lambda p: np.save(p, rng.integers(0, 256, (self.rows, 784), "u1"))
        )

    @property
    def labels(self) -> Path:
        return self.file("y.npy", lambda p: np.save(p, np.arange(self.rows) % 10))

    def matrix(self, dtype: str, order: Any = "C") -> Path:
        def write(path: Path) -> None:
            values = np.random.default_rng(0).integers(0, 100, (self.rows, 200))
            np.save(path, values.astype(dtype, order=order))

        return self.file(f"{np.dtype(dtype).str[1:]}{dtype[0] == '>'}{order}.npy", write)


def job(work: str, peer: str) -> Callable[[Job], Job]:
    def register(function: Job) -> Job:
        function.__doc__ = f"{work} | {peer}"
        JOBS[function.__name__] = function
        return function

    return register


def durably(write: Callable[[Path], object], path: Path) -> Call:
    """What a careful user does to get what our saves promise."""

    def call() -> None:
        unfinished = path.with_stem("unfinished")
        write(unfinished)
        sync(unfinished)
        unfinished.rename(path)
        sync(path.parent)

    return call


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def drain(batches: Iterable[object]) -> None:
    for _ in batches:
        pass


def command(*arguments: object) -> Call:
    return lambda: subprocess.run(list(map(str, arguments)), check=True, stdout=subprocess.DEVNULL)


def script(text: str, *paths: Path) -> Call:
    prelude = "import sys, numpy as np, safetensors.numpy as st; paths = sys.argv[1:]\n"
    return command(sys.executable, "-c", prelude + text, *paths)


@job("`load` of a PyTorch checkpoint", "`torch.load`")
def checkpoint(i: Inputs) -> tuple[Call, Call]:
    path = i.checkpoint
    return lambda: lazytensor.load(path, "torch"), lambda: torch.load(path)


@job("`load` of an npz", "`np.load`")
def npz(i: Inputs) -> tuple[Call, Call]:
    path = i.file("m.npz", lambda p: np.savez(p, **i.arrays))
    return lambda: lazytensor.load(path), lambda: dict(np.load(path))


@job("`load` as BF16", "safetensors, and `bfloat16()`")
def narrowed(i: Inputs) -> tuple[Call, Call]:
    path = i.safetensors
    return (
        lambda: lazytensor.load(path, "torch", dtype="bf16"),
        lambda: {k: v.bfloat16() for k, v in safetensors.torch.load_file(path).items()},
    )


@job("`load(mmap=True)`", "safetensors, left mapped")
def mapped(i: Inputs) -> tuple[Call, Call]:
    path = i.safetensors
    return (
        lambda: lazytensor.load(path, "torch", mmap=True),
        lambda: safetensors.torch.load_file(path),
    )


@job("`load_into` a module", "safetensors, and `load_state_dict`")
def into(i: Inputs) -> tuple[Call, Call]:
    path = i.safetensors
    return (
        lambda: lazytensor.load_into(path, i.model),
        lambda: i.model.load_state_dict(safetensors.torch.load_file(path)),
    )


@job("`iterate`, each copied into a parameter", "safetensors' `get_tensor`")
def iterated(i: Inputs) -> tuple[Call, Call]:
    path = i.safetensors

    def peer() -> None:
        with safetensors.safe_open(path, "pt") as file:
            drain(i.state[k].copy_(file.get_tensor(k)) for k in file.offset_keys())

    return lambda: drain(i.state[k].copy_(v) for k, v in lazytensor.iterate(path, "torch")), peer


def matrix_load(path: Path, index: Any = ..., dtype: Any = None) -> tuple[Call, Call]:
    return (
        lambda: lazytensor.open(path)["data"][index].load(dtype=dtype),
        lambda: np.array(np.load(path, mmap_mode="r")[index], dtype, order="C"),
    )


@job("an F64 npy as F32", "memmap")
def doubles(i: Inputs) -> tuple[Call, Call]:
    return matrix_load(i.matrix("f8"), dtype=np.float32)


@job("a big-endian npy", "memmap")
def big_endian(i: Inputs) -> tuple[Call, Call]:
    return matrix_load(i.matrix(">f4"), dtype=np.float32)


@job("a Fortran npy, in C order", "memmap")
def fortran(i: Inputs) -> tuple[Call, Call]:
    return matrix_load(i.matrix("f4", "F"))


@job("one column of an npy", "memmap")
def column(i: Inputs) -> tuple[Call, Call]:
    return matrix_load(i.matrix("f4"), np.s_[:, 7])


@job("every other row and column", "memmap")
def stepped(i: Inputs) -> tuple[Call, Call]:
    return matrix_load(i.matrix("f4"), np.s_[::2, ::2])


@job("`save`", "safetensors, made durable")
def saved(i: Inputs) -> tuple[Call, Call]:
    return (
        lambda: lazytensor.save(i.state, i.folder / "a.safetensors"),
        durably(lambda p: safetensors.torch.save_file(i.state, p), i.folder / "b.safetensors"),
    )


@job("`save` of an npz", "`np.savez`, made durable")
def saved_npz(i: Inputs) -> tuple[Call, Call]:
    return (
        lambda: lazytensor.save(i.arrays, i.folder / "a.npz"),
        durably(lambda p: np.savez(p, **i.arrays), i.folder / "b.npz"),
    )


@job("`load_into` a module and its AdamW", "`torch.load`, and `load_state_dict`")
def resumed(i: Inputs) -> tuple[Call, Call]:
    optimizer = torch.optim.AdamW(i.model.parameters())
    for p in i.model.parameters():
        optimizer.state[p] = {"step": torch.tensor(1.0), "exp_avg": p + 1, "exp_avg_sq": p * p}
    run = {"net": i.model, "optimizer": optimizer}
    ours = i.file("run.safetensors", lambda p: lazytensor.save(run, p))
    theirs = i.file("run.pt", lambda p: torch.save({k: v.state_dict() for k, v in run.items()}, p))
    return (
        lambda: lazytensor.load_into(ours, run),
        lambda: [run[k].load_state_dict(v) for k, v in torch.load(theirs).items()],
    )


def epoch(i: Inputs, batch: int) -> tuple[Call, Call]:
    images, labels = i.images, i.labels

    def ours() -> None:
        x = lazytensor.Field(images, dtype="f32", scale=1 / 255)
        drain(lazytensor.Loader({"x": x, "y": labels}, batch, shuffle=True, framework="torch"))

    def peer() -> None:
        x, y = np.load(images, mmap_mode="r"), np.load(labels)
        order = np.split(np.random.default_rng(0).permutation(len(y)), range(batch, len(y), batch))
        drain((torch.from_numpy(x[k] * np.float32(1 / 255)), torch.from_numpy(y[k])) for k in order)

    return ours, peer


@job("an epoch of images and labels, in batches of 4", "memmap")
def small_batches(i: Inputs) -> tuple[Call, Call]:
    return epoch(i, 4)


@job("an epoch of images and labels, in batches of 128", "memmap")
def batches(i: Inputs) -> tuple[Call, Call]:
    return epoch(i, 128)


@job("`tensor-inspect ls`", "a script")
def tool_ls(i: Inputs) -> tuple[Call, Call]:
    text = (
        "f = st.safe_open(paths[0], 'np')\nfor k in f.keys(): print(k, f.get_slice(k).get_shape())"
    )
    return command(TOOL, "ls", i.safetensors), script(text, i.safetensors)


@job("`tensor-inspect stats`", "a script")
def tool_stats(i: Inputs) -> tuple[Call, Call]:
    text = (
        "for k, v in st.load_file(paths[0]).items(): print(k, v.min(), v.max(), v.mean(), v.std())"
    )
    return command(TOOL, "stats", i.safetensors), script(text, i.safetensors)


@job("`tensor-inspect diff`", "a script")
def tool_diff(i: Inputs) -> tuple[Call, Call]:
    both = i.safetensors, i.file("copy.safetensors", lambda p: shutil.copy(i.safetensors, p))
    text = "a, b = map(st.load_file, paths)\nfor k in a: print(k, np.array_equal(a[k], b[k]))"
    return command(TOOL, "diff", *both), script(text, *both)


@job("`tensor-inspect hash`", "`sha256sum`")
def tool_hash(i: Inputs) -> tuple[Call, Call]:
    return command(TOOL, "hash", i.safetensors), command("sha256sum", i.safetensors)


@job("`tensor-inspect convert`, from PyTorch", "`torch.load` and `save_file`, once imported")
def tool_convert(i: Inputs) -> tuple[Call, Call]:
    path = i.checkpoint
    return command(TOOL, "convert", path, i.folder / "c.safetensors"), durably(
        lambda p: safetensors.torch.save_file(torch.load(path), p), i.folder / "d.safetensors"
    )


@job("`tensor-inspect pack`", "`zstd -T0`")
def tool_pack(i: Inputs) -> tuple[Call, Call]:
    path = i.safetensors
    return command(TOOL, "pack", path, i.folder / "m.ltz"), durably(
        lambda p: command("zstd", "-qf", "-T0", path, "-o", p)(), i.folder / "m.zst"
    )


def best_times(calls: tuple[Call, Call]) -> list[float]:
    times: tuple[list[float], ...] = [], []
    while len(times[0]) < 3 or sum(map(sum, times)) < SECONDS:
        for call, own in zip(calls, times, strict=True):
            start = time.perf_counter()
            result = call()
            own.append(time.perf_counter() - start)
            del result
    return [min(own) for own in times]


def main() -> None:
    os.environ["LD_LIBRARY_PATH"] = str(TOOL.parent)
    inputs = Inputs(Path(sys.argv[1]), sys.argv[2])
    for name in sys.argv[3:] or JOBS:
        print(json.dumps([JOBS[name].__doc__, *best_times(JOBS[name](inputs))]), flush=True)


if __name__ == "__main__":
    main()
