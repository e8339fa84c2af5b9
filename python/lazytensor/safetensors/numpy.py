# SPDX-License-Identifier: MIT
"""In place of safetensors.numpy."""

from __future__ import annotations

from ._compatible import safe_open, write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from .._types import Path

__all__ = ["load_file", "save_file"]


def load_file(filename: Path, *, backend: str = "mmap") -> dict[str, Any]:
    return safe_open(filename, "np", backend=backend).get_tensors()


def save_file(
    tensor_dict: Mapping[str, Any], filename: Path, metadata: Mapping[str, str] | None = None
) -> None:
    write(tensor_dict, filename, metadata)
