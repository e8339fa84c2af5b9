"""The benchmark's suite for the Python package. Its docstring is a heading."""

import statistics
import sys
import sysconfig
from pathlib import Path

import suite_dataset as dataset
from data import MODEL, WIDE_ROWS, ensure
from race import BUILD, HERE, Contender, ours, print_table, race
from suite_load import safetensors_forms
from targets import judge, judge_speed

FRAMEWORKS = ("numpy", "torch")
MODULES = f"{BUILD / 'python'}:{sysconfig.get_path('purelib')}"
PYTHON = ["env", "-u", "PYTHONDONTWRITEBYTECODE", f"PYTHONPATH={MODULES}", sys.executable]
IMPORT = """
import os, time
start = time.perf_counter()
import %s
print('{"seconds": %%f}' %% (time.perf_counter() - start))
"""


def in_each_framework(call: str, path: Path, *options: str) -> list[Contender]:
    program: list[str | Path] = [*PYTHON, HERE / "ours.py"]
    return [
        Contender(f"**`{call}`**, {name}", path, [*program, f"{call}_{name}", path, *options])
        for name in FRAMEWORKS
    ]


def show(title: str, everyone: list[Contender], *, rates: bool = True) -> None:
    print(f"#### {title}\n")
    print_table(everyone, rates=rates)


def loads(model: Path, rounds: int, state: str) -> None:
    c, package = ours("lazytensor from C", model), in_each_framework("load", model)
    safetensors = safetensors_forms(model)
    everyone = [c, *package, *safetensors]
    race(everyone, rounds, cold=state == "cold")
    show(f"The 2 GB bf16 model, {state}", everyone)
    for name, us in zip(FRAMEWORKS, package, strict=True):
        if us.failure:
            sys.exit(us.failure)
        if state == "cold":
            judge(f"cold load to {name}: time, over C's", us.best / c.best, 1.05, "x", most=True)
        judge_speed(f"{state} load to {name}, over safetensors", us, safetensors, 3)


def beside_c(model: Path, rounds: int) -> None:
    """A warm load is short, and its best time of five moves by more than the target allows."""
    c, package = ours("lazytensor from C", model), in_each_framework("load", model)
    race([c, *package], 4 * rounds)
    show("The same, warm, beside C alone for four times the rounds", [c, *package])
    for name, us in zip(FRAMEWORKS, package, strict=True):
        judge(f"warm load to {name}: time, over C's", us.best / c.best, 1.05, "x", most=True)


def small_tensors(path: Path, rounds: int) -> None:
    everyone = [
        ours("lazytensor from C", path),
        *in_each_framework("load", path),
        *safetensors_forms(path),
    ]
    race(everyone, rounds)
    show("100,000 tensors of 16 bytes, warm", everyone, rates=False)


def batches(path: Path, rounds: int) -> None:
    package = in_each_framework("Loader", path, str(dataset.EPOCH))
    for us in package:
        us.allocates = False
    numpy = dataset.numpy_forms(path)
    by_row = dataset.data_loaders("by row", "torch_rows", path)
    by_batch = dataset.data_loaders("by batch", "torch_batches", path)
    everyone = [dataset.ours("lazytensor from C", path), *package, *numpy, *by_row, *by_batch]
    race(everyone, rounds)
    show("A shuffled epoch of 500,000 rows of 3 KiB, warm", everyone)
    for name, us in zip(FRAMEWORKS, package, strict=True):
        judge_speed(f"`Loader` to {name}, over numpy", us, numpy, 2)
        judge_speed(f"`Loader` to {name}, over `DataLoader`", us, by_row, 10)
        judge_speed("the same, with a dataset that indexes whole batches", us, by_batch, 10)


def cold_batches(path: Path, rounds: int) -> None:
    package = in_each_framework("Loader", path, str(dataset.COLD_STEPS))
    c = dataset.ours("lazytensor from C", path, steps=dataset.COLD_STEPS)
    numpy = dataset.cold_numpy_forms(path)
    dataset.race_cold([c, *package, *numpy], rounds)
    show("The first 20,480 of those rows, cold", [c, *package, *numpy], rates=False)
    for name, us in zip(FRAMEWORKS, package, strict=True):
        judge_speed(f"`Loader` to {name}, cold, over numpy", us, numpy, 5)


def imports(rounds: int) -> None:
    # With -S, no .pth file has imported anything first.
    everyone = [
        Contender(f"`import {name}`", HERE / "ours.py", [*PYTHON, "-S", "-c", IMPORT % name], False)
        for name in ("lazytensor", "safetensors", "numpy")
    ]
    race(everyone, 3 * rounds)
    show("Importing", everyone, rates=False)
    median = 1e3 * statistics.median(everyone[0].times)
    judge("`import lazytensor`, the median", median, 30, " ms", most=True, digits=1)


def package(folder: Path, rounds: int) -> None:
    """The Python package"""
    for state in ("warm", "cold"):
        loads(ensure(folder, MODEL), rounds, state)
    beside_c(ensure(folder, MODEL), rounds)
    small_tensors(ensure(folder, "names-100000.safetensors"), rounds)
    batches(ensure(folder, WIDE_ROWS), rounds)
    cold_batches(ensure(folder, WIDE_ROWS), rounds)
    imports(rounds)
