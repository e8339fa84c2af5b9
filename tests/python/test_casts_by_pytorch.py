"""Casts that an optimiser or a module's own code makes within load_into() lose only precision."""

import lazytensor
import pytest

torch = pytest.importorskip("torch")
nn = torch.nn
PATH = "c.safetensors"
F16_MAX = 65504
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(params=["ours", "torch", "memory"])
def stored(request):
    def store(state):
        if request.param == "memory":
            return state
        (lazytensor.save if request.param == "ours" else torch.save)(state, PATH)
        return PATH

    return store


def adam(dtype):
    return torch.optim.Adam([nn.Parameter(torch.zeros(2, dtype=dtype))])


@pytest.mark.parametrize(
    ("wide", "narrow", "gradient", "shown", "most"),
    [
        (torch.float32, torch.float16, 1e5, r"(1e\+07|1000000\d)", F16_MAX),
        (torch.float64, torch.float32, 1e25, r"1[.\d]*e\+47", torch.finfo(torch.float32).max),
    ],
)
def test_an_optimisers_state(stored, wide, narrow, gradient, shown, most):
    first, resumed = adam(wide), adam(narrow)
    first.param_groups[0]["params"][0].grad = torch.tensor([1, gradient], dtype=wide)
    first.step()
    path = stored({"adam": first.state_dict()})
    with pytest.raises(ValueError, match=rf"'adam\.state\.0\.exp_avg_sq'.* value {shown} does not"):
        lazytensor.load_into(path, {"adam": resumed})
    assert not resumed.state
    lazytensor.load_into(path, {"adam": resumed}, saturate=True)
    want = torch.tensor([0.001, most], dtype=narrow)
    torch.testing.assert_close(resumed.state_dict()["state"][0]["exp_avg_sq"], want)


class Custom(nn.Module):
    def __init__(self, load, dtype=torch.float16):
        super().__init__()
        self.w, self.load = nn.Parameter(torch.zeros(2, dtype=dtype)), load

    @torch.no_grad()
    def _load_from_state_dict(self, state, prefix, *_):
        self.load(self, state[f"{prefix}w"])


def unseen_by_torch_function(net, value):
    with torch._C.DisableTorchFunction():
        net.w.copy_(value)


LOADS = {
    "copy_": lambda net, value: net.w.copy_(value),
    "computed": lambda net, value: net.w.copy_(value * 1),
    "data": lambda net, value: net.w.data.copy_(value),
    "parts": lambda net, value: [net.w[i : i + 1].copy_(value[i]) for i in range(2)],
    "setitem": lambda net, value: net.w.__setitem__(slice(None), value),
    "foreach": lambda net, value: torch._foreach_copy_([net.w], [value]),
    "half": lambda net, value: net.w.copy_(value.half()),
    "to": lambda net, value: setattr(net, "w", nn.Parameter((value + 0).to(net.w))),
    "type_as": lambda net, value: setattr(net.w, "data", value.type_as(net.w)),
    "by numpy": lambda net, value: net.w.data.copy_(torch.from_numpy(value.numpy().copy())),
    "afterwards": lambda net, value: (net.float().w.copy_(value), net.half()),
    "unseen": unseen_by_torch_function,
}


@pytest.fixture(params=[False, True], ids=["", "inference"])
def any_grad_mode(request):
    with torch.inference_mode(request.param):
        yield


@pytest.mark.usefixtures("any_grad_mode")
@pytest.mark.parametrize("way", LOADS)
def test_a_modules_own_code(stored, way):
    path = stored({"net": {"w": torch.tensor([0.1, 1e6])}})
    with pytest.raises(ValueError, match=r"'net\.w'.* value 1e\+06 does not fit F16"):
        lazytensor.load_into(path, {"net": Custom(LOADS[way])})
    lazytensor.load_into(path, {"net": (net := Custom(LOADS[way]))}, saturate=True)
    assert torch.equal(net.w, torch.tensor([0.1, F16_MAX], dtype=torch.float16))


def test_a_mask_stays_finite():
    lazytensor.save({"w": torch.tensor([0, torch.finfo(torch.float32).min])}, PATH)
    lazytensor.load_into(PATH, net := Custom(LOADS["half"]))
    assert net.w.tolist() == [0, -F16_MAX]


@pytest.mark.parametrize("value", [1e300, 1e300j])
def test_complex_numbers(value):
    torch.save({"w": torch.tensor([1, 0], dtype=torch.float64) * value}, PATH)
    net = Custom(LOADS["data"], torch.complex64)
    with pytest.raises(ValueError, match=r"'w'.* value 1e\+300 does not fit F32"):
        lazytensor.load_into(PATH, net)
    lazytensor.load_into(PATH, net, saturate=True)
    assert net.w.tolist() == [torch.finfo(torch.float32).max * (value / abs(value)), 0]


def test_an_object_that_wraps_a_module(stored):
    class Average:
        def __init__(self):
            self.net = nn.Linear(1, 1, bias=False, dtype=torch.float16)
            self.state_dict, self.load_state_dict = self.net.state_dict, self.net.load_state_dict

    with pytest.raises(ValueError, match=r"'ema\.weight'.* value 1e\+06 does not fit F16"):
        lazytensor.load_into(stored({"ema": {"weight": torch.tensor([[1e6]])}}), {"ema": Average()})


def test_casts_of_other_values_are_left_to_pytorch():
    def load(net, value):
        net.w.copy_(value[torch.tensor([1.5, 0.5]).long()])

    lazytensor.save({"w": torch.tensor([3.0, 4.0])}, PATH)
    lazytensor.load_into(PATH, net := Custom(load))
    assert net.w.tolist() == [4, 3]


def test_a_tensor_in_memory_is_named():
    with pytest.raises(ValueError, match=r"'w'.* value 1e\+06"):
        lazytensor.load({"v": torch.ones(1), "w": torch.tensor([1e6])}, dtype="f16")


def test_the_check_does_not_import_the_compiler(python):
    lazytensor.save(nn.Linear(2, 2).state_dict(), PATH)
    python("""
        import sys, lazytensor, torch
        net = torch.nn.Linear(2, 2)
        net.register_load_state_dict_pre_hook(lambda _, state, *__: state["bias"].half() is None)
        lazytensor.load_into("c.safetensors", net)
        assert "torch._dynamo" not in sys.modules
    """)
