"""Checksums refuse damage, and never a file that another program has put there."""

import json
import os
import shutil
import subprocess
import time
import zipfile
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.conftest import BUILD
from cli.spec import ltsum, zstd_frame
from safetensors.numpy import save, save_file

PATH = Path("m/model.safetensors")


def weights(seed=0):
    """Blocks are of 64 KiB, and the smaller tensors lie within one."""
    random = np.random.default_rng(seed)
    sizes = {f"w{i:02}": 20_000 for i in range(36)} | {"big": 120_000, "w17.bias": 16}
    return {name: random.standard_normal(size, "f4") for name, size in sizes.items()}


def holds(path, wanted):
    got = lazytensor.load(path)
    return got.keys() == wanted.keys() and all(np.array_equal(got[k], wanted[k]) for k in got)


def tool(*args):
    command = [BUILD / "tensor-inspect", *args, "--json"]
    return subprocess.run(command, capture_output=True, text=True)


def edit(path, change, keep_time=False):
    before, data = path.stat(), np.fromfile(path, "u1")
    change(data)
    with path.open("r+b") as file:
        file.write(data.tobytes())
    if keep_time:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def flip(where, mask=64):
    def change(data):
        data[where] ^= mask

    return change


def zero(where):
    return lambda data: data.__setitem__(where, 0)


def rename_over(data, path):
    Path("new").write_bytes(data)
    Path("new").replace(path)


def copy_with_old_time(data, path):
    Path("new").write_bytes(data)
    os.utime("new", (1e9, 1e9))
    shutil.copy2("new", path)


def check_out(data, path):
    path.unlink()
    path.write_bytes(data)


WRITERS = {
    "cp": lambda data, path: path.write_bytes(data),
    "cp -p": copy_with_old_time,
    "mv": rename_over,
    "git": check_out,
}


@pytest.fixture(params=["in place", "cp -r", "cp -a"])
def summed(request):
    """A model of the safetensors package's, so that a new one can have the very same header."""
    Path("m").mkdir()
    save_file(weights(), PATH)
    assert tool("sum", PATH).returncode == 0
    if request.param != "in place":
        Path("m").rename("first")
        copy = shutil.copy if request.param == "cp -r" else shutil.copy2
        shutil.copytree("first", "m", copy_function=copy)


def needs_notes():
    Path("probe").touch()
    try:
        os.setxattr("probe", "user.probe", b"1")
    except OSError:
        pytest.skip("the filesystem has no extended attributes")


@pytest.mark.parametrize("writer", WRITERS)
def test_a_replaced_file_loads(summed, writer):
    old = weights()
    for new in (
        weights(1),
        old | {"w05": old["w05"] + 1},
        old | {"w17.bias": old["w17.bias"] * 1.1},
        old | {"big": np.ones(120_000, "f4")},
        {name: np.where(abs(w) < 0.7, np.float32(0), w) for name, w in old.items()},
        old | {"more": np.ones(3)},
        {"w00": old["w00"]},
        {"tiny": np.ones(1)},
    ):
        WRITERS[writer](save(new), PATH)
        assert holds(PATH, new) and holds("m", new)
        assert np.array_equal(lazytensor.open(PATH)[min(new)][-1:].load(), new[min(new)][-1:])
        done = tool("verify", PATH)
        assert done.returncode == 1 and "another program has replaced" in done.stderr


@pytest.mark.parametrize("writer", ["cp", "mv"])
def test_damage_is_refused_with_both_causes(summed, writer):
    good = PATH.read_bytes()
    start, bias = len(good) // 2, good.index(weights()["w17.bias"].tobytes())
    damages = [flip(start), flip(bias), flip(-1), flip(slice(70_000, None, 30_011), 4)]
    damages += [zero(slice(start, start + size)) for size in (4, 9, 512, 4096, 300_000)]
    damages += [zero(slice(bias, bias + 64)), zero(slice(8192, None))]
    damages += [lambda data: data[: len(data) // 8192 * 8192].reshape(-1, 2, 4096)[1:, 0].fill(0)]
    if writer == "cp":
        damages += [flip(slice(8192, None, 6001), 4), flip(bias, 255)]
        damages += [flip(slice(start, start + 4096), 255)]
    for damage in damages:
        data = np.frombuffer(good, "u1").copy()
        damage(data)
        WRITERS[writer](data.tobytes(), PATH)
        with pytest.raises(ValueError, match=r"damaged: .*restore .*another program .*sum"):
            lazytensor.load(PATH)
    for size in 0, 5, 100, start, len(good) - 1:
        WRITERS[writer](good[:size], PATH)
        with pytest.raises(ValueError, match=r"truncated: .*restore .*another program .*sum"):
            lazytensor.load(PATH)


@pytest.mark.parametrize("size", [5, 100, 3000, 1_000_000])
def test_numpy_saves_over_a_save(size):
    count, random = np.arange(size), np.random.default_rng(size)
    for old, new in [
        (np.zeros(size), np.ones(size)),
        (np.ones(size, "f4"), np.full(size, 2, "f4")),
        (random.random(size), random.random(size)),
        (random.integers(2**31, size=size), random.integers(2**31, size=size)),
        (count, np.arange(size + 1)),
        (count, count[:-1]),
    ]:
        lazytensor.save(old, "a.npy")
        np.save("a.npy", new)
        assert holds("a.npy", {"data": new})
        assert np.array_equal(np.concatenate([b["x"] for b in loader("a.npy", 9999)]), new)


def test_archives_and_shards_are_replaced(torch):
    old = weights()
    new = old | {"w05": old["w05"] + 1}
    for write, path in (
        (lambda w: np.savez("a.npz", **w), "a.npz"),
        (lambda w: torch.save({k: torch.from_numpy(v) for k, v in w.items()}, "a.pt"), "a.pt"),
    ):
        write(old)
        assert tool("sum", path).returncode == 0
        write(new)
        assert holds(path, new)
        [file] = json.loads(tool("verify", path).stdout)["files"]
        assert file["checksums"] == "zip" and "of other content" in file["remarks"]

    Path("m").mkdir()
    lazytensor.save(old, PATH, shard_bytes=2_000_000)
    index = Path(f"{PATH}.index.json")
    places = json.loads(index.read_text())["weight_map"]
    for shard in set(places.values()):
        save_file({k: new[k] for k in places if places[k] == shard}, f"m/{shard}", {"a": "b"})
    index.write_text(json.dumps({"weight_map": places}))
    assert holds("m", new)
    assert tool("sum", "m").returncode == 0 and tool("verify", "m").returncode == 0


def test_the_note_settles_what_the_content_cannot():
    needs_notes()
    Path("m").mkdir()
    lazytensor.save(old := weights(), PATH)
    good = PATH.read_bytes()
    edit(PATH, flip(slice(200_000, 2_000_000), 0x5A), keep_time=True)
    with pytest.raises(ValueError, match="damaged"):
        lazytensor.load(PATH)

    lazytensor.save(old, PATH)
    at = good.index(old["big"].tobytes()) + 4 * 60_000
    old["big"][60_000] += 1
    rename_over(good[:at] + old["big"][60_000].tobytes() + good[at + 4 :], PATH)
    assert holds(PATH, old)


def test_version_1_follows_the_rules_as_far_as_it_can():
    Path("m").mkdir()
    good = save(old := weights())
    Path(f"{PATH}.ltsum").write_bytes(ltsum(good, version=1))
    for new in old, weights(1), old | {"big": old["big"] + 1}, {"w": old["w00"]}:
        PATH.write_bytes(save(new))
        assert holds(PATH, new)
    for damage in flip(100_000), flip([200_000, 270_000]), zero(slice(100_001, 900_000)):
        PATH.write_bytes(good)
        edit(PATH, damage)
        with pytest.raises(ValueError, match="damaged"):
            lazytensor.load(PATH)


def test_line_ends_that_a_transfer_has_changed_are_damage():
    lazytensor.save({"w": weights()["big"]}, "a.safetensors")
    Path("a.safetensors").write_bytes(Path("a.safetensors").read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(ValueError, match="damaged: it has"):
        lazytensor.load("a.safetensors")


# Files that change while they are open


def loader(path, batch_size=10):
    return lazytensor.Loader({"x": path}, batch_size)


def tick():
    """Lets a coarse clock move on."""
    time.sleep(0.02)


@pytest.mark.parametrize("write", [np.save, lambda path, array: lazytensor.save(array, path)])
def test_a_rewrite_that_restores_the_time_is_noticed(write):
    write(path := Path("x.npy"), np.zeros((1000, 64), "f4"))
    unread, batches = lazytensor.open(path)["data"], loader(path)
    list(batches)
    tick()
    edit(path, flip(slice(-256_000, None)), keep_time=True)
    with pytest.raises(OSError, match="changed since it was opened"):
        list(batches)
    with pytest.raises(OSError, match="changed since it was opened"):
        unread.load()


def test_with_checksums_a_rewrite_of_one_row_is_noticed():
    lazytensor.save(np.zeros((1000, 64), "f4"), path := Path("x.npy"))
    lazy, batches = lazytensor.open(path)["data"], loader(path)
    list(batches)
    tick()
    edit(path, flip(slice(-100_100, -100_000)), keep_time=True)
    with pytest.raises(OSError, match="changed since it was opened"):
        list(batches)
    with pytest.raises(ValueError, match="do not match their checksum"):
        lazy.load()


@pytest.mark.parametrize("write", [np.save, lambda path, array: lazytensor.save(array, path)])
def test_what_leaves_the_content_alone_breaks_nothing(write):
    write("x.npy", want := np.arange(64_000).reshape(1000, 64))
    lazy, batches = lazytensor.open("x.npy")["data"], loader("x.npy")
    for steps in (
        [(os.chmod, "x.npy", Path("x.npy").stat().st_mode)],
        [(os.chmod, "x.npy", 0o400)],
        [(os.link, "x.npy", "y"), (os.unlink, "y")],
        [(os.link, "x.npy", "y")],
        [(os.rename, "x.npy", "z"), (os.rename, "z", "x.npy")],
        [(os.rename, "x.npy", "z")],
    ):
        tick()
        for call, *args in steps:
            call(*args)
        assert np.array_equal(lazy.load(), want)
        assert np.array_equal(np.concatenate([b["x"] for b in batches]), want)


# Saving what has not been checked


def damaged(kind):
    array = np.arange(100_000).view("u1")[:100_000]  # which is never copied for its alignment
    if kind == "ltsum":
        lazytensor.save({"x": array}, path := Path("in.safetensors"))
    else:
        (np.savez if kind == "stored" else np.savez_compressed)(path := Path("in.npz"), x=array)
    edit(path, flip(path.stat().st_size * 3 // 4, 1))
    return path


@pytest.mark.parametrize("kind", ["ltsum", "stored"])
def test_a_mapped_view_is_checked_when_it_is_saved(kind, torch):
    view = lazytensor.open(damaged(kind))["x"].map()
    for tensor in view, view[1:], np.asarray(view), torch.from_dlpack(view)[::2]:
        with pytest.raises(ValueError, match=r"checksum|CRC"):
            lazytensor.save({"x": tensor}, "out.safetensors")
    assert not Path("out.safetensors").exists()


def test_a_sound_view_keeps_its_changes_and_gets_checksums():
    np.savez("in.npz", x=np.arange(100, dtype="u1"))
    array = np.asarray(lazytensor.open("in.npz")["x"].map())
    array[0] = 7
    lazytensor.save({"x": array, "y": lazytensor.open("in.npz")["x"][:2]}, "out.safetensors")
    assert holds("out.safetensors", {"x": np.r_[7, 1:100], "y": np.arange(2)})
    assert tool("verify", "out.safetensors").returncode == 0


@pytest.mark.parametrize("kind", ["stored", "deflated"])
@pytest.mark.parametrize("saver", [lazytensor.save, lambda *a: lazytensor.save_async(*a).result()])
def test_part_of_a_damaged_member_gets_no_checksums(kind, saver):
    with pytest.raises(ValueError, match=r"corrupt|CRC"):
        saver({"x": lazytensor.open(damaged(kind))["x"][:10]}, "out.safetensors")


@pytest.mark.parametrize("kind", ["ltsum", "stored"])
def test_what_was_not_verified_is_saved_without_checksums(kind):
    path = damaged(kind)
    lazytensor.save({"old": np.ones(1)}, "out.safetensors")
    assert tool("convert", path, "out.safetensors", "--no-verify").returncode == 0
    assert lazytensor.load("out.safetensors")["x"].shape == (100_000,)
    assert not Path("out.safetensors.ltsum").exists()
    for out in "out.npz", "out.safetensors.ltz":
        done = tool("convert", path, out, "--no-verify")
        assert done.returncode == 1 and "always has checksums" in done.stderr
    assert tool("pack", path, "out.ltz", "--no-verify").returncode == 1
    assert not list(Path().glob("out*z"))


def test_verify_false_gives_no_checksums_unless_there_were_none_to_skip():
    lazytensor.save({"x": lazytensor.open(damaged("ltsum"), verify=False)["x"]}, "a.safetensors")
    lazytensor.save({"x": lazytensor.open("a.safetensors", verify=False)["x"]}, "b.safetensors")
    lazytensor.save({"x": lazytensor.open("b.safetensors", verify=False)["x"]}, "c.npz")
    assert [Path(f"{name}.safetensors.ltsum").exists() for name in "ab"] == [False, True]


def test_a_failing_crc_stops_sum_pack_and_convert(torch):
    flat = torch.ones(100_000)
    torch.save({"a": flat[:50_000], "b": flat[50_000:]}, path := Path("flat.pt"))
    edit(path, flip(200_000))
    for args in ["sum"], ["verify"], ["pack", "p.ltz"], ["convert", "c.safetensors"]:
        done = tool(args[0], path, *args[1:])
        assert done.returncode == 1 and "CRC" in done.stderr
    assert list(Path().iterdir()) == [path]


def test_a_checkpoint_in_a_zst_without_checksums_is_checked_when_it_is_saved(torch):
    torch.save({"a": torch.ones(100_000), "b": torch.ones(10)}, path := Path("a.pt"))
    edit(path, flip(200_000))
    Path("a.pt.zst").write_bytes(zstd_frame(path.read_bytes(), checksum=False))
    file = lazytensor.open("a.pt.zst")
    with pytest.raises(ValueError, match="CRC"):
        lazytensor.save(file, "out.safetensors")
    lazytensor.save({"b": file["b"]}, "out.safetensors")
    assert holds("out.safetensors", {"b": np.ones(10)})


def test_verify_checks_members_that_hold_no_tensor():
    np.savez("a.npz", x=np.ones(10))
    with zipfile.ZipFile("a.npz", "a") as archive:
        archive.writestr("notes.txt", "what the arrays are")
    assert tool("verify", "a.npz").returncode == 0
    edit(Path("a.npz"), flip(Path("a.npz").read_bytes().index(b"arrays")))
    done = tool("verify", "a.npz")
    assert done.returncode == 1 and "notes.txt" in done.stderr
