"""The benchmark's suites that take each job to ten times its size. Docstrings are headings."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from data import MODEL, ensure
from race import BUILD, PROBE, TOOL, Contender, race
from targets import judge

MIB = 1 << 20
Jobs = dict[str, list[str | Path]]


def tool(*arguments: str | Path) -> list[str | Path]:
    return [TOOL, *arguments, "--json"]


def python(code: str, *paths: Path) -> list[str | Path]:
    start = f"import sys; sys.path.insert(0, {str(BUILD / 'python')!r}); import lazytensor as lt"
    return [sys.executable, "-c", f"{start}; _, *paths = sys.argv; {code}; print({{}})", *paths]


def run_jobs(path: Path, jobs: Callable[[Path, Path], Jobs], *, cold: bool) -> list[Contender]:
    """Runs each job once, in order, so that one can read what another wrote."""
    scratch = path.parent / "scratch"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    ran = [Contender(name, path, command) for name, command in jobs(path, scratch).items()]
    for job in ran:
        job.allocates = job.name == "`load`"
        if cold:
            for written in scratch.iterdir():
                subprocess.run([PROBE, "evict", written], check=True)
        race([job], 1, cold=cold)
        if job.failure:
            sys.exit(f"{job.name}: {job.failure}")
        (scratch / "dropped.npz").unlink(missing_ok=True)
    shutil.rmtree(scratch)
    return ran


def tensor_jobs(path: Path, scratch: Path) -> Jobs:
    npz, shards, packed = scratch / "a.npz", scratch / "shards", scratch / "a.ltz"
    shards.mkdir()
    return {
        **{f"`{name}`": tool(name, path) for name in ("ls", "load", "hash", "stats")},
        "`convert` to npz": tool("convert", path, npz, "--as", "F32"),
        "`load` of that": tool("load", npz),
        "`convert` to shards of 100 tensors": tool(
            "convert", path, shards / MODEL, "--shard-size", "1600"
        ),
        "`load` of those": tool("load", shards),
        "`verify` of those": tool("verify", shards),
        "`pack`": tool("pack", path, packed),
        "`diff` of that and the shards": tool("diff", packed, shards),
        "Python: `load` and `save`": python(
            "lt.save(lt.load(paths[0]), paths[1])", npz, scratch / MODEL
        ),
        "Python: `load` and `load_into`": python("lt.load_into(paths[0], lt.load(paths[0]))", npz),
    }


def many_tensors(folder: Path, rounds: int) -> None:
    """Processor time for 20,000 tiny tensors, and for 200,000"""
    few, many = (
        run_jobs(ensure(folder, f"names-{count}.safetensors"), tensor_jobs, cold=False)
        for count in (20_000, 200_000)
    )
    print("| | 20,000, s | 200,000, s | ratio |\n|---|---:|---:|---:|")
    for a, b in zip(few, many, strict=True):
        print(f"| {a.name} | {a.busy:.3f} | {b.busy:.3f} | {b.busy / a.busy:.1f} |")
    print()
    worst = max(b.busy / a.busy for a, b in zip(few, many, strict=True))
    judge("ten times the tensors: processor time, at worst", worst, 15, "x", most=True)


def byte_jobs(path: Path, scratch: Path) -> Jobs:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    packed = scratch / "packed.ltz"
    return {
        **({"`load`": tool("load", path)} if memory > 24e9 else {}),
        "`hash`": tool("hash", path),
        "`stats`": tool("stats", path),
        "`convert`": tool("convert", path, scratch / "dropped.npz", "--as", "F16"),
        "`pack`": tool("pack", path, packed),
        "`verify`": tool("verify", packed),
        "`diff`": tool("diff", path, packed),
    }


def many_bytes(folder: Path, rounds: int) -> None:
    """Time and peak memory for a cold model of 2 GB, and of 20 GB"""
    small, large = (
        run_jobs(ensure(folder, name), byte_jobs, cold=True)
        for name in (MODEL, "large.safetensors")
    )
    (folder / "large.safetensors").unlink()
    pairs = list(zip(small, large, strict=True))
    print("| | 2 GB, s | 20 GB, s | ratio | of processor time | 2 GB, MiB | 20 GB, MiB |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for a, b in pairs:
        times = f"{a.wall:.1f} | {b.wall:.1f} | {b.wall / a.wall:.1f} | {b.busy / a.busy:.1f}"
        print(f"| {a.name} | {times} | {a.peak_memory / MIB:.0f} | {b.peak_memory / MIB:.0f} |")
    print()
    worst = max(b.busy / a.busy for a, b in pairs)
    judge("ten times the bytes: processor time, at worst", worst, 15, "x", most=True)
    pairs = [(a, b) for a, b in pairs if a.name in ("`convert`", "`pack`", "`diff`")]
    peak = max(job.peak_memory for pair in pairs for job in pair) / MIB
    growth = max(b.peak_memory / a.peak_memory for a, b in pairs)
    judge("`convert`, `pack`, `diff`: peak memory", peak, 512, " MiB", most=True)
    judge("the same, at 20 GB over 2 GB", growth, 1.1, "x", most=True)
