"""Statistics, against numpy's."""

import math

import lazytensor
import numpy as np
import pytest
from arrays import flip_last_byte, model
from scaled import WEIGHTS, save


def check(got, array):
    finite = array[np.isfinite(array)].astype(np.float64)
    counts = np.isnan(array), np.isinf(array), finite == 0, finite < 0, finite > 0
    assert [got.nan, got.inf, got.zeros, got.negative, got.positive] == [it.sum() for it in counts]
    assert (got.count, got.min, got.max) == (array.size, finite.min(), finite.max())
    assert (got.mean, got.std) == pytest.approx((finite.mean(), finite.std()), 1e-6)


def test_one_tensor_lazy_or_in_memory(torch):
    array = np.random.default_rng(0).normal(3, 2, (1500, 1000)).astype(np.float32)
    array[0, :4] = np.nan, np.inf, -np.inf, 0
    np.save("a.npy", array)
    lazy = lazytensor.open("a.npy")["data"]
    for tensor in lazy, lazy.T, array, torch.from_numpy(array):
        check(got := lazytensor.stats(tensor, histogram=True), array)
        counts, edges = got.histogram
        assert counts == np.histogram(array[np.isfinite(array)], edges)[0].tolist()
        assert sum(counts) == array.size - 3
        assert len(counts) > 32
    check(lazytensor.stats(lazy[5:, ::7]), array[5:, ::7])
    assert repr(lazytensor.stats(np.arange(3))).startswith("Stats(count=3, nan=0, inf=0, zeros=1")


def test_a_file_or_a_dict():
    lazytensor.save(tensors := model(), "m.safetensors")
    for source in "m.safetensors", lazytensor.open("m.safetensors"), tensors:
        found = lazytensor.stats(source)
        assert (empty := found.pop("empty")).count == 0
        assert math.isnan(empty.mean)
        assert empty.histogram is None
        assert sorted(found) == ["bias", "steps", "weight"]
        for name, got in found.items():
            check(got, tensors[name])
    assert list(lazytensor.stats("m.safetensors", only="b*")) == ["bias"]
    assert lazytensor.stats(np.array([np.nan]), histogram=True).histogram == ([], [0])
    assert lazytensor.stats({}) == {}


def test_scaled_weights_count_as_their_values():
    file = lazytensor.open(save(weight := WEIGHTS["fp8 blocks"]()))
    (got,) = lazytensor.stats(file).values()
    check(got, weight.values)
    check(lazytensor.stats(file[weight.name].T[2:]), weight.values.T[2:])


def test_failures_name_the_tensor():
    with pytest.raises(ValueError, match=r"'z'.*real numbers"):
        lazytensor.stats({"a": np.ones(2), "z": np.ones(2, complex)})
    lazytensor.save(np.ones(10, np.uint8), "a.npy")
    flip_last_byte("a.npy")
    with pytest.raises(ValueError, match=r"a\.npy.*checksum"):
        lazytensor.stats("a.npy")
    assert lazytensor.stats(lazytensor.open("a.npy", verify=False)["data"]).zeros == 1
