"""Each limit in lazytensor(7), under caps on memory and CPU time."""

import io
import json
import resource
import struct
import zipfile
import zlib

import numpy as np
import pytest
from spec import LTZ_HEADER, ltsum, ltz, zstd_frame

pytestmark = pytest.mark.plain_build

MiB, GiB = 1 << 20, 1 << 30
MEMBERS = 10_000_000
EMPTY = b'"":["U8",[0],[0,0]]'


class Capped:
    """Lists a file with little address space, which no promise of memory gets past."""

    def __init__(self, tool):
        self.tool = tool

    def run(self, path, memory):
        def caps():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

        return self.tool.run("ls", path, preexec_fn=caps)

    def opens(self, path, memory=128 * MiB):
        done = self.run(path, memory)
        assert done.returncode == 0, done.stderr[:1000]
        return done.stdout + done.stderr

    def refusal(self, path, memory=128 * MiB):
        done = self.run(path, memory)
        assert done.returncode == 1, done.stderr[:1000]
        assert done.stderr.startswith(f"tensor-inspect: {path}: ")
        return done.stderr


@pytest.fixture
def capped(tool, here):
    return Capped(tool)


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
    write("f.ltsum", ltsum(b"", 16)[:24] + struct.pack("<Q", 2 * size), size + 8)
    return write("f", npy())


@pytest.mark.parametrize("kind", ["safetensors", "index", "zip"])
def test_a_header_over_a_gibibyte(capped, kind):
    assert "1073741825 bytes, over the limit of 1024 MiB" in capped.refusal(sparse(kind, GiB + 1))


@pytest.mark.parametrize("kind", ["safetensors", "index", "zip", "ltz", "ltsum"])
def test_a_hole_backs_no_header(capped, kind):
    assert "over 16 MiB of zeros" in capped.refusal(sparse(kind, GiB))


def test_a_large_header_that_is_there(capped):
    assert "0 tensors" in capped.opens(write("f", safetensors(b"{}".ljust(20 * MiB))), 256 * MiB)


def test_the_size_of_an_npy_header(capped):
    assert "1 tensor" in capped.opens(write("f", npy(size=16 * MiB)))
    assert "over the limit of 16 MiB" in capped.refusal(write("f", npy(size=16 * MiB + 1)))


def test_the_size_of_an_npy_element(capped):
    assert "1 tensor" in capped.opens(write("f", npy(f"'V{4 * GiB - 1}'")))
    assert "over the limit of 4 GiB" in capped.refusal(write("f", npy(f"'V{4 * GiB}'")))


def test_bytes_after_a_stored_array(capped):
    head = zip_local(b"a.npy") + npy()
    entry = zip_entry(b"a.npy", 0, len(npy()) + 3 * GiB)
    write("f", head, 3 * GiB, entry, zip_end(len(head) + 3 * GiB, len(entry)))
    assert "follow the array, over the limit of 16 MiB" in capped.refusal("f")


def nested(depth):
    return b"[" * depth + b"]" * depth


@pytest.mark.parametrize(
    ("make", "limit", "cause"),
    [
        (lambda n: npy(shape=str((0,) * n)), 64, "limit of 64 dimensions"),
        (lambda n: npy("[('a'," * (n - 1) + "'u1'" + ")]" * (n - 1)), 64, "more than 64 deep"),
        (
            lambda n: safetensors(json.dumps({"x": ["U8", [0] * n, [0, 0]]}).encode()),
            1024,
            "more than 1024 dimensions",
        ),
        (
            lambda n: safetensors(
                b'{"x":{"dtype":"U8","shape":[0],"data_offsets":[0,0],"y":%s}}' % nested(n)
            ),
            128,
            "more than 128 deep",
        ),
        (lambda n: b'{"weight_map":{},"x":%s}' % nested(n - 1), 128, "more than 128 deep"),
        (
            lambda n: b'{"weight_map":{},"[\\"{":[%s0]}' % (b"{}," * (n - 3)),
            100_000,
            "more arrays and objects than the limit of 100000",
        ),
    ],
)
def test_rank_and_nesting_up_to_the_limit(capped, make, limit, cause):
    assert "tensor" in capped.opens(write("f", make(limit)))
    assert cause in capped.refusal(write("f", make(limit + 1)))
    assert cause in capped.refusal(write("f", make(limit + 100_000)))


def test_sizes_stop_below_2_to_the_63(capped):
    assert "overflows" in capped.refusal(write("f", npy("'u1'", f"({1 << 32},{1 << 31})")))
    assert "truncated" in capped.refusal(write("f", npy("'u1'", f"({(1 << 63) - 1},)")))


@pytest.mark.parametrize(
    ("start", "piece", "end", "what"),
    [
        (b"{", EMPTY + b",", EMPTY + b"}", "members"),
        (b'{"__metadata__":{', b'"":"",', b'"":""}}', "metadata keys"),
    ],
)
def test_the_count_of_members_and_of_metadata(capped, start, piece, end, what):
    write("f", safetensors_zst(start, piece, MEMBERS, end), *skippable(MiB))
    assert f"more {what} than the limit of {MEMBERS}" in capped.refusal("f", 2 * GiB)


def test_the_count_of_zip_members(capped):
    size = 46 * (MEMBERS + 1)
    entries = repeated(zip_entry(b"", GiB, 0), MEMBERS + 1)
    write(
        "f", zstd_frame(zip_local(b"")), entries, zstd_frame(zip_end(30, size)), *skippable(2 * MiB)
    )
    assert f"more members than the limit of {MEMBERS}" in capped.refusal("f", 2 * GiB)


def test_the_count_of_values_in_an_index(capped):
    write("f", b'{"weight_map":{},"x":[' + b"0," * MEMBERS + b"0]}")
    assert f"more values than the limit of {MEMBERS}" in capped.refusal("f")


def aliases(count):
    return json.dumps({"weight_map": {f"t{i}": "./" * i + "a" for i in range(count)}}).encode()


def test_one_shard_under_many_names(capped):
    header = {f"t{i}": ["U8", [0], [0, 0]] for i in range(16)}
    write("a", safetensors(json.dumps(header).encode().ljust(MiB)))
    assert "16 tensors" in capped.opens(write("f", aliases(16)))
    assert "more names than the limit of 16" in capped.refusal(write("f", aliases(1000)))


def test_the_count_of_members_of_a_model(capped):
    header = b"{" + b",".join(b'"%x"' % i + EMPTY[2:] for i in range(MEMBERS // 16 + 1)) + b"}"
    write("a", safetensors(header))
    cause = capped.refusal(write("f", aliases(16)), 3 * GiB)
    assert f"more members than the limit of {MEMBERS}" in cause


BOMB = "over the limit of 4 MiB plus 256 times the file's"


def test_small_files_that_unpack_to_huge_headers(capped):
    assert "0 tensors" in capped.opens(write("f", safetensors_zst(b"{", b" ", 4 * MiB, b"}")))
    assert BOMB in capped.refusal(write("f", safetensors_zst(b"{", b" ", 900 * MiB, b"}")))
    assert BOMB in capped.refusal(write("f", zstd_frame(b"{"), repeated(b" ", 900 * MiB)))
    size = 900 * MiB
    ends = zstd_frame(zip_local(b"")), zstd_frame(zip_end(30, size))
    assert BOMB in capped.refusal(write("f", ends[0], repeated(b"x", size), ends[1]))

    spaces = (256 << 10, 1, 0, 0, 1, zstd_frame(b" " * (256 << 10)))
    head = (9, 1, 0, 0, 0, struct.pack("<Q", size) + b"{")
    assert BOMB in capped.refusal(write("f", ltz([head] + [spaces] * (size >> 18))))


def test_the_headers_of_an_archive_count_together(capped):
    member = npy("[" + " " * 3 * MiB + "]")
    write("f", zip_of({f"{i}.npy": member for i in range(40)}, zipfile.ZIP_DEFLATED))
    listing = capped.opens("f")
    assert "tensor '39': the npy header takes the headers to" in listing
    assert BOMB in listing
    assert "tensor '0'" not in listing


def test_data_may_shrink_any_amount(tool, here):
    np.savez_compressed("a.npz", x=np.zeros(32 * MiB, "u1"))
    write("b", zstd_frame(npy("'u1'", f"({32 * MiB},)")), repeated(b"\0", 32 * MiB))
    assert tool.hashes("a.npz")["x"] == tool.hashes("b")["data"]


@pytest.mark.parametrize(("method", "ratio"), [(8, 1032), (93, 32768)])
def test_a_size_that_the_codec_cannot_reach(capped, method, ratio):
    packed = zstd_frame(npy()) if method == 93 else zlib.compress(npy(), wbits=-15)
    head = zip_local(b"a.npy") + packed
    entry = zip_entry(b"a.npy", 0, (len(packed) + 1) * ratio, len(packed), method)
    write("f", head, entry, zip_end(len(head), len(entry)))
    assert "data cannot hold the" in capped.refusal("f")


def test_the_zstd_window(capped):
    def frame(log):
        block = (len(npy()) << 3 | 1).to_bytes(3, "little")
        return b"\x28\xb5\x2f\xfd\0" + bytes([log - 10 << 3]) + block + npy()

    assert "1 tensor" in capped.opens(write("f", frame(27)), 512 * MiB)
    assert "window is over the limit of 128 MiB" in capped.refusal(write("f", frame(28)))


def test_entries_that_share_their_bytes(capped):
    member = npy() + bytes(8 * MiB)
    head, entry = zip_local(b"a.npy") + member, zip_entry(b"a.npy", 0, len(member))
    write("f", head, entry * 100_000, zip_end(len(head), len(entry) * 100_000))
    assert "its members overlap" in capped.refusal("f")


def test_a_compressed_archive_that_runs_backwards(capped):
    gap, member, count = 64 * MiB, zip_local(b"a.npy") + npy(), 20_000
    offsets = [4 + gap + i * len(member) for i in range(count)]
    end = offsets[-1] + len(member)

    def archive(order):
        entries = b"".join(zip_entry(b"a.npy", offset, len(npy())) for offset in order)
        rest = member * count + entries + zip_end(end, len(entries))
        return write("f", zstd_frame(b"PK\3\4"), repeated(b"x", gap), zstd_frame(rest))

    assert "1 tensor" in capped.opens(archive(offsets))
    assert "over the limit of 16 passes" in capped.refusal(archive(reversed(offsets)))
