"""save_model() and load_model() beside those of safetensors."""

import copy
import json
from pathlib import Path

import pytest
import safetensors
from arrays import same
from lazytensor.safetensors import torch as ours

PATH = "m.safetensors"


@pytest.fixture
def theirs(torch):
    return pytest.importorskip("safetensors.torch")


@pytest.fixture
def make(torch):
    def module(kind, seed=0):
        torch.manual_seed(seed)
        net = torch.nn.Module()
        net.b = torch.nn.Linear(3, 4)
        if kind != "fewer":
            net.a = net.b if kind == "tied" else torch.nn.Linear(5 if kind == "wider" else 3, 4)
        if kind == "views":
            net.register_buffer("whole", torch.rand(4, 6))
            net.register_buffer("row", net.whole[2])
        if kind == "norm":
            net.norm = torch.nn.BatchNorm1d(4).half()
        return net

    return module


def parts(path):
    """The order of its metadata is left out, as safetensors has none."""
    data = Path(path).read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    return end, json.loads(data[8:end]), data[end:]


KINDS = ["plain", "tied", "views", "fewer", "wider", "norm"]


@pytest.mark.parametrize("metadata", [None, {"b.bias": "the caller's"}])
@pytest.mark.parametrize("kind", KINDS)
def test_a_save_keeps_the_same_names(theirs, make, kind, metadata):
    net, given = make(kind), copy.copy(metadata)
    ours.save_model(net, PATH, given)
    assert given == metadata
    theirs.save_model(net, "theirs", copy.copy(metadata))
    assert parts(PATH) == parts("theirs")


@pytest.mark.parametrize("strict", [True, False])
@pytest.mark.parametrize("saved", KINDS)
def test_a_load_has_the_same_outcome(theirs, make, saved, strict):
    def outcome(package, net):
        try:
            return package.load_model(net, PATH, strict)
        except RuntimeError as error:
            return "size mismatch" if "size mismatch" in str(error) else str(error)

    theirs.save_model(make(saved), PATH)
    for kind in KINDS:
        mine, real = make(kind, 1), make(kind, 1)
        got, want = outcome(ours, mine), outcome(theirs, real)
        if isinstance(want, tuple):
            got, want = (got[0], sorted(got[1])), (want[0], sorted(want[1]))
        assert got == want, kind
        same(mine.state_dict(), real.state_dict())


def test_a_tie_loads_from_whichever_name_the_file_has(make):
    ours.save_model(saved := make("fewer"), PATH)
    net = make("tied", 1)
    assert ours.load_model(net, PATH) == (set(), [])
    same(net.a.weight, saved.b.weight)


def test_views_that_theirs_refuses(torch):
    def module(seed):
        flat, net = torch.rand(40, generator=torch.Generator().manual_seed(seed)), torch.nn.Module()
        views = {"head": flat[:12].view(3, 4).T, "inner": flat[2:5], "later": flat[10:20]}
        views |= {"even": flat[20::2], "odd": flat[21:30:2], "later_too": flat[10:20]}
        for name, view in views.items():
            net.register_buffer(name, view)
        return net

    ours.save_model(module(0), PATH, force_contiguous=False)
    with safetensors.safe_open(PATH, "pt") as file:
        assert file.metadata() == {"inner": "head", "later_too": "later"}
    net = module(1)
    assert ours.load_model(net, PATH) == (set(), [])
    same(net.state_dict(), module(0).state_dict())


def test_a_module_on_the_meta_device_gets_its_values(torch, make):
    ours.save_model(make("tied"), PATH)
    with torch.device("meta"):
        net = make("tied")
    assert ours.load_model(net, PATH) == (set(), [])
    same(net.state_dict(), make("tied").state_dict())


def test_a_value_that_would_become_infinite_is_an_error(torch):
    ours.save_file({"weight": torch.full((1, 1), 1e9)}, PATH)
    with pytest.raises(safetensors.SafetensorError, match="weight"):
        ours.load_model(torch.nn.Linear(1, 1, bias=False).half(), PATH)


def test_storages(torch, theirs):
    for tensor in (torch.ones(9)[3:5], torch.ones(0), torch.ones(2, device="meta")):
        assert ours.storage_ptr(tensor) == theirs.storage_ptr(tensor)
        assert ours.storage_size(tensor) == theirs.storage_size(tensor)
    sparse = torch.eye(2).to_sparse()
    assert ours.storage_ptr(sparse) == theirs.storage_ptr(sparse)
    assert {name: ours._getdtype(name) for name in theirs._TYPES} == theirs._TYPES
