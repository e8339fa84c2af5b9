# SPDX-License-Identifier: MIT
"""An index that has a list or an array in it, by numpy's rules. Imports numpy."""

from __future__ import annotations

import numpy as np

from ._tensor import Tensor, is_array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def as_indices(index: Any, size: int) -> Any:
    """A contiguous array of int64, for a dimension of that size."""
    array = np.asarray(index)
    if array.dtype.kind == "b":
        if array.shape != (size,):
            raise IndexError(f"a mask has the shape ({size},) here, not {array.shape}")
        array = np.flatnonzero(array)
    elif array.dtype.kind not in "iu" and array.size:
        raise IndexError(f"indices are integers or bools, not {array.dtype}")
    elif array.dtype == np.uint64 and array.size and array.max() >= size:
        raise IndexError(f"there is no index {array.max()} among {size}")
    return np.ascontiguousarray(array, np.int64)


def keeps_dimension(part: Any) -> bool:
    return part is None or isinstance(part, slice)


def moved(tensor: Tensor, start: int, count: int, to: int) -> Tensor:
    """A view in which the count dimensions from start begin at another place."""
    axes = [*range(start), *range(start + count, tensor.ndim)]
    axes[to:to] = range(start, start + count)
    return tensor if start == to else tensor.permute(axes)


def rows(tensor: Tensor, index: Any) -> Tensor:
    """Of the first dimension, in whose place the result has the dimensions of the index."""
    indices = as_indices(index, tensor.shape[0])
    result = Tensor(tensor._handle.rows(indices))
    return result if indices.ndim == 1 else result.reshape(*indices.shape, *tensor.shape[1:])


def pick(tensor: Tensor, parts: tuple[Any, ...]) -> Tensor:
    handle = tensor._handle
    if handle.needs_scales:
        raise ValueError(
            f"{handle.name!r} is quantised, and a copy of some of its codes would have no scales; "
            "open the file with decode=True"
        )
    if handle.device.startswith("cuda"):
        raise IndexError(f"it is on {handle.device}, where its framework can pick by a list")
    if len(parts) == 1 and handle.shape:
        return rows(tensor, parts[0])

    place, *others = (i for i, part in enumerate(parts) if is_array(part))
    if others:
        raise IndexError("an index can have one list or array; for more, load it first")
    before, after = parts[:place], parts[place + 1 :]
    view = tensor[(*before, slice(None), *after)]
    if any(part is ... for part in before):
        axis = view.ndim - 1 - sum(map(keeps_dimension, after))
    else:
        axis = sum(map(keeps_dimension, before))
    result = rows(moved(view, axis, 1, 0), parts[place])
    # numpy leaves the new dimensions in front unless the array and all integers are side by side.
    picks = [i for i, part in enumerate(parts) if not (keeps_dimension(part) or part is ...)]
    together = picks[-1] - picks[0] == len(picks) - 1
    return moved(result, 0, result.ndim - view.ndim + 1, axis if together else 0)
