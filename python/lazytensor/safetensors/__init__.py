# SPDX-License-Identifier: MIT
"""The calls of the safetensors package, with its arguments and results."""

from . import numpy as numpy
from . import torch as torch
from ._compatible import SafetensorError, safe_open
from .torch import load_file, save_file

__all__ = ["SafetensorError", "load_file", "safe_open", "save_file"]
