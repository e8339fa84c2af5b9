# SPDX-License-Identifier: MIT
"""Loading whole files into new memory."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping

from . import _frameworks, _native, _state
from ._borrow import borrow
from ._file import File, select
from ._progress import ProgressMeter
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ._types import Framework, Path, Progress


def as_source(
    path: Path | Mapping[str, Any], verify: bool, only: object, prefix: str
) -> tuple[Mapping[str, Any], bool]:
    """The tensors, and whether to check them."""
    source = path if isinstance(path, Mapping) else File(path, verify, strip_prefix=prefix)
    if source is path and prefix:
        raise TypeError("strip_prefix is for a path; for an open file, give it to open()")
    if only is not None and not isinstance(source, File):
        raise TypeError("only is for a path or an open file, and not for a dict")
    return source, verify and (source._verify if isinstance(source, File) else True)


def has_codes(tensors: Mapping[str, Any]) -> bool:
    return any(isinstance(it, Tensor) and it._handle.needs_scales for it in tensors.values())


def for_cast(tensors: Mapping[str, Any], dtype: Any) -> Mapping[str, Any]:
    """With a dtype, scaled weights stand for their real values."""
    if dtype is None:
        return tensors
    if isinstance(tensors, File):
        return tensors._decoded()
    if not has_codes(tensors):
        return tensors
    return {name: it._as(dtype) if isinstance(it, Tensor) else it for name, it in tensors.items()}


def prepare(device: Any) -> None:
    """Do now what the first load onto a device would: start threads, and pin staging for a GPU.

    It lets go of the GIL, so it can run on a thread while the program imports or builds its model.
    Name the GPU's number there, as PyTorch's current device is each thread's own.
    """
    _native.prepare(_frameworks.device_name(device, None))


@contextlib.contextmanager
def naming_file(source: object) -> Iterator[None]:
    """A loaded tensor that the framework cannot take no longer knows which file it came from."""
    try:
        yield
    except BufferError as error:
        if not isinstance(source, File):
            raise
        raise BufferError(f"{source._path}: {error}") from None


def load(
    path: Path | Mapping[str, Any],
    framework: Framework = "numpy",
    device: Any = "cpu",
    dtype: Any = None,
    *,
    only: str | Iterable[str] | None = None,
    strip_prefix: str = "",
    saturate: bool = False,
    verify: bool = True,
    keep_cached: bool = False,
    progress: Progress = None,
) -> dict[Any, Any]:
    """Load a file, a shard index or a folder as a dict of writable tensors, or the state it holds.

    path can also be a dict of lazy tensors or views, which are then read together. dtype applies
    to floating-point and quantised tensors only, and narrows no scalar. A value that does not fit
    it is an error, unless saturate is True. With framework=None the results are Tensors.
    A weight with scales comes as it is stored, or with a dtype as its real values. only is one or
    more shell patterns of the names to load, and strip_prefix is as for open(); with either, the
    result is flat. progress is True for a line on stderr, or a function of the bytes done and
    their total.
    """
    source, verify = as_source(path, verify, only, strip_prefix)
    # No framework has ggml's blocks, so those come as floats even with no dtype.
    is_gguf = isinstance(source, File) and source.format == "gguf"
    source = for_cast(source, "F32" if framework and is_gguf else dtype)
    if only is not None and isinstance(source, File):
        source = {name: source[name] for name in select(only, source)}
    sources: _native.File | tuple[_native.Tensor, ...]
    if isinstance(source, File):
        sources = source._file
        names = sources.names()
    else:
        names = list(source)
        sources = tuple(borrow(source[name], name) for name in names)
    with naming_file(source), ProgressMeter(progress, "loading") as report:
        results = _frameworks.load(
            sources,
            framework,
            device,
            dtype,
            saturate=saturate,
            verify=verify,
            keep_cached=keep_cached,
            progress=report,
            names=names,
        )
    tensors = dict(zip(names, results if framework else map(Tensor, results), strict=True))
    if isinstance(source, File):
        return _state.rebuild(source._state, tensors, source._path)
    return tensors
