"""GGUF files written from the specification, and quantised tensors with their values."""

import math
import struct
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np

# Each type's id, and the elements and bytes of its block, as in ggml's C source.
PLAIN = {
    "F32": (0, 1, 4), "F16": (1, 1, 2), "I8": (24, 1, 1), "I16": (25, 1, 2), "I32": (26, 1, 4),
    "I64": (27, 1, 8), "F64": (28, 1, 8), "BF16": (30, 1, 2),
}  # fmt: skip
QUANTISED = {
    "Q4_0": (2, 32, 18), "Q4_1": (3, 32, 20), "Q5_0": (6, 32, 22), "Q5_1": (7, 32, 24),
    "Q8_0": (8, 32, 34), "Q8_1": (9, 32, 36), "Q2_K": (10, 256, 84), "Q3_K": (11, 256, 110),
    "Q4_K": (12, 256, 144), "Q5_K": (13, 256, 176), "Q6_K": (14, 256, 210),
    "Q8_K": (15, 256, 292), "IQ2_XXS": (16, 256, 66), "IQ2_XS": (17, 256, 74),
    "IQ3_XXS": (18, 256, 98), "IQ1_S": (19, 256, 50), "IQ4_NL": (20, 32, 18),
    "IQ3_S": (21, 256, 110), "IQ2_S": (22, 256, 82), "IQ4_XS": (23, 256, 136),
    "IQ1_M": (29, 256, 56), "TQ1_0": (34, 256, 54), "TQ2_0": (35, 256, 66),
    "MXFP4": (39, 32, 17), "NVFP4": (40, 64, 36), "Q1_0": (41, 128, 18), "Q2_0": (42, 64, 18),
}  # fmt: skip
TYPES = PLAIN | QUANTISED
# The types that dequantise, with the offsets of a block's F16 scales.
SCALES = {
    "Q4_0": [0], "Q4_1": [0, 2], "Q5_0": [0], "Q5_1": [0, 2], "Q8_0": [0], "Q2_K": [80, 82],
    "Q3_K": [108], "Q4_K": [0, 2], "Q5_K": [0, 2], "Q6_K": [208], "IQ4_NL": [0], "IQ4_XS": [0],
    "IQ1_S": [0], "IQ1_M": [], "IQ2_XXS": [0], "IQ2_XS": [0], "IQ2_S": [0], "IQ3_XXS": [0],
    "IQ3_S": [0], "TQ1_0": [52], "TQ2_0": [64], "MXFP4": [], "NVFP4": [],
}  # fmt: skip
LATTICES = ["IQ1_S", "IQ1_M", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"]
# The quantised types that a file of each byte order can hold, and that dequantise.
DEQUANTISING = {"<": list(SCALES), ">": [name for name in SCALES if name not in LATTICES]}
# The offset and size of any other number that has a byte order.
WORDS = {"Q5_0": [(2, 4)], "Q5_1": [(4, 4)], "IQ4_XS": [(2, 2)]}
# In the order of their ids, as the struct module names them; but s is a string, and a an array.
VALUE_TYPES = "BbHhIif?saQqd"


class Blocks(NamedTuple):
    """A tensor, as a little-endian file has it. The last dimension of raw is a row's bytes."""

    dtype: str
    raw: np.ndarray

    @property
    def shape(self):
        _, elements, size = TYPES[self.dtype]
        return [*self.raw.shape[:-1], self.raw.shape[-1] // size * elements]

    def values(self):
        with np.errstate(all="ignore"):
            return gguf.dequantize(self.raw, gguf.GGMLQuantizationType[self.dtype])

    def stored(self, order):
        size = TYPES[self.dtype][2]
        blocks = self.raw.reshape(-1, size).copy()
        words = [(at, 2) for at in SCALES.get(self.dtype, [])] + WORDS.get(self.dtype, [])
        for at, length in ([(0, size)] if self.dtype in PLAIN else words) if order == ">" else []:
            blocks[:, at : at + length] = blocks[:, at : at + length][:, ::-1].copy()
        return blocks.tobytes()


def set_scales(dtype, raw, draw):
    """Gives the blocks in the rows of raw the F16 scales that draw() returns, one for each."""
    for at in SCALES.get(dtype, []):
        raw[:, at : at + 2] = draw().astype("<f2")[:, None].view("u1")
    if dtype == "IQ1_M":
        nibbles = draw().astype("f2").view("u2")[:, None] >> np.array([0, 4, 8, 12]) & 15
        raw[:, 49::2] = raw[:, 49::2] & 15 | nibbles << 4


def blocks(dtype, *shape, seed=0, wild=False):
    """Random bytes. Unless they are wild, scales are modest, so that every value is finite."""
    _, elements, size = TYPES[dtype]
    rng, count = np.random.default_rng(seed), math.prod(shape) // elements
    raw = rng.integers(256, size=(count, size), dtype="u1")
    if not wild:
        set_scales(dtype, raw, lambda: rng.normal(0, 0.02, count))
    if dtype == "NVFP4" and not wild:
        raw[:, :4] %= 64
    if dtype == "MXFP4" and not wild:
        raw[:, 0] = raw[:, 0] % 12 + 120
    return Blocks(dtype, raw.reshape(*shape[:-1], shape[-1] // elements * size))


def encode(kind, value, order):
    """An array's value is the kind of its items, and a list of them."""
    if kind == "s":
        text = value.encode() if isinstance(value, str) else value
        return struct.pack(f"{order}Q", len(text)) + text
    if kind == "a":
        start = struct.pack(f"{order}IQ", VALUE_TYPES.index(value[0]), len(value[1]))
        return start + b"".join(encode(value[0], item, order) for item in value[1])
    return struct.pack(order + kind, value)


def header(infos, metadata=None, order="<", version=3):
    """infos is a list of (name, shape, type id, offset), and metadata is {key: (kind, value)}."""
    out = b"GGUF" + struct.pack(f"{order}IQQ", version, len(infos), len(metadata or {}))
    for key, (kind, value) in (metadata or {}).items():
        out += encode("s", key, order) + encode("I", VALUE_TYPES.index(kind), order)
        out += encode(kind, value, order)
    for name, shape, *rest in infos:
        out += encode("s", name, order)
        out += struct.pack(f"{order}I{len(shape)}QIQ", len(shape), *shape[::-1], *rest)
    return out


def write(path, tensors, metadata=None, order="<", version=3, alignment=None, ids=None):
    """ids replaces the type ids of the tensors that it names."""
    infos, data = [], bytearray()
    if alignment:
        metadata = {"general.alignment": ("I", alignment), **(metadata or {})}
    for name, t in tensors.items():
        infos.append((name, t.shape, (ids or {}).get(name, TYPES[t.dtype][0]), len(data)))
        data += t.stored(order)
        data += bytes(-len(data) % (alignment or 32))
    start = header(infos, metadata, order, version)
    Path(path).unlink(missing_ok=True)
    Path(path).write_bytes(start + bytes(-len(start) % (alignment or 32)) + data)
    return Path(path)
