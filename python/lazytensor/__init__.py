# SPDX-License-Identifier: MIT
"""Fast, checked loading and saving of tensor files, for numpy, PyTorch and JAX."""

from . import safetensors
from ._appender import Appender
from ._context import Context
from ._dataset import Dataset
from ._field import Field
from ._file import File, open, open_bytes, open_raw
from ._load import iterate, load, prepare
from ._load_into import load_into
from ._loader import Loader
from ._mix import Mix
from ._native import version as __version__
from ._report import LoadReport
from ._save import save, save_async
from ._stats import Stats, stats
from ._streamer import Streamer, StreamStats, stream_into
from ._subset import Subset
from ._tensor import Tensor
from ._writer import Writer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__all__ = [
    "Appender",
    "Context",
    "Dataset",
    "Field",
    "File",
    "LoadReport",
    "Loader",
    "Mix",
    "Stats",
    "StreamStats",
    "Streamer",
    "Subset",
    "Tensor",
    "Writer",
    "__version__",
    "iterate",
    "load",
    "load_into",
    "open",
    "open_bytes",
    "open_raw",
    "prepare",
    "safetensors",
    "save",
    "save_async",
    "stats",
    "stream_into",
]


def __getattr__(name: str) -> "Any":
    """These import PyTorch, and so wait until they are asked for."""
    if name not in ("dcp", "transformers"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import importlib

    return importlib.import_module(f"{__name__}.{name}")
