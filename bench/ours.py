"""The Python package, timed as its peers are. `ours.py NAME PATH [BATCHES]`"""

import sys
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any

import lazytensor
from peers import PEERS, Work, main, peer


def prepare(framework: str) -> None:
    """Imports what the package would import on the clock."""
    for module in ("numpy", "ml_dtypes") if framework == "numpy" else (framework,):
        __import__(module)


def load(framework: Any, path: str) -> Work:
    prepare(framework)
    return lambda: list(lazytensor.load(path, framework).values())


def batches(framework: Any, path: str) -> Work:
    prepare(framework)

    def work() -> list[Any]:
        loader = lazytensor.Loader({"x": path}, 256, shuffle=True, seed=1, framework=framework)
        nbytes = sum(batch["x"].nbytes for batch in islice(loader, int(sys.argv[3])))
        return [SimpleNamespace(nbytes=nbytes, loader=loader)]  # as in C, it is not freed

    return work


for _framework in ("numpy", "torch"):
    PEERS[f"load_{_framework}"] = partial(load, _framework)
    PEERS[f"Loader_{_framework}"] = partial(batches, _framework)


@peer
def load_cuda(path: str) -> Work:
    """Into the library's own tensors, which needs no framework."""
    first = next(iter(lazytensor.open(path).values()))
    first[(0,) * first.ndim].load(None, "cuda:0")  # starts CUDA
    return lambda: list(lazytensor.load(path, None, "cuda:0").values())


@peer
def load_cuda_torch(path: str) -> Work:
    import torch

    torch.zeros(1, device="cuda").cpu()

    def work() -> list[Any]:
        tensors = lazytensor.load(path, "torch", "cuda:0")
        torch.cuda.synchronize()
        return list(tensors.values())

    return work


if __name__ == "__main__":
    main()
