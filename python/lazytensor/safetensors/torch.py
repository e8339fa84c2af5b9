# SPDX-License-Identifier: MIT
"""In place of safetensors.torch."""

from __future__ import annotations

from .. import _frameworks
from ._models import fill, without_duplicates
from ._read import deserialize as deserialize
from ._read import from_bytes
from ._read import safe_open as safe_open
from ._write import TensorSpec as TensorSpec
from ._write import collect, from_torch, to_bytes, to_file
from ._write import serialize as serialize
from ._write import serialize_file as serialize_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .._types import Path

__all__ = [
    "load",
    "load_file",
    "load_model",
    "save",
    "save_file",
    "save_model",
    "storage_ptr",
    "storage_size",
]


def load(data: bytes) -> dict[str, Any]:
    """Copies of the tensors in the content of a file."""
    return from_bytes(data, "pt")


def load_file(filename: Path, device: Any = "cpu", *, backend: str = "mmap") -> dict[str, Any]:
    """All of a file's tensors, in memory of their own unless install() has been called."""
    return safe_open(filename, "pt", device, backend=backend).get_tensors()


def load_model(
    model: Any, filename: Path, strict: bool = True, device: Any = "cpu", *, backend: str = "mmap"
) -> tuple[set[str], list[str]]:
    """Read a file into a module's own tensors, and give the missing and the unexpected names.

    Tensors that share memory need only one name in the file. With strict, any missing or
    unexpected name is a RuntimeError. Tensors on the meta device get memory on device.
    """
    return fill(model, safe_open(filename, "pt", device, backend=backend), strict)


def save(tensors: Mapping[str, Any], metadata: Mapping[str, str] | None = None) -> bytes:
    """The content of the file that save_file() writes."""
    return to_bytes(collect(tensors, from_torch), metadata)


def save_file(
    tensors: Mapping[str, Any], filename: Path, metadata: Mapping[str, str] | None = None
) -> None:
    """Write tensors of any strides, atomically and durably. Tied ones go under each name."""
    to_file(collect(tensors, from_torch), filename, metadata)


def save_model(
    model: Any,
    filename: Path,
    metadata: Mapping[str, str] | None = None,
    force_contiguous: bool = True,
) -> None:
    """Write a module's state dict, with one name for the tensors that share memory.

    The metadata gives that name for each of the others. No tensor needs to be contiguous, so
    force_contiguous has no effect.
    """
    tensors, left_out = without_duplicates(model.state_dict())
    save_file(tensors, filename, {**left_out, **(metadata or {})} if left_out else metadata)


def storage_ptr(tensor: Any) -> int:
    """The address of the memory that a tensor is a view of, or 0 if it has none."""
    try:
        return int(tensor.untyped_storage().data_ptr())
    except NotImplementedError:
        return 0


def storage_size(tensor: Any) -> int:
    """The bytes of the memory that a tensor is a view of."""
    return int(tensor.untyped_storage().nbytes())


def _getdtype(dtype_str: str) -> Any:
    """torch.distributed.checkpoint imports this."""
    import torch

    return getattr(torch, _frameworks.THEIR_NAMES[dtype_str])
