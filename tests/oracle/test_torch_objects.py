# SPDX-License-Identifier: MIT
"""The objects around tensors: names, metadata, and what is passed over."""

import collections
import dataclasses
import enum
import os
import random as python_random
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from checkpoints import (
    File,
    check,
    each_form,
    each_protocol,
    random,
    save,
    torch,
    wanted,
)

pytestmark = [pytest.mark.plain_build, pytest.mark.usefixtures("here")]

Pair = collections.namedtuple("Pair", "left right")
Mode = enum.Enum("Mode", "FAST SLOW")
A, B, C = random(2), random(3), random(4)


@dataclasses.dataclass
class Config:
    value: object


@dataclasses.dataclass(slots=True)
class Slots:
    value: object


class Keyworded(Config):
    def __getnewargs_ex__(self):
        return (), {"value": self.value}

    def __getstate__(self):
        return None


class SetApart(Config):
    def __reduce__(self):
        return SetApart, (None,), [self.value], None, None, SetApart.__init__


class MyList(list):
    pass


class MyDict(dict):
    pass


class Mirrored(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__.update(items)


class OwnAttributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Key:
    pass


class Call:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


class Command:
    def __reduce__(self):
        return os.system, ("touch ran",)


def with_attribute(owner, value):
    owner.value = value
    return owner


def object_array(value):
    array = np.empty(1, object)
    array[0] = value
    return array


# Each with the name that it gives its value.
HOLDERS = [
    (lambda value: Pair(None, value), "1"),
    (Config, "value"),
    (SetApart, "0"),
    (lambda value: Namespace(deep={"er": [value, {}]}), "deep.er.0"),
    (lambda value: with_attribute(MyDict(), value), "value"),
    (lambda value: with_attribute(collections.OrderedDict(), value), "value"),
    (lambda value: {value}, "0"),
    (lambda value: frozenset([value]), "0"),
    (lambda value: {(1, "a", (2.5,)): value}, "(1, 'a', (2.5,))"),
    (lambda value: {Mode.SLOW: value}, "2"),
    (lambda value: {np.str_("é"): value}, "é"),
    (lambda value: {0: 0, Key(): value}, "#1"),
    (lambda value: {value: None}, "key#0"),
    (object_array, "0"),
    (lambda value: Call(abs, value), "0"),
]


def leaves(value, name=""):
    if isinstance(value, dict):
        items = value.items()
    elif isinstance(value, (list, tuple)):
        items = enumerate(value)
    else:
        return {name[1:]: value} if isinstance(value, torch.Tensor) else {}
    return {k: v for key, item in items for k, v in leaves(item, f"{name}.{key}").items()}


@each_form
@each_protocol
def test_containers_give_dotted_names(form, protocol):
    value = {
        "dict": {"list": [A, (B, 1, C, A)], "empty": {}},
        "ordered": collections.OrderedDict(b=B, a=A),
        "default": collections.defaultdict(list, x=[A]),
        "counter": collections.Counter(x=A),
        "mine": MyDict(x=MyList([A, B])),
        "mirrored": Mirrored(x=A, y=[B]),
        "own": OwnAttributes(x=A),
        "long": [torch.tensor(i) for i in range(1100)],
    }
    tensors = leaves(value) | {"deque.0": C}
    check(save(value | {"deque": collections.deque([C], 5)}, "a.pt", form, protocol), tensors)
    check(save([A, {"b": B}], "a.pt", form, protocol), {"0": A, "1.b": B})


@each_protocol
def test_keys_are_written_as_python_prints_them(protocol):
    keys = ["", "a.b", "é\n\0😀", -1, 2**40, 2**64 - 1, 0.5, 3.0, 1e-8, -np.inf, np.nan, True, None]
    value = {"k": {key: random(1) for key in [*keys, np.int64(7)]}}
    check(save(value, protocol=protocol), leaves(value))
    check(save({Config: {"best": A}}, protocol=protocol), {f"{__name__}.Config.best": A})


def test_a_name_that_two_tensors_come_to_spoils_only_itself():
    file = File(save({"a.b": A, "a": {"b": B, "c": C}, 1: A, "1": B}))
    assert file.read() == wanted({"a.c": C})
    assert list(file.unreadable) == ["a.b", "1"]
    assert "the keys of several tensors come to this name" in str(file.unreadable["1"])


@each_form
@each_protocol
def test_plain_values_are_typed_metadata(form, protocol):
    plain = {
        "none": None, "yes": True, "small": 255, "wide": -(2**63), "top": 2**64 - 1, "lr": 1e-4,
        "text": "é" * 300, "list": [1, 2.5, "x", None], "nothing": [],
    }  # fmt: skip
    scalars = {
        "F64": np.float64(0.1), "F32": np.float32(1.5), "F16": np.float16(-2), "I8": np.int8(-3),
        "I64": np.int64(-(2**40)), "U64": np.uint64(2**63), "BOOL": np.True_,
    }  # fmt: skip
    value = {**plain, **scalars, "size": A.shape, "rows": [(1, 2), [np.int32(3)]], "a": [A, 4]}
    file = check(save(value, "a.pt", form, protocol), {"a.0": A})
    more = {"size": [2], "rows.0": [1, 2], "rows.1": [3], "a.1": 4}
    assert repr(file.metadata) == repr(plain | {k: v.item() for k, v in scalars.items()} | more)
    assert [file.dtypes[name] for name in scalars] == list(scalars)
    typed = {"yes": "BOOL", "wide": "I64", "top": "U64", "lr": "F64"}
    assert typed.items() <= file.dtypes.items()


@each_form
@each_protocol
def test_objects_give_their_values(form, protocol):
    args = Namespace(
        mode=Mode.SLOW, path=Path("/runs/a"), dtype=torch.float16, on=torch.device("cpu"),
        config=Config([Mode.FAST, 2.5]), pair=Pair("x", 3), mine=Mirrored(k=None), tags={"t"},
        passed_over=[b"\xff", bytearray(2), 2**70, np.dtype("f4"), np.array(["text"])],
    )  # fmt: skip
    values = {
        "mode": 2, "path": "/runs/a", "dtype": "torch.float16", "on": "cpu",
        "config.value": [1, 2.5], "pair": ["x", 3], "mine.k": None, "tags": ["t"],
    }  # fmt: skip
    file = check(save({"a": A, "x": args, "y": args}, "a.pt", form, protocol), {"a": A})
    assert file.metadata == {f"{at}.{k}": v for at in "xy" for k, v in values.items()}


@each_form
@each_protocol
def test_objects_give_their_tensors(form, protocol):
    more = [(Slots, "value")] if protocol > 1 else []
    for make, name in HOLDERS + more:
        path = save({"a": A, "b": make(B), "c": C}, "a.pt", form, protocol)
        check(path, {"a": A, f"b.{name}": B, "c": C})
    (name,) = File(save(Keyworded(B), "a.pt", form, max(protocol, 2))).lazy
    assert name.endswith(".value")


def test_objects_that_all_link_to_each_other_are_walked_once():
    nodes = [Key() for _ in range(40)]
    for node in nodes:
        node.others = list(nodes)
    nodes[-1].w = B
    file = File(save({"graph": nodes[0], "a": A}))
    assert list(file.read().values()) == list(wanted({"w": B, "a": A}).values())


def test_objects_that_unfold_without_end_leave_the_rest():
    node = Config(B)
    for _ in range(40):
        node = Namespace(left=node, right=node, size=1)
    file = File(save({"tree": node, "long": Config({"k" * 9000: C}), "a": A, "step": 3}))
    assert (list(file.lazy)[-1], file.metadata["step"]) == ("a", 3)
    assert "a name is over the limit" in str(file.unreadable["long.value"])


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = self.again = torch.nn.Linear(2, 2, bias=False)
        self.rest = torch.nn.Sequential(torch.nn.BatchNorm1d(2), torch.nn.LSTM(2, 2))
        self.tied = self.first.weight
        self.tied.main_grad = C
        self.register_buffer("kept", A)
        self.register_buffer("cache", B, persistent=False)
        self.register_buffer("absent", None)
        self.register_module("nothing", None)
        self.plain = C
        vars(self.first)["parent"] = self


@each_form
@each_protocol
@pytest.mark.filterwarnings("ignore:Couldn't retrieve source")
def test_a_pickled_module_gives_its_state_dict(form, protocol):
    net = Net()
    state = net.state_dict()
    net.rest.owner = net
    assert check(save(net, "a.pt", form, protocol), state).metadata == {}
    names = {f"{at}.{name}": t for at in ("net", "ema.value") for name, t in state.items()}
    check(save({"net": net, "ema": Config(net)}, "a.pt", form, protocol), names)


def test_a_compiled_module_gives_its_state_dict():
    compiled = torch.compile(torch.nn.Linear(2, 3), backend="eager")
    for net in compiled, torch.nn.ModuleDict({"inner": compiled}):
        assert check(save(net), net.state_dict()).metadata == {}


def test_a_pickled_optimiser_gives_its_state():
    optimizer = torch.optim.SGD([weight := torch.nn.Parameter(A.clone())], lr=0.5, momentum=0.9)
    weight.grad = A * 2
    optimizer.step()
    tensors = {
        "state.key#0": weight,
        "state.#0.momentum_buffer": weight.grad,
        "param_groups.0.params.0": weight,
    }
    assert check(save(optimizer), tensors).metadata["param_groups.0.lr"] == 0.5


@each_form
@each_protocol
def test_cycles_end_and_shared_containers_are_named_each_time(form, protocol):
    shared, ring = [A], ([B],)
    ring[0].append(ring)
    value = {"x": shared, "y": shared, "ring": ring}
    value |= {"itself": value, "config": Namespace(parent=value)}
    check(save(value, "a.pt", form, protocol), {"x.0": A, "y.0": A, "ring.0.0": B})


@each_form
@each_protocol
def test_nothing_that_a_pickle_names_is_run(tool, form, protocol):
    check(save({"a": A, "command": Command()}, "a.pt", form, protocol), {"a": A})
    assert list(tool.hashes("a.pt")) == ["a"]
    assert not Path("ran").exists()


@each_form
@pytest.mark.parametrize("protocol", [2, 4])
def test_a_training_checkpoint(form, protocol):
    model = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.BatchNorm2d(3))
    model.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    scheduler = torch.optim.lr_scheduler.MultiStepLR(optimizer, [1, 5])
    model(random(2, 2, 4, 4)).square().sum().backward()
    optimizer.step()
    scheduler.step()
    callback = "ModelCheckpoint{'monitor': 'loss', 'mode': 'min'}"
    value = {
        "epoch": 3,
        "state_dict": model.state_dict(),
        "optimizer_states": [optimizer.state_dict()],
        "lr_schedulers": [scheduler.state_dict()],
        "callbacks": {callback: {"best_k_models": {"/runs/e=2.ckpt": torch.tensor(0.25)}}},
        "hyper_parameters": MyDict(width=3, args=Namespace(seed=1)),
        "rng": [torch.get_rng_state(), np.random.get_state(), python_random.getstate()],
    }
    tensors = leaves(value) | {"rng.1.1": torch.from_numpy(value["rng"][1][1])}
    metadata = check(save(value, "a.ckpt", form, protocol), tensors).metadata
    assert {
        "epoch": 3,
        "optimizer_states.0.param_groups.0.lr": optimizer.param_groups[0]["lr"],
        "optimizer_states.0.param_groups.0.betas": [0.9, 0.999],
        "lr_schedulers.0.milestones.5": 1,
        "hyper_parameters.width": 3,
        "hyper_parameters.args.seed": 1,
        "rng.1.0": "MT19937",
        "rng.2.1": list(value["rng"][2][1]),
    }.items() <= metadata.items()
    assert not [key for key in metadata if key.startswith("state_dict")]
