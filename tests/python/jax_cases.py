"""What test_jax.py runs, with two CPU devices."""

import pickle

import jax
import jax.numpy as jnp
import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import EXTENDED, STANDARD, noise, same
from scaled import WEIGHTS, save
from test_manual import run_examples

NARROW = [name for name in STANDARD + EXTENDED if not name.endswith("64") or name == "complex64"]


def test_every_dtype_is_loaded_and_saved():
    arrays = {name: noise(name, 3, 5) for name in NARROW}
    arrays |= {"scalar": np.array(2, np.float32), "empty": np.zeros((0, 2), np.int8)}
    lazytensor.save(arrays, "a.safetensors")
    loaded = lazytensor.load("a.safetensors", "jax")
    assert all(isinstance(array, jax.Array) for array in loaded.values())
    same(loaded, arrays)
    lazytensor.save_async(loaded, "b.safetensors").result()
    same(lazytensor.load("b.safetensors"), arrays)
    view = lazytensor.open("a.safetensors")["int8"].T.load("jax", dtype=jnp.bfloat16)
    assert isinstance(view, jax.Array)
    same(view, arrays["int8"].T.astype(jnp.bfloat16))


def test_scaled_weights_and_ties():
    folder = save(weight := WEIGHTS["fp8 blocks"]())
    same(lazytensor.load(folder, "jax", dtype="f32"), {weight.name: weight.values})
    tied = jnp.arange(4.0)
    lazytensor.save({"params": {"a": tied, "b": [tied]}, "step": 3}, "s.safetensors")
    state = lazytensor.load("s.safetensors", "jax")
    assert state["params"]["a"] is state["params"]["b"][0]
    assert (state["step"], state["params"]["a"].tolist()) == (3, [0, 1, 2, 3])


def test_jax_takes_the_memory_that_was_read_into(monkeypatch):
    given, put = [], jax.device_put

    def spy(arrays):
        given.extend(array.ctypes.data for array in jax.tree.leaves(arrays))
        return put(arrays)

    # The header leaves the large one at an odd multiple of 4 in its file.
    arrays = {"a": np.ones(3, np.float32), "b": np.ones((1 << 18, 4), np.float32)}
    safetensors.numpy.save_file(arrays, "a.safetensors")
    monkeypatch.setattr(jax, "device_put", spy)
    results = list(lazytensor.load("a.safetensors", "jax").values())
    rows = lazytensor.open("a.safetensors")["b"]
    results.append(next(iter(lazytensor.Loader({"x": rows}, 100, framework="jax")))["x"])
    assert [array.unsafe_buffer_pointer() for array in results] == given


@pytest.mark.parametrize(
    ("dtype", "fits", "does_not"),
    [
        ("int64", -(2**31), 2**31),
        ("uint64", 2**32 - 1, 2**32),
        ("float64", np.nan, 0.1),
        ("float64", 0.5, 1e300),
        ("complex128", 0.5j, 0.1j),
    ],
)
def test_no_value_is_narrowed(dtype, fits, does_not):
    np.savez("a.npz", fits=np.array([fits], dtype), wide=(wide := np.array([does_not], dtype)))
    got = lazytensor.load("a.npz", "jax", only="fits")["fits"]
    np.testing.assert_array_equal(np.asarray(got).astype(dtype), np.array([fits], dtype))
    field = {"wide": lazytensor.Field("a.npz", "wide")}
    for call in (
        lambda: lazytensor.load("a.npz", "jax")["wide"],
        lambda: lazytensor.open("a.npz")["wide"].load("jax"),
        lambda: next(iter(lazytensor.Loader(field, framework="jax")))["wide"],
        lambda: np.asarray(lazytensor.Dataset(field, "jax")[0]["wide"])[None],
    ):
        with pytest.raises(ValueError, match=rf"'wide' is {dtype}.*jax_enable_x64"):
            call()
        with jax.enable_x64():
            same(call(), wide)


def test_a_dtype_asks_for_rounding():
    np.save("a.npy", np.array([0.1]))
    same(lazytensor.load("a.npy", "jax", dtype="f32"), {"data": np.array([0.1], np.float32)})


def test_batches_stay_as_they_were_and_samples_are_arrays():
    x, y = noise("uint8", 200, 64), np.arange(200)
    dataset = lazytensor.Dataset({"x": x, "y": y}, "jax")
    loader = lazytensor.Loader(dataset, 4, shuffle=True, index_key="i")
    batches = list(pickle.loads(pickle.dumps(loader)))
    assert all(isinstance(array, jax.Array) for array in batches[0].values())
    order = np.concatenate([batch["i"] for batch in batches])
    assert sorted(order) == y.tolist() != order.tolist()
    same(np.concatenate([batch["x"] for batch in batches]), x[order])
    assert all(isinstance(array, jax.Array) for array in dataset[7].values())
    same(dataset[7], {"x": x[7], "y": np.array(7, np.int32)})

    class Negated(lazytensor.Dataset):
        def __getitem__(self, index):
            return {"y": -super().__getitem__(index)["y"]}

    assert next(iter(lazytensor.Loader(Negated({"y": y}, "jax"), 3)))["y"].tolist() == [0, -1, -2]


def test_arrays_that_are_sharded_or_still_being_computed():
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("d",))
    array = np.arange(24, dtype=np.float32).reshape(4, 6)
    sharded = jax.device_put(array, jax.NamedSharding(mesh, jax.P(None, "d")))
    assert len(sharded.devices()) == 2
    square = jnp.ones((600, 600))
    lazytensor.save({"sharded": sharded, "product": square @ square}, "a.safetensors")
    want = {"sharded": array, "product": np.full((600, 600), 600, np.float32)}
    same(safetensors.numpy.load_file("a.safetensors"), want)


def test_what_jax_cannot_do():
    np.savez("a.npz", x=np.ones(2, np.float32), text=np.array(["a"]))
    with pytest.raises(BufferError, match=r"a\.npz.*no strings"):
        lazytensor.load("a.npz", "jax")
    with pytest.raises(ValueError, match="device_put"):
        lazytensor.load("a.npz", "jax", "cuda:0")
    with pytest.raises((TypeError, ValueError), match="cannot be written to"):
        lazytensor.load_into("a.npz", {"x": (zeros := jnp.zeros(2))})
    assert not zeros.any()
    with pytest.raises(TypeError, match="'key'"):
        lazytensor.save({"key": jax.random.key(0)}, "k.safetensors")


def test_the_manual():
    run_examples("docs/python-jax.md")
