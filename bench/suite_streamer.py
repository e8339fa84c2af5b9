"""The benchmark's suite for the weight streamer. Its docstring is a heading."""

import statistics
import sys
from pathlib import Path

from data import MODEL, ensure
from race import BUILD, Contender, probe, race
from targets import judge

LAYERS, STREAMED = 32, 27  # as in streamer.c, where 5 stay
TRIAL_ROUNDS = 10_000_000


def way(name: str, mode: str, path: Path, rounds: int) -> Contender:
    return Contender(name, path, [BUILD / "bench" / "streamer", mode, path, str(rounds)])


def ran(contenders: list[Contender], rounds: int, *, cold: bool = True) -> None:
    race(contenders, rounds, cold=cold)
    for contender in contenders:
        if contender.failure:
            sys.exit(f"{contender.name}: {contender.failure}")


def disk_probes(path: Path) -> list[Contender]:
    return [probe(f"the disk alone, {depth} at once", "disk", path, depth) for depth in (4, 16)]


def rounds_to_match(path: Path, nbytes: int) -> int:
    """How much arithmetic makes a pass's work last as long as reading `nbytes` does."""
    disks = disk_probes(path)
    idle, busy = (way("the work", "work", path, rounds) for rounds in (0, TRIAL_ROUNDS))
    ran([*disks, idle, busy], 2)
    reading = min(disk.best / disk.nbytes for disk in disks) * nbytes
    return max(0, round(TRIAL_ROUNDS * (reading - idle.best) / (busy.best - idle.best)))


def passes(path: Path, rounds: int, layers: int, ways: dict[str, str]) -> None:
    """A pass is held to the reading of `layers` layers: those that it cannot do without."""
    nbytes = layers * (path.stat().st_size // LAYERS >> 21 << 21)
    amount = rounds_to_match(path, nbytes)
    disks, work = disk_probes(path), way("the work alone", "work", path, amount)
    runners = [way(name, mode, path, amount) for mode, name in ways.items()]
    beside = way("the work, beside bare reads that it does not use", "work-beside", path, amount)
    ran([*runners, beside, work, *disks], rounds)

    disk = min(disks, key=lambda d: d.best)
    disk.times = [seconds * nbytes / disk.nbytes for seconds in disk.times]
    disk.nbytes = nbytes
    longer = max(disk.best, work.best)
    print("| | best, s | median, s | read, MB | in acquire, s | over the longer |")
    print("|---|---:|---:|---:|---:|---:|")
    for c in (*runners, beside, work, disk):
        waited = f"{c.result['waited']:.3f} " if "lazytensor" in c.name else ""
        print(
            f"| {c.name} | {c.best:.3f} | {statistics.median(c.times):.3f} "
            f"| {c.nbytes / 1e6:.0f} | {waited}| {c.best / longer:.2f} |"
        )
    print(flush=True)
    for c in runners:
        if "lazytensor" in c.name:
            what = c.name.replace("**lazytensor**, ", "")
            judge(f"a streamed pass, {what}", c.best / longer, 1.15, "x", most=True)


def streaming(folder: Path, rounds: int) -> None:
    """Passes over a cold 2 GB file in a quarter of its size, with as much work as reading"""
    path = ensure(folder, MODEL)
    ways = {
        "load": "**lazytensor**, loaded",
        "map": "**lazytensor**, mapped",
        "mmap": "plain `mmap` faults",
        "mmap-sequential": "the same, `MADV_SEQUENTIAL`",
    }
    passes(path, rounds, STREAMED, ways)
    passes(path, rounds, LAYERS, {"once": "**lazytensor**, from the start, keeping nothing"})
