"""Loads onto a GPU from Python, ours and the peers'. `gpu_loaders.py NAME PATH` times one.

CUDA and PyTorch start off the clock. A loader's own set-up, such as pinning, is on it, except in
the loads named "prepared". Nothing is closed or freed on it.
"""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from peers import PEERS, Work, main, peer

DEVICE = "cuda:0"
# What would release memory if it were dropped.
kept: list[Any] = []


def into_torch(load: Work) -> Work:
    import torch

    torch.zeros(1, device=DEVICE).cpu()

    def work() -> list[Any]:
        tensors = load()
        torch.cuda.synchronize()
        return tensors

    return work


@peer
def ours(path: str) -> Work:
    """Into the library's own tensors, which needs no framework."""
    import ctypes

    import lazytensor

    # A small load would also start CUDA, but would pin staging too.
    driver = ctypes.CDLL("libcuda.so.1")
    if driver.cuInit(0) or driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0):
        raise OSError("CUDA does not start")
    return lambda: list(lazytensor.load(path, None, DEVICE).values())


@peer
def ours_torch(path: str) -> Work:
    import lazytensor

    return into_torch(lambda: list(lazytensor.load(path, "torch", DEVICE).values()))


@peer
def ours_torch_prepared(path: str) -> Work:
    import lazytensor

    work = ours_torch(path)
    lazytensor.prepare(DEVICE)
    return work


@peer
def torch_empty(path: str) -> Work:
    """No load: only as many tensors, of the same sizes."""
    import lazytensor
    import torch

    sizes = [tensor.nbytes for tensor in lazytensor.open(path).values()]
    return into_torch(
        lambda: [torch.empty((size,), dtype=torch.uint8, device=DEVICE) for size in sizes]
    )


def safetensors_file(path: str, backend: str) -> Work:
    from safetensors.torch import load_file

    return into_torch(lambda: list(load_file(path, device=DEVICE, backend=backend).values()))


def safetensors_prefetch(path: str, threads: int) -> Work:
    from safetensors import safe_open

    def load() -> list[Any]:
        file: Any = safe_open(path, "pt", device=DEVICE)
        loader = file.prefetch(threads=threads)
        kept.extend((file, loader))
        return [tensor for _, tensor in loader]

    return into_torch(load)


def instant_tensor(path: str, backend: str | None) -> Work:
    """By default it reads around the page cache, so a warm file needs another backend."""
    import instanttensor

    chosen = instanttensor.Backend[backend] if backend else None

    def load() -> list[Any]:
        file = instanttensor.safe_open(path, "pt", DEVICE, backend=chosen)
        kept.append(file)
        return [tensor for _, tensor in file.__enter__().tensors()]

    return into_torch(load)


def fast_safetensors(path: str, direct: bool) -> Work:
    """Without GPUDirect Storage, which few hosts have."""
    os.environ["FASTSAFETENSORS_ODIRECT"] = str(int(direct))
    from fastsafetensors import fastsafe_open

    def load() -> list[Any]:
        file = fastsafe_open(path, nogds=True, device=DEVICE)
        kept.append(file)
        return [file.get_tensor(name) for name in file.keys()]  # noqa: SIM118

    return into_torch(load)


def data_loader(path: str, workers: int) -> Work:
    """A shuffled epoch, a whole batch to each index, which is DataLoader's best."""
    from batches import BATCH, Rows
    from torch.utils.data import BatchSampler, DataLoader, RandomSampler

    def load() -> list[Any]:
        rows = Rows(path)
        sampler = BatchSampler(RandomSampler(rows), BATCH, drop_last=False)
        for batch in DataLoader(rows, None, sampler=sampler, num_workers=workers, pin_memory=True):
            batch.cuda(non_blocking=True)
        return [rows.rows]

    return into_torch(load)


LOADERS: dict[str, Callable[[str], Work]] = {
    "safetensors_file_mmap": partial(safetensors_file, backend="mmap"),
    "safetensors_file_pread": partial(safetensors_file, backend="pread"),
    "prefetch_8": partial(safetensors_prefetch, threads=8),
    "prefetch_16": partial(safetensors_prefetch, threads=16),
    "instant_default": partial(instant_tensor, backend=None),
    "instant_mmap": partial(instant_tensor, backend="MMAP"),
    "instant_buffered": partial(instant_tensor, backend="URING_BUFFERED"),
    "fast_buffered": partial(fast_safetensors, direct=False),
    "fast_direct": partial(fast_safetensors, direct=True),
    **{f"data_loader_{count}": partial(data_loader, workers=count) for count in (0, 4, 8)},
}

if __name__ == "__main__":
    PEERS.update(LOADERS)
    main()
