# SPDX-License-Identifier: MIT
"""One epoch of a linear classifier, which can stop and then resume on another number of ranks.

torchrun --nproc-per-node 2 train.py x.npy y.npy run/ --steps 20
torchrun --nproc-per-node 3 train.py x.npy y.npy run/
"""

import argparse
import itertools
import os
from pathlib import Path

import lazytensor
import torch
import torch.distributed as dist

BATCH = 8


def train(args: argparse.Namespace) -> None:
    # The rank and the number of ranks come from torch.distributed.
    loader = lazytensor.Loader(
        {"x": args.x, "y": args.y}, BATCH, shuffle=True, seed=1, framework="torch", index_key="i"
    )
    model = torch.nn.Linear(len(loader.dataset[0]["x"]), args.classes)
    torch.nn.init.zeros_(model.weight)
    torch.nn.init.zeros_(model.bias)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)

    checkpoint, step = args.folder / "state.safetensors", 0
    if checkpoint.exists():
        state = lazytensor.load(checkpoint, framework="torch")
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        loader.load_state_dict(state["loader"])
        step = state["step"]

    parallel = torch.nn.parallel.DistributedDataParallel(model)
    args.folder.mkdir(parents=True, exist_ok=True)
    with (args.folder / f"samples-{dist.get_rank()}.txt").open("a") as log:
        for batch in itertools.islice(loader, args.steps):
            # A sum, so that each sample of a short last batch weighs as much as any other.
            loss = torch.nn.functional.cross_entropy(
                parallel(batch["x"]), batch["y"], reduction="sum"
            )
            optimizer.zero_grad()
            torch.autograd.backward(loss / BATCH)
            optimizer.step()
            step += 1
            print(step, *batch["i"].tolist(), file=log)

    # The loader's state is the same on every rank, so one of them saves it all.
    if dist.get_rank() == 0:
        state = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "loader": loader.state_dict(),
            "step": step,
        }
        lazytensor.save(state, checkpoint)
        print(f"saved step {step} from {dist.get_world_size()} ranks")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("x", help="rows of F32: a file, or a pattern for shards")
    parser.add_argument("y", help="their classes, as I64")
    parser.add_argument("folder", type=Path, help="for the state, and the samples of each step")
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--steps", type=int, help="stop after so many")
    parser.add_argument("--init-method", default="env://", help="as for init_process_group()")
    args = parser.parse_args()

    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    dist.init_process_group("gloo", args.init_method, rank=rank, world_size=world_size)
    train(args)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
