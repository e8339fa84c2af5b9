# SPDX-License-Identifier: MIT
"""Datasets: named fields with the same number of samples."""

from __future__ import annotations

import operator
import os
from collections.abc import Mapping

from . import _arrow, _frameworks, _native
from ._borrow import borrow, is_tensor
from ._context import current
from ._crops import Crop, epoch_of
from ._documents import LENGTHS, SHAPES, Documents, distinct
from ._file import absolute, is_relative, milliseconds, shown
from ._parts import located, only_paths, parts_of
from ._sizes import size_or_default
from ._tensor import Tensor, changed, is_bool

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any, Literal

    from ._documents import Entry
    from ._subset import Subset
    from ._types import Framework, Path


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


def index_vector(indices: Any) -> _native.Tensor:
    if is_tensor(indices):
        return on_host(indices, "indices")
    import array

    if not isinstance(indices, list | tuple | range):
        indices = list(indices)
    if is_mask(indices):
        return _native.wrap(bytes(map(bool, indices)), "BOOL")
    return _native.wrap(array.array("q", indices), "I64")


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


def open_shard(path: str, name: str | None, verify: bool, fingerprint: int) -> Tensor:
    handle, *others = _native.open_tensors(os.fsencode(path), name, verify, 0)
    if others or handle.origin != (path, fingerprint):
        raise changed(path)
    return Tensor(handle, (open_shard, (path, name, verify, fingerprint)), verify)


class Field:
    """One field of a dataset, where a path or a tensor alone does not say enough.

    source is a path, a shell pattern, a tensor, or a list of those, joined along their first
    dimension; or a list of numbers. Any iterable, or a pandas Series, serves as a list.
    name picks the tensor in each file. A sample is a row; or window rows, every stride;
    or the rows between two offsets, which are a source too, or a Field to give them a name.
    Those are cut at max_length, and padded with pad to a pad_multiple, or packed end to end.
    A pattern's files come by number, 2 before 10, and ordered says that other fields follow that.
    unpaired says that they are not pairs with the files of a field that has as many.
    Values are delivered as x * scale + shift, in dtype. One that does not fit is an error, unless
    saturate is True. lt_dataset_new(3) has the details.

    With stack, each file or tensor is one sample, and a file is opened only when a batch needs it.
    Samples are padded with pad at the end of any dimension, and NAME_shapes has their own shapes.
    lazytensor-samples(7) has the details.

    Windows run over documents, which offsets bound or end_token ends; with whole, each has only
    whole ones. positions, labels, mask and cu_seqlens add NAME_positions and so on to a batch, or
    with keys="transformers" the arguments of its models. row_offset starts each sample later, for
    targets, and jitter moves all windows in each epoch. lt_batch_extra(3) has the details.

    A tuple as the window makes each file a volume, and each sample a crop of its last dimensions;
    None takes all of one. The seed and the epoch place the crops, or a tuple as the stride does.
    crops is how many each volume gives in an epoch, and origins adds NAME_origins to a batch.
    lt_batch_origins(3) has the details.
    """

    __module__ = "lazytensor"

    _stack, _on_demand, _verify = False, False, True

    def __init__(
        self,
        source: Any,
        name: str | None = None,
        *,
        stack: bool = False,
        dtype: Any = None,
        scale: Any = None,
        shift: Any = None,
        window: int | Sequence[int | None] = 0,
        stride: int | Sequence[int | None] = 0,
        crops: int | None = None,
        origins: bool = False,
        offsets: Any = None,
        max_length: int = 0,
        pad: float | None = None,
        pad_multiple: int = 0,
        packed: bool = False,
        unpaired: bool = False,
        ordered: bool = False,
        saturate: bool = False,
        end_token: int | None = None,
        whole: bool = False,
        sliced: bool = False,
        pad_left: bool = False,
        row_offset: int = 0,
        jitter: bool = False,
        positions: bool = False,
        labels: bool = False,
        mask: bool = False,
        cu_seqlens: bool = False,
        keys: Literal["transformers"] | None = None,
    ) -> None:
        if _arrow.is_from_datasets(source):
            source = _arrow.paths_in(source) if stack else _arrow.column_of(source, name)
        self._parts, self._stack = parts_of(source, stack)
        # Then it stays paths, which the library opens as batches need them.
        self._on_demand = self._stack and offsets is None and only_paths(self._parts)
        if self._on_demand:
            self._parts = [p if type(p) is str else os.fsdecode(p) for p in self._parts]
        self._name, self._folder = name, None
        if any(not is_tensor(part) and is_relative(os.fsdecode(part)) for part in self._parts):
            self._folder = absolute("")
        self._offsets = None if offsets is None else as_field(offsets)
        self._crop = Crop(window, stride, crops, origins)
        self._sizes = *self._crop.in_rows, max_length, pad_multiple
        self._numbers = pad, scale, shift
        self._rest = _frameworks.dtype_name(dtype), packed, unpaired, ordered, saturate
        self._padding: dict[str, Any] = {"pad": pad, "pad_multiple": pad_multiple, "packed": packed}
        self._documents = Documents(
            end_token=end_token,
            whole=whole,
            sliced=sliced,
            pad_left=pad_left,
            row_offset=row_offset,
            jitter=jitter,
            positions=positions,
            labels=labels,
            mask=mask,
            cu_seqlens=cu_seqlens,
            keys=keys,
        )

    @property
    def _ragged(self) -> bool:
        """Whether its samples vary in length. It must have been opened."""
        if self._stack:
            return False
        return bool(self._offsets or _arrow.has_lists(self._parts)) and not self._sizes[0]

    def _shapes_entries(self, key: str) -> list[Entry]:
        return [(f"{key}_shapes", key, SHAPES)] if self._stack else []

    @property
    def paths(self) -> list[str]:
        """The files that hold its rows, in their order. This opens them, or the first."""
        if self._on_demand:
            return Dataset({"": self}).paths[""]
        (opened,) = open_fields([self], False, 0)
        tensors = [part for part in opened._parts if isinstance(part, Tensor)]
        return [origin[0] for tensor in tensors if (origin := tensor._handle.origin)]

    def _open(self, path: Path, verify: bool, timeout_ms: int) -> list[Tensor]:
        pattern = os.fsdecode(path)
        folder = self._folder if is_relative(pattern) else ""
        if folder and folder != absolute(""):
            (pattern,), folder = located([pattern], folder), ""
        shards = []
        for handle in _native.open_tensors(os.fsencode(pattern), self._name, verify, timeout_ms):
            assert handle.origin
            match, fingerprint = handle.origin
            arguments = f"{folder}{match}", self._name, verify, fingerprint
            shards.append(Tensor(handle, (open_shard, arguments), verify))
        return shards

    def _names(self) -> list[bytes]:
        if self._on_demand:
            return [os.fsencode(path) for path in self._parts if "://" in path]
        own = [os.fsencode(part) for part in self._parts if not is_tensor(part)]
        return own + (self._offsets._names() if self._offsets else [])

    def _opened(self, verify: bool, timeout_ms: int, pinned: dict[bytes, bytes]) -> Field:
        """A copy with tensors in place of paths, and so with the same files for good."""
        field = object.__new__(Field)
        vars(field).update(vars(self), _parts=[], _verify=verify)
        if self._on_demand:
            field._parts = [
                os.fsdecode(pinned[os.fsencode(p)]) if "://" in p else p for p in self._parts
            ]
            return field
        for part in self._parts:
            field._parts += (
                [part]
                if is_tensor(part)
                else self._open(pinned[os.fsencode(part)], verify, timeout_ms)
            )
        field._offsets = self._offsets and self._offsets._opened(verify, timeout_ms, pinned)
        return field

    def _shards(self, key: str) -> tuple[_native.Tensor, ...]:
        return () if self._on_demand else tuple(on_host(part, key) for part in self._parts)

    def _stack_argument(self) -> tuple[object, ...] | None:
        if not self._on_demand:
            return () if self._stack else None
        paths = located(self._parts, self._folder)
        return tuple(map(os.fsencode, paths)), self._name, self._verify

    def _with_paths(self, paths: list[str]) -> Field:
        field = object.__new__(Field)
        vars(field).update(vars(self), _parts=paths)
        return field

    def _arguments(self, key: str) -> tuple[object, ...]:
        """Of a field that has been opened."""
        offsets = self._offsets._shards(key) if self._offsets else ()
        numbers = [number_argument(number, key) for number in self._numbers]
        rest = *self._rest, self._documents.arguments(), self._crop.arguments
        return (
            key,
            self._shards(key),
            offsets,
            *self._sizes,
            *numbers,
            *rest,
            self._stack_argument(),
        )

    def __getstate__(self) -> dict[str, Any]:
        from ._mapped import Mappings, for_pickle

        mappings = Mappings()
        parts = [for_pickle(p, mappings) if is_tensor(p) else shown(p) for p in self._parts]
        return {**vars(self), "_parts": parts}


def as_field(source: Any) -> Field:
    return source if isinstance(source, Field) else Field(source)


def open_fields(fields: list[Field], verify: bool, timeout_ms: int) -> list[Field]:
    """All their names of the Hub are first put at one commit, as a branch can move meanwhile."""
    names = tuple(name for field in fields for name in field._names())
    pinned = dict(zip(names, _native.pin_paths(names, timeout_ms), strict=True))
    return [field._opened(verify, timeout_ms, pinned) for field in fields]


def number_argument(value: Any, key: str) -> object:
    if isinstance(value, list | tuple):
        import numpy as np

        value = np.array(value, np.float64)
    return on_host(value, key) if is_tensor(value) else value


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
