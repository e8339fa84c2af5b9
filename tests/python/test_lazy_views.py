"""T, permute and reshape, against numpy."""

import pickle

import lazytensor
import numpy as np
import pytest
from arrays import noise, same
from scaled import WEIGHTS, packed, save

VIEWS = {
    "T": (lambda t: t.T, lambda a: a.T),
    "permute": (lambda t: t.permute(2, 0, -2), lambda a: a.transpose(2, 0, 1)),
    "permute by a list": (lambda t: t.permute([1, 0, 2]), lambda a: a.transpose(1, 0, 2)),
    "reshape": (lambda t: t.reshape(2, -1, 5), lambda a: a.reshape(2, -1, 5)),
    "reshape by one size": (lambda t: t.reshape(np.int64(-1)), lambda a: a.reshape(-1)),
    "reshape by an array": (lambda t: t.reshape(np.array([8, 15])), lambda a: a.reshape(8, 15)),
    "to a scalar": (lambda t: t[1, 2, 3:4].reshape(()).T, lambda a: np.array(a[1, 2, 3])),
    "chain": (
        lambda t: t[1:3].T.reshape(5, 2, 3, 2)[::2],
        lambda a: a[1:3].T.reshape(5, 2, 3, 2)[::2],
    ),
}


@pytest.mark.parametrize(("ours", "theirs"), VIEWS.values(), ids=VIEWS)
def test_views_are_lazy_and_pickle_as_their_place(ours, theirs):
    np.save("a.npy", array := noise("int32", 4, 6, 5))
    view = ours(lazy := lazytensor.open("a.npy")["data"])
    assert view.device is None
    same(view.load(), theirs(array))
    again = pickle.loads(pickle.dumps(view))
    assert again.device is None
    same(again, theirs(array))
    same(ours(lazy.load(None)), theirs(array))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda t: t.T.reshape(-1), ValueError, "has no view of shape"),
        (lambda t: t.reshape(7, -1), ValueError, "cannot be reshaped"),
        (lambda t: t.reshape(2**70), ValueError, "cannot fit"),
        (lambda t: t.reshape([1] * 100), ValueError, "100 dimensions"),
        (lambda t: t.reshape(2.0, 12), TypeError, "float"),
        (lambda t: t.permute(0), ValueError, "does not fit"),
        (lambda t: t.permute(0, 0), ValueError, "named twice"),
        (lambda t: t.permute(0, 2), ValueError, "no dimension 2"),
        (lambda t: t.permute(0, 2**32 + 1), ValueError, "no dimensions"),
    ],
)
def test_views_that_cannot_be_made(make, error, message):
    np.save("a.npy", noise("int32", 4, 6))
    with pytest.raises(error, match=message):
        make(lazytensor.open("a.npy")["data"])


def test_a_cast_of_a_view_of_codes_has_their_scales():
    file = lazytensor.open(save(weight := WEIGHTS["fp8 blocks"]()))
    for view in (lambda t: t.T, lambda t: t.reshape(-1)[5:], lambda t: t[2:].T[::3]):
        same(view(file["fc.weight"]).load(dtype="F32"), view(weight.values))
        copy = pickle.loads(pickle.dumps(view(file["fc.weight"])))
        same(lazytensor.load({"w": copy}, dtype="F32"), {"w": view(weight.values)})
    codes = lazytensor.open(save(packed((8, 32), 4, 32), "other"))["fc.weight_packed"]
    with pytest.raises(ValueError, match="leave out their scales"):
        codes.T.load(dtype="F32")
