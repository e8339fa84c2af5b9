# SPDX-License-Identifier: MIT
"""A field's options for crops, and the epoch that places them when samples are taken by index."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from contextlib import contextmanager
from contextvars import ContextVar

from ._documents import ORIGINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ._documents import Entry

# The epoch and the seed of the Loader that is running a subclass's __getitem__.
epoch_of: ContextVar[tuple[int, int] | None] = ContextVar("epoch_of", default=None)


@contextmanager
def in_epoch(epoch: int, seed: int) -> Iterator[None]:
    token = epoch_of.set((epoch, seed))
    try:
        yield
    finally:
        epoch_of.reset(token)


def has_sizes(option: Any) -> bool:
    return isinstance(option, Iterable) and getattr(option, "ndim", 1) != 0


def packed(sizes: Iterable[Any], option: str) -> bytes:
    import array

    given = [None if size is None else operator.index(size) for size in sizes]
    if any(size is not None and not 0 < size < 2**63 for size in given):
        raise ValueError(f"each size in a {option} is 1 or more, or None, not {tuple(given)}")
    return array.array("Q", [size or 0 for size in given]).tobytes()


class Crop:
    """in_rows has the window and the stride that are left to count rows."""

    def __init__(self, window: Any, stride: Any, crops: int | None, origins: bool) -> None:
        if crops is not None and crops < 1:
            raise ValueError(f"crops is 1 or more, not {crops}")
        self.origins, self.in_rows = origins, (window, stride)
        sizes = steps = None
        if has_sizes(window):
            self.in_rows, sizes = (0, 0), packed(window, "window")
            if has_sizes(stride) or stride:
                steps = packed(stride if has_sizes(stride) else [stride] * len(window), "stride")
        elif origins or crops or has_sizes(stride):
            raise ValueError("origins, crops and a tuple as the stride need a tuple as the window")
        self.arguments = sizes, steps, crops or 0

    def entries(self, field: str) -> list[Entry]:
        return [(f"{field}_origins", field, ORIGINS)] if self.origins else []
