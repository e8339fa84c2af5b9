# SPDX-License-Identifier: MIT
"""Batches of a Dataset whose subclass makes the samples, which only Python can run."""

from __future__ import annotations

from collections.abc import Mapping

from . import _native
from ._borrow import is_tensor
from ._context import using
from ._dataset import Dataset
from ._field import Field
from ._indices import on_host
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def makes_own_samples(dataset: Dataset) -> bool:
    names = "__getitem__", "__getitems__", "__len__"
    return any(getattr(type(dataset), name) is not getattr(Dataset, name) for name in names)


def index_dataset(dataset: Dataset) -> _native.Dataset:
    """What a loader draws the indices from. The stored samples get it to read ahead, and check."""
    if len(dataset) == len(dataset._native):
        return dataset._native
    with using(dataset._context):
        return counting_dataset(len(dataset))


def counting_dataset(samples: int) -> _native.Dataset:
    """One that has nothing but its samples' numbers."""
    import numpy as np

    return Dataset({"": np.broadcast_to(np.uint8(0), samples)})._native


def joined(values: list[Any], key: str, like: Field | None) -> Field:
    """A field of these samples, which are padded or packed as those of like are."""
    import numpy as np

    tensors = [Tensor(on_host(v if is_tensor(v) else np.asarray(v), key)) for v in values]
    if like is not None and like._stack:
        return Field(tensors, stack=True, pad=like._padding["pad"])
    if like is None or not like._ragged:
        return Field([tensor[None] for tensor in tensors])
    offsets = [np.array([0, len(tensor)]) for tensor in tensors]
    return Field(tensors, offsets=offsets, **like._padding, **like._documents.for_samples())


def samples_of(dataset: Dataset, indices: list[int]) -> Dataset:
    """What indexing gives for each, as a dataset in memory."""
    samples = dataset.__getitems__(indices)
    for index, sample in zip(indices, samples, strict=True):
        if not isinstance(sample, Mapping) or sample.keys() != samples[0].keys():
            raise TypeError(
                f"sample {index} of this {type(dataset).__name__} is not a dict with the keys of "
                "the others, which a Loader needs; torch's DataLoader can collate other kinds"
            )
    return Dataset(
        {
            key: joined([sample[key] for sample in samples], key, dataset._fields.get(key))
            for key in samples[0]
        }
    )
