"""save() and save_async(), read back by numpy and safetensors."""

import errno
import fcntl
import signal
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from arrays import EXTENDED, STANDARD, as_torch, model, noise, same
from cli.conftest import Tool

MODEL = model()
PATH = "m.safetensors"


def test_every_dtype_from_each_framework(torch, framework):
    import safetensors.torch

    arrays = {name: noise(name, 3, 5) for name in STANDARD + EXTENDED}
    convert = as_torch if framework == "torch" else np.asarray
    lazytensor.save({name: convert(array) for name, array in arrays.items()}, PATH)
    same(safetensors.torch.load_file(PATH), arrays)


@pytest.mark.parametrize(
    ("given", "stored"),
    [(None, None), ({"a": "b"}, {"a": "b", "format": "pt"}), ({"format": "np"}, {"format": "np"})],
)
def test_metadata_always_names_a_format(given, stored):
    """accelerate refuses metadata that does not."""
    lazytensor.save(MODEL, Path(PATH), given, checksums=False)
    assert safetensors.safe_open(PATH, "np").metadata() == stored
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


def test_numpys_scalars_in_numpys_formats():
    values = {"x": np.ones(2), "mean": np.float16(3), "ok": np.True_, "day": np.datetime64(1, "D")}
    lazytensor.save(values, "ours.NPZ")
    np.savez("theirs.npz", **values)
    same(dict(np.load("ours.NPZ")), dict(np.load("theirs.npz")))
    lazytensor.save(np.int8(-2), "a.npy")
    same(np.load("a.npy"), np.array(-2, np.int8))


@pytest.mark.parametrize("save", [lazytensor.save, lazytensor.save_async])
def test_another_models_shards_go_only_if_asked(save):
    lazytensor.save(MODEL, PATH, shard_bytes=4800)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        save({"head": np.ones(2)}, PATH)
    same(lazytensor.load(PATH), MODEL)
    if future := save({"head": np.ones(2)}, PATH, overwrite=True):
        future.result()
    assert sorted(path.name for path in Path().iterdir()) == [PATH, f"{PATH}.ltsum"]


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
        ((PATH, MODEL), TypeError, "a dict, a tensor or a module first"),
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


@pytest.mark.parametrize("imports_first", [True, False])
def test_exit_waits_for_an_exit_handlers_save(python, imports_first):
    done = python(f"""
        import atexit, numpy

        @atexit.register if {not imports_first} else lambda function: function
        def save():
            future = lazytensor.save_async({{"w": numpy.arange(1 << 22)}}, "m.npz")
            future.add_done_callback(lambda _: print("done"))

        import lazytensor
        if {imports_first}:
            atexit.register(save)
    """)
    assert done.stdout == "done\n"
    same(np.load("m.npz")["w"], np.arange(1 << 22))


@pytest.fixture
def other_writer():
    lazytensor.save(MODEL, PATH)
    Path(f".{PATH}.ltsave").mkdir()
    with Path(f".{PATH}.ltsave/lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    same(lazytensor.load(PATH), MODEL)


def test_ctrl_c_ends_a_wait_for_another_writer(python, other_writer):
    done = python("""
        import lazytensor, numpy, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        state = {"w": numpy.ones(2)}
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.2)
            lazytensor.save(state, "m.safetensors")
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert done.stdout == "interrupted\n"


def test_the_tool_says_that_it_waits_and_can_be_stopped(other_writer):
    np.save("new.npy", np.ones(2))
    with Tool().start("convert", "new.npy", PATH) as process:
        assert "waiting for another writer" in process.stderr.readline()
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM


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


def test_a_folder_stands_for_the_model_in_it():
    lazytensor.save(MODEL, "run/step_100/")
    same(safetensors.numpy.load_file("run/step_100/model.safetensors"), MODEL)
    lazytensor.save_async({"x": np.arange(3)}, Path("run")).result()
    same(lazytensor.load("run"), {"x": np.arange(3)})


def test_a_folder_with_a_distributed_checkpoint_is_refused():
    Path("dcp").mkdir()
    Path("dcp/.metadata").touch()
    with pytest.raises(FileExistsError, match=r"dcp: not written: .* a distributed checkpoint"):
        lazytensor.save(MODEL, "dcp", overwrite=True)
    assert [path.name for path in Path("dcp").iterdir()] == [".metadata"]


def test_a_module_is_saved_as_its_state_dict(torch):
    net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3), torch.nn.Linear(3, 3))
    net[2].weight = net[0].weight
    lazytensor.save(net, "a.safetensors")
    lazytensor.save(net.state_dict(), "b.safetensors")
    assert Path("a.safetensors").read_bytes() == Path("b.safetensors").read_bytes()


@pytest.mark.parametrize(("size", "shards"), [("2kB", 4), ("2 KiB", 2), (2048.0, 2)])
def test_a_size_may_be_text(size, shards):
    arrays = {name: noise("uint8", 1024) for name in "abcd"}
    arrays = {name: array.copy() for name, array in arrays.items()}
    with lazytensor.Context(staging_bytes="64MiB", chunk_bytes="1MiB"):
        lazytensor.save_async(arrays, "out/", shard_bytes=size, snapshot_bytes="1MB").result()
    assert len(list(Path("out").glob("*.safetensors"))) == shards
    same(dict(sorted(lazytensor.iterate("out", ahead_bytes="1kB"))), arrays)
    with pytest.raises(ValueError, match=r"shard_bytes is a positive number .* not 'big'"):
        lazytensor.save(arrays, "out/", shard_bytes="big")
