"""The benchmark's suite of everyday jobs at three sizes. Its docstring is a heading."""

import json
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from race import HERE
from suite_python import PYTHON
from targets import judge

SIZES = ("tiny", "usual", "tenfold")


def everyday(folder: Path, rounds: int) -> None:
    """Everyday jobs of Python and the tool, warm, the furthest behind first"""
    times: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    folder.mkdir(parents=True, exist_ok=True)
    for size in SIZES:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            for _ in range(rounds):
                command = [*PYTHON, str(HERE / "jobs.py"), scratch, size]
                for line in subprocess.check_output(command).splitlines():
                    work, *pair = json.loads(line)
                    times[work][size].append(pair)

    rows = []
    for work, by_size in times.items():
        best = [[min(own) for own in zip(*by_size[size], strict=True)] for size in SIZES]
        cells = " | ".join(f"{1e3 * ours:.2f} | {theirs / ours:.2f}" for ours, theirs in best)
        rows.append((min(theirs / ours for ours, theirs in best), f"| {work} | {cells} |"))
    print("| work | peer |", " ".join(f"{size}: ours, ms | ratio |" for size in SIZES))
    print("|---|---|" + "---:|---:|" * len(SIZES))
    print(*(row for _, row in sorted(rows)), "", sep="\n", flush=True)
    judge("everyday jobs: the worst, over its peer", min(rows)[0], 1, "x")
