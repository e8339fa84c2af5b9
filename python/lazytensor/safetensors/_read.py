# SPDX-License-Identifier: MIT
"""Reading files and bytes. Nested states and ties are not interpreted."""

from __future__ import annotations

import errno

from .. import _frameworks, _native
from .._file import open_native, shown
from .._tensor import Tensor
from ._original import error, extension

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Self

    from .._types import Path

FRAMEWORKS = {"pt": "torch", "torch": "torch", "pytorch": "torch", "np": "numpy", "numpy": "numpy"}
OTHER_FRAMEWORKS = ("tf", "tensorflow", "flax", "jax", "mlx", "paddle")
ACCELERATORS = ("cuda", "hpu", "mlu", "mps", "musa", "npu", "xla", "xpu")


def check_text(what: str, value: object) -> None:
    if not isinstance(value, str):
        raise TypeError(f"the {what} is a str, not {type(value).__name__}") from None


def accelerator(device: Any) -> str | int | None:
    """The device as PyTorch takes it, or None for the CPU."""
    if isinstance(device, int) and device >= 0:
        return int(device)
    kind, colon, index = str("cpu" if device is None else device).partition(":")
    if kind not in ("cpu", *ACCELERATORS) or (colon and not index.isdecimal()):
        raise error(f"device {device} is invalid")
    return None if kind == "cpu" else str(device)


class Target:
    """The framework and the device that tensors are read for."""

    __slots__ = ("converter", "device", "framework", "is_torch_mmap")
    # install() sets this, as libraries count on a mapping to open models that exceed the memory.
    follows_backend = False

    def __init__(self, framework: str, device: Any = "cpu", backend: str = "mmap") -> None:
        check_text("framework", framework)
        check_text("backend", backend)
        if framework in OTHER_FRAMEWORKS:
            raise error(
                f"framework {framework} needs the safetensors package; 'pt' and 'np' do not"
            )
        if framework not in FRAMEWORKS:
            raise error(f"framework {framework} is invalid; give 'pt' or 'np'")
        if backend not in ("mmap", "pread"):
            raise error(f"backend {backend!r} is invalid; give 'mmap' or 'pread'")
        self.framework, self.device = FRAMEWORKS[framework], accelerator(device)
        if self.device is not None and self.framework == "numpy":
            raise error(f"numpy has no arrays on the device {device}")
        self.converter = _frameworks.converter(self.framework)
        # Only in this case does safetensors map, and leave indexing and its errors to PyTorch.
        self.is_torch_mmap = self.framework == "torch" and backend == "mmap"

    def one(self, handle: _native.Tensor) -> Any:
        try:
            _native.check_types(handle, self.converter)
            return self.load((handle,))[0]
        except (OSError, ValueError) as cause:
            raise error(cause) from cause

    def all(self, file: _native.File) -> dict[str, Any]:
        try:
            _native.check_types(file, self.converter)
            return dict(zip(file.names(), self.load(file), strict=True))
        except (OSError, ValueError) as cause:
            raise error(cause) from cause

    def load(self, sources: _native.File | tuple[_native.Tensor]) -> list[Any]:
        """Through the page cache, as programs that offload weights read them again and again."""
        if isinstance(self.device, int) or str(self.device).startswith("cuda"):
            try:
                return _frameworks.load(sources, "torch", self.device, None, keep_cached=True)
            except OSError as cause:
                # PyTorch may still reach it, as under ROCm. If not, it says why.
                if cause.errno != errno.ENODEV:
                    raise
        mmap = self.follows_backend and self.is_torch_mmap
        tensors = _frameworks.load(
            sources, self.framework, "cpu", None, keep_cached=True, mmap=mmap
        )
        return tensors if self.device is None else [tensor.to(self.device) for tensor in tensors]


class Slice:
    """A tensor that has not been read. Indexing it reads those elements."""

    __slots__ = ("_handle", "_target")

    def __init__(self, handle: _native.Tensor, target: Target) -> None:
        self._handle, self._target = handle, target

    def get_shape(self) -> list[int]:
        return list(self._handle.shape)

    def get_dtype(self) -> str:
        return self._handle.dtype

    def __getitem__(self, index: Any) -> Any:
        target = self._target
        try:
            # PyTorch takes a list of lists as one for each dimension, and numpy as an array.
            if isinstance(index, list) and index and isinstance(index[0], (list, tuple)):
                return target.one(self._handle)[index]
            if target.device is None:
                try:
                    small = _native.load_view(self._handle, index, target.converter)
                except OSError as cause:
                    raise error(cause) from cause
                except ValueError:  # the longer way tells a wrong index from a wrong file
                    small = None
                if small is not None:
                    return small
            return self._pick(index)
        except (IndexError, TypeError, ValueError) as cause:
            if target.is_torch_mmap:
                raise
            raise error(cause) from cause

    def _pick(self, index: Any) -> Any:
        try:
            view = Tensor(self._handle)[index]._handle
        except (IndexError, TypeError, ValueError):
            # PyTorch would count F4 in pairs, which get_shape() does not.
            if self._handle.dtype == "F4":
                raise
        else:
            return self._target.one(view)
        # No view has these elements. The framework picks them, or says what is wrong.
        return self._target.one(self._handle)[index]


class OpenFile:
    def __init__(self, file: _native.File, target: Target) -> None:
        self._open: _native.File | None = file
        self._target = target
        # For get_tensor(), as safe_open's __getattr__ makes each attribute slow to get.
        self._on_cpu = (file, target.converter) if target.device is None else None

    def _file(self) -> _native.File:
        if self._open is None:
            raise error("File is closed")
        return self._open

    def _lookup(self, name: str) -> _native.Tensor:
        file = self._open
        try:
            return (self._file() if file is None else file).tensor(name)
        except KeyError as cause:
            check_text("name", name)
            raise error(f"File does not contain tensor {name} ({cause.args[0]})") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _exc_type: object, _exc_value: object, _traceback: object) -> None:
        self._open = self._on_cpu = None

    def keys(self) -> list[str]:
        """The tensors' names, sorted."""
        return sorted(self._file().names())

    def offset_keys(self) -> list[str]:
        """The tensors' names, in the order of their data."""
        return self._file().names()

    def metadata(self) -> dict[str, str] | None:
        file = self._file()
        return file.metadata() if _native.has_metadata(file) else None

    def get_tensor(self, name: str) -> Any:
        if on_cpu := self._on_cpu:
            try:
                small = _native.load_named(on_cpu[0], name, on_cpu[1])
            except (OSError, ValueError) as cause:
                raise error(cause) from cause
            if small is not None:
                return small
        return self._target.one(self._lookup(name))

    def get_tensors(self) -> dict[str, Any]:
        """All of them, in one load, which is faster than one at a time."""
        return self._target.all(self._file())

    def get_slice(self, name: str) -> Slice:
        return Slice(self._lookup(name), self._target)


def open_path(filename: Path) -> _native.File:
    try:
        return open_native(filename, True, safetensors_only=True)
    except ValueError as cause:
        raise error(cause) from None
    except (FileNotFoundError, NotADirectoryError):
        # Programs compare this text, which a second argument would change.
        missing = FileNotFoundError(f"No such file or directory: {shown(filename)}")
        missing.errno = errno.ENOENT
        raise missing from None


def open_other(descriptor_or_data: object) -> _native.File:
    try:
        return _native.open_safetensors(descriptor_or_data)
    except ValueError as cause:
        raise error(cause) from None


class safe_open(OpenFile):
    """Read a file's header, and its tensors when they are asked for.

    Until install() is called, tensors are read into memory of their own, whatever backend says.
    For frameworks other than PyTorch and numpy, the result is that of the safetensors package.
    """

    __module__ = "lazytensor.safetensors"

    def __new__(cls, filename: Path, framework: str, *args: Any, **options: Any) -> Any:
        if framework in OTHER_FRAMEWORKS and (original := extension()):
            return original.safe_open(filename, framework, *args, **options)
        return super().__new__(cls)

    def __init__(
        self, filename: Path, framework: str, device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        target = Target(framework, device, backend)
        super().__init__(open_path(filename), target)
        self._arguments = filename, framework, device, backend
        self._original: Any = None

    def __getattr__(self, name: str) -> Any:
        """A method that a later safetensors has added is left to it."""
        original = None if name.startswith("_") else getattr(extension(), "safe_open", None)
        if original is None or not hasattr(original, name):
            raise AttributeError(f"'safe_open' object has no attribute {name!r}")
        self._file()
        if self._original is None:
            *arguments, backend = self._arguments
            self._original = original(*arguments, backend=backend)
        return getattr(self._original, name)


class _safe_open_handle(OpenFile):
    """As safe_open, for a Python file that has a descriptor."""

    __module__ = "lazytensor.safetensors"

    def __new__(cls, f: Any, framework: str, *args: Any, **options: Any) -> Any:
        if framework in OTHER_FRAMEWORKS and (original := extension()):
            return original._safe_open_handle(f, framework, *args, **options)
        return super().__new__(cls)

    def __init__(
        self, f: Any, framework: str, device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        target = Target(framework, device, backend)
        super().__init__(open_other(f.fileno()), target)


def from_bytes(data: bytes, framework: str) -> dict[str, Any]:
    return Target(framework).all(open_other(memoryview(data)))


def deserialize(bytes: bytes) -> list[tuple[str, dict[str, Any]]]:
    """Each tensor's name, with its "shape", its "dtype" and a copy of its "data"."""
    rest = memoryview(bytes).cast("B")
    file = open_other(rest)
    handles = [file.tensor(name) for name in file.names()]
    # The library has checked that they lie back to back, up to the end.
    rest = rest[len(rest) - sum(handle.nbytes for handle in handles) :]
    found = []
    for handle in handles:
        data, rest = bytearray(rest[: handle.nbytes]), rest[handle.nbytes :]
        found.append((handle.name, {"shape": [*handle.shape], "dtype": handle.dtype, "data": data}))
    return found
