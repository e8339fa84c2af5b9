"""The benchmark's suites for the batch loader. Each docstring is a heading."""

import sys
from pathlib import Path

from data import WIDE_ROWS, ensure
from race import BUILD, CORES, HERE, Contender, print_table, race
from targets import judge, judge_speed

BATCHES = BUILD / "bench" / "batches"
SEEKS = BUILD / "bench" / "seeks"
EPOCH = 10**9
COLD_STEPS = 80


def ours(name: str, path: Path, *options: str, steps: int = EPOCH) -> Contender:
    pattern = path / "*.npy" if path.is_dir() else path
    return Contender(name, path, [BATCHES, pattern, str(steps), *options], allocates=False)


def peer(name: str, function: str, path: Path, *options: str, steps: int = EPOCH) -> Contender:
    command: list[str | Path] = [sys.executable, HERE / "batches.py", function, path, str(steps)]
    return Contender(name, path, [*command, *options], allocates=False)


def numpy_forms(path: Path) -> list[Contender]:
    return [
        peer("numpy memmap, `rows[indices]`", "index", path),
        peer("numpy memmap, `take` into a buffer", "take", path),
    ]


def data_loaders(name: str, function: str, path: Path) -> list[Contender]:
    counts = sorted({0, 1, CORES // 2, CORES, 2 * CORES})
    return [peer(f"`DataLoader`, {name}, workers={n}", function, path, str(n)) for n in counts]


def wide_rows(folder: Path, rounds: int) -> None:
    """A shuffled epoch of 500,000 rows of 3 KiB, warm"""
    path = ensure(folder, WIDE_ROWS)
    us = ours("**lazytensor**", path)
    variants = [
        ours("in block order", path, "blocks"),
        ours("with `LT_LOADER_UNGUARDED`", path, "unguarded"),
        ours("with `LT_LOADER_NO_MAP`", path, "no-map"),
    ]
    numpy = numpy_forms(path)
    by_row = data_loaders("by row", "torch_rows", path)
    by_batch = data_loaders("by batch", "torch_batches", path)
    everyone = [us, *variants, *numpy, *by_row, *by_batch]
    race(everyone, rounds)
    print_table(everyone)
    judge_speed("3 KiB rows, warm, over numpy", us, numpy, 2)
    judge_speed("3 KiB rows, warm, over `DataLoader`", us, by_row, 10)
    judge_speed("the same, with a dataset that indexes whole batches", us, by_batch, 10)

    normalised = [
        ours("**lazytensor**, as normalised F32", path, "normalise"),
        peer("numpy memmap, all into buffers", "normalise", path),
    ]
    race(normalised, rounds)
    print_table(normalised)


def short_rows(folder: Path, rounds: int) -> None:
    """A shuffled epoch of rows of 100 bytes, warm"""
    for count in (500_000, 5_000_000):
        path = ensure(folder, f"rows-{count}-100.npy")
        everyone = [ours(f"**lazytensor**, {count:,} rows", path), *numpy_forms(path)]
        unguarded = ours("with `LT_LOADER_UNGUARDED`", path, "unguarded")
        race([*everyone, unguarded], 3 * rounds)
        print_table([*everyone, unguarded])
        judge_speed(f"{count:,} rows of 100 bytes, over numpy", everyone[0], everyone[1:], 1.5)


def cold_numpy_forms(path: Path) -> list[Contender]:
    return [
        peer("numpy memmap", "take", path, steps=COLD_STEPS),
        peer("numpy memmap, `MADV_RANDOM`", "take_random", path, steps=COLD_STEPS),
    ]


def race_cold(everyone: list[Contender], rounds: int) -> None:
    for contender in everyone:
        contender.allocates = True
    race(everyone, rounds, cold=True)


def cold_rows(folder: Path, rounds: int) -> None:
    """Shuffled rows of 3 KiB, cold"""
    path, reads = ensure(folder, WIDE_ROWS), 256 * COLD_STEPS
    us = ours(f"**lazytensor**, the first {reads:,}", path, steps=COLD_STEPS)
    threads = ours("with the thread engine", path, "threads", steps=COLD_STEPS)
    numpy = cold_numpy_forms(path)
    probes = [
        Contender(f"probe: as many random reads, {n} deep", path, [SEEKS, path, str(reads), str(n)])
        for n in ((64, 256) if SEEKS.exists() else ())
    ]
    race_cold([us, threads, *numpy, *probes], rounds)
    for probe in probes:
        probe.nbytes = us.nbytes  # a block stands for a row
    print_table([us, threads, *numpy, *probes], rates=False)
    print(f"The library took {reads / us.best:,.0f} rows a second.\n")
    judge_speed("3 KiB rows, cold, over numpy", us, numpy, 5)
    judge_speed("3 KiB rows, cold, of the disk's random reads", us, probes, 0.8)

    whole = [
        ours("**lazytensor**, the whole first epoch", path),
        ours("in block order", path, "blocks"),
        peer("numpy memmap", "take", path),
    ]
    race_cold(whole, rounds)
    print_table(whole)


def windows(folder: Path, rounds: int) -> None:
    """A shuffled epoch of windows of 1,025 tokens over 512 MiB, U16 to I64, warm"""
    path = ensure(folder, "tokens.npy")
    everyone = [
        ours("**lazytensor**", path, "windows"),
        peer("numpy memmap, slice and stack", "slice_and_stack", path),
        peer("numpy memmap, indexing a view of windows", "window_view", path),
        ours("with `LT_LOADER_UNGUARDED`", path, "windows", "unguarded"),
    ]
    race(everyone, rounds)
    print_table(everyone)
    judge_speed("token windows, over slice and stack", everyone[0], everyone[1:2], 3)


def sparse(folder: Path, rounds: int) -> None:
    """A sparse file of 10^9 rows of 3 KiB, shuffled"""
    us = ours("", ensure(folder, "sparse.npy"), steps=2000)
    for _ in range(rounds):
        us.run()
        if us.failure:
            sys.exit(us.failure)
    first = 1e3 * max(result["first"] for result in us.results)
    private = max(result["private"] for result in us.results) / (1 << 20)
    print(
        f"At worst, the first batch came {first:.0f} ms after the open began, and private memory "
        f"was {private:.0f} MiB after 2,000 batches.\n"
    )
    judge("10^9 rows: the first batch", first, 50, " ms", most=True)
    judge("10^9 rows: private memory", private, 100, " MiB", most=True)
