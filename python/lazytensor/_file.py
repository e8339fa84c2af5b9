# SPDX-License-Identifier: MIT
"""A file as a dict of lazy tensors, and what a path means to the library."""

from __future__ import annotations

import operator
import os
import sys
from collections.abc import Mapping

from . import _frameworks, _native, _state
from ._context import current, using
from ._tensor import Tensor, changed, integers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, Self

    from ._types import Path, RawLayout


def warn(message: str) -> None:
    """Blames the first caller outside the package."""
    import warnings

    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "lazytensor":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def is_relative(name: str) -> bool:
    """Whether it depends on the working directory, as a name like scheme://host/file does not."""
    if name.startswith("/"):
        return False
    scheme, separator, _ = name.partition("://")
    return not (separator and "/" not in scheme)


def absolute(path: Path) -> str:
    """Not normalised, which would change what ".." means after a link."""
    text = os.fsdecode(path)
    return f"{os.getcwd()}/{text}" if is_relative(text) else text


def shown(path: Path) -> str:
    """Without a URL's password and query, which no message or pickle may have."""
    return os.fsdecode(_native.redact(os.fsencode(path)))


def milliseconds(timeout: float | None) -> int:
    """The library's form of a timeout in seconds, in which 0 is no limit."""
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout is a positive number of seconds or None, not {timeout!r}")
    return 0 if timeout is None else max(1, round(min(timeout, 2**32) * 1000))


def open_native(
    path: Path,
    verify: bool,
    timeout: float | None = None,
    *,
    safetensors_only: bool = False,
    decode: bool = False,
    strip_prefix: str = "",
    raw: RawLayout | None = None,
    data: object = None,
    pickles: bool = False,
    config: bool = False,
    nulls: bool = False,
) -> _native.File:
    """With data, which is a buffer, the path is only a name for messages."""
    prefix = b"" if strip_prefix == "" else os.fsencode(strip_prefix)
    if data is None:
        wait = 0 if timeout is None else milliseconds(timeout)
        file = _native.open(
            path, verify, wait, safetensors_only, decode, prefix, raw, pickles, config, nulls
        )
    else:
        name = os.fsencode(path)
        file = _native.open_memory(data, verify, name, safetensors_only, decode, prefix, raw, nulls)
    if file.omits_arrays:
        warn(f"{shown(path)!r}: some numpy arrays in it are left out; see lazytensor-torch(7)")
    return file


class File(Mapping[str, Tensor]):
    """Lazy tensors by name, in stored order. They outlive the file; see open()."""

    __module__ = "lazytensor"

    def __init__(
        self,
        path: Path,
        verify: bool = True,
        timeout: float | None = None,
        decode: bool = False,
        strip_prefix: str = "",
        _raw: RawLayout | None = None,
        _data: Any = None,
        _pickles: bool = False,
        _config: bool = False,
        _nulls: bool = False,
        _opened: _native.File | None = None,
    ) -> None:
        if isinstance(path, (bytearray, memoryview)) or (isinstance(path, bytes) and 0 in path):
            raise TypeError("this is no path; open_bytes() opens the content of a file")
        if _opened is None:
            _opened = open_native(
                path,
                verify,
                timeout,
                decode=decode,
                strip_prefix=strip_prefix,
                raw=_raw,
                data=_data,
                pickles=_pickles,
                config=_config,
                nulls=_nulls,
            )
        self._open: _native.File | None = _opened
        self._prefix, self._raw, self._data, self._context = strip_prefix, _raw, _data, current()
        self._opened_by = absolute(path) if _data is None else os.fsdecode(path)
        self._path = shown(self._opened_by) if "://" in self._opened_by else self._opened_by
        self._verify, self._decode, self._pickles = verify, decode, _pickles
        self._config, self._nulls = _config, _nulls
        self._other_form: File | None = None
        self._has_codes = self._open.has_scales and not decode
        self._fingerprint = self._open.fingerprint
        self._state = _state.parse(self._open.value(_state.KEY), self._path)
        # A tied tensor has one handle under all its names, by which a save knows it.
        self._tied: dict[str, _native.Tensor] = {}
        for name, stored in self._open.ties():
            self._tied[name] = self._tied[stored] = self._handle(stored)

    @property
    def _file(self) -> _native.File:
        if self._open is None:
            raise ValueError(f"{self._path!r} is closed")
        return self._open

    @property
    def format(self) -> str:
        """Such as "safetensors", "npz", "gguf" or "torch"."""
        return self._file.format

    @property
    def metadata(self) -> dict[str, Any]:
        metadata = self._file.metadata()
        metadata.pop(_state.KEY, None)
        return metadata

    def _state_to_save(self) -> _state.State:
        """The file's own state, or the one that the library makes of a PyTorch checkpoint."""
        text, left_out = self._file.torch_state()
        if left_out:
            warn(left_out)
        return self._state if text is None else _state.parse(text, self._path)

    def _paths(self) -> dict[str, tuple[str | int, ...]]:
        """Of a distributed checkpoint opened with _pickles: the keys that lead to each name."""
        import json

        paths: dict[str, tuple[str | int, ...]] = {}
        waiting: list[tuple[tuple[str | int, ...], Any]] = [
            ((), json.loads(self._file.nesting() or "null"))
        ]
        for path, node in waiting:
            if isinstance(node, list):
                waiting += (((*path, index), child) for index, child in enumerate(node))
            elif node and "dict" in node:
                waiting += (((*path, key), child) for key, child in node["dict"])
            elif node:
                paths[".".join(map(str, path))] = path
        return {name: paths[name] for name in self}

    def _decoded(self) -> File:
        """The same file with its scaled weights decoded, which is itself if it has none."""
        if self._has_codes and self._other_form is None:
            with using(self._context):
                self._other_form = open_again(self._opened_by, *self._arguments(True, self._data))
        return self if self._other_form is None else self._other_form

    def _handle(self, name: str) -> _native.Tensor:
        file = self._file
        return self._tied.get(name) or file.tensor(name)

    def __getitem__(self, name: str) -> Tensor:
        handle = self._handle(name) if self._tied or self._open is None else self._open.tensor(name)
        return Tensor(handle, (operator.getitem, (self, name)), self._verify)

    def __contains__(self, name: object) -> bool:
        return name in self._file

    def __iter__(self) -> Iterator[str]:
        return iter(self._file.names())

    def __len__(self) -> int:
        return len(self._file)

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def close(self) -> None:
        """The descriptor and the headers are freed with the last tensor that needs them."""
        self._open, self._tied, self._other_form = None, {}, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        contents = "closed" if self._open is None else f"{self.format}, {len(self)} tensors"
        return f"<File {self._path!r}: {contents}>"

    def __reduce__(self) -> tuple[Any, ...]:
        is_bytes = self._data is None or isinstance(self._data, bytes)
        data = self._data if is_bytes else memoryview(self._data).tobytes()
        return open_again, (self._path, *self._arguments(self._decode, data))

    def _arguments(self, decode: bool, data: object) -> tuple[Any, ...]:
        """Those of open_again(), after the path."""
        return (
            self._verify,
            self._fingerprint,
            decode,
            self._prefix,
            self._raw,
            data,
            self._pickles,
            self._config,
            self._nulls,
        )


def select(only: str | Iterable[str], file: File) -> list[str]:
    """The file's names that any of the patterns match, in stored order."""
    found: set[str] = set()
    for pattern in [only] if isinstance(only, str) else only:
        if not (names := file._file.matching(os.fsencode(pattern))):
            raise ValueError(f"{file._path!r}: no tensor matches {pattern!r}")
        found.update(names)
    return [name for name in file if name in found]


def open_again(
    path: str,
    verify: bool,
    fingerprint: int,
    decode: bool = False,
    prefix: str = "",
    raw: RawLayout | None = None,
    data: object = None,
    pickles: bool = False,
    config: bool = False,
    nulls: bool = False,
) -> File:
    file = File(path, verify, None, decode, prefix, raw, data, pickles, config, nulls)
    if data is None and file._fingerprint != fingerprint:
        raise changed(file._path)
    return file


def open(
    path: Path,
    *,
    verify: bool = True,
    timeout: float | None = None,
    decode: bool = False,
    strip_prefix: str = "",
    config: bool = False,
) -> File:
    """Read the headers of a tensor file, a shard index or a model's folder, and nothing else.

    With verify=False, checksums are ignored. An open that lasts over timeout seconds is a
    TimeoutError. With decode=True, a weight that is stored as codes and scales is listed as one
    tensor of its real values. strip_prefix is taken off the names that start with it. With
    config=True, the metadata also has the values of the model's config.json, as "config.KEY".
    """
    return File(path, verify, timeout, decode, strip_prefix, _config=config)


def open_bytes(
    data: Any,
    *,
    name: str = "<bytes>",
    verify: bool = True,
    decode: bool = False,
    strip_prefix: str = "",
) -> File:
    """As open(), for the content of one file in bytes or in any other contiguous buffer.

    The buffer is not copied, and the file's tensors keep it alive. Messages call it by the name.
    """
    memoryview(data).release()  # None, which is no buffer, must not make a path of the name
    return File(name, verify, None, decode, strip_prefix, None, data)


def open_raw(
    path: Any, dtype: Any, shape: int | Iterable[int] = -1, offset: int = 0, *, verify: bool = True
) -> Tensor:
    """The lazy tensor that starts offset bytes into a file with no header, in C order.

    A first size of -1 takes all the rows that there are. In place of the path there can be a
    buffer. bytes are a path, so give their memoryview.
    """
    raw = _frameworks.dtype_name(dtype), integers((shape,)), offset
    if isinstance(path, str | bytes | os.PathLike):
        return File(path, verify, _raw=raw)["data"]
    return File("<bytes>", verify, _raw=raw, _data=memoryview(path))["data"]
