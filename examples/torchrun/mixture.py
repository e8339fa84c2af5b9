# SPDX-License-Identifier: MIT
"""Trains a small Llama on packed documents, from a mixture of an Arrow and a Megatron dataset.

It can stop, and then go on with another number of ranks as if it had not:

torchrun --nproc-per-node 2 mixture.py web/ books.idx run/ --steps 20
torchrun --nproc-per-node 3 mixture.py web/ books.idx run/ --steps 50

examples/feed-mixture.c makes the same batches in C.
"""

import argparse
import itertools
import os
from pathlib import Path
from typing import Any

import lazytensor
import torch
import torch.distributed as dist
from transformers import LlamaConfig, LlamaForCausalLM

# The windows of all ranks together, so that a step is the same on 1, 2, 3, 4, 6 or 12 ranks.
GLOBAL_BATCH = 12


def open_loader(arrow: str, megatron: str, length: int, world_size: int) -> lazytensor.Loader:
    options: dict[str, Any] = {"window": length, "dtype": "i64", "positions": True, "labels": True}
    options["keys"] = "transformers"
    fields = [
        lazytensor.Field(arrow, "input_ids", **options),
        lazytensor.Field(megatron, offsets=lazytensor.Field(megatron, "offsets"), **options),
    ]
    sources = [lazytensor.Dataset({"input_ids": field}) for field in fields]
    mixture = lazytensor.Mix(sources, weights=[0.75, 0.25])
    return lazytensor.Loader(
        mixture,
        GLOBAL_BATCH // world_size,
        shuffle=True,
        seed=1,
        tail="drop",
        framework="torch",
        index_key="index",
        source_key="source",
    )


def new_model(vocabulary: int) -> Any:
    torch.manual_seed(0)
    sizes: dict[str, Any] = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=vocabulary, num_hidden_layers=2, **sizes))


def forward(model: Any, batch: dict[str, Any], **options: Any) -> Any:
    """transformers keeps documents apart by their positions only if it has no cache and no mask."""
    names = "input_ids", "position_ids", "labels"
    return model(**{name: batch[name] for name in names}, use_cache=False, **options)


def train(args: argparse.Namespace) -> None:
    rank, world_size = dist.get_rank(), dist.get_world_size()
    loader = open_loader(args.arrow, args.megatron, args.length, world_size)
    model = new_model(args.vocabulary)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3, momentum=0.9)

    checkpoint, step = args.folder / "state.safetensors", 0
    if checkpoint.exists():
        state = lazytensor.load(checkpoint, framework="torch")
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        loader.load_state_dict(state["loader"])
        step = state["step"]

    parallel = torch.nn.parallel.DistributedDataParallel(model)
    args.folder.mkdir(parents=True, exist_ok=True)
    with (args.folder / f"samples-{rank}.txt").open("a") as log:
        for batch in itertools.islice(loader.steps(), max(args.steps - step, 0)):
            # Ranks have different numbers of labels, and each label is to weigh the same.
            labels = (batch["labels"] != -100).sum()
            dist.all_reduce(labels)
            loss = forward(parallel, batch, num_items_in_batch=labels / world_size).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            step += 1
            pairs = torch.stack([batch["source"], batch["index"]], 1)
            print(step, *pairs.flatten().tolist(), file=log)

    if rank == 0:
        state = {
            "model": model.state_dict(),
            "optimizer": optimizer.state_dict(),
            "loader": loader.state_dict(),
            "step": step,
        }
        lazytensor.save(state, checkpoint)
        print(f"saved step {step} from {world_size} ranks")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("arrow", help="a folder of save_to_disk, with the column input_ids")
    parser.add_argument("megatron", help="an .idx file")
    parser.add_argument("folder", type=Path, help="for the state, and the samples of each step")
    parser.add_argument("--steps", type=int, default=100, help="stop at this step")
    parser.add_argument("--length", type=int, default=256, help="the tokens in a window")
    parser.add_argument("--vocabulary", type=int, default=50257)
    parser.add_argument("--init-method", default="env://", help="as for init_process_group()")
    args = parser.parse_args()

    rank, world_size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if GLOBAL_BATCH % world_size:
        parser.error(f"the number of ranks must divide {GLOBAL_BATCH}")
    dist.init_process_group("gloo", args.init_method, rank=rank, world_size=world_size)
    train(args)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
