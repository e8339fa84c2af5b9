"""Files at and past the limits, made cheaply from holes and repeated zstd frames."""

import io
import json
import struct
import zipfile

from spec import LTZ_HEADER, ltsum, zstd_frame

MiB, GiB = 1 << 20, 1 << 30


def write(name, *pieces):
    """A file of bytes, and of holes where a piece is a number."""
    with open(name, "wb") as file:  # noqa: PTH123
        for piece in pieces:
            if isinstance(piece, int):
                file.truncate(file.seek(piece, io.SEEK_CUR))
            else:
                file.write(piece)
    return name


def skippable(size):
    """Pieces that make a .zst file larger, and its content no larger."""
    return struct.pack("<2I", 0x184D2A50, size), size


def repeated(piece, times):
    """zstd frames of a piece many times over, made without holding them all."""
    step = max(MiB // len(piece), 1)
    return zstd_frame(piece * step) * (times // step) + zstd_frame(piece * (times % step))


def safetensors(header):
    return struct.pack("<Q", len(header)) + header


def safetensors_zst(start, piece, times, end):
    size = len(start) + len(piece) * times + len(end)
    return zstd_frame(struct.pack("<Q", size) + start) + repeated(piece, times) + zstd_frame(end)


def npy(descr="'<f4'", shape="(0,)", size=0):
    header = f"{{'descr':{descr},'fortran_order':False,'shape':{shape}}}".ljust(size).encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def zip_local(name):
    return b"PK\3\4" + struct.pack("<22x2H", len(name), 0) + name


def zip_entry(name, offset, size, packed=None, method=0):
    fields = method, size if packed is None else packed, size, len(name), offset
    return b"PK\1\2" + struct.pack("<6xH8x2IH12xI", *fields) + name


def zip_end(offset, size):
    return b"PK\5\6" + struct.pack("<8x2I2x", size, offset)


def zip_of(members, method):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def sparse(kind, size):
    """A file whose header of about that size is a hole."""
    if kind == "safetensors":
        return write("f", struct.pack("<Q", size), b"{}", size)
    if kind == "index":
        return write("f", b'{"weight_map":' + b" " * 300, size - 314)
    if kind == "zip":
        return write("f", zip_local(b""), size, zip_end(30, size))
    if kind == "ltz":
        return write("f", LTZ_HEADER, size, struct.pack("<2Q8s", size // 20, 0, b"LTZINDEX"))
    write("f.ltsum", ltsum(b"", 16)[:24] + struct.pack("<Q", size), size + 8)
    return write("f", npy())


def nested(depth):
    return b"[" * depth + b"]" * depth


def aliases(count):
    return json.dumps({"weight_map": {f"t{i}": "./" * i + "a" for i in range(count)}}).encode()


def gguf(tensors, pairs):
    return b"GGUF" + struct.pack("<I2Q", 3, tensors, pairs)


def gguf_array(kind, count):
    """A file's start, up to the items of its one value."""
    return gguf(0, 1) + struct.pack("<Q2IQ", 0, 9, kind, count)


def saved(pickle, members=(), method=zipfile.ZIP_STORED):
    """A PyTorch checkpoint whose storage '0' is one byte."""
    usual = {"a/data.pkl": b"\x80\2" + pickle + b".", "a/version": b"3\n", "a/data/0": b"x"}
    return zip_of({**usual, **dict(members)}, method)


def text(content):
    return b"X" + struct.pack("<I", len(content)) + content


def integers(values):
    return b"(" + b"".join(b"\x8a\x08" + struct.pack("<q", v) for v in values) + b"t"


def tensor(shape=(1,), key=b"0", flags=b""):
    storage = b"(" + text(b"storage") + b"ctorch\nByteStorage\n" + text(key) + b"NK\1tQ"
    view = b"K\0" + integers(shape) + integers([0] * len(shape))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + view + b"\x89N" + flags + b"tR"


def doubled(pickle):
    """2^60 references to one object."""
    return pickle + b"2\x86" * 60
