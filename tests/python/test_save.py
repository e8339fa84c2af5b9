"""save() and save_async(), read back by numpy and safetensors."""

import errno
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from arrays import EXTENDED, STANDARD, as_torch, model, noise, same

MODEL = model()
PATH = "m.safetensors"


def test_every_dtype_from_each_framework(torch, framework):
    import safetensors.torch

    arrays = {name: noise(name, 3, 5) for name in STANDARD + EXTENDED}
    convert = as_torch if framework == "torch" else np.asarray
    lazytensor.save({name: convert(array) for name, array in arrays.items()}, PATH)
    same(safetensors.torch.load_file(PATH), arrays)


def test_a_flat_dict_has_only_the_callers_metadata():
    lazytensor.save(MODEL, Path(PATH), {"a": "b"}, checksums=False)
    assert safetensors.safe_open(PATH, "np").metadata() == {"a": "b"}
    assert [path.name for path in Path().iterdir()] == [PATH]


def test_any_layout():
    base = noise("int32", 6, 8)
    views = {"T": base.T, "back": base[::-1], "step": base[1::2, ::3], "zero": base[2, 3, ...]}
    views |= {"wide": np.broadcast_to(base[0], (3, 8)), "field": base.view("i2, i1, i1")["f0"]}
    views |= {"odd": np.ndarray(5, "i4", base, 1, 5), "row": base[0], "rows": base[:2]}
    lazytensor.save({**views, "big": base.astype(">i4")}, PATH)
    same(safetensors.numpy.load_file(PATH), {**views, "big": base})


def test_torchs_flags_are_resolved(torch):
    z = torch.randn(3, dtype=torch.complex64, requires_grad=True)
    lazytensor.save({"conj": z.conj(), "neg": z.conj().imag, "z": z}, PATH)
    z = z.detach().numpy()
    same(safetensors.numpy.load_file(PATH), {"conj": z.conj(), "neg": -z.imag, "z": z})


def test_any_producer_of_dlpack():
    class Old:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, stream=None):
            return MODEL["weight"].T.__dlpack__()

    lazytensor.save({"x": Old()}, PATH)
    same(safetensors.numpy.load_file(PATH), {"x": MODEL["weight"].T})


def test_numpys_formats():
    arrays = {**MODEL, "twin": MODEL["bias"], "text": np.array(["a", "ünï"])}
    arrays |= {"dates": np.array([1], "M8[s]"), "records": np.ones(2, [("a", "i1"), ("b", ">f4")])}
    lazytensor.save(arrays, "a.npz", deflate=True)
    same(dict(np.load("a.npz")), arrays)
    lazytensor.save(MODEL["weight"], "a.npy", dtype=np.float16)
    same(np.load("a.npy"), MODEL["weight"].astype("f2"))


def test_converting_packing_and_sharding():
    np.savez("a.npz", **MODEL)
    lazytensor.save(lazytensor.open("a.npz"), "m.safetensors.ltz")
    lazytensor.save(lazytensor.open("m.safetensors.ltz"), PATH, shard_bytes=4800)
    shards = [safetensors.numpy.load_file(path) for path in Path().glob("m-*.safetensors")]
    assert len(shards) == 3
    same(shards[0] | shards[1] | shards[2], MODEL)


@pytest.mark.parametrize(
    ("arguments", "kind", "message"),
    [
        ((MODEL, "m.txt"), ValueError, r"m\.txt"),
        ((MODEL, "absent/m.npz"), FileNotFoundError, "absent"),
        ((PATH, MODEL), TypeError, "a dict or a tensor first"),
        ((MODEL, PATH, {"n": 1}), TypeError, "'n'"),
        ((MODEL, PATH, {"lazytensor.state": ""}), ValueError, "library's own"),
        (({"a": {"b": [object()]}}, PATH), TypeError, r"'a\.b\.0'.*object"),
        (({"a": np.array([None])}, PATH), TypeError, "'a'.*object"),
        (({"a": np.ma.masked_equal([1, 2], 2)}, PATH), TypeError, "mask"),
        (({"a": np.array(["x"])}, PATH), ValueError, "'a'"),
        (({"a": 1}, "m.npz"), ValueError, "only safetensors"),
    ],
)
def test_a_refusal_leaves_the_old_file(arguments, kind, message):
    lazytensor.save(MODEL, PATH)
    with pytest.raises(kind, match=message):
        lazytensor.save(*arguments)
    same(lazytensor.load(PATH), MODEL)


@pytest.mark.parametrize("snapshot_bytes", [0, 1 << 20])
def test_tensors_may_change_once_an_async_save_returns(snapshot_bytes):
    weight = np.arange(8 << 20, dtype="i4")
    future = lazytensor.save_async({"w": weight}, PATH, snapshot_bytes=snapshot_bytes)
    weight[:] = 0
    assert future.result(60) is None
    same(safetensors.numpy.load_file(PATH)["w"], np.arange(8 << 20, dtype="i4"))


def test_exit_waits_for_an_async_save(python):
    python("""
        import lazytensor, numpy
        lazytensor.save_async({"w": numpy.arange(1 << 22)}, "m.safetensors.ltz")
    """)
    same(lazytensor.load("m.safetensors.ltz")["w"], np.arange(1 << 22))


def test_a_failure_in_the_background_is_never_silent(python):
    done = python("""
        import lazytensor, numpy, resource, time
        resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192))
        state = {"w": numpy.arange(1 << 12)}
        print(lazytensor.save_async(state, "asked.npz").exception().errno)
        lazytensor.save_async(state, "unasked.npz")
    """)
    assert int(done.stdout) == errno.EFBIG
    assert done.stderr.count("RuntimeWarning: a save in the background failed") == 1
    assert "unasked.npz" in done.stderr
