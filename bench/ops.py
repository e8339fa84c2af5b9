"""PyTorch's side of ops.c, with the same sizes, repeats and output: `ops.py DEVICE SIDE`."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

# The library's tensors are on huge pages, so PyTorch's are too.
os.environ["THP_MEM_ALLOC_ENABLE"] = "1"

import torch

BATCHES = 5
DEVICE, SIDE = sys.argv[1], int(sys.argv[2])
DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "U8": torch.uint8,
}


def uniform(dtype: str, rank: int = 2) -> Any:
    return (2 * torch.rand((SIDE,) * rank, device=DEVICE)).to(DTYPES[dtype])


def cast(source: str, result: str) -> Callable[[], Any]:
    x, out = uniform(source), uniform(result)
    return lambda: out.copy_(x)


def add(dtype: str) -> Callable[[], Any]:
    x, y, out = uniform(dtype), uniform(dtype), uniform(dtype)
    return lambda: torch.add(x, y, out=out)


def unary(function: Any, dtype: str) -> Callable[[], Any]:
    x, out = uniform(dtype), uniform(dtype)
    return lambda: function(x, out=out)


def total(dtype: str, *dims: int) -> Callable[[], Any]:
    x, out = uniform(dtype), uniform(dtype, 2 - len(dims))
    return lambda: torch.sum(x, dims, out=out)


def transpose(dtype: str) -> Callable[[], Any]:
    x, out = uniform(dtype).T, uniform(dtype)
    return lambda: out.copy_(x)


def gather(dtype: str) -> Callable[[], Any]:
    x, out, rows = uniform(dtype), uniform(dtype), torch.randint(SIDE, (SIDE,), device=DEVICE)
    return lambda: torch.index_select(x, 0, rows, out=out)


OPS: dict[str, Callable[[], Callable[[], Any]]] = {
    "cast F32 to BF16": lambda: cast("F32", "BF16"),
    "cast BF16 to F32": lambda: cast("BF16", "F32"),
    "cast F32 to F16": lambda: cast("F32", "F16"),
    "cast F16 to F32": lambda: cast("F16", "F32"),
    "cast F32 to F8_E4M3": lambda: cast("F32", "F8_E4M3"),
    "cast U8 to F32": lambda: cast("U8", "F32"),
    "add F32": lambda: add("F32"),
    "add BF16": lambda: add("BF16"),
    "add F16": lambda: add("F16"),
    "exp F32": lambda: unary(torch.exp, "F32"),
    "exp BF16": lambda: unary(torch.exp, "BF16"),
    "log F32": lambda: unary(torch.log, "F32"),
    "random F32, uniform": lambda: uniform("F32").uniform_,
    "random F32, normal": lambda: uniform("F32").normal_,
    "sum F32": lambda: total("F32", 0, 1),
    "sum BF16": lambda: total("BF16", 0, 1),
    "sum F32, each row": lambda: total("F32", 1),
    "sum F32, each column": lambda: total("F32", 0),
    "transpose F32": lambda: transpose("F32"),
    "transpose BF16": lambda: transpose("BF16"),
    "gather rows F32": lambda: gather("F32"),
}
if DEVICE.startswith("cuda"):
    OPS |= {
        "gather F32, no wait": lambda: gather("F32"),
        "cast BF16 to F8_E4M3": lambda: cast("BF16", "F8_E4M3"),
        "cast F8_E4M3 to BF16": lambda: cast("F8_E4M3", "BF16"),
        "sum BF16, each column": lambda: total("BF16", 0),
        "transpose U8": lambda: transpose("U8"),
    }


def time_op(work: Callable[[], Any]) -> float:
    repeats = 3 if SIDE > 1024 else 50
    one = uniform("F32", 0)
    times = []
    for _ in range(BATCHES):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        one.item()  # which waits for a GPU
        times.append((time.perf_counter() - start) / repeats)
    return min(times)


def main() -> None:
    torch.set_num_threads(min(len(os.sched_getaffinity(0)), 32))
    for name, prepare in OPS.items():
        print(f"peer|{name}|{time_op(prepare()):.9f}")


if __name__ == "__main__":
    main()
