# SPDX-License-Identifier: MIT
"""Checkpoints from other writers and other times, and damaged ones."""

import errno
import io
import pickle
import re
import struct
import zipfile
from pathlib import Path

import binding as lt
import pytest
from checkpoints import (
    DTYPES,
    File,
    check,
    described,
    each_form,
    load_together,
    members,
    random,
    refusal,
    save,
    torch,
    torch_bytes,
    wanted,
    write_zip,
)
from cli.oracle import flip
from cli.spec import zstd_frame

pytestmark = [pytest.mark.plain_build, pytest.mark.usefixtures("here")]

X, Y = random(6, 8), random(5, dtype=torch.int64)
TENSORS = {"x": X, "turned": X.T, "part": X[2:4], "y": Y, "empty": torch.empty(0)}


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def flip_in(path, data):
    flip(path, Path(path).read_bytes().index(data) + len(data) - 1)


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("folder", ["a/", "größe/", ""])
def test_an_archive_that_was_zipped_again(place, method, folder):
    pairs = [(folder + name[2:], data) for name, data in members(save(TENSORS)).items()]
    extras = [("__MACOSX/a/._data.pkl", b"\0\5\x16\7"), (f"{folder}data/", b"")]
    check(write_zip("b.zip", extras + sorted(pairs, reverse=True), method), TENSORS, place)


def test_the_views_of_a_deflated_storage_share_one_pass(tool):
    flat = random(1 << 19)
    tensors = {str(i): part for i, part in reversed([*enumerate(flat.chunk(50))])}
    write_zip("b.pt", members(save(tensors)).items(), zipfile.ZIP_DEFLATED)
    lazy, before = File("b.pt").lazy, bytes_read()
    assert {name: described(t) for name, t in load_together(lazy).items()} == wanted(tensors)
    assert bytes_read() - before < 3 * flat.nbytes

    flip("b.pt", Path("b.pt").stat().st_size // 2)
    assert tool.hashes("b.pt", status=1) == {}


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_archive_that_is_incomplete_or_ambiguous():
    found = members(save(TENSORS))
    short = File(write_zip("b.pt", (found | {"a/data/1": bytes(8)}).items()))
    assert "'1', should have 40 bytes, and has 8" in str(short.unreadable["y"])
    file = File(write_zip("b.pt", [pair for pair in found.items() if pair[0] != "a/data/1"]))
    assert "its storage, '1', is missing" in str(file.unreadable["y"])
    assert file.read() == wanted({name: t for name, t in TENSORS.items() if name != "y"})

    write_zip("b.pt", [*found.items(), ("a/data/1", bytes(40))])
    assert "data/1: corrupt: two members have this name" in refusal("b.pt", errno.EBADMSG)
    write_zip("b.pt", (found | members(save({"z": Y}, "c.pt"))).items())
    assert "with 2 checkpoints in it" in refusal("b.pt", errno.ENOTSUP)


def test_an_archive_with_no_crcs(tool):
    torch.serialization.set_crc32_options(False)
    try:
        save(TENSORS)
    finally:
        torch.serialization.set_crc32_options(True)
    check("a.pt", TENSORS)
    assert "has no checksums" in tool.error("verify", "a.pt")


def test_an_archive_from_a_big_endian_machine(place):
    tensors = {name: random(3, 4, dtype=dtype) for dtype, name in DTYPES.items()}
    tensors["conj"] = random(3, 4, dtype=torch.complex64).mH
    found = members(save(tensors)) | {"a/byteorder": b"big"}
    for key, tensor in enumerate(tensors.values()):
        storage = tensor.untyped_storage().clone()
        storage.byteswap(tensor.dtype)
        found[f"a/data/{key}"] = bytes(storage.tolist())
    check(write_zip("b.pt", found.items()), tensors, place)
    assert torch.equal(torch.load("b.pt")["conj"], tensors["conj"])
    write_zip("b.pt", (found | {"a/byteorder": b"middle"}).items())
    assert "neither 'little' nor 'big'" in refusal("b.pt", errno.EBADMSG)


def short(text):
    return b"U" + bytes([len(text)]) + text.encode()


def number(value):
    return b"I%d\n" % value


def numbers(*values):
    return b"(" + b"".join(b"\x8a\x01" + bytes([value]) for value in values) + b"t"


def python_2_storage(part=None):
    view = b"(" + short(f"part{part}") + b"".join(map(number, part)) + b"t" if part else b"N"
    kind = short("storage") + b"ctorch\nFloatStorage\n"
    return b"(" + kind + short("94") + short("cuda:0") + number(X.numel()) + view + b"tQ"


def python_2_tensor(offset, shape, strides, part=None):
    args = python_2_storage(part) + number(offset) + numbers(*shape) + numbers(*strides)
    return b"ctorch._utils\n_rebuild_tensor\n(" + args + b"tR"


def test_a_checkpoint_from_python_2():
    values = {
        "whole": python_2_tensor(0, (6, 8), (8, 1)),
        "turned": python_2_tensor(1, (2, 3), (1, 8), part=(8, 24)),
        "parameter": b"ctorch.nn.parameter\nParameter\n%s\x85R" % python_2_tensor(3, (4,), (2,)),
        "storage": python_2_storage(part=(0, 5)),
        "step": number(2**40),
        "old_class": b"(cargparse\nNamespace\no}" + short("lr") + b"K\x01sb",
    }
    pairs = b"".join(b"](" + short(name) + value + b"e" for name, value in values.items())
    root = b"\x80\x02ccollections\nOrderedDict\nq\x01](" + pairs + b"e\x85Rq\x02."
    front = [0x1950A86A20F9469CFC6C, 1001, {"little_endian": True}]
    Path("a.pth").write_bytes(
        b"".join(pickle.dumps(part, 2) for part in front)
        + root
        + b"\x80\x02]"
        + short("94")
        + b"a."
        + struct.pack("<q", X.numel())
        + torch_bytes(X)
    )
    back = torch.load("a.pth", map_location="cpu", weights_only=False)
    assert torch.equal(back["turned"], X[1:4, 1:3].T)
    tensors = {name: back[name] for name in ("whole", "turned", "parameter")}
    tensors["storage"] = torch.empty(0).set_(back["storage"])
    assert check("a.pth", tensors).metadata == {"step": back["step"], "old_class.lr": 1}


def test_what_pytorch_writes_that_is_not_read():
    assert "protocol 0" in refusal(save(TENSORS, protocol=0), errno.ENOTSUP)
    Path("a.pkl").write_bytes(pickle.dumps(TENSORS))
    assert "pickle that torch.save did not write" in refusal("a.pkl", errno.ENOTSUP)


def test_each_flipped_byte_of_the_pickle_is_caught_at_open():
    data = members(save(TENSORS))["a/data.pkl"]
    start = Path("a.pt").read_bytes().index(data)
    for at in range(start, start + len(data)):
        flip("a.pt", at, at % 8)
        assert re.search("data.pkl: .*CRC", refusal("a.pt", errno.EBADMSG))
        flip("a.pt", at, at % 8)


def test_a_flipped_bit_fails_every_tensor_of_its_storage(place):
    flip_in(save(TENSORS), torch_bytes(X))
    file = File("a.pt")
    for name in ("x", "turned", "part"):
        with pytest.raises(lt.Error, match=f"a.pt: tensor '{name}': .*CRC"):
            place.load(file.lazy.pop(name))
    assert file.read(place) == wanted({name: TENSORS[name] for name in ("y", "empty")})


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
def test_verify_checks_every_storage(tool, method):
    values = random(3)
    nested = torch.nested.nested_tensor([values[:1], values[1:]])
    found = members(save({"part": X[:1], "again": X[1:2], "nested": nested}))
    for data, name in [(torch_bytes(X), "part"), (torch_bytes(values), None)]:
        with zipfile.ZipFile("b.pt", "w", method, compresslevel=0) as archive:
            for pair in found.items():
                archive.writestr(*pair)
        assert "match their zip checksums" in tool.ok("verify", "b.pt")
        flip_in("b.pt", data)
        (fault,) = tool.json("verify", "b.pt", status=1)["faults"]
        assert fault["tensor"] == name
        assert "CRC" in fault["error"]
        assert ("tensor '" in fault["error"]) == bool(name)


def test_verify_checks_the_crcs_within_a_zst(tool):
    flip_in(save(TENSORS), torch_bytes(X))
    Path("a.pt.zst").write_bytes(zstd_frame(Path("a.pt").read_bytes(), checksum=False))
    assert "CRC" in tool.error("verify", "a.pt.zst")


@each_form
def test_every_cut_is_called_a_truncation(form):
    data = save(TENSORS, io.BytesIO(), form).getvalue()
    after_pickle = data.find(b"PK\7\x08")
    with Path("a.pt").open("wb", buffering=0) as file:
        file.write(data)
        for size in range(len(data) - 1, 15, -1):
            file.truncate(size)
            message = refusal("a.pt", errno.EBADMSG)
            assert "truncated" in message
            assert re.search(rf"\b{size}\b", message)
            least = re.search(r"(?:at least|file of) (\d+)", message)
            assert size < int(least[1]) <= len(data) if least else form == "zip"
            assert least or size != after_pickle
