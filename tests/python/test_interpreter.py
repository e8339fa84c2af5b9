"""What the package does to the process: imports, signals, the GIL, threads, memory and exit."""

import contextlib
import ctypes
import gc
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import model, same

MODEL = model()

# Each would take minutes, in little memory: a view of a deflated member's end decodes all of it.
ENDLESS = {
    "load": "lazytensor.load(ends)",
    "load_into": "lazytensor.load_into(ends, {name: np.zeros(1, 'u1') for name in ends})",
    "save": "lazytensor.save(huge, 'a.npz', deflate=True)",
    "Loader": "collections.deque(lazytensor.Loader({'x': huge[:, :1]}), 0)",
}


def test_importing_brings_in_nothing_heavy(python):
    python("""
        import sys
        before = set(sys.modules)
        import lazytensor
        lazytensor.safetensors.numpy.load_file
        heavy = {"numpy", "torch", "ml_dtypes", "typing", "json", "re", "pathlib", "threading"}
        assert not heavy & (set(sys.modules) - before)
        lazytensor.save({}, "m.safetensors")
        assert lazytensor.load("m.safetensors", None) == {}
        assert not {"numpy", "torch"} & set(sys.modules)
    """)


@pytest.mark.parametrize("call", ENDLESS)
def test_another_thread_runs_meanwhile_and_ctrl_c_ends_it(python, call):
    np.savez_compressed("a.npz", x=np.zeros(1 << 24, "u1"))
    before = Path("a.npz").read_bytes()
    done = python(f"""
        import collections, os, signal, sys, threading, time
        import lazytensor, numpy as np

        x = lazytensor.open("a.npz")["x"]
        ends = {{str(n): x[-n - 1 : -n] for n in range(1, 20_000)}}
        huge = np.broadcast_to(np.zeros(1 << 10), (1 << 30, 1 << 10))

        def interrupt():
            time.sleep(0.2)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        thread = threading.Thread(target=interrupt)
        # From here on, only a call that lets go of the GIL lets the other thread run.
        sys.setswitchinterval(1000)
        try:
            thread.start()
            {ENDLESS[call]}
        except KeyboardInterrupt:
            print("interrupted")
    """)
    assert done.stdout == "interrupted\n"
    assert Path("a.npz").read_bytes() == before
    assert [path.name for path in Path().iterdir()] == ["a.npz"]


def many_large_headers():
    """Opening all of them takes many times longer than the tests wait. The last is damaged."""
    lazytensor.save({f"t{n}": np.zeros(1) for n in range(30_000)}, "x.safetensors", checksums=False)
    for n in range(999):
        os.link("x.safetensors", f"x-{n}.safetensors")
    Path("x-999.safetensors").write_bytes(b"no tensors")


def test_ctrl_c_ends_an_open(python):
    many_large_headers()
    python("""
        import lazytensor, pytest, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt) as caught:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            lazytensor.Dataset({"x": lazytensor.Field("x-*.safetensors", "t0")})
        assert caught.value.__context__ is None
    """)


def test_an_open_times_out():
    many_large_headers()
    with pytest.raises(TimeoutError, match=r"x-.*\.safetensors"):
        lazytensor.Dataset({"x": lazytensor.Field("x-*.safetensors", "t0")}, timeout=0.05)
    tensors = {f"t{n}": np.zeros(1) for n in range(60_000)}
    lazytensor.save(tensors, "m.safetensors", shard_bytes=8000, checksums=False)
    with pytest.raises(TimeoutError, match=r"m.*\.safetensors"):
        lazytensor.open("m.safetensors", timeout=1e-9)
    for timeout in 100, float("inf"):
        assert len(lazytensor.open("m.safetensors", timeout=timeout)) == 60_000
    for timeout in 0, -1, float("nan"):
        with pytest.raises(ValueError, match="timeout is a positive number"):
            lazytensor.open("m.safetensors", timeout=timeout)


def test_threads_share_a_file_and_a_dataset():
    lazytensor.save(MODEL, "m.safetensors")
    file = lazytensor.open("m.safetensors")
    dataset = lazytensor.Dataset({"row": file["weight"]})

    def work(n):
        same(lazytensor.load(file), MODEL)
        same(dataset[n % 30]["row"], MODEL["weight"][n % 30])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


def test_exit_with_everything_in_use(python):
    done = python("""
        import lazytensor, numpy as np, threading
        lazytensor.save({"x": np.zeros((1000, 1000))}, "m.safetensors")
        loader = lazytensor.Loader({"x": np.zeros((1000, 10)), "y": "m.safetensors"}, 4)
        batch, capsule = next(iter(loader)), lazytensor.open("m.safetensors")["x"].__dlpack__()
        busy = threading.Event()

        def load():
            while lazytensor.load("m.safetensors"):
                busy.set()

        threading.Thread(target=load, daemon=True).start()
        busy.wait()
    """)
    assert done.stderr == ""


class MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def usage():
    """Descriptors, mappings, Python's blocks, and the bytes that malloc() has out."""
    gc.collect()
    sys._clear_type_cache()  # which keeps thousands of the names that were looked up
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    counts = mallinfo().counts
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    mappings = Path("/proc/self/maps").read_text().count("\n")
    return np.array([descriptors, mappings, sys.getallocatedblocks(), counts[4] + counts[7]])


def leaked(cycle, count):
    for _ in range(100):
        cycle()
    # A leak goes on. What malloc() caches for each thread counts as out too, but that levels off.
    return all(grows(cycle, count) for _ in range(5))


def grows(cycle, count):
    before = usage()
    for _ in range(count):
        cycle()
    descriptors, mappings, blocks, nbytes = growth = usage() - before
    print(growth)
    # One object or allocation in each cycle would be count blocks, or 32 * count bytes.
    return descriptors > 0 or mappings > 16 or blocks > count // 2 or nbytes > 16 * count


@pytest.mark.plain_build
def test_cycles_of_open_load_and_drop_leak_nothing(framework):
    lazytensor.save({**MODEL, "large": np.zeros(1 << 14)}, "m.safetensors")

    def cycle():
        file = lazytensor.open("m.safetensors")
        return lazytensor.load(file, framework), file["weight"].map()[1].__dlpack__()

    assert not leaked(cycle, 10_000 if framework == "numpy" else 2000)


@pytest.mark.plain_build
def test_other_calls_and_failures_leak_nothing():
    lazytensor.save({"a": MODEL, "b": MODEL}, "m.safetensors")

    def cycle():
        rows = np.zeros((30, 40))
        lazytensor.load_into("m.safetensors", {"a.weight": rows})
        loader = lazytensor.Loader({"x": lazytensor.Field(rows, scale=[2])}, 16, index_key="i")
        list(loader)
        loader.load_state_dict(loader.state_dict())
        for fail in (
            lambda: lazytensor.load("m.safetensors", progress=lambda *_: int("x")),
            lambda: lazytensor.load_into(
                "m.safetensors", {"a.bias": rows[0, :30], "b.weight": rows}
            ),
            lambda: lazytensor.save({"x": rows, "y": np.array(["y"])}, "m.safetensors"),
            lambda: lazytensor.Dataset({"x": rows, "y": rows[1:]}),
        ):
            with contextlib.suppress(ValueError):
                fail()
                pytest.fail("it worked")

    assert not leaked(cycle, 500)


@pytest.mark.plain_build
def test_a_leak_would_be_seen():
    lazytensor.save(MODEL, "m.safetensors")
    file, kept = lazytensor.open("m.safetensors"), []
    assert leaked(lambda: kept.append(file["bias"]), 1000)
