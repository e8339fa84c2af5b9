# SPDX-License-Identifier: MIT
"""The objects around tensors: names, metadata, and what is passed over or refused."""

import collections
import dataclasses
import datetime
import enum
import errno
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
    refusal,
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


HOLDERS = {
    "Pair": lambda value: Pair(1, value),
    "Config": Config,
    "Slots": Slots,
    "": Keyworded,  # protocol 2 hides its class in a partial function
    "SetApart": SetApart,
    "Namespace": lambda value: Namespace(deep={"er": [value]}),
    "MyDict": lambda value: with_attribute(MyDict(), value),
    "OrderedDict": lambda value: with_attribute(collections.OrderedDict(), value),
    "set with": lambda value: {value},
    "set": lambda value: frozenset([value]),
    "keyed by other than": lambda value: {(1, 2): value},
    "numpy": object_array,
}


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
def test_unknown_objects_with_no_tensor_are_passed_over(form, protocol):
    others = [
        *(make(1) for make in HOLDERS.values()),
        *(Mode.FAST, Path("p"), datetime.date.min, range(3), 2**70, 1j, b"\xff", bytearray(2)),
        *(torch.float16, torch.device("cpu"), Config, len, np.arange(3.0), np.random.default_rng()),
    ]
    file = check(save({"a": A, "others": others, "step": 3}, "a.pt", form, protocol), {"a": A})
    assert file.metadata == {"step": 3}


@each_form
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_tensor_in_an_unknown_object_refuses_the_file(form, protocol):
    for name, make in HOLDERS.items():
        path = save({"a": A, "b": {"c": make(B)}}, "a.pt", form, protocol)
        message = refusal(path, errno.ENOTSUP)
        assert "'b.c' is a pickled " in message
        assert name in message
        assert "state_dict()" in message
    assert "keyed by" in refusal(save({A: 1}, "a.pt", form, protocol), errno.ENOTSUP)


@each_form
def test_a_pickled_module_is_refused(form):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3))
    message = refusal(save(model, form=form), errno.ENOTSUP)
    assert "the checkpoint is a pickled torch.nn.modules.container.Sequential" in message
    assert "state_dict()" in message
    assert "'ema' is a pickled" in refusal(save({"a": A, "ema": model}, form=form), errno.ENOTSUP)
    check(save({"a": A, "activation": torch.nn.ReLU()}, form=form), {"a": A})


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
    metadata = check(save(value, "a.ckpt", form, protocol), leaves(value)).metadata
    assert {
        "epoch": 3,
        "optimizer_states.0.param_groups.0.lr": optimizer.param_groups[0]["lr"],
        "optimizer_states.0.param_groups.0.betas": [0.9, 0.999],
        "lr_schedulers.0.milestones.5": 1,
        "hyper_parameters.width": 3,
        "rng.1.0": "MT19937",
        "rng.2.1": list(value["rng"][2][1]),
    }.items() <= metadata.items()
    assert not [key for key in metadata if key.startswith("state_dict")]
