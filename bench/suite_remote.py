"""The benchmark's suites for remote reads. Each docstring is a heading."""

import contextlib
import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from data import MODEL, ensure
from race import HERE, TOOL, Contender, print_table, race
from suite_python import PYTHON
from suite_store import tool
from targets import judge, judge_speed

sys.path.insert(0, str(HERE.parent / "tests"))
from servers import FileServer, MinIO, NotInstalled, Proxy, isolated

MIB = 1 << 20
SHARDS = 160


@contextlib.contextmanager
def slow_store(folder: Path) -> Iterator[tuple[Any, Proxy, str]]:
    """A client that goes direct, the proxy that the environment leads to, and a bucket."""
    with tempfile.TemporaryDirectory(dir=folder) as name:
        home = Path(name).resolve()
        with (
            mock.patch.dict(os.environ, isolated(home), clear=True),
            MinIO(home / "minio") as store,
            Proxy(store.url, delay=0.04, rate=25e6) as proxy,
        ):
            os.environ.update(
                store.variables(proxy.url), RUNAI_STREAMER_S3_USE_VIRTUAL_ADDRESSING="0"
            )
            yield store.client, proxy, store.new_bucket()


def contender(name: str, job: str, url: str, model: Path, *variables: str) -> Contender:
    """It wakes its own memory, and has no file to warm, as only MinIO's copy is read."""
    command: list[str | Path] = [
        "env",
        *variables,
        *PYTHON,
        HERE / "remote_loads.py",
        job,
        url,
        model,
    ]
    return Contender(name, Path(os.devnull), command, allocates=False)


def upload_shards(client: Any, bucket: str) -> str:
    """Each has 200 tensors, and more data than an open reads."""
    owners = {}
    for shard in range(1, SHARDS + 1):
        file, size = f"model-{shard:05}-of-{SHARDS:05}.safetensors", 1024
        header = {
            f"model.layers.{shard}.mlp.experts.{i}.weight": {
                "dtype": "U8",
                "shape": [size],
                "data_offsets": [i * size, (i + 1) * size],
            }
            for i in range(200)
        }
        text = json.dumps(header).encode()
        body = len(text).to_bytes(8, "little") + text + bytes(200 * size)
        client.put_object(Bucket=bucket, Key=f"shards/{file}", Body=body)
        owners.update(dict.fromkeys(header, file))
    index = json.dumps({"weight_map": owners}).encode()
    client.put_object(Bucket=bucket, Key="shards/model.safetensors.index.json", Body=index)
    return f"s3://{bucket}/shards"


def small_reads(proxy: Proxy, url: str, shards: str, model: Path, rounds: int) -> None:
    jobs = [
        contender("list the file", "opening", url, model),
        contender("open it, and load 1 MiB of rows", "slicing", url, model),
        contender(f"open a folder of {SHARDS} shards", "opening", shards, model),
    ]
    costs = []
    print("| work | best, s | median, s | requests | MiB sent |\n|---|--:|--:|--:|--:|")
    for job in jobs:
        proxy.forget()
        race([job], rounds)
        if job.failure:
            sys.exit(job.failure)
        costs.append((len(proxy.requests) / rounds, proxy.sent / rounds / MIB))
        times = f"{job.best:.3f} | {statistics.median(job.times):.3f}"
        print(f"| {job.name} | {times} | {costs[-1][0]:.0f} | {costs[-1][1]:.1f} |")
    print(flush=True)
    judge("remote: requests to list 2 GB", costs[0][0], 2, "", most=True)
    judge("remote: requests for a 1 MiB slice", costs[1][0], 6, "", most=True)
    judge("remote: sent for a 1 MiB slice", costs[1][1], 4, " MiB", most=True, digits=1)
    judge(f"remote: open {SHARDS} shards", jobs[2].best, 1, " s", most=True, digits=2)


def whole_loads(url: str, model: Path, rounds: int) -> None:
    us = contender("**lazytensor.load**", "ours", url, model)
    streamers = [
        contender("Run:ai's streamer", "runai", url, model),
        contender("the same, 32 workers", "runai", url, model, "RUNAI_STREAMER_CONCURRENCY=32"),
    ]
    boto3 = contender("boto3's download, then safetensors", "download", url, model)
    tuned = contender("the same, 64 threads", "download", url, model, "BENCH_THREADS=64")
    single = contender("one connection, 64 MiB", "one_connection", url, model)
    everyone = [us, *streamers, boto3, tuned, single]
    race(everyone, rounds)
    if us.failure or single.failure:
        sys.exit(us.failure or single.failure)
    print("| | best, s | median, s | MB/s | CPU, s | MiB beyond the tensors |")
    print("|---|--:|--:|--:|--:|--:|")
    for c in everyone:
        if not c.failure:
            times = f"{c.best:.2f} | {statistics.median(c.times):.2f}"
            # A download's tensors are pages of its file, which it has not touched.
            extra = f"{c.result['extra'] / MIB:.0f}" if c in (us, *streamers) else ""
            rate = f"{c.nbytes / c.best / 1e6:.0f}"
            print(f"| {c.name} | {times} | {rate} | {c.result['cpu']:.2f} | {extra} |")
    print(*(f"\n{c.name} did not run: {c.failure}" for c in everyone if c.failure), flush=True)
    ratio = us.nbytes / us.best / (single.nbytes / single.best)
    judge("remote load, over one connection", ratio, 10, "x")
    judge_speed("remote load, over Run:ai's streamer", us, streamers, 1)
    judge_speed("remote load, over boto3 and safetensors", us, [boto3], 2)
    extra_most = max(result["extra"] for result in us.results) / MIB
    judge("remote load: memory beyond the tensors", extra_most, 256, " MiB", most=True)


def spoiled_load(proxy: Proxy, url: str, model: Path) -> None:
    check = contender("", "wrong_tensors", url, model)
    proxy.forget()
    proxy.spoil(0.2)
    check.run()
    if check.failure:
        sys.exit(check.failure)
    faults, wrong = [bool(request.fault) for request in proxy.requests], check.result["wrong"]
    print(
        f"With {sum(faults)} of {len(faults)} replies failed or cut, {wrong} tensors are wrong.\n"
    )
    judge("remote load with a fifth of replies bad: wrong tensors", wrong, 0, "", most=True)


def reading(folder: Path, rounds: int) -> None:
    """The 2 GB model from MinIO, behind 40 ms of latency and 25 MB/s for each connection"""
    model = ensure(folder, MODEL)
    try:
        with slow_store(folder) as (client, proxy, bucket):
            client.upload_file(str(model), bucket, MODEL)
            url, shards = f"s3://{bucket}/{MODEL}", upload_shards(client, bucket)
            os.sync()
            small_reads(proxy, url, shards, model, rounds)
            whole_loads(url, model, rounds)
            spoiled_load(proxy, url, model)
    except NotInstalled as reason:
        print(f"Not run: {reason}\n")


def packed_link(folder: Path, rounds: int) -> None:
    """The 2 GB model, packed and plain, from a file server behind a link of 1 GB/s"""
    model, packed = ensure(folder, MODEL), folder / "model.ltz"
    tool("pack", model, packed)
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, isolated(Path(home)), clear=True),
        FileServer(folder, link=1e9) as server,
    ):
        us, plain = (
            Contender(name, path, [TOOL, "load", "--json", f"{server.url}/{path.name}"], growth=2)
            for name, path in (("**packed**", packed), ("plain", model))
        )
        race([us, plain], rounds)
    print_table([us, plain])
    judge_speed("packed load at 1 GB/s, over the plain file", us, [plain], 1.4)
