# SPDX-License-Identifier: MIT
"""Giving arrays to JAX, by way of numpy. Imports both."""

from __future__ import annotations

import math

import jax
import numpy as np

from . import _frameworks, _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

# JAX takes over memory that starts at a multiple of this, and copies any other.
ALIGNMENT = 64


def allocate(shape: tuple[int, ...], dtype: str) -> tuple[object, _native.Tensor]:
    """The library's own memory is aligned as the tensor is in its file, which is seldom enough."""
    if dtype == "BYTES":
        raise BufferError("JAX has no strings, dates or records")
    kind = _frameworks.NUMPY_DTYPES[dtype]
    memory = np.empty(math.prod(shape) * kind.itemsize + ALIGNMENT, np.uint8)
    array = np.ndarray(shape, kind, memory, -_native.wrap(memory, "U8").address % ALIGNMENT)
    return array, _native.wrap(array, dtype)


def as_allowed(array: Any, name: str) -> Any:
    """Unless its 64-bit mode is on, JAX would narrow an array whatever that made of its values."""
    if (
        array.dtype.itemsize < 8
        or (dtype := jax.dtypes.canonicalize_dtype(array.dtype)) == array.dtype
    ):
        return array
    with np.errstate(all="ignore"):
        narrow = array.astype(dtype)
    if not np.array_equal(narrow, array, equal_nan=dtype.kind in "fc"):
        raise ValueError(
            f"{name!r} is {array.dtype}, and JAX would change its values by making it {dtype}; "
            "call jax.config.update('jax_enable_x64', True), or ask for a dtype"
        )
    return narrow


def on_cpu(arrays: Any) -> Any:
    """They are not committed to it, so JAX moves them to wherever it computes."""
    with jax.default_device("cpu"):
        return jax.device_put(arrays)


def from_numpy(arrays: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """An array that is there twice gives one result."""
    named = {id(array): (array, name) for array, name in zip(arrays, names, strict=True)}
    made = dict(zip(named, on_cpu([as_allowed(*pair) for pair in named.values()]), strict=True))
    return [made[id(array)] for array in arrays]


def make_array(shape: tuple[int, ...], dtype: Any, memory: Any, *layout: Any) -> Any:
    """What the extension calls in place of np.ndarray. The memory is a handle."""
    array = np.ndarray(shape, dtype, memory, *layout)
    return on_cpu(as_allowed(array, memory.name))
