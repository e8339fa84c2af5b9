"""Readers of lazytensor-ltsum(5) and lazytensor-ltz(5), which share no code with the library."""

import ctypes
import itertools
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest as digest

ZSTD = ctypes.CDLL("libzstd.so.1")
ZSTD.ZSTD_createCCtx.restype = ctypes.c_void_p
CONTENT_SIZE_FLAG, CHECKSUM_FLAG = 200, 201


def zstd_call(name, *args):
    function = getattr(ZSTD, f"ZSTD_{name}")
    function.restype = ctypes.c_ssize_t
    result = function(*(ctypes.c_size_t(a) if isinstance(a, int) else a for a in args))
    assert result >= 0, name
    return result


def zstd_frame(data, checksum=True, sized=True):
    context = ZSTD.ZSTD_createCCtx()
    out = ctypes.create_string_buffer(zstd_call("compressBound", len(data)))
    zstd_call("CCtx_setParameter", context, CONTENT_SIZE_FLAG, sized)
    zstd_call("CCtx_setParameter", context, CHECKSUM_FLAG, checksum)
    length = zstd_call("compress2", context, out, len(out), data, len(data))
    zstd_call("freeCCtx", context)
    return out.raw[:length]


def rotated(words, numbers):
    by = (numbers * numbers * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(58)
    return words << by | words >> (-by & np.uint64(63))


def sketch(block):
    stripes = np.frombuffer(block + bytes(-len(block) % 256), "<u8").reshape(-1, 32)
    numbers = np.arange(len(stripes), dtype="u8")[:, None]
    lanes = np.bitwise_xor.reduce(rotated(stripes, numbers))
    parity = int(np.bitwise_xor.reduce(rotated(lanes, np.arange(32, dtype="u8"))))
    return (parity ^ parity >> 48) % 2**48 | min(block.count(0), 65535) << 48


def ltsum(data, block=None, growing=0, version=2):
    """The checksum file of these bytes, by default with the block that writers take."""
    block = block or next((1 << n for n in range(4, 16) if len(data) <= 64 << n), 65536)
    image = bytes.fromhex("894c5453554d0d0a") + struct.pack(
        "<2I2Q", version, growing, block, len(data)
    )
    for start in range(0, len(data), block):
        image += struct.pack("<Q", digest(data[start : start + block]))
        if version > 1:
            image += struct.pack("<Q", sketch(data[start : start + block]))
    return image + struct.pack("<Q", digest(image))


def ltsum_with_records(commits):
    """Version 3, of a file that had each of these contents in turn."""
    count = len(commits) - 1
    image = ltsum(commits[0], growing=1, version=3) + struct.pack("<Ii", count, ~count)
    for old, new in itertools.pairwise(commits):
        entries = ltsum(new)[32:-8]
        record = struct.pack("<Q", len(new)) + entries[:16] + entries[16 * (len(old) // 65536) :]
        image += record + struct.pack("<Q", digest(record))
    return image


def end_mark(committed, offset):
    return bytes.fromhex("894c54454e440d0a") + struct.pack("<2Q", committed, offset) + b"\n"


def is_summed(path):
    return Path(f"{path}.ltsum").read_bytes() == ltsum(Path(path).read_bytes())


class Entry(NamedTuple):
    size: int
    length: int
    width: int
    rotated: int
    bias: int
    coded: int
    hash: int


LTZ_HEADER = bytes.fromhex("894c545a0d0a1a0a") + struct.pack("<2I", 1, 0)
ENTRY = struct.Struct("<2I4BQ")


def ltz_index(packed):
    count, index_hash, magic = struct.unpack("<2Q8s", packed[-24:])
    start = len(packed) - 24 - ENTRY.size * count
    assert (packed[:16], magic) == (LTZ_HEADER, b"LTZINDEX")
    assert digest(packed[start:-16]) == index_hash
    entries = [Entry(*fields) for fields in ENTRY.iter_unpack(packed[start:-24])]
    assert 16 + sum(e.length for e in entries) == start
    for e in entries:
        assert 1 <= e.length <= e.size <= 262144
        assert e.width in (1, 2, 4, 8) and e.coded >> e.width == 0
        assert e.rotated <= (e.width > 1) and (e.rotated or not e.bias)
    return entries


def ltz_chunk(e, stored):
    assert digest(stored) == e.hash
    n, bits = e.size // e.width, 8 * e.width
    v = np.zeros(n, f"u{e.width}")
    for j in range(e.width):
        plane, length = stored[:n], n
        if e.coded >> j & 1:
            plane = ctypes.create_string_buffer(n)
            length = zstd_call("findFrameCompressedSize", stored, len(stored))
            assert zstd_call("decompress", plane, n, stored, length) == n
        v |= np.frombuffer(plane, "u1").astype(v.dtype) << 8 * j
        stored = stored[length:]
    if e.rotated:
        v = (v >> 1 | v << (bits - 1)) - (e.bias << (bits - 16))
    assert len(stored) == e.size % e.width
    return v.astype(f"<u{e.width}").tobytes() + stored


def read_ltz(path):
    packed, at, chunks = Path(path).read_bytes(), 16, []
    for e in ltz_index(packed):
        chunks.append(ltz_chunk(e, packed[at : at + e.length]))
        at += e.length
    return b"".join(chunks)


def ltz(chunks):
    """A packed file of (size, width, rotated, bias, coded, stored bytes)."""
    index = b"".join(ENTRY.pack(n, len(s), *method, digest(s)) for n, *method, s in chunks)
    index += struct.pack("<Q", len(chunks))
    trailer = struct.pack("<Q8s", digest(index), b"LTZINDEX")
    return LTZ_HEADER + b"".join(chunk[-1] for chunk in chunks) + index + trailer
