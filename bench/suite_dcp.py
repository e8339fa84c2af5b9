"""The suites for lazytensor.dcp's reader and writer. Each docstring is a heading."""

import shutil
import sys
from pathlib import Path

from data import MODEL, ensure
from race import HERE, PROBE, Contender, print_table, probe, race
from targets import judge, judge_speed

SAVED_BY = 2  # ranks


def on_ranks(name: str, job: str, side: str, ranks: int, model: Path, folder: Path) -> Contender:
    command: list[str | Path] = [sys.executable, HERE / "dcp_ranks.py", job, side, str(ranks)]
    path = model if job == "save" else folder
    return Contender(name, path, [*command, model, folder], allocates=False)


def saved(model: Path, side: str) -> Path:
    folder = model.with_name(f"dcp-by-{side}")
    if not (folder / ".metadata").exists():
        on_ranks("", "save", side, SAVED_BY, model, folder).run()
    return folder


def reading(folder: Path, rounds: int) -> None:
    """dcp.load of the 2 GB model, which two ranks have saved by rows"""
    model = ensure(folder, MODEL)
    stock, ours = saved(model, "stock"), saved(model, "ours")
    for cache in ("warm", "cold"):
        for ranks in (1, 3):
            work = f"{cache} dcp.load on {ranks}"
            everyone = [
                on_ranks(f"**Reader**, {work}", cache, "ours", ranks, model, stock),
                on_ranks("Reader, of the Writer's files", cache, "ours", ranks, model, ours),
                on_ranks("`FileSystemReader`", cache, "stock", ranks, model, stock),
            ]
            if cache == "cold":
                everyone.append(probe("probe: the disk alone", "disk", model, 16))
            race(everyone, rounds, cold=cache == "cold")
            print_table(everyone)
            judge_speed(f"{work}, over `FileSystemReader`", everyone[0], everyone[2:3], 5)
            judge_speed("the same, of the Writer's files", everyone[1], everyone[2:3], 5)
            if ranks > 1:
                most = 100 * max(it.result["share"] for it in everyone[:2])
                judge("the most that a rank reads, of its own bytes", most, 110, "%", most=True)


def saving(folder: Path, rounds: int) -> None:
    """A durable dcp.save of the 2 GB model"""
    model, scratch = ensure(folder, MODEL), folder / "scratch"
    for ranks in (1, 2):
        everyone = [
            on_ranks(f"**Writer**, on {ranks}", "save", "ours", ranks, model, scratch),
            on_ranks("`FileSystemWriter`", "save", "stock", ranks, model, scratch),
            Contender("probe: O_DIRECT", model, [PROBE, "write", model, "4", scratch / "raw"]),
        ]
        for contender in everyone:
            contender.scratch = scratch
        race(everyone, rounds)
        print_table(everyone)
        judge_speed(
            f"dcp.save on {ranks}, over `FileSystemWriter`", everyone[0], everyone[1:2], 1.5
        )
    shutil.rmtree(scratch)
