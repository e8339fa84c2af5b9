# SPDX-License-Identifier: MIT
"""The numbers of samples, from any sequence, array or mask."""

from __future__ import annotations

import operator

from . import _frameworks, _native
from ._borrow import borrow, is_tensor
from ._tensor import Tensor, is_bool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any


def on_host(tensor: Any, name: str) -> _native.Tensor:
    """A dataset knows no stream, so what is on a GPU is fetched here, after the caller's work."""
    handle = borrow(tensor, name)
    if handle.device.startswith("cuda"):
        (handle,) = _frameworks.load((handle,), None, "cpu", None)
    return handle


def is_mask(indices: Sequence[Any]) -> bool:
    if len(indices) == 1 and type(indices[0]) is int:
        return False
    one_of_each = list(dict(zip(map(type, indices), indices, strict=True)).values())
    # A scalar's type says what it is, and an array's does not.
    kinds = set(map(is_bool, indices if any(map(is_tensor, one_of_each)) else one_of_each))
    if len(kinds) > 1:
        raise TypeError("indices are all integers, or all bools for a mask, and these are mixed")
    return True in kinds


def checked_numbers(indices: Iterable[int], count: int) -> list[int]:
    """As numbers_of(), but each is that of a sample, and counts from the start."""
    wanted = numbers_of(indices, count)
    for index in wanted:
        if not -count <= index < count:
            raise IndexError(f"there is no sample {index} among {count}")
    return [index % count for index in wanted]


def int64s(numbers: Iterable[int]) -> object:
    import array

    return array.array("q", numbers)


def index_vector(indices: Any) -> _native.Tensor:
    if is_tensor(indices):
        return on_host(indices, "indices")
    if not isinstance(indices, list | tuple | range):
        indices = list(indices)
    if is_mask(indices):
        return _native.wrap(bytes(map(bool, indices)), "BOOL")
    return _native.wrap(int64s(indices), "I64")


def own_indices(indices: Any) -> Tensor:
    """They are read again later, as for a pickle, by when the caller may have shuffled its own."""
    vector = Tensor(index_vector(indices))
    if isinstance(indices, Tensor) and vector._handle.lazy:
        return indices
    return vector.load(None) if is_tensor(indices) else vector


def numbers_of(indices: Iterable[Any], count: int) -> list[int]:
    given = list(indices)
    if not is_mask(given):
        return [operator.index(index) for index in given]
    if len(given) != count:
        raise IndexError(f"a mask has an element for each of the {count} samples, not {len(given)}")
    return [index for index, picked in enumerate(given) if picked]
