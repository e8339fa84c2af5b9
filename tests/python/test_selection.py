"""Loading some of a file's tensors, and without a prefix."""

import pickle

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import same
from scaled import awq, save

TENSORS = {"net.a.w": np.arange(3.0), "net.a.b": np.ones(2), "net.c": np.zeros(1), "lr": np.ones(1)}
PATH = "run.safetensors"


@pytest.fixture(autouse=True)
def written(in_own_folder):
    safetensors.numpy.save_file(TENSORS, PATH)


def test_only_takes_one_pattern_or_several():
    same(lazytensor.load(PATH, only="*.w"), {"net.a.w": TENSORS["net.a.w"]})
    got = lazytensor.load(lazytensor.open(PATH), only=["l?", "net.a.*", "*.w"])
    same(got, {name: TENSORS[name] for name in ("lr", "net.a.w", "net.a.b")})
    with pytest.raises(ValueError, match=r"run.safetensors.*no tensor matches 'head\.\*'"):
        lazytensor.load(PATH, only=["lr", "head.*"])


@pytest.mark.parametrize("only", ["net.a.*", "a.*"])
def test_a_pattern_may_have_the_prefix_or_not(only):
    got = lazytensor.load(PATH, only=only, strip_prefix="net.")
    same(got, {"a.w": TENSORS["net.a.w"], "a.b": TENSORS["net.a.b"]})


def test_an_open_file_keeps_its_names_when_it_is_pickled():
    file = pickle.loads(pickle.dumps(lazytensor.open(PATH, strip_prefix="net.")))
    assert sorted(file) == ["a.b", "a.w", "c", "lr"]


def test_they_are_refused_where_they_would_do_nothing():
    with pytest.raises(TypeError, match="give it to open"):
        lazytensor.load(lazytensor.open(PATH), strip_prefix="net.")
    with pytest.raises(TypeError, match="not for a dict"):
        lazytensor.load(TENSORS, only="lr")


def test_only_passes_over_a_member_that_cannot_be_read():
    np.savez("a.npz", good=np.ones(2), objects=np.array([{}]))
    same(lazytensor.load("a.npz", only="good"), {"good": np.ones(2)})


def test_a_trainers_checkpoint_loads_into_its_bare_model(torch):
    def net():
        return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))

    want, got = net(), net()
    wrapped = torch.nn.ModuleDict({"module": want})
    torch.save({"state_dict": wrapped.state_dict(), "loss": torch.ones(1)}, "last.ckpt")
    prefix = "state_dict.module."
    lazytensor.load_into("last.ckpt", got, only=f"{prefix}*", strip_prefix=prefix, strict=True)
    same(got.state_dict(), want.state_dict())

    with pytest.raises(ValueError, match=r"missing.*'1.weight'"):
        lazytensor.load_into("last.ckpt", net(), only="0.*", strip_prefix=prefix)
    report = lazytensor.load_into("last.ckpt", net(), only="0.*", strip_prefix=prefix, strict=False)
    assert ("1.weight" in report.missing, report.unexpected) == (True, [])


def test_scaled_weights_are_picked_by_their_decoded_names():
    folder = save(weight := awq())
    got = lazytensor.load(folder, dtype="F32", only="fc.weight", strip_prefix="fc.")
    same(got, {"weight": weight.values.copy()})
    got["weight"][:] = 0
    lazytensor.load_into(folder, got, only="weight", strip_prefix="fc.")
    same(got, {"weight": weight.values.copy()})
