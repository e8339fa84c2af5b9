"""Each limit in lazytensor(7), under caps on memory and CPU time."""

import json
import resource
import struct
import zipfile
import zlib

import numpy as np
import pytest
from oversized import (
    GiB,
    MiB,
    aliases,
    doubled,
    gguf,
    gguf_array,
    nested,
    npy,
    repeated,
    safetensors,
    safetensors_zst,
    saved,
    skippable,
    sparse,
    tensor,
    text,
    write,
    zip_end,
    zip_entry,
    zip_local,
    zip_of,
)
from spec import ltz, zstd_frame

pytestmark = pytest.mark.plain_build

MEMBERS = 10_000_000
EMPTY = b'"":["U8",[0],[0,0]]'


class Capped:
    """Lists a file with little address space, which no promise of memory gets past."""

    def __init__(self, tool):
        self.tool = tool

    def run(self, path, memory):
        def caps():
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
            resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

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


@pytest.mark.parametrize(
    "start",
    [
        lambda size: gguf(size // 24, 0),
        lambda size: gguf(0, size // 13),
        lambda size: gguf(0, 1) + struct.pack("<Q", size),
        lambda size: gguf_array(0, size),
        lambda size: gguf_array(8, size // 8),
    ],
    ids=["tensors", "pairs", "key", "numbers", "strings"],
)
def test_each_count_of_a_gguf_header(capped, start):
    size = 120 * MiB
    assert "truncated or corrupt" in capped.refusal(write("f", start(size), 100))
    assert "over the limit of 134217728" in capped.refusal(write("f", start(129 * MiB), GiB))
    assert "over 16 MiB of zeros" in capped.refusal(write("f", start(size), GiB))
    assert BOMB in capped.refusal(write("f", zstd_frame(start(size)), repeated(b"\1", size)))


def test_nested_gguf_arrays_cannot_claim_the_same_bytes(capped):
    level = struct.pack("<IQ", 9, MiB)
    write("f", gguf_array(9, MiB), level * 60, b"\1" * 13 * MiB)
    assert "truncated or corrupt" in capped.refusal("f")


@pytest.mark.parametrize(
    ("make", "limit", "cause"),
    [
        (
            lambda n: gguf(1, 0) + struct.pack(f"<QI{n}QIQ", 0, n, *[0] * (n + 2)) + bytes(32),
            64,
            "dimensions are over the limit of 64",
        ),
        (
            lambda n: gguf_array(9, 1) + struct.pack("<IQ", 9, 1) * (n - 2) + bytes(12),
            64,
            "nested over the limit of 64 deep",
        ),
        (lambda n: saved(tensor([1] * n)), 1024, "dimensions are over the limit of 1024"),
        (lambda n: saved(b"]" * n + b"a" * (n - 1)), 500, "nested over the limit of 500 deep"),
        (lambda n: saved(b"}" + text(b"k" * n) + b"Ns"), 8190, "name is over the limit of 8190"),
        (
            lambda n: saved(text(b"m") + text(b"f" * (n - 2)) + b"\x93"),
            1000,
            "class or function is over the limit of 1000",
        ),
        (
            lambda n: saved(tensor(key=b"k" * n), {"a/data/" + "k" * 256: b"x"}),
            256,
            "key is over the limit of 256",
        ),
        (
            lambda n: saved(tensor(flags=b"}(" + b"N\x89" * n + b"u")),
            16,
            "more flags than the limit of 16",
        ),
        (lambda n: saved(tensor([n + 1])), 4 * GiB, "limit of 4294967296 repeated bytes"),
    ],
)
def test_gguf_and_pytorch_up_to_each_limit(capped, make, limit, cause):
    assert "tensor-inspect:" not in capped.opens(write("f", make(limit)))
    assert cause in capped.refusal(write("f", make(limit + 1)))
    assert cause in capped.refusal(write("f", make(limit + 100_000)))


OLD_FORM = bytes.fromhex("80028a0a6cfc9c46f9206aa850192e") + b"\x80\2"


def test_the_size_of_a_pickle(capped):
    write("f", OLD_FORM + b"\x8e" + struct.pack("<Q", 2 * GiB), 3 * GiB)
    assert "pickle is over the limit of 2147483648 bytes" in capped.refusal("f")


def test_the_steps_of_a_pickle(capped):
    write("f", zstd_frame(OLD_FORM + b"N"), repeated(b"20", 1 << 25))
    assert "over the limit of 33554432 opcodes" in capped.refusal("f")


def test_the_memory_of_a_pickle(capped):
    many = b"N" * (16 * MiB)
    assert "objects are over the limit of" in capped.refusal(write("f", saved(many)), 512 * MiB)
    assert BOMB in capped.refusal(write("f", saved(many, method=zipfile.ZIP_DEFLATED)))


@pytest.mark.parametrize(
    "pickle",
    [b"N", tensor(), tensor([1] * 1000, flags=b"}" + text(b"k" * 4 * MiB) + b"\x88s")],
    ids=["value", "tensor", "long flag"],
)
def test_a_pickle_that_unfolds_without_end(capped, pickle):
    assert "unfolds to names and values" in capped.refusal(write("f", saved(doubled(pickle))), GiB)


def test_an_unknown_object_is_searched_once(capped):
    write("f", saved(b"cargparse\nNamespace\n" + doubled(b"N") + b"R"))
    assert "0 tensors" in capped.opens("f")


def test_a_byte_order_of_great_length(capped):
    write("f", saved(tensor(), {"a/byteorder": b"little\0" + bytes(MiB)}))
    assert "neither 'little' nor 'big'" in capped.refusal("f")
