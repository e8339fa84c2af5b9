# SPDX-License-Identifier: MIT
"""Replacing the checkpoint in a folder, which lazytensor-dcp(7) describes.

Each save's data files have new names, so the old checkpoint is whole until its metadata goes.
"""

from __future__ import annotations

import errno
import fcntl
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .. import _native
from .._save import stream_of

METADATA = ".metadata"
OWN_DATA = r"__\d+_0\.[0-9a-f]{16}\.distcp"
# What this writer or PyTorch's leaves, apart from the metadata of the whole.
ANY_FILE = re.compile(rf"({OWN_DATA}|__\d+_\d+\.distcp|__\d+\.metadata)(\.ltsum)?")
MODEL_FILES = [
    name + ending
    for name in ("model.safetensors", "pytorch_model.bin")
    for ending in ("", ".index.json")
]


def new_data_name(rank: int) -> str:
    return f"__{rank}_0.{int(time.time()):08x}{secrets.token_hex(4)}.distcp"


def opaque(data: Any) -> _native.Tensor:
    """A record that is written as it is."""
    return _native.wrap(data, "BYTES")


def write_records(
    path: str, records: dict[str, _native.Tensor], progress: Any = None, **options: Any
) -> list[int]:
    """Gives where each starts, and then the size of the file."""
    offsets = bytearray()
    _native.save(
        os.fsencode(path),
        tuple(records.items()),
        None,
        stream=stream_of(records),
        snapshot_bytes=1,
        record_offsets=offsets,
        **options,
    ).wait(True, progress)
    return memoryview(offsets).cast("Q").tolist()


@contextmanager
def locked(folder: str) -> Iterator[None]:
    """Keeps one save from deleting files between another's check of them and its commit."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # Lustre has no locks unless it is mounted with them.
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        with suppress(OSError):  # A child that was forked meanwhile would keep it.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def remove_all_but(folder: str, kept: set[str], only: str = "") -> None:
    """What cannot be removed does no harm, and the next save tries again."""
    for name in os.listdir(folder):
        if (match := ANY_FILE.fullmatch(name)) and match[1] not in kept and re.match(only, name):
            with suppress(OSError):
                os.unlink(os.path.join(folder, name))


def refuse_models(folder: str, present: set[str]) -> None:
    for name in sorted(present.intersection(MODEL_FILES)):
        cause = "a distributed checkpoint would be a second model in its folder; use another"
        raise FileExistsError(errno.EEXIST, cause, os.path.join(folder, name))


def require_data(folder: str, data_files: set[str], present: set[str]) -> None:
    for name in sorted(data_files - present):
        cause = (
            "a rank wrote this file, and it is not there: either the ranks do not share "
            "the folder, or another save to it has begun. The folder keeps what it had"
        )
        raise FileNotFoundError(errno.ENOENT, cause, os.path.join(folder, name))


def prepare(folder: str) -> None:
    """Also frees the space that failed saves have taken, before this one needs it."""
    if not os.path.isdir(folder):
        return
    refuse_models(folder, set(os.listdir(folder)))
    with locked(folder):
        try:
            with open(os.path.join(folder, METADATA), "rb") as file:
                named = re.findall(OWN_DATA.encode(), file.read())
        except FileNotFoundError:
            named = []
        remove_all_but(folder, set(map(bytes.decode, named)), OWN_DATA)


def commit(folder: str, metadata: bytes, data_files: set[str], **options: Any) -> None:
    os.makedirs(folder, exist_ok=True)
    with locked(folder):
        # A network filesystem's listing can be older than its answer about one name.
        present = {name for name in data_files if os.path.exists(os.path.join(folder, name))}
        require_data(folder, data_files, present)
        write_records(os.path.join(folder, METADATA), {METADATA: opaque(metadata)}, **options)
        remove_all_but(folder, data_files)
