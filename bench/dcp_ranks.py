"""One timed load or save of a distributed checkpoint, on ranks of gloo. Prints JSON.

dcp_ranks.py warm|cold|save ours|stock RANKS MODEL FOLDER

The state is the model's, sharded by rows.
"""

import gc
import json
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from race import BUILD, CORES, wake_memory, warm

sys.path.insert(0, str(BUILD / "python"))

import lazytensor.dcp
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed import tensor as dtensor


def bytes_read() -> tuple[int, int]:
    """By calls, and from the disk."""
    fields = Path("/proc/self/io").read_text().split()
    return int(fields[1]), int(fields[9])


def sharded_state(model: Path, ranks: int) -> dict[str, Any]:
    """Zeros, so that its memory has been touched, as a model's has."""
    mesh = dist.init_device_mesh("cpu", (ranks,))
    return {
        name: dtensor.zeros(
            stored.shape,
            dtype=stored[:0].load("torch").dtype,
            device_mesh=mesh,
            placements=[dtensor.Shard(0)],
        )
        for name, stored in lazytensor.open(model).items()
    }


def run(rank: int, store: str, job: str, side: str, ranks: int, model: Path, folder: Path) -> None:
    torch.set_num_threads(max(CORES // ranks, 1))
    dist.init_process_group("gloo", f"file://{store}", world_size=ranks, rank=rank)
    state = sharded_state(model, ranks)
    if job == "save":
        lazytensor.load_into(model, state)
    # A first call imports much, which a job that has been training does not wait for again.
    small = {"w": dtensor.zeros(8, device_mesh=next(iter(state.values())).device_mesh)}
    dcp.save(small, checkpoint_id=f"{store}.dcp")
    dcp.load(small, checkpoint_id=f"{store}.dcp")
    gc.collect()  # The first after a fork copies the heap.
    if rank == 0:
        if job == "warm":  # A virtual machine can drop idle pages within seconds.
            warm(folder)
        wake_memory(model)
    dist.barrier()

    before, start = bytes_read(), time.perf_counter()
    if job == "save":
        writer = lazytensor.dcp.Writer if side == "ours" else dcp.FileSystemWriter
        dcp.save(state, storage_writer=writer(folder))
    else:
        reader = lazytensor.dcp.Reader if side == "ours" else dcp.FileSystemReader
        dcp.load(state, storage_reader=reader(folder))
    dist.barrier()
    seconds = time.perf_counter() - start

    read = max(now - then for now, then in zip(bytes_read(), before, strict=True))
    share = torch.tensor(read / sum(it.to_local().nbytes for it in state.values()))
    dist.all_reduce(share, dist.ReduceOp.MAX)
    if rank == 0:
        nbytes = sum(it.nbytes for it in state.values())
        print(json.dumps({"seconds": seconds, "bytes": nbytes, "share": share.item()}), flush=True)
    dist.barrier()
    os._exit(0)


def main() -> None:
    job, side, ranks, model, folder = sys.argv[1:]
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as scratch:
        given = f"{scratch}/store", job, side, int(ranks), Path(model), Path(folder)
        context = multiprocessing.get_context("fork")
        children = [context.Process(target=run, args=(n, *given)) for n in range(int(ranks))]
        for child in children:
            child.start()
        for child in children:
            child.join()
    sys.exit(any(child.exitcode for child in children))


if __name__ == "__main__":
    main()
