"""Nested states, and their format."""

import json
import math
from collections import Counter, OrderedDict, defaultdict
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from arrays import same
from cli.conftest import Tool

PATH = "s.safetensors"
KEPT = Path(__file__).parents[1] / "kept" / "v1-state.safetensors"
KEPT_2 = KEPT.with_name("v2-state.safetensors")


def every_kind():
    """What the kept file holds. Never change it."""
    tied = np.arange(6, dtype=np.float32).reshape(2, 3)
    return {
        "model": {"embed": tied, "head": tied, "count": np.array(3, np.int64)},
        "optimizer": {
            "state": {0: {"m": np.full(2, 0.5, np.float16)}, "0": {"m": np.zeros(0, np.uint8)}},
            "groups": [{"betas": (0.9, 0.999), "params": [0, 1], "fused": None, "on": True}],
        },
        "model.count": np.array([True]),
        "floats": [math.inf, -math.inf, math.nan, -0.0, 1.0, 5e-324],
        "others": [2**70, "é\0\ud800", b"\0\xff", complex(1, math.inf), {1, 2}, (), [], {}],
        "keys": {None: 1, (1, "a"): 2, 2.5: 3, False: 4},
        "decoy": {"tensor": "model.embed"},
    }


def every_mapping():
    """What the second kept file holds. Never change it."""
    net = OrderedDict(w=np.ones(2, np.float32), b=np.arange(3))
    net._metadata = OrderedDict({"": {"version": 2}, "a": {"version": 1, "norm": {"w": (1,)}}})
    return {
        "net": net,
        "order": OrderedDict([(2, "x"), (1, "y")]),
        "milestones": Counter([7, 7, 9]),
        "state": defaultdict(dict, {0: defaultdict(list, a=[np.zeros(1)])}),
    }


def identical(got, want):
    assert type(got) is type(want)
    if isinstance(want, dict):
        for attribute in "_metadata", "default_factory":
            assert getattr(got, attribute, None) == getattr(want, attribute, None)
        identical(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            identical(*pair)
    elif hasattr(want, "shape"):
        same(got, want)
    else:
        assert repr(got) == repr(want)


def with_state(text):
    safetensors.numpy.save_file({"x": np.ones(1)}, PATH, {"lazytensor.state": text})


@pytest.mark.parametrize(
    ("path", "options"), [(PATH, {}), (PATH, {"shard_bytes": 8}), ("s.ltz", {})]
)
def test_every_kind_survives(path, options):
    lazytensor.save(every_kind(), path, {"note": "x"}, **options)
    got = lazytensor.load(path)
    identical(got, every_kind())
    assert got["model"]["head"] is got["model"]["embed"]
    assert lazytensor.open(path).metadata.keys() - {"total_size"} == {"note", "format"}


def test_the_kept_file_opens():
    got = lazytensor.load(KEPT)
    identical(got, every_kind())
    assert got["model"]["head"] is got["model"]["embed"]


@pytest.mark.parametrize("shard_bytes", [0, 8])
def test_mappings_keep_their_types(shard_bytes):
    lazytensor.save(every_mapping(), PATH, shard_bytes=shard_bytes)
    identical(lazytensor.load(PATH), every_mapping())
    identical(lazytensor.load(KEPT_2), every_mapping())


def test_a_factory_that_a_file_cannot_name_is_left_out():
    lazytensor.save({"a": defaultdict(lambda: 1, b=2)}, PATH)
    identical(lazytensor.load(PATH), {"a": {"b": 2}})


@pytest.mark.parametrize("nested", [False, True])
def test_modules_get_their_versions(torch, nested):
    class Scale(torch.nn.Linear):
        _version = 2

        def _load_from_state_dict(self, state, prefix, metadata, *rest):
            if metadata.get("version", 1) < 2:
                state[f"{prefix}weight"] = state[f"{prefix}weight"].exp()
            super()._load_from_state_dict(state, prefix, metadata, *rest)

    old, new = torch.nn.Sequential(Scale(2, 2)), torch.nn.Sequential(Scale(2, 2))
    weights, parameter = old.state_dict(), new[0].weight
    old.load_state_dict(weights, assign=True)
    lazytensor.save({"net": weights} if nested else weights, PATH, shard_bytes=8)
    state = lazytensor.load(PATH, "torch")
    new.load_state_dict(state["net"] if nested else state)
    assert new[0].weight is parameter and torch.equal(parameter, old[0].weight)


def test_a_schedule_with_milestones_resumes(torch):
    def make():
        rates = torch.optim.lr_scheduler
        optimizer = torch.optim.SGD([torch.ones(1)], lr=1)
        parts = [rates.ConstantLR(optimizer, 1), rates.MultiStepLR(optimizer, [1, 1], 0.5)]
        return rates.SequentialLR(optimizer, parts, [2])

    lazytensor.save(make().state_dict(), PATH)
    schedule = make()
    schedule.load_state_dict(lazytensor.load(PATH, "torch"))
    for _ in range(3):
        schedule.optimizer.step()
        schedule.step()
    assert schedule.get_last_lr() == [0.25]


@pytest.mark.parametrize("make", [every_kind, every_mapping])
def test_an_open_file_is_saved_with_its_state_and_metadata(make):
    lazytensor.save(make(), PATH, {"by": "me", "day": "1"}, shard_bytes=8)
    lazytensor.save(lazytensor.open(PATH), PATH, {"day": "2"})
    identical(lazytensor.load(PATH), make())
    assert lazytensor.open(PATH).metadata == {"by": "me", "day": "2", "format": "pt"}
    lazytensor.save({"old": lazytensor.open(PATH), "step": 2}, PATH)
    identical(lazytensor.load(PATH), {"old": make(), "step": 2})
    with pytest.warns(UserWarning, match="without its nesting"):
        lazytensor.save(lazytensor.open(PATH), "s.npz")


def checkpoint(torch):
    net = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    optimizer = torch.optim.Adam(net.parameters())
    net(torch.rand(4, 2)).sum().backward()
    optimizer.step()
    return {"net": net.state_dict(), "adam": optimizer.state_dict(), "step": 900, "best": math.inf}


@pytest.mark.parametrize("shard_bytes", [0, 8])
def test_a_pytorch_checkpoint_is_saved_with_its_nesting(torch, shard_bytes):
    torch.save(want := checkpoint(torch), "c.pt")
    lazytensor.save(lazytensor.open("c.pt"), PATH, {"by": "me"}, shard_bytes=shard_bytes)
    identical(lazytensor.load(PATH, "torch"), want)
    assert lazytensor.open(PATH).metadata.items() >= {("by", "me"), ("step", "900")}
    lazytensor.save({"run": lazytensor.open("c.pt")}, "run.safetensors", shard_bytes=shard_bytes)
    identical(lazytensor.load("run.safetensors", "torch"), {"run": want})
    with pytest.warns(UserWarning, match="without its nesting"):
        lazytensor.save(lazytensor.open("c.pt"), "s.npz")


def test_a_pytorch_state_dict_is_saved_with_its_versions(torch):
    torch.save(want := checkpoint(torch)["net"], "c.pt")
    lazytensor.save(lazytensor.open("c.pt"), PATH)
    assert lazytensor.load(PATH)._metadata == want._metadata
    lazytensor.save({"run": lazytensor.open("c.pt")}, PATH)
    identical(lazytensor.load(PATH, "torch"), {"run": want})


@pytest.mark.parametrize("within", [lambda state: state, lambda state: {"run": state}])
def test_a_pickled_object_that_is_left_out_is_named(torch, within):
    torch.save({"args": range(3), "w": [torch.ones(2)], "step": 1}, "c.pt")
    with pytest.warns(UserWarning, match=r"c\.pt.*left out.*range in 'args'"):
        lazytensor.save(within(lazytensor.open("c.pt")), PATH)
    identical(lazytensor.load(PATH, "torch"), within({"w": [torch.ones(2)], "step": 1}))


@pytest.mark.parametrize("ours", [False, True])
def test_load_into_sees_the_state_of_an_open_file_within_a_dict(torch, ours):
    tied = torch.ones(1)
    want = {"a": tied, "b": tied, "c": torch.tensor([2.0]), "step": 900}
    (lazytensor.save if ours else torch.save)(want, PATH)
    got = {"a": None, "b": None, "c": None, "step": 0}
    lazytensor.load_into({"run": lazytensor.open(PATH)}, {"run": got}, strict=True)
    identical(got, want)


def test_each_name_is_written_a_fixed_number_of_times():
    weights = {f"layer{i}.weight": np.full(1, i) for i in range(40)}
    tied = {f"tied{i}.weight": array for i, array in enumerate(weights.values())}
    lazytensor.save({"net": weights | tied, "step": 1}, PATH, shard_bytes=8)
    text = b"".join(path.read_bytes() for path in Path().glob("*.safetensors"))
    assert 0 < text.count(b"tied7.weight") < text.count(b"layer7.weight") <= 5
    identical(lazytensor.load(PATH), {"net": weights | tied, "step": 1})


def test_safetensors_reads_it_and_it_is_strict_json():
    lazytensor.save(every_kind(), PATH)
    file = safetensors.safe_open(PATH, "np")
    stored = ["model.count", "model.count#2", "model.embed", "optimizer.state.0.m"]
    assert file.keys() == [*stored, "optimizer.state.0.m#2"]
    same(file.get_tensor("model.embed"), every_kind()["model"]["embed"])
    state = json.loads(file.metadata()["lazytensor.state"], parse_constant=pytest.fail)
    assert (state["version"], state["ties"]) == (1, {"model.head": "model.embed"})


def test_ties_are_listed_by_open_and_survive_a_copy():
    tied = np.arange(4)
    lazytensor.save({"a": tied, "b": tied[:], "c": tied[:3]}, PATH)
    file = lazytensor.open(PATH)
    assert (sorted(file), len(file), "b" in file) == (["a", "b", "c"], 3, True)
    same(file["b"], tied)
    lazytensor.save(file, "copy.safetensors")
    assert sorted(safetensors.numpy.load_file("copy.safetensors")) == ["a", "c"]
    same(lazytensor.load("copy.safetensors"), {"a": tied, "b": tied, "c": tied[:3]})


def test_a_shard_opens_alone():
    first, second = np.arange(4), np.ones(4)
    tensors = {"a": first, "b": second, "c": first, "d": second}
    lazytensor.save(tensors, PATH, shard_bytes=32)
    same(lazytensor.load("s-00002-of-00002.safetensors"), {"b": second, "d": second})
    lazytensor.save({**tensors, "epoch": 1}, PATH, shard_bytes=32)
    assert list(lazytensor.open("s-00001-of-00002.safetensors")) == ["a", "c"]
    for number in 1, 2:
        with pytest.raises(ValueError, match="only a part"):
            lazytensor.load(f"s-0000{number}-of-00002.safetensors")


def test_numpys_scalars_become_pythons():
    lazytensor.save({np.int8(1): np.float32(0.5), "b": np.True_, "s": np.str_("x")}, PATH)
    identical(lazytensor.load(PATH), {1: 0.5, "b": True, "s": "x"})


def test_training_resumes_to_the_bit(torch):
    def make(seed):
        torch.manual_seed(seed)
        net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.Dropout(), torch.nn.Linear(3, 3))
        net[2].weight = net[0].weight
        optimizer = torch.optim.AdamW(net.parameters())
        return net, optimizer, torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=0)

    def train(net, optimizer, schedule):
        for _ in range(4):
            optimizer.zero_grad()
            loss = net(torch.randn(8, 3)).square().mean()
            loss.backward()
            optimizer.step()
            schedule.step(loss.item())
        return dict(net.state_dict())

    first = make(1)
    train(*first)
    state = {"parts": [part.state_dict() for part in first], "rng": torch.get_rng_state()}
    lazytensor.save_async(state, PATH).result()
    want = train(*first)
    second = make(2)
    state = lazytensor.load(PATH, "torch")
    for part, saved in zip(second, state["parts"], strict=True):
        part.load_state_dict(saved)
    torch.set_rng_state(state["rng"])
    same(train(*second), want)


def test_a_state_that_contains_itself():
    state = {}
    state["again"] = [state]
    with pytest.raises(ValueError, match="contains itself"):
        lazytensor.save(state, PATH)


def test_a_later_version_is_refused():
    with_state('{"version":3}')
    with pytest.raises(ValueError, match=r"s\.safetensors.*version 3"):
        lazytensor.load(PATH)


ROOTS = ['{"tensor":"x"}', '{"dict":[]}', '{"dict":[["a",{"tensor":"y"}]]}', '{"dict":[1]}']
ROOTS += ['{"dict":[[[],{"tensor":"x"}]]}', '{"dict":[["a",{"eval":"1"}]]}', "[" * 5000]
ROOTS += ['{"defaultdict":[["a",{"tensor":"x"}]],"factory":"exit"}', '{"counter":1}']
ROOTS += [f'{{"ordered":[["a",{{"tensor":"x"}}]],"modules":{bad}}}' for bad in ("1", '{"":[]}')]
DAMAGED = ["", "[]", "{}", '{"version":1,"ties":3,"root":null}']
DAMAGED += [f'{{"version":1,"ties":{{}},"root":{root}}}' for root in ROOTS]


@pytest.mark.parametrize("text", DAMAGED, ids=lambda text: text[-40:])
def test_damage_is_refused(text):
    with_state(text)
    with pytest.raises(ValueError, match=r"s\.safetensors.*is damaged"):
        lazytensor.load(PATH)


def convert(*args):
    done = Tool().run("convert", *args)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("options", [[], ["--only=*"]])
@pytest.mark.parametrize(("path", "make"), [(KEPT, every_kind), (KEPT_2, every_mapping)])
def test_the_tool_converts_a_whole_state_as_it_is(path, make, options):
    assert convert(path, "shards/", "--shard-size=24", *options) == ""
    identical(lazytensor.load("shards"), make())
    assert convert("shards", PATH) == ""
    identical(lazytensor.load(PATH), make())


@pytest.mark.parametrize(
    ("pattern", "names"), [("model.[eh]*", ["embed", "head"]), ("model.embed", ["embed"])]
)
def test_the_tool_takes_tensors_out_of_a_state(pattern, names):
    assert "without its nesting and plain values" in convert(KEPT, PATH, "--only", pattern)
    wanted = {f"model.{name}": every_kind()["model"][name] for name in names}
    identical(lazytensor.load(PATH), wanted)
    identical(dict(sorted(safetensors.numpy.load_file(PATH).items())), wanted)


def test_the_tool_keeps_tied_names_where_there_is_no_metadata():
    tied, other = np.arange(6.0), np.ones(2)
    lazytensor.save({"embed": tied, "x": other, "head": tied}, PATH)
    assert convert(PATH, "all.npz") == convert(PATH, "some.npz", "--only=[hx]*") == ""
    with np.load("all.npz") as whole, np.load("some.npz") as part:
        identical(dict(whole), {"embed": tied, "x": other, "head": tied})
        identical(dict(part), {"x": other, "head": tied})


def test_a_kept_distributed_checkpoint_of_two_ranks():
    state = lazytensor.load(Path(__file__).parents[1] / "kept" / "v1-dcp")
    assert state.pop("weight").tolist() == np.arange(15).reshape(5, 3).tolist()
    assert state == {"keys": {3: (1, "x"), 4: {}}, "step": 7}
