"""Arrow files, against pyarrow."""

import io
import os
import pickle
import random
import re
import struct
import subprocess
from decimal import Decimal
from functools import partial
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.conftest import BUILD
from lazytensor import Dataset, Field, Loader
from lazytensor._arrow import select

pa = pytest.importorskip("pyarrow")

FORMS = {"stream": pa.ipc.new_stream, "file": pa.ipc.new_file}
NUMBERS = [
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "float32",
    "float64",
    "bool",
]


def write(table, path="t.arrow", form="stream", rows=None, **options):
    with FORMS[form](path, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=rows)
    return path


def lists(rng, rows, dtype="int32", large=False, longest=9):
    offsets = np.cumsum([0, *rng.integers(0, longest, rows)])
    values = rng.integers(0, 2 if dtype == "bool" else 100, offsets[-1]).astype(dtype)
    return (pa.LargeListArray if large else pa.ListArray).from_arrays(offsets, values)


def others(rows):
    """A column of each type that is skipped, as each has its own number of buffers."""
    numbers, text = pa.array(range(rows)), [f"a text of some length, {i}" for i in range(rows)]
    kinds = pa.array([i % 2 for i in range(rows)], pa.int8())
    return [
        pa.nulls(rows),
        *(pa.array(text, kind) for kind in (pa.string(), pa.large_string(), pa.string_view())),
        pa.array([b"ab"] * rows, pa.binary(2)),
        pa.array([Decimal(1)] * rows),
        numbers.cast(pa.timestamp("s")),
        numbers.cast(pa.duration("s")),
        pa.array(text).dictionary_encode(),
        pa.array([[t] for t in text], pa.list_(pa.string_view())),
        pa.array([[[1], []]] * rows),
        pa.array([[1, 2]] * rows, pa.list_view(pa.int8())),
        pa.array([{"a": 1, "b": [t]} for t in text]),
        pa.array([[("k", 1)]] * rows, pa.map_(pa.string(), pa.int8())),
        pa.UnionArray.from_sparse(kinds, [numbers, pa.array(text)]),
        pa.UnionArray.from_dense(kinds, numbers.cast(pa.int32()), [numbers, pa.array(text)]),
        pa.RunEndEncodedArray.from_arrays([rows], [1.5]),
    ]


def flat(column):
    array, shape = column.combine_chunks(), [-1]
    while pa.types.is_nested(array.type):
        shape += [array.type.list_size] if pa.types.is_fixed_size_list(array.type) else []
        array = array.flatten()
    return array.to_numpy(zero_copy_only=False).reshape(shape)


def assert_same(ours, theirs):
    np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("seed", range(6))
def test_columns_among_others_that_are_skipped(form, seed):
    rng, rows = np.random.default_rng(seed), 150
    columns = {f"skipped{i}": column for i, column in enumerate(others(rows))}
    for dtype in NUMBERS:
        values = pa.array(rng.integers(0, 2 if dtype == "bool" else 100, rows * 6).astype(dtype))
        pairs = pa.FixedSizeListArray.from_arrays(values, 2)
        columns[dtype] = values[:rows]
        columns[f"fixed_{dtype}"] = pa.FixedSizeListArray.from_arrays(pairs, 3)
        columns[f"list_{dtype}"] = lists(rng, rows, dtype, large=seed % 2)
        offsets = np.sort(rng.integers(0, len(pairs), rows + 1))
        columns[f"list_pairs_{dtype}"] = pa.ListArray.from_arrays(offsets, pairs)
    names = random.Random(seed).sample(list(columns), len(columns))
    table = pa.table({name: columns[name] for name in names}).slice(seed, 140)
    file = lazytensor.open(write(table, form=form, rows=[None, 1, 7, 64, 2, 139][seed]))
    assert file.format == "arrow"
    expected = {name: flat(table[name]) for name in names if "skipped" not in name}
    for name in [name for name in expected if name.startswith("list")]:
        expected[f"{name}.offsets"] = np.cumsum([0, *map(len, table[name].to_pylist())])
    assert set(file) == set(expected)
    for name, array in lazytensor.load("t.arrow").items():
        assert_same(array, expected[name])
        assert_same(file[name][3::5].load(), expected[name][3::5])
    fields = {name: file[name] for name in names if "skipped" not in name}
    stored = table.select(list(fields)).to_pydict()
    for batch in Loader(fields, 33, shuffle=True, index_key="i"):
        for name in fields:
            lengths = batch.get(f"{name}_lengths", [None] * 33)
            got = [row[:n] if n is not None else row for row, n in zip(batch[name], lengths)]  # noqa: B905
            assert [row.tolist() for row in got] == [stored[name][i] for i in batch["i"]]


def test_version_4_gives_unions_another_buffer():
    table = pa.table({"u": others(5)[-2], "x": range(5)})
    path = write(table, metadata_version=pa.ipc.MetadataVersion.V4)
    assert lazytensor.load(path)["x"].tolist() == [0, 1, 2, 3, 4]


def patched(old, new, path="t.arrow"):
    data = Path(path).read_bytes()
    assert data.count(old) == 1
    Path(path).write_bytes(data.replace(old, new))
    return path


def three_lists(*offsets):
    write(pa.table({"x": pa.array([[10, 11, 12], [13, 14], [15, 16, 17]], pa.list_(pa.int16()))}))
    return patched(struct.pack("<4i", 0, 3, 5, 8), struct.pack("<4i", *offsets))


def test_offsets_need_not_cover_all_the_values():
    dataset = Dataset({"x": Field(three_lists(2, 3, 5, 7), "x")})
    assert [dataset[i]["x"].tolist() for i in range(3)] == [[12], [13, 14], [15, 16]]


@pytest.mark.parametrize(
    "offsets", [(0, 3, 5, 9), (-1, 3, 5, 8), (6, 3, 5, 4), (0, 9, 5, 8), (0, 6, 5, 8), (2, 1, 5, 8)]
)
def test_bad_offsets_are_refused(offsets):
    with pytest.raises(ValueError, match=r"t\.arrow.*corrupt"):
        list(Loader({"x": Field(three_lists(*offsets), "x")}, 3))


@pytest.mark.parametrize("kind", ["number", "list", "element", "fixed", "pair"])
def test_a_null_names_its_row(kind):
    good, bad, dtype = {
        "number": (1, None, pa.int8()),
        "list": ([1], None, pa.list_(pa.int8())),
        "element": ([1, 2, 3], [None, 1], pa.large_list(pa.int8())),
        "fixed": ([1, 2], [1, None], pa.list_(pa.int8(), 2)),
        "pair": ([[1, 2]], [[1, 2], [3, None]], pa.list_(pa.list_(pa.int8(), 2))),
    }[kind]
    column = pa.array([bad if row in (137, 180) else good for row in range(200)], dtype)
    path = write(pa.table({"x": column, "y": range(200)}), rows=50)
    with pytest.raises(Exception, match=r"t\.arrow: tensor 'x': row 137 has a null"):
        Dataset({"x": Field(path, "x")})
    assert lazytensor.open(path)["y"].load().tolist() == list(range(200))


def test_a_skipped_column_is_named_with_its_type():
    with pytest.raises(Exception, match=r"no tensor is named 'text'.*skipped: text \(strings\)"):
        Dataset({"x": Field(write(pa.table({"text": ["a"], "x": [1]})), "text")})


@pytest.mark.parametrize(("codec", "name"), [("lz4", "LZ4"), ("zstd", "zstd")])
def test_compressed_buffers_are_refused_by_name(codec, name):
    with pytest.raises(Exception, match=f"t.arrow.*compressed by {name}.*uncompressed"):
        lazytensor.open(write(pa.table({"x": range(9)}), form="file", compression=codec))


@pytest.mark.parametrize("form", FORMS)
def test_no_rows(form):
    table = pa.table({"x": pa.array([], pa.list_(pa.int8())), "b": pa.array([], pa.bool_())})
    loaded = lazytensor.load(write(table, form=form))
    assert {k: v.tolist() for k, v in loaded.items()} == {"x": [], "x.offsets": [0], "b": []}


@pytest.mark.parametrize("form", FORMS)
def test_a_cut_file_is_refused_or_on_request_has_what_pyarrow_reads(form):
    data = Path(write(pa.table({"x": range(6)}), form=form, rows=2)).read_bytes()
    opened = 0
    for size in range(len(data)):
        Path("cut.arrow").write_bytes(data[:size])
        for call in (
            lambda: lazytensor.open("cut.arrow"),
            partial(lazytensor.open_bytes, data[:size]),
        ):
            with pytest.raises((ValueError, OSError)):
                call()
        try:
            ours = lazytensor.open("cut.arrow", verify=False)["x"].load().tolist()
        except (ValueError, OSError):
            continue
        assert ours == pa.ipc.open_stream(io.BytesIO(data[:size])).read_all()["x"].to_pylist()
        opened += 1
    assert opened == (4 if form == "stream" else 0)


def test_streams_laid_end_to_end_are_refused():
    data = Path(write(pa.table({"x": range(6)}))).read_bytes()
    with pytest.raises(Exception, match="end to end"):
        lazytensor.open_bytes(data + data)


def evict(path):
    fd = os.open(path, os.O_RDONLY)
    os.fsync(fd)
    os.posix_fadvise(fd, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(fd)


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
@pytest.mark.parametrize("how", ["warm", "cold", "sum", "pack", "no map"])
def test_windows_run_through_record_batches_and_files(how, shuffle):
    rng = np.random.default_rng(0)
    tables = [pa.table({"x": lists(rng, 700, longest=300)}) for _ in range(3)]
    for i, table in enumerate(tables):
        path = write(table, f"part-{i}.arrow", rows=9)
        if how in ("sum", "pack"):
            paths = [path, f"{path}.ltz"] if how == "pack" else [path]
            subprocess.run([BUILD / "tensor-inspect", how, *paths], check=True, capture_output=True)
    pattern = "part-*.ltz" if how == "pack" else "part-*.arrow"
    column = pa.concat_tables(tables)["x"]
    windows = Dataset({"x": Field(pattern, "x", window=1000, dtype="i64")})
    rows = Dataset({"x": Field(pattern, "x", packed=True)})
    tokens = flat(column)[: len(windows) * 1000].reshape(-1, 1000).astype(np.int64)
    for dataset in (windows, pickle.loads(pickle.dumps(rows))):
        for i in range(3 * (how == "cold")):
            evict(f"part-{i}.arrow")
        for batch in Loader(dataset, 50, shuffle, index_key="i", mmap=how != "no map"):
            expected = tokens[batch["i"]] if dataset is windows else flat(column.take(batch["i"]))
            assert_same(batch["x"], expected)


def test_views_of_a_column_are_batched():
    values = np.arange(240, dtype=np.float32).reshape(40, 6)
    column = pa.FixedSizeListArray.from_arrays(values.ravel(), 6)
    tensor = lazytensor.open(write(pa.table({"x": column}), rows=7))["x"]
    for view in (
        lambda t: t[5:33],
        lambda t: t[::3],
        lambda t: t[:, 1:5:2],
        lambda t: t[:, 2],
        lambda t: t.reshape(-1, 4),
        lambda t: t.reshape(-1, 12),
    ):
        (batch,) = Loader({"x": view(tensor)}, 100)
        assert_same(batch["x"], view(values))


def test_rows_are_selected_from_any_plain_tensors():
    values = np.arange(3000, dtype=np.int16).reshape(1000, 3)
    np.save("a.npy", values)
    np.savez("a.npz", values)
    plain, rows = lazytensor.open("a.npy")["data"], np.array([7, 8, 1004, 0, 7])
    assert_same(select([plain, plain[500:]], rows).load(), np.r_[values, values[500:]][rows])
    column = lists(np.random.default_rng(0), 5000)
    tensor, rows = lazytensor.open(write(pa.table({"x": column}), rows=99))["x"], [4999, 3, 2000]
    twice = Dataset({"x": select([select([tensor], np.array(rows))], np.array([2, 0]))})
    assert [twice[i]["x"].tolist() for i in (0, 1)] == column.take([2000, 4999]).to_pylist()
    for parts, row, cause in (
        ([plain], 1000, "no row 1000 among 1000"),
        ([plain], -1, "no row -1"),
        ([plain, tensor], 0, "the shards disagree"),
        ([plain.T], 0, "stored plainly"),
        ([lazytensor.open("a.npz")["arr_0"]], 0, "stored plainly"),
    ):
        with pytest.raises(Exception, match=cause):
            select(parts, np.array([row]))


def test_a_file_that_changes_is_noticed():
    path = write(pa.table({"x": lists(np.random.default_rng(0), 100)}), rows=10)
    dataset = Dataset({"x": Field(path, "x")})
    dataset.__getitems__(range(100))
    os.truncate(path, 500)
    with pytest.raises(OSError, match=re.escape(path) + ".*truncated"):
        dataset.__getitems__(range(100))


def test_lists_are_not_joined_with_plain_values():
    fields = {"x": Field([write(pa.table({"x": [[1]]})), np.array([1])], "x")}
    with pytest.raises(ValueError, match="is a column of lists, but"):
        Dataset(fields)
