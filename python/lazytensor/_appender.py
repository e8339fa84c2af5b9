# SPDX-License-Identifier: MIT
"""Adding rows to an npy file, or tokens to a token file."""

from __future__ import annotations

import math
import os
from _thread import allocate_lock

from . import _frameworks, _native
from ._borrow import borrow, is_tensor
from ._file import File, warn
from ._indices import on_host
from ._tensor import Tensor, integers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Self

    from ._types import Path

# A write costs as much as copying a part of this, so rows smaller than that are collected first.
BUFFER_BYTES = 1 << 20
SMALL_BYTES = BUFFER_BYTES // 8


class Appender:
    """Adds rows to an .npy file, or tokens to a .bin file. They count once they are committed.

    The format of a .bin is "raw", as nanoGPT has, "llm.c" or "megatron". By default it is that of
    the file, or for a new one "raw". In a Megatron dataset, each append() adds one document.

    A new file needs a dtype, and the shape of one row unless that is a number. A file that exists
    is continued, unless replace is True. Rows are cast to the file's dtype, and a value that does
    not fit is an error, unless saturate is True. close() commits, and so does the end of a with
    block, unless an exception ends it. An appender is safe from any thread.
    """

    __module__ = "lazytensor"

    _open: _native.Appender | None = None
    _written = False  # since the last commit; an empty document adds no rows

    def __init__(
        self,
        path: Path,
        dtype: Any = None,
        row_shape: int | Iterable[int] = (),
        *,
        format: str | None = None,
        replace: bool = False,
        checksums: bool = True,
        saturate: bool = False,
    ) -> None:
        name, shape = _frameworks.dtype_name(dtype), integers((row_shape,))
        if shape and name is None:
            raise TypeError("a row_shape needs a dtype")
        self._path, self._saturate = os.fsdecode(path), saturate
        self._lock, self._buffer = allocate_lock(), bytearray()  # the lock guards all that changes
        # Collecting rows would join a Megatron dataset's documents.
        self._collects = self._path.lower().endswith(".npy")
        options = replace, checksums, saturate, format
        file = _native.appender(os.fsencode(path), name, shape, *options)
        try:
            if name is None:
                stored = next(iter(File(path, verify=False).values()))
                name, shape = stored.dtype, stored.shape[1:]
            if (name := name.upper()) == "BYTES":
                raise ValueError(f"{self._path}: rows can be added only to an array of numbers")
            self._dtype, self._row_shape = name, shape
            self._numpy_dtype = _frameworks.NUMPY_DTYPES[name]
            self._row_bytes = self._numpy_dtype.itemsize * math.prod(self._row_shape)
            self._open, self._committed = file, len(file)
        finally:
            del file  # or a traceback would keep the file locked

    @property
    def _file(self) -> _native.Appender:
        if self._open is None:
            raise ValueError(f"{self._path!r} is closed")
        return self._open

    @property
    def dtype(self) -> str:
        """The library's name for the file's, such as "F32"."""
        return self._dtype

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self._row_shape

    def __len__(self) -> int:
        """The rows in the file, committed or not."""
        with self._lock:
            return self._count()

    def _count(self) -> int:
        if self._open is None:
            return self._committed
        return len(self._open) + len(self._buffer) // max(self._row_bytes, 1)

    def append(self, rows: Any) -> None:
        """Add one row, or many along a first dimension: all or none. They may then be changed."""
        import numpy as np

        if type(rows) is not np.ndarray or rows.dtype != self._numpy_dtype:
            rows = self._convert(rows)
        shape, row = rows.shape, self._row_shape
        if row not in (shape, shape[1:]):
            raise ValueError(
                f"{self._path}: its rows have the shape {row}, and {shape} is neither one of "
                "those nor many"
            )
        with self._lock:
            if (
                self._open is not None
                and self._collects
                and type(rows) is np.ndarray
                and 0 < rows.nbytes <= SMALL_BYTES
            ):
                if len(self._buffer) >= BUFFER_BYTES:
                    self._flush()
                self._buffer += rows.tobytes()
            else:
                self._flush()
                self._file.write(borrow(rows, "rows"))
                self._written = True

    def _convert(self, rows: Any) -> Any:
        """An array of the file's dtype; or if it is large, a Tensor that a write can cast."""
        import numpy as np

        if isinstance(rows, Tensor):
            rows = rows._as(self._dtype)
        handle = on_host(rows if is_tensor(rows) else np.asarray(rows), "rows")
        is_small, is_same = handle.nbytes <= SMALL_BYTES, handle.dtype == self._dtype
        if is_small and is_same and not handle.lazy:
            return handle.share(_frameworks.converter("numpy"))
        floats = all(name.startswith(("F", "BF")) for name in (handle.dtype, self._dtype))
        if not is_small and (is_same or floats):
            return Tensor(handle)
        try:
            return Tensor(handle).load(dtype=self._dtype, saturate=self._saturate)
        except ValueError as error:
            raise ValueError(f"{self._path}: {error}") from None

    def _flush(self) -> None:
        if not self._buffer:
            return
        import numpy as np

        rows, before = np.frombuffer(bytes(self._buffer), self._numpy_dtype), len(self._file)
        try:
            self._file.write(_native.wrap(rows.reshape(-1, *self._row_shape), self._dtype))
        finally:
            # A write that fails has added nothing, but Ctrl-C is raised after one that has not.
            if len(self._file) > before:
                self._buffer.clear()

    def _commit(self) -> None:
        self._flush()
        self._file.commit()
        self._committed, self._written = len(self._file), False

    def commit(self) -> None:
        """Make the rows so far durable and visible, all at once. It waits for the disk."""
        with self._lock:
            self._commit()

    def _close(self, commit: bool) -> None:
        with self._lock:
            try:
                if commit and (self._written or self._count() > self._committed):
                    self._commit()
            finally:
                self._open, self._buffer, self._written = None, bytearray(), False

    def close(self) -> None:
        """Commit, and let another appender have the file."""
        self._close(True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        self._close(kind is None)

    def __del__(self) -> None:
        if self._open is not None and (lost := self._count() - self._committed):
            warn(
                f"{self._path!r} was not closed, and so lacks the last {lost} rows of its Appender"
            )

    def __repr__(self) -> str:
        state = "closed" if self._open is None else f"{self._dtype} {[len(self), *self._row_shape]}"
        return f"<Appender {self._path!r}: {state}>"
