# SPDX-License-Identifier: MIT
"""Fast, checked loading and saving of tensor files, for numpy and PyTorch."""

from . import safetensors
from ._dataset import Dataset, Field
from ._file import File, open
from ._load import iterate, load, prepare
from ._load_into import load_into
from ._loader import Loader
from ._native import version as __version__
from ._report import LoadReport
from ._save import save, save_async
from ._streamer import Streamer, StreamStats, stream_into
from ._tensor import Tensor

__all__ = [
    "Dataset",
    "Field",
    "File",
    "LoadReport",
    "Loader",
    "StreamStats",
    "Streamer",
    "Tensor",
    "__version__",
    "iterate",
    "load",
    "load_into",
    "open",
    "prepare",
    "safetensors",
    "save",
    "save_async",
    "stream_into",
]
