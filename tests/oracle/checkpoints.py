# SPDX-License-Identifier: MIT
"""PyTorch checkpoints as the library reads them, and as PyTorch says that it should."""

import ctypes as c
import json
import zipfile

import binding as lt
import pytest

torch = pytest.importorskip("torch")
torch.set_num_threads(1)

DTYPES = {
    torch.bool: "BOOL", torch.uint8: "U8", torch.int8: "I8", torch.uint16: "U16",
    torch.int16: "I16", torch.uint32: "U32", torch.int32: "I32", torch.uint64: "U64",
    torch.int64: "I64", torch.float16: "F16", torch.bfloat16: "BF16", torch.float32: "F32",
    torch.float64: "F64", torch.complex64: "C64", torch.complex128: "C128",
    torch.float8_e4m3fn: "F8_E4M3", torch.float8_e5m2: "F8_E5M2",
    torch.float8_e4m3fnuz: "F8_E4M3FNUZ", torch.float8_e5m2fnuz: "F8_E5M2FNUZ",
    torch.float8_e8m0fnu: "F8_E8M0",
}  # fmt: skip
FORMS = ["zip", "old"]
each_form = pytest.mark.parametrize("form", FORMS)
each_protocol = pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])

Str = lt.struct(data=lt.P, len=lt.SIZE)
Meta = lt.struct(type=lt.INT, dtype=lt.INT, value=lt.U64 * 2)


def random(*shape, dtype=torch.float32):
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    if dtype.is_complex or dtype == torch.float32:
        return torch.randn(shape, dtype=dtype)
    raw = torch.randint(256, (torch.Size(shape).numel() * dtype.itemsize,), dtype=torch.uint8)
    return raw.view(dtype).view(shape)


def save(value, path="a.pt", form="zip", protocol=2):
    torch.save(value, path, pickle_protocol=protocol, _use_new_zipfile_serialization=form == "zip")
    return path


def torch_bytes(tensor):
    plain = tensor.detach().as_subclass(torch.Tensor).resolve_conj().resolve_neg()
    flat = plain.reshape(-1).clone(memory_format=torch.contiguous_format)
    return flat.view(torch.uint8).numpy().tobytes()


def wanted(tensors):
    return {name: (DTYPES[t.dtype], tuple(t.shape), torch_bytes(t)) for name, t in tensors.items()}


def described(tensor):
    return tensor.dtype, tensor.shape, lt.to_bytes(tensor.numpy()).tobytes()


class File:
    """Each name is among the lazy tensors, or has an error among the unreadable."""

    def __init__(self, path):
        self.lazy, self.unreadable, self.metadata, self.dtypes = {}, {}, {}, {}
        file = lt.make("file_open", path, None)
        self.format = lt.get("file_format", c.c_char_p, file).decode()
        for index in range(lt.get("file_count", lt.SIZE, file)):
            text = lt.get("file_name", Str, file, index)
            name = c.string_at(text.data, text.len).decode()
            try:
                self.lazy[name] = lt.Tensor(lt.make("file_tensor_at", file, index))
            except lt.Error as error:
                self.unreadable[name] = error
        key, value = Str(), Meta()
        while lt.get("file_metadata", c.c_bool, file, len(self.metadata), key, value):
            text = c.create_string_buffer(lt.get("meta_json", lt.SIZE, None, 0, value) + 1)
            lt.get("meta_json", lt.SIZE, text, len(text), value)
            name = c.string_at(key.data, key.len).decode()
            self.metadata[name] = json.loads(text.value)
            self.dtypes[name] = [None, *lt.DTYPES][value.dtype]
        lt.get("file_unref", None, file)

    def read(self, place=None):
        load = place.load if place else lambda tensor: tensor.view("load", None)
        return {name: described(load(tensor)) for name, tensor in self.lazy.items()}


def load_together(lazy):
    items = lt.counted(lt.LoadItem, [lt.LoadItem(t._as_parameter_) for t in lazy.values()])
    load, loaded, index, out = lt.make("load_start", *items, None), {}, lt.SIZE(), lt.P()
    try:
        while lt.call("load_next", load, 60_000, c.byref(index), c.byref(out)):
            loaded[list(lazy)[index.value]] = lt.Tensor(lt.P(out.value))
    finally:
        lt.get("load_free", None, load)
    return loaded


def check(path, tensors, place=None):
    """The file has just these tensors, in this order."""
    file = File(path)
    assert (file.format, file.unreadable, list(file.lazy)) == ("torch", {}, list(tensors))
    assert file.read(place) == wanted(tensors)
    return file


def refusal(path, code):
    with pytest.raises(lt.Error) as caught:
        File(path)
    assert caught.value.code == code, caught.value
    assert str(caught.value).startswith(f"{path}: ")
    return str(caught.value)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_zip(path, pairs, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in pairs:
            archive.writestr(name, data)
    return path
