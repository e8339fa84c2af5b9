"""The benchmark's suites for the compute layer. Each docstring is a heading."""

import os
import subprocess
import sys
import time
from pathlib import Path

from data import ensure
from race import BUILD, HERE, OURS, Contender, peer, print_table, race, wake_memory, warm
from targets import judge, judge_speed

OPS = BUILD / "bench" / "ops"
SHAPES = ("8192", "1024", "10007x101", "64")

Times = dict[str, dict[str, float]]


# What a user of numpy runs in place of the command. It prints how long it took after its imports.
NUMPY_STATS = """
import sys, time, numpy
start = time.perf_counter()
x = numpy.load(sys.argv[1])
x.min(), x.max(), x.mean(), x.std(), numpy.count_nonzero(numpy.isnan(x))
print(time.perf_counter() - start)
"""


def time_process(command: list[str | Path], path: Path) -> tuple[float, str]:
    # The tool itself is timed, and not libtool's script that starts it.
    env = {**os.environ, "LD_LIBRARY_PATH": str(BUILD / ".libs")}
    warm(path)
    wake_memory(path, 3)
    start = time.perf_counter()
    done = subprocess.run([*command, path], check=True, stdout=subprocess.PIPE, text=True, env=env)
    return time.perf_counter() - start, done.stdout


def whole_command(path: Path, rounds: int) -> None:
    tool, process, work = [], [], []
    for _ in range(rounds):
        tool.append(time_process([BUILD / ".libs" / "tensor-inspect", "stats"], path)[0])
        seconds, printed = time_process([sys.executable, "-c", NUMPY_STATS], path)
        process.append(seconds)
        work.append(float(printed))
    print("| from the cached file | best, s | time ratio |\n|---|---:|---:|")
    for name, times in (
        ("**tensor-inspect stats**, the whole process, with the histogram", tool),
        ("numpy, the whole process, with none", process),
        ("the same without starting Python and importing numpy", work),
    ):
        print(f"| {name} | {min(times):.3f} | {min(times) / min(tool):.2f} |")
    print()
    judge("tensor-inspect stats, over numpy's process", min(process) / min(tool), 10, "x")


def statistics(folder: Path, rounds: int) -> None:
    """Statistics of 512 MiB of F32, with mean 1e6 and deviation 1"""
    import numpy

    path = ensure(folder, "normal.npy")
    everyone = [
        Contender("**lazytensor**", path, [OURS, "stats", path, "loaded"]),
        Contender("with the histogram", path, [OURS, "stats", path, "loaded", "histogram"]),
        peer("numpy: min, max, mean, std, NaN count", "numpy_stats", path),
    ]
    race(everyone, rounds)
    print_table(everyone)
    exact = numpy.load(path).astype("f8")
    mean, std = exact.mean(), exact.std()
    error = max(max(abs(c.result["mean"] - mean), abs(c.result["std"] - std)) for c in everyone[:2])
    print(f"The mean and the deviation are within {error:.0e} of numpy's in F64.\n")
    judge_speed("statistics, over numpy", everyone[0], everyone[-1:], 10)
    judge("statistics: error, per unit of deviation", 1e6 * error / std, 1, " ppm", most=True)
    del exact
    whole_command(path, rounds)


def best_times(commands: list[list[str | Path]], rounds: int) -> Times:
    """Each command prints lines of "ours" or "peer", a name and seconds."""
    times: Times = {}
    for number in range(rounds):
        for command in commands[:: -1 if number % 2 else 1]:
            done = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True)
            for who, name, seconds in (line.split("|") for line in done.stdout.splitlines()):
                row = times.setdefault(name, {})
                row[who] = min(float(seconds), row.get(who, float("inf")))
    return times


def cells(row: dict[str, float]) -> str:
    return f"{1e3 * row['ours']:.4f} | {1e3 * row['peer']:.4f} | {row['peer'] / row['ours']:.2f}"


def operations(folder: Path, rounds: int) -> None:
    """Operations on matrices, beside PyTorch with as many threads"""
    tables = [
        best_times([[OPS, "cpu", shape], [sys.executable, HERE / "ops.py", "cpu", shape]], rounds)
        for shape in SHAPES
    ]
    heads = (f"{shape}: ours, ms | PyTorch, ms | time ratio" for shape in SHAPES)
    print(f"| | {' | '.join(heads)} |\n|---|{'---:|' * 3 * len(SHAPES)}")
    for name in tables[0]:
        print(f"| {name} | {' | '.join(cells(times[name]) for times in tables)} |")
    print()
    for shape, times in zip(SHAPES, tables, strict=True):
        worst, name = min((row["peer"] / row["ours"], name) for name, row in times.items())
        judge(f"operations at {shape}, the worst ({name}), over PyTorch", worst, 1, "x")


def products(folder: Path, rounds: int) -> None:
    """F32 matrix products, beside OpenBLAS called directly"""
    times = best_times([[OPS, "matmul"]], rounds)
    print("| | ours, ms | direct, ms | time ratio |\n|---|---:|---:|---:|")
    for name, row in times.items():
        print(f"| {name} | {cells(row)} |")
    print()
    worst = min(row["peer"] / row["ours"] for row in times.values())
    judge("matmul, the worst case, of the BLAS", 100 * worst, 95, "%")
