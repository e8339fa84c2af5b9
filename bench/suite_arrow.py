"""The benchmark's suite for Arrow datasets. The docstring is a heading."""

import subprocess
import sys
from pathlib import Path

from race import CORES, HERE, Contender, print_table, race
from targets import judge_speed

SCRIPT = HERE / "arrow_batches.py"


def packed(folder: Path, rounds: int) -> None:
    """A shuffled epoch of 51 million tokens in Arrow, packed as 16 x 1,024 with positions, warm"""
    folder /= "arrow"
    if not (folder / "documents" / "state.json").exists():
        subprocess.run([sys.executable, SCRIPT, "make", folder], check=True, stdout=sys.stderr)

    def contender(name: str, way: str, data: str, workers: int = 0) -> Contender:
        command: list[str | Path] = [sys.executable, SCRIPT, way, folder / data, str(workers)]
        return Contender(name, folder / data, command, allocates=False)

    ours = [
        contender("**lazytensor**, 100 record batches", "ours", "documents"),
        contender("5,000 record batches", "ours", "small"),
        contender("through a shuffled `datasets.Dataset`", "ours_mapped", "documents"),
    ]
    ahead = [
        contender(f"`DataLoader`, packed ahead, workers={n}", "packed_ahead", "packed", n)
        for n in (0, CORES)
    ]
    name = f"`DataLoader`, flattening collator, workers={CORES}"
    flattening = [contender(name, "flattening", "documents", CORES)]
    race(ours + ahead + flattening, rounds)
    print_table(ours + ahead + flattening)
    judge_speed("packed Arrow batches, over `datasets` and a collator", ours[0], flattening, 20)
    judge_speed("the same, over a copy that was packed ahead", ours[0], ahead, 20)
