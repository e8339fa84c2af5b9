"""The benchmark's suites for merges and for the writer. Each docstring is a heading."""

import shutil
import subprocess
from pathlib import Path

from data import ensure
from race import HERE, PROBE, TOOL, Contender, race, warm
from suite_python import PYTHON, show
from targets import judge, judge_speed

MIB = 1 << 20


def command(function: str, *arguments: str | Path) -> list[str | Path]:
    return [*PYTHON, HERE / "mergers.py", function, *arguments]


def raw_write(base: Path, scratch: Path) -> Contender:
    model = base / "model.safetensors"
    return Contender("probe: the write alone", base, [PROBE, "write", model, "4", scratch / "raw"])


def run(title: str, everyone: list[Contender], scratch: Path, rounds: int) -> None:
    for contender in everyone:
        contender.scratch = scratch
    race(everyone, rounds)
    shutil.rmtree(scratch)
    show(title, everyone)


def compare(work: str, inputs: list[Path], rival: Contender, scratch: Path, rounds: int) -> None:
    weights = ["--weights", "0.25,0.75"] if work == "sum" else []
    merge: list[str | Path] = [TOOL, "merge", "--json", *inputs, scratch, *weights]
    us = Contender("**`tensor-inspect merge`**", inputs[0], merge)
    raw = raw_write(inputs[0], scratch)
    warm(inputs[1])
    run(f"The {work}", [us, rival, raw], scratch, rounds)
    print(f"Peak memory: {us.peak_memory // MIB} MiB, against {rival.peak_memory // MIB} MiB.\n")
    judge_speed(f"{work}, over {rival.name}", us, [rival], 2)
    judge_speed(f"{work}, of the raw write rate", us, [raw], 0.9)
    judge(f"{work}: memory", us.peak_memory / MIB, 400, " MiB", most=True)


def sums(folder: Path, rounds: int) -> None:
    """A weighted sum of two cached 2 GB models, saved durably"""
    base, other = ensure(folder, "pretrained-llama"), folder / "other-llama"
    scratch = folder / "scratch"
    shutil.copytree(base, other, dirs_exist_ok=True)
    rival = Contender("safetensors + torch", base, command("torch_sum", base, other, scratch))
    compare("sum", [base, other], rival, scratch, rounds)
    shutil.rmtree(other)


def adapters(folder: Path, rounds: int) -> None:
    """A LoRA of all linear layers, merged into a cached 2 GB model and saved durably"""
    base, scratch = ensure(folder, "pretrained-llama"), folder / "scratch"
    for rank in ("16", "128"):
        adapter = folder / f"adapter-{rank}"
        if not adapter.exists():
            subprocess.run(command("make_adapter", base, rank, adapter), check=True, stdout=2)
        rival = Contender("PEFT", base, command("peft_merge", base, adapter, scratch))
        compare(f"LoRA of rank {rank}", [base, adapter], rival, scratch, rounds)


def writing(folder: Path, rounds: int) -> None:
    """A 2 GB model from memory, written a tensor at a time"""
    base, scratch = ensure(folder, "pretrained-llama"), folder / "scratch"
    names = {
        "forwards": "**`Writer`**",
        "save": "`save`",
        "backwards": "`Writer`, in reverse order",
    }
    everyone = [
        Contender(it, base, command("write", base, how, scratch)) for how, it in names.items()
    ]
    run("From Python", everyone, scratch, rounds)
    judge_speed("writer, of a save's rate", everyone[0], everyone[1:2], 0.9)
