import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import model, same

MODEL = model()
PATH = "m.safetensors"


@pytest.fixture(autouse=True)
def saved(in_own_folder):
    safetensors.numpy.save_file(MODEL, PATH)


def names(report):
    return report.missing, report.unexpected, report.mismatched


def language_model(torch, seed, tied=True):
    torch.manual_seed(seed)
    net = torch.nn.Sequential(
        torch.nn.Embedding(11, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 11)
    )
    if tied:
        net[2].weight = net[0].weight
    net(torch.arange(11))
    return net


def test_views_are_filled_with_casts_and_nothing_around_them():
    fused = np.full((42, 64), -1.0)
    dests = {"weight": fused[1:41, 2:62:2].T, "bias": fused[0, :30], "steps": fused[41, 5, ...]}
    want = fused.copy()
    want[1:41, 2:62:2], want[0, :30], want[41, 5] = MODEL["weight"].T, MODEL["bias"], 7
    assert names(lazytensor.load_into(PATH, dests)) == ([], ["empty"], {})
    same(fused, want)


def test_a_share_of_each_tensor():
    mine = np.zeros((30, 20), np.float32)
    lazytensor.load_into({"w": lazytensor.open(PATH)["weight"][:, 20:]}, {"w": mine})
    same(mine, MODEL["weight"][:, 20:])


def test_the_report_and_strictness():
    dests = {"weight": np.zeros((40, 30), "f4"), "bias": np.zeros(30, "f2"), "new": np.zeros(1)}
    message = r"m\.safetensors.*missing: 'new'; unexpected: .*; mismatched: 'weight' \(F32 \[30,"
    for strict in True, None:
        with pytest.raises(ValueError, match=message):
            lazytensor.load_into(PATH, dests, strict=strict)
    assert not dests["bias"].any()
    report = lazytensor.load_into(PATH, dests, strict=False)
    assert (report.missing, sorted(report.unexpected)) == (["new"], ["empty", "steps"])
    assert report.mismatched == {"weight": "F32 [30, 40] into F32 [40, 30]"}
    same(dests["bias"], MODEL["bias"])
    assert not dests["weight"].any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize("writer", ["ours", "both names", "torch"])
def test_a_module_keeps_its_parameters_and_its_ties(torch, writer, tied):
    import safetensors.torch

    state = language_model(torch, 1).state_dict()
    if writer == "ours":
        lazytensor.save(state, PATH)
    elif writer == "torch":
        torch.save(state, PATH)
    else:
        safetensors.torch.save_file({k: t.clone() for k, t in state.items()}, PATH)
    got, want = (language_model(torch, 2, tied).bfloat16() for _ in range(2))
    want.load_state_dict(state)
    addresses = [p.data_ptr() for p in got.parameters()]
    assert names(lazytensor.load_into(PATH, got, strict=True)) == ([], [], {})
    same(got.state_dict(), dict(want.state_dict()))
    assert [p.data_ptr() for p in got.parameters()] == addresses
    assert (got[0].weight is got[2].weight) == tied


def test_a_name_that_is_tied_to_a_loaded_one_is_not_missing(torch):
    import safetensors.torch

    want, got = language_model(torch, 1), language_model(torch, 2)
    safetensors.torch.save_model(want, PATH)
    assert names(lazytensor.load_into(PATH, got)) == ([], [], {})
    same(got.state_dict(), dict(want.state_dict()))
    assert lazytensor.load_into(PATH, language_model(torch, 2, False), strict=False).missing


def test_nested_destinations():
    lazytensor.save({"model": MODEL, "epoch": 3, "more": [np.ones(2)]}, PATH)
    dests = {"model": {k: np.zeros_like(a) for k, a in MODEL.items()}, "epoch": 0}
    assert names(lazytensor.load_into(PATH, dests)) == ([], ["more.0"], {})
    same(dests["model"], MODEL)
    assert dests["epoch"] == 3


def test_a_nested_dict_as_the_source():
    dests = {"a": [np.zeros(2)], "step": None}
    lazytensor.load_into({"a": [np.ones(2)], "step": 9}, dests, strict=True)
    assert (dests["a"][0].tolist(), dests["step"]) == ([1, 1], 9)


@pytest.mark.parametrize("place", [0, 1_500_000, -1])
def test_tied_destinations_are_compared_to_the_last_bit(place):
    first = np.full(3_000_000, np.nan, "f4")
    other, dest = first.copy(), np.zeros_like(first)
    other[place] = 1
    safetensors.numpy.save_file({"a": first, "b": first, "c": other}, PATH)
    with pytest.raises(ValueError, match=r"'c' \(tied to 'a', and their stored tensors differ"):
        lazytensor.load_into(PATH, {"c": dest, "a": dest})
    assert not dest.any()
    lazytensor.load_into(PATH, {"a": dest, "b": dest})
    same(dest, first)
    assert list(lazytensor.load_into(PATH, {"a": dest, "c": dest}, strict=False).mismatched) == [
        "a"
    ]
    same(dest, other)


def test_views_of_one_stored_storage_are_not_taken_for_equal(torch):
    z = torch.tensor([[1 + 0j, 2 + 1j], [3j, 4]])
    torch.save({"z": z, "same": z, "conj": z.conj(), "turned": z.T}, PATH)
    dest = torch.zeros_like(z)
    lazytensor.load_into(PATH, {"z": dest, "same": dest})
    for name in "conj", "turned":
        with pytest.raises(ValueError, match="differ"):
            lazytensor.load_into(PATH, {"z": dest, name: dest})


def test_an_object_of_numpy_arrays_gets_its_state():
    class Average:
        def __init__(self):
            self.state = {"sum": np.zeros(2), "count": 0}

        def state_dict(self):
            return dict(self.state)

        def load_state_dict(self, state):
            self.state = state

    average = Average()
    lazytensor.save({"mean": {"sum": np.ones(2), "count": 4}}, PATH)
    lazytensor.load_into(PATH, {"mean": average}, strict=True)
    assert isinstance(average.state["sum"], np.ndarray)
    assert (average.state["sum"].tolist(), average.state["count"]) == ([1, 1], 4)

    safetensors.numpy.save_file({"mean.sum": np.full(2, 7.0)}, "flat")
    with pytest.raises(ValueError, match=r"missing: 'mean\.count'"):
        lazytensor.load_into("flat", {"mean": average})
    lazytensor.load_into("flat", {"mean": average}, strict=False)
    assert (average.state["sum"].tolist(), average.state["count"]) == ([7, 7], 4)


def test_autograd_sees_the_write(torch):
    bias = torch.nn.Parameter(torch.ones(30))
    loss = (bias * bias).sum()
    lazytensor.load_into(PATH, {"bias": bias})
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    ("dest", "kind", "message"),
    [
        (np.frombuffer(bytes(60), "f2"), ValueError, "read-only"),
        (np.zeros(30)[::-1], ValueError, "'bias'.*negative"),
        (np.zeros(30, ">f4"), TypeError, "'bias'.*>f4"),
    ],
)
def test_destinations_that_cannot_be_written(dest, kind, message):
    with pytest.raises(kind, match=message):
        lazytensor.load_into(PATH, {"bias": dest})


def test_torch_destinations_that_cannot_be_written(torch):
    for dest, message in [
        (torch.zeros(30, device="meta"), "give load_into.. the module"),
        (torch.zeros(30).to_sparse(), "dense"),
        (torch.zeros(1).expand(30), "overlap"),
        (torch.zeros(30, dtype=torch.complex64).conj(), "conjugate"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            lazytensor.load_into(PATH, {"bias": dest})


def test_a_value_that_does_not_fit_is_refused_or_saturated():
    source, dest = {"w": np.array([1e5], "f4")}, np.zeros(1, "f2")
    with pytest.raises(ValueError, match="F16"):
        lazytensor.load_into(source, {"w": dest})
    lazytensor.load_into(source, {"w": dest}, saturate=True)
    assert dest[0] == 65504


def test_no_plain_destination_is_left_unfilled_in_silence(tmp_path):
    path = tmp_path / "a.safetensors"
    lazytensor.save({"step": 900, "best": 0.5, "rng": np.ones(2), "pair": (np.ones(1), 3)}, path)
    run = {"step": np.int64(0), "best": np.float32(9), "pair": (np.zeros(1), 3)}
    lazytensor.load_into(path, run)
    assert (run["step"], run["best"], run["pair"][0].item()) == (900, 0.5, 1)

    run = {"global_step": 0, "rng": np.random.default_rng(), "pair": (np.zeros(1), 4)}
    with pytest.raises(ValueError, match="missing: 'global_step'"):
        lazytensor.load_into(path, run)
    report = lazytensor.load_into(path, run, strict=False)
    assert (report.missing, list(report.mismatched)) == (["global_step"], ["rng", "pair.1"])
