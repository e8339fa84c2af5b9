"""save() and load_into() of a training state that ranks hold between them."""

from collections import Counter
from pathlib import Path

import lazytensor
import numpy as np
import pytest

pytest.importorskip("torch")
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from ranks import on_ranks
from sharded_net import Net, shard, whole
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Shard, distribute_tensor

pytestmark = pytest.mark.plain_build

OPTIMIZERS = {
    "AdamW": lambda groups: torch.optim.AdamW(groups, 0.05, amsgrad=True),
    "NAdam": lambda groups: torch.optim.NAdam(groups, 0.05),
    "SGD": lambda groups: torch.optim.SGD(groups, 0.05, momentum=0.9),
}


def new_run(kind, seed=0):
    """Sharded if there are ranks. One parameter is frozen, and so has no state."""
    torch.manual_seed(seed)
    net = Net()
    net.gate.bias.requires_grad_(False)
    if dist.is_initialized():
        shard(net, init_device_mesh("cpu", (dist.get_world_size(),)))
    groups = [{"params": [it for it in net.parameters() if it.ndim == ndim]} for ndim in (2, 1)]
    optimizer = OPTIMIZERS[kind]([groups[0], groups[1] | {"weight_decay": 0.0}])
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1 + seed, 3 + seed])
    return {"model": net, "optim": optimizer, "schedule": schedule, "step": 0}


def train(run, steps):
    """All ranks take one batch, so their number has no say. Gives the weights."""
    for _ in range(steps):
        run["step"] += 1
        ids = torch.tensor([[run["step"] % 5, 2]])
        run["model"](ids).sin().sum().backward()
        run["optim"].step()
        run["optim"].zero_grad()
        run["schedule"].step()
    return {name: whole(value).numpy() for name, value in run["model"].state_dict().items()}


def save_by(way, run):
    if way == "save":
        lazytensor.save(run, "c")
    elif way == "save_async":
        saving = lazytensor.save_async(run, "c")
        train(run, 1)
        assert saving.result() is None
    elif way == "state dicts":
        parts = {key: run[key].state_dict() for key in ("model", "optim", "schedule")}
        lazytensor.save(run | parts, "c/")
    elif way == "stock objects":
        dcp.save(run, checkpoint_id="c")
    else:
        model, optim = get_state_dict(run["model"], run["optim"])
        dcp.save(run | {"model": model, "optim": optim}, checkpoint_id="c")


def load_by(way, run):
    if way == "load_into":
        assert not lazytensor.load_into("c", run, strict=True).unexpected
        return
    model, optim = get_state_dict(run["model"], run["optim"])
    state = run | {"model": model, "optim": optim}
    reader = lazytensor.dcp.Reader("c") if way == "Reader" else dcp.FileSystemReader("c")
    dcp.load(state, storage_reader=reader)
    set_state_dict(run["model"], run["optim"], model_state_dict=model, optim_state_dict=optim)
    run["step"] = state["step"]


def first_half(rank, kind, way):
    train(run := new_run(kind), 2)
    save_by(way, run)


def second_half(rank, kind, way):
    # PyTorch loads only into the keys that are there, so it needs the same milestones.
    load_by(way, run := new_run(kind, seed=7 if way == "load_into" else 0))
    if way == "load_into":
        assert run["schedule"].milestones == Counter({1: 1, 3: 1})
    return train(run, 3)


def assert_unbroken(weights, kind):
    for name, expected in train(new_run(kind), 5).items():
        np.testing.assert_allclose(weights[name], expected, atol=2e-5, err_msg=name)


@pytest.mark.parametrize(
    ("kind", "saving", "loading"),
    [
        ("AdamW", "save", "load_into"),
        ("NAdam", "save_async", "load_into"),
        ("SGD", "state dicts", "load_into"),
        ("AdamW", "stock", "load_into"),
        ("NAdam", "stock objects", "load_into"),
        ("AdamW", "save", "stock"),
        ("AdamW", "stock", "Reader"),
    ],
)
def test_a_run_resumes_on_other_ranks_as_if_unbroken(kind, saving, loading):
    on_ranks(2, first_half, kind, saving)
    assert_unbroken(on_ranks(3, second_half, kind, loading)[0], kind)
    if loading == "load_into":
        assert_unbroken(second_half(0, kind, loading), kind)


def test_a_run_of_one_process_goes_on_with_several():
    train(run := new_run("AdamW"), 2)
    lazytensor.save(run, "c/")
    assert_unbroken(on_ranks(3, second_half, "AdamW", "load_into")[0], "AdamW")


def reorder(rank):
    run = new_run("SGD", seed=7)
    groups = [{"params": it["params"][::-1]} for it in run["optim"].param_groups]
    run["optim"] = OPTIMIZERS["SGD"](groups)
    run["schedule"] = torch.optim.lr_scheduler.MultiStepLR(run["optim"], [9])
    swapped = run | {"optim": OPTIMIZERS["SGD"]([{"params": it["params"]} for it in groups[::-1]])}
    with pytest.raises(ValueError, match="of group 1 into group 0"):
        lazytensor.load_into("c", swapped)
    lazytensor.load_into("c", run)
    return train(run, 3)


def test_an_optimisers_state_follows_the_names_of_its_parameters():
    on_ranks(2, first_half, "SGD", "save")
    assert_unbroken(on_ranks(2, reorder)[0], "SGD")


ODD = {"numbers": {3: (1, b"x"), None: {}}, "counts": Counter(a=2), "best": float("inf")}


def save_odd(rank):
    mesh = init_device_mesh("cpu", (2,))
    rows = distribute_tensor(torch.arange(6.0), mesh, [Shard(0)])
    generator = np.random.RandomState(5).get_state()
    own = {rank: torch.tensor([rank])}
    lazy = lazytensor.open("lazy.npy")["data"]
    lazytensor.save(ODD | {"pair": (rows, 1), "rng": generator, "own": own, "lazy": lazy}, "c")


def test_a_state_comes_back_with_its_keys_and_types():
    np.save("lazy.npy", np.arange(3))
    on_ranks(2, save_odd)
    state = lazytensor.load("c")
    assert {key: state[key] for key in ODD} == ODD
    assert type(state["counts"]) is Counter
    np.testing.assert_equal(state["pair"], (np.arange(6.0), 1))
    np.testing.assert_equal(state["rng"], np.random.RandomState(5).get_state())
    np.testing.assert_equal((state["own"], state["lazy"]), ({0: [0], 1: [1]}, np.arange(3)))
    assert type(state["pair"]) is type(state["rng"]) is tuple


def save_stages(rank):
    meshes = [DeviceMesh("cpu", ranks) for ranks in ([0, 1], [2, 3])]
    stage = rank // 2
    weight = distribute_tensor(torch.full((4, 2), stage + 1.0), meshes[stage], [Shard(0)])
    lazytensor.save({"model": {f"layer{stage}": weight}}, "c")
    with pytest.raises(ValueError, match=r"'layer'.*different meshes"):
        lazytensor.save({"layer": weight}, "c")
    lazytensor.save({"same": torch.ones_like(weight)}, "replicas")


def test_the_stages_of_a_pipeline_make_one_checkpoint_unless_their_names_collide():
    on_ranks(4, save_stages)
    expected = {"layer0": np.full((4, 2), 1), "layer1": np.full((4, 2), 2)}
    np.testing.assert_equal(lazytensor.load("c"), {"model": expected})
    np.testing.assert_equal(lazytensor.load("replicas"), {"same": np.ones((4, 2))})


def save_differing(rank):
    state = {"big": torch.ones(9999), "loss": rank + 0.5, "seed": torch.tensor([rank])}
    if rank:
        lazytensor.save(state, "c", group=dist.group.WORLD)
        return
    with pytest.warns(UserWarning, match="ranks differ in 'loss', 'seed',"):
        lazytensor.save(state, "c", group=dist.group.WORLD)


def test_of_plain_values_that_differ_the_lowest_ranks_is_saved():
    on_ranks(3, save_differing)
    state = {"loss": None, "seed": torch.tensor([9])}
    dcp.load(state, checkpoint_id="c", no_dist=True)
    assert state == {"loss": 0.5, "seed": 0}


def refuse(rank):
    run = new_run("SGD")
    with pytest.raises(ValueError, match=r"m\.safetensors.*saved to a folder"):
        lazytensor.save(run["model"], "m.safetensors")
    with pytest.raises(ValueError, match="no dtype option"):
        lazytensor.save(run, "c", dtype="bf16")
    with pytest.raises(NotADirectoryError, match="in-the-way"):
        lazytensor.save(run, "in-the-way/c" if rank else "c")
    with pytest.raises(NotADirectoryError, match="in-the-way"):
        lazytensor.save_async(run, "in-the-way/c").result()


def test_a_failure_on_any_rank_is_raised_on_all():
    Path("in-the-way").touch()
    on_ranks(2, refuse)
    assert not Path("c/.metadata").exists()


def refuse_on_one(rank):
    world, mesh = dist.group.WORLD, init_device_mesh("cpu", (2,))
    lazytensor.save({"t": torch.ones(2)}, "c", group=world)
    state = {"t": object() if rank else 1}
    with pytest.raises(TypeError, match="cannot hold object"):
        lazytensor.save(state, "c", group=world)
    with pytest.raises(TypeError, match="cannot hold object"):
        lazytensor.save_async(state, "c", group=world).result()
    with pytest.raises(TypeError, match="not a plain dense"):
        lazytensor.save({"t": torch.ones(2).to_sparse()}, "c", group=world)
    with pytest.raises(ValueError, match=r"two tensors.*'t\.0'"):
        lazytensor.save({"t": [np.ones(2)], "t.0": torch.ones(2)}, "c", group=world)
    uneven = DTensor.from_local(torch.ones(3 + rank), mesh, [Shard(0)], shape=(7,), stride=(1,))
    with pytest.raises(ValueError, match=r"give this rank \[4\].*local tensor is \[3\]"):
        lazytensor.save({"t": uneven}, "c")


def test_a_state_that_could_not_be_loaded_leaves_the_old_checkpoint():
    on_ranks(2, refuse_on_one)
    np.testing.assert_equal(lazytensor.load("c"), {"t": np.ones(2)})


class Holder:
    def __init__(self, *parts, fails=False):
        self.parts, self.fails = parts, fails

    def state_dict(self):
        if self.fails:
            raise KeyError("no state")
        return {str(i): part.state_dict() for i, part in enumerate(self.parts)}


def fail_to_give_a_state(rank):
    run = new_run("SGD")
    lazytensor.save({"t": torch.ones(2)}, "c", group=dist.group.WORLD)
    for state, group in [
        ({"other": Holder(fails=rank == 1), **run}, None),
        (Holder(run["model"], fails=rank == 0), None),
        (Holder(fails=rank == 1), dist.group.WORLD),
    ]:
        with pytest.raises(KeyError, match="no state"):
            lazytensor.save(state, "c", group=group)
        with pytest.raises(KeyError, match="no state"):
            lazytensor.save_async(state, "c", group=group).result()
    if rank:
        run["model"].register_state_dict_post_hook(lambda *_: 1 / 0)
        with pytest.raises(KeyError, match="no state"):
            lazytensor.save(Holder(Net(), fails=True), "this-rank-alone/")
    with pytest.raises(ZeroDivisionError):
        lazytensor.save(run["model"], "c")


def test_a_state_dict_that_fails_on_one_rank_is_raised_on_all():
    on_ranks(2, fail_to_give_a_state)
    np.testing.assert_equal(lazytensor.load("c"), {"t": np.ones(2)})


def resume_stage(rank):
    stage = torch.nn.ModuleDict({f"layer{rank}": (layer := torch.nn.Linear(2, 2))})
    optimizer = torch.optim.SGD(stage.parameters(), 0.1, momentum=0.9)
    (layer.bias.sum() * (rank + 1)).backward()
    optimizer.step()
    lazytensor.save({"model": stage, "optim": optimizer}, "c", group=dist.group.WORLD)
    optimizer = torch.optim.SGD(stage.parameters(), 0.1, momentum=0.9)
    with pytest.raises(ValueError, match=r"'optim' has the state of 4 parameters.* has 2"):
        lazytensor.load_into("c", {"optim": optimizer})
    lazytensor.load_into("c", {"model": stage, "optim": optimizer})
    return optimizer.state[layer.bias]["momentum_buffer"].tolist()


def test_no_stage_gets_the_optimiser_state_of_another():
    assert on_ranks(2, resume_stage) == [[1, 1], [2, 2]]


LONG_NAMES = [f"{number:0>500}" for number in range(9000)]


def save_long(rank):
    lazytensor.save({"names": LONG_NAMES, "t": torch.ones(2)}, "c", group=dist.group.WORLD)


def test_a_state_whose_nesting_has_megabytes_opens():
    on_ranks(1, save_long)
    state = lazytensor.load("c")
    assert state["names"] == LONG_NAMES
    assert state["t"].tolist() == [1, 1]


class Wrapper(torch.Tensor):
    """As a weight of torchao's FP8 training is, whose operations mostly give plain tensors."""

    def __new__(cls, held):
        self = torch.Tensor._make_wrapper_subclass(cls, held.shape, dtype=held.dtype)
        self.held = held
        return self

    def __tensor_flatten__(self):
        return ["held"], None

    @classmethod
    def __torch_dispatch__(cls, function, types, args, kwargs=None):
        result = function(*(getattr(it, "held", it) for it in args), **(kwargs or {}))
        is_kept = function.__name__ in ("detach.default", "view.default", "clone.default")
        return cls(result) if is_kept else result


def save_wrapped(rank):
    local = Wrapper(torch.arange(3.0) + 3 * rank)
    rows = DTensor.from_local(local, init_device_mesh("cpu", (2,)), [Shard(0)])
    assert type(rows._local_tensor) is Wrapper
    state = {"rows": rows, "whole": Wrapper(torch.arange(6.0))}
    lazytensor.save(state, "save")
    lazytensor.save_async(state, "save_async").result()
    dcp.save(state, storage_writer=lazytensor.dcp.Writer("Writer"))
    dcp.async_save(state, storage_writer=lazytensor.dcp.Writer("async_save")).result()


def test_a_subclass_that_wraps_one_tensor_is_saved_by_its_values():
    on_ranks(2, save_wrapped)
    for way in ("save", "save_async", "Writer", "async_save"):
        np.testing.assert_equal(lazytensor.load(way), {"rows": range(6), "whole": range(6)}, way)
