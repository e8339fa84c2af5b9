"""The benchmark's suites for the compute layer. Each docstring is a heading."""

import subprocess
import sys
from pathlib import Path

from data import ensure
from race import BUILD, HERE, OURS, Contender, peer, print_table, race
from targets import judge, judge_speed

OPS = BUILD / "bench" / "ops"
SIDES = (8192, 1024)

Times = dict[str, dict[str, float]]


def statistics(folder: Path, rounds: int) -> None:
    """Statistics of 512 MiB of F32, with mean 1e6 and deviation 1"""
    import numpy

    path = ensure(folder, "normal.npy")
    everyone = [
        Contender("**lazytensor**", path, [OURS, "stats", path, "loaded"]),
        Contender("with the histogram", path, [OURS, "stats", path, "loaded", "histogram"]),
        Contender("from the cached file", path, [OURS, "stats", path, "lazy"]),
        peer("numpy: min, max, mean, std, NaN count", "numpy_stats", path),
    ]
    race(everyone, rounds)
    print_table(everyone)
    exact = numpy.load(path).astype("f8")
    mean, std = exact.mean(), exact.std()
    error = max(max(abs(c.result["mean"] - mean), abs(c.result["std"] - std)) for c in everyone[:3])
    print(f"The mean and the deviation are within {error:.0e} of numpy's in F64.\n")
    judge_speed("statistics, over numpy", everyone[0], everyone[-1:], 10)
    judge("statistics: error, per unit of deviation", 1e6 * error / std, 1, " ppm", most=True)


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
    return f"{1e3 * row['ours']:.3f} | {1e3 * row['peer']:.3f} | {row['peer'] / row['ours']:.2f}"


def operations(folder: Path, rounds: int) -> None:
    """Operations on square matrices, beside PyTorch with as many threads"""
    large, small = (
        best_times([[OPS, "cpu", side], [sys.executable, HERE / "ops.py", "cpu", side]], rounds)
        for side in map(str, SIDES)
    )
    heads = (f"{side}: ours, ms | PyTorch, ms | time ratio" for side in SIDES)
    print(f"| | {' | '.join(heads)} |\n|---|{'---:|' * 6}")
    for name in large:
        print(f"| {name} | {cells(large[name])} | {cells(small[name])} |")
    print()
    for side, times in zip(SIDES, (large, small), strict=True):
        for work in ("cast", "add", "exp", "log", "random", "sum", "transpose", "gather"):
            worst = min(t["peer"] / t["ours"] for name, t in times.items() if name.startswith(work))
            judge(f"{work} at {side}, the worst case, over PyTorch", worst, 1, "x")


def products(folder: Path, rounds: int) -> None:
    """F32 matrix products, beside OpenBLAS called directly"""
    times = best_times([[OPS, "matmul"]], rounds)
    print("| | ours, ms | direct, ms | time ratio |\n|---|---:|---:|---:|")
    for name, row in times.items():
        print(f"| {name} | {cells(row)} |")
    print()
    worst = min(row["peer"] / row["ours"] for row in times.values())
    judge("matmul, the worst case, of the BLAS", 100 * worst, 95, "%")
