"""Contenders that save to a bucket or train from one: buckets.py FUNCTION URL [ARGUMENT...]"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lazytensor
import numpy as np

TENSORS, TENSOR_BYTES = 32, 32 << 20
SHARDS, ROWS, ROW_BYTES = 8, 65536, 2048
Job = Callable[[], int]  # returns the bytes that it has moved


def weights() -> dict[str, Any]:
    block = np.random.default_rng(0).integers(0, 2**32, TENSOR_BYTES // 4, np.uint32)
    return {f"layer.{i}": block + np.uint32(i) for i in range(TENSORS)}


def transfers(threads: str) -> tuple[Any, Any]:
    import boto3
    from boto3.s3.transfer import TransferConfig
    from botocore.config import Config

    client = boto3.client("s3", config=Config(max_pool_connections=int(threads)))
    return client, TransferConfig(max_concurrency=int(threads))


def save(url: str, shard_bytes: str = "0") -> Job:
    tensors = weights()

    def job() -> int:
        lazytensor.save(tensors, url, shard_bytes=int(shard_bytes))
        return TENSORS * TENSOR_BYTES

    return job


def save_and_upload(url: str, scratch: str, threads: str) -> Job:
    from safetensors.numpy import save_file

    tensors, (client, config) = weights(), transfers(threads)

    def job() -> int:
        save_file(tensors, path := f"{scratch}/model.safetensors")
        client.upload_file(path, *url.removeprefix("s3://").split("/", 1), Config=config)
        return TENSORS * TENSOR_BYTES

    return job


def epoch(folder: str, shuffle: Any = "blocks", cache: str = "") -> Job:
    def job() -> int:
        nbytes = total = 0
        with lazytensor.Context(disk_cache=cache, disk_cache_bytes="4GB" if cache else 0):
            for batch in lazytensor.Loader({"x": f"{folder}/*.npy"}, 256, shuffle or False):
                nbytes += batch["x"].nbytes
                total += int(batch["x"][:, -1].sum())
        if total != sum(range(SHARDS * ROWS)):
            sys.exit("the rows are wrong")
        return nbytes

    return job


def download_and_epoch(url: str, scratch: str, threads: str) -> Job:
    client, config = transfers(threads)
    bucket, prefix = url.removeprefix("s3://").split("/", 1)

    def job() -> int:
        for i in range(SHARDS):
            client.download_file(bucket, f"{prefix}/{i}.npy", f"{scratch}/{i}.npy", Config=config)
        return epoch(scratch)()

    return job


def write_shards(folder: Path) -> None:
    """Each row is filled with its number."""
    for i in range(SHARDS):
        numbers = np.arange(i * ROWS, (i + 1) * ROWS, dtype=np.uint32)
        np.save(folder / f"{i}.npy", np.repeat(numbers[:, None], ROW_BYTES // 4, 1))


def main() -> None:
    job = globals()[sys.argv[1]](*sys.argv[2:])
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.perf_counter()
    nbytes = job()
    seconds = time.perf_counter() - start
    memory = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) << 10
    print(json.dumps({"seconds": seconds, "bytes": nbytes, "memory": memory}))


if __name__ == "__main__":
    main()
