"""The benchmark's suites for datasets of many files. Each docstring is a heading."""

import subprocess
import sys
from pathlib import Path

from data import WIDE_ROWS, ensure
from race import CORES, HERE, Contender, print_table, race
from suite_dataset import ours
from targets import judge, judge_speed

SCRIPT = HERE / "sample_files.py"
KINDS = {
    "small": "20,000 npy of 12 KiB",
    "images": "5,000 npy of 147 KiB",
    "ragged": "5,000 deflated npz, ragged",
}


def shards(folder: Path, rounds: int) -> None:
    """A shuffled epoch of 500,000 rows of 3 KiB, from one file and from 2,000, warm"""
    many = ensure(folder, "shards-2000")
    everyone = [
        ours("one file", ensure(folder, WIDE_ROWS)),
        ours("**2,000 shards**", many),
        ours("the same with `LT_LOADER_IMMUTABLE`", many, "immutable"),
        ours("one file, the second epoch", folder / WIDE_ROWS, "second"),
        ours("**2,000 shards**, the second epoch", many, "second"),
    ]
    race(everyone, rounds)
    print_table(everyone)
    one, sharded, _, one_again, sharded_again = (contender.best for contender in everyone)
    judge("2,000 shards, with their opens, in times of one file", sharded / one, 2, "x", most=True)
    judge("the same, in the second epoch", sharded_again / one_again, 2, "x", most=True)


def race_files(folder: Path, rounds: int, *, cold: bool) -> None:
    for kind, title in KINDS.items():
        path = folder / "samples" / kind
        if not path.exists():
            subprocess.run([sys.executable, SCRIPT, "make", path], check=True, stdout=sys.stderr)
        ways = {f"**lazytensor**, {title}": ["ours", path]}
        for workers in 0, CORES, 4 * CORES:
            ways[f"`DataLoader`, workers={workers}"] = ["data_loader", path, str(workers)]
        us, alone, *with_workers = everyone = [
            Contender(name, path, [sys.executable, SCRIPT, *arguments], allocates=False)  # type: ignore[list-item]
            for name, arguments in ways.items()
        ]
        race(everyone, rounds, cold=cold)
        print_table(everyone)
        work = f"{title}, {'cold' if cold else 'warm'}"
        judge_speed(f"{work}, over `np.load` in workers", us, with_workers, 4)
        judge_speed("the same, with no workers", us, [alone], 4)


def warm_files(folder: Path, rounds: int) -> None:
    """A shuffled epoch with one file for each sample, in batches of 64, warm"""
    race_files(folder, rounds, cold=False)


def cold_files(folder: Path, rounds: int) -> None:
    """A shuffled epoch with one file for each sample, in batches of 64, cold"""
    race_files(folder, rounds, cold=True)
