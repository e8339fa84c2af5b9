"""Races contenders fairly: each in a fresh process, in interleaved rounds."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parent / "build"
TOOL = BUILD / "tensor-inspect"
OURS = BUILD / "bench" / "ours"
GPU = BUILD / "bench" / "gpu"
PROBE = Path(os.environ.get("BENCH_PROBE", BUILD / "bench" / "probe"))
CORES = len(os.sched_getaffinity(0))


@dataclass
class Contender:
    name: str
    path: Path
    command: list[str | Path]
    allocates: bool = True  # about as much as its file, in its own memory or in the page cache
    growth: int = 1  # how many times its file that is
    scratch: Path | None = None  # a folder that it writes in, emptied before each run
    times: list[float] = field(default_factory=list)
    nbytes: int = 0
    peak_memory: int = 0
    wall: float = 0  # of the last run, with its start and its exit
    busy: float = 0  # its processor time
    failure: str = ""
    results: list[dict[str, float]] = field(default_factory=list)

    @property
    def best(self) -> float:
        return min(self.times)

    @property
    def result(self) -> dict[str, float]:
        """What the best run printed."""
        return self.results[self.times.index(self.best)] if self.times else {}

    def run(self) -> None:
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            start = time.perf_counter()
            child = subprocess.Popen(self.command, stdout=out, stderr=err)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            self.wall = time.perf_counter() - start
            self.busy = usage.ru_utime + usage.ru_stime
            out.seek(0)
            err.seek(0)
            if child.returncode:
                self.failure = (err.read().strip() or "it crashed").splitlines()[-1]
                self.times.clear()
                return
            result = json.loads(out.read())
        self.results.append(result)
        self.times.append(result.get("seconds", 0))
        self.nbytes = result.get("bytes", 0)
        self.peak_memory = max(self.peak_memory, usage.ru_maxrss << 10)


def ours(name: str, path: Path, *options: str) -> Contender:
    return Contender(name, path, [TOOL, "load", "--json", *options, "--", path])


def peer(name: str, function: str, path: Path) -> Contender:
    return Contender(name, path, [sys.executable, HERE / "peers.py", function, path])


def probe(name: str, mode: str, path: Path, count: int) -> Contender:
    return Contender(name, path, [PROBE, mode, path, str(count)])


def gpu_name() -> str:
    """The first GPU's name, or nothing if none is usable."""
    if not GPU.exists():
        return ""
    return subprocess.run([GPU, "name"], capture_output=True, text=True).stdout.strip()


def files_of(path: Path) -> list[Path]:
    if path.suffix == ".onnx":
        return sorted(path.parent.glob(f"{path.name}*"))
    if not path.is_dir():
        return [path]
    return sorted(
        it
        for kind in ("safetensors", "npy", "npz", "distcp", "arrow")
        for it in path.glob(f"*.{kind}")
    )


def warm(path: Path) -> None:
    buffer = bytearray(4 << 20)
    for file in files_of(path):
        with file.open("rb", buffering=0) as stream:
            while stream.readinto(buffer):
                pass


def evict(path: Path) -> None:
    os.sync()  # pages that are dirty would stay
    for file in files_of(path):
        with file.open("rb", buffering=0) as stream:
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def wake_memory(path: Path, growth: int = 1) -> None:
    """To be called just before a clock starts.

    A virtual machine can hand free memory back to its host within seconds, and the next touch of
    it is several times slower. That would fall on whoever follows a pause, such as an import.
    The result is `growth` times the size of the file; BENCH_GROWTH says that to child processes.
    It is 0 for a load to a GPU, which takes only buffers on the host.
    """
    times = os.environ.get("BENCH_GROWTH", str(growth))
    for file in files_of(path):
        subprocess.run([PROBE, "touch", file, times], check=False)


def race(contenders: list[Contender], rounds: int, *, cold: bool = False) -> None:
    for number in range(rounds):
        # A rotating start, so that nobody always follows the same neighbour.
        shift = number * len(contenders) // rounds
        for contender in contenders[shift:] + contenders[:shift]:
            if contender.failure:
                continue
            if sys.stderr.isatty():
                print(f"round {number + 1}: {contender.name}\033[K", end="\r", file=sys.stderr)
            if contender.scratch:
                shutil.rmtree(contender.scratch, ignore_errors=True)
                contender.scratch.mkdir()
                os.sync()
            if cold:
                evict(contender.path)
            else:
                warm(contender.path)
            if contender.allocates:
                wake_memory(contender.path, contender.growth)
            contender.run()
    if sys.stderr.isatty():
        print("\033[K", end="", file=sys.stderr)


def print_table(contenders: list[Contender], *, rates: bool = True) -> None:
    """Prints Markdown. The last column compares best times with the first contender's."""
    first = contenders[0]
    if first.failure:
        sys.exit(first.failure)
    width = max(len(c.name) for c in contenders)
    rate_head, rate_rule = (" GB/s |", "-----:|") if rates else ("", "")
    print(f"| {'':{width}} | best, s | median, s |{rate_head} time ratio |")
    print(f"|{'-' * (width + 2)}|--------:|----------:|{rate_rule}-----------:|")
    for c in contenders:
        if not c.failure:
            rate = f" {c.nbytes / c.best / 1e9:4.1f} |" if rates else ""
            print(
                f"| {c.name:{width}} | {c.best:7.3f} | {statistics.median(c.times):9.3f} |{rate}"
                f" {c.best / first.best:10.2f} |"
            )
    for c in contenders:
        if c.failure:
            print(f"\n{c.name} did not run: {c.failure}")
        elif abs(c.nbytes - first.nbytes) > first.nbytes / 100:
            print(f"\n{c.name} read {c.nbytes} bytes, not {first.nbytes}: its time does not count")
    print(flush=True)
