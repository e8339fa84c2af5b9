import numpy as np
import pytest
from oracle import make_cold, random_array, raw_safetensors, read_safetensors
from safetensors.numpy import save_file

BITS = {
    4: "F4",
    6: "F6_E2M3 F6_E3M2",
    8: "BOOL U8 I8 F8_E5M2 F8_E4M3 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ",
    16: "I16 U16 F16 BF16",
    32: "I32 U32 F32",
    64: "C64 F64 I64 U64",
}
PLAIN = (
    b'{"a":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},'
    b'"b":{"dtype":"I16","shape":[2],"data_offsets":[4,8]}}'
)


def test_every_dtype(each_way, tmp_path):
    header, end = {}, 0
    for bits, names in BITS.items():
        for name in names.split():
            size = 3 * 1004 * bits // 8
            header[name] = {"dtype": name, "shape": [3, 1004], "data_offsets": [end, end + size]}
            end += size
    path = raw_safetensors(tmp_path / "a", header, random_array("u1", (end,)).tobytes())
    expected = read_safetensors(path)
    assert len(expected) == 22
    assert each_way.hashes(make_cold(path)) == expected


def test_odd_names_and_metadata_come_through_exactly(tool, tmp_path):
    names = ["", "a\0b", 'q"\\', "\x1b[31m\n", "größe", "🙂", "dtype", "x" * 5000]
    metadata = {name: name[::-1] for name in names}
    save_file({name: np.arange(i) for i, name in enumerate(names)}, tmp_path / "a", metadata)
    assert tool.hashes(tmp_path / "a") == read_safetensors(tmp_path / "a")
    assert tool.json("ls", tmp_path / "a")["metadata"] == metadata


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b",", b" ,\r\n\t"),
        (b":", b" : "),
        (b'{"a"', b'\n {"__metadata__":null,"a"'),
        (b'"a"', rb'"\u00e9\ud83d\ude42\/\b"'),
        (b'"dtype"', rb'"\u0064type"'),
        (b'"shape"', b'"extra":{"x":[1.5e-3,true,null,"]"]},"shape"'),
        (b'{"dtype":"U8","shape":[4],"data_offsets":[0,4]}', b'["U8",[4],[0,4]]'),
        (b'{"a"', b'{"z":{"data_offsets":[8,8],"shape":[0,3],"dtype":"F32"},"a"'),
    ],
)
def test_all_that_the_reference_accepts(tool, tmp_path, old, new):
    path = raw_safetensors(tmp_path / "a", PLAIN.replace(old, new), b"12345678")
    assert tool.hashes(path) == read_safetensors(path)


@pytest.mark.parametrize(
    ("padding", "trailer"),
    [(bytes(7), b""), (b"", b"more"), (b" " * (0x04034B50 - len(PLAIN)), b"")],
    ids=["NUL padding", "trailing bytes", "a length that spells ZIP's magic"],
)
def test_untidy_files_read_as_clean_ones(tool, tmp_path, padding, trailer):
    clean = raw_safetensors(tmp_path / "clean", PLAIN, b"12345678")
    untidy = raw_safetensors(tmp_path / "a", PLAIN + padding, b"12345678" + trailer)
    assert tool.hashes(untidy) == read_safetensors(clean)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"[4,8]", b"[2,6]", "tensors 'a' and 'b' overlap"),
        (b"[4,8]", b"[5,9]", "a gap of 1 bytes before tensor 'b'"),
        (b"[4,8]", b"[8,4]", "ends before it begins"),
        (b"[4,8]", b"[4,8,9]", "two data offsets"),
        (b"[4,8]", b"[4,18446744073709551624]", "two data offsets"),
        (b"[2]", b"[3]", "tensor 'b': size mismatch: its shape and dtype need 6 bytes"),
        (b"[2]", b"[2.0]", "expected ',' or ']'"),
        (b"[2]", b"[2,]", "a whole number"),
        (b"[2]", b"[4294967296,4294967296]", "overflows"),
        (b"[2]", b"[" + b"1," * 1024 + b"2]", "more than 1024 dimensions"),
        (b'"I16","shape":[2]', b'"F4","shape":[7]', "not a whole number of bytes"),
        (b'[2],"data_offsets":[4,8]', b'[3],"data_offsets":[4,10]', "truncated: the tensors need"),
        (b'"b"', b'"a"', "two tensors are named 'a'"),
        (b'"b"', b'"\xff"', "UTF-8"),
        (b'"b"', rb'"\ud800"', "a valid escape"),
        (b'"shape":[2],', b"", "dtype, shape and data_offsets"),
        (b'"shape":[2],', b'"shape":[2],"shape":[2],', "only once"),
        (b'"shape":[2],', b'"x":' + b"[" * 200, "nested more than"),
        (b'{"a"', b'{"__metadata__":{"step":1},"a"', "__metadata__: corrupt header"),
        (b"]}}", b"]}}x", "only padding"),
        (b"]}}", b"]}", "expected ',' or '}'"),
    ],
)
def test_bad_headers(tool, tmp_path, old, new, cause):
    path = raw_safetensors(tmp_path / "a", PLAIN.replace(old, new), b"12345678")
    assert cause in tool.refusal(path)


def test_an_unknown_dtype_spoils_only_its_tensor(tool, tmp_path):
    clean = raw_safetensors(tmp_path / "clean", PLAIN, b"12345678")
    path = raw_safetensors(tmp_path / "a", PLAIN.replace(b"U8", b"F3_NEW"), b"12345678")
    assert tool.hashes(path, status=1) == {"b": read_safetensors(clean)["b"]}
    assert "tensor 'a': dtype 'F3_NEW' is not supported" in tool.refusal(path)


@pytest.mark.plain_build
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-bert/bert-base-uncased"])
def test_real_models(each_way, name, real_model):
    folder, expected = real_model(name)
    assert len(expected) > 100
    assert each_way.hashes(folder) == expected
    assert each_way.json("load", folder, "--verify", *each_way.options)["loaded"] == len(expected)


@pytest.fixture(scope="module")
def real_model(download):
    known = {}

    def fetch(name):
        if name not in known:
            path = download(name)
            known[name] = path.parent, read_safetensors(path)
        return known[name]

    return fetch
