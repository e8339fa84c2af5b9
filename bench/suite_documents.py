"""The benchmark's suite for windows over documents. Its docstring is a heading."""

import shutil
import subprocess
import sys
from pathlib import Path

from race import CORES, HERE, Contender, print_table, race, warm
from targets import judge_speed

SCRIPT: list[str | Path] = [sys.executable, HERE / "documents.py"]


def ensure_shards(folder: Path) -> Path:
    path, partial = folder / "documents", folder / "partial-documents"
    if not path.exists():
        shutil.rmtree(partial, ignore_errors=True)
        subprocess.run([*SCRIPT, "write", partial], check=True)
        partial.rename(path)
    if not (path / "litdata" / "index.json").exists():
        # If litdata is missing, its rows say so.
        subprocess.run([*SCRIPT, "convert", path], capture_output=True)
    return path


def token_shards(folder: Path, rounds: int) -> None:
    """A shuffled epoch of windows of 2,049 tokens from 8 shards of 64 MiB, to PyTorch, warm"""
    path = ensure_shards(folder)

    def contender(name: str, library: str, option: str) -> Contender:
        return Contender(name, path / "tokens", [*SCRIPT, library, path, option], allocates=False)

    us = contender("**lazytensor**", "lazytensor", "none")
    with_extras = [
        contender(
            "as I64 with positions, labels and `cu_seqlens`, by offsets", "lazytensor", "offsets"
        ),
        contender("the same by an end token", "lazytensor", "end_token"),
        contender("the same by Megatron's index", "lazytensor", "megatron"),
        contender("the same of whole documents", "lazytensor", "whole"),
    ]
    peers = [contender(f"litdata, workers={n}", "litdata", str(n)) for n in sorted({0, 1, CORES})]
    everyone = [us, *with_extras, *peers]
    for file in path.glob("*/*"):
        warm(file)
    race(everyone, rounds)
    print_table(everyone)
    judge_speed("token shards, over litdata", us, peers, 2)
