# SPDX-License-Identifier: MIT
"""The calls of the safetensors package, with its arguments, results and exceptions."""

from __future__ import annotations

from . import _original
from . import numpy as numpy
from . import torch as torch
from ._install import install
from ._read import _safe_open_handle as _safe_open_handle
from ._read import deserialize, safe_open
from ._write import TensorSpec, save_file, serialize, serialize_file
from .torch import load_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    SafetensorError: type[Exception]

# That of the interface. Libraries choose their calls by it.
__version__ = "0.8.0"

__all__ = [
    "SafetensorError",
    "TensorSpec",
    "deserialize",
    "install",
    "load_file",
    "safe_open",
    "save_file",
    "serialize",
    "serialize_file",
]


def __getattr__(name: str) -> type[Exception]:
    """The class is safetensors' own, which is not imported until it is needed."""
    if name == "SafetensorError":
        return _original.error_class()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), "SafetensorError"]
