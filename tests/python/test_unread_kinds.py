"""What is not read is named, with a remedy that works."""

import io
import json
import math
import mmap
import zipfile
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from cli.conftest import tool  # noqa: F401

HDF5 = b"\x89HDF\r\n\x1a\n" + bytes(99)
# {"params": {"w": an extension of type 1}}, and a map of more than 15 items.
MSGPACK = b"\x81\xa6params\x81\xa1w\xc7\x09\x01" + bytes(9)
LONG_MSGPACK = b"\xde\0\x10" + MSGPACK[1:] * 16


def keras():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("config.json", "{}")
        archive.writestr("model.weights.h5", HDF5)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "data", "remedy"),
    [
        ("tf_model.h5", HDF5, "h5py"),
        ("model.keras", keras(), "h5py or Keras"),
        ("flax_model.msgpack", MSGPACK, "msgpack_restore"),
        ("params.msgpack", LONG_MSGPACK, "msgpack_restore"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_frameworks(tool, name, data, remedy):  # noqa: F811
    Path("m").mkdir()
    Path("m/config.json").write_text("{}")
    Path("m", name).write_bytes(data)
    assert remedy in tool.refusal(f"m/{name}")
    message = tool.error("ls", "m")
    assert name in message
    assert remedy in message


@pytest.mark.parametrize(
    ("name", "kind"), [("saved_model.pb", "SavedModel"), ("_CHECKPOINT_METADATA", "Orbax")]
)
def test_checkpoints_that_are_folders(tool, name, kind):  # noqa: F811
    Path(name).write_text("{}")
    assert kind in tool.error("ls", ".")


@pytest.mark.filterwarnings("ignore")
def test_an_exported_program(torch, tool):  # noqa: F811
    Path("m").mkdir()
    torch.export.save(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2),)), "m/a.pt2")
    assert "torch.export.load" in tool.refusal("m/a.pt2")
    assert "torch.export.load" in tool.refusal("m")


def test_an_extracted_checkpoint(torch, tool):  # noqa: F811
    torch.save({"w": torch.arange(5)}, "final.tar")
    with zipfile.ZipFile("final.tar") as archive:
        archive.extractall()
    for path in "final", "final/", "final/data.pkl":
        assert "python -m zipfile -c model.pt FOLDER" in tool.refusal(path)
    zipfile.main(["-c", "model.pt", "final"])
    assert lazytensor.load("model.pt")["w"].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("dtype", "kind"),
    [
        ("U3", "strings"),
        ("S3", "strings"),
        ("i4,f4", "records"),
        ("M8[s]", "dates"),
        ("V2", "bfloat16"),
        ("V1", "float8"),
        ("V5", "void"),
    ],
)
def test_arrays_that_pytorch_has_no_dtype_for(torch, dtype, kind):
    np.savez("a.npz", fine=np.ones(2), odd=np.zeros(2, dtype))
    with pytest.raises(BufferError, match=f"a.npz.*'odd'.*{kind}.*numpy array"):
        lazytensor.load("a.npz", "torch")


def test_an_object_among_arrays():
    np.savez("a.npz", fine=np.ones(2), odd=np.array([{}]))
    with pytest.raises(ValueError, match=r"a\.npz.*'odd'.*Python objects.*only="):
        lazytensor.load("a.npz")
    assert np.asarray(lazytensor.open("a.npz")["fine"]).tolist() == [1, 1]


def test_a_checkpoint_changed_in_place(torch):
    torch.save({"w": torch.zeros(99)}, "a.pt")
    with torch.serialization.set_default_mmap_options(mmap.MAP_SHARED):
        torch.load("a.pt", mmap=True)["w"].add_(1)
    with pytest.raises(ValueError, match=r"damaged.*MAP_SHARED.*verify=False"):
        lazytensor.load("a.pt")
    lazytensor.save(lazytensor.load("a.pt", verify=False), "b.safetensors")
    assert lazytensor.load("b.safetensors")["w"].tolist() == [1] * 99


def npy_with_shape(shape):
    header = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}".ljust(118)
    Path("a.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + header.encode() + bytes(range(6)))
    return "a.npy"


@pytest.mark.parametrize("kind", ["int64", "int32", "uint8", "longlong"])
def test_numpy_integers_as_sizes(kind):
    got = lazytensor.load(npy_with_shape(f"(np.{kind}(2), np.{kind}(3))"))
    assert got["data"].tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("size", ["np.int64(6", "np.int64", "np.int64(-6)", "np.float64(6)"])
def test_other_expressions_as_sizes(tool, size):  # noqa: F811
    assert "corrupt npy header" in tool.refusal(npy_with_shape(f"({size},)"))


def test_an_index_with_numbers_that_are_not_json():
    safetensors.numpy.save_file({"NaN": np.ones(1)}, "s")
    metadata = {"a": math.nan, "b": -math.inf, "c": [math.inf, "NaN"], "d": '\\"NaN', "e": "NaN"}
    Path("i.json").write_text(json.dumps({"metadata": metadata, "weight_map": {"NaN": "s"}}))
    file = lazytensor.open("i.json")
    got = dict(file.metadata)
    assert list(file) == ["NaN"]
    assert math.isnan(got.pop("a"))
    assert got == {"b": -math.inf, "c": '[Infinity,"NaN"]', "d": '\\"NaN', "e": "NaN"}


def test_a_pipeline_lists_its_components(tool):  # noqa: F811
    for name in "scheduler", "unet", "vae", "flax":
        Path("sd", name).mkdir(parents=True)
        Path("sd", name, "config.json").write_text("{}")
    Path("sd/model_index.json").write_text("{}")
    Path("sd/flax/flax_model.msgpack").write_bytes(MSGPACK)
    unet = {"a": np.ones(8, "f2"), "b": np.ones(2, "i8")}
    safetensors.numpy.save_file(unet, "sd/unet/diffusion_pytorch_model.safetensors")
    safetensors.numpy.save_file({"a": np.ones(1, "f4")}, "sd/vae/model.safetensors")
    with pytest.raises(ValueError, match=r"subfolders \(flax, unet, vae\)"):
        lazytensor.open("sd")

    flax, *others = tool.json("ls", "sd")["components"]
    assert "msgpack" in flax["error"]
    assert others == [
        {"name": "unet", "format": "safetensors", "count": 2, "nbytes": 32},
        {"name": "vae", "format": "safetensors", "count": 1, "nbytes": 4},
    ]
    lines = [" ".join(line.split()) for line in tool.run("ls", "sd").stdout.splitlines()]
    assert lines[0].startswith("sd: 3 components, 36 B")
    assert "unet safetensors 2 tensors I64 F16 32 B" in lines
    assert "subfolders" in tool.error("ls", "sd", "--names")
