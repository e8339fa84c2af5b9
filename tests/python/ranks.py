"""Runs a function on several ranks of gloo, which start from one process that has PyTorch."""

import multiprocessing
import os
import tempfile
import traceback
import warnings
from datetime import timedelta
from multiprocessing.connection import wait

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(
    ["torch._dynamo", "torch.distributed.checkpoint.state_dict", "torch.distributed.fsdp", "pytest"]
)


def start(rank, count, store, pipe, function, arguments):
    import torch
    import torch.distributed as dist

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    warnings.filterwarnings("error", "the ranks differ")
    limit = timedelta(minutes=3)
    dist.init_process_group("gloo", f"file://{store}", limit, world_size=count, rank=rank)
    try:
        result = None, function(rank, *arguments)
        dist.barrier()
    except BaseException:
        result = traceback.format_exc(), None
    pipe.send(result)
    os._exit(0)


class RankDied(Exception):
    pass


def on_ranks(count, function, *arguments):
    """Gives what function(rank, *arguments) returns on each. If one fails, all are killed."""
    with tempfile.TemporaryDirectory() as folder:
        jobs, results = {}, [None] * count
        for rank in range(count):
            ours, theirs = context.Pipe(False)
            given = rank, count, f"{folder}/store", theirs, function, arguments
            jobs[ours] = rank, context.Process(target=start, args=given)
            jobs[ours][1].start()
            theirs.close()
        try:
            waiting = set(jobs)
            while waiting:
                replies = {}
                for pipe in wait(waiting):
                    waiting.remove(pipe)
                    try:
                        replies[jobs[pipe][0]] = pipe.recv()
                    except EOFError:
                        raise RankDied(jobs[pipe][0]) from None
                for rank, (failure, results[rank]) in replies.items():
                    assert failure is None, f"on rank {rank}: {failure}"
        finally:
            for _, process in jobs.values():
                process.kill()
                process.join()
    return results
