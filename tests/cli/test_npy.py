import ml_dtypes
import numpy as np
import pytest
import xxhash
from oracle import make_cold, random_array, read_numpy

NUMBERS = ["b1", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]
OPAQUE = [
    "S7",
    ">U3",
    "V5",
    "<M8[ns]",
    ">m8[5s]",
    [("a", "<f4"), ("it's", ">i2", (2, 3))],
    [("outer", [("x", "u1"), ("y", "<g")], (2,)), (("title", "name"), "S3")],
    [("a", ("<f4", (2,)), (3,)), ((7, "b"), "u1")],
    [("é", "u2"), ("both \\ \" and '", "u1")],
    [("名", "u2")],
    [(f"field{i}", "u1") for i in range(5000)],
]


def raw_npy(path, header, data=b"", version=b"\1\0"):
    path.write_bytes(b"\x93NUMPY" + version + len(header).to_bytes(2, "little") + header + data)
    return path


def test_every_number_in_every_order(each_way, tmp_path):
    arrays = {
        f"{order}{code}{layout}": random_array(order + code, (5, 3, 7)).copy(layout)
        for code in NUMBERS
        for order in "<>"
        for layout in "CF"
    }
    np.savez(tmp_path / "a.npz", **arrays)
    expected = read_numpy(tmp_path / "a.npz")
    assert each_way.hashes(make_cold(tmp_path / "a.npz")) == expected


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize("dtype", OPAQUE, ids=range(len(OPAQUE)))
def test_records_strings_and_times_are_bytes(tool, tmp_path, dtype):
    array = random_array(dtype, (3, 4))
    # Through void, so that padding is moved as well.
    rows = array.view(f"V{array.itemsize}")
    np.save(tmp_path / "a.npy", rows.copy("F").view(array.dtype))
    assert tool.hashes(tmp_path / "a.npy") == {
        "data": ("BYTES", [3, 4], xxhash.xxh3_64_hexdigest(rows.tobytes()))
    }


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 62 + (2, 3)])
def test_versions_and_odd_shapes(tool, tmp_path, version, shape):
    with (tmp_path / "a").open("wb") as file:
        np.lib.format.write_array(file, random_array("f4", shape).copy("F"), version)
    assert tool.hashes(tmp_path / "a") == read_numpy(tmp_path / "a")


@pytest.mark.parametrize("shape", [(2100, 1900), (30, 200, 7, 90), (1_500_000, 3), (3, 1_500_000)])
def test_large_fortran_arrays(each_way, tmp_path, shape):
    np.save(tmp_path / "a.npy", random_array(">i2", shape).copy("F"))
    expected = read_numpy(tmp_path / "a.npy")
    assert each_way.hashes(make_cold(tmp_path / "a.npy")) == expected


def test_elements_larger_than_a_chunk(each_way, tmp_path):
    np.save(tmp_path / "a.npy", random_array("V5000001", (2, 2)).copy("F"))
    assert each_way.hashes(tmp_path / "a.npy") == read_numpy(tmp_path / "a.npy")


def test_ml_dtypes_arrays(tool, tmp_path):
    for dtype, name in ((ml_dtypes.bfloat16, "BYTES"), (ml_dtypes.float8_e5m2, "F8_E5M2")):
        array = np.arange(6).astype(dtype)
        np.save(tmp_path / "a.npy", array)
        assert tool.hashes(tmp_path / "a.npy") == {
            "data": (name, [6], xxhash.xxh3_64_hexdigest(array.tobytes()))
        }


@pytest.mark.filterwarnings("ignore:Reading")
@pytest.mark.parametrize(
    "header",
    [
        b'{"shape":(2,3),"fortran_order":False,"descr":"<i2"}',
        b"{u'descr': u'>i2', u'fortran_order': True, u'shape': (2L, 3L), }\n",
        b"{'descr': 'int16', 'fortran_order': False, 'shape': (\r\n2, 3,)}  \r\n",
        b"{'descr': '=h', 'fortran_order': False, 'shape': (6,)}",
    ],
)
def test_other_writers_headers(tool, tmp_path, header):
    path = raw_npy(tmp_path / "a", header, bytes(range(20)))
    assert tool.hashes(path) == read_numpy(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"(2,)", b"(3,)", "truncated: the array needs"),
        (b"(2,)", b"(2)", "expected a comma"),
        (b"(2,)", b"(-2,)", "expected a size"),
        (b"(2,)", b"(4294967296, 4294967296)", "the shape overflows"),
        (b"(2,)", b"(99999999999999999999,)", "below 2^63"),
        (b"(2,)", b"(" + b"1," * 65 + b")", "64 dimensions"),
        (b"'<f4'", b"'|O'", "Python objects"),
        (b"'<f4'", b"[('a', '|O')]", "Python objects"),
        (b"'<f4'", b"'<f16'", "long double"),
        (b"'<f4'", b"'<q9'", "type '<q9' is not supported"),
        (b"'<f4'", b"[('a', " * 100, "nested more than"),
        (b"False", b"0", "True or False"),
        (b"'shape'", b"'shapes'", "unknown key 'shapes'"),
        (b"'fortran_order': False, ", b"", "descr, fortran_order and shape"),
        (b"}", b"} x", "only padding"),
    ],
)
def test_bad_headers(tool, tmp_path, old, new, cause):
    header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}".replace(old, new)
    assert cause in tool.refusal(raw_npy(tmp_path / "a", header, bytes(8)))


def test_a_newer_version(tool, tmp_path):
    assert "version 4.0" in tool.refusal(raw_npy(tmp_path / "a", b"{}", version=b"\4\0"))
