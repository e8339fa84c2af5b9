"""What the tool should say, according to numpy, safetensors and xxhash."""

import json
import os
from pathlib import Path

import ml_dtypes
import numpy as np
import safetensors
import xxhash

FLOATS = {
    "F64": np.float64,
    "F32": np.float32,
    "F16": np.float16,
    "BF16": ml_dtypes.bfloat16,
    "F8_E4M3": ml_dtypes.float8_e4m3fn,
    "F8_E5M2": ml_dtypes.float8_e5m2,
}


def describe_array(array):
    kind, bits = array.dtype.kind, 8 * array.dtype.itemsize
    if kind in "biufc":
        name = "BOOL" if kind == "b" else f"{kind.upper()}{bits}"
        array = array.astype(array.dtype.newbyteorder("<"))
    else:
        name = "BYTES"
    return name, list(array.shape), xxhash.xxh3_64_hexdigest(array.tobytes(order="C"))


def read_numpy(path):
    loaded = np.load(path, max_header_size=1 << 24)
    members = {"data": loaded} if isinstance(loaded, np.ndarray) else loaded
    return {k: describe_array(v) for k, v in members.items() if isinstance(v, np.ndarray)}


def read_safetensors(path):
    return {
        name: (t["dtype"], t["shape"], xxhash.xxh3_64_hexdigest(t["data"]))
        for name, t in safetensors.deserialize(Path(path).read_bytes())
    }


def random_array(dtype, shape, seed=0):
    dtype = np.dtype(dtype)
    data = np.random.default_rng(seed).bytes(dtype.itemsize * int(np.prod(shape)))
    if dtype.kind == "b":
        data = bytes(byte & 1 for byte in data)
    return np.frombuffer(data, dtype).reshape(shape)


def raw_safetensors(path, header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def save_typed(path, tensors):
    """Writes {name: (dtype, shape, bytes)}, for the dtypes that numpy lacks."""
    header, data = {}, b""
    for name, (dtype, shape, raw) in tensors.items():
        offsets = [len(data), len(data) + len(raw)]
        header[name] = {"dtype": dtype, "shape": list(shape), "data_offsets": offsets}
        data += raw
    return raw_safetensors(path, header, data)


def pack_f4(values):
    codes = values.astype(ml_dtypes.float4_e2m1fn).view("u1").ravel()
    return (codes[::2] | codes[1::2] << 4).tobytes()


def damaged_npz(path):
    """Has 'good', 'flipped' with a wrong CRC, and 'pickled' with a header that is refused."""
    flipped = np.full(50, 1234.5)
    np.savez(path, flipped=flipped, pickled=np.array([{}]), good=np.arange(4.0))
    path.write_bytes(path.read_bytes().replace(flipped.tobytes(), (-flipped).tobytes()))
    return path


def make_cold(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path


def flip(path, offset, bit=0):
    data = bytearray(Path(path).read_bytes())
    data[offset] ^= 1 << bit
    Path(path).write_bytes(data)


def tree(folder="."):
    """Everything under a folder, hidden or not: a file's bytes, or None for a folder."""
    return {
        str(path.relative_to(folder)): None if path.is_dir() else path.read_bytes()
        for path in Path(folder).rglob("*")
    }
