"""load_into() beside load_state_dict(), which is given the same state from memory."""

import copy
import io
from collections import Counter

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import flip_last_byte

torch = pytest.importorskip("torch")
nn = torch.nn
PATH = "m.safetensors"
# PyTorch warns of the fake driver, if an earlier test has loaded that.
pytestmark = pytest.mark.filterwarnings(
    "error::UserWarning", "ignore::FutureWarning", "ignore:CUDA initialization"
)


@pytest.fixture(params=["ours", "torch"])
def save(request):
    def write(state):
        (lazytensor.save if request.param == "ours" else torch.save)(state, PATH)

    return write


def equal(got, want):
    assert type(got) is type(want) or (isinstance(got, dict) and not isinstance(want, Counter))
    if isinstance(want, torch.Tensor):
        torch.testing.assert_close(got, want, rtol=0, atol=0)
    elif isinstance(want, dict):
        assert got.keys() == want.keys()
        for key in want:
            equal(got[key], want[key])
    elif isinstance(want, list | tuple):
        for pair in zip(got, want, strict=True):
            equal(*pair)
    else:
        assert got == want


def trained(net):
    with torch.no_grad():
        for tensor in (*net.parameters(), *net.buffers()):
            tensor.add_(torch.randint_like(tensor, 1, 9))
    return net


def small():
    return nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Linear(3, 4))


def hooked(net):
    """Takes the way through load_state_dict()."""
    net.register_load_state_dict_pre_hook(lambda *_: None)
    return net


class Extra(nn.Linear):
    """Keeps the very tensor that it is given, and reads its weight meanwhile."""

    def __init__(self):
        super().__init__(4, 3)
        self.extra, self.seen = {"peak": torch.rand(2, device="cpu"), "bits": (1, b"\xff")}, None

    def get_extra_state(self):
        return self.extra

    def set_extra_state(self, state):
        self.extra, self.seen = state, self.weight.sum().item()


class Transposed(nn.Linear):
    """Its state dict is a copy, in another layout."""

    def __init__(self):
        super().__init__(4, 3)
        self.register_state_dict_post_hook(self.turn)
        self.register_load_state_dict_pre_hook(self.turn)

    @staticmethod
    def turn(_, state, prefix, *__):
        state[f"{prefix}weight"] = state[f"{prefix}weight"].T.contiguous()


class Versioned(nn.Linear):
    _version = 3

    def __init__(self):
        super().__init__(4, 3)

    def _load_from_state_dict(self, state, prefix, notes, *rest):
        if notes.get("version", 1) < 3:
            state[f"{prefix}bias"] = -state[f"{prefix}bias"]
        super()._load_from_state_dict(state, prefix, notes, *rest)
        self.seen = self.bias.tolist()


class Replacing(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)

    def _load_from_state_dict(self, state, prefix, *_):
        self.weight = nn.Parameter(state[f"{prefix}weight"])
        self.bias.data.copy_(state[f"{prefix}bias"])


class Renaming(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(4, 3))

    def load_state_dict(self, state):
        return super().load_state_dict({name.lower(): value for name, value in state.items()})


def with_post_hook():
    net = small()
    net.register_load_state_dict_post_hook(
        lambda module, _: setattr(module, "seen", module[0].weight.tolist())
    )
    return net


def tied():
    net = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 5), nn.Linear(4, 5))
    net[1].weight, net[2].weight = net[0].weight, nn.Parameter(net[0].weight.detach())
    return net


def tied_by_transpose():
    net = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 4))
    net[1].weight = nn.Parameter(net[0].weight.detach().T)
    return net


MODULES = {
    "plain": small,
    "hooked": lambda: hooked(small()),
    "extra state": lambda: nn.Sequential(nn.Linear(2, 4), Extra()),
    "copies": lambda: nn.Sequential(Transposed(), Transposed()),
    "versions": lambda: nn.Sequential(Versioned()),
    "replacing": Replacing,
    "its own load_state_dict": Renaming,
    "post-hook": with_post_hook,
    "tied": tied,
    "tied and hooked": lambda: hooked(tied()),
    "tied by a transpose": tied_by_transpose,
    "one module twice": lambda: nn.Sequential(*[hooked(small())] * 2),
    "weight norm": lambda: nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 4, 3)),
    "older spectral norm": lambda: nn.utils.spectral_norm(nn.Linear(4, 3)),
    "lstm": lambda: nn.LSTM(3, 2),
    "channels last": lambda: nn.Conv2d(3, 2, 2).to(memory_format=torch.channels_last),
}


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("kind", MODULES)
def test_a_module_ends_as_it_would(save, kind, device):
    make = MODULES[kind]
    state = trained(make()).state_dict()
    save({"net": state})
    want = make()
    want.load_state_dict(copy.deepcopy(state))
    with torch.device(device):
        got = make()
    before = dict(got.named_parameters(remove_duplicate=False))
    lazytensor.load_into(PATH, {"net": got}, strict=True)
    equal(got.state_dict(), want.state_dict())
    for mine, theirs in zip(got.modules(), want.modules(), strict=True):
        assert getattr(mine, "seen", None) == getattr(theirs, "seen", None)
        assert len(mine._load_state_dict_pre_hooks) == len(theirs._load_state_dict_pre_hooks)
        assert len(mine._load_state_dict_post_hooks) == len(theirs._load_state_dict_post_hooks)

    def sharing(net):
        places = [p.data_ptr() for _, p in net.named_parameters(remove_duplicate=False)]
        return [places.index(place) for place in places]

    assert sharing(got) == sharing(want)
    for (name, mine), theirs in zip(got.named_parameters(), want.parameters(), strict=True):
        assert (type(mine), mine.requires_grad) == (nn.Parameter, True)
        assert mine.stride() == theirs.stride()
        assert kind == "replacing" or mine is before[name]


def test_an_older_version_is_converted(save):
    state = Versioned().state_dict()
    state._metadata[""]["version"] = 2
    save(state)
    lazytensor.load_into(PATH, got := Versioned())
    equal(got.bias.detach(), -state["bias"])


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_batch_norm_needs_its_count_only_in_version_2(save, device):
    state = trained(small()).state_dict()
    del state["1.num_batches_tracked"]
    with torch.device(device):
        got = small()
    save(state)
    with pytest.raises(ValueError, match=r"missing: '1\.num_batches_tracked'"):
        lazytensor.load_into(PATH, got)
    save(dict(state))
    lazytensor.load_into(PATH, got, strict=True)
    equal(dict(got.state_dict()), {**state, "1.num_batches_tracked": torch.tensor(0)})


def test_a_lazy_module_takes_its_shapes_from_the_file(save):
    save(state := nn.Linear(4, 3).state_dict())
    lazytensor.load_into(PATH, got := nn.LazyLinear(3))
    equal(got.state_dict(), state)


def lazy_on_meta():
    return nn.Sequential(nn.LazyLinear(3, device="meta"), nn.LazyBatchNorm1d(device="meta"))


def test_a_lazy_module_on_the_meta_device_gets_memory(save):
    save(state := trained(small()[:2]).state_dict())
    lazytensor.load_into(PATH, got := lazy_on_meta(), strict=True)
    got.eval()(torch.ones(2, 4))
    equal(got.state_dict(), state)


def test_a_lazy_parameter_that_the_file_lacks_is_missing():
    lazytensor.save({"weight": torch.ones(3, 4)}, PATH)
    with pytest.raises(ValueError, match="missing: 'bias'"):
        lazytensor.load_into(PATH, got := lazy_on_meta()[0])
    assert got.weight.is_meta
    assert lazytensor.load_into(PATH, got, strict=False).missing == ["bias"]
    equal(got.weight.detach(), torch.ones(3, 4))


@pytest.mark.parametrize("way", [lambda net: net, hooked])
def test_conjugate_and_negative_views_on_the_meta_device(save, way):
    save({"z": torch.tensor([1 + 2j])})
    got, z = way(nn.Module()), torch.zeros(1, dtype=torch.complex64, device="meta")
    got.register_buffer("z", z)
    got.conjugate, got.negative = z.conj(), z.conj().imag
    lazytensor.load_into(PATH, got)
    assert (got.z.item(), got.conjugate.item(), got.negative.item()) == (1 + 2j, 1 - 2j, -2)
    got.z = z.to("meta").conj()
    with pytest.raises(ValueError, match="'z': it is a conjugate or negative view"):
        lazytensor.load_into(PATH, got)
    assert got.z.is_meta


def test_code_that_bypasses_torch_function_still_gets_values():
    def hook(module, state, *_):
        with torch._C.DisableTorchFunction():
            module.seen = (state["bias"].add_(1) * 2).tolist()

    lazytensor.save({"weight": torch.ones(2, 1), "bias": torch.tensor([3.0, 4.0])}, PATH)
    got = nn.Linear(1, 2)
    got.register_load_state_dict_pre_hook(hook)
    lazytensor.load_into(PATH, got)
    assert (got.seen, got.bias.tolist()) == ([8, 10], [4, 5])


def test_swapping_in_place_of_copying():
    lazytensor.save(state := trained(small()).state_dict(), PATH)
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        lazytensor.load_into(PATH, got := hooked(small()))
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    equal(got.state_dict(), state)


@pytest.mark.parametrize("way", [lambda net: net, hooked])
def test_a_refusal_writes_nothing_and_strict_false_loads_the_rest(way):
    state = dict(trained(small()).state_dict())
    state["stray"], state["2.weight"] = state.pop("0.bias"), torch.ones(2, 2)
    lazytensor.save(state, PATH)
    got = way(small())
    want = copy.deepcopy(got.state_dict())
    with pytest.raises(ValueError, match=r"missing: '0\.bias'.*mismatched: '2\.weight'"):
        lazytensor.load_into(PATH, got)
    equal(got.state_dict(), want)
    report = lazytensor.load_into(PATH, got, strict=False)
    assert (report.missing, report.unexpected) == (["0.bias"], ["stray"])
    assert list(report.mismatched) == ["2.weight"]
    want.update({name: state[name] for name in want if name not in ("0.bias", "2.weight")})
    equal(got.state_dict(), want)


@pytest.mark.parametrize("make", [tied, lambda: hooked(tied()), tied_by_transpose])
def test_ties_whose_stored_tensors_differ(make):
    state = {name: torch.rand(tensor.shape) for name, tensor in make().state_dict().items()}
    lazytensor.save(state, PATH)
    with pytest.raises(ValueError, match="stored tensors differ"):
        lazytensor.load_into(PATH, make())
    got, want = make(), make()
    want.load_state_dict(state)
    assert lazytensor.load_into(PATH, got, strict=False).mismatched
    equal(got.state_dict(), want.state_dict())


@pytest.mark.parametrize("way", [lambda net: net, hooked])
def test_what_stays_on_the_meta_device_is_named(way):
    lazytensor.save(state := small().state_dict(), PATH)
    with torch.device("meta"):
        got = way(small())
        got[0].register_buffer("inv_freq", torch.ones(2), persistent=False)
        got[2].mask = torch.ones(2)
    with pytest.raises(ValueError, match=r"No state dict has '0\.inv_freq', '2\.mask'"):
        lazytensor.load_into(PATH, got)
    assert all(tensor.is_meta for tensor in got.state_dict().values())
    assert lazytensor.load_into(PATH, got, strict=False).missing == ["0.inv_freq", "2.mask"]
    assert got[0].inv_freq.is_meta
    equal(got.state_dict(), state)


def test_a_read_that_fails_within_a_hook_keeps_its_cause():
    lazytensor.save({"weight": torch.ones(4, 3), "bias": torch.ones(3)}, PATH)
    file = lazytensor.open(PATH)
    flip_last_byte(PATH)
    with pytest.raises(OSError, match=r"changed|modified"):
        lazytensor.load_into(file, Transposed())


def test_parameters_load_with_no_copy_even_under_hooks(python):
    safetensors.numpy.save_file({f"old{n}": np.ones((2000, 2000), "f4") for n in range(8)}, PATH)
    python("""
        import resource, lazytensor, torch

        def rename(module, state, *_):
            for n in range(8):
                state[str(n)] = state.pop(f"old{n}")

        def peak():
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10

        net = torch.nn.ParameterList(torch.zeros(2000, 2000) for _ in range(8))
        net.register_load_state_dict_pre_hook(rename)
        before = peak()
        lazytensor.load_into("m.safetensors", net, strict=True)
        assert peak() - before < 64e6, peak() - before
        assert all(weight.min() == 1 for weight in net)
    """)


def training_run(device="cpu"):
    rates = torch.optim.lr_scheduler
    with torch.device(device):
        net = small()
    optimizer = torch.optim.AdamW(net.parameters(), lr=0.1)
    steps = [rates.LinearLR(optimizer, 0.1), rates.MultiStepLR(optimizer, [2, 3])]
    return {
        "net": net,
        "train": {"optimizer": optimizer, "rates": [rates.SequentialLR(optimizer, steps, [2])]},
        "scaler": torch.amp.GradScaler("cpu", growth_interval=2),
        "step": 0,
    }


def train(run, steps):
    optimizer, scaler = run["train"]["optimizer"], run["scaler"]
    for _ in range(steps):
        optimizer.zero_grad()
        scaler.scale(run["net"](torch.arange(12.0).view(3, 4)).square().mean()).backward()
        scaler.step(optimizer)
        scaler.update()
        run["train"]["rates"][0].step()
        run["step"] += 1


def state_of(value):
    if isinstance(value, dict):
        return {key: state_of(item) for key, item in value.items()}
    if isinstance(value, list):
        return [state_of(item) for item in value]
    return value.state_dict() if hasattr(value, "state_dict") else value


@pytest.mark.parametrize("device", ["cpu", "meta"])
def test_a_resumed_run_goes_on_as_the_first_does(save, device):
    first, resumed, seen = training_run(), training_run(device), []
    train(first, 1)
    save(state_of(first))
    lazytensor.load_into(PATH, resumed, strict=True, progress=lambda *pair: seen.append(pair))
    assert seen == sorted(seen)
    assert [done == total for done, total in seen].index(True) > 0
    assert seen[-1] == (sum(tensor.nbytes for tensor in lazytensor.open(PATH).values()),) * 2
    equal(state_of(resumed), state_of(first))
    for run in first, resumed:
        train(run, 5)
    equal(state_of(resumed), state_of(first))


def test_a_fresh_optimisers_state_dict_is_filled_too(save):
    train(first := training_run(), 1)
    save(want := first["train"]["optimizer"].state_dict())
    got = training_run()["train"]["optimizer"].state_dict()
    lazytensor.load_into(PATH, got, strict=True)
    equal(got, want)


def test_an_optimiser_that_the_file_lacks_is_missing(save):
    run = training_run()
    save({"net": run["net"].state_dict()})
    with pytest.raises(ValueError, match="missing: 'optimizer'"):
        lazytensor.load_into(PATH, {"net": run["net"], "optimizer": run["train"]["optimizer"]})


@pytest.mark.parametrize(
    "options", [{}, {"pickle_protocol": 4}, {"_use_new_zipfile_serialization": False}]
)
def test_a_pickles_plain_values_come_back_with_their_types(options):
    values = [None, True, -(2**63), 0.1, float("inf"), "é\n", b"", b"\0\xff", (1, [2]), {3}]
    values += [Counter({4: 2}), {1: "a", "1": "b", (2, 3): {}}, torch.float16]
    torch.save({"values": values, "other": io.BytesIO}, PATH, **options)
    lazytensor.load_into(PATH, got := {"values": None})
    equal(got["values"], values)
    with pytest.raises(ValueError, match=r"'other' is a pickled _io\.BytesIO"):
        lazytensor.load_into(PATH, {"other": None})
