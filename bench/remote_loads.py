"""One contender of the remote suite: `remote_loads.py JOB URL FILE`, where FILE is a local copy."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from race import wake_memory

Work = Callable[[], list[Any]]
MIB = 1 << 20


def ours(url: str) -> Work:
    import lazytensor
    import torch  # noqa: F401  (or it would be imported on the clock)

    return lambda: list(lazytensor.load(url, "torch").values())


def opening(url: str) -> Work:
    import lazytensor

    def work() -> list[Any]:
        lazytensor.open(url)
        return []

    return work


def slicing(url: str) -> Work:
    import lazytensor
    import ml_dtypes  # noqa: F401

    def work() -> list[Any]:
        tensors = list(lazytensor.open(url).values())
        tensor = next(it for it in tensors[len(tensors) // 2 :] if it.nbytes >= 2 * MIB)
        rows = MIB * tensor.shape[0] // tensor.nbytes
        return [tensor[rows : 2 * rows].load()]

    return work


def runai(url: str) -> Work:
    from runai_model_streamer import SafetensorsStreamer

    def work() -> list[Any]:
        with SafetensorsStreamer() as streamer:
            streamer.stream_file(url)
            return [tensor for _, tensor in streamer.get_tensors()]

    return work


def s3_client(**settings: Any) -> Any:
    import boto3
    from botocore.config import Config

    return boto3.client("s3", config=Config(s3={"addressing_style": "path"}, **settings))


def download(url: str) -> Work:
    """safetensors only maps the file, so the load after the download costs nearly nothing."""
    from boto3.s3.transfer import TransferConfig
    from safetensors.torch import load_file

    threads = int(os.environ.get("BENCH_THREADS", TransferConfig().max_concurrency))
    client, copy = s3_client(max_pool_connections=threads), Path.home() / "download.safetensors"

    def work() -> list[Any]:
        bucket, key = url.removeprefix("s3://").split("/", 1)
        client.download_file(bucket, key, str(copy), Config=TransferConfig(max_concurrency=threads))
        tensors = list(load_file(copy).values())
        copy.unlink()
        return tensors

    return work


def one_connection(url: str) -> Work:
    """Of the first 64 MiB, as the whole would take minutes."""
    client = s3_client()

    def work() -> list[Any]:
        bucket, key = url.removeprefix("s3://").split("/", 1)
        reply = client.get_object(Bucket=bucket, Key=key, Range=f"bytes=0-{64 * MIB - 1}")
        return [memoryview(reply["Body"].read())]

    return work


def wrong_tensors(url: str, path: Path) -> int:
    import lazytensor
    import torch
    from safetensors.torch import load_file

    got = lazytensor.load(url, "torch")
    return sum(
        not torch.equal(got[name].view(torch.uint8), wanted.view(torch.uint8))
        for name, wanted in load_file(path).items()
    )


def peak_memory() -> int:
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) << 10


def main(job: str, url: str, file: str) -> None:
    if job == "wrong_tensors":
        print(json.dumps({"wrong": wrong_tensors(url, Path(file))}))
        return
    jobs = ours, opening, slicing, runai, download, one_connection
    work = next(it for it in jobs if it.__name__ == job)(url)
    if job in ("ours", "runai", "download"):
        wake_memory(Path(file))
    before, start, busy = peak_memory(), time.perf_counter(), time.process_time()
    results = work()
    seconds, busy = time.perf_counter() - start, time.process_time() - busy
    nbytes = sum(result.nbytes for result in results)
    extra = peak_memory() - before - nbytes
    print(
        json.dumps({"seconds": seconds, "bytes": nbytes, "extra": extra, "cpu": busy}), flush=True
    )
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
