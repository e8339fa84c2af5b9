"""Compares a load into PyTorch on a GPU with one to the host. `gpu_check.py PATH`"""

import sys

import lazytensor
import torch


def main() -> None:
    on_gpu = lazytensor.load(sys.argv[1], "torch", "cuda:0")
    for name, stored in lazytensor.open(sys.argv[1]).items():
        if not torch.equal(on_gpu[name].cpu(), stored.load("torch")):
            sys.exit(f"{name} differs on the GPU")


if __name__ == "__main__":
    main()
