# SPDX-License-Identifier: MIT
"""Fine-tunes a language model with FSDP2 for an epoch, and resumes on any number of ranks.

torchrun --nproc-per-node 2 fsdp.py SmolLM2-135M/ tokens.npy run/ --steps 100
torchrun --nproc-per-node 3 fsdp.py SmolLM2-135M/ tokens.npy run/
tensor-inspect convert run/checkpoint tuned/ --only 'model.*' --strip-prefix model.
"""

import argparse
import itertools
import os
from pathlib import Path
from typing import Any

import lazytensor
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from transformers import AutoConfig, AutoModelForCausalLM


def sharded_model(folder: Path, device: str) -> Any:
    """With no weights yet. No rank ever holds more than its own part of them."""
    config = AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.float32)
    with torch.device(device):  # Its buffers are in no file.
        model.model.rotary_emb = type(model.model.rotary_emb)(config)
    mesh = init_device_mesh(device, (dist.get_world_size(),))
    for layer in model.model.layers:
        fully_shard(layer, mesh=mesh)
    return fully_shard(model, mesh=mesh)


def train(args: argparse.Namespace, device: str) -> None:
    model = sharded_model(args.model, device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=args.lr)
    loader = lazytensor.Loader(
        {"ids": lazytensor.Field(args.tokens, window=args.length, dtype="i64")},
        args.batch // dist.get_world_size(),
        shuffle=True,
        tail="drop",
        framework="torch",
        device=device,
        index_key="i",
    )
    state = {"model": model, "optimizer": optimizer, "loader": loader, "step": 0}

    checkpoint = args.folder / "checkpoint"
    if (checkpoint / ".metadata").exists():
        lazytensor.load_into(checkpoint, state)
    else:
        lazytensor.load_into(args.model, model)

    args.folder.mkdir(parents=True, exist_ok=True)
    with (args.folder / f"samples-{dist.get_rank()}.txt").open("a", buffering=1) as log:
        for batch in itertools.islice(loader, args.steps):
            model(input_ids=batch["ids"], labels=batch["ids"]).loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            state["step"] += 1
            print(state["step"], *batch["i"].tolist(), file=log)
            if state["step"] % args.save_every == 0:
                lazytensor.save(state, checkpoint)
    if state["step"] % args.save_every:
        lazytensor.save(state, checkpoint)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path, help="the folder of a Llama or the like")
    parser.add_argument("tokens", help="a file of them, or a pattern for shards")
    parser.add_argument("folder", type=Path, help="for the checkpoint, and each step's samples")
    parser.add_argument("--batch", type=int, default=12, help="of all the ranks together")
    parser.add_argument("--length", type=int, default=256, help="of a sample, in tokens")
    parser.add_argument("--lr", type=float, default=1e-4)
    parser.add_argument("--save-every", type=int, default=50)
    parser.add_argument("--steps", type=int, help="stop after so many")
    parser.add_argument("--init-method", default="env://", help="as for init_process_group()")
    args = parser.parse_args()

    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    if on_gpus:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    backend = "nccl" if on_gpus else "gloo"
    dist.init_process_group(backend, args.init_method, rank=rank, world_size=world_size)
    train(args, "cuda" if on_gpus else "cpu")
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
