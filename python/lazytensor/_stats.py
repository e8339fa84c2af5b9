# SPDX-License-Identifier: MIT
"""Summary statistics, in one pass and in bounded memory."""

from __future__ import annotations

from collections.abc import Mapping

from . import _frameworks, _native
from ._borrow import borrow, is_tensor
from ._file import File, select
from ._load import for_cast
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class Stats:
    """What stats() found in one tensor. All but count, nan and inf are of the finite values.

    std is that of the population, as numpy's is. With no finite value, min, max, mean and std are
    NaN. histogram is None unless it was asked for, and otherwise the counts and the edges of bins.
    """

    __module__ = "lazytensor"

    count: int
    nan: int
    inf: int
    zeros: int
    negative: int
    positive: int
    min: float
    max: float
    mean: float
    std: float
    histogram: tuple[list[int], list[float]] | None = None

    def __init__(self, _numbers: tuple[Any, ...]) -> None:
        self.count, self.nan, self.inf, self.zeros, self.negative, self.positive = _numbers[:6]
        self.min, self.max, self.mean, self.std = _numbers[6:]

    def __repr__(self) -> str:
        fields = (f"{key}={value}" for key, value in vars(self).items() if key != "histogram")
        return f"Stats({', '.join(fields)})"


def histogram_of(
    start: float, width: float, bins: tuple[int, ...]
) -> tuple[list[int], list[float]]:
    """Without the empty bins after the largest value."""
    used = max((i + 1 for i, count in enumerate(bins) if count), default=0)
    return list(bins[:used]), [start + i * width for i in range(used + 1)]


def summarise(tensors: Mapping[str, Any], histogram: bool, verify: bool) -> dict[str, Stats]:
    tensors = for_cast(tensors, "F32")
    handles = tuple(borrow(tensor, name) for name, tensor in tensors.items())
    stream = _frameworks.first_stream(handle.device for handle in handles)
    found = _native.stats(handles, tuple(tensors), stream, histogram, verify)
    results = {}
    for name, (numbers, start, width, bins) in zip(tensors, found, strict=True):
        results[name] = Stats(numbers)
        if histogram:
            results[name].histogram = histogram_of(start, width, bins)
    return results


def stats(
    source: Any,
    *,
    only: str | Iterable[str] | None = None,
    histogram: bool = False,
    verify: bool = True,
) -> Any:
    """The Stats of a tensor; or by name, those of a path, an open file or a dict of tensors.

    Lazy tensors are read once, in bounded memory. Quantised tensors and weights with scales count
    as their real values. only and verify are as for load().
    """
    if not (is_tensor(source) or isinstance(source, Mapping)):
        source = File(source, verify)
    if isinstance(source, File | Tensor):
        verify = verify and source._verify
    if only is not None:
        if not isinstance(source, File):
            raise TypeError("only is for a path or an open file")
        source = source._decoded()
        source = {name: source[name] for name in select(only, source)}
    if is_tensor(source):
        return summarise({"data": source}, histogram, verify)["data"]
    return summarise(source, histogram, verify)
