# SPDX-License-Identifier: MIT
"""What that package's interface comes to in ours. Nested states and ties are not interpreted."""

from __future__ import annotations

from .. import _frameworks, _native
from .._file import open_native
from .._save import borrow_all, start
from .._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Self

    from .._types import Framework, Path

FRAMEWORKS: dict[str, Framework] = {
    "pt": "torch",
    "torch": "torch",
    "pytorch": "torch",
    "np": "numpy",
    "numpy": "numpy",
}


class SafetensorError(Exception):
    """A file that is damaged, a name that is not in it, or an argument that is wrong."""

    __module__ = "lazytensor.safetensors"


class their_errors:
    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if isinstance(error, KeyError | ValueError):
            raise SafetensorError(*error.args) from None


class Slice:
    def __init__(self, tensor: Tensor, framework: Framework, device: str) -> None:
        self._tensor, self._target = tensor, (framework, device)

    def get_shape(self) -> list[int]:
        return list(self._tensor.shape)

    def get_dtype(self) -> str:
        return self._tensor.dtype

    def __getitem__(self, index: Any) -> Any:
        with their_errors():
            try:
                view = self._tensor[index]
            except (IndexError, ValueError):
                # No view has these elements. The framework picks them, or says what is wrong.
                return self._tensor.load(*self._target)[index]
            return view.load(*self._target)


class safe_open:
    """backend is accepted and has no effect: tensors are always read into memory of their own."""

    __module__ = "lazytensor.safetensors"

    def __init__(
        self, filename: Path, framework: str, device: Any = "cpu", *, backend: str = "mmap"
    ) -> None:
        if framework not in FRAMEWORKS:
            raise SafetensorError(f"the framework is 'pt' or 'np', not {framework!r}")
        self._framework = FRAMEWORKS[framework]
        with their_errors():
            self._device = _frameworks.device_name(
                "cpu" if device is None else device, self._framework
            )
            self._open: _native.File | None = open_native(filename, True, safetensors_only=True)

    @property
    def _file(self) -> _native.File:
        if self._open is None:
            raise SafetensorError("the file is closed")
        return self._open

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open = None

    def keys(self) -> list[str]:
        return sorted(self._file.names())

    def offset_keys(self) -> list[str]:
        return self._file.names()

    def metadata(self) -> dict[str, str] | None:
        return self._file.metadata() or None

    def get_tensor(self, name: str) -> Any:
        with their_errors():
            return Tensor(self._file.tensor(name)).load(self._framework, self._device)

    def get_tensors(self) -> dict[str, Any]:
        with their_errors():
            tensors = _frameworks.load(self._file, self._framework, self._device, None)
        return dict(zip(self._file.names(), tensors, strict=True))

    def get_slice(self, name: str) -> Slice:
        with their_errors():
            return Slice(Tensor(self._file.tensor(name)), self._framework, self._device)


def write(tensors: Mapping[str, Any], filename: Path, metadata: Mapping[str, str] | None) -> None:
    handles = borrow_all(tensors)
    with their_errors():
        job = start(
            filename, handles, metadata or {}, checksums=False, snapshot_bytes=1, verbatim=True
        )
        job.wait(True, None)
