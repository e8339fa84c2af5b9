"""The tool keeps the nesting of a PyTorch checkpoint, or says what it leaves out."""

import argparse
import math
import warnings
from collections import Counter
from http import HTTPStatus

import lazytensor
import pytest
import safetensors
from cli.conftest import Tool

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.plain_build

OUT = "out.safetensors"
A, B = torch.arange(3.0), torch.ones(2, 2)


def convert(value, *options, out=OUT, **how):
    torch.save(value, "in.pt", **how)
    done = Tool().run("convert", "in.pt", out, *options)
    assert done.returncode == 0, done.stderr
    return done.stderr


def load(path=OUT):
    return lazytensor.load(path, framework="torch")


def check_equal(got, want):
    assert type(got) is type(want)
    if isinstance(want, dict):
        assert getattr(got, "_metadata", None) == getattr(want, "_metadata", None)
        check_equal(list(got.items()), list(want.items()))
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            check_equal(*pair)
    elif isinstance(want, torch.Tensor):
        assert got.dtype == want.dtype and torch.equal(got, want)
    else:
        assert repr(got) == repr(want)


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("options", [[], ["--shard-size=16"]])
def test_a_training_state_comes_back_as_it_was(zipped, options):
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    optimiser = torch.optim.Adam(model.parameters())
    model(torch.randn(4, 2)).sum().backward()
    optimiser.step()
    weights = model.state_dict()
    weights._metadata["0"]["note"] = "é"
    state = {
        "z": [B, (A, {0.1: A + 1, None: B + 2, "a.b": A + 3})],
        "model": weights,
        "optimiser": optimiser.state_dict(),
        "plain": [0.1, 2.0, -0.0, 1e300, math.inf, -(2**63), b"\xff", {3}, Counter([5]), {}],
    }
    assert convert(state, *options, _use_new_zipfile_serialization=zipped) == ""
    check_equal(load(f"{OUT}.index.json" if options else OUT), state)


def test_a_modules_state_dict_keeps_its_versions():
    assert convert(weights := torch.nn.BatchNorm1d(2).state_dict()) == ""
    got = load()
    assert (got._metadata, got.keys()) == ({"": {"version": 2}}, weights.keys())


@pytest.mark.parametrize("value", [{"a": A}, A])
def test_flat_tensors_get_no_state(value):
    assert convert(value) == ""
    with safetensors.safe_open(OUT, "pt") as file:
        assert not file.metadata()


def test_values_that_a_state_cannot_hold_are_named():
    args = argparse.Namespace(lr=1)
    warning = convert({"args": args, "x": A, "kinds": [torch.half, 1], "hooks": {Counter: B}})
    assert warning == (
        "tensor-inspect: in.pt: a state cannot hold 2 of its values, which are left out or "
        "changed: argparse.Namespace in 'args' (now a dict), torch.float16 in 'kinds'\n"
    )
    rest = {"x": A, "kinds": [None, 1], "hooks": {"collections.Counter": B}}
    check_equal(load(), {"args": {"lr": 1}} | rest)


def test_modules_objects_and_arrays_keep_their_places():
    layer = torch.nn.Linear(2, 2)
    ema = argparse.Namespace(net=layer, decay=0.5)
    convert({"net": layer, "by": {HTTPStatus.OK: A}, "ema": ema, "rng": ("MT", B.numpy())})
    state = dict(layer.state_dict())
    inner = {f"net.{name}": t for name, t in state.items()} | {"decay": 0.5}
    check_equal(load(), {"net": state, "by": {"200": A}, "ema": inner, "rng": ("MT", B)})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_quantised_module_is_not_loaded_into():
    torch.save((layer := torch.ao.nn.quantized.Linear(2, 2)).state_dict(), "in.pt")
    with pytest.raises(ValueError, match=r"in\.pt': a quantised module needs its weights' codes"):
        lazytensor.load_into("in.pt", layer)


def test_a_pickled_module_loads_into_a_module():
    def make(seed):
        torch.manual_seed(seed)
        net = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.InstanceNorm1d(2, affine=True))
        graph = torch.randn(4, 4).relu()
        net.register_buffer("coo", graph.to_sparse())
        net.register_buffer("csr", graph.to_sparse_csr())
        net.register_buffer("bsc", graph.to_sparse_bsc((1, 2)))
        return net

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        saved, fresh = make(0), [make(seed) for seed in (1, 2, 3)]
    torch.save(saved, "whole.pt")
    torch.save({"net": saved, "ema": argparse.Namespace(net=saved)}, "in.pt")
    lazytensor.load_into("whole.pt", fresh[0], strict=True)
    lazytensor.load_into("in.pt", {"net": fresh[1], "ema": {"net": fresh[2]}}, strict=True)
    for net in fresh:
        for got, wanted in zip(net.state_dict().values(), saved.state_dict().values(), strict=True):
            assert got.layout == wanted.layout and torch.equal(got.to_dense(), wanted.to_dense())


@pytest.mark.parametrize("seed", [2**63, 2**64 - 1])
def test_a_large_integer_is_left_out_alone(seed):
    numbers = [2**63 - 1, -(2**63), 1e19, 9.5e18, 1.2345678901234567e-4, 0.9876543210987654]
    kept = {"m": [A], "numbers": numbers, "texts": [f'"{seed}', "\\", str(seed)]}
    assert "1 of its values, which are left out: uint64 in 'seed'" in convert(kept | {"seed": seed})
    check_equal(load(), kept)


@pytest.mark.parametrize(
    ("value", "cause", "flat"),
    [
        ([A, B], "must be a dict", {"0": A, "1": B}),
        ({"q": {A}, "m": [B]}, "are not items", {"q.0": A, "m.0": B}),
    ],
)
def test_nesting_that_a_state_cannot_hold_is_said(value, cause, flat):
    warning = convert(value)
    assert "in.pt: its nesting is left out" in warning and cause in warning
    check_equal(dict(sorted(load().items())), dict(sorted(flat.items())))


@pytest.mark.parametrize(("out", "options"), [("a.npz", []), (OUT, ["--only=m.0"])])
def test_an_output_that_cannot_have_the_nesting_is_said(out, options):
    assert "without its nesting" in convert({"m": [A, B]}, *options, out=out)
    assert torch.equal(load(out)["m.0"], A)
