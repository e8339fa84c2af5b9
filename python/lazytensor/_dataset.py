# SPDX-License-Identifier: MIT
"""Datasets: named fields with the same number of samples."""

from __future__ import annotations

import operator
from collections.abc import Mapping

from . import _arrow, _frameworks, _native
from ._context import current
from ._crops import epoch_of
from ._documents import LENGTHS, SHAPES, distinct
from ._field import as_field, open_fields
from ._file import milliseconds, shown
from ._indices import checked_numbers, index_vector, numbers_of
from ._sizes import size_or_default
from ._tensor import Tensor, is_bool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ._documents import Entry
    from ._subset import Subset
    from ._types import Framework


class Dataset:
    """Samples by index, as dicts, for a Loader or for torch.utils.data.DataLoader.

    fields maps each name to a Field, or to the source of one. A pickle holds the paths and not
    the data, so workers can be forked or spawned; unpickling fails if a file has changed.
    A subclass can transform samples in __getitem__, or a batch of them in __getitems__.
    timeout is as for open(), for each path or pattern. lt_dataset_new(3) explains the sizes.
    """

    __module__ = "lazytensor"

    _epoch_and_seed = 0, 0

    _sample_form: tuple[tuple[Entry, ...], list[str]] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        """Keeps __getitem__ and __getitems__ in agreement, whichever a subclass defines."""
        super().__init_subclass__(**options)
        below = cls.__mro__[: cls.__mro__.index(Dataset)]
        reader, by_sample, batched = Dataset._read, False, True
        for names in map(vars, reversed(below)):
            if "__getitem__" in names:
                by_sample, batched = True, "__getitems__" in names
            elif "__getitems__" in names:
                reader, batched = reader if by_sample else names["__getitems__"], True
        cls._reader = reader
        if not batched:
            cls.__getitems__ = Dataset._one_by_one  # type: ignore[method-assign]

    def __init__(
        self,
        fields: Mapping[str, Any],
        framework: Framework = "numpy",
        *,
        verify: bool = True,
        timeout: float | None = None,
        copy_bytes: int | str = 0,
        cache_bytes: int | str = 0,
    ) -> None:
        if _arrow.is_from_datasets(fields):
            fields = _arrow.columns_of(fields)
        if not isinstance(fields, Mapping):
            raise TypeError(f"the fields are a dict of names, not {type(fields).__name__}")
        for key in fields:
            if not isinstance(key, str):
                raise TypeError(f"a field's name is a str, not {key!r}")
        copy_bytes = size_or_default(copy_bytes, "copy_bytes")
        cache_bytes = size_or_default(cache_bytes, "cache_bytes")
        opened = open_fields([*map(as_field, fields.values())], verify, milliseconds(timeout))
        self._fields = dict(zip(fields, opened, strict=True))
        self._framework, self._options = framework, (copy_bytes, cache_bytes)
        self._entries = distinct(
            entry
            for key, field in self._fields.items()
            for entry in field._documents.entries(key, field._ragged, field._padding["packed"])
            + field._crop.entries(key)
            + field._shapes_entries(key)
        )
        self._open()

    def _open(self) -> None:
        fields = tuple(field._arguments(key) for key, field in self._fields.items())
        self._native = _native.dataset(fields, *self._options)
        self._context = current()

    @property
    def paths(self) -> dict[str, list[str]]:
        """For each field, the files that hold its rows, in their order."""
        return {
            key: [*map(shown, self._native.paths(key))] if field._on_demand else field.paths
            for key, field in self._fields.items()
        }

    def split(self, sizes: Iterable[float], shuffle: bool = True, seed: int = 0) -> list[Subset]:
        """Subsets with each sample once between them. sizes add up to 1, or to the length."""
        from ._subset import split

        return split(self, sizes, shuffle, seed)

    def set_epoch(self, epoch: int, seed: int | None = None) -> None:
        """Indexing then gives the crops and the jitter that a Loader has with these two."""
        seed = self._epoch_and_seed[1] if seed is None else seed
        self._epoch_and_seed = operator.index(epoch), operator.index(seed)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if type(index) is not int and is_bool(index):
            raise TypeError("a sample's index is an integer, not a bool")
        return self._reader([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        """Many samples in one read, by index or by a mask. DataLoader gets its batches this way."""
        return self._read(indices)

    def _one_by_one(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        return [self[index] for index in numbers_of(indices, len(self))]

    def _find_sample_form(self) -> tuple[tuple[Entry, ...], list[str]]:
        """What a read asks the loader for, and the keys of a sample."""
        entries = distinct(
            entry
            for key, field in self._fields.items()
            for entry in field._documents.sample_entries(key, field._ragged)
            + field._crop.entries(key)
            + field._shapes_entries(key)
        )
        keys = [key for key, _, part in entries if part not in (LENGTHS, SHAPES)]
        self._sample_form = entries, keys
        return entries, keys

    def _read(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        if not (wanted := checked_numbers(indices, len(self._native))):
            return []
        vector = index_vector(wanted)
        # JAX would compile a program to cut a batch into samples, so numpy does that.
        is_jax = self._framework == "jax"
        converter = _frameworks.converter("numpy" if is_jax else self._framework)
        entries, keys = self._sample_form or self._find_sample_form()
        arguments = self._native, entries, converter, len(wanted), vector, 1
        epoch, seed = epoch_of.get() or self._epoch_and_seed
        batch = next(_native.loader(*arguments, epoch=epoch, seed=seed))
        if converter is None:
            batch = {key: Tensor(handle) for key, handle in batch.items()}
        columns = [self._samples(batch, key) for key in keys]
        if is_jax:
            from ._jax import from_numpy

            named = zip(columns, keys, strict=True)
            columns = [from_numpy(samples, [key] * len(samples)) for samples, key in named]
        return [dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=True)]

    # What __getitem__ reads by: the __getitems__ that lies beneath any subclass's __getitem__.
    _reader: Callable[..., list[dict[str, Any]]] = _read

    def _samples(self, batch: dict[str, Any], key: str) -> list[Any]:
        values, field = batch[key], self._fields.get(key)
        if field and field._stack and (shapes := batch.get(f"{key}_shapes")) is not None:
            rows = (shapes if self._framework else shapes.load()).tolist()
            return [values[(i, *map(slice, shape))] for i, shape in enumerate(rows)]
        if not field or not field._ragged:
            # An array's iterator ends by an exception, which costs more than one sample does.
            return [values[0]] if len(values) == 1 else list(values)
        lengths = batch[f"{key}_lengths"]
        samples, start, packed = [], 0, field._padding["packed"]
        for i, length in enumerate((lengths if self._framework else lengths.load()).tolist()):
            first = values.shape[1] - length if field._documents.options["pad_left"] else 0
            samples.append(
                values[start : start + length] if packed else values[i, first : first + length]
            )
            start += length
        return samples

    def __getstate__(self) -> dict[str, Any]:
        # A pattern could match other files by the time that it is unpickled.
        fields = {
            key: field._with_paths(self._native.paths(key)) if field._on_demand else field
            for key, field in self._fields.items()
        }
        return {**vars(self), "_fields": fields, "_native": None, "_context": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
