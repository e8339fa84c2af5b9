"""Streamer, beside the arrays that its file was made of."""

import errno
import select

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import flip_last_byte, same
from lazytensor import Streamer
from lazytensor._sizes import parse_budget

PATH = "m.safetensors"
LAYER = 64 << 10
LAYERS = {f"h.{n}.w": np.arange(n, n + LAYER // 4, dtype=np.float32) for n in range(12)}


@pytest.fixture(autouse=True)
def saved(in_own_folder):
    safetensors.numpy.save_file(LAYERS, PATH)


def test_passes_in_a_budget(framework):
    with Streamer(PATH, 7 * LAYER + 4096, framework=framework) as streamer:
        assert streamer.groups == [[], *([name] for name in LAYERS)]
        for group in 5 * streamer.order:
            with streamer.acquire(group) as weights:
                same(dict(weights), {name: LAYERS[name] for name in streamer.groups[group]})
            assert not weights
        stats = streamer.stats()
    assert (stats.acquires, stats.bytes_kept // LAYER) == (65, 4)
    assert stats.bytes_peak <= 7 * LAYER + 4096
    assert stats.bytes_loaded <= (12 + 4 * 8 + 3) * LAYER
    with pytest.raises(ValueError, match="closed"):
        streamer.acquire(0)


def test_experts_are_on_demand_and_ties_arrive_once():
    table = np.ones(1024, np.float32)
    experts = {f"h.0.experts.{n}.w": np.full(1024, n, np.float32) for n in (10, 2)}
    lazytensor.save({"in": table, **experts, "h.0.w": table + 1, "out": table}, "moe.safetensors")
    file = lazytensor.open("moe.safetensors")
    streamer = Streamer({**file, "out": file["out"]}, "1MB", dtype="f16")
    assert streamer.groups == [["in", "out"], ["h.0.w"], ["h.0.experts.2.w"], ["h.0.experts.10.w"]]
    assert streamer.order == [0, 1]
    outer = streamer.acquire(0)
    assert outer["in"] is outer["out"]
    streamer.acquire(1)
    assert streamer.stats().bytes_loaded == 2 * 2048
    streamer.hint(3)
    same(streamer.acquire(3)["h.0.experts.10.w"], np.full(1024, 10, np.float16))


def test_a_view_holds_its_group_and_outlives_the_streamer():
    streamer = Streamer(PATH, LAYER, groups=["h.3.w", ["h.4.w"]], order=[])
    view = streamer.acquire(0)["h.3.w"][5:]
    assert not view.flags.writeable
    with pytest.raises(OSError, match="released but still referenced") as error:
        streamer.acquire(1)
    assert error.value.errno == errno.ENOBUFS
    streamer.close()
    same(view, LAYERS["h.3.w"][5:])


def test_polling():
    """A group can arrive within the first try, but not each of so many."""
    streamer, timeouts = Streamer(PATH, 2 * LAYER, order=[], framework=None), 0
    for group, name in 20 * list(enumerate(LAYERS, 1)):
        try:
            streamer.acquire(group, timeout=0)
        except TimeoutError:
            timeouts += 1
            assert select.select([streamer], [], [], 20)[0] == [streamer]
        same(np.array(streamer.acquire(group, timeout=0)[name]), LAYERS[name])
    assert timeouts


def test_damage_and_wrong_arguments():
    lazytensor.save({"w": LAYERS["h.0.w"]}, "summed.safetensors")
    flip_last_byte("summed.safetensors")
    with pytest.raises(ValueError, match=r"summed\.safetensors.*damaged"):
        Streamer("summed.safetensors", "1MB").acquire(0)
    assert Streamer("summed.safetensors", "1MB", verify=False).acquire(0)["w"][1] == 1
    for options, message in (
        ({"order": [13]}, "is group 13, and there are 13"),
        ({"resident": [13]}, "no group 13"),
        ({"resident": [1, 2, 3]}, "the resident groups need"),
    ):
        with pytest.raises(ValueError, match=message):
            Streamer(PATH, 2 * LAYER, **options)
    with pytest.raises(IndexError, match="no group -1"):
        Streamer(PATH, 2 * LAYER).acquire(-1)


def test_budgets_as_text():
    texts = ["500MB", "1.5 GiB", "2kb", "7", "3 B", 1e9]
    assert [parse_budget(text) for text in texts] == [500 * 10**6, 3 << 29, 2000, 7, 3, 10**9]
    for wrong in (0, -1, "", "MB", "5G", "-1MB", "0MB"):
        with pytest.raises(ValueError, match="a budget is a positive number"):
            parse_budget(wrong)


def test_on_the_fake_gpu(python):
    """The fake runs each copy as late as it may, which is after the group's room is wanted."""
    script = """
        import fake_torch, lazytensor, numpy as np
        streamer = lazytensor.Streamer("m.safetensors", 3 << 16, framework="torch", device="cuda")
        copies = [fake_torch.empty(1 << 14, np.float32, "cuda:0") for _ in range(24)]
        for n, copy in enumerate(copies):
            with streamer.acquire(1 + n % 12) as weights:
                copy.copy_(weights[f"h.{n % 12}.w"])
        for n, copy in enumerate(copies):
            assert (copy.numpy() == np.arange(1 << 14) + n % 12).all()
    """
    python(script, fake_gpu=True)
