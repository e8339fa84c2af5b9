# SPDX-License-Identifier: MIT
"""Pickling an array that is a mapping of a file, such as a numpy memmap, as its place there."""

from __future__ import annotations

import bisect
import contextlib
import os

from ._borrow import borrow
from ._tensor import Tensor, changed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def version(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def file_mappings(table: str) -> list[tuple[int, int, int, str, bool]]:
    """The start, end, offset and path of each, and whether it is known to hold what its file does.

    Only "smaps", which is slower to read than "maps", knows that of a copy-on-write mapping.
    """
    found: list[tuple[int, int, int, str, bool]] = []
    is_file = False
    with contextlib.suppress(FileNotFoundError), open(f"/proc/self/{table}", "rb") as lines:
        for line in lines:
            first, *words = line.rstrip(b"\n").split(maxsplit=5)
            if not first.endswith(b":"):
                if is_file := len(words) == 5 and words[4].startswith(b"/"):
                    start, end = (int(number, 16) for number in first.split(b"-"))
                    same = table == "smaps" or words[0].endswith(b"s")
                    found.append((start, end, int(words[1], 16), os.fsdecode(words[4]), same))
            elif is_file and first in (b"Anonymous:", b"Swap:") and int(words[0]):
                found[-1] = (*found[-1][:4], False)
    return found


class Mappings:
    """The files that this process has mapped, as they were at the first question."""

    def __init__(self) -> None:
        self._tables: dict[str, list[tuple[int, int, int, str, bool]]] = {}

    def find(self, low: int, high: int, table: str = "maps") -> tuple[str, int] | None:
        """The file and the offset that have the bytes between these addresses."""
        if table not in self._tables:
            self._tables[table] = file_mappings(table)
        rows = self._tables[table]
        i = bisect.bisect_right(rows, low, key=lambda row: row[0]) - 1
        if i < 0 or high > rows[i][1]:
            return None
        start, _, offset, path, same = rows[i]
        # A deleted file's path ends in "(deleted)". PyTorch shares its own memory its own way.
        if not os.path.isfile(path) or path.startswith("/dev/shm/torch_"):
            return None
        if same:
            return path, offset + low - start
        return self.find(low, high, "smaps") if table == "maps" else None


class MappedArray:
    """Unpickles as an array over a new mapping."""

    def __init__(self, *arguments: Any) -> None:
        self._arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return map_again, self._arguments


def host_array(tensor: Any) -> Any:
    """A numpy array over the tensor's own memory, or None."""
    import numpy as np

    if isinstance(tensor, np.ndarray):
        return tensor
    handle = borrow(tensor, "")
    if handle.lazy or handle.device != "cpu":
        return None
    try:
        return Tensor(handle).__array__(copy=False)
    except (BufferError, TypeError, ValueError):  # numpy has no such dtype
        return None


def for_pickle(tensor: Any, mappings: Mappings) -> Any:
    """What to pickle for a tensor: its place if a file holds it, or else itself."""
    array = host_array(tensor)
    if array is None or not array.size:
        return tensor
    address = array.__array_interface__["data"][0]
    reaches = [(size - 1) * step for size, step in zip(array.shape, array.strides, strict=True)]
    low = address + sum(reach for reach in reaches if reach < 0)
    high = address + sum(reach for reach in reaches if reach > 0) + array.itemsize
    found = mappings.find(low, high)
    if not found:
        return tensor
    path, offset = found
    layout = array.shape, array.dtype, offset + address - low, array.strides
    return MappedArray(path, version(os.stat(path)), *layout)


def map_again(
    path: str, was: tuple[int, ...], shape: Any, dtype: Any, offset: int, strides: Any
) -> Any:
    import mmap

    import numpy as np

    with open(path, "rb") as file:
        if version(os.fstat(file.fileno())) != was:
            raise changed(path)
        memory = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
    return np.ndarray(shape, dtype, memory, offset, strides)
