"""The suites for saves to a bucket and batches from one. Each docstring is a heading."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from race import BUILD, HERE, Contender, print_table, race
from targets import judge, judge_speed, verdicts

sys.path.insert(0, str(HERE.parent / "tests"))
from servers import MinIO, NotInstalled, Proxy, Store, isolated

MIB = 1 << 20


@contextlib.contextmanager
def slow_bucket(folder: Path) -> Iterator[tuple[Path, Store, Proxy, str]]:
    """A scratch folder, and a bucket that the environment leads to."""
    folder.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=folder)))
        environment = isolated(scratch) | {"PYTHONPATH": f"{BUILD / 'python'}:{HERE}"}
        stack.enter_context(mock.patch.dict(os.environ, environment, clear=True))
        store = stack.enter_context(MinIO(scratch / "minio"))
        proxy = stack.enter_context(Proxy(store.url, delay=0.04, rate=25e6))
        os.environ.update(store.variables(proxy.url))
        yield scratch, store, proxy, store.new_bucket()


def contender(name: str, scratch: Path, *arguments: str | Path) -> Contender:
    """`scratch` is emptied before each run."""
    command: list[str | Path] = [sys.executable, HERE / "buckets.py", *arguments]
    return Contender(name, scratch, command, allocates=False, scratch=scratch)


def print_memory(contenders: list[Contender]) -> None:
    sizes = (f"{c.name}, {c.result['memory'] / MIB:.0f} MiB" for c in contenders if c.times)
    print(f"Growth of the process's memory: {'; '.join(sizes)}.\n")


def uploads(folder: Path, rounds: int) -> None:
    """A save of 1 GiB from memory to MinIO, behind 40 ms and 25 MB/s for each connection"""
    try:
        with slow_bucket(folder) as (root, _, _, bucket):
            work, url = root / "work", f"s3://{bucket}/model.safetensors"
            peer = "safetensors `save_file` + boto3 `upload_file`"
            us = contender("**lazytensor**, with checksums", work, "save", url)
            sharded = contender("in 4 shards", work, "save", url, str(256 * MIB))
            usual = contender(peer, work, "save_and_upload", url, work, "10")
            tuned = contender("the same with 32 threads", work, "save_and_upload", url, work, "32")
            race([us, sharded, usual, tuned], rounds)
    except NotInstalled as reason:
        verdicts.append(f"| save to S3 | | | not run: {reason} |")
        return
    print_table([us, sharded, usual, tuned])
    print_memory([us, usual, tuned])
    judge_speed("save to S3, over `save_file` + `upload_file`", us, [usual], 2)
    judge_speed("save to S3, over those with 32 threads", us, [tuned], 1)


def batches(folder: Path, rounds: int) -> None:
    """An epoch of 1 GiB in 2 KiB rows from MinIO, behind 40 ms and 25 MB/s for each connection"""
    try:
        with slow_bucket(folder) as (root, store, proxy, bucket):
            work, kept, local, url = root / "work", root / "kept", root / "rows", f"s3://{bucket}/d"
            local.mkdir()
            script = f"import buckets; buckets.write_shards(buckets.Path({str(local)!r}))"
            subprocess.run([sys.executable, "-c", script], check=True)
            for path in local.iterdir():
                store.client.upload_file(path, bucket, f"d/{path.name}")
            us = contender("**lazytensor**, in blocks", work, "epoch", url)
            second = contender("from a full disk cache", work, "epoch", url, "blocks", kept)
            peer = "boto3 `download_file`, then in blocks"
            everyone = [
                us,
                contender("in sequence", work, "epoch", url, ""),
                contender("in blocks, filling a disk cache", work, "epoch", url, "blocks", work),
                second,
                contender("from local files", work, "epoch", local),
                contender(peer, work, "download_and_epoch", url, work, "10"),
            ]
            counts = []
            for each in us, contender("", work, "epoch", url, "blocks", kept), second:
                proxy.forget()
                each.run()
                counts.append((len(proxy.requests), proxy.sent / MIB))
            race(everyone, rounds)
    except NotInstalled as reason:
        verdicts.append(f"| an epoch from S3 | | | not run: {reason} |")
        return
    print_table(everyone)
    print_memory(everyone[:4])
    labels = "In blocks", "Filling the cache", "From the full cache"
    for label, (requests, sent) in zip(labels, counts, strict=True):
        print(f"{label}: {requests} requests, {sent:.1f} MiB.")
    print()
    judge_speed("an epoch from S3, over downloading first", us, everyone[-1:], 2)
    judge("an epoch from a full disk cache, fetched", counts[2][1], 1, " MiB", most=True, digits=1)
