# SPDX-License-Identifier: MIT
"""What a field can be made from: paths, tensors and numbers, in any kind of sequence."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from collections.abc import Set as Unordered

from ._borrow import is_instance, is_tensor
from ._file import absolute, is_relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_path(value: object) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def is_number(value: object) -> bool:
    return isinstance(value, int | float | complex) or is_instance(value, "numpy", "generic")


def one_of_each_type(items: list[Any]) -> Iterable[Any]:
    return dict(zip(map(type, items), items, strict=True)).values()


def only_paths(items: list[Any]) -> bool:
    return bool(items) and all(map(is_path, one_of_each_type(items)))


def numbers(values: Any) -> Any:
    import numpy as np

    array = np.asarray(values)
    if array.dtype.kind == "O":
        raise TypeError("a field's list has paths and tensors, or only numbers, with none missing")
    return array


def items_of(source: Any, stack: bool) -> list[Any]:
    if is_instance(source, "pandas", "Series") or is_instance(source, "pandas", "Index"):
        source = source.to_numpy()
    is_vector = is_instance(source, "numpy", "ndarray") and source.ndim == 1
    if is_vector and source.dtype.kind in ("OSU" if stack else "O"):
        return list(source.tolist())
    if is_tensor(source) or is_path(source):
        return [source]
    if isinstance(source, Unordered):
        raise TypeError("a set has no order for the samples to come in; give sorted() of it")
    if isinstance(source, Mapping) or not isinstance(source, Iterable):
        raise TypeError(
            f"a field is made of paths, tensors or a list of numbers, not {type(source).__name__}"
        )
    return list(source)


def parts_of(source: Any, stack: bool) -> tuple[list[Any], bool]:
    """Its paths and tensors, and whether each is a sample. Numbers become the rows of an array."""
    items = items_of(source, stack)
    if stack and not items:
        raise ValueError("a stacked field has no samples: its list is empty")
    if all(is_path(item) or is_tensor(item) for item in one_of_each_type(items)):
        return items, stack
    odd = [item for item in items if not (is_path(item) or is_tensor(item))]
    if len(odd) < len(items) or not (is_number(odd[0]) or isinstance(odd[0], list | tuple)):
        place = next(i for i, item in enumerate(items) if item is odd[0])
        raise TypeError(f"item {place} of a field is {odd[0]!r}, and not a path or a tensor")
    if stack and not is_number(odd[0]):
        return [numbers(item) for item in items], True
    return [numbers(items)], False


def located(paths: Iterable[str], folder: str | None) -> list[str]:
    """Paths and patterns that mean what they did in folder, whatever the working directory is."""
    if not folder or folder == absolute(""):
        return list(paths)
    import glob

    def moved(path: str) -> str:
        literal = not glob.has_magic(path) or os.path.exists(folder + path)
        return (folder if literal else glob.escape(folder)) + path

    return [moved(path) if is_relative(path) else path for path in paths]
