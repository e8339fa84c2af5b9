import io
import zipfile

import numpy as np
import pytest
from oracle import describe_array, make_cold, random_array, read_numpy

ARRAYS = {
    "big": random_array("u1", (9_000_001,)) & 15,
    "a/b c": random_array(">f8", (300, 7)).copy("F"),
    "größe.npy": random_array("i4", ()),
    "none": random_array("f4", (0, 3)),
}


def npy_bytes(array):
    out = io.BytesIO()
    np.save(out, array, allow_pickle=True)
    return out.getvalue()


class Pipe(io.BytesIO):
    def seek(self, *args):
        raise OSError("a pipe")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
def test_what_numpy_writes(each_way, tmp_path, save, stream):
    out = stream()
    save(out, **ARRAYS)
    (tmp_path / "a").write_bytes(out.getvalue())
    expected = {name: describe_array(array) for name, array in ARRAYS.items()}
    assert each_way.hashes(make_cold(tmp_path / "a")) == expected


def test_zip64_fields_and_end_records(tool, tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    np.savez_compressed(tmp_path / "a.npz", x=ARRAYS["a/b c"], y=np.arange(5))
    assert b"PK\6\6" in (tmp_path / "a.npz").read_bytes()
    assert tool.hashes(tmp_path / "a.npz") == read_numpy(tmp_path / "a.npz")


@pytest.mark.plain_build
def test_more_members_than_a_plain_zip_can_count(tool, tmp_path):
    np.savez(tmp_path / "a.npz", *np.arange(66_000))
    found = tool.hashes(tmp_path / "a.npz")
    assert len(found) == 66_000
    assert found["arr_65999"] == describe_array(np.array(65_999))


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_an_archive_packed_by_hand(tool, tmp_path, method):
    path = tmp_path / "a"
    with zipfile.ZipFile(path, "w", method) as archive:
        archive.writestr("folder/", b"")
        archive.writestr("README", b"not an array")
        archive.writestr("__MACOSX/._x.npy", b"\0\5\x16\7 a resource fork")
        archive.writestr("x.npy", npy_bytes(np.zeros(3)))
        archive.writestr("no-suffix", npy_bytes(np.arange(4)) + b"trailing" * 9000)
        archive.writestr("caf?.npy", npy_bytes(np.arange(2)))
        archive.writestr("x.npy", npy_bytes(np.ones(5)))
    path.write_bytes(path.read_bytes().replace(b"caf?", b"caf\x82"))
    expected = read_numpy(path)
    assert set(expected) == {"x", "no-suffix", "café"}
    assert tool.hashes(path) == expected

    decoy = b"PK\5\6" + bytes(18)
    path.write_bytes(path.read_bytes()[:-2] + len(decoy).to_bytes(2, "little") + decoy)
    assert tool.hashes(path) == expected


def test_bad_members_spoil_only_themselves(each_way, tmp_path):
    good, path = np.arange(1000), tmp_path / "a"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("objects.npy", npy_bytes(np.array([{}, []], dtype=object)))
        archive.writestr("bzip2.npy", npy_bytes(good), zipfile.ZIP_BZIP2)
        archive.writestr("short.npy", npy_bytes(good)[:-1])
        archive.writestr("flipped.npy", npy_bytes(np.frombuffer(b"MARK", "u1")))
        archive.writestr("good.npy", npy_bytes(good))
        archive.writestr("text.npy", b"not an array at all")
    path.write_bytes(path.read_bytes().replace(b"MARK", b"MARL"))

    assert each_way.hashes(path, status=1) == {"good": describe_array(good)}
    answer = each_way.json("hash", path, status=1)
    causes = {
        "objects": "Python objects",
        "bzip2": "method 12",
        "short": "truncated",
        "text": "does not start as npy files do",
        "flipped": "CRC-32",
    }
    assert [entry["name"] for entry in answer["unreadable"]] == list(causes)
    for entry in answer["unreadable"]:
        assert entry["error"].startswith(f"{path}: tensor '{entry['name']}': ")
        assert causes[entry["name"]] in entry["error"]

    listing = each_way.run("ls", path)
    assert (listing.returncode, len(listing.stderr.splitlines())) == (0, 4)
    assert each_way.json("load", path, status=1)["bytes"] == good.nbytes


def test_a_size_that_deflate_cannot_reach(tool, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", x=np.arange(3))
    data = bytearray((tmp_path / "a.npz").read_bytes())
    at = data.index(b"PK\1\2") + 24
    data[at : at + 4] = (1 << 31).to_bytes(4, "little")
    (tmp_path / "a.npz").write_bytes(data)
    assert "cannot hold the 2147483648 recorded" in tool.refusal(tmp_path / "a.npz")
    assert tool.run("ls", tmp_path / "a.npz").returncode == 1


@pytest.mark.parametrize(
    ("member", "cause"), [("notes.txt", "no npy arrays"), ("model/data.pkl", "PyTorch checkpoint")]
)
def test_other_archives_do_not_pass_for_empty_ones(tool, tmp_path, member, cause):
    with zipfile.ZipFile(tmp_path / "a", "w") as archive:
        archive.writestr(member, b"something else")
    assert cause in tool.refusal(tmp_path / "a")
    np.savez(tmp_path / "empty.npz")
    assert tool.hashes(tmp_path / "empty.npz") == {}
