# SPDX-License-Identifier: MIT
"""A save whose tensors are declared first, and then written one at a time."""

from __future__ import annotations

import os
from _thread import allocate_lock
from collections.abc import Mapping

from . import _frameworks, _native, _state
from ._borrow import borrow, is_instance, is_torch
from ._file import warn
from ._save import as_array, metadata_pairs
from ._sizes import size_or_default
from ._tensor import integers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from ._types import Path


def declaration(name: str, like: Any) -> tuple[str, str | None, tuple[int, ...]]:
    if not isinstance(name, str):
        raise TypeError(f"a tensor's name is a str, not {name!r}")
    if hasattr(like, "dtype") and hasattr(like, "shape"):
        dtype, shape = like.dtype, like.shape
    elif isinstance(like, tuple | list) and len(like) == 2 and like[0] is not None:
        dtype, shape = like
    else:
        raise TypeError(
            f"tensor {name!r}: declare it as (dtype, shape) or by a tensor, not {like!r:.60}"
        )
    if is_instance(dtype, "numpy", "dtype"):
        dtype = dtype.newbyteorder("=")
    dtype, shape = _frameworks.dtype_name(dtype), integers((shape,))
    if dtype == "F4" and is_torch(like) and shape:  # PyTorch counts pairs
        shape = (*shape[:-1], 2 * shape[-1])
    return name, dtype, shape


class Writer:
    """Saves tensors one at a time, so that the file can be larger than memory.

    tensors maps each name to (dtype, shape), or to anything that has those two attributes, such as
    a lazy or meta tensor. An open File or a PyTorch module declares all of its tensors. The other
    arguments are those of save(). The path keeps its old content until commit(), which the end of
    a with block calls unless an exception ends it. A writer is safe from any thread.
    """

    __module__ = "lazytensor"

    _open: _native.Writer | None = None

    def __init__(
        self,
        path: Path,
        tensors: Any,
        metadata: Mapping[str, str] | None = None,
        *,
        dtype: Any = None,
        saturate: bool = False,
        shard_bytes: int | str = 0,
        checksums: bool = True,
        deflate: bool = False,
        keep_cached: bool = False,
        overwrite: bool = False,
    ) -> None:
        if is_instance(tensors, "torch.nn", "Module"):
            tensors = tensors.state_dict()
        if not isinstance(tensors, Mapping):
            raise TypeError(f"the tensors are declared by a dict, not {type(tensors).__name__}")
        pairs = metadata_pairs(metadata) or None
        if metadata and _state.KEY in metadata:
            raise ValueError(f"the metadata key {_state.KEY!r} is the library's own")
        self._path, self._lock, self._ended = os.fsdecode(path), allocate_lock(), "committed"
        self._pid = os.getpid()
        self._open = _native.writer(
            os.fsencode(path),
            tuple(declaration(name, like) for name, like in tensors.items()),
            pairs,
            _frameworks.dtype_name(dtype),
            size_or_default(shard_bytes, "shard_bytes"),
            saturate,
            checksums,
            deflate,
            keep_cached,
            overwrite,
        )

    def _close(self, ended: str) -> None:
        writer, self._open = self._open, None
        if writer is not None:
            self._ended = ended
            writer.close()

    def _write(self, name: str, tensor: Any, rows: bool) -> None:
        with self._lock:
            if self._open is None:
                raise ValueError(f"{self._path}: its Writer has {self._ended}")
            try:
                handle = borrow(as_array(tensor), name)
                self._open.write(name, handle, rows, _frameworks.first_stream([handle.device]))
            except BaseException:
                self._close("failed")
                raise

    def write(self, name: str, tensor: Any) -> None:
        """Write a declared tensor, which may then be changed. Any failure ends the save.

        It is anything that save() takes as a tensor. Floats are cast to a declared float dtype,
        and integers to a declared integer one. Any order works; the declared one is the fastest.
        """
        self._write(name, tensor, False)

    def write_rows(self, name: str, rows: Any) -> None:
        """As write(), for the next rows of a tensor: a block of it along the first dimension."""
        self._write(name, rows, True)

    def commit(self) -> None:
        """Replace the path's content, and wait for the disk. All tensors must be complete."""
        with self._lock:
            if self._open is None and self._ended != "committed":
                raise ValueError(f"{self._path}: not written: its Writer has {self._ended}")
            try:
                if self._open is not None:
                    self._open.commit()
                self._close("committed")
            finally:
                self._close("failed")

    def abort(self) -> None:
        """Drop what has been written, and leave the old content. After commit() it does nothing."""
        with self._lock:
            self._close("been aborted")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind is None and self._ended != "been aborted":
            self.commit()
        else:
            self.abort()

    def __del__(self) -> None:
        if self._open is not None and self._pid == os.getpid():
            self._close("been aborted")
            warn(f"{self._path!r} was not written, as its Writer was dropped with no commit()")

    def __repr__(self) -> str:
        return f"<Writer {self._path!r}: {'open' if self._open else 'has ' + self._ended}>"
