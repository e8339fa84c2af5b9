"""Loader and Dataset."""

import itertools
import json
import pickle

import lazytensor
import numpy as np
import pytest
from arrays import as_numpy, noise, same
from lazytensor import Dataset, Field, Loader

X = noise("uint8", 103, 4, 3)
Y = np.arange(103)
TOKENS = np.arange(1, 21, dtype=np.uint16)
OFFSETS = np.array([0, 3, 3, 10, 20])


@pytest.fixture
def fields():
    for number, part in zip((1, 2, 10), np.split(X, [40, 41]), strict=True):
        np.save(f"x-{number}.npy", part)
    np.savez("y.npz", y=Y, other=X)
    return {"x": Field("x-*.npy", ordered=True), "y": lazytensor.open("y.npz")["y"]}


def labels(batches):
    return [int(y) for batch in batches for y in batch["y"]]


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
def test_each_iteration_is_an_epoch(fields, framework, shuffle):
    loader = Loader(fields, 10, shuffle, framework=framework, index_key="i")
    epochs = [list(loader) for _ in range(2)]
    for batches in epochs:
        assert len(batches) == len(loader) == 11
        assert sorted(labels(batches)) == list(Y)
        for batch in batches:
            assert type(batch["x"]).__module__ == framework
            same(batch, {"x": X[as_numpy(batch["y"])], "y": batch["i"], "i": batch["y"]})
    assert (labels(epochs[0]) == labels(epochs[1])) == (not shuffle)
    loader.set_epoch(1)
    assert labels(loader) == labels(epochs[1])
    assert loader.epoch == 2


def test_an_iterator_stays_ended_and_an_abandoned_epoch_is_over(fields):
    loader = Loader(fields, 10, True)
    batches = iter(loader)
    epochs = [labels(batches), labels(batches), labels(loader)]
    assert [len(epoch) for epoch in epochs] == [103, 0, 103]
    loader.set_epoch(0)
    next(iter(loader))
    assert labels(loader) == epochs[2]


@pytest.mark.parametrize(("tail", "steps", "count"), [("keep", 5, 103), ("drop", 4, 96)])
def test_ranks_share_an_epoch(fields, tail, steps, count):
    ranks = [list(Loader(fields, 8, True, rank=n, world_size=3, tail=tail)) for n in range(3)]
    assert [len(batches) for batches in ranks] == [steps] * 3
    seen = labels(itertools.chain(*ranks))
    assert len(seen) == len(set(seen)) == count


def test_padding_is_counted(fields):
    loader = Loader(fields, 50, tail="pad")
    assert [(len(batch["y"]), loader.padding) for batch in loader] == [(50, 0), (50, 0), (50, 47)]


def test_resuming_on_more_ranks(fields):
    seen = []
    for rank in range(2):
        loader = Loader(fields, 5, True, seed=9, rank=rank, world_size=2)
        loader.set_epoch(4)
        seen += labels(itertools.islice(loader, 3))
    state = json.loads(json.dumps(loader.state_dict()))
    for rank in range(3):
        loader = Loader(fields, 7, True, rank=rank, world_size=3)
        loader.load_state_dict(state)
        assert loader.epoch == 4
        loader.set_epoch(4)
        seen += labels(loader)
    assert sorted(seen) == list(Y)


def test_ranks_default_to_torchs(fields, torch, monkeypatch):
    answers = {"is_initialized": True, "get_rank": 2, "get_world_size": 3}
    want = labels(Loader(fields, 4, rank=2, world_size=3))
    for name, answer in answers.items():
        monkeypatch.setattr(torch.distributed, name, lambda answer=answer: answer)
    assert labels(Loader(fields, 4)) == want
    assert labels(Loader(fields, 4, world_size=1)) == list(Y)


def test_conversion_windows_and_chosen_samples(fields):
    scale = [0.5, 2, 3]
    x = Field(["x-1.npy", X[40:]], dtype=np.float32, scale=scale, shift=-1)
    batch = next(iter(Loader({"x": x, "y": Field("y.npz", "y")}, 3, indices=[70, 2, 70])))
    same(batch, {"x": X[[70, 2, 70]] * np.float32(scale) - 1, "y": Y[[70, 2, 70]]})
    windows = Loader({"t": Field(TOKENS, window=5, stride=4, dtype="int64")}, 9, framework=None)
    same(next(iter(windows))["t"], np.arange(1, 6) + np.arange(0, 16, 4)[:, None])


@pytest.mark.parametrize("packed", [False, True])
def test_samples_of_varying_length(framework, packed):
    np.savez("t.npz", tokens=TOKENS, offsets=OFFSETS)
    offsets = Field("t.npz", "offsets")
    field = Field("t.npz", "tokens", offsets=offsets, max_length=4, packed=packed, dtype="I32")
    rows = [[1, 2, 3], [], [4, 5, 6, 7], [11, 12, 13, 14]]
    dataset = Dataset({"t": field}, framework)
    (batch,) = Loader(dataset, 4)
    padded = [row + [0] * (4 - len(row)) for row in rows]
    assert batch["t"].tolist() == (list(itertools.chain(*rows)) if packed else padded)
    assert batch["t_lengths"].tolist() == [3, 0, 4, 4]
    assert [sample["t"].tolist() for sample in dataset.__getitems__(range(4))] == rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch"),
        ({"batch_size": -1}, "-1"),
        ({"shuffle": "yes"}, "shuffle"),
        ({"world_size": 2}, "needs a rank"),
        ({"rank": 2, "world_size": 2}, "rank"),
        ({"index_key": "x"}, "'x'"),
        ({"indices": [103]}, "103"),
    ],
)
def test_wrong_options(fields, options, message):
    with pytest.raises(ValueError, match=message):
        Loader(fields, **options)


def test_fields_that_disagree(fields):
    with pytest.raises(ValueError, match="102"):
        Loader({**fields, "z": Y[1:]})
    with pytest.raises(FileNotFoundError, match="z-"):
        Loader({"z": "z-*.npy"})


def test_a_dataset_is_a_sequence_that_pickles_small(fields, framework, monkeypatch, here):
    dataset = Dataset(fields, framework)
    pickled = pickle.dumps(dataset)
    assert X[100].tobytes() not in pickled and Y[:4].tobytes() not in pickled
    monkeypatch.chdir("/")
    for each in (dataset, pickle.loads(pickled)):
        assert labels({"y": [sample["y"]]} for sample in each) == list(Y)
        same(each[-3], {"x": X[100], "y": Y[100]})
    (here / "x-2.npy").unlink()
    with pytest.raises(FileNotFoundError, match="x-2"):
        pickle.loads(pickled)


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize(("start", "workers"), [("fork", 2), ("spawn", 1)])
def test_in_the_workers_of_a_dataloader(fields, torch, start, workers):
    dataset = Dataset(fields, "torch")
    dataset[0]  # so that the library's threads are running at the fork
    batches = list(
        torch.utils.data.DataLoader(
            dataset, 16, True, num_workers=workers, multiprocessing_context=start, timeout=120
        )
    )
    assert sorted(labels(batches)) == list(Y)
    for batch in batches:
        same(batch["x"], X[batch["y"].numpy()])
