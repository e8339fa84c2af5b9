"""The benchmark's suites for saves, checksums and packing. Each docstring is a heading."""

import shutil
import subprocess
import sys
from pathlib import Path

from data import MODEL, REAL_MODELS, ensure
from race import CORES, HERE, OURS, PROBE, TOOL, Contender, ours, print_table, race
from targets import judge, judge_speed, verdicts

MIB = 1 << 20


def storer(name: str, function: str, path: Path, *arguments: str | Path) -> Contender:
    return Contender(name, path, [sys.executable, HERE / "storers.py", function, path, *arguments])


def tool(*arguments: str | Path) -> None:
    subprocess.run([TOOL, *arguments], check=True, stdout=subprocess.DEVNULL)


def saving(folder: Path, rounds: int) -> None:
    """A durable save of the 2 GB model from memory"""
    model, scratch = ensure(folder, MODEL), folder / "scratch"
    out = scratch / "saved.safetensors"
    us = Contender("**lazytensor**, with checksums", model, [OURS, "save", model, out])
    background = Contender("in the background", model, [OURS, "save", model, out, "background"])
    packed = Contender("packed", model, [OURS, "save", model, f"{out}.ltz"])
    raw = [
        Contender(f"probe: O_DIRECT, {n} threads", model, [PROBE, "write", model, str(n), out])
        for n in (4, 16)
    ]
    rivals = [
        storer("safetensors `save_file` + fsync", "safetensors_save", model, out),
        storer("`torch.save` + fsync", "torch_save", model, out),
    ]
    everyone = [us, background, packed, *raw, *rivals]
    for contender in everyone:
        contender.scratch = scratch
    race(everyone, rounds)
    shutil.rmtree(scratch)
    print_table(everyone)
    print(
        "In the background, with room for a copy of all, the tensors were free to change after "
        f"{background.result['captured']:.3f} s.\n"
    )
    judge_speed("durable save, over safetensors", us, rivals[:1], 1.5)
    judge_speed("durable save, of the raw write rate", us, raw, 0.9)


def checksums(folder: Path, rounds: int) -> None:
    """Load of the 2 GB model with checksums and without"""
    model, summed = ensure(folder, MODEL), folder / "summed.safetensors"
    summed.unlink(missing_ok=True)
    summed.hardlink_to(model)  # the same pages, and the same place on the disk
    tool("sum", summed)
    for state, most in (("warm", 25), ("cold", 5)):
        both = [ours(f"{state}, without", model), ours(f"**{state}, with checksums**", summed)]
        race(both, 3 * rounds, cold=state == "cold")
        print_table(both)
        slower = 100 * (both[1].best / both[0].best - 1)
        judge(f"load with checksums, {state}: slower by", slower, most, "%", most=True)
    for way in ("rows", "columns"):
        both = [
            Contender(f"an eighth by {way}, cold, without", model, [OURS, "share", model, way]),
            Contender("with checksums", summed, [OURS, "share", summed, way]),
        ]
        race(both, rounds, cold=True)
        print_table(both)


def packed_forms(model: Path) -> tuple[Path, Path, Contender]:
    """The model packed and under zstd, and zipnn's run, whose result has its sizes."""
    ltz, zst, znn = (model.with_suffix(ending) for ending in (".ltz", ".zst", ".znn"))
    tool("pack", model, ltz)
    subprocess.run(["zstd", "-qf", "-T0", model, "-o", zst], check=True)
    zipnn = storer("", "zipnn_compress", model, znn)
    zipnn.run()
    return ltz, zst, zipnn


def packing(folder: Path, rounds: int) -> None:
    """Packed sizes, and warm loads of packed models"""
    sizes = ["| | bytes | lazytensor | zipnn | `zstd -3` |", "|---|---:|---:|---:|---:|"]
    for file, (name, dtype) in REAL_MODELS.items():
        try:
            model = ensure(folder, file)
        except subprocess.CalledProcessError:
            verdicts.append(f"| packed {name} | | | not run: it could not be downloaded |")
            continue
        ltz, zst, zipnn = packed_forms(model)
        whole, size = model.stat().st_size, ltz.stat().st_size
        theirs = min(zipnn.result["whole"], zipnn.result["by_tensor"]) if zipnn.result else 0
        sizes.append(
            f"| {name}, {dtype} | {whole:,} | {size / whole:.3%} | "
            f"{f'{theirs / whole:.3%}' if theirs else zipnn.failure} | "
            f"{zst.stat().st_size / whole:.3%} |"
        )
        if theirs:
            judge(
                f"packed {dtype}, of zipnn's size",
                100 * size / theirs,
                100,
                "%",
                most=True,
                digits=2,
            )

        us = ours(f"**lazytensor**, {dtype}", ltz)
        rivals = [
            storer(f"zipnn on {CORES} threads", "zipnn_decompress", model.with_suffix(".znn")),
            storer("`zstd -d`", "zstd", zst, str(whole)),
        ]
        rivals[0].failure = zipnn.failure
        everyone = [us, ours("lazytensor, the `.zst` file", zst), *rivals]
        for contender in everyone:
            contender.growth = 2
        race(everyone, 2 * rounds)
        print_table(everyone)
        judge_speed(f"packed {dtype} load, over zipnn", us, rivals[:1], 1)
        judge_speed(f"packed {dtype} load, over `zstd -d`", us, rivals[1:], 3)
    print("\n".join(sizes), end="\n\n")

    noise, packed = ensure(folder, "rows-500000-100.npy"), folder / "noise.ltz"
    tool("pack", noise, packed)
    growth = 100 * (packed.stat().st_size / noise.stat().st_size - 1)
    judge("packed random bytes: larger by", growth, 0.1, "%", most=True, digits=3)
