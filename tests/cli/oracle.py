"""What the tool should say, according to numpy, safetensors and xxhash."""

import json
import os

import numpy as np
import safetensors
import xxhash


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
        for name, t in safetensors.deserialize(path.read_bytes())
    }


def random_array(dtype, shape, seed=0):
    dtype = np.dtype(dtype)
    data = np.random.default_rng(seed).bytes(dtype.itemsize * int(np.prod(shape)))
    if dtype.kind == "b":
        data = bytes(byte & 1 for byte in data)
    return np.frombuffer(data, dtype).reshape(shape)


def raw_safetensors(path, header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
    return path


def make_cold(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    return path
