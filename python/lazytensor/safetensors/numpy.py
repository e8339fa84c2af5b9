# SPDX-License-Identifier: MIT
"""In place of safetensors.numpy."""

from __future__ import annotations

from ._read import deserialize as deserialize
from ._read import from_bytes
from ._read import safe_open as safe_open
from ._write import TensorSpec as TensorSpec
from ._write import collect, from_numpy, to_bytes, to_file
from ._write import serialize as serialize
from ._write import serialize_file as serialize_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .._types import Path

__all__ = ["load", "load_file", "save", "save_file"]


def load(data: bytes) -> dict[str, Any]:
    """Copies of the arrays in the content of a file."""
    return from_bytes(data, "np")


def load_file(filename: Path, *, backend: str = "mmap") -> dict[str, Any]:
    """All of a file's arrays, in memory of their own."""
    return safe_open(filename, "np", backend=backend).get_tensors()


def save(tensor_dict: Mapping[str, Any], metadata: Mapping[str, str] | None = None) -> bytes:
    """The content of the file that save_file() writes."""
    return to_bytes(collect(tensor_dict, from_numpy), metadata)


def save_file(
    tensor_dict: Mapping[str, Any], filename: Path, metadata: Mapping[str, str] | None = None
) -> None:
    """Write arrays of any strides and byte order, atomically and durably."""
    to_file(collect(tensor_dict, from_numpy), filename, metadata)
