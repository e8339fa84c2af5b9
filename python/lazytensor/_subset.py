# SPDX-License-Identifier: MIT
"""Some of a dataset's samples: those with given indices, or a part of a split."""

from __future__ import annotations

import sys

from . import _native
from ._dataset import Dataset
from ._indices import checked_numbers, index_vector, own_indices
from ._tensor import Tensor, is_bool
from ._transformed import index_dataset, makes_own_samples

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    # The sizes of a split, whether it is shuffled, its seed, and which of its parts this is.
    Split = tuple[bytes, bool, int, int]


def doubles(numbers: Iterable[float]) -> bytes:
    import array

    return array.array("d", map(float, numbers)).tobytes()


class Subset:
    """Some samples of a Dataset or of a Subset: those that indices name, or that a mask picks.

    It serves wherever a Dataset does, and can be a source of a Mix. Dataset.split() makes subsets
    that need no indices. A Loader's index_key gives the samples' numbers in the whole dataset.
    """

    __module__ = "lazytensor"

    def __init__(self, dataset: Any, indices: Any) -> None:
        self.dataset = as_dataset(dataset)
        self._indices: Tensor | None = own_indices(indices)
        self._split: Split | None = None
        self._open()

    def _open(self, native: _native.Dataset | None = None) -> None:
        parent = self.dataset
        self._whole: Dataset = parent._whole if isinstance(parent, Subset) else parent
        self._native = self._choose(native_of(parent)) if native is None else native
        self._sample_lookup: _native.Lookup | None = None

    def _choose(self, parent: _native.Dataset) -> _native.Dataset:
        if self._split:
            return _native.split(parent, *self._split[:3])[self._split[3]]
        return _native.subset(parent, index_vector(self._indices))

    def _in_whole(self, indices: Iterable[int]) -> list[int]:
        import array

        numbers = array.array("q", checked_numbers(indices, len(self)))
        _native.resolve(self._native, numbers)
        return numbers.tolist()

    def set_epoch(self, epoch: int, seed: int | None = None) -> None:
        """Sets that of the whole Dataset."""
        Dataset.set_epoch(self._whole, epoch, seed)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if (lookup := self._sample_lookup) and (sample := lookup.sample(index)):
            return sample
        if is_bool(index):
            raise TypeError("a sample's index is an integer, not a bool")
        if self._whole._sample_lookup and not makes_own_samples(self._whole):
            self._sample_lookup = self._whole._lookup_in(self._native)
        return self._whole[self._in_whole([index])[0]]

    def __getitems__(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        return self._whole.__getitems__(self._in_whole(indices))

    def split(self, sizes: Iterable[float], shuffle: bool = True, seed: int = 0) -> list[Subset]:
        """As Dataset.split()."""
        return split(self, sizes, shuffle, seed)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": None, "_sample_lookup": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()


def split(
    dataset: Dataset | Subset, sizes: Iterable[float], shuffle: bool, seed: int
) -> list[Subset]:
    if shuffle not in (False, True):
        raise ValueError(f"shuffle is True or False, not {shuffle!r}")
    arguments = doubles(sizes), bool(shuffle), seed
    subsets = []
    for number, native in enumerate(_native.split(native_of(dataset), *arguments)):
        subset = object.__new__(Subset)
        subset.dataset, subset._indices, subset._split = dataset, None, (*arguments, number)
        subset._open(native)
        subsets.append(subset)
    return subsets


def as_dataset(source: Any) -> Dataset | Subset:
    if isinstance(source, Dataset | Subset):
        return source
    data = sys.modules.get("torch.utils.data")
    if not (data and isinstance(source, data.Subset)):
        return Dataset(source)
    if type(source).__getitem__ is not data.Subset.__getitem__:
        raise TypeError(
            f"{type(source).__name__} makes its own samples, which a Loader would not see; "
            "give the Loader a transform"
        )
    return Subset(source.dataset, source.indices)


def whole_of(dataset: Dataset | Subset) -> Dataset:
    return dataset._whole if isinstance(dataset, Subset) else dataset


def native_of(dataset: Dataset | Subset) -> _native.Dataset:
    """What a loader draws from."""
    return dataset._native if isinstance(dataset, Subset) else index_dataset(dataset)
