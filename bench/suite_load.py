"""The benchmark's suites for opening and loading. Each docstring is a heading."""

import os
import subprocess
from pathlib import Path

from data import MODEL, ensure
from race import (
    BUILD,
    CORES,
    HERE,
    OURS,
    TOOL,
    Contender,
    gpu_name,
    ours,
    peer,
    print_table,
    probe,
    race,
)
from targets import judge, judge_speed

MIB = 1 << 20


def safetensors_forms(model: Path) -> list[Contender]:
    return [
        peer("safetensors, torch, mmap + clone", "safetensors_mmap", model),
        peer("safetensors, torch, pread", "safetensors_pread", model),
        peer("safetensors, numpy, mmap", "safetensors_numpy_mmap", model),
        peer("safetensors, numpy, pread", "safetensors_numpy_pread", model),
    ]


def model_peers(folder: Path) -> tuple[list[Contender], list[Contender]]:
    """The ways to use safetensors, and the other loaders."""
    model = ensure(folder, MODEL)
    others = [
        peer("`np.load`, one array", "numpy_load", ensure(folder, "model.npy")),
        peer("`torch.load`", "torch_load", ensure(folder, "model.pt")),
        peer("runai-model-streamer", "runai", model),
        peer("fastsafetensors", "fastsafetensors", model),
        peer("ztensor", "ztensor", model),
    ]
    try:
        others.append(peer("flashpack", "flashpack", ensure(folder, "model.flashpack")))
    except subprocess.CalledProcessError:
        others.append(Contender("flashpack", model, [], failure="it could not write its file"))
    return safetensors_forms(model), others


def warm_load(folder: Path, rounds: int) -> None:
    """Warm load of a 2 GB bf16 model to the host"""
    model = ensure(folder, MODEL)
    us = ours("**lazytensor**", model)
    us_npy = ours("lazytensor, the npy file", ensure(folder, "model.npy"))
    ceiling = probe(f"probe: `pread` on {CORES} threads", "cached", model, CORES)
    safetensors, others = model_peers(folder)
    everyone = [us, us_npy, ceiling, *safetensors, *others]
    race(everyone, rounds)
    print_table(everyone)
    judge_speed("warm load, over safetensors", us, safetensors, 3)
    judge_speed("warm load, over `np.load`", us_npy, others[:1], 1.8)
    judge_speed("warm load, of the probe", us, [ceiling], 0.9)
    judge_speed("warm load, over the fastest peer", us, safetensors + others, 1)


def cold_load(folder: Path, rounds: int) -> None:
    """Cold load and prefetch of the same model"""
    model = ensure(folder, MODEL)
    loads = [
        ours("**lazytensor**", model),
        ours("lazytensor, thread engine", model, "--engine", "threads"),
        ours("lazytensor, `--keep-cached`", model, "--keep-cached"),
    ]
    prefetches = [
        Contender(f"lazytensor, prefetch by {engine}", model, [OURS, "prefetch", model, engine])
        for engine in ("uring", "threads")
    ]
    raw = [
        probe("probe: the disk alone, 4 threads", "disk", model, 4),
        probe("probe: the disk alone, 16 threads", "disk", model, 16),
        probe("probe: the disk alone, io_uring", "disk-uring", model, 16),
        probe("probe: O_DIRECT into memory that exists", "dirty", model, 4),
        probe("probe: O_DIRECT into new memory", "direct", model, 8),
    ]
    safetensors, others = model_peers(folder)
    everyone = [*loads, *prefetches, *raw, *safetensors, *others]
    race(everyone, rounds, cold=True)
    print_table(everyone)
    for work, us in (("cold load", loads[0]), ("cold prefetch", prefetches[0])):
        judge_speed(f"{work}, over safetensors", us, safetensors, 3)
        judge_speed(f"{work}, of the best raw read", us, raw, 0.9)
    judge_speed("cold load, of a read into as much memory that exists", loads[0], raw[3:4], 0.9)
    judge_speed("cold load, over the fastest peer", loads[0], safetensors + others, 1)


def cast_load(folder: Path, rounds: int) -> None:
    """Warm load of the same model as F32"""
    model = ensure(folder, MODEL)
    everyone = [
        ours("**lazytensor**", model, "--as", "F32"),
        peer("safetensors + `.float()`", "safetensors_float", model),
        peer("the same with `THP_MEM_ALLOC_ENABLE=1`", "safetensors_float_huge", model),
    ]
    os.environ["BENCH_GROWTH"] = "2"
    race(everyone, rounds)
    del os.environ["BENCH_GROWTH"]
    print_table(everyone)
    judge_speed("load as F32, over safetensors", everyone[0], everyone[1:2], 3)
    judge_speed("load as F32, over safetensors on huge pages", everyone[0], everyone[2:], 3)


def shares(folder: Path, rounds: int) -> None:
    """Cold load of rank 0's eighth of each tensor of the same model"""
    model = ensure(folder, MODEL)
    for way in ("rows", "columns"):
        us = Contender(f"**lazytensor**, {way}", model, [OURS, "share", model, way])
        rivals = [
            peer(f"safetensors `get_slice`, {backend}", f"safetensors_{way}_{backend}", model)
            for backend in ("mmap", "pread")
        ]
        disk = probe("", "disk", model, 16)
        race([us, *rivals, disk], rounds, cold=True)
        print_table([us, *rivals])
        print(f"The library read {us.result['read'] / model.stat().st_size:.1%} of the file.")
        print(f"The disk alone gives all of it in {disk.best:.3f} s.\n")
        judge_speed(f"an eighth by {way}, cold, over safetensors", us, rivals, 2)


def deflated(folder: Path, rounds: int) -> None:
    """Warm load of 256 MiB of Gaussian f32 in 16 deflated npz members"""
    path = ensure(folder, "deflated.npz")
    both = [ours("**lazytensor**", path), peer("`np.load`", "numpy_load", path)]
    race(both, rounds)
    print_table(both)
    judge_speed("deflated npz, over `np.load`", both[0], both[1:], 3)


def opening(folder: Path, rounds: int) -> None:
    """Opening a file of 100,000 tensors and going over the names"""
    path, large = (ensure(folder, f"names-{n}.safetensors") for n in (100_000, 1_000_000))
    us = Contender("**lazytensor**", path, [OURS, "open", path])
    us_large = Contender("", large, [OURS, "open", large])
    rival = peer("safetensors", "safetensors_open", path)
    race([us, rival, us_large], 3 * rounds)
    print_table([us, rival], rates=False)
    print(f"With 1,000,000 tensors it takes {us_large.best:.3f} s.\n")
    judge_speed("open 100,000 tensors, over safetensors", us, [rival], 8)
    growth = us_large.best / us.best / (large.stat().st_size / path.stat().st_size)
    judge("open 1,000,000: time per header byte, over 100,000", growth, 1.25, "x", most=True)


def memory(folder: Path, rounds: int) -> None:
    """Peak resident memory on the 2 GB model"""
    model = ensure(folder, MODEL)
    load = ours("load", model)
    hashing = Contender("hash", model, [TOOL, "hash", "--json", model])
    for cold in (False, True):
        race([load, hashing], 1, cold=cold)
    print("The larger of a warm and a cold run is in the table of targets.\n")
    extra, allowed = (load.peak_memory - load.nbytes) / MIB, round(load.nbytes / 20 / MIB) + 256
    judge("memory of `load`, beyond the tensors", extra, allowed, " MiB", most=True)
    judge("memory of `hash`", hashing.peak_memory / MIB, 128, " MiB", most=True)


def gpu(folder: Path, rounds: int) -> None:
    """Load to a GPU"""
    if not gpu_name():
        print("Not run: no GPU is usable here.\n")
        return
    subprocess.run([HERE.parent / "dev", "gpu-kit"], check=True, stdout=subprocess.DEVNULL)
    folder.mkdir(parents=True, exist_ok=True)
    options = ["--deadline", str(600 * rounds), "--logs", str(BUILD / "gpu-kit-logs")]
    subprocess.run([BUILD / "gpu-kit" / "run", *options, "bench", folder, str(rounds)], check=True)
