# SPDX-License-Identifier: MIT
"""The values of a checkpoint that are no tensors. PyTorch's planner runs their pickles in full."""

from __future__ import annotations

import io
import pickle
import sys
from typing import Any

import torch


def numpy_globals() -> list[Any]:
    """What arrays and scalars are made of, as in the state of numpy's random generator."""
    if (np := sys.modules.get("numpy")) is None:
        return []
    makers = np.empty(0).__reduce__()[0], np.float32().__reduce__()[0]
    return [*makers, np.ndarray, np.dtype, *{type(np.dtype(code)) for code in "?bhilqBHILQefdFDSU"}]


def check_harmless(values: dict[str, bytes], where: str) -> None:
    """Fails unless each has only what torch.load() takes with weights_only, or numpy's numbers."""
    allowed = torch.serialization.get_safe_globals()
    with torch.serialization.safe_globals([it for it in numpy_globals() if it not in allowed]):
        for name, data in values.items():
            try:
                torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
            except (pickle.UnpicklingError, RuntimeError) as error:
                raise ValueError(
                    f"{where}value {name!r} is not plain data, and making it could run any code. "
                    "Give its classes to torch.serialization.add_safe_globals(), or if you trust "
                    "the checkpoint, give the Reader weights_only=False"
                ) from error
