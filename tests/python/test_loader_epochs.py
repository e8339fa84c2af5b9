"""Each sample comes once in an epoch, whatever the ranks and the iterators do."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from lazytensor import Dataset, Field, Loader

PACKAGE = Path(lazytensor.__file__).parents[1]

KEPT = Path(__file__).parents[1] / "kept"


def numbers(count, *arguments, **options):
    return Loader({"x": np.arange(count)}, *arguments, **options)


def values(batches):
    return [batch["x"].tolist() for batch in batches]


@pytest.mark.parametrize(
    ("environment", "want"),
    [
        (
            {"RANK": "1", "WORLD_SIZE": "2", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"},
            [1, 3],
        ),
        ({"OMPI_COMM_WORLD_RANK": "3", "OMPI_COMM_WORLD_SIZE": "4"}, [3]),
        ({"PMI_RANK": "0", "PMI_SIZE": "2"}, [0, 2]),
        ({"SLURM_PROCID": "2", "SLURM_STEP_NUM_TASKS": "4"}, [2]),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, [0, 1, 2, 3]),
        ({"SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PTY_PORT": "1"}, [0, 1, 2, 3]),
        ({"WORLD_SIZE": "2"}, [0, 1, 2, 3]),
    ],
)
def test_ranks_come_from_the_launcher(monkeypatch, environment, want):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert values(numbers(4)) == [[n] for n in want]
    assert values(numbers(4, world_size=4 // len(want))) == [[n] for n in want]
    assert values(numbers(4, rank=0)) == [[n] for n in range(0, 4, 4 // len(want))]
    assert values(numbers(4, 4, world_size=1)) == [[0, 1, 2, 3]]
    assert len(Dataset({"x": np.arange(4)}).__getitems__([3, 2, 1])) == 3


@pytest.mark.parametrize("rank", ["2", "-1", "one", "4294967296"])
def test_a_launchers_nonsense_is_refused(monkeypatch, rank):
    monkeypatch.setenv("RANK", rank)
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(ValueError, match=f"RANK={rank} and WORLD_SIZE=2"):
        numbers(4)
    assert len(numbers(4, world_size=1)) == 4


def test_a_process_group_that_comes_later_counts(torch):
    """As with torch.multiprocessing.spawn, which sets no variables."""
    script = """if True:
        import sys, lazytensor, numpy, torch.distributed as dist
        loader = lazytensor.Loader({"x": numpy.arange(8)}, 2)
        dist.init_process_group("gloo", sys.argv[2], rank=int(sys.argv[1]), world_size=2)
        print([len(loader), *(batch["x"].tolist() for batch in loader)])
        dist.barrier()
        dist.destroy_process_group()"""
    env = {**os.environ, "PYTHONPATH": str(PACKAGE), "GLOO_SOCKET_IFNAME": "lo"}
    commands = [[sys.executable, "-c", script, n, f"file://{Path.cwd()}/store"] for n in "01"]
    ranks = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for command in commands]
    seen = [json.loads(rank.communicate(timeout=120)[0]) for rank in ranks]
    assert seen == [[2, [0, 1], [4, 5]], [2, [2, 3], [6, 7]]]


def test_the_last_two_steps_are_rebalanced():
    ranks = [values(numbers(25, 4, rank=rank, world_size=3)) for rank in range(3)]
    assert ranks == [
        [[0, 1, 2, 3], [12, 13], [18, 19, 20]],
        [[4, 5, 6, 7], [14, 15], [21, 22]],
        [[8, 9, 10, 11], [16, 17], [23, 24]],
    ]


@pytest.mark.parametrize(("count", "batch_size"), [(2, 4), (13, 1)])
def test_what_cannot_be_rebalanced_is_refused(count, batch_size):
    with pytest.raises(ValueError, match=r'empty batch.*"pad".*"drop"'):
        numbers(count, batch_size, rank=0, world_size=3)


def test_a_state_of_the_first_release_with_one_sample_left():
    """There, one of the three ranks went on to get that sample, and two got empty batches."""
    state, rest = json.loads((KEPT / "v1-loader.json").read_text()), []
    for rank in range(3):
        loader = numbers(13, 4, True, rank=rank, world_size=3)
        loader.load_state_dict(state)
        (batch,) = values(loader)
        assert (len(batch), loader.padding) == (1, rank > 0)
        rest += batch[: 1 - loader.padding]
    assert rest == [3]


def test_an_iterator_that_has_yielded_nothing_moves_nothing():
    loader, seen = numbers(6, 2), []
    for batch in loader:
        iter(loader)
        seen += batch["x"].tolist()
        state = loader.state_dict()
        iter(loader)
        assert loader.state_dict() == state
    assert (seen, loader.epoch) == ([0, 1, 2, 3, 4, 5], 1)


def test_nor_does_it_use_up_a_resume():
    loader = numbers(6, 2)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    iter(loader)
    loader.set_epoch(0)
    assert values(loader) == [[2, 3], [4, 5]]


def test_a_second_iterator_makes_the_firsts_next_step_an_error():
    loader = numbers(6, 2)
    first, second = iter(loader), iter(loader)
    assert values([next(first), next(second)]) == [[0, 1], [0, 1]]
    for _ in range(2):
        with pytest.raises(RuntimeError, match="another iteration"):
            next(first)
    assert values(itertools.islice(second, 2)) == [[2, 3], [4, 5]]
    next(iter(loader))
    assert (list(second), loader.epoch) == ([], 2)


MASK = [False, False, True, False, False, True]


@pytest.mark.parametrize("form", [list, iter, np.array, lambda mask: list(np.array(mask))])
def test_a_mask_picks_samples(form):
    dataset = Dataset({"x": np.arange(10, 16)})
    assert values(Loader(dataset, 8, indices=form(MASK))) == [[12, 15]]
    assert values(dataset.__getitems__(form(MASK))) == [12, 15]
    with pytest.raises(ValueError, match="mask has an element for each of the 6"):
        Loader(dataset, indices=form(MASK[1:]))
    with pytest.raises(IndexError, match="mask has an element for each of the 6"):
        dataset.__getitems__(form(MASK[1:]))


def test_a_bool_is_never_a_number(torch):
    dataset = Dataset({"x": np.arange(10, 16)})
    for mask in torch.tensor(MASK), list(torch.tensor(MASK)):
        assert values(Loader(dataset, 8, indices=mask)) == [[12, 15]]
    with pytest.raises(TypeError, match="mixed"):
        Loader(dataset, indices=[3, True])
    for index in True, torch.tensor([True]):
        with pytest.raises(TypeError, match="bool"):
            dataset[index]


class Doubling:
    def __getitem__(self, index):
        return {"x": super().__getitem__(index)["x"] * 2}


class BySample(Doubling, Dataset):
    pass


class ByBatch(Dataset):
    def __getitems__(self, indices):
        return [{"x": sample["x"] + 1} for sample in super().__getitems__(indices)]


class Both(Dataset):
    def __getitem__(self, index):
        return {"x": super().__getitem__(index)["x"] * 2}

    def __getitems__(self, indices):
        return [{"x": sample["x"] * 2} for sample in super().__getitems__(indices)]


class Stacked(Doubling, ByBatch):
    pass


class Repeated(Dataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return super().__getitem__(index // 2)


@pytest.mark.parametrize(
    ("kind", "want"),
    [
        (BySample, [0, 2, 4]),
        (ByBatch, [1, 2, 3]),
        (Both, [0, 2, 4]),
        (Stacked, [2, 4, 6]),
        (Repeated, [0, 0, 1, 1, 2, 2]),
    ],
)
def test_a_subclasss_transform_is_applied_once(torch, framework, kind, want):
    dataset = kind({"x": np.arange(3)}, framework)
    assert [int(dataset[i]["x"]) for i in range(len(dataset))] == want
    assert values(torch.utils.data.DataLoader(dataset, 8)) == [want]
    (batch,) = Loader(dataset, 8, True, index_key="i")
    assert type(batch["x"]).__module__ == framework
    assert batch["x"].tolist() == [want[i] for i in batch["i"].tolist()]
    assert len(batch["x"]) == len(want)


def test_transformed_samples_are_padded_and_a_failure_moves_nothing():
    class Reversed(Dataset):
        fails = True

        def __getitem__(self, index):
            if self.fails:
                raise OSError("not now")
            return {"x": super().__getitem__(index)["x"][::-1], "n": index}

    dataset = Reversed({"x": Field(np.arange(1, 5), offsets=np.array([0, 1, 4]), pad=-1)})
    batches = iter(Loader(dataset, 2))
    with pytest.raises(OSError, match="not now"):
        next(batches)
    dataset.fails = False
    got = {key: array.tolist() for key, array in next(batches).items()}
    assert got == {"x": [[1, -1, -1], [4, 3, 2]], "x_lengths": [1, 3], "n": [0, 1]}


@pytest.mark.parametrize("kind", [Dataset, ByBatch])
def test_a_damaged_npz_fills_no_epoch(kind):
    np.savez("x.npz", x=np.ones((200, 100), "f4"))
    data = bytearray(Path("x.npz").read_bytes())
    data[len(data) // 2] ^= 64
    Path("x.npz").write_bytes(data)
    with pytest.raises(ValueError, match=r"x\.npz.*CRC-32"):
        list(itertools.islice(Loader(kind({"x": "x.npz"}), 10), 20))
    assert len(list(Loader(kind({"x": "x.npz"}, verify=False), 10))) == 20


def test_a_truncated_memmap_is_no_signal(python):
    python("""
        import lazytensor, numpy as np, os, pytest
        np.save("x.npy", np.ones((100, 1024)))
        datasets = [lazytensor.Dataset({"x": x}) for x in ("x.npy", np.load("x.npy", "r"))]
        os.truncate("x.npy", 0)
        for dataset in datasets:
            pytest.raises(OSError, lambda: dataset[50]).match("truncated")
            pytest.raises(OSError, list, lazytensor.Loader(dataset, 10)).match("truncated")
    """)


MOVES = {
    "set_epoch": (lambda loader: loader.set_epoch(0), [[0, 1], [2, 3], [4, 5]]),
    "load_state_dict": (lambda loader: loader.load_state_dict(after_two_steps()), [[4, 5]]),
}


def after_two_steps():
    loader = numbers(6, 2)
    list(itertools.islice(loader, 2))
    return loader.state_dict()


@pytest.mark.parametrize("call", MOVES)
def test_a_move_within_a_loop_makes_its_next_step_an_error(call):
    move, rest = MOVES[call]
    loader = numbers(6, 2)
    running, unstarted = iter(loader), iter(loader)
    next(running)
    move(loader)
    with pytest.raises(RuntimeError, match=call):
        next(running)
    assert values(unstarted) == rest
    next(iter(loader))
    with pytest.raises(RuntimeError, match=call):
        next(running)


@pytest.mark.parametrize("call", MOVES)
def test_a_move_after_the_last_batch_lets_the_loop_end(call):
    move, rest = MOVES[call]
    loader = numbers(6, 2)
    running = iter(loader)
    assert len(list(itertools.islice(running, 3))) == 3
    move(loader)
    assert (list(running), values(loader)) == ([], rest)


def test_a_move_that_is_refused_leaves_the_loop_as_it_was():
    loader = numbers(6, 2)
    running = iter(loader)
    next(running)
    with pytest.raises(ValueError, match="-1"):
        loader.set_epoch(-1)
    with pytest.raises(ValueError, match="state"):
        loader.load_state_dict({"state": "00"})
    assert values(running) == [[2, 3], [4, 5]]
