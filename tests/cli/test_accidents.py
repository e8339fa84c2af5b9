# SPDX-License-Identifier: MIT
"""Cut-off downloads, files that are something else, and untidy files that read all the same."""

import bz2
import gzip
import io
import json
import lzma
import pickle
import re
import struct
import tarfile
import zipfile
from pathlib import Path

import gguf
import numpy as np
import pytest
import safetensors.numpy
from oracle import describe_array, raw_safetensors
from spec import zstd_frame

pytestmark = pytest.mark.usefixtures("here")

X = np.arange(4000, dtype="i4")
EXPECTED = [describe_array(X)]


def written(write):
    out = io.BytesIO()
    write(out)
    return out.getvalue()


def zipped(*pairs):
    """As a stream is written, and as PyTorch does: with sizes that follow each member."""

    class Stream(io.BytesIO):
        def seek(self, *_):
            raise OSError

    out = Stream()
    with zipfile.ZipFile(out, "w") as archive:
        for name, data in pairs:
            archive.writestr(name, data)
    return out.getvalue()


class IntStorage:
    pass


class TorchPickler(pickle.Pickler):
    def persistent_id(self, value):
        return ("storage", IntStorage, "0", "cpu", X.size) if value is X else None


def torch_pickle(**others):
    data = written(lambda out: TorchPickler(out, 2).dump({"x": X, **others}))
    return data.replace(f"c{__name__}\n".encode(), b"ctorch\n")


def torch_zip(*more, **others):
    parts = ("a/data.pkl", torch_pickle(**others)), ("a/data/0", X.tobytes()), ("a/version", "3\n")
    return zipped(*parts, *more)


def torch_old(**others):
    front = b"".join(pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {}))
    keys = pickle.dumps(["0"], 2)
    return front + torch_pickle(**others) + keys + struct.pack("<q", X.size) + X.tobytes()


def gguf_bytes():
    writer = gguf.GGUFWriter("written.gguf", "llama")
    writer.add_tensor("x", X)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path("written.gguf").read_bytes()


def tarred():
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.add("written.npy")
    return out.getvalue()


NPY = written(lambda out: np.save(out, X))
ARCHIVES = {
    "npz": lambda: written(lambda out: np.savez(out, x=X)),
    "deflated": lambda: written(lambda out: np.savez_compressed(out, x=X)),
    "torch": torch_zip,
}
FORMATS = {
    "npy": lambda: NPY,
    "safetensors": lambda: safetensors.numpy.save({"x": X}),
    "gguf": gguf_bytes,
    "old torch": torch_old,
    **ARCHIVES,
}


def write(data, path="a"):
    Path(path).write_bytes(data)
    return Path(path).absolute()


def numbers(message):
    return [int(word) for word in re.findall(r"\b\d+\b", message)]


def remarks(tool, path):
    """By file name, after checking that the text says what the JSON does."""
    files = json.loads(tool.unchecked(path, "--json"))["files"]
    found = {r["path"]: r["remarks"] for r in files if "remarks" in r}
    lines = [line for line in tool.unchecked(path).splitlines() if ": untidy" in line]
    assert lines == [f"{file}: untidy: {text}" for file, text in found.items()]
    return {Path(file).name: text for file, text in found.items()}


def check_untidy(tool, path, words):
    assert list(tool.hashes(path).values()) == EXPECTED
    assert words in remarks(tool, path)[path.name]


@pytest.mark.parametrize("name", FORMATS)
def test_a_cut_off_file_gives_both_sizes(tool, name):
    data = FORMATS[name]()
    message = tool.refusal(write(data[:3000]))
    assert "truncated" in message
    actual, expected = sorted(numbers(message))[-2:]
    assert actual == 3000
    # An archive's directory is lost, and with it the size of all but its members' bytes.
    assert len(data) - (500 if name in ARCHIVES else 0) <= expected <= len(data)

    message = tool.refusal(write(data[:30]))
    assert "truncated" in message
    assert 30 in numbers(message)


def test_cut_off_token_files_give_both_sizes(tool):
    header = struct.pack("<3i", 20240801, 7, X.size).ljust(1024, b"\0")
    message = tool.refusal(write((header + X.tobytes())[:3000]))
    assert {3000, 1024 + X.nbytes} <= set(numbers(message))

    index = struct.pack("<9sQBQQiqqq", b"MMIDIDX", 1, 4, 1, 2, X.size, 0, 0, 1)
    path = write(index, "a.idx")
    write(X.tobytes()[:3000], "a.bin")
    assert {3000, X.nbytes} <= set(numbers(tool.refusal(path)))
    write(index[:40], "a.idx")
    assert {40, len(index)} <= set(numbers(tool.refusal(path)))


def test_cut_off_packed_files(tool):
    tool.ok("pack", write(NPY), "whole.ltz")
    for data in (Path("whole.ltz").read_bytes(), zstd_frame(NPY)):
        message = tool.refusal(write(data[:500], "b"))
        assert "truncated" in message
        assert 500 in numbers(message)


STRANGERS = {
    "an XML web page": b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>',
    "an HTML web page": b"\xef\xbb\xbf\r\n<html lang='en'><body>Sign in</body></html>",
    "JSON text": b'{"error": "Repository not found"}',
    "it starts with 'Invalid username or password.'": b"Invalid username or password.",
    "a TorchScript model": torch_zip(("a/constants.pkl", pickle.dumps((), 2))),
    "a TensorFlow Lite model": b"\x1c\0\0\0TFL3" + bytes(300),
    "a Parquet file": b"PAR1\x15\x04" + bytes(300),
    "from before GGUF": b"tjgg\3\0\0\0" + bytes(300),
    "pickle that torch.save did not write": pickle.dumps({"x": X}),
    "no npy arrays or PyTorch checkpoint": zipped(("config.json", "{}"), ("notes.txt", "")),
    "compressed by gzip": gzip.compress(NPY),
    "compressed by xz": lzma.compress(NPY, preset=0),
    "compressed by bzip2": bz2.compress(NPY),
}


@pytest.mark.parametrize("cause", STRANGERS)
def test_what_a_file_is_instead(tool, cause):
    assert cause in tool.refusal(write(STRANGERS[cause], "model.bin"))


def test_a_tar_archive(tool):
    write(NPY, "written.npy")
    assert "a tar archive" in tool.refusal(write(tarred()))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\r\noid sha256:00\r\n", "a Git LFS pointer"),
        (b"<!doctype html><title>429</title>", "an HTML web page"),
        (b"", "the file is empty"),
        (FORMATS["safetensors"]()[:3000], "truncated"),
    ],
    ids=["pointer", "page", "empty", "cut"],
)
def test_a_bad_shard_is_named(tool, here, content, cause):
    write(content, "one.safetensors")
    write(json.dumps({"weight_map": {"x": "one.safetensors"}}).encode(), "m.index.json")
    for job in ("ls", "verify"):
        for path in (here, "m.index.json"):
            assert f"one.safetensors: {cause}" in tool.error(job, path)


@pytest.mark.parametrize("name", FORMATS)
def test_trailing_bytes(tool, name):
    data = FORMATS[name]()
    assert remarks(tool, write(data)) == {}
    check_untidy(tool, write(data + b"\n"), "it has 1 trailing byte, ")
    check_untidy(tool, write(data + bytes(5000)), "it has 5000 trailing bytes")


def test_nul_padding(tool, here):
    entry = {"dtype": "I32", "shape": X.shape, "data_offsets": [0, X.nbytes]}
    header = json.dumps({"x": entry}).encode()
    assert remarks(tool, raw_safetensors("a", header + b"   ", X.tobytes())) == {}
    path = raw_safetensors(here / "a", header + bytes(3), X.tobytes() + b"??")
    check_untidy(tool, path, "padded with NULs")
    check_untidy(tool, path, "2 trailing bytes")


@pytest.mark.parametrize(
    ("options", "words"),
    [({"encoding": "utf-8-sig"}, "a byte-order mark"), ({"newline": "\r\n"}, "CRLF")],
)
def test_an_untidy_index_and_its_shard_each_get_their_own_remark(tool, here, options, words):
    write(FORMATS["safetensors"]() + b"?", "one.safetensors")
    index = here / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": {"x": "one.safetensors"}}, indent=2), **options)
    check_untidy(tool, index, words)
    assert remarks(tool, here) == remarks(tool, index)
    assert remarks(tool, here)["one.safetensors"] == "it has 1 trailing byte, which nothing reads"


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_repeated_npz_members(tool):
    path = write(zipped(("x.npy", written(lambda out: np.save(out, -X))), ("x.npy", NPY)))
    assert [describe_array(np.load(path)["x"])] == EXPECTED
    check_untidy(tool, path, "members have the same name")


@pytest.mark.parametrize("make", [torch_zip, torch_old])
def test_numpy_arrays_in_a_pickle(tool, make):
    assert remarks(tool, write(make(loss=np.float32(1)))) == {}
    check_untidy(tool, write(make(rng=[np.array(["text"])])), "numpy arrays that are passed over")


@pytest.mark.parametrize("make", [torch_zip, torch_old])
@pytest.mark.parametrize("source", ["a.bin", "a.index.json"])
def test_converting_does_not_lose_numpy_arrays_in_silence(tool, make, source):
    Path("a.index.json").write_text(json.dumps({"weight_map": {"x": "a.bin"}}))
    write(make(loss=np.float32(1)), "a.bin")
    tool.ok("convert", source, "b.safetensors")
    write(make(labels=np.array(["text"])), "a.bin")
    for command in ("convert", "diff"):
        done = tool.run(command, source, "b.safetensors")
        assert done.returncode == 0
        assert done.stderr.startswith(f"tensor-inspect: {source}: some numpy arrays in its pickle")


def test_a_remark_outlasts_packing_and_not_converting(tool, here):
    write(NPY + b"?", "a.npy")
    tool.ok("pack", "a.npy", "a.npy.ltz")
    check_untidy(tool, here / "a.npy.ltz", "1 trailing byte")
    Path("out").mkdir()
    for name, *options in [
        ["a.npy"],
        ["b.npz"],
        ["c.npz", "--deflate"],
        ["d.safetensors"],
        ["e.safetensors.ltz"],
        ["f.safetensors", "--shard-size", "1000"],
    ]:
        tool.ok("convert", "a.npy", f"out/{name}", *options)
    assert len(tool.json("verify", "out")["files"]) >= 6
    assert remarks(tool, "out") == {}
