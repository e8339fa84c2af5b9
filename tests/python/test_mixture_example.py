"""examples/torchrun/mixture.py as a job that resumes on more ranks, and the same feed in C."""

import itertools
import os
import runpy
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from cli.conftest import BUILD, ROOT
from safetensors.numpy import load_file
from test_torchrun import logged_steps, torchrun

os.environ["HF_DATASETS_OFFLINE"] = "1"
datasets = pytest.importorskip("datasets")
pytest.importorskip("transformers")
pytestmark = pytest.mark.plain_build

EXAMPLE = ROOT / "examples" / "torchrun" / "mixture.py"
LENGTH, VOCABULARY, STOP, STEPS = 24, 40, 5, 16


def documents(seed, count):
    """Each counts up from a token of its own, which a model can learn."""
    rng = np.random.default_rng(seed)
    return [(rng.integers(40) + np.arange(n)) % VOCABULARY for n in rng.integers(1, 40, count)]


def windows_of(corpus):
    """The tokens, positions and labels of each window."""
    tokens = np.concatenate(corpus)
    positions = np.concatenate([np.arange(len(document)) for document in corpus])
    positions = np.minimum(positions, np.arange(len(tokens)) % LENGTH)
    columns = np.stack([tokens, positions, np.where(positions, tokens, -100)])
    return columns[:, : len(tokens) // LENGTH * LENGTH].reshape(3, -1, LENGTH).swapaxes(0, 1)


@pytest.fixture
def windows():
    """Writes both datasets. The steps take each source, and the mixture, past an epoch's end."""
    web, books = documents(1, 130), documents(2, 30)
    datasets.Dataset.from_dict(
        {"text": [str(it) for it in web], "input_ids": [it.astype("i4") for it in web]}
    ).save_to_disk("web", num_shards=3)
    lengths = np.array([len(it) for it in books], "i4")
    header = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, 8, len(books), len(books) + 1)
    tables = lengths, 2 * (np.cumsum(lengths) - lengths), np.arange(len(books) + 1)
    Path("books.idx").write_bytes(header + b"".join(table.tobytes() for table in tables))
    np.concatenate(books).astype("u2").tofile("books.bin")
    return windows_of(web), windows_of(books)


@pytest.fixture
def example(torch):
    return runpy.run_path(str(EXAMPLE))


def unbroken(example):
    return itertools.islice(example["open_loader"]("web", "books.idx", LENGTH, 1).steps(), STEPS)


def as_rows(batch):
    names = "source", "index", "input_ids", "position_ids", "labels"
    return np.column_stack([batch[name].numpy() for name in names])


def test_a_job_stops_on_two_ranks_and_goes_on_with_three_as_if_unbroken(torch, example, windows):
    job = EXAMPLE, "web", "books.idx", "run", f"--length={LENGTH}", f"--vocabulary={VOCABULARY}"
    assert f"step {STOP} from 2 ranks" in torchrun(Path.cwd(), 2, *job, f"--steps={STOP}")
    assert f"step {STEPS} from 3 ranks" in torchrun(Path.cwd(), 3, *job, f"--steps={STEPS}")
    steps = logged_steps(Path("run"))
    assert [len(ranks) for ranks in steps] == [2] * STOP + [3] * (STEPS - STOP)

    model, losses = example["new_model"](VOCABULARY), []
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3, momentum=0.9)
    for ranks, batch in zip(steps, unbroken(example), strict=True):
        seen = np.concatenate(ranks).reshape(-1, 2).tolist()
        assert sorted(seen) == sorted(as_rows(batch)[:, :2].tolist())
        loss = example["forward"](model, batch).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    saved = load_file("run/state.safetensors")
    for name, weight in model.state_dict().items():
        np.testing.assert_allclose(saved[f"model.{name}"], weight, atol=1e-3)


def test_no_document_attends_to_another(torch, example, windows):
    model, batch = example["new_model"](VOCABULARY), next(unbroken(example))
    with torch.no_grad():
        packed = example["forward"](model, batch).logits.flatten(0, 1)
        starts = (batch["position_ids"].flatten() == 0).nonzero()[1:, 0]
        pieces = batch["input_ids"].flatten().tensor_split(starts)
        alone = torch.cat([model(piece[None]).logits[0] for piece in pieces])
        leaking = model(batch["input_ids"]).logits.flatten(0, 1)
    assert len(pieces) > len(batch["input_ids"])
    assert (packed - alone).abs().max() < 1e-5 < 1e-2 < (leaking - alone).abs().max()


def feed(first, steps, **variables):
    command = [BUILD / "examples" / "feed-mixture", "web", "books.idx", LENGTH, first, steps]
    text = subprocess.check_output(list(map(str, command)), env=os.environ | variables, text=True)
    return np.array([line.split() for line in text.splitlines()], int)


def test_the_feed_in_c_gives_the_same_batches(example, windows):
    rows = np.concatenate([as_rows(batch) for batch in unbroken(example)])
    for source, index, *columns in rows.tolist():
        assert columns == windows[source][index].ravel().tolist()
    assert len(rows) > sum(map(len, windows))
    assert abs((rows[:, 0] == 1).sum() - len(rows) / 4) <= 2
    np.testing.assert_array_equal(feed(0, STEPS), rows)
    ranks = [feed(STEPS - 1, 1, RANK=str(rank), WORLD_SIZE="3") for rank in range(3)]
    assert sorted(np.concatenate(ranks).tolist()) == sorted(rows[-12:].tolist())
