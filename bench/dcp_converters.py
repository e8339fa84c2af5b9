"""PyTorch's ways to convert a distributed checkpoint. `dcp_converters.py NAME IN OUT` times one.

`dcp_converters.py make FOLDER DIM` makes the checkpoint, with its matrices cut along DIM.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from race import wake_memory
from safetensors.torch import save_file
from torch.distributed.checkpoint.format_utils import dcp_to_torch_save
from torch.distributed.checkpoint.state_dict_loader import _load_state_dict_from_keys
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Shard

RANKS = 4
LAYERS = 16
HIDDEN, WIDE = 2048, 5632
SHAPES = {
    **{f"attn.{name}": (HIDDEN, HIDDEN) for name in "qkvo"},
    **{"mlp.gate": (WIDE, HIDDEN), "mlp.up": (WIDE, HIDDEN), "mlp.down": (HIDDEN, WIDE)},
    **{"norm1": (HIDDEN,), "norm2": (HIDDEN,)},
}


def save_rank(rank: int, folder: str, dim: int, store: str) -> None:
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=RANKS)
    torch.manual_seed(rank)
    mesh, model = init_device_mesh("cpu", (RANKS,)), {}
    for layer in range(LAYERS):
        for name, shape in SHAPES.items():
            cut, local = min(dim, len(shape) - 1), list(shape)
            local[cut] //= RANKS
            values = torch.randn(local).bfloat16()
            model[f"layers.{layer}.{name}.weight"] = DTensor.from_local(values, mesh, [Shard(cut)])
    dcp.save({"model": model, "step": 1}, checkpoint_id=folder)
    dist.destroy_process_group()


def make(folder: str, dim: str) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        arguments = folder, int(dim), f"{scratch}/store"
        torch.multiprocessing.spawn(save_rank, arguments, RANKS)


def loaded(folder: str, out: Path) -> None:
    save_file(_load_state_dict_from_keys("model", checkpoint_id=folder)["model"], out)


def by_torch_save(folder: str, out: Path) -> None:
    between = out.with_suffix(".pt")
    dcp_to_torch_save(folder, between)
    save_file(torch.load(between, mmap=True)["model"], out)
    between.unlink()


def main() -> None:
    if sys.argv[1] == "make":
        make(*sys.argv[2:])
        return
    out = Path(sys.argv[3], "model.safetensors")
    wake_memory(Path(sys.argv[2]), 2)
    start = time.perf_counter()
    globals()[sys.argv[1]](sys.argv[2], out)
    unsynced = time.perf_counter() - start
    for path in out, out.parent:
        os.fsync(os.open(path, os.O_RDONLY))
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "unsynced": unsynced, "bytes": out.stat().st_size}))


if __name__ == "__main__":
    main()
