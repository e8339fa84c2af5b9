# SPDX-License-Identifier: MIT
"""Columns of a datasets.Dataset, which is Arrow files, edits that it replays, and an index map."""

from __future__ import annotations

import sys

from . import _native
from ._file import File
from ._tensor import Tensor, changed

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_from_datasets(source: Any) -> bool:
    """By its class, so that datasets is never imported for the question."""
    return "datasets" in sys.modules and any(
        kind.__module__.partition(".")[0] == "datasets" for kind in type(source).__mro__
    )


def check(dataset: Any) -> None:
    import datasets

    if not isinstance(dataset, datasets.Dataset):
        raise TypeError(
            f"a {type(dataset).__name__} of datasets is not one table; give a datasets.Dataset, "
            'such as the split ds["train"], or a column of one'
        )
    if dataset.format["type"] == "custom":
        raise TypeError(
            "this datasets.Dataset has a transform, which is not in its files; apply it with "
            "map(), or leave it out by with_format(None)"
        )


def stored_place(block: Any, name: str) -> tuple[str, int] | None:
    """The name of a column in a block's file, and its first row; None if an edit may change it."""
    import pyarrow as pa

    if not hasattr(block, "replays"):
        return None
    with pa.memory_map(block.path) as file:
        schema = pa.ipc.open_stream(file).schema
    # One row, in which each column holds its own stored name, goes through the same edits.
    names, start = pa.table({stored: [stored] for stored in schema.names}), 0
    for edit, arguments, options in block.replays:
        if edit == "slice":
            start += arguments[0]
        elif edit in ("drop", "select", "rename_columns", "remove_column"):
            names = getattr(names, edit)(*arguments, **options)
        elif edit == "cast" and arguments:
            types = zip(names.columns, arguments[0].types, strict=True)
            kept = [
                column if column[0].is_valid and schema.field(str(column[0])).type == to else [None]
                for column, to in types
            ]
            names = pa.table(kept, names.column_names)
        elif edit not in ("replace_schema_metadata", "combine_chunks"):
            return None
    stored = names[name][0].as_py()
    return None if stored is None else (stored, start)


def copied(column: Any, name: str) -> File:
    """A column that is in no file as it is now, as an Arrow file in memory."""
    import pyarrow as pa

    table, sink = pa.table({name: column}), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return File("<datasets.Dataset>", _data=memoryview(sink.getvalue()), _nulls=True)


def has_lists(parts: list[Any]) -> bool:
    """The library refuses shards of which only some are lists, so the first one tells."""
    first = parts[0] if parts else None
    return isinstance(first, Tensor) and first._handle.list_count is not None


def row_count(tensor: Tensor) -> int:
    lists = tensor._handle.list_count
    return len(tensor) if lists is None else lists


def select(parts: list[Tensor], rows: Any) -> Tensor:
    handle = _native.select(tuple(part._handle for part in parts), rows)
    return Tensor(handle, (select, (parts, rows)))


def null_rows(array: Any) -> Any:
    """A mask of the rows that are null, or have one at any depth."""
    import numpy as np

    mask = array.is_null().to_numpy(zero_copy_only=False)
    if hasattr(array, "value_lengths") and has_null(values := array.flatten()):
        ends = np.cumsum(array.value_lengths().fill_null(0).to_numpy())
        mask[np.searchsorted(ends, np.flatnonzero(null_rows(values)), "right")] = True
    return mask


def has_null(array: Any) -> bool:
    return bool(array.null_count) or (hasattr(array, "value_lengths") and has_null(array.flatten()))


def nulls_in(column: Any) -> Any:
    """The numbers of a column's rows that have a null."""
    import numpy as np

    found, start = [np.zeros(0, np.int64)], 0
    for chunk in column.chunks:
        if has_null(array := getattr(chunk, "storage", chunk)):
            found.append(start + np.flatnonzero(null_rows(array)))
        start += len(chunk)
    return np.concatenate(found)


def refuse_nulls(dataset: Any, name: str, rows: Any) -> None:
    """rows are those of the table that the dataset has, or None. A null in others does no harm."""
    import numpy as np

    nulls = nulls_in(dataset.data.column(name))
    if len(nulls) and rows is not None:
        nulls = np.flatnonzero(np.isin(rows, nulls))
    if len(nulls):
        raise ValueError(
            f"column {name!r}: row {nulls[0]} of the dataset has a null, which a tensor "
            "cannot hold; fill the nulls in or filter them out"
        )


def open_block(block: Any, name: str, files: dict[str, File]) -> tuple[Tensor, int]:
    """The column that has a block's rows, and where they start in it. Nulls are read as values."""
    place = stored_place(block, name)
    if not place:
        return copied(block.column(name), name)[name], 0
    if block.path not in files:
        files[block.path] = File(block.path, _nulls=True)
    tensor, start = files[block.path][place[0]], place[1]
    if start + len(block) > row_count(tensor) or not is_same_data(block, name, tensor, start):
        raise changed(block.path)
    return tensor, start


def is_same_data(block: Any, name: str, tensor: Tensor, start: int) -> bool:
    """datasets has mapped the file, and the path may lead to a newer one by now."""
    import numpy as np

    rows = [0, len(block) // 2, len(block) - 1] if len(block) else []
    rows = [row for row in rows if not len(nulls_in(block.column(name).slice(row, 1)))]
    ours = select([tensor], np.array(rows, np.int64) + start).load()
    theirs = [np.array(block.column(name)[row].as_py(), ours.dtype).ravel() for row in rows]
    return not rows or np.array_equal(ours.ravel(), np.concatenate(theirs), equal_nan=True)


def column_of(dataset: Any, name: str | None, files: dict[str, File] | None = None) -> Tensor:
    """One lazy tensor with the rows that the dataset has, in its order."""
    import numpy as np

    if hasattr(dataset, "column_name"):
        dataset, name = dataset.source, dataset.column_name
    check(dataset)
    if name is None and dataset.num_columns == 1:
        (name,) = dataset.column_names
    if name is None or name not in dataset.column_names:
        raise KeyError(f"name one of the dataset's columns {dataset.column_names}, not {name!r}")
    grid = getattr(dataset.data, "blocks", [[dataset.data]])
    blocks = [next(block for block in row if name in block.column_names) for row in grid]
    files = {} if files is None else files
    indices = dataset._indices
    rows = None if indices is None else indices.column(0).to_numpy().astype(np.int64)
    refuse_nulls(dataset, name, rows)
    opened = [open_block(block, name, files) for block in blocks]
    parts = [tensor for tensor, _ in opened]
    counts = np.array([row_count(part) for part in parts])
    lengths = np.array([len(block) for block in blocks])
    if rows is None:
        if len(parts) == 1 and counts[0] == lengths[0]:
            return parts[0]
        rows = np.arange(lengths.sum())
    # From the rows of the table to those of the whole files, which can have more.
    shifts = np.cumsum(counts) - counts + [start for _, start in opened]
    shifts -= np.cumsum(lengths) - lengths
    rows += shifts[np.searchsorted(np.cumsum(lengths), rows, "right")]
    return select(parts, rows)


def paths_in(column: Any) -> list[str]:
    """For a stacked field, to which a column of numbers would be a single sample."""
    if not hasattr(column, "column_name") or (len(column) and not isinstance(column[0], str)):
        raise TypeError(
            'stack=True takes a column of paths, such as ds["path"]; the rows of a column of '
            "numbers or lists are samples without it"
        )
    return list(column)


def columns_of(dataset: Any) -> dict[str, Tensor]:
    """Each column of numbers that the dataset's format keeps."""
    check(dataset)
    files: dict[str, File] = {}
    return {
        name: column_of(dataset, name, files)
        for name in dataset.format["columns"]
        if name in copied(dataset.data.column(name).slice(0, 0), name)
    }
