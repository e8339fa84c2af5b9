"""load(mmap=True), and iterate()."""

import gc
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import model, same

MODEL = model()
PATH = "m.safetensors"


@pytest.fixture(autouse=True)
def saved(in_own_folder):
    safetensors.numpy.save_file(MODEL, PATH)


def file_under(tensor):
    """By the kernel's own table."""
    address = tensor.data_ptr() if hasattr(tensor, "data_ptr") else tensor.ctypes.data
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(number, 16) for number in line.split()[0].split("-"))
        if start <= address < end:
            return line.rpartition("/")[2] if "/" in line else None


def test_tensors_are_private_views_of_the_file(framework):
    tensors = lazytensor.load(PATH, framework, mmap=True)
    same(tensors, MODEL)
    assert file_under(tensors["weight"]) == PATH
    tensors["weight"][...] = 5
    same(lazytensor.load(PATH, framework, mmap=True), MODEL)
    same(safetensors.numpy.load_file(PATH), MODEL)
    assert (tensors["weight"] == 5).all()
    del tensors
    gc.collect()
    assert str(Path(PATH).absolute()) not in Path("/proc/self/maps").read_text()


def test_casts_and_packed_files_are_loaded():
    lazytensor.save({"w": np.arange(9, dtype="f4"), "n": np.arange(9)}, "c.safetensors")
    cast = lazytensor.load("c.safetensors", dtype="f64", mmap=True, pin=True)
    same(cast, {"w": np.arange(9.0), "n": np.arange(9)})
    assert (file_under(cast["w"]), file_under(cast["n"])) == (None, "c.safetensors")
    lazytensor.save(MODEL, "m.safetensors.ltz")
    same(lazytensor.load("m.safetensors.ltz", mmap=True), MODEL)
    with pytest.raises(ValueError, match="needs mmap=True"):
        lazytensor.load(PATH, pin=True)


def test_a_mapped_model_can_be_saved_over_its_own_file():
    tensors = lazytensor.load(PATH, mmap=True)
    lazytensor.save({name: array[..., None] for name, array in tensors.items()}, PATH)
    same(tensors, MODEL)
    same(safetensors.numpy.load_file(PATH), {name: it[..., None] for name, it in MODEL.items()})


def test_a_checkpoint_keeps_its_ties_and_is_checked(torch):
    flat = torch.arange(100_000.0)
    wanted = {"a": flat[:70_000], "tied": flat[:70_000], "overlapping": flat[60_000:]}
    torch.save(wanted, "flat.pt")
    tensors = lazytensor.load("flat.pt", "torch", mmap=True)
    assert tensors["a"] is tensors["tied"] and file_under(tensors["a"]) == "flat.pt"
    assert torch.equal(tensors["a"], wanted["a"])
    tensors["a"].zero_()
    assert torch.equal(tensors["overlapping"], wanted["overlapping"])

    data = bytearray(Path("flat.pt").read_bytes())
    data[200_000] ^= 1
    Path("bad.pt").write_bytes(data)
    with pytest.raises(ValueError, match=r"bad\.pt.*CRC"):
        lazytensor.load("bad.pt", mmap=True)
    with pytest.raises(ValueError, match=r"bad\.pt.*CRC"):
        next(lazytensor.iterate("bad.pt"))


def test_iterate_gives_each_tensor_once(framework):
    pairs = list(lazytensor.iterate(PATH, framework, ahead_bytes=1))
    assert sorted(name for name, _ in pairs) == sorted(MODEL)
    same(dict(pairs), MODEL)
    ((name, tensor),) = lazytensor.iterate(PATH, framework, dtype="f64", only="weight")
    same(tensor, MODEL[name].astype("f8"))
    with pytest.raises(FileNotFoundError):
        lazytensor.iterate("absent")
    with pytest.raises(ValueError, match="positive"):
        lazytensor.iterate(PATH, ahead_bytes=0)


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("path", ["tied.safetensors", "tied.pt"])
def test_a_write_to_what_iterate_gave_does_not_reach_a_tied_name(torch, path, mmap):
    wanted = torch.arange(100_000.0)
    (torch.save if path.endswith(".pt") else lazytensor.save)(dict.fromkeys("abc", wanted), path)
    doubled = {name: it.mul_(2) for name, it in lazytensor.iterate(path, "torch", mmap=mmap)}
    assert [torch.equal(doubled[name], 2 * wanted) for name in "abc"] == [True] * 3


def test_iterate_feeds_load_weights(torch):
    """As a serving engine's model does, it fuses stored tensors as they come."""
    q, k = torch.randn(4, 8), torch.randn(2, 8)
    lazytensor.save({"q.weight": q, "k.weight": k}, PATH)
    fused = torch.nn.Linear(8, 6, bias=False)
    rows = {"q.weight": slice(0, 4), "k.weight": slice(4, 6)}
    for name, tensor in lazytensor.iterate(PATH, "torch"):
        fused.weight.data[rows[name]].copy_(tensor)
    assert torch.equal(fused.weight, torch.cat([q, k]))


@pytest.mark.plain_build
@pytest.mark.parametrize("path", ["large.safetensors", "flat.pt"])
def test_iterate_holds_little_however_slow_its_caller_is(torch, python, path):
    flat = torch.arange(64.0).repeat_interleave(2**20)
    tensors = {str(i): part for i, part in enumerate(flat.chunk(64))}
    torch.save(tensors, path) if path.endswith(".pt") else lazytensor.save(tensors, path)
    python(f"""
        import lazytensor, numpy, pathlib, time
        def peak():
            return int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        before = peak()
        tensors = lazytensor.iterate({path!r}, ahead_bytes=8 << 20)
        time.sleep(0.3)
        assert sorted(int(n) for n, t in tensors if t[0] == t[-1] == int(n)) == list(range(64))
        assert peak() - before < 160 << 10, peak() - before
    """)


def test_iterate_onto_a_gpu(python):
    script = """
        import lazytensor
        from arrays import model, same
        pairs = dict(lazytensor.iterate("m.safetensors", None, "cuda:1", ahead_bytes=1))
        assert {tensor.device for tensor in pairs.values()} == {"cuda:1"}
        same({name: tensor.load() for name, tensor in pairs.items()}, model())
        on_gpu = lazytensor.load("m.safetensors", None, "cuda", mmap=True)
        same({name: tensor.load() for name, tensor in on_gpu.items()}, model())
    """
    python(script, fake_gpu=True)
