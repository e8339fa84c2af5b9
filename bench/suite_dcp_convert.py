"""The suite for converting distributed checkpoints. Its docstring is a heading."""

import shutil
import subprocess
import sys
from pathlib import Path

from race import HERE, TOOL, Contender, print_table, race
from targets import judge, judge_speed

CONVERTERS: list[str | Path] = [sys.executable, HERE / "dcp_converters.py"]


def checkpoint(folder: Path, cut: str, dim: int) -> Path:
    path = folder / f"dcp-{cut}"
    if not (path / ".metadata").exists():
        subprocess.run([*CONVERTERS, "make", path, str(dim)], check=True, stdout=sys.stderr)
    return path


def converting(folder: Path, rounds: int) -> None:
    """Converting a distributed checkpoint of 1.6 GB from 4 ranks to a safetensors file"""
    out = folder / "scratch"
    for dim, cut in enumerate(["rows", "columns"]):
        path = checkpoint(folder, cut, dim)
        options = "--json", "--only", "model.*", "--strip-prefix", "model."
        us = Contender(f"**lazytensor**, {cut}", path, [TOOL, "convert", path, out, *options])
        rivals = [
            Contender("load, `save_file`", path, [*CONVERTERS, "loaded", path, out]),
            Contender("by `dcp_to_torch_save`", path, [*CONVERTERS, "by_torch_save", path, out]),
        ]
        for contender in us, *rivals:
            contender.scratch = out
        race([us, *rivals], rounds)
        shutil.rmtree(out)
        print_table([us, *rivals])
        for c in us, *rivals:
            before = (
                f"; {c.result['unsynced']:.3f} s before its fsync" if "unsynced" in c.result else ""
            )
            print(f"- {c.name}: at most {c.peak_memory >> 20} MiB{before}")
        print()
        judge_speed(f"DCP in {cut} to safetensors, over PyTorch", us, rivals, 3)
        if least := min((c.peak_memory for c in rivals if not c.failure), default=0):
            share = 100 * us.peak_memory / least
            judge(f"DCP in {cut} to safetensors, of PyTorch's memory", share, 10, "%", most=True)
