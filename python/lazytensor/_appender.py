# SPDX-License-Identifier: MIT
"""Adding rows to an npy file, or tokens to a token file."""

from __future__ import annotations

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


def kind_of(dtype: str) -> str:
    if dtype.startswith(("F", "BF")):
        return "float"
    return "integer" if dtype[0] in "IU" and dtype[1:].isdigit() else dtype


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
        import numpy as np

        self._ndarray = np.ndarray
        name, shape = _frameworks.dtype_name(dtype), integers((row_shape,))
        if shape and name is None:
            raise TypeError("a row_shape needs a dtype")
        self._path, self._saturate = os.fsdecode(path), saturate
        self._lock = allocate_lock()  # guards all that changes
        options = replace, checksums, saturate, format
        file = _native.appender(os.fsencode(path), name, shape, *options)
        try:
            if name is None:
                stored = next(iter(File(path, verify=False).values()))
                name, shape = stored.dtype, stored.shape[1:]
            if (name := name.upper()) == "BYTES":
                raise ValueError(f"{self._path}: rows can be added only to an array of numbers")
            self._dtype, self._row_shape = name, shape
            self._has_integers = kind_of(name) == "integer"
            # Of the arrays that the library takes as they are.
            like = (name, "F32", "F64", "I32", "I64")
            self._names = {
                _frameworks.NUMPY_DTYPES[n]: n for n in like if kind_of(n) == kind_of(name)
            }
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
        return self._committed if self._open is None else len(self._open)

    def append(self, rows: Any) -> None:
        """Add one row, or many along a first dimension: all or none. They may then be changed."""
        with self._lock:
            self._written = True
            if type(rows) is self._ndarray:
                if (name := self._names.get(rows.dtype)) and self._file.write_array(rows, name):
                    return
            elif type(rows) is list and self._has_integers and self._file.write_integers(rows):
                return
            self._file.write(self._convert(rows))

    def _convert(self, rows: Any) -> _native.Tensor:
        """The library casts floats to floats and integers to integers. A load does the rest."""
        import numpy as np

        if isinstance(rows, Tensor):
            rows = rows._as(self._dtype)
        handle = on_host(rows if is_tensor(rows) else np.asarray(rows), "rows")
        if kind_of(handle.dtype) == kind_of(self._dtype):
            return handle
        try:
            return borrow(Tensor(handle).load(dtype=self._dtype, saturate=self._saturate), "rows")
        except ValueError as error:
            raise ValueError(f"{self._path}: {error}") from None

    def _commit(self) -> None:
        self._file.commit()
        self._committed, self._written = len(self._file), False

    def commit(self) -> None:
        """Make the rows so far durable and visible, all at once. It waits for the disk."""
        with self._lock:
            self._commit()

    def _close(self, commit: bool) -> None:
        with self._lock:
            try:
                if commit and self._written:
                    self._commit()
            finally:
                self._open, self._written = None, False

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
