"""Folders and objects of Hugging Face's datasets, against what it gives for them."""

import json
import os
import pickle
import re
import shutil
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from lazytensor import Dataset, Field, Loader

os.environ["HF_DATASETS_OFFLINE"] = "1"
datasets = pytest.importorskip("datasets")
datasets.disable_progress_bars()


def corpus(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    ids = [rng.integers(1, 999, n).tolist() for n in rng.integers(0, 30, rows)]
    columns = {"text": map(str, ids), "input_ids": ids, "labels": ids, "n": range(rows)}
    return datasets.Dataset.from_dict({name: list(values) for name, values in columns.items()})


@pytest.fixture
def saved(monkeypatch):
    monkeypatch.setattr(datasets.config, "DEFAULT_MAX_BATCH_SIZE", 16)
    corpus().save_to_disk("ds", num_shards=3)
    return datasets.load_from_disk("ds")


def samples(dataset, key="x"):
    return [sample[key].tolist() for sample in dataset.__getitems__(range(len(dataset)))]


def test_a_stacked_field_takes_a_column_of_paths():
    for i in range(5):
        np.savez(f"{i}.npz", x=np.full(2, i), other=0)
    rows = {"path": [f"{i}.npz" for i in range(5)], "ids": [[i] for i in range(5)]}
    table = datasets.Dataset.from_dict(rows).select([3, 0, 4])
    dataset = Dataset({"x": Field(table["path"], "x", stack=True), "ids": table["ids"]})
    assert samples(dataset) == [[3, 3], [0, 0], [4, 4]]
    assert samples(dataset, "ids") == [[3], [0], [4]]
    for source in table, table["ids"]:
        with pytest.raises(TypeError, match="takes a column of paths"):
            Field(source, "ids", stack=True)


@pytest.mark.parametrize("path", ["ds", "ds/state.json", "ds/*.arrow"])
def test_a_folder_is_one_table(saved, path):
    dataset = Dataset({"x": Field(path, "input_ids"), "n": Field(path, "n")})
    for copy in (dataset, pickle.loads(pickle.dumps(dataset))):
        assert samples(copy) == list(saved["input_ids"])
        assert samples(copy, "n") == list(range(300))


EDITS = {
    "none": lambda d: d,
    "filter and shuffle": lambda d: d.filter(lambda row: row["n"] % 3).shuffle(seed=1),
    "a run": lambda d: d.select(range(70, 250)),
    "a run of a run, shuffled": lambda d: d.select(range(70, 250)).skip(11).shuffle(seed=2),
    "repeats": lambda d: d.select([299, 5, 5, 0]),
    "nothing": lambda d: d.filter(lambda row: False),
    "split": lambda d: d.train_test_split(0.3, seed=0)["test"],
    "map": lambda d: d.map(lambda row: {"input_ids": [7, *row["input_ids"]]}, writer_batch_size=9),
    "swapped names": lambda d: d.remove_columns("input_ids").rename_column("n", "input_ids"),
    "added": lambda d: d.remove_columns("input_ids").add_column("input_ids", [[3, 4]] * 300),
    "joined": lambda d: datasets.concatenate_datasets([d.skip(200), corpus(9, 1), d.take(5)]),
    "in memory": lambda d: corpus(50, 2).select(range(7, 40)).shuffle(seed=0),
    "a sliced table": lambda d: corpus(50, 2).select(range(7, 40)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_dataset_has_its_own_rows(saved, edit):
    theirs = EDITS[edit](saved)
    expected = list(theirs["input_ids"])
    for source in (Field(theirs, "input_ids"), theirs["input_ids"]):
        ours = Dataset({"x": source})
        assert samples(ours) == samples(pickle.loads(pickle.dumps(ours))) == expected
    tokens = [token for row in expected for token in np.ravel(row).tolist()]
    if tokens:
        windows = samples(Dataset({"x": Field(theirs, "input_ids", window=7)}))
        assert np.ravel(windows).tolist() == tokens[: len(tokens) // 7 * 7]


@pytest.mark.parametrize("edit", ["none", "filter and shuffle", "joined"])
def test_lists_are_the_documents_of_windows(saved, edit):
    theirs = EDITS[edit](saved)
    documents = list(theirs["input_ids"])
    field = Field("ds" if edit == "none" else theirs, "input_ids", window=16, positions=True)
    (batch,) = Loader({"x": field}, 10_000)
    pairs = [(token, i) for document in documents for i, token in enumerate(document)]
    expected = [[token, min(i, at % 16)] for at, (token, i) in enumerate(pairs)]
    got = np.stack([batch["x"].ravel(), batch["x_positions"].ravel()], 1).tolist()
    assert got == expected[: len(expected) // 16 * 16]
    (whole,) = Loader({"x": Field(theirs, "input_ids", window=32, whole=True, mask=True)}, 10_000)
    assert sorted(whole["x"][whole["x_mask"] == 1]) == sorted(token for token, _ in pairs)


def test_a_dataset_is_read_from_its_files(saved):
    edited = saved.rename_column("input_ids", "x").select(range(50, 290)).shuffle(seed=0)
    ours = Dataset({"x": Field(edited, "x")})
    os.utime("ds/data-00001-of-00003.arrow", (1, 1))
    with pytest.raises(OSError, match=r"data-00001-of-00003\.arrow.*changed"):
        samples(ours)


def test_a_newer_file_does_not_pass_for_the_one_that_was_mapped(saved):
    shutil.rmtree("ds")
    corpus(seed=1).save_to_disk("ds", num_shards=3)
    with pytest.raises(OSError, match="changed"):
        Field(saved, "input_ids")


def test_a_loader_takes_every_column_of_numbers(saved):
    batch = next(iter(Loader(saved.select([9, 2, 4]), 3)))
    assert set(batch) == {"input_ids", "input_ids_lengths", "labels", "labels_lengths", "n"}
    longest = max(len(saved[i]["labels"]) for i in (9, 2, 4))
    padded = [(saved[i]["labels"] + [-100] * longest)[:longest] for i in (9, 2, 4)]
    assert (batch["labels"].tolist(), batch["n"].tolist()) == (padded, [9, 2, 4])
    assert set(next(iter(Loader(saved.with_format("numpy", columns=["n"]))))) == {"n"}


def test_what_is_no_stored_table_is_refused(saved):
    for other in (saved.to_iterable_dataset(), datasets.DatasetDict(a=saved)):
        with pytest.raises(TypeError, match="not one table"):
            Loader(other)
    with pytest.raises(TypeError, match="has a transform"):
        Field(saved.with_transform(dict), "n")
    with pytest.raises(KeyError, match="name one of"):
        Field(saved)


def test_splits():
    datasets.DatasetDict(train=corpus(5), test=corpus(3)).save_to_disk("two")
    datasets.DatasetDict(train=corpus(4)).save_to_disk("one")
    with pytest.raises(ValueError, match=r"several splits.*\(train, test\)"):
        lazytensor.open("two")
    assert [len(lazytensor.open(p)["n"]) for p in ("two/train", "two/test", "one")] == [5, 3, 4]


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("kind", ["number", "list", "element", "fixed", "fixed element", "pairs"])
def test_only_a_null_in_a_dataset_s_own_rows_counts(kind, stored):
    number = datasets.Value("int32")
    pair = datasets.List(number, length=2)
    feature, good, bad = {
        "number": (number, lambda n: n, None),
        "list": (datasets.List(number), lambda n: [n] * (n % 3), None),
        "element": (datasets.List(number), lambda n: [n] * (n % 3), [None, 1]),
        "fixed": (pair, lambda n: [n, 1], None),
        "fixed element": (pair, lambda n: [n, 1], [1, None]),
        "pairs": (datasets.List(pair), lambda n: [[n, 1]] * (n % 3), [[1, 2], [3, None]]),
    }[kind]
    column = [bad if n in (0, 17, 25) else good(n) for n in range(40)]
    table = datasets.Dataset.from_dict({"x": column}, datasets.Features({"x": feature}))
    if stored:
        table.save_to_disk("ds", num_shards=2)
        table = datasets.load_from_disk("ds")
    for kept in table.filter(lambda row: row["x"] != bad), table.select(range(18, 25)):
        assert samples(pickle.loads(pickle.dumps(Dataset(kept)))) == list(kept["x"])
    for chosen, row in (table.select([24, 26, 25]), 2), (table.skip(1), 16):
        with pytest.raises(ValueError, match=f"'x': row {row} of the dataset has a null"):
            Dataset(chosen)


def test_a_null_is_named_by_its_row_in_the_folder():
    datasets.Dataset.from_dict({"x": [*range(25), None]}).save_to_disk("ds", num_shards=2)
    with pytest.raises(Exception, match=r"00001-of-00002\.arrow.*row 25 of the dataset has a null"):
        lazytensor.open("ds")["x"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("gone.arrow", "the shard gone.arrow is missing"),
        ("../other/data-00000-of-00001.arrow", "no file inside the folder"),
        ("data-00000-of-00003.arrow", "twice"),
        ("other.arrow", "other.arrow has other columns than"),
        ("cut.arrow", "cut.arrow: truncated"),
    ],
)
def test_a_bad_shard_is_named(saved, name, cause):
    saved.remove_columns("n").save_to_disk("other")
    shutil.copy("other/data-00000-of-00001.arrow", "ds/other.arrow")
    Path("ds/cut.arrow").write_bytes(Path("ds/data-00002-of-00003.arrow").read_bytes()[:-8])
    state = json.loads(Path("ds/state.json").read_text())
    state["_data_files"][2]["filename"] = name
    Path("ds/state.json").write_text(json.dumps(state))
    with pytest.raises((OSError, ValueError), match=cause):
        lazytensor.open("ds")


def test_parquet_is_named_with_the_line_that_converts_it(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    corpus(5).to_parquet("t.parquet")
    with pytest.raises(Exception, match="a Parquet file") as refusal:
        lazytensor.open("t.parquet")
    line = re.search(r"datasets\.Dataset.*\)", str(refusal.value))[0]
    eval(line, {"datasets": datasets, "PATH": "t.parquet", "FOLDER": "converted"})
    assert lazytensor.open("converted")["n"].load().tolist() == [0, 1, 2, 3, 4]
