import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from oracle import flip, make_cold, tree

pytestmark = pytest.mark.usefixtures("here")

PR_SET_THP_DISABLE = 41


def checks(answer):
    return {c["name"]: c for c in answer["checks"]}


def test_the_machine(tool):
    np.save("a.npy", np.ones(3))
    answer = tool.json("doctor")
    found, loaded = checks(answer), tool.json("load", "a.npy")
    assert found["engine"]["found"] == f"{loaded['engine']}: {loaded['engine_reason']}"
    assert found["CPUs"]["found"].split(",")[0] == str(len(os.sched_getaffinity(0)))
    assert ("AVX" in found["instruction set"]["found"]) == (
        "avx2" in Path("/proc/cpuinfo").read_text()
    )
    assert {"huge pages", "memory", "lock limit"} < set(found) and "load" not in found
    assert checks(tool.json("doctor", "--engine", "threads"))["engine"]["advice"] is None


def test_a_hobbled_process_is_told_what_to_change(tool):
    def hobble():
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        ctypes.CDLL(None).prctl(PR_SET_THP_DISABLE, *map(ctypes.c_long, (1, 0, 0, 0)))

    if not Path("/sys/kernel/mm/transparent_hugepage/enabled").exists():
        pytest.skip("the kernel has no huge pages")
    findings, advice = tool.run("doctor", preexec_fn=hobble).stdout.split("What to change:")
    assert "! CPUs             1" in findings and "! huge pages       off" in findings
    assert "CPU" in advice and "halve a cached load" in advice


def test_gpus(tool, fake_gpu):
    np.save("a.npy", np.ones(3))
    found = checks(tool.json("doctor", "a.npy", "--device", "cuda:0"))
    assert " free of " in found["cuda:0"]["found"] and "link to the GPU" in found
    tool.env["CUDA_VISIBLE_DEVICES"] = ""
    assert checks(tool.json("doctor"))["GPUs"]["found"].startswith("none: ")


def test_a_load_is_timed_and_nothing_is_changed(tool):
    np.save("a.npy", np.ones(5 << 20))
    path, before = Path("a.npy"), (tree(), Path("a.npy").stat().st_mtime_ns)
    warm = tool.json("doctor", path)
    kind = subprocess.check_output(["df", "--output=fstype", "."], text=True).split()[1]
    assert checks(warm)["filesystem"]["found"].startswith(f"{kind}, ")
    assert checks(warm)["page cache"]["found"] == "holds 100% of 40.0 MiB, in 1 file"
    assert warm["limit"] == "memory" and warm["achieved"] > 0 and warm["possible"] > 0
    assert tool.json("cache", path)["resident"] == path.stat().st_size

    if checks(warm)["direct I/O"]["found"].startswith("works"):
        cold = checks(tool.json("doctor", make_cold(path)))
        assert "100%" not in cold["page cache"]["found"] and "bare loop" in cold["load"]["found"]
        assert tool.json("cache", path)["resident"] < path.stat().st_size / 2
    assert (tree(), path.stat().st_mtime_ns) == before


def test_a_small_or_damaged_file_gets_no_rate(tool):
    np.save("a.npy", np.ones(50_000))
    tool.ok("sum", "a.npy")
    answer = tool.json("doctor", "a.npy")
    assert "too little" in checks(answer)["load"]["found"] and "achieved" not in answer
    flip("a.npy", 300_000)
    assert "damaged" in checks(tool.json("doctor", "a.npy", status=1))["load"]["found"]
