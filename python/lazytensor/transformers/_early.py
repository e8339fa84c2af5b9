# SPDX-License-Identifier: MIT
"""Loading while transformers builds the model, on a guess at what it will ask for."""

from __future__ import annotations

import re

import torch

from .. import _frameworks, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .._tensor import Tensor

# About what can be cast or checked in the time of a build, and so the most that a guess can waste.
AHEAD_BYTES = 1 << 30
NUMBER = re.compile(r"\d+")


class EarlyLoad:
    """With no dtype the weights are not bound for the CPU, so their files are only prefetched."""

    def __init__(self, tensors: dict[str, Tensor], dtype: torch.dtype | None, mapped: bool) -> None:
        layers_in_order = sorted(tensors, key=lambda name: [*map(int, NUMBER.findall(name)[:1])])
        self.handles = tuple(tensors[name]._handle for name in layers_in_order)
        self.loading: _native.Loading | None = _native.iterate(
            self.handles,
            framework=_frameworks.converter("torch"),
            dtype=_frameworks.dtype_name(dtype),
            verify=dtype is not None and all(tensor._verify for tensor in tensors.values()),
            mmap=mapped,
            max_pending=1 if dtype is None else AHEAD_BYTES,
        )
        self.is_wanted = dtype is not None

    def stop(self) -> dict[_native.Tensor, torch.Tensor]:
        """What has landed. A tensor that failed is left for the real load, if that wants it."""
        loading, self.loading = self.loading, None
        landed: dict[_native.Tensor, torch.Tensor] = {}
        if loading is None or not self.is_wanted:
            return landed
        loading.cancel()
        while True:
            try:
                for index, tensor in loading:
                    landed[self.handles[index]] = tensor
            except (BufferError, MemoryError, OSError, ValueError):
                continue
            return landed
