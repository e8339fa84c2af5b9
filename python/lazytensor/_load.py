# SPDX-License-Identifier: MIT
"""Loading whole files into new memory or mappings, at once or a tensor at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from itertools import starmap

from . import _frameworks, _native, _state
from ._borrow import borrow
from ._file import File, absolute, open_native, select, shown
from ._progress import ProgressMeter
from ._sizes import parse_size
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ._types import Framework, Path, Progress

# These hold nothing but tensors, unless their metadata has a state.
FLAT_FORMATS = "safetensors", "npy", "npz"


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


def for_framework(source: Mapping[str, Any], framework: Framework, dtype: Any) -> Mapping[str, Any]:
    """No framework has ggml's blocks, so those come as floats even with no dtype."""
    is_gguf = isinstance(source, File) and source.format == "gguf"
    return for_cast(source, "F32" if framework and is_gguf else dtype)


def choose(
    source: Mapping[str, Any], framework: Framework, dtype: Any, only: str | Iterable[str] | None
) -> tuple[Mapping[str, Any], list[str], _native.File | tuple[_native.Tensor, ...]]:
    """What is to be loaded, its names, and the same for the extension."""
    source = for_framework(source, framework, dtype)
    if only is not None and isinstance(source, File):
        source = {name: source[name] for name in select(only, source)}
    if isinstance(source, File):
        return source, source._file.names(), source._file
    return source, list(source), tuple(borrow(source[name], name) for name in source)


def load_flat(file: _native.File, path: Path, framework: Framework) -> dict[str, Any]:
    """load() with no options, which for a small file would take longer than the reading does."""
    names, converter = file.names(), _frameworks.converter(framework)
    try:
        # Reading the header has cached a tensor this small, and alone it needs no request.
        if len(names) == 1 and (handle := file.tensor(names[0])).nbytes <= 8 << 10:
            result = _native.load_if_small(handle, converter, True)
            if result is not None:
                return {names[0]: result}
        results = _native.load(file, framework=converter)
    except BufferError as error:
        raise BufferError(f"{shown(absolute(path))}: {error}") from None
    return dict(zip(names, results, strict=True))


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
    mmap: bool = False,
    pin: bool = False,
) -> dict[Any, Any]:
    """Load a file, a shard index or a folder as a dict of writable tensors, or the state it holds.

    path can also be a dict of lazy tensors or views, which are then read together. dtype applies
    to floating-point and quantised tensors only, and narrows no scalar. A value that does not fit
    it is an error, unless saturate is True. With framework=None the results are Tensors.
    A weight with scales comes as it is stored, or with a dtype as its real values. only is one or
    more shell patterns of the names to load, and strip_prefix is as for open(); with either, the
    result is flat. progress is True for a line on stderr, or a function of the bytes done and
    their total.

    With mmap=True, a tensor on the CPU that needs no cast is a copy-on-write view of its file, and
    is read in the background. The file must not then be written in place. pin=True also locks those
    views in memory.
    """
    if pin and not mmap:
        raise ValueError("pin=True locks mapped tensors, and needs mmap=True")
    if (
        framework in ("numpy", "torch")
        and (device, verify) == ("cpu", True)
        and (dtype is None and only is None and progress is None)
        and not (strip_prefix or keep_cached or mmap)
        and (isinstance(path, str) or hasattr(path, "__fspath__"))
    ):
        file = open_native(path, True)
        if file.format in FLAT_FORMATS and file.value(_state.KEY) is None:
            return load_flat(file, path, framework)
        path = File(path, _opened=file)
    source, verify = as_source(path, verify, only, strip_prefix)
    source, names, sources = choose(source, framework, dtype, only)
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
            mmap=mmap,
            pin=pin,
        )
    tensors = dict(zip(names, results if framework else map(Tensor, results), strict=True))
    if isinstance(source, File):
        state = source._state_to_save() if source.format == "dcp" else source._state
        return _state.rebuild(state, tensors, source._path)
    return tensors


def iterate(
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
    mmap: bool = False,
    ahead_bytes: int | str = 128 << 20,
) -> Iterator[tuple[str, Any]]:
    """Give each name and tensor as it lands, which is roughly in stored order.

    Reading starts at once, and pauses while ahead_bytes of tensors wait to be taken. Each tensor is
    the caller's, to keep or to write to, so tied names get a copy each. The other arguments are
    those of load().
    """
    ahead_bytes = parse_size(ahead_bytes, "ahead_bytes")
    source, verify = as_source(path, verify, only, strip_prefix)
    source, names, sources = choose(source, framework, dtype, only)
    device = _frameworks.device_name(device, framework)
    handles = sources if isinstance(sources, tuple) else ()
    landing = _native.iterate(
        sources,
        framework=_frameworks.converter(framework),
        device=device,
        streams=_frameworks.current_streams([device, *(handle.device for handle in handles)]),
        dtype=_frameworks.dtype_name(dtype),
        saturate=saturate,
        verify=verify,
        keep_cached=keep_cached,
        names=names,
        mmap=mmap,
        max_pending=ahead_bytes,
        ties=False,
    )
    return name_results(landing, names, source, framework)


def name_results(
    landing: Iterator[tuple[int, Any]], names: list[str], source: object, framework: Framework
) -> Iterator[tuple[str, Any]]:
    with naming_file(source):
        # A loop's variable would keep each tensor until the next had landed.
        yield from starmap(lambda i, it: (names[i], it if framework else Tensor(it)), landing)
