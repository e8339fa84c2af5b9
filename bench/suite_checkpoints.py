"""The suites for PyTorch, GGUF, quantised and ONNX files. Each docstring is a heading."""

import math
import os
from pathlib import Path

from data import ensure
from race import CORES, OURS, Contender, ours, peer, print_table, probe, race
from targets import judge, judge_speed

QUANTISED = (
    "Q4_K", "Q8_0", "IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S",
    "TQ1_0", "TQ2_0", "NVFP4",
)  # fmt: skip


def pytorch(folder: Path, rounds: int) -> None:
    """Warm load of the 2 GB model from a PyTorch checkpoint"""
    path = ensure(folder, "model.pt")
    us = ours("**lazytensor**, checking its CRCs", path)
    rivals = [
        peer("`torch.load`", "torch_load", path),
        peer("`torch.load`, mmap + clone", "torch_mmap", path),
    ]
    huge = [
        peer("`torch.load`, on huge pages", "torch_load_huge", path),
        peer("mmap + clone, on huge pages", "torch_mmap_huge", path),
    ]
    unchecked = ours("lazytensor, `--no-verify`", path, "--no-verify")
    ceiling = probe(f"probe: `pread` on {CORES} threads", "cached", path, CORES)
    everyone = [us, unchecked, ceiling, *rivals, *huge]
    race(everyone, rounds)
    print_table(everyone)
    judge_speed("warm `.pt` load, over `torch.load`", us, rivals, 3)
    judge_speed("the same, with PyTorch on huge pages", us, huge, 3)


def vocabulary(folder: Path, rounds: int) -> None:
    """Opening a GGUF with 150,000 tokens and as many merges"""
    path = ensure(folder, "vocabulary.gguf")
    both = [
        Contender("**lazytensor**", path, [OURS, "open", path]),
        peer("`gguf.GGUFReader`", "gguf_open", path),
    ]
    race(both, rounds)
    print_table(both, rates=False)
    judge_speed("open a GGUF, over the gguf package", both[0], both[1:], 50)


def dequantising(folder: Path, rounds: int) -> None:
    """Warm load of quantised tensors as 1 GiB of F32"""
    for dtype in QUANTISED:
        path = ensure(folder, f"{dtype}.gguf")
        both = [
            ours(f"**lazytensor**, {dtype}", path, "--as", "F32"),
            peer("`gguf.dequantize`", "gguf_dequantize", path),
        ]
        os.environ["BENCH_GROWTH"] = str(math.ceil(2**30 / path.stat().st_size))
        race(both, rounds)
        del os.environ["BENCH_GROWTH"]
        print_table(both)
        judge_speed(f"{dtype} to F32, over `gguf.dequantize`", both[0], both[1:], 5)


SCALED = {
    "fp8_block": "transformers",
    "fp8_channel": "compressed-tensors",
    "int4": "compressed-tensors",
    "nvfp4": "compressed-tensors",
    "mxfp4": "compressed-tensors",
    "awq": "AutoAWQ",
    "gptq": "GPTQModel",
}


def scaled(folder: Path, rounds: int) -> None:
    """Warm load of weights with scales as 1 GB of BF16"""
    for scheme, library in SCALED.items():
        path = ensure(folder, f"scaled-{scheme}")
        us = ours(f"**lazytensor**, {scheme}", path, "--as", "BF16")
        rival = peer(library, f"scaled_{scheme}", path)
        os.environ["BENCH_GROWTH"] = "2" if scheme.startswith("fp8") else "4"
        race([us, rival], rounds)
        del os.environ["BENCH_GROWTH"]
        print_table([us, rival])
        judge_speed(f"{scheme} to BF16, over {library}", us, [rival], 5)
        extra = (us.peak_memory - us.nbytes) / 2**20
        judge(f"{scheme} to BF16, memory beyond the result", extra, 64, " MiB", most=True)


def onnx_models(folder: Path, rounds: int) -> None:
    """Warm load of an ONNX model of 512 MiB"""
    for form in ("inline", "external"):
        path = ensure(folder, f"{form}.onnx")
        both = [ours(f"**lazytensor**, {form}", path), peer("`onnx.load`", "onnx_load", path)]
        race(both, rounds)
        print_table(both)
        judge_speed(f"ONNX with {form} data, over `onnx.load`", both[0], both[1:], 3)
