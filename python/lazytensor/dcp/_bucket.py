# SPDX-License-Identifier: MIT
"""Replacing the checkpoint in a folder of a bucket, where there is no lock.

Data files that the old metadata does not name may be those of a save that is under way. So they are
removed only once they are too old for that, by the time in their names.
"""

from __future__ import annotations

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from .. import _native
from .._context import current, using
from .._file import open_raw
from . import _folder

ABANDONED_AFTER = 24 * 3600
REMOVALS = 32


def files_in(folder: str) -> set[str]:
    try:
        return set(os.fsdecode(_native.list_files(os.fsencode(folder))).split("\0")[:-1])
    except FileNotFoundError:
        return set()


def prepare(folder: str) -> None:
    _folder.refuse_models(folder, files_in(folder))


def is_replaced(name: str, named: list[str]) -> bool:
    if not re.fullmatch(_folder.OWN_DATA, name) or name in named:
        return True
    return time.time() - int(name.split(".")[1][:8], 16) > ABANDONED_AFTER


def remove_all(folder: str, names: set[str]) -> None:
    """What cannot be removed does no harm, and a later save tries again."""
    context = current()

    def remove(name: str) -> None:
        with using(context), suppress(OSError):
            _native.remove(os.fsencode(os.path.join(folder, name)))

    try:
        with ThreadPoolExecutor(REMOVALS) as pool:
            list(pool.map(remove, names))
    except RuntimeError:  # No thread starts once the interpreter is exiting.
        for name in names:
            remove(name)


def commit(folder: str, metadata: bytes, data_files: set[str], **options: Any) -> None:
    path, present, named = os.path.join(folder, _folder.METADATA), files_in(folder), []
    _folder.require_data(folder, data_files, present)
    if _folder.METADATA in present:
        old = open_raw(path, "uint8", verify=False).load("numpy").tobytes()
        named = [name.decode() for name in re.findall(_folder.OWN_DATA.encode(), old)]
    _folder.write_records(path, {_folder.METADATA: _folder.opaque(metadata)}, **options)
    others = {match[1] for match in map(_folder.ANY_FILE.fullmatch, present) if match} - data_files
    remove_all(folder, {name for name in others if is_replaced(name, named)})
