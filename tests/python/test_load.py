"""open() and load(), on files that numpy, safetensors and PyTorch wrote."""

import errno
import gc
import pickle
from pathlib import Path

import lazytensor
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from arrays import EXTENDED, STANDARD, as_torch, flip_last_byte, model, noise, same

MODEL = model()


@pytest.fixture
def path():
    safetensors.numpy.save_file(MODEL, "m.safetensors", {"author": "é"})
    return Path("m.safetensors")


@pytest.fixture
def weight(path):
    return lazytensor.open(path)["weight"]


def test_every_dtype_reaches_each_framework(torch, framework):
    import safetensors.torch

    arrays = {name: noise(name, 3, 5) for name in STANDARD + EXTENDED}
    safetensors.torch.save_file({k: as_torch(a) for k, a in arrays.items()}, "all.safetensors")
    got = lazytensor.load("all.safetensors", framework)
    same(got, arrays)
    kind = np.ndarray if framework == "numpy" else torch.Tensor
    assert {type(tensor) for tensor in got.values()} == {kind}


def test_results_are_writable_and_their_own(path, framework):
    first = lazytensor.load(path, framework)
    first["weight"] += 1
    same(first["bias"], MODEL["bias"])
    same(lazytensor.load(path, framework), MODEL)


@pytest.mark.parametrize("dtype", ["bf16", "bfloat16", "torch.bfloat16", ml_dtypes.bfloat16])
def test_a_dtype_applies_to_floats_only(path, dtype):
    want = {k: a.astype(ml_dtypes.bfloat16) if k != "steps" else a for k, a in MODEL.items()}
    same(lazytensor.load(path, dtype=dtype), want)


def test_one_tensor_is_cast_whatever_it_is(path, torch):
    same(lazytensor.open(path)["steps"].load("torch", dtype=torch.float16), np.array(7, "f2"))


def test_numpys_own_types_and_layouts():
    arrays = {
        "text": np.array(["a", "ünï"]),
        "dates": np.array(["2020-01-02"], "M8[D]"),
        "records": np.array([(1, 2.5)], [("a", ">i2"), ("b", "<f8")]),
        "fortran": np.asfortranarray(noise("int16", 4, 5)),
        "complex": noise("complex128", 2),
    }
    np.savez_compressed("a.npz", **arrays, big=np.arange(5, dtype=">i4"))
    same(lazytensor.load("a.npz"), {**arrays, "big": np.arange(5, dtype="<i4")})


def test_quantised_tensors_arrive_as_floats(framework):
    gguf = pytest.importorskip("gguf")
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.random.default_rng(0).standard_normal((4, 64), np.float32), kind)
    writer = gguf.GGUFWriter("q.gguf", "test")
    writer.add_array("sizes", [1, 2])
    writer.add_tensor("q", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    want = {"q": gguf.dequantize(blocks, kind)}
    same(lazytensor.load("q.gguf", framework), want)
    same(next(iter(lazytensor.Loader({"q": "q.gguf"}, 4, framework=framework))), want)
    file = lazytensor.open("q.gguf")
    same(np.from_dlpack(file["q"]), want["q"])
    assert (file["q"].dtype, file.metadata["sizes"]) == ("Q8_0", [1, 2])


def test_every_type_that_gguf_decodes(framework):
    gguf = pytest.importorskip("gguf")
    import ggml

    writer = gguf.GGUFWriter("q.gguf", "test")
    for name in ggml.SCALES:
        kind = gguf.GGMLQuantizationType[name]
        writer.add_tensor(name, ggml.blocks(name, 3, 512).raw, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    tensors = gguf.GGUFReader("q.gguf").tensors
    want = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in tensors}
    same(lazytensor.load("q.gguf", framework), want)


def test_pairs_of_f4(torch):
    import safetensors.torch

    pairs = torch.tensor([[0x21, 0xF7]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    safetensors.torch.save_file({"x": pairs}, "f4.safetensors")
    got = lazytensor.load("f4.safetensors", "torch")["x"]
    assert (got.dtype, got.view(torch.uint8).tolist()) == (pairs.dtype, [[0x21, 0xF7]])
    lazytensor.save({"x": pairs}, "ours.safetensors")
    assert lazytensor.load("ours.safetensors")["x"].tolist() == [[0.5, 1, 6, -6]]


def test_a_checkpoints_ties_stay_and_its_arrays_are_warned_of(torch):
    tied = torch.arange(6.0)
    torch.save({"a": tied, "b": tied, "array": np.array(["text"])}, "c.pt")
    with pytest.warns(UserWarning, match="'c.pt': some numpy arrays .* left out") as seen:
        got = lazytensor.load("c.pt", "torch")
    assert seen[0].filename == __file__
    same(got, {"a": tied, "b": tied})
    assert got["a"] is got["b"]


def test_a_file_is_a_mapping(path):
    with lazytensor.open(path) as file:
        assert (sorted(file), len(file)) == (sorted(MODEL), 4)
        assert ("bias" in file, "x" in file, 3 in file, file.get("x")) == (True, False, False, None)
        assert (file.format, file.metadata) == ("safetensors", {"author": "é"})
        tensor = file["weight"]
        with pytest.raises(KeyError, match=r"m\.safetensors.*nothing"):
            file["nothing"]
    with pytest.raises(ValueError, match="is closed"):
        file["weight"]
    assert repr(tensor) == "<Tensor 'weight' F32 [30, 40] lazy>"
    assert (tensor.shape, tensor.ndim, tensor.nbytes, len(tensor)) == ((30, 40), 2, 4800, 30)
    same(tensor, MODEL["weight"])


s = np.s_
INDICES = [3, -1, s[2:9], s[:, 5], s[1::4, -7:], s[..., None], s[None, 2, ::3], s[2, 3], (), ...]
INDICES += [s[5:2], s[: 10**30], np.int64(4), s[np.int8(1) : np.array(3)]]


@pytest.mark.parametrize("index", INDICES, ids=str)
def test_indexing_is_numpys(weight, index):
    assert weight[index].device is None
    same(weight[index], MODEL["weight"][index])
    same(weight.map()[index], MODEL["weight"][index])


@pytest.mark.parametrize("index", [30, (0, 0, 0), True, np.True_, 1.0, "a"])
def test_indices_that_make_no_view(weight, index):
    with pytest.raises(IndexError):
        weight[index]


def test_views_load_together(weight):
    views = {"top": weight[:2], "left": weight[:, :3]}
    same(lazytensor.load(views), {"top": MODEL["weight"][:2], "left": MODEL["weight"][:, :3]})


def test_arrays_outlive_their_file(path):
    file = lazytensor.open(path)
    arrays = [np.asarray(file["weight"]), np.asarray(file["weight"].map())]
    arrays += [np.from_dlpack(file["weight"], copy=copy) for copy in (None, False, True)]
    del file
    path.unlink()
    gc.collect()
    for array in arrays:
        same(array, MODEL["weight"])


def test_writing_to_a_mapped_tensor_leaves_the_file_alone(path, weight, torch):
    before = path.read_bytes()
    for tensor in (
        torch.from_dlpack(weight.map()),
        torch.from_dlpack(weight.__dlpack__(copy=False)),
        torch.from_numpy(np.asarray(weight.map(prefetch=True))),
    ):
        assert str(path.absolute()) in mapping_at(tensor.data_ptr())
        same(tensor.add_(1), MODEL["weight"] + 1)
    assert path.read_bytes() == before
    same(weight.map(), MODEL["weight"])


def mapping_at(address):
    for line in Path("/proc/self/maps").read_text().splitlines():
        start, end = (int(part, 16) for part in line.split()[0].split("-"))
        if start <= address < end:
            return line


def test_resident_tensors_are_shared_unless_copied(weight):
    resident = weight.load(None)
    np.from_dlpack(resident[1:, ::2])[0, 1] = 99
    np.from_dlpack(resident, copy=True)[1, 2] = 0
    np.array(resident)[1, 2] = 0
    assert (resident.device, np.asarray(resident)[1, 2]) == ("cpu", 99)
    assert np.asarray(resident, np.float64).dtype == np.float64


def test_what_cannot_be_had_without_a_copy():
    np.savez_compressed("a.npz", x=np.arange(4))
    tensor = lazytensor.open("a.npz")["x"]
    with pytest.raises(BufferError, match="compressed"):
        np.from_dlpack(tensor, copy=False)
    with pytest.raises(ValueError, match="compressed"):
        np.asarray(tensor, copy=False)


def test_a_lazy_tensor_is_pickled_as_its_place(weight, monkeypatch):
    pickled = pickle.dumps(weight[2:][:, ::2])
    assert MODEL["weight"][2, ::2].tobytes() not in pickled
    assert MODEL["weight"][2].tobytes() not in pickled
    monkeypatch.chdir("/")
    same(pickle.loads(pickled), MODEL["weight"][2:, ::2])
    same(pickle.loads(pickle.dumps(weight.map()[3])), MODEL["weight"][3])


def test_errors_have_the_usual_types_and_name_the_file(path):
    with pytest.raises(FileNotFoundError, match=r"absent\.npy") as caught:
        lazytensor.load("absent.npy")
    assert caught.value.errno == errno.ENOENT
    file = lazytensor.open(path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(ValueError, match=r"m\.safetensors"):
        lazytensor.load(path)
    with pytest.raises(OSError, match=r"m\.safetensors") as caught:
        lazytensor.load(file)
    assert caught.value.errno == errno.ESTALE


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"framework": "mlx"}, "not 'mlx'"),
        ({"dtype": "f17"}, "no dtype 'f17'"),
        ({"device": "tpu"}, "tpu"),
        ({"device": "cuda"}, "numpy has no arrays on cuda"),
    ],
)
def test_wrong_options(path, option, message):
    with pytest.raises(ValueError, match=message):
        lazytensor.load(path, **option)


def test_damage_is_found_unless_that_is_declined():
    want = noise("uint8", 1 << 20)
    lazytensor.save({"x": want}, "m.safetensors")
    flip_last_byte("m.safetensors")
    for read in (lazytensor.load, lambda path: np.asarray(lazytensor.open(path)["x"])):
        with pytest.raises(ValueError, match="checksum"):
            read("m.safetensors")
    want[-1] ^= 1
    same(lazytensor.load("m.safetensors", verify=False)["x"], want)
    np.savez("a.npz", x=want)
    data = bytearray(Path("a.npz").read_bytes())
    data[5000] ^= 1
    Path("a.npz").write_bytes(data)
    with pytest.raises(ValueError, match="CRC"):
        lazytensor.load("a.npz")
    assert (lazytensor.open("a.npz", verify=False)["x"][:].load() != want).sum() == 1


def test_progress(path, capsys):
    seen = []
    lazytensor.load(path, progress=lambda *pair: seen.append(pair))
    assert seen[-1] == (4868, 4868)
    with pytest.raises(ZeroDivisionError):
        lazytensor.load(path, progress=lambda *_: 1 / 0)
    lazytensor.save({"x": np.zeros(3 << 20, "u1")}, "x.npy", progress=True)
    lazytensor.load("x.npy", progress=True)
    lines = [line.split(",")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines == ["saving: 3 of 3 MiB", "loading: 3 of 3 MiB"]


def test_no_gpu_is_the_same_error_with_pytorch(torch):
    if torch.cuda.is_available():
        pytest.skip("PyTorch has a GPU")
    np.save("a.npy", np.ones((2, 2)))
    for call in (
        lambda: lazytensor.load("a.npy", "torch", "cuda"),
        lambda: lazytensor.Loader({"x": "a.npy"}, 1, framework="torch", device="cuda"),
    ):
        with pytest.raises(OSError, match="PyTorch cannot use cuda") as caught:
            call()
        assert caught.value.errno == errno.ENODEV


@pytest.mark.parametrize("ending", ["npy", "npz"])
@pytest.mark.parametrize("dtype", [">u2", ">u4", ">u8"])
def test_a_large_big_endian_array_is_swapped_to_its_last_value(dtype, ending):
    values = np.random.default_rng(0).integers(0, 256, 5 * 2**20 + 24, np.uint8).view(dtype)
    (np.save if ending == "npy" else np.savez)("big", values)
    (loaded,) = lazytensor.load(f"big.{ending}").values()
    assert loaded.dtype.isnative
    assert np.array_equal(loaded, values)
