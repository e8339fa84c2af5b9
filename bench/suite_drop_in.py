"""The benchmark's suites for lazytensor.safetensors. Each docstring is a heading."""

import os
import shutil
from pathlib import Path

from data import MODEL, ensure
from race import HERE, Contender, race
from suite_python import PYTHON, show
from targets import judge_speed

TITLES = {
    "load_file": "`load_file`",
    "one_pass": "`load_file` and one pass over the values, which may be left mapped",
    "get_tensor": "`get_tensor` of each",
    "rows": "`get_slice`, an eighth of each by rows",
    "columns": "`get_slice`, an eighth of each by columns",
    "load": "`load` from bytes",
    "save": "`save` to bytes",
    "save_file": "`save_file`",
}


def compare(path: Path, job: str, framework: str, rounds: int, *, cold: bool = False) -> None:
    scratch = path.parent / "scratch"

    def contender(name: str, package: str, backend: str = "mmap", job: str = job) -> Contender:
        arguments: list[str | Path] = [job, path, package, framework, backend, scratch / "saved"]
        command = [*PYTHON, HERE / "drop_in.py", *arguments]
        return Contender(name, path, command, scratch=scratch if "save_" in job else None)

    us, unjudged = contender("**lazytensor.safetensors**", "lazytensor.safetensors"), []
    if job == "one_pass":
        us, unjudged = contender("**after `install()`, mapped**", "installed"), [us]
    if job == "save_file":
        rivals = [contender("safetensors + fsync", "safetensors", job="save_and_sync")]
        unjudged = [contender("safetensors, not yet on the disk", "safetensors")]
    elif job in ("load", "save"):
        rivals = [contender("safetensors", "safetensors")]
    else:
        rivals = [contender(f"safetensors, {it}", "safetensors", it) for it in ("mmap", "pread")]
    # A cold file's pages in the cache are new memory too.
    os.environ["BENCH_GROWTH"] = "2" if cold else "1"
    race([us, *rivals, *unjudged], rounds, cold=cold)
    del os.environ["BENCH_GROWTH"]
    shutil.rmtree(scratch, ignore_errors=True)
    title = f"{TITLES[job]}, {framework}{', cold' if cold else ''}"
    show(title, [us, *rivals, *unjudged], rates=path.name == MODEL)
    judge_speed(f"drop-in, {path.stem}: {title}, over safetensors", us, rivals, 1)


def small(folder: Path, rounds: int) -> None:
    """The drop-in beside safetensors: 20,000 tensors of 16 bytes"""
    path = ensure(folder, "names-20000.safetensors")
    for job in ("get_tensor", "load_file", "rows", "load", "save", "save_file"):
        # safetensors.numpy.load has no BF16.
        for framework in ("torch",) if job == "load" else ("numpy", "torch"):
            compare(path, job, framework, rounds)


def large(folder: Path, rounds: int) -> None:
    """The drop-in beside safetensors: the 2 GB bf16 model"""
    path = ensure(folder, MODEL)
    for job in TITLES:
        compare(path, job, "torch", rounds)
    for job in ("load_file", "one_pass", "get_tensor", "rows"):
        compare(path, job, "torch", rounds, cold=True)
