# SPDX-License-Identifier: MIT
"""ONNX models, against the onnx package on files that it and torch.onnx write."""

import shutil
import subprocess
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.conftest import BUILD

onnx = pytest.importorskip("onnx")
helper, numpy_helper, T = onnx.helper, onnx.numpy_helper, onnx.TensorProto

W = np.arange(600, dtype="f4").reshape(20, 30)
WIDENED = {"INT4": (-8, 8), "UINT4": (0, 16), "INT2": (-2, 2), "UINT2": (0, 4)}
DTYPES = {
    **{"FLOAT": "F32", "DOUBLE": "F64", "FLOAT16": "F16", "BFLOAT16": "BF16", "BOOL": "BOOL"},
    **{f"{u}INT{bits}": f"{u or 'I'}{bits}" for u in ("", "U") for bits in (8, 16, 32, 64)},
    **{f"FLOAT8{name}": f"F8_{name}" for name in ("E5M2", "E4M3FNUZ", "E5M2FNUZ", "E8M0")},
    **{"FLOAT8E4M3FN": "F8_E4M3", "COMPLEX64": "C64", "COMPLEX128": "C128"},
    **{"INT4": "I8", "UINT4": "U8", "INT2": "I8", "UINT2": "U8"},
}


def graph_of(tensors=(), nodes=(), **more):
    return helper.make_graph(nodes, "g", [], [], tensors, **more)


def write(path, tensors=(), nodes=(), **more):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(helper.make_model(graph_of(tensors, nodes, **more)).SerializeToString())
    return path


def named(name, array=W):
    return numpy_helper.from_array(np.asarray(array), name)


def external(name, location, **more):
    tensor = T(name=name, data_type=T.FLOAT, dims=W.shape, data_location=T.EXTERNAL)
    for key, value in {"location": location, **more}.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def constant(output, **value):
    return helper.make_node("Constant", [], [output], **value)


def write_external(path, tensors, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    model = helper.make_model(graph_of(tensors))
    onnx.save(model, path, save_as_external_data=True, size_threshold=0, **options)
    return path


def tool(*args):
    return subprocess.run([BUILD / "tensor-inspect", *args], capture_output=True, text=True)


@pytest.mark.parametrize("kind", ["FLOAT8E4M3FN", "INT8", "UINT4"])
@pytest.mark.parametrize("operator", ["DequantizeLinear", "QLinearConv", "MatMulNBits", "Cast"])
def test_the_weights_of_a_quantised_graph_are_not_cast_without_their_scales(kind, operator):
    codes = np.full((2, 4), 6).astype(helper.tensor_dtype_to_np_dtype(getattr(T, kind)))
    nodes = [helper.make_node(operator, ["w", "s"], ["y"])]
    path = write("m.onnx", [named("w", codes), named("s", np.float32(0.5))], nodes)
    assert (lazytensor.load(path)["w"].astype("f4") == 6).all()
    if operator == "Cast":
        assert (lazytensor.open(path)["w"].load(dtype="F32") == 6).all()
        return
    cause = "m.onnx: tensor 'w'.*operator of the ONNX graph"
    with pytest.raises(ValueError, match=cause):
        lazytensor.load(path, dtype="F32")
    with pytest.raises(ValueError, match=cause):
        lazytensor.load_into(path, {"w": np.zeros((2, 4), "f4")})
    assert lazytensor.load(path, dtype="F32", only="s")["s"] == 0.5


def assert_same(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


def assert_has_initialisers(path, opened=None):
    got = lazytensor.load(opened or path)
    expected = onnx.load(path).graph.initializer
    assert expected
    for tensor in expected:
        assert_same(got[tensor.name], numpy_helper.to_array(tensor))
    return got


def refusal(path, name):
    """The reason why one member cannot be read, in a model whose member "good" can."""
    file = lazytensor.open(path)
    assert_same(file["good"].load(), W)
    with pytest.raises(Exception, match=f"tensor '{name}'") as caught:
        file[name].load()
    assert Path(path).name in str(caught.value)
    return str(caught.value)


def sample(kind, shape):
    dtype, random = helper.tensor_dtype_to_np_dtype(getattr(T, kind)), np.random.default_rng(1)
    if kind in WIDENED or kind == "BOOL":
        return random.integers(*WIDENED.get(kind, (0, 2)), shape).astype(dtype)
    if "INT" in kind:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    values = random.normal(size=shape) + 1j * random.normal(size=shape)
    values = np.asarray(values if "COMPLEX" in kind else values.real)
    return np.asarray(abs(values) if "E8M0" in kind else values).astype(dtype)


@pytest.mark.parametrize("form", ["raw", "typed", "external"])
@pytest.mark.parametrize("kind", DTYPES)
def test_every_dtype_in_every_form(kind, form):
    arrays = {str(shape): sample(kind, shape) for shape in [(), (0, 3), (7,), (3, 5, 67)]}
    tensors = [named(name, array) for name, array in arrays.items()]
    if form == "typed":
        code = getattr(T, kind)
        tensors = [helper.make_tensor(n, code, a.shape, a.flatten()) for n, a in arrays.items()]
    (write_external if form == "external" else write)("m.onnx", tensors)
    file, got = lazytensor.open("m.onnx"), lazytensor.load("m.onnx")
    assert (file.format, list(file)) == ("onnx", list(arrays))
    for tensor in onnx.load("m.onnx").graph.initializer:
        expected = numpy_helper.to_array(tensor)
        if kind in WIDENED:
            expected = expected.astype("u1" if kind[0] == "U" else "i1")
        assert file[tensor.name].dtype == DTYPES[kind]
        assert_same(got[tensor.name], expected)


def test_floats_that_share_bytes_come_as_stored():
    kinds = {"F4": T.FLOAT4E2M1}
    if hasattr(T, "FLOAT6E2M3"):
        kinds |= {"F6_E2M3": T.FLOAT6E2M3, "F6_E3M2": T.FLOAT6E3M2}
    values = np.array([0.5, -1, 6, 0, 2, 3, -4, 1.5])
    for dtype, code in kinds.items():
        tensor = named("w", values.astype(helper.tensor_dtype_to_np_dtype(code)))
        assert lazytensor.open(write("m.onnx", [tensor]))["w"].dtype == dtype
        assert tool("convert", "m.onnx", f"{dtype}.safetensors").returncode == 0
        assert Path(f"{dtype}.safetensors").read_bytes().endswith(tensor.raw_data)


@pytest.mark.parametrize("kind", ["INT64", "FLOAT16", "INT4"])
@pytest.mark.parametrize("ending", ["", ".ltz"])
def test_slices_and_casts_of_values_that_are_decoded(kind, ending):
    array = sample(kind, (301, 233))
    write("m.onnx", [helper.make_tensor("w", getattr(T, kind), array.shape, array.flatten())])
    if ending:
        assert tool("pack", "m.onnx", "m.onnx.ltz").returncode == 0
    array = array.astype("i1") if kind == "INT4" else array
    tensor = lazytensor.open("m.onnx" + ending)["w"]
    for key in (np.s_[299:], np.s_[1], np.s_[150:152, 3:], np.s_[:, 7], np.s_[::5, ::3], np.s_[:]):
        assert_same(tensor[key].load(), array[key])
    if kind == "FLOAT16":
        assert_same(lazytensor.load("m.onnx" + ending, dtype="F32")["w"], array.astype("f4"))


def field(number, payload):
    assert len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


def test_other_encodings_that_protocol_buffers_allow():
    floats = b"".join(b"\x25" + np.float32(x).tobytes() for x in (1, 2))
    tensors = [
        field(8, b"single floats") + floats + field(1, b"\1\2") + b"\x10\1",
        b"\x08\2\x10\7\x38\x81\1\x38\5" + field(8, b"single ints") + b"\xf8\7\1",
    ]
    Path("m.onnx").write_bytes(b"\x08\x08" + b"".join(field(7, field(5, t)) for t in tensors))
    assert assert_has_initialisers("m.onnx")["single ints"].tolist() == [129, 5]


def test_constants_that_can_be_weights_are_members():
    other = constant("other", value=named(""))
    other.domain = "com.example"
    nodes = [
        constant("w", value=named("not its name")),
        constant("scale", value_float=0.5),
        constant("bias", value_floats=[1.0, 2.0]),
        constant("ids", value_ints=range(-3, 200)),
        constant("shape", value=named("", np.array([1, -1], "i8"))),
        constant("axis", value_int=1),
        constant("label", value=named("", np.array(["a"], object))),
        helper.make_node("ConstantOfShape", ["shape"], ["filled"], value=named("", W[0, :1])),
        other,
    ]
    got = lazytensor.load(write("m.onnx", nodes=nodes))
    expected = {"w": W, "scale": np.array(0.5, "f4"), "bias": np.array([1, 2], "f4")}
    expected["ids"] = np.arange(-3, 200)
    assert list(got) == list(expected)
    for name, array in expected.items():
        assert_same(got[name], array)


def test_subgraphs_and_functions_number_the_names_that_recur():
    loop = helper.make_node("Loop", [], ["z"], body=graph_of([named("deep", W + 3)]))
    first, second = graph_of([named("w", W + 1)]), graph_of([external("w", "data")], [loop])
    (W + 2).tofile("data")
    node = helper.make_node("If", ["c"], ["y"], else_branch=first, then_branch=second)
    function = helper.make_function("d", "f", [], [], [constant("k", value=named("", W + 4))], [])
    model = helper.make_model(graph_of([named("w")], [node]), functions=[function])
    Path("m.onnx").write_bytes(model.SerializeToString())
    got = lazytensor.load("m.onnx")
    assert len(got) == 5
    for i, name in enumerate(["w", "w#2", "w#3", "deep", "k"]):
        assert_same(got[name], W + i)


def test_metadata():
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph_of(), ir_version=8, producer_name="p", opset_imports=opsets)
    helper.set_model_props(model, {"author": "é", "empty": ""})
    onnx.save(model, "m.onnx")
    assert lazytensor.open("m.onnx").metadata == {
        "onnx.ir_version": 8,
        "onnx.producer_name": "p",
        "onnx.opset.ai.onnx": 17,
        "onnx.opset.com.microsoft": 1,
        "author": "é",
        "empty": "",
    }


def bad(data_type=T.FLOAT, dims=(2,), **fields):
    return T(name="bad", data_type=data_type, dims=dims, **fields)


FAULTS = {
    "it holds strings": bad(T.STRING, string_data=[b"a", b"b"]),
    "data type 99 is unknown": bad(99),
    "in segments": bad(segment=T.Segment(begin=0, end=1)),
    "needs 8 bytes of data, and it has 7": bad(raw_data=bytes(7)),
    "needs 8 bytes of data, and it has 12": bad(float_data=[1, 2, 3]),
    "needs 8 bytes of data, and it has 0": bad(int32_data=[1, 2]),
    "needs 3 values, and it has 2": bad(T.INT64, [3], int64_data=[300, 300]),
    "more than the 2 values": bad(T.INT64, int64_data=[1, 2, 3]),
    "which cannot take 1 bytes": bad(T.INT64, [1 << 50], int64_data=[1]),
    "negative size": bad(dims=[-1]),
    "overflows": bad(dims=[1 << 40, 1 << 40]),
    "than the limit of 64": bad(dims=[1] * 65, raw_data=bytes(4)),
    "not a whole number of bytes": bad(T.FLOAT4E2M1, [3], raw_data=bytes(2)),
    "has no location": bad(data_location=T.EXTERNAL),
    "absent: No such file": external("bad", "absent"),
    "'-4', is not a count": external("bad", "data", offset=-4),
    "is not a count of bytes": external("bad", "data", offset=1 << 64),
    "needs 2400 bytes of data, and it has 8": external("bad", "data", length=8),
    "ends at byte 2404 of data, which has 2400": external("bad", "data", offset=4),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_costs_only_its_member(cause):
    W.tofile("data")
    assert cause in refusal(write("m.onnx", [FAULTS[cause], external("good", "data")]), "bad")


def test_sparse_and_repeated_initialisers_are_unreadable():
    sparse = helper.make_sparse_tensor(named("s", W[0, :1]), named("", np.array([3])), [9])
    W.tofile("data")
    tensors = [named("twice"), external("twice", "data"), named("good")]
    write("m.onnx", tensors, sparse_initializer=[sparse])
    assert "it is sparse" in refusal("m.onnx", "s")
    assert "several tensors have that name" in refusal("m.onnx", "twice")


def test_a_model_that_is_cut_off_or_too_deep_is_refused():
    whole = Path(write("m.onnx", [named("w")])).read_bytes()
    Path("m.onnx").write_bytes(whole[:1000])
    with pytest.raises(Exception, match=r"m\.onnx: truncated.*the file has 1000"):
        lazytensor.open("m.onnx")

    def wrap(number, payload):
        return bytes([number << 3 | 2, len(payload) & 127 | 128, len(payload) >> 7]) + payload

    graph = b""
    for _ in range(33):
        graph = wrap(1, wrap(5, wrap(6, graph)))
    Path("m.onnx").write_bytes(b"\x08\x08" + wrap(7, graph))
    with pytest.raises(Exception, match="deeper than the limit of 32"):
        lazytensor.open("m.onnx")


def test_opening_skips_the_data():
    def bytes_read():
        return int(Path("/proc/self/io").read_text().split()[1])

    if not Path("/proc/self/io").exists():
        pytest.skip("the kernel does not count what is read")
    tensors = [named(f"r{i}", np.ones(1 << 18, "f4")) for i in range(8)]
    tensors.append(helper.make_tensor("typed", T.INT64, [1 << 18], np.arange(1 << 18) << 20))
    lazytensor.open(write("m.onnx", tensors))
    before = bytes_read()
    assert len(lazytensor.open("m.onnx")) == 9
    assert bytes_read() - before < 200_000


def test_a_file_for_each_tensor():
    tensors = [named(f"t{i}", W + i) for i in range(40)]
    assert_has_initialisers(write_external("a/m.onnx", tensors, all_tensors_to_one_file=False), "a")


@pytest.mark.parametrize(
    "location",
    [
        "../secret",
        "sub/../../secret",
        "ABSOLUTE",
        "link",
        "up/secret",
        "sibling",
        "data\0",
        "x://y",
    ],
)
def test_external_data_cannot_leave_the_folder(location):
    Path("model/sub").mkdir(parents=True)
    Path("model2").mkdir()
    for path in ("secret", "model2/secret", "model/sub/data", "model/data"):
        W.tofile(path)
    links = {"link": "../secret", "up": "..", "sibling": "../model2/secret", "in": "sub/data"}
    for link, target in links.items():
        Path(f"model/{link}").symlink_to(target)
    location = location.replace("ABSOLUTE", str(Path("secret").resolve()))
    write("model/m.onnx", [external("bad", location), external("good", "./in")])
    assert "the model's folder" in refusal("model/m.onnx", "bad")


def test_a_packed_form_cannot_leave_the_folder_either():
    write("model/m.onnx", [external("bad", "data"), named("good")])
    np.save("secret.npy", W)
    assert tool("pack", "secret.npy", "secret.ltz").returncode == 0
    Path("model/data.ltz").symlink_to("../secret.ltz")
    assert "out of the model's folder" in refusal("model/m.onnx", "bad")


@pytest.mark.parametrize("shared", [False, True])
def test_links_to_the_blobs_of_a_hugging_face_cache(shared):
    repo = Path("hub/models--a--b")
    folder = repo / "snapshots/0a/onnx"
    for made in (folder, repo / "refs", Path("hub/blobs/22")):
        made.mkdir(parents=True)
    (repo / "refs/main").write_text("0a")
    (folder.parent / "config.json").write_text("{}")
    write(repo / "blobs/11", [external("good", "model.onnx_data")])
    write(repo / "blobs/33", [external("good", "model.onnx_data"), external("bad", "token")])
    for path in ("hub/blobs/22/22" if shared else repo / "blobs/22", "hub/token"):
        W.tofile(path)
    if shared:
        (repo / "blobs/22").symlink_to("../../blobs/22/22")
    for link, blob in {"model.onnx": "11", "model.onnx_data": "22", "other.onnx": "33"}.items():
        (folder / link).symlink_to(f"../../../blobs/{blob}")
    (folder / "token").symlink_to("../../../../token")
    for path in (folder / "model.onnx", folder, folder.parent, repo):
        assert_same(lazytensor.load(path)["good"], W)
    assert "out of the model's folder" in refusal(folder / "other.onnx", "bad")


def test_links_to_a_whole_model_or_its_folder():
    write_external("real/m.onnx", [named("w")], location="data")
    Path("links").mkdir()
    for name in ("m.onnx", "data"):
        Path(f"links/{name}").symlink_to(f"../real/{name}")
    Path("folder").symlink_to("real")
    for path in ("links/m.onnx", "folder/m.onnx"):
        assert_same(lazytensor.load(path)["w"], W)


def test_a_folder_opens_as_onnx_only_if_it_has_no_other_weights(torch):
    write_external("f/encoder.onnx", [named("encoder")], location="encoder.bin")
    torch.save({"lr": torch.ones(1)}, "f/training_args.bin")
    assert list(lazytensor.open("f")) == ["encoder"]
    write("f/decoder.onnx", [named("decoder")])
    with pytest.raises(Exception, match=r"several models \(decoder.onnx, encoder.onnx\)"):
        lazytensor.open("f")
    write("f/model.onnx", [named("model")])
    assert list(lazytensor.open("f")) == ["model"]
    torch.save({"w": torch.ones(1)}, "f/net.pt")
    assert lazytensor.open("f").format == "torch"
    lazytensor.save({"w": W}, "f/net.safetensors")
    assert lazytensor.open("f").format == "safetensors"


@pytest.mark.parametrize("path", ["f", "f/m.onnx"])
def test_checksums_cover_external_data(path):
    write_external("f/m.onnx", [named("w")], location="data")
    for command in ("sum", "sum", "verify"):
        done = tool(command, path)
        assert done.returncode == 0, done.stderr
        assert done.stdout.count("f/data:") == 1
    with Path("f/data").open("r+b") as data:
        data.seek(1000)
        data.write(b"\1")
    assert tool("verify", path).returncode == 1
    with pytest.raises(Exception, match="checksum"):
        lazytensor.load(path)


def test_another_protocol_buffer_is_no_fault_of_its_folder():
    whole = Path(write("f/m.onnx", [named("w")])).read_bytes()
    Path("f/saved_model.pb").write_bytes(b"\x08\1" + field(2, bytes(50)))
    assert tool("sum", "f").returncode == 0
    Path("f/cut.onnx").write_bytes(whole[:100])
    assert "cut.onnx: truncated" in tool("sum", "f").stderr


def test_a_packed_folder_opens():
    write_external("f/m.onnx", [named("w")], location="data")
    assert tool("pack", "f", "packed").returncode == 0
    assert_same(lazytensor.load("packed")["w"], W)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_what_torch_exports(torch, dynamo):
    if dynamo:
        pytest.importorskip("onnxscript")
    net = torch.nn.Sequential(torch.nn.Conv2d(3, 32, 3), torch.nn.ReLU(), torch.nn.Conv2d(32, 4, 1))
    torch.onnx.export(net.eval(), (torch.ones(1, 3, 8, 8),), "m.onnx", dynamo=dynamo)
    assert Path("m.onnx.data").exists() == dynamo
    got = assert_has_initialisers("m.onnx")
    assert set(got) == set(net.state_dict())
    for name, tensor in net.state_dict().items():
        assert_same(got[name], tensor.numpy())


@pytest.mark.parametrize("name", ["model.onnx", "model_quantized.onnx"])
def test_a_real_model(name):
    hub = pytest.importorskip("huggingface_hub")
    try:
        path = hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{name}")
    except Exception as error:
        pytest.skip(f"no hub answers: {error}")
    got = assert_has_initialisers(shutil.copyfile(path, "copy.onnx"), path)
    Path("copy.onnx").unlink()
    assert len(got) > 100
