"""lazytensor.safetensors beside the package that it stands in for."""

import importlib
import inspect
from pathlib import Path

import lazytensor
import lazytensor.safetensors as ours
import numpy as np
import pytest
import safetensors as theirs
import safetensors.numpy
from arrays import as_torch, model, same

MODEL = model()
PATH = "m.safetensors"


def modules(framework):
    packages = "lazytensor.safetensors", "safetensors"
    return [importlib.import_module(f"{package}.{framework}") for package in packages]


def test_the_arguments_are_theirs(framework):
    for name in ("load_file", "save_file"):
        mine, real = (inspect.signature(getattr(m, name)).parameters for m in modules(framework))
        assert [(p.name, p.kind, p.default) for p in mine.values()] == [
            (p.name, p.kind, p.default) for p in real.values()
        ]


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}])
def test_safe_open_gives_what_theirs_does(framework, metadata):
    safetensors.numpy.save_file(MODEL, PATH, metadata)
    name = {"numpy": "np", "torch": "pt"}[framework]
    with ours.safe_open(PATH, framework=name, device="cpu") as a, theirs.safe_open(PATH, name) as b:
        assert (a.keys(), a.metadata()) == (b.keys(), b.metadata())
        assert a.offset_keys() == b.offset_keys()
        for key in MODEL:
            assert type(a.get_tensor(key)) is type(b.get_tensor(key))
            same(a.get_tensor(key), b.get_tensor(key))
            mine, real = a.get_slice(key), b.get_slice(key)
            assert (mine.get_shape(), mine.get_dtype()) == (real.get_shape(), real.get_dtype())
        for index in (np.s_[:], np.s_[2:5], np.s_[:, 3:9], 4):
            same(a.get_slice("weight")[index], b.get_slice("weight")[index])
        for index in (np.s_[..., ::3], [5, 1], np.s_[:, [0]]):
            same(a.get_slice("weight")[index], MODEL["weight"][index])
        with pytest.raises(ours.SafetensorError, match="nothing"):
            a.get_tensor("nothing")
    with pytest.raises(ours.SafetensorError, match="closed"):
        a.keys()


def test_each_reads_what_the_other_writes(framework):
    tensors = {k: as_torch(a) if framework == "torch" else a for k, a in MODEL.items()}
    for writer, reader in (modules(framework), modules(framework)[::-1]):
        writer.save_file(tensors, Path("any name.tmp"), metadata={"a": "b"})
        same(reader.load_file("any name.tmp"), MODEL)
        assert theirs.safe_open("any name.tmp", "np").metadata() == {"a": "b"}
        assert [path.name for path in Path().iterdir()] == ["any name.tmp"]


def test_the_top_level_is_torchs_and_tied_tensors_are_written_twice(torch):
    tied = torch.arange(3)
    ours.save_file({"a": tied, "b": tied}, PATH)
    same(safetensors.numpy.load_file(PATH), {"a": tied, "b": tied})
    assert isinstance(ours.load_file(PATH, device=torch.device("cpu"))["a"], torch.Tensor)


def test_a_save_leaves_shards_alone_and_no_stale_checksums():
    lazytensor.save(MODEL, PATH, shard_bytes=4800)
    before = set(Path().iterdir())
    ours.save_file(MODEL, PATH)
    assert set(Path().iterdir()) == before | {Path(PATH)}
    lazytensor.save(MODEL, "other.safetensors")
    ours.save_file({"x": np.ones(2)}, "other.safetensors")
    same(lazytensor.load("other.safetensors"), {"x": np.ones(2)})


def test_errors_are_of_their_kinds():
    Path(PATH).write_bytes(b"\x10" + bytes(7) + b"{" * 16)
    for package in (ours, theirs):
        with pytest.raises(package.SafetensorError):
            package.safe_open(PATH, "np")
        with pytest.raises(FileNotFoundError):
            package.safe_open("absent", "np")


def test_only_what_theirs_takes_is_opened(torch):
    safetensors.numpy.save_file(MODEL, PATH)
    torch.save({"w": torch.ones(2)}, "pickle")
    torch.save({"w": torch.ones(2)}, "old pickle", _use_new_zipfile_serialization=False)
    np.savez("a.npz", w=np.ones(2))
    np.save("a.npy", np.ones(2))
    lazytensor.save(MODEL, "packed.safetensors.ltz")
    lazytensor.save(MODEL, "sharded.safetensors", shard_bytes=4800)
    Path("both").write_bytes(Path(PATH).read_bytes() + Path("pickle").read_bytes())
    others = "pickle", "old pickle", "a.npz", "a.npy", "both", "packed.safetensors.ltz"
    for package, calls in zip((ours, theirs), modules("numpy"), strict=True):
        for name in (*others, "sharded.safetensors.index.json"):
            with pytest.raises(package.SafetensorError):
                package.safe_open(name, "np")
            with pytest.raises(package.SafetensorError):
                calls.load_file(name)
        for name in "packed.safetensors", "sharded.safetensors":
            with pytest.raises(FileNotFoundError):
                package.safe_open(name, "np")
        with pytest.raises(OSError):
            package.safe_open(".", "np")
