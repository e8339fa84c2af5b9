"""doctor on URLs and mounts. Times are held only to the least that the server is set to take."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from servers import NotInstalled, rclone_mount


def examine(tool, *args, status=0):
    answer = tool.json("doctor", *args, status=status)
    return answer, {check["name"]: check for check in answer["checks"]}


def test_a_slow_server(tool, web):
    np.save(web.root / "a.npy", np.ones(5 << 20))
    web.set(delay=0.21, rate=10e6)
    answer, checks = examine(tool, f"{web.url.replace('//', '//user:secret@')}/a.npy?secret")
    assert answer["latency"] >= 0.21 and "far away" in checks["latency"]["advice"]
    assert answer["ranges"] and not checks["ranges"]["advice"]
    assert 0 < answer["rate_one"] < 20e6 and answer["rate_many"] > 0 and web.peak > 1
    assert " over 32, " in checks["many connections"]["found"]
    assert answer["achieved"] > 0 and "secret" not in repr(answer)
    curl_version = ctypes.CDLL("libcurl.so.4").curl_version
    curl_version.restype = ctypes.c_char_p
    assert curl_version().startswith(f"libcurl/{checks['libcurl']['found']} ".encode())


def test_a_server_with_no_ranges(tool, web):
    np.save(web.root / "a.npy", np.ones(1 << 19))
    web.set(ignore=["Range"])
    answer, checks = examine(tool, f"{web.url}/a.npy")
    assert answer["ranges"] is False and "Download it first" in checks["ranges"]["advice"]
    assert answer["rate_one"] > 0 and "rate_many" not in answer


def test_a_small_object(tool, minio):
    np.save("a.npy", np.ones(10))
    answer, checks = examine(tool, minio.put("a.npy", Path("a.npy")))
    assert answer["ranges"] and "too small" in checks["one connection"]["found"]


def test_no_libcurl(tool, monkeypatch):
    monkeypatch.setenv("LAZYTENSOR_CURL", "/nonexistent/libcurl.so.4")
    assert examine(tool)[1]["libcurl"]["found"].startswith("none, which only URLs need: ")


def test_a_mount(tool, here):
    Path("store").mkdir()
    np.save("store/a.npy", np.ones(5 << 20))
    try:
        with rclone_mount(here / "store", here / "mount") as folder:
            answer, checks = examine(tool, folder / "a.npy")
    except NotInstalled as reason:
        pytest.skip(str(reason))
    assert checks["filesystem"]["found"].startswith("fuse.rclone, ")
    assert "--vfs-cache-mode full" in checks["filesystem"]["advice"]
    assert min(answer[key] for key in ("latency", "rate_one", "rate_many", "achieved")) > 0
    assert "direct I/O" not in checks
