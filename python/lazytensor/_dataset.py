# SPDX-License-Identifier: MIT
"""Datasets: named fields with the same number of samples."""

from __future__ import annotations

import operator
from collections.abc import Mapping

from . import _arrow, _frameworks, _native
from ._context import current
from ._crops import epoch_of
from ._documents import FIRST_ROW, LENGTHS, SHAPES, distinct
from ._field import as_field, open_fields
from ._file import milliseconds, shown
from ._indices import checked_numbers, int64s, numbers_of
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

    # Made on first use, which imports the framework. The second is for a sample that needs no more
    # than the extension does.
    _batch_lookup: tuple[_native.Lookup, list[str]] | None = None
    _sample_lookup: _native.Lookup | None = None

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
        self._batch_lookup = self._sample_lookup = None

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
        if (lookup := self._sample_lookup) and (sample := lookup.sample(index)):
            return sample
        if type(index) is not int and is_bool(index):
            raise TypeError("a sample's index is an integer, not a bool")
        return self._reader([index])[0]

    def __getitems__(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        """Many samples in one read, by index or by a mask. DataLoader gets its batches this way."""
        return self._read(indices)

    def _one_by_one(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        return [self[index] for index in numbers_of(indices, len(self))]

    def _sample_entries(self) -> tuple[Entry, ...]:
        """What a read asks for. All but the lengths and shapes are keys of a sample."""
        return distinct(
            entry
            for key, field in self._fields.items()
            for entry in field._documents.sample_entries(key, field._ragged)
            + field._crop.entries(key)
            + field._shapes_entries(key)
        )

    def _lookup_in(self, native: _native.Dataset) -> _native.Lookup | None:
        """For single samples of this or of a subset, unless they need an epoch, or Python."""
        if self._framework not in ("numpy", "torch") or type(self)._reader is not Dataset._read:
            return None
        for field in self._fields.values():
            moves = field._documents.options["jitter"] or field._crop.arguments[0]
            if moves or field._stack or (field._padding["pad_multiple"] or 1) > 1:
                return None
        packed = {key for key, it in self._fields.items() if it._ragged and it._padding["packed"]}
        entries = tuple(
            (key, name, part if name in packed else part | FIRST_ROW)
            for key, name, part in self._sample_entries()
            if part != LENGTHS
        )
        return _native.lookup(native, entries, _frameworks.converter(self._framework))

    def _make_lookups(self) -> tuple[_native.Lookup, list[str]]:
        # JAX would compile a program to cut a batch into samples, so numpy does that.
        converter = _frameworks.converter("numpy" if self._framework == "jax" else self._framework)
        entries = self._sample_entries()
        keys = [key for key, _, part in entries if part not in (LENGTHS, SHAPES)]
        self._batch_lookup = _native.lookup(self._native, entries, converter), keys
        self._sample_lookup = self._lookup_in(self._native)
        return self._batch_lookup

    def _read(self, indices: Iterable[int]) -> list[dict[str, Any]]:
        if not (wanted := checked_numbers(indices, len(self._native))):
            return []
        lookup, keys = self._batch_lookup or self._make_lookups()
        batch = lookup.batch(int64s(wanted), *(epoch_of.get() or self._epoch_and_seed))
        if self._framework is None:
            batch = {key: Tensor(handle) for key, handle in batch.items()}
        columns = [self._samples(batch, key) for key in keys]
        if self._framework == "jax":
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
        handles = "_native", "_context", "_batch_lookup", "_sample_lookup"
        return {**vars(self), "_fields": fields, **dict.fromkeys(handles)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._open()
