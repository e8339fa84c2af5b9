"""Saves and loads on a real FUSE mount."""

import contextlib
import os
import pickle
import signal
from pathlib import Path

import lazytensor
import lazytensor.safetensors.numpy as drop_in
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from servers import NotInstalled, rclone_mount


@pytest.fixture
def mount(here):
    """Mounts the folder "store" with rclone's options, and returns where."""
    Path("store").mkdir()
    with contextlib.ExitStack() as stack:

        def start(*options):
            try:
                return stack.enter_context(rclone_mount(here / "store", here / "mount", *options))
            except NotInstalled as reason:
                pytest.skip(str(reason))

        yield start


def state(seed, size=1_500_000):
    rng = np.random.default_rng(seed)
    return {name: rng.random(size, "f4") for name in "abc"}


def check_equal(found, expected):
    assert found.keys() == expected.keys()
    assert all(np.array_equal(found[name], expected[name]) for name in found)


@pytest.mark.parametrize("cache", ["off", "writes"])
def test_saves_of_each_form_replace_and_load(mount, cache):
    folder = mount("--vfs-cache-mode", cache, "--vfs-write-wait=50ms")
    for seed in range(2):
        tensors = state(seed)
        for name, options in [
            ("one.safetensors", {}),
            ("bare.safetensors", {"checksums": False}),
            ("shards.safetensors", {"shard_bytes": 10_000_000}),
            ("packed.safetensors.ltz", {}),
            ("arrays.npz", {}),
        ]:
            lazytensor.save(tensors, folder / name, **options)
            check_equal(lazytensor.load(folder / name, "numpy"), tensors)
        drop_in.save_file(tensors, folder / "drop-in.safetensors")
        check_equal(drop_in.load_file(folder / "drop-in.safetensors"), tensors)
        check_equal(load_file(folder / "one.safetensors"), tensors)
        check_equal(dict(np.load(folder / "arrays.npz")), tensors)
    assert not list(folder.glob(".*"))
    assert cache == "writes" or not list(Path("store").glob(".*"))


def test_a_file_that_is_being_uploaded_stays_readable(mount):
    folder = mount("--vfs-cache-mode=writes", "--vfs-write-back=100ms", "--attr-timeout=0s")
    tensors = state(0, 1000)
    lazytensor.save(tensors, folder / "a.safetensors")
    with lazytensor.open(folder / "a.safetensors") as file:
        while not Path("store/a.safetensors.ltsum").exists():
            check_equal(lazytensor.load(file, "numpy"), tensors)
        check_equal(lazytensor.load(file, "numpy"), tensors)


def test_renumbered_files_are_read_and_changed_ones_are_not(mount):
    for number in range(4):
        np.save(f"store/{number}.npy", np.full(100_000, number))
    folder = mount("--attr-timeout=0s", "--dir-cache-time=0s")
    paths = [folder / f"{number}.npy" for number in range(4)]
    with lazytensor.Context(max_open_files=1):
        files = [lazytensor.open(path) for path in paths]
    pickled = pickle.dumps(files[0]["data"])
    np.save("store/new.npy", np.full(100_000, 9))
    os.utime("store/new.npy", (1, 1))
    Path("store/new.npy").rename("store/1.npy")
    # rclone forgets its files, and its recent versions then give them new inode numbers.
    os.kill(int(folder.with_suffix(".pid").read_text()), signal.SIGHUP)
    assert (np.asarray(files[0]["data"]) == 0).all() and (np.asarray(files[2]["data"]) == 2).all()
    assert (np.asarray(pickle.loads(pickled)) == 0).all()
    with pytest.raises(OSError, match=r"(replaced|changed) since it was opened"):
        np.asarray(files[1]["data"])


def bytes_read_by(folder):
    counts = Path(f"/proc/{folder.with_suffix('.pid').read_text()}/io").read_text()
    return int(counts.split()[1])


def test_ranks_of_one_host_fetch_a_model_once(mount):
    tensors = state(0)
    save_file(tensors, "store/a.safetensors")
    folder = mount("--buffer-size=0")
    ranks = [lazytensor.open(folder / "a.safetensors") for _ in range(4)]
    before = bytes_read_by(folder)
    for file in ranks:
        check_equal(lazytensor.load(file, "numpy"), tensors)
    assert 0.9 < (bytes_read_by(folder) - before) / sum(t.nbytes for t in tensors.values()) < 2


@pytest.mark.parametrize("name", ["a.safetensors", "a.safetensors.ltz"])
def test_a_load_does_not_make_the_download_jump(mount, name):
    tensors = state(0, 5_000_000)
    lazytensor.save(tensors, f"store/{name}")
    # rclone itself then keeps neighbouring reads in order, however busy the host is.
    folder = mount("-vv", "--vfs-read-wait=1s")
    check_equal(lazytensor.load(folder / name, "numpy"), tensors)
    log = folder.with_suffix(".log").read_text()
    assert 0 < log.count("ReadFileHandle.seek from") < 20
