# SPDX-License-Identifier: MIT
"""Fields: where the values of a dataset are, and how samples are cut from them."""

from __future__ import annotations

import os

from . import _arrow, _frameworks, _native
from ._borrow import is_tensor
from ._crops import Crop
from ._documents import SHAPES, Documents
from ._file import absolute, is_relative, shown
from ._indices import on_host
from ._parts import located, only_paths, parts_of
from ._tensor import Tensor, changed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Literal

    from ._documents import Entry
    from ._types import Path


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
            from ._dataset import Dataset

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
