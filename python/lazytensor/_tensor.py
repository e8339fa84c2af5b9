# SPDX-License-Identifier: MIT
"""Tensors that belong to no framework."""

from __future__ import annotations

import errno
import operator

from . import _frameworks, _native
from ._frameworks import NUMPY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._types import Framework

DLPACK_CPU, DLPACK_CUDA = 1, 2
# The dtypes that numpy can view in place. It gets the others, such as quantised blocks, as F32.
NUMPY_VIEWS = {*_frameworks.STANDARD, *_frameworks.EXTENDED, "BYTES"}


def bounded(number: Any) -> str:
    """Beyond any size, and within 64 bits."""
    return str(max(-(2**62), min(operator.index(number), 2**62)))


def is_bool(value: Any) -> bool:
    """Python's, or a framework's scalar or array. Most would pass for the numbers 0 and 1."""
    dtype = getattr(value, "dtype", "")
    if isinstance(kind := getattr(dtype, "kind", None), str):  # numpy's takes long to print
        return kind == "b"
    return isinstance(value, bool) or "bool" in str(dtype)


def is_array(index: Any) -> bool:
    return isinstance(index, list | tuple | range) or getattr(index, "ndim", 0) > 0


def index_text(index: Any) -> str:
    if index is None or index is ...:
        return "..." if index else "None"
    if isinstance(index, slice):
        bounds = index.start, index.stop, index.step
        return ":".join("" if bound is None else bounded(bound) for bound in bounds)
    if is_bool(index) or not hasattr(index, "__index__"):
        raise IndexError(
            "an index is made of integers, slices, ..., None, and one list or array of integers "
            "or bools; for more, load it first"
        )
    return bounded(index)


def integers(given: tuple[Any, ...]) -> tuple[int, ...]:
    """From several arguments, or from one that is a sequence."""
    is_sequence = len(given) == 1 and getattr(given[0], "ndim", hasattr(given[0], "__iter__"))
    return tuple(map(operator.index, given[0] if is_sequence else given))


class Tensor(_native.View):
    """A tensor in a file (lazy), or in memory. Indexing gives a view, and reads nothing.

    A list or an array of indices, as in t[[1, 5]], reads those rows now, into a Tensor in memory.
    np.asarray() and any from_dlpack() load a lazy tensor, and share the memory of others.
    """

    __module__ = "lazytensor"
    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        return self._handle.shape

    @property
    def ndim(self) -> int:
        return len(self._handle.shape)

    @property
    def dtype(self) -> str:
        """The library's name for it, such as "BF16"."""
        return self._handle.dtype

    @property
    def nbytes(self) -> int:
        return self._handle.nbytes

    @property
    def device(self) -> str | None:
        """None while it is lazy."""
        return None if self._handle.lazy else self._handle.device

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a tensor with no dimensions has no length")
        return self.shape[0]

    def __repr__(self) -> str:
        name = f"{self._handle.name!r} " if self._handle.name else ""
        return f"<Tensor {name}{self.dtype} {list(self.shape)} {self.device or 'lazy'}>"

    def _index(self, index: Any) -> Tensor:
        """What __getitem__ does with an index that is unusual, or wrong."""
        parts = index if isinstance(index, tuple) else (index,)
        if any(map(is_array, parts)):
            from ._rows import pick

            return pick(self, parts)
        return self._view(f"[{','.join(map(index_text, parts)) or '...'}]")

    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
        return self._view(tuple(reversed(range(self.ndim))), "permute")

    def permute(self, *axes: Any) -> Tensor:
        """A view whose dimension i is axes[i] of this one. The axes can also be one sequence."""
        return self._view(integers(axes), "permute")

    def reshape(self, *shape: Any) -> Tensor:
        """A view of the same elements in C order. One size may be -1.

        It is a ValueError if only a copy could have that shape, as for t.T.reshape(-1).
        """
        return self._view(integers(shape), "reshape")

    def _view(self, argument: Any, method: str = "index") -> Tensor:
        """Keeps how it was made, to make it again of the unpickled or the decoded tensor."""
        origin = self._origin and (Tensor._view, (self, argument, method))
        return Tensor(getattr(self._handle, method)(argument), origin, self._verify)

    def _decoded(self) -> Tensor:
        """The real values of a lazy weight's codes, if it has one for each. Otherwise itself."""
        if not (self._handle.needs_scales and self._origin):
            return self
        function, (whole, key, *rest) = self._origin
        if isinstance(whole, Tensor):
            return self if (decoded := whole._decoded()) is whole else function(decoded, key, *rest)
        if function is not operator.getitem:
            return self
        file = whole._decoded()
        result: Tensor = file[key] if key in file and file[key].shape == self.shape else self
        return result

    def _as(self, dtype: Any) -> Tensor:
        """What a cast to dtype starts from."""
        name = dtype is not None and self._handle.needs_scales and _frameworks.dtype_name(dtype)
        is_float = name and name.upper() != self.dtype and name.upper().startswith(("F", "BF"))
        return self._decoded() if is_float else self

    def load(
        self,
        framework: Framework = "numpy",
        device: Any = "cpu",
        dtype: Any = None,
        *,
        saturate: bool = False,
    ) -> Any:
        """A new, writable, contiguous copy, cast to dtype whatever its own is.

        A value that does not fit is an error, unless saturate is True.
        """
        if dtype is None and device == "cpu" and framework in ("numpy", "torch"):
            convert = NUMPY if framework == "numpy" else _frameworks.converter(framework)
            result = _native.load_if_small(self._handle, convert, self._verify)
            if result is not None:
                return result
        # No framework has ggml's blocks, so those come as floats even with no dtype.
        source = self._decoded() if framework and self.dtype == "NVFP4" else self._as(dtype)
        (result,) = _frameworks.load(
            (source._handle,),
            framework,
            device,
            dtype,
            cast_all=True,
            saturate=saturate,
            verify=self._verify,
        )
        return result if framework else Tensor(result)

    def map(self, *, prefetch: bool = False, pin: bool = False) -> Tensor:
        """View a lazy tensor's bytes in place, unchecked. Writes to them never reach the file.

        The view of a buffer, as from open_bytes(), is read-only.
        """
        return Tensor(self._handle.map(prefetch, pin))

    def _casts_to(self, dtype: Any) -> bool:
        """Whether a load makes this cast, as it does between real numbers."""
        name = dtype is not None and _frameworks.dtype_name(dtype)
        return name in _frameworks.THEIR_NAMES and not {name, self.dtype} & {"BYTES", "C64", "C128"}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if dtype is None and not copy and (array := self._handle.share_if_plain(NUMPY)) is not None:
            return array
        if self._handle.device.startswith("cuda"):
            raise TypeError(f"it is on {self.device}; load() copies it to the host")
        needs_load = self._handle.lazy or self.dtype not in NUMPY_VIEWS
        if copy or (needs_load and copy is None):
            array = self.load(dtype=dtype if needs_load and self._casts_to(dtype) else None)
        else:
            resident = self.map() if self._handle.lazy else self
            array = resident._handle.share(NUMPY)
        if dtype is None or array.dtype == dtype:
            return array
        if copy is False:
            raise ValueError(f"only a copy of {self.dtype} can be {dtype}")
        return array.astype(dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, index = self._handle.device.partition(":")
        return (DLPACK_CUDA, int(index)) if kind == "cuda" else (DLPACK_CPU, 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Whatever is exported is complete, so the consumer's stream has nothing to wait for."""
        kind, index = dl_device or self.__dlpack_device__()
        if kind not in (DLPACK_CPU, DLPACK_CUDA):
            raise BufferError(f"cannot export to a device of type {kind}")
        versioned = max_version is not None and max_version[0] >= 1
        moves = (kind, index) != self.__dlpack_device__()
        if copy is False and moves:
            raise BufferError("only a copy can be on another device")
        if copy is False and self._handle.lazy:
            try:
                return self.map()._handle.capsule(versioned, False)
            except ValueError as error:
                raise BufferError(str(error)) from None
        if not (copy or moves or self._handle.lazy):
            try:
                return self._handle.capsule(versioned, False)
            except BufferError:  # as for data that its file has not aligned
                if copy is False:
                    raise
        device = "cpu" if kind == DLPACK_CPU else index
        dtype = None if self.dtype in (*_frameworks.THEIR_NAMES, "BYTES") else "F32"
        return self.load(None, device, dtype)._handle.capsule(versioned, True)

    def __reduce__(self) -> tuple[Any, ...]:
        """A lazy tensor is pickled as its place in its file, and any other as its values.

        Unpickling fails if that file has changed.
        """
        if self._origin:
            return self._origin
        return from_values, (self.load(), self.device)

    def __copy__(self) -> Tensor:
        """A lazy tensor cannot change, and opening its path again could find another file."""
        return self if self._handle.lazy else self.load(None, self.device)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.__copy__()


def from_values(array: Any, device: str) -> Tensor:
    from ._borrow import borrow

    result: Tensor = Tensor(borrow(array, "")).load(None, device)
    return result


def changed(path: str) -> OSError:
    return OSError(
        errno.ESTALE,
        f"{path}: the file has changed since the original of this copy opened it; open it again",
    )
