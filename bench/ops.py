"""PyTorch's side of ops.c, with the same arguments, repeats and output."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

# The library's tensors are on huge pages, so PyTorch's are too.
os.environ["THP_MEM_ALLOC_ENABLE"] = "1"

import torch

BATCHES = 5
DEVICE, SHAPE, *NAMES = sys.argv[1:]
ROWS, COLUMNS = int(SHAPE.split("x")[0]), int(SHAPE.split("x")[-1])
DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "U8": torch.uint8,
}


def uniform(dtype: str, shape: tuple[int, ...] = (ROWS, COLUMNS)) -> Any:
    return (2 * torch.rand(shape, device=DEVICE)).to(DTYPES[dtype])


def cast(source: str, result: str) -> Callable[[], Any]:
    x, out = uniform(source), uniform(result)
    return lambda: out.copy_(x)


def into(function: Any, *arguments: Any) -> Callable[[], Any]:
    out = function(*arguments)
    return lambda: function(*arguments, out=out)


def add(dtype: str) -> Callable[[], Any]:
    return into(torch.add, uniform(dtype), uniform(dtype))


def unary(function: Any, dtype: str) -> Callable[[], Any]:
    return into(function, uniform(dtype))


def reduce(function: Any, dtype: str, dims: Any, **options: Any) -> Callable[[], Any]:
    x = uniform(dtype)
    out = function(x, dims, **options)
    return lambda: function(x, dims, out=out, **options)


def transpose(dtype: str) -> Callable[[], Any]:
    x, out = uniform(dtype, (COLUMNS, ROWS)).T, uniform(dtype)
    return lambda: out.copy_(x)


def gather(dtype: str) -> Callable[[], Any]:
    x, out, rows = uniform(dtype), uniform(dtype), torch.randint(ROWS, (ROWS,), device=DEVICE)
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
    "sum F32": lambda: reduce(torch.sum, "F32", (0, 1)),
    "sum BF16": lambda: reduce(torch.sum, "BF16", (0, 1)),
    "sum F32, each row": lambda: reduce(torch.sum, "F32", 1),
    "sum F32, each column": lambda: reduce(torch.sum, "F32", 0),
    "transpose F32": lambda: transpose("F32"),
    "transpose BF16": lambda: transpose("BF16"),
    "gather rows F32": lambda: gather("F32"),
}
if DEVICE.startswith("cuda"):
    OPS |= {
        "gather F32, no wait": lambda: gather("F32"),
        "cast BF16 to F8_E4M3": lambda: cast("BF16", "F8_E4M3"),
        "cast F8_E4M3 to BF16": lambda: cast("F8_E4M3", "BF16"),
        "sum BF16, each column": lambda: reduce(torch.sum, "BF16", 0),
        "transpose U8": lambda: transpose("U8"),
    }
else:
    OPS |= {
        "add F32, a row": lambda: into(torch.add, uniform("F32"), uniform("F32", (1, COLUMNS))),
        "multiply F32, a column": lambda: into(
            torch.mul, uniform("F32"), uniform("F32", (ROWS, 1))
        ),
        "multiply BF16, a number": lambda: into(torch.mul, uniform("BF16"), 1.5),
        "compare F32": lambda: into(torch.lt, uniform("F32"), uniform("F32")),
        "where F32": lambda: into(torch.where, uniform("F32") < 1, uniform("F32"), uniform("F32")),
        "relu F32": lambda: into(torch.clamp_min, uniform("F32"), 0),
        "sqrt F32": lambda: unary(torch.sqrt, "F32"),
        "sigmoid F32": lambda: unary(torch.sigmoid, "F32"),
        "tanh F32": lambda: unary(torch.tanh, "F32"),
        "erf F32": lambda: unary(torch.erf, "F32"),
        "sin F32": lambda: unary(torch.sin, "F32"),
        "log1p F32": lambda: unary(torch.log1p, "F32"),
        "mean F32, each row": lambda: reduce(torch.mean, "F32", 1),
        "variance F32, each row": lambda: reduce(torch.var, "F32", 1, correction=0),
        "max F32": lambda: reduce(torch.amax, "F32", (0, 1)),
        "max BF16, each row": lambda: reduce(torch.amax, "BF16", 1),
        "max F32, each row": lambda: reduce(torch.amax, "F32", 1),
        "max F32, each column": lambda: reduce(torch.amax, "F32", 0),
        "argmax F32, each row": lambda: reduce(torch.argmax, "F32", 1),
    }


def time_op(work: Callable[[], Any]) -> float:
    repeats = 3 if ROWS * COLUMNS > 1 << 21 else 50
    one = uniform("F32", ())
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
        if not NAMES or any(word in name for word in NAMES):
            print(f"peer|{name}|{time_op(prepare()):.9f}")


if __name__ == "__main__":
    main()
