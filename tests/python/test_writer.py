"""lazytensor.Writer, read back by safetensors and numpy."""

import errno
import gc
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors
import safetensors.numpy
from arrays import EXTENDED, STANDARD, as_torch, noise, same

PATH = "m.safetensors"
OLD = {"old": np.arange(3)}
X = np.arange(12, dtype="f4").reshape(4, 3)


def check_old():
    same(safetensors.numpy.load_file(PATH), OLD)
    assert sorted(path.name for path in Path().iterdir()) == [PATH, f"{PATH}.ltsum"]


@pytest.mark.parametrize("seed", range(4))
def test_any_dtypes_in_any_order_and_blocks(torch, seed):
    import safetensors.torch

    rng = random.Random(seed)
    dtypes = rng.sample(STANDARD + EXTENDED, len(STANDARD + EXTENDED))
    arrays = {name: noise(name, rng.randrange(1, 9), rng.randrange(1, 9)) for name in dtypes}
    done = dict.fromkeys(arrays, 0)
    with lazytensor.Writer("out/", arrays, {"k": "v"}, shard_bytes=seed * 200) as out:
        while done:
            name = rng.choice(list(done))
            rows = arrays[name][done[name] :][: rng.randrange(1, 4)]
            out.write_rows(name, rng.choice([as_torch, np.asarray])(rows))
            done[name] += len(rows)
            if done[name] == len(arrays[name]):
                del done[name]
    found = {}
    for shard in Path("out").glob("*.safetensors"):
        found |= safetensors.torch.load_file(shard)
        assert safetensors.safe_open(shard, "pt").metadata() == {"k": "v", "format": "pt"}
    same({name: found[name] for name in arrays}, arrays)
    assert all(tensor.data_ptr() % tensor.itemsize == 0 for tensor in found.values())


def test_what_declares_a_tensor(torch):
    lazytensor.save({"lazy": X}, "in.npz")
    lazy = lazytensor.open("in.npz")["lazy"]
    declared = {"pair": ("bf16", (4, 3)), "meta": torch.empty(3, 4, device="meta"), "lazy": lazy}
    declared |= {"vector": (np.uint16, 3), "scalar": (torch.float64, ()), "big": X.astype(">f4")}
    with lazytensor.Writer(PATH, declared) as out:
        out.write("pair", X)
        out.write("meta", lazy.T)
        out.write("lazy", lazy)
        out.write("vector", torch.arange(3))
        out.write("scalar", np.float32(2))
        out.write("big", declared["big"])
    want = {"pair": torch.tensor(X).bfloat16(), "meta": X.T, "lazy": X, "big": X}
    want |= {"vector": np.arange(3, dtype="u2"), "scalar": np.array(2.0)}
    with safetensors.safe_open(PATH, "pt") as file:
        assert torch.equal(file.get_tensor("pair"), want.pop("pair"))
        same({name: file.get_tensor(name) for name in want}, want)


def test_a_module_declares_its_state_dict(torch):
    net = torch.nn.Sequential(torch.nn.Linear(3, 3), torch.nn.BatchNorm1d(3))
    with lazytensor.Writer("out.npz", net, dtype="f16") as out:
        for name, tensor in net.state_dict().items():
            out.write(name, tensor)
    same(dict(np.load("out.npz")), {k: v.numpy() for k, v in net.half().state_dict().items()})


def test_threads_take_turns():
    arrays = {str(i): np.full(1000, i) for i in range(50)}
    with lazytensor.Writer(PATH, arrays) as out, ThreadPoolExecutor(4) as pool:
        list(pool.map(out.write, arrays, arrays.values()))
    same(lazytensor.load(PATH), arrays)


@pytest.mark.parametrize(
    ("writes", "kind", "text"),
    [
        ([("a", X)], ValueError, "1 of its 2 tensors is missing or incomplete: 'b'"),
        ([("a", X), ("a", X)], ValueError, "'a': it has been written already"),
        ([("b", X.T)], ValueError, r"declared as F16 \[4, 3\], and F32 \[3, 4\] is not that"),
        ([("c", X)], ValueError, "'c' has not been declared"),
        ([("b", X * 1e9)], ValueError, "does not fit F16"),
        ([("a", [1.0])], TypeError, "list is not a tensor"),
    ],
)
def test_a_mistake_leaves_the_old_file(writes, kind, text):
    lazytensor.save(OLD, PATH)
    out = lazytensor.Writer(PATH, {"a": X, "b": ("f16", X.shape)})

    def write_all():
        for name, tensor in writes:
            out.write(name, tensor)
        out.commit()

    with pytest.raises(kind, match=text):
        write_all()
    check_old()
    with pytest.raises(ValueError, match="its Writer has failed"):
        out.commit()


def test_only_a_commit_replaces_the_file():
    def complete():
        out = lazytensor.Writer(PATH, {"a": X})
        out.write("a", X)
        return out

    lazytensor.save(OLD, PATH)
    with pytest.raises(KeyboardInterrupt), complete():
        raise KeyboardInterrupt
    check_old()
    with complete() as out:
        out.abort()
    check_old()
    out = complete()
    with pytest.raises(OSError, match="this thread has another writer") as caught:
        complete()
    assert caught.value.errno == errno.EBUSY
    with pytest.warns(UserWarning, match="was dropped with no commit"):
        del out
        gc.collect()
    check_old()
    with complete() as out:
        out.commit()
    same(safetensors.numpy.load_file(PATH), {"a": X})


def test_codes_are_not_cast_without_their_scales():
    declared = {"fc.weight": ("bf16", (4, 4)), "fc.weight_scale": ("f32", ())}
    with pytest.raises(ValueError, match="would leave out their scales"):
        lazytensor.Writer(PATH, declared).write("fc.weight", noise("float8_e4m3fn", 4, 4))


def test_a_source_whose_checksums_were_ignored_is_checked_once():
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    def copy():
        rows = lazytensor.open("in.npy", verify=False)["data"]
        with lazytensor.Writer(PATH, {"x": rows}) as out:
            for first in range(len(rows)):
                out.write_rows("x", rows[first : first + 1])

    lazytensor.save(noise("uint8", 50, 100_000), "in.npy", keep_cached=True)
    before = bytes_read()
    copy()
    assert bytes_read() - before < 5 * 5_000_000
    with Path("in.npy").open("r+b") as file:
        file.seek(4_000_000)
        file.write(b"oops")
    with pytest.raises((OSError, ValueError), match=r"in\.npy"):
        copy()


def test_an_exit_does_not_wait_for_a_writer(python):
    lazytensor.save(OLD, PATH)
    python(f"""
        import ctypes, warnings, lazytensor
        warnings.simplefilter("ignore")
        out = lazytensor.Writer({PATH!r}, {{"a": ("f32", 3)}})
        ctypes.CDLL(None).exit(0)
    """)
    same(safetensors.numpy.load_file(PATH), OLD)


@pytest.mark.plain_build
def test_memory_does_not_grow_with_what_is_written_or_waits(python):
    python("""
        import lazytensor, numpy as np
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
        block, before = np.ones((1, 1 << 20), "u1"), peak()
        with lazytensor.Writer("m.ltz", dict.fromkeys("ab", (np.uint8, (200, 1 << 20)))) as out:
            for i in range(200):
                out.write_rows("a", block * i)
                out.write_rows("b", block * (i + 1))
        assert peak() - before < 100 << 20, peak() - before
        assert lazytensor.open("m.ltz")["b"][:, -1].load().tolist() == list(range(1, 201))
    """)


def test_a_save_does_not_wait_for_a_writer_of_its_own_thread():
    with lazytensor.Writer("w.safetensors", {"a": ("F64", (2,))}) as writer:
        with pytest.raises(OSError, match="another writer"):
            lazytensor.save({"a": np.zeros(2)}, "w.safetensors")
        writer.write("a", np.ones(2))
    assert lazytensor.load("w.safetensors")["a"].tolist() == [1, 1]


def test_a_save_does_not_wait_for_a_writer_that_its_thread_has_handed_to_a_pool(python):
    python("""
        from concurrent.futures import ThreadPoolExecutor
        import errno, signal
        import lazytensor, numpy as np

        def refusal():
            try:
                lazytensor.save({"a": np.zeros(2)}, "w.safetensors")
            except OSError as error:
                return error.errno

        signal.alarm(60)
        with lazytensor.Writer("w.safetensors", {"a": ("F64", (2,))}) as writer:
            with ThreadPoolExecutor(1) as pool:
                pool.submit(writer.write, "a", np.ones(2)).result()
                assert pool.submit(refusal).result() == refusal() == errno.EBUSY
    """)
    assert lazytensor.load("w.safetensors")["a"].tolist() == [1, 1]


@pytest.mark.parametrize("other", ["d", "d/", "d/model.safetensors"])
def test_a_save_does_not_wait_for_this_threads_writer_of_its_folder(other):
    with lazytensor.Writer("d/", {"x": X}) as out:
        with pytest.raises(OSError, match="another writer"):
            lazytensor.save({"y": np.ones(1)}, other)
        out.write("x", X)
    assert list(lazytensor.open("d")) == ["x"]
