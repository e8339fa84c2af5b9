"""Files with no header, and files in memory."""

import gc
import io
import mmap
import pickle
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from arrays import model, noise, same
from scaled import WEIGHTS, save

MODEL = model()


def test_a_file_with_no_header():
    Path("t.bin").write_bytes(b"abc" + (array := noise("uint16", 6, 4)).tobytes())
    same(lazytensor.open_raw("t.bin", np.uint16, offset=3), np.fromfile("t.bin", "u2", offset=3))
    same(lazytensor.open_raw(b"t.bin", "uint16", (2, 3), 3), array.ravel()[:6].reshape(2, 3))
    same(lazytensor.open_raw("t.bin", "U8", ()), np.array(97, np.uint8))
    rows = lazytensor.open_raw(Path("t.bin"), "U16", (-1, 4), 3)
    assert (rows.device, rows.shape) == (None, (6, 4))
    text = pickle.dumps(rows[1:].T)
    same(pickle.loads(text), array[1:].T)
    dataset = pickle.loads(pickle.dumps(lazytensor.Dataset({"x": rows})))
    same(next(iter(lazytensor.Loader(dataset, 6)))["x"], array)
    Path("t.bin").write_bytes(bytes(11))
    with pytest.raises(OSError, match="has changed"):
        pickle.loads(text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("f32",), r"t\.bin.*not whole rows"),
        (("uint8", 11), r"t\.bin.*truncated"),
        (("uint8", -1, 11), r"t\.bin.*truncated"),
        (("uint8", -1, -1), "-1 is not from 0"),
        (("uint8", (2, -1)), r"t\.bin"),
        ((np.dtype(">u2"),), "no dtype '>u2'"),
        ((None,), "dtype"),
    ],
)
def test_layouts_that_do_not_fit(arguments, message):
    Path("t.bin").write_bytes(bytes(10))
    with pytest.raises(ValueError, match=message):
        lazytensor.open_raw("t.bin", *arguments)


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def packed():
    lazytensor.save(MODEL, "m.safetensors.ltz")
    return Path("m.safetensors.ltz").read_bytes()


def as_onnx():
    onnx = pytest.importorskip("onnx")
    weights = [onnx.numpy_helper.from_array(array, name) for name, array in MODEL.items()]
    return onnx.helper.make_model(
        onnx.helper.make_graph([], "g", [], [], weights)
    ).SerializeToString()


CONTENTS = {
    "safetensors": lambda: safetensors.numpy.save(MODEL),
    "npz": lambda: written(lambda to: np.savez(to, **MODEL)),
    "deflated": lambda: written(lambda to: np.savez_compressed(to, **MODEL)),
    "packed": packed,
    "onnx": as_onnx,
}


@pytest.mark.parametrize("content", CONTENTS.values(), ids=CONTENTS)
def test_each_format_from_bytes(content):
    same(lazytensor.load(lazytensor.open_bytes(content())), MODEL)


def test_a_checkpoint_and_a_state_from_bytes(torch):
    net, other = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2)
    content = written(lambda to: torch.save({"net": net.state_dict(), "step": 4}, to))
    lazytensor.load_into(lazytensor.open_bytes(content), run := {"net": other, "step": 0})
    assert torch.equal(other.weight, net.weight)
    assert run["step"] == 4
    lazytensor.save(lazytensor.open_bytes(content), "s.safetensors")
    state = lazytensor.load(lazytensor.open_bytes(Path("s.safetensors").read_bytes()))
    assert state["step"] == 4
    same(state["net"], dict(net.state_dict()))


def in_mapping(content):
    (memory := mmap.mmap(-1, len(content))).write(content)
    return memory


@pytest.mark.parametrize(
    "kind", [bytes, bytearray, memoryview, in_mapping, lambda b: np.frombuffer(b, np.uint8)]
)
def test_any_buffer_is_shared_kept_alive_and_pickled(kind):
    data = kind(safetensors.numpy.save(MODEL))
    with lazytensor.open_bytes(data) as file:
        weight = file["weight"]
    view = np.asarray(weight, copy=False)
    assert np.shares_memory(view, np.frombuffer(data, np.uint8))
    assert not view.flags.writeable
    del data, file, view
    gc.collect()
    same(pickle.loads(pickle.dumps(weight[2:])), MODEL["weight"][2:])
    weight.load()[:] = 0
    same(weight, MODEL["weight"])


def test_the_buffer_is_let_go_with_the_last_tensor():
    data = bytearray(safetensors.numpy.save(MODEL))
    with lazytensor.open_bytes(data) as file:
        weight = file["weight"]
    with pytest.raises(BufferError):
        data.clear()
    del weight
    data.clear()


def test_scaled_weights_from_bytes():
    folder = save(weight := WEIGHTS["fp8 blocks"]())
    content = (Path(folder) / "model.safetensors").read_bytes()
    same(lazytensor.open_bytes(content)[weight.name].T.load(dtype="F32"), weight.values.T)
    same(lazytensor.load(lazytensor.open_bytes(content, decode=True)), {weight.name: weight.values})


def test_bytes_are_never_taken_for_a_path():
    np.save("a.npy", np.ones(3))
    with pytest.raises(ValueError, match="upload"):
        lazytensor.open_bytes(b"a.npy", name="upload")
    for no_buffer in None, "a.npy":
        with pytest.raises(TypeError, match="bytes-like"):
            lazytensor.open_bytes(no_buffer, name="a.npy")
    with pytest.raises(ValueError, match=r"<bytes>.*truncated"):
        lazytensor.open_bytes(Path("a.npy").read_bytes()[:-1])
    with pytest.raises(TypeError, match="open_bytes"):
        lazytensor.load(Path("a.npy").read_bytes())
