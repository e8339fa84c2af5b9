# SPDX-License-Identifier: MIT
"""Mixtures of datasets."""

from __future__ import annotations

from collections.abc import Mapping

from . import _native
from ._documents import SHAPES
from ._subset import as_dataset, doubles, whole_of
from ._transformed import makes_own_samples

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any


class Mix:
    """Datasets that a Loader draws from in proportion to their weights.

    Each source is a Dataset, a Subset, or the fields of a Dataset, and all deliver the same keys,
    dtypes and shapes. The weights are on any scale, and by default the sources' lengths. An epoch
    has as many samples as all the sources, or else samples; a source that runs out starts its own
    next epoch. A Loader's state resumes with other weights, and with more sources.
    lt_dataset_mix(3) has the details.
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        sources: Iterable[Any],
        weights: Iterable[float] | None = None,
        *,
        samples: int | None = None,
    ) -> None:
        if isinstance(sources, Mapping) or isinstance(weights, Mapping):
            raise TypeError("the sources and the weights are lists, in the same order")
        if samples is not None and samples < 1:
            raise ValueError(f"an epoch has at least 1 sample, not {samples}")
        sources = list(sources)
        if any(isinstance(source, Mix) for source in sources):
            raise TypeError("a Mix cannot be a source; give its sources in its place")
        self.sources = tuple(map(as_dataset, sources))
        self._arguments = None if weights is None else doubles(weights), samples or 0
        wholes = [whole_of(source) for source in self.sources]
        for i, whole in enumerate(wholes):
            if makes_own_samples(whole):
                raise TypeError(
                    f"source {i}, a {type(whole).__name__}, makes its own samples, which a Mix "
                    "would not see; give the Loader a transform"
                )
        self._open()
        # The library has compared the shapes, which stacked scalars do not have.
        keys = [{entry for entry in whole._entries if entry[2] != SHAPES} for whole in wholes]
        for i, own in enumerate(keys):
            if own != keys[0]:
                raise ValueError(
                    f"the batches of source {i} have other keys than those of source 0"
                )

    def _open(self) -> None:
        sources = tuple(source._native for source in self.sources)
        self._native = _native.mix(sources, *self._arguments)

    def __len__(self) -> int:
        """The samples in an epoch."""
        return len(self._native)

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Any]]:
        """DataLoader asks for no samples while a Loader makes its batches."""
        if len(indices):
            raise TypeError("a Mix has no samples by index; give it to a Loader")
        return []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
