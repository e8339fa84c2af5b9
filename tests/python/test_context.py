"""Contexts, as seen in the threads and descriptors of a fresh interpreter."""

import asyncio
import threading

import lazytensor
import pytest
from lazytensor._context import current


def test_every_call_keeps_to_its_contexts_threads(python):
    python("""
        import contextlib, gc, os, time, lazytensor, numpy as np
        from scaled import WEIGHTS, save

        def threads():
            # Without the kernel's workers for io_uring, which end in their own time.
            count = 0
            for task in os.listdir("/proc/self/task"):
                with contextlib.suppress(OSError), open(f"/proc/self/task/{task}/comm") as name:
                    count += not name.read().startswith("iou-")
            return count

        class Doubled(lazytensor.Dataset):
            def __getitem__(self, index):
                return {"x": 2 * super().__getitem__(index)["x"]}

        def append():
            with lazytensor.Appender("b.npy", "f32", 1024) as out:
                out.append(array)

        def in_block(make):
            with lazytensor.Context(threads=1):
                return make()

        array = np.ones((4096, 1024), np.float32)
        few = array[:4]
        np.save("a.npy", array)
        fp8 = save(WEIGHTS["fp8 blocks"]())
        outside, at_rest = lazytensor.open("a.npy"), threads()
        calls = {
            "load": lambda: in_block(lambda: lazytensor.load(outside)),
            "load_into": lambda: in_block(lambda: lazytensor.load_into(outside, {"data": array})),
            "save": lambda: in_block(lambda: lazytensor.save(array, "c.npy")),
            "stats": lambda: in_block(lambda: lazytensor.stats({"a": outside["data"], "b": array})),
            "rows": lambda: in_block(lambda: outside["data"][[1, 5]]),
            "append": lambda: in_block(append),
            "prepare": lambda: in_block(lambda: lazytensor.prepare("cpu")),
            "open": lambda: in_block(lambda: lazytensor.open("a.npy"))["data"].load(),
            "decoded": lambda: lazytensor.stats(in_block(lambda: lazytensor.open(fp8))),
            "loader": lambda: list(in_block(lambda: lazytensor.Loader({"x": array}, 1024))),
            "subclass": lambda: list(in_block(lambda: lazytensor.Loader(Doubled({"x": few})))),
        }
        # The default context's threads never end, so any use of it would show.
        for name, call in calls.items():
            call()
            gc.collect()
            deadline = time.monotonic() + 20
            while threads() > at_rest:
                assert time.monotonic() < deadline, name
                time.sleep(0.01)

        counts = []
        for count in 1, 6:
            context = lazytensor.Context(threads=count, engine="threads", io_depth=1)
            before = threads()
            with context:
                lazytensor.prepare("cpu")
            counts.append((threads() - before, context))
        assert counts[1][0] - counts[0][0] == 5
        before = threads()
        lazytensor.load(outside)
        assert threads() > before
    """)


def test_a_limit_on_open_files(python):
    python("""
        import os, lazytensor, numpy as np
        for i in range(40):
            np.save(f"{i}.npy", np.full(3, i))
        before = len(os.listdir("/proc/self/fd"))
        with lazytensor.Context(max_open_files=4):
            files = [lazytensor.open(f"{i}.npy") for i in range(40)]
        assert len(os.listdir("/proc/self/fd")) - before <= 4
        assert [file["data"].load()[0] for file in files] == list(range(40))
    """)


def test_a_block_applies_to_its_own_thread_or_task():
    first, second, seen = lazytensor.Context(), lazytensor.Context(), []

    def enter_first():
        with first:
            seen.append(current())

    async def enter(context):
        with context:
            await asyncio.sleep(0)
            return current()

    async def both():
        return await asyncio.gather(enter(first), enter(second))

    with first, second:
        (thread := threading.Thread(target=enter_first)).start()
        thread.join()
        assert current() is second._handle
        with pytest.raises(KeyError), first:
            raise KeyError
        assert current() is second._handle
    assert (seen, current()) == ([first._handle], None)
    assert asyncio.run(both()) == [first._handle, second._handle]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": -1}, "-1 is not from 0"),
        ({"threads": 5000}, "threads"),
        ({"staging_bytes": 1}, "staging"),
        ({"chunk_bytes": 1000}, "chunk"),
        ({"engine": "aio"}, "engine is one of"),
    ],
)
def test_options_out_of_range(options, message):
    with pytest.raises(ValueError, match=message):
        lazytensor.Context(**options)
