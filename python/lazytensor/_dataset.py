# SPDX-License-Identifier: MIT
"""Datasets: named fields with the same number of samples."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping

from . import _frameworks, _native
from ._borrow import borrow, is_tensor
from ._file import absolute
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ._types import Framework

# What a key of a batch stands for, as the extension numbers them.
VALUES, LENGTHS, INDICES = range(3)


def on_host(tensor: Any, name: str) -> _native.Tensor:
    """A dataset knows no stream, so what is on a GPU is fetched here, after the caller's work."""
    handle = borrow(tensor, name)
    if handle.device.startswith("cuda"):
        (handle,) = _frameworks.load((handle,), None, "cpu", None)
    return handle


def index_vector(indices: Any) -> _native.Tensor:
    if is_tensor(indices):
        return on_host(indices, "indices")
    import array

    return _native.wrap(array.array("q", indices), "I64")


class Field:
    """One field of a dataset, where a path or a tensor alone does not say enough.

    source is a path, a shell pattern, a tensor, or a list of those, joined along their first
    dimension. name picks the tensor in each file. A sample is a row; or window rows, every stride;
    or the rows between two offsets, which are a source too, or a Field to give them a name.
    Those are cut at max_length, and padded with pad to a pad_multiple, or packed end to end.
    Values are delivered as x * scale + shift, in dtype. lt_dataset_new(3) has the details.
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        source: Any,
        name: str | None = None,
        *,
        dtype: Any = None,
        scale: Any = None,
        shift: Any = None,
        window: int = 0,
        stride: int = 0,
        offsets: Any = None,
        max_length: int = 0,
        pad: float | None = None,
        pad_multiple: int = 0,
        packed: bool = False,
        unpaired: bool = False,
    ) -> None:
        self._parts = list(source) if isinstance(source, list | tuple) else [source]
        self._name, self._folder = name, None
        if any(
            not is_tensor(part) and not os.fsdecode(part).startswith("/") for part in self._parts
        ):
            self._folder = absolute("")
        self._offsets = None if offsets is None else as_field(offsets)
        self._sizes = window, stride, max_length, pad_multiple
        self._numbers = pad, scale, shift
        self._rest = _frameworks.dtype_name(dtype), packed, unpaired

    def _shards(self, key: str, verify: bool) -> tuple[_native.Tensor, ...]:
        shards = []
        for part in self._parts:
            if is_tensor(part):
                shards.append(on_host(part, key))
                continue
            pattern = os.fsdecode(part)
            if self._folder and not pattern.startswith("/") and self._folder != absolute(""):
                import glob

                pattern = glob.escape(self._folder) + pattern
            shards += _native.open_tensors(os.fsencode(pattern), self._name, verify)
        return tuple(shards)

    def _arguments(self, key: str, verify: bool) -> tuple[object, ...]:
        offsets = self._offsets._shards(key, verify) if self._offsets else ()
        numbers = [number_argument(number, key) for number in self._numbers]
        return key, self._shards(key, verify), offsets, *self._sizes, *numbers, *self._rest


def as_field(source: Any) -> Field:
    return source if isinstance(source, Field) else Field(source)


def number_argument(value: Any, key: str) -> object:
    if isinstance(value, list | tuple):
        import numpy as np

        value = np.array(value, np.float64)
    return on_host(value, key) if is_tensor(value) else value


class Dataset:
    """Samples by index, as dicts, for a Loader or for torch.utils.data.DataLoader.

    fields maps each name to a Field, or to the source of one. A pickle holds the paths and not
    the data, so workers can be forked or spawned. lt_dataset_new(3) explains the sizes.
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        fields: Mapping[str, Any],
        framework: Framework = "numpy",
        *,
        verify: bool = True,
        copy_bytes: int = 0,
        cache_bytes: int = 0,
    ) -> None:
        if not isinstance(fields, Mapping):
            raise TypeError(f"the fields are a dict of names, not {type(fields).__name__}")
        for key in fields:
            if not isinstance(key, str):
                raise TypeError(f"a field's name is a str, not {key!r}")
        self._fields = {key: as_field(source) for key, source in fields.items()}
        self._framework, self._options = framework, (verify, copy_bytes, cache_bytes)
        self._entries = tuple((key, key, VALUES) for key in self._fields)
        for key, field in self._fields.items():
            if field._offsets:
                if f"{key}_lengths" in self._fields:
                    raise ValueError(f"'{key}_lengths' is the name for the lengths of {key!r}")
                self._entries += ((f"{key}_lengths", key, LENGTHS),)
        self._open()

    def _open(self) -> None:
        verify, *sizes = self._options
        fields = tuple(field._arguments(key, verify) for key, field in self._fields.items())
        self._native = _native.dataset(fields, *sizes)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        """Many samples in one read. DataLoader asks for each of its batches this way."""
        count = len(self)
        wanted = [operator.index(index) for index in indices]
        for index in wanted:
            if not -count <= index < count:
                raise IndexError(f"there is no sample {index} among {count}")
        if not wanted:
            return []
        vector = index_vector([index % count for index in wanted])
        maker = _frameworks.maker(self._framework)
        batch = next(_native.loader(self._native, self._entries, maker, len(wanted), vector, 1))
        if maker is None:
            batch = {key: Tensor(handle) for key, handle in batch.items()}
        columns = [self._samples(batch, key) for key in self._fields]
        return [dict(zip(self._fields, row, strict=True)) for row in zip(*columns, strict=True)]

    def _samples(self, batch: dict[str, Any], key: str) -> list[Any]:
        values, field = batch[key], self._fields[key]
        if not field._offsets:
            return list(values)
        lengths = batch[f"{key}_lengths"]
        samples, start, packed = [], 0, field._rest[1]
        for i, length in enumerate((lengths if self._framework else lengths.load()).tolist()):
            samples.append(values[start : start + length] if packed else values[i, :length])
            start += length
        return samples

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_native": len(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
        if len(self) != state["_native"]:
            raise ValueError(
                f"the files have changed: they had {state['_native']} samples, and have {len(self)}"
            )
