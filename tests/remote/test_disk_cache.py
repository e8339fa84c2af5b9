"""The disk cache, and the batch loader on remote shards."""

import os
import signal
import subprocess
import sys
import time
import warnings
import zlib
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.conftest import BUILD
from safetensors.numpy import save_file

MiB = 1 << 20
BLOCK = 2 * MiB
LOAD = """
import sys, zlib, lazytensor
print(zlib.crc32(lazytensor.load(sys.argv[1])["w"]))
"""


def noise(nbytes, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, nbytes // 4, np.uint32)


def publish(web, values, name="a.safetensors"):
    save_file({"w": values}, web.root / "new")
    (web.root / "new").replace(web.root / name)
    return f"{web.url}/{name}"


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setenv("LAZYTENSOR_CACHE_DIR", "made/cache")
    monkeypatch.setenv("LAZYTENSOR_CACHE_SIZE", "64MiB")
    return Path(f"made/cache/lazytensor-{os.geteuid()}")


def blocks(cache):
    return sorted(cache.glob("*-*"), key=lambda path: path.name[-12:])


def block_requests(server):
    """An open asks for the file's start, to learn its version, and sets no condition."""
    return [request for request in server.requests if "if-match" in request.headers]


def start_load(url):
    env = {**os.environ, "PYTHONPATH": str(BUILD / "python")}
    return subprocess.Popen([sys.executable, "-c", LOAD, url], env=env, stdout=subprocess.PIPE)


def assert_loads(url, values):
    assert np.array_equal(lazytensor.load(url)["w"], values)


def test_there_is_no_cache_unless_one_is_asked_for(web, home, here):
    values = noise(5 * MiB)
    url = publish(web, values)
    for _ in range(2):
        assert_loads(url, values)
    assert web.sent > 2 * values.nbytes
    assert list(home.iterdir()) == list(here.iterdir()) == []


def test_a_second_load_asks_only_for_the_version(s3, cache):
    values = noise(9 * MiB)
    save_file({"w": values}, "a.safetensors")
    url = s3.put("a.safetensors", Path("a.safetensors"))
    assert_loads(url, values)
    s3.proxy.forget()
    assert_loads(url, values)
    assert np.array_equal(lazytensor.open(url)["w"][7::5000].load(), values[7::5000])
    assert block_requests(s3.proxy) == []


def test_a_context_has_a_cache_that_outlasts_a_change_of_folder(web, here, monkeypatch):
    values = noise(3 * MiB)
    url = publish(web, values)
    with lazytensor.Context(disk_cache=Path("cache"), disk_cache_bytes="20MB"):
        monkeypatch.chdir(web.root)
        assert_loads(url, values)
    assert len(list(here.glob("cache/*/*-*"))) == 2


def test_the_tool_follows_the_variables(web, cache, tool):
    url = publish(web, noise(3 * MiB))
    assert tool.hashes(url) == tool.hashes(web.root / "a.safetensors")
    web.forget()
    assert tool.hashes(url) == tool.hashes(web.root / "a.safetensors")
    assert block_requests(web) == []


def test_ranks_fetch_each_block_once(web, cache):
    values = noise(23 * MiB)
    url = publish(web, values)
    web.set(delay=0.1)
    ranks = [start_load(url) for _ in range(3)]
    assert [int(rank.communicate()[0]) for rank in ranks] == [zlib.crc32(values)] * 3
    ranges = [request.headers["range"] for request in block_requests(web)]
    assert len(ranges) == len(set(ranges)) == 12


def test_a_rank_that_is_killed_with_blocks_locked_stops_nobody(web, cache):
    values = noise(23 * MiB)
    url = publish(web, values)
    web.call(lambda _: rank.kill(), header="If-Match", after=6, times=1)
    rank = start_load(url)
    rank.communicate()
    assert rank.returncode == -signal.SIGKILL
    assert_loads(url, values)
    web.forget()
    assert_loads(url, values)
    assert block_requests(web) == []


def test_a_forked_child_does_not_wait_for_what_its_parent_was_reading(web, cache, python):
    shards(web, 1, 30_000, 64)
    web.set(delay=0.3)
    python(f"""
        import os, lazytensor
        loader = lazytensor.Loader({{"x": "{web.url}/0.npy"}}, 500, True)
        child = os.fork()
        total = sum(int(batch["x"][:, 0].sum()) for batch in loader)
        assert total == sum(range(30_000))
        assert not child or os.waitpid(child, 0)[1] == 0
    """)


def flip(path, other):
    data = bytearray(path.read_bytes())
    data[-70_000] ^= 1
    path.write_bytes(data)


DAMAGE = {
    "flipped": flip,
    "half written": lambda path, other: (os.truncate(path, MiB), os.truncate(path, BLOCK + 4096)),
    "never written": lambda path, other: path.write_bytes(bytes(BLOCK + 4096)),
    "cut short": lambda path, other: os.truncate(path, 5000),
    "another block": lambda path, other: path.write_bytes(other.read_bytes()),
    "foreign": lambda path, other: path.write_text("a block of some other layout"),
    "deleted": lambda path, other: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_block_that_is_not_sound_is_fetched_again(web, cache, damage):
    values = noise(7 * MiB)
    url = publish(web, values)
    assert_loads(url, values)
    DAMAGE[damage](*blocks(cache)[1:3])
    (cache / "state").write_bytes((cache / "state").read_bytes()[:-3])
    web.forget()
    for _ in range(2):
        assert_loads(url, values)
    assert [it.headers["range"] for it in block_requests(web)] == [f"bytes={BLOCK}-{2 * BLOCK - 1}"]


def test_another_version_or_query_is_never_served_from_the_cache(web, cache):
    for seed in range(2):
        values = noise(5 * MiB, seed)
        assert_loads(url := publish(web, values), values)
    web.add_headers({"ETag": '"the same"'})
    web.set(ignore=["If-Match"])
    for seed in range(2):
        values = noise(5 * MiB, seed)
        assert_loads(f"{publish(web, values)}?token=secret{seed}", values)
    for path in cache.iterdir():
        assert "secret" not in path.name
        assert b"secret" not in path.read_bytes() and url.encode() not in path.read_bytes()
    assert cache.stat().st_mode & 0o777 == 0o700


def test_bytes_that_arrived_wrong_are_not_kept(web, cache):
    values, path = noise(5 * MiB), web.root / "a.safetensors"
    lazytensor.save({"w": values}, path)
    sound, times = path.read_bytes(), (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    flip(path, None)
    os.utime(path, ns=times)
    with pytest.raises(ValueError, match="do not match their checksum"):
        lazytensor.load(f"{web.url}/a.safetensors")
    path.write_bytes(sound)
    os.utime(path, ns=times)
    assert_loads(f"{web.url}/a.safetensors", values)


def test_verify_checks_the_servers_bytes_and_not_the_caches(web, cache, tool):
    values, path = noise(5 * MiB), web.root / "a.safetensors"
    lazytensor.save({"w": values}, path)
    url, times = f"{web.url}/a.safetensors", (path.stat().st_atime_ns, path.stat().st_mtime_ns)
    assert_loads(url, values)
    tool.ok("verify", url)
    flip(path, None)
    os.utime(path, ns=times)
    assert_loads(url, values)
    done = tool.run("verify", url)
    assert done.returncode == 1
    assert "do not match their checksum" in done.stdout + done.stderr


def test_it_keeps_to_its_size_and_evicts_what_was_used_least_lately(web, cache, monkeypatch):
    monkeypatch.setenv("LAZYTENSOR_CACHE_SIZE", "21MiB")
    files = {name: noise(8 * MiB - 4096, ord(name)) for name in "abc"}
    urls = {name: publish(web, values, f"{name}.safetensors") for name, values in files.items()}
    for name in "ab":
        assert_loads(urls[name], files[name])
    for path in blocks(cache):
        os.utime(path, (time.time() - 3600,) * 2)
    (cache / "notes.txt").write_text("not a block")
    for name in "ac":
        assert_loads(urls[name], files[name])
    web.forget()
    for name in "ac":
        assert_loads(urls[name], files[name])
    assert block_requests(web) == []
    large = noise(50 * MiB)
    assert_loads(publish(web, large), large)
    assert 16 * MiB < sum(path.stat().st_size for path in blocks(cache)) <= 21 * MiB
    assert (cache / "notes.txt").read_text() == "not a block"


def test_reads_go_on_when_nothing_can_be_stored(web, cache, python):
    values = noise(9 * MiB)
    url = publish(web, values)
    python(f"""
        import resource, lazytensor, numpy as np, safetensors.numpy
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        expected = safetensors.numpy.load_file("{web.root}/a.safetensors")["w"]
        assert np.array_equal(lazytensor.load("{url}")["w"], expected)
    """)
    assert_loads(url, values)
    file = lazytensor.open(url)
    for path in cache.iterdir():
        path.unlink()
    cache.rmdir()
    assert np.array_equal(file["w"].load(), values)


def test_a_cache_that_cannot_be_had_is_refused(web, cache, monkeypatch):
    url = publish(web, noise(MiB))
    Path("file").touch()
    with pytest.raises(OSError, match=r"cannot use the disk cache file/.*Not a directory"):
        lazytensor.Context(disk_cache="file", disk_cache_bytes=1 << 30)
    with pytest.raises(ValueError, match="needs a size of at least 16 MiB, in disk_cache_bytes"):
        lazytensor.Context(disk_cache="cache")
    with pytest.raises(ValueError, match="disk_cache_bytes needs a disk_cache"):
        lazytensor.Context(disk_cache_bytes=1 << 30)
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    with pytest.raises(PermissionError, match="not a folder that only this user can write to"):
        lazytensor.open(url)
    for size in "", "lots", "50 GiBs", "-5GB", "1MB", "nan", "1e30":
        monkeypatch.setenv("LAZYTENSOR_CACHE_SIZE", size)
        with pytest.raises(ValueError, match=r"a\.safetensors: .* in LAZYTENSOR_CACHE_SIZE"):
            lazytensor.open(url)


def shards(web, count, rows, width):
    """Each row is filled with its number."""
    for i in range(count):
        numbers = np.arange(i * rows, (i + 1) * rows, dtype=np.uint32)
        if not (web.root / f"{i}.npy").exists():
            np.save(web.root / f"{i}.npy", np.repeat(numbers[:, None], width, 1))
    return {"x": [lazytensor.open(f"{web.url}/{i}.npy")["data"] for i in range(count)]}


def epoch(loader):
    seen = []
    for batch in loader:
        assert (batch["x"] == batch["i"][:, None]).all()
        seen.append(batch["i"].copy())
    return np.sort(np.concatenate(seen))


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
def test_the_second_epoch_is_local(web, cache, shuffle):
    for requests in 12, 0:
        loader = lazytensor.Loader(shards(web, 3, 30_000, 64), 500, shuffle, index_key="i")
        assert np.array_equal(epoch(loader), np.arange(90_000))
        assert len(block_requests(web)) == requests
        web.forget()


@pytest.mark.parametrize("shuffle", [False, "blocks"])
def test_shards_that_no_cache_holds_are_read_once_in_long_requests(web, shuffle):
    dataset = lazytensor.Dataset(shards(web, 4, 50_000, 256), cache_bytes=1)
    options = {"blocks_mixed": 8, "block_size": 2048} if shuffle else {}
    with warnings.catch_warnings(action="error"):
        loader = lazytensor.Loader(dataset, 500, shuffle, index_key="i", **options)
    assert np.array_equal(epoch(loader), np.arange(200_000))
    # The loader has gone on into the next epoch.
    assert web.sent < 200_000 * 1024 + 80 * MiB
    assert len(web.requests) < 600


def test_a_shuffle_that_costs_a_request_for_each_row_says_so(web, cache):
    dataset = lazytensor.Dataset(shards(web, 2, 50_000, 256), cache_bytes=1)
    with pytest.warns(UserWarning, match=r'a request for each row.* 98 MiB .*shuffle="blocks"'):
        loader = lazytensor.Loader(dataset, 8, True, index_key="i", depth=1)
    web.forget()
    batch = next(iter(loader))
    assert (batch["x"] == batch["i"][:, None]).all()
    # Storing whole blocks would fetch 2 MiB for each row, and evict them unused.
    assert web.sent < BLOCK


def test_samples_of_varying_length_are_read_in_blocks(web):
    lengths = np.random.default_rng(0).integers(1, 200, 40_000)
    np.save(web.root / "values.npy", np.repeat(np.arange(40_000, dtype=np.int32), lengths))
    np.save(web.root / "offsets.npy", np.concatenate([[0], lengths.cumsum()]))
    field = lazytensor.Field(f"{web.url}/values.npy", offsets=f"{web.url}/offsets.npy")
    for batch in lazytensor.Loader({"x": field}, 200, "blocks", blocks_mixed=4, index_key="i"):
        assert np.array_equal(batch["x"].sum(1), batch["i"] * lengths[batch["i"]])
    assert len(web.requests) < 150


@pytest.mark.parametrize("cached", [False, True])
def test_a_loader_whose_server_stalls_can_be_dropped(web, request, monkeypatch, cached):
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "3600")
    if cached:
        request.getfixturevalue("cache")
    fields = shards(web, 1, 30_000, 64)
    web.stall()
    loader = lazytensor.Loader(fields, 100, True)
    while not any(it.fault for it in web.requests):
        time.sleep(0.01)
    del loader, fields
    web.heal()
    assert lazytensor.open(f"{web.url}/0.npy")["data"][-1].load()[0] == 29_999
