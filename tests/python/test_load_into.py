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
    with pytest.raises(ValueError, match=message):
        lazytensor.load_into(PATH, dests, strict=True)
    assert not dests["bias"].any()
    with pytest.warns(UserWarning, match=message):
        report = lazytensor.load_into(PATH, dests)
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
        (torch.zeros(30, device="meta"), "to_empty"),
        (torch.zeros(30).to_sparse(), "dense"),
        (torch.zeros(1).expand(30), "overlap"),
        (torch.zeros(30, dtype=torch.complex64).conj(), "conjugate"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            lazytensor.load_into(PATH, {"bias": dest})
