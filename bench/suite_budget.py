"""The benchmark's suites for models in a budget. Their docstrings are headings."""

import statistics
import sys
from pathlib import Path

from race import BUILD, HERE, Contender, race
from suite_streamer import ran
from targets import judge, judge_speed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FEW, MANY = 20, 20_000
WAYS = {
    "kept": "all kept",
    "ordered": "in order",
    "demand": "on demand",
    "mixed": "on demand, of two sizes",
    "mapped": "on demand, mapped",
}


def acquires(folder: Path, rounds: int) -> None:
    """An acquire and its release, among cached groups of 4 KiB in a quarter of their size"""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "groups.bin"
    path.write_bytes(b"\1" * (MANY * 8192))
    print(f"| groups | {FEW}, us of processor time | {MANY:,} | ratio |\n|---|---:|---:|---:|")
    for way, name in WAYS.items():
        few, many = (
            Contender(name, path, [BUILD / "bench" / "acquires", way, path, str(count)], False)
            for count in (FEW, MANY)
        )
        ran([few, many], rounds, cold=False)
        ratio = many.best / few.best
        print(
            f"| {name} | {few.best * 1e6:.1f} | {many.best * 1e6:.1f} | {ratio:.2f} |", flush=True
        )
        judge(f"an acquire among {MANY:,} groups and {FEW}, {name}", ratio, 1.5, "x", most=True)
    print()
    path.unlink()


def generation(folder: Path, rounds: int) -> None:
    """SmolLM2-135M-Instruct generating on the CPU, with a third of its size in memory"""
    from huggingface_hub import snapshot_download

    model = folder / "smollm2"
    snapshot_download(MODEL, local_dir=model, allow_patterns=["*config.json", "*.safetensors"])

    def way(name: str, program: str, cache: str) -> Contender:
        return Contender(name, model, [sys.executable, HERE / "offload.py", program, cache, model])

    for cache, target in (("cached", 1), ("uncached", 2)):
        ours, theirs = (
            way("**lazytensor**", "lazytensor", cache),
            way("accelerate", "accelerate", cache),
        )
        whole = way("the whole model in memory", "whole", "cached")
        race([ours, theirs, whole], rounds, cold=cache == "uncached")
        print(f"| the file {cache} | best, tokens/s | median | read for a token, MB |")
        print("|---|---:|---:|---:|")
        for c in (ours, theirs, whole):
            if c.failure:
                print(f"| {c.name} did not run: {c.failure} | | | |")
                continue
            median = statistics.median(c.times)
            print(f"| {c.name} | {1 / c.best:.1f} | {1 / median:.1f} | {c.nbytes / 1e6:.0f} |")
        print(flush=True)
        if ours.times and whole.times and ours.result["tokens"] != whole.result["tokens"]:
            sys.exit("the streamed model's tokens are not the whole model's")
        judge_speed(
            f"tokens a second in a budget, {cache}, over accelerate's", ours, [theirs], target
        )
