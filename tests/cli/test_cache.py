import ctypes
import json
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM
from oracle import make_cold
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("here")

MiB = 1 << 20


def resident(path):
    """The share of its pages, by mincore(2)."""
    mapped = np.memmap(path, mode="r")
    pages = np.zeros(-(-mapped.size // resource.getpagesize()), "u1")
    assert not ctypes.CDLL(None).mincore(mapped.ctypes, ctypes.c_size_t(mapped.size), pages.ctypes)
    return (pages & 1).mean()


@pytest.fixture
def model(here):
    save_file({name: np.ones(4 * MiB, "u1") for name in "abcd"}, "m")
    if resident(make_cold(Path("m"))):
        pytest.skip("this filesystem keeps its files in memory")
    return "m"


def test_prefetch_and_evict(tool, model):
    expected = """\
1 file, 16.0 MiB, of which 0 B (0%) is in memory

file  start to end            share  cached      size
m     [                    ]     0%     0 B  16.0 MiB
"""
    assert tool.ok("cache", model) == expected and resident(model) == 0
    assert f"[{'█' * 20}]   100%" in tool.ok("cache", model, "--prefetch")
    assert resident(model) == 1
    assert tool.ok("cache", model, "--evict") == expected and resident(model) == 0


def test_what_was_just_written_is_evicted_and_not_lost(tool, model):
    data = os.urandom(MiB)
    Path("any").write_bytes(data)
    Path("empty").touch()
    answer = tool.json("cache", "any", "empty", "--evict")
    assert [list(f.values()) for f in answer["files"]] == [["any", MiB, 0], ["empty", 0, 0]]
    assert Path("any").read_bytes() == data


def test_the_bar_shows_where(tool, model):
    tool.ok("cache", model, "--only", "c", "--prefetch")
    bar = tool.ok("cache", model).split("[")[1][:20]
    assert bar[11:15] == "████" and bar[3:7] == "    " and bar[-1] == " "
    found = {t["name"]: t["resident"] for t in tool.json("cache", model, "--tensors")["tensors"]}
    assert found["c"] == 4 * MiB and found["a"] < 4 * MiB
    assert tool.json("cache", model)["resident"] == pytest.approx(resident(model) * 16 * MiB, 0.01)


def test_a_folder_is_its_model(tool, model):
    tool.ok("convert", model, "d/", "--shard-size", "8MiB")
    files = tool.json("cache", "d", "--prefetch")["files"]
    assert len(files) == 3
    assert all(f["resident"] == f["bytes"] == Path(f["path"]).stat().st_size for f in files)


def test_a_pin_holds_until_a_signal(tool, model):
    np.save("small.npy", np.ones(4000))
    with tool.start("cache", "small.npy", "--pin", "--json") as holder:
        try:
            assert json.loads(holder.stdout.readline())["pinned"]
            assert "What stays is" in tool.ok("cache", "small.npy", "--evict")
            assert resident("small.npy") == 1 and holder.poll() is None
        finally:
            holder.send_signal(signal.SIGTERM)
    assert holder.returncode == 0
    assert tool.json("cache", "small.npy", "--evict")["resident"] == 0


@pytest.mark.plain_build
def test_a_pin_holds_for_a_time_and_locks_its_pages(tool):
    np.save("small.npy", np.ones(4000))
    with tool.start("cache", "small.npy", "--pin", "--hold", "1") as holder:
        assert any("Pinned for 1 s" in line for line in holder.stdout)
        status = Path(f"/proc/{holder.pid}/status").read_text()
    assert int(status.split("VmLck:")[1].split()[0]) >= 32 and holder.returncode == 0


def test_what_cannot_be_done(tool):
    np.savez_compressed("a.npz", x=np.ones(9))
    assert "only its whole file" in tool.error("cache", "a.npz", "--tensors")
    assert "gone: No such file" in tool.error("cache", "gone")
    with Path("huge").open("wb") as file:
        file.truncate(1 << 43)
    assert "not pinned: it is 8.0 TiB" in tool.error("cache", "huge", "--pin")


@pytest.mark.plain_build
@pytest.mark.parametrize(
    ("group", "mount", "names"),
    [
        ("0::/job", "cgroup2 none rw", ("max", "current", "inactive_file")),
        (
            "4:memory:/job",
            "cgroup none rw,memory",
            ("limit_in_bytes", "usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_pin_and_doctor_keep_to_what_the_control_group_has_left(tool, group, mount, names):
    """The tool runs in a mount namespace of its own, where plain files stand for the kernel's."""
    limit, usage, cache = names
    Path("cgroup").write_text(f"{group}\n")
    Path("mountinfo").write_text(f"2 1 0:2 / groups rw - {mount}\n")
    Path("groups/job").mkdir(parents=True)
    Path(f"groups/job/memory.{limit}").write_text(f"{100 * MiB}\n")
    Path(f"groups/job/memory.{usage}").write_text(f"{99 * MiB}\n")
    Path("groups/job/memory.stat").write_text(f"{cache} {MiB}\n")
    Path("a").write_bytes(bytes(3 * MiB))
    mounts = "mount --bind cgroup /proc/$$/cgroup && mount --bind mountinfo /proc/$$/mountinfo"
    shell = ["--map-root-user", "--mount", "sh", "-c"]
    if tool.run(*shell, mounts, program="unshare").returncode:
        pytest.skip("mount namespaces are unavailable")
    inside = [*shell, f'{mounts} && exec "$0" "$@"', PROGRAM]
    report = tool.run(*inside, "doctor", program="unshare").stdout
    assert "2.0 MiB available, of 100.0 MiB" in report
    message = tool.error(*inside, "cache", "a", "--pin", "--hold", "1", program="unshare")
    assert "not pinned: it is 3.0 MiB, and 2.0 MiB of memory is available" in message
