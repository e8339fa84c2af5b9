"""GGUF files: their headers, their metadata and their parts."""

import json
from pathlib import Path

import ggml
import gguf
import numpy as np
import pytest
from oracle import describe_array, make_cold, tree
from safetensors import safe_open
from spec import zstd_frame
from xxhash import xxh3_64_hexdigest

pytestmark = pytest.mark.usefixtures("here")

EVERY = {name: ggml.blocks(name, 3, 2 * ggml.TYPES[name][1]) for name in ggml.TYPES}
MODEL = {name: EVERY[name] for name in ["F32", "Q4_K", "I8", "Q8_0"]}
METADATA = {
    "u8": ("B", 255), "i8": ("b", -128), "u16": ("H", 65535), "i16": ("h", -2),
    "u32": ("I", 2**32 - 1), "i32": ("i", -(2**31)), "u64": ("Q", 2**64 - 1),
    "i64": ("q", -(2**63)), "f32": ("f", 1e-5), "f64": ("d", 0.1 + 0.2), "bool": ("?", True),
    "text": ("s", 'é"\\\U0001f999'), "empty": ("s", ""),
}  # fmt: skip
METADATA |= {f"{key}s": ("a", (kind, [value] * 3)) for key, (kind, value) in METADATA.items()}
METADATA |= {
    "none": ("a", ("I", [])),
    "nested": ("a", ("a", [("h", [1, -2]), ("s", ["x"]), ("a", [("f", [0.5]), ("s", [])])])),
}


def plain(kind, value):
    return [plain(value[0], item) for item in value[1]] if kind == "a" else value


def stored(tensors):
    return {k: (t.dtype, t.shape, xxh3_64_hexdigest(t.raw.tobytes())) for k, t in tensors.items()}


def saved_metadata(path):
    with safe_open(path, "numpy") as file:
        return file.metadata()


def test_the_types_are_those_of_the_gguf_package():
    theirs = {t.name: (t.value, *sizes) for t, sizes in gguf.GGML_QUANT_SIZES.items()}
    # It gives Q8_1 the F32 scales that ggml's C gave up.
    shared = theirs.keys() & ggml.TYPES.keys() - {"Q8_1"}
    assert len(shared) > 30
    assert {k: theirs[k] for k in shared} == {k: ggml.TYPES[k] for k in shared}


@pytest.mark.parametrize("endian", gguf.GGUFEndian, ids=lambda endian: endian.name)
def test_what_the_gguf_package_writes(tool, endian):
    x = np.random.default_rng(0).normal(size=(2, 3, 64)).astype("f4")
    arrays = {"f32": x, "f16": x[0].astype("f2"), "i32": np.arange(5, dtype="i4")}
    writer = gguf.GGUFWriter("a.gguf", "llama", endianess=endian)
    writer.add_custom_alignment(128)
    writer.add_token_list([f"t{i}" for i in range(20000)])
    writer.add_rope_freq_base(1e4)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    assert tool.hashes("a.gguf") == {name: describe_array(a) for name, a in arrays.items()}
    answer = tool.json("ls", "a.gguf")
    assert answer["format"] == "gguf"
    assert answer["metadata"] == {
        "general.architecture": "llama",
        "general.alignment": 128,
        "tokenizer.ggml.tokens": [f"t{i}" for i in range(20000)],
        "llama.rope.freq_base": 1e4,
    }
    assert "untidy" not in tool.unchecked("a.gguf")


@pytest.mark.parametrize(("version", "alignment"), [(2, None), (3, 1), (3, 24), (3, 65536)])
def test_every_type_is_read_as_stored(each_way, version, alignment):
    tensors = EVERY | {"no rows": ggml.blocks("Q4_K", 0, 256), "4D": ggml.blocks("I16", 2, 3, 4, 5)}
    path = ggml.write("a", tensors, version=version, alignment=alignment)
    assert each_way.hashes(make_cold(path)) == stored(tensors)
    listed = each_way.json("ls", path)["tensors"]
    assert {t["name"]: t["nbytes"] for t in listed} == {k: t.raw.size for k, t in tensors.items()}


def test_a_big_endian_file_has_the_same_tensors(each_way):
    path = ggml.write("a", EVERY, order=">")
    known = {k: t for k, t in EVERY.items() if k in [*ggml.PLAIN, *ggml.DEQUANTISING[">"]]}
    assert each_way.hashes(make_cold(path), status=1) == stored(known)
    assert {t["name"]: t["error"] for t in each_way.json("ls", path)["unreadable"]} == {
        k: f"a: tensor '{k}': {k} is not supported in a "
        + ("big-endian file" if k in ggml.LATTICES else "foreign byte order")
        for k in EVERY.keys() - known
    }


@pytest.mark.parametrize("order", ["<", ">"])
def test_every_type_of_metadata(tool, order):
    expected = {key: plain(*pair) for key, pair in METADATA.items()}
    ggml.write("a", {"x": EVERY["F16"]}, METADATA, order)
    assert json.dumps(tool.json("ls", "a")["metadata"]) == json.dumps(expected)
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in expected.items()}
    lines = tool.ok("ls", "a").splitlines()
    assert {f"  {k}: {v}" for k, v in texts.items() if k != "text"} <= set(lines)
    tool.ok("convert", "a", "b.safetensors")
    assert saved_metadata("b.safetensors") == texts | {"format": "pt"}


def test_awkward_metadata(tool):
    floats = [np.nan, np.inf, -np.inf, -0.0, 3.0, 1e30]
    metadata = {
        "bytes": ("s", b"a\xff\xc3\xa9\xed\xa0\x80\xe2\x82"),
        "tokens": ("a", ("s", [b"\x80", "\0\x1b\x7f\x9b"])),
        "esc\x1b[2J": ("s", "a\0\x1b[2J\n"),
        "floats": ("a", ("f", floats)),
        "long": ("s", b"\x80" * 500),
        "many": ("a", ("i", range(5000))),
    }
    ggml.write("a", {}, metadata)
    expected = {
        "bytes": "a\ufffdé" + "\ufffd" * 5,
        "tokens": ["\ufffd", "\0\x1b\x7f\x9b"],
        "esc\x1b[2J": "a\0\x1b[2J\n",
        "floats": ["nan", "inf", "-inf", *floats[3:]],
        "long": "\ufffd" * 500,
        "many": list(range(5000)),
    }
    assert tool.json("ls", "a")["metadata"] == expected
    text = tool.ok("ls", "a")
    assert text.replace("\n", "").isprintable()
    assert "  bytes: a\\xffé\\xed\\xa0\\x80\\xe2\\x82\n" in text
    assert "  long: \\x80\\x80" in text
    assert '  floats: ["nan", "inf", "-inf", -0.0, 3.0, 1e+30]\n' in text
    assert "  many: [0, 1, 2, " in text and "... (5000 items)\n" in text and len(text) < 1500
    tool.ok("convert", "a", "b.safetensors")
    assert saved_metadata("b.safetensors") == {"format": "pt"} | {
        k: v if isinstance(v, str) else json.dumps(v) for k, v in expected.items()
    }


@pytest.mark.parametrize("number", [4, 31, 38, 43, 2**32 - 1])
@pytest.mark.parametrize("name", ["F32", "Q8_0"])
def test_an_unknown_type_spoils_only_its_tensor(tool, name, number):
    ggml.write("a", MODEL, ids={name: number})
    assert tool.hashes("a", status=1) == stored({k: t for k, t in MODEL.items() if k != name})
    assert tool.refusal("a").count(f"tensor '{name}': ggml type {number} is unknown") == 1


@pytest.mark.parametrize(
    ("infos", "metadata", "reason"),
    [
        ([("x", [16], 0, 0), ("y", [8], 0, 32)], {}, "tensors 'x' and 'y' overlap"),
        ([("x", [16], 0, 0), ("y", [8], 0, 0)], {}, "overlap"),
        ([("x", [8], 0, 0), ("x", [8], 0, 32)], {}, "'x'"),
        ([("x", [8], 0, 4)], {}, "tensor 'x' has an impossible size or offset"),
        ([("x", [2**63], 0, 0)], {}, "tensor 'x' has an impossible size or offset"),
        ([("x", [2**40, 2**40], 0, 0)], {}, "overflows"),
        ([("x", [2, 16], 2, 0)], {}, "[2, 16] are not whole blocks of Q4_0"),
        ([("x", [], 2, 0)], {}, "not whole blocks of Q4_0"),
        ([(b"\xff", [8], 0, 0)], {}, "'\\xff' is not UTF-8"),
        ([], {b"\xff": ("B", 1)}, "'\\xff' is not UTF-8"),
        ([], {"general.alignment": ("I", 0)}, "general.alignment"),
        ([], {"general.alignment": ("s", "32")}, "general.alignment"),
    ],
)
def test_a_bad_header(tool, infos, metadata, reason):
    Path("bad").write_bytes(ggml.header(infos, metadata) + bytes(256))
    assert reason in tool.refusal("bad")


@pytest.mark.parametrize("order", ["<", ">"])
@pytest.mark.parametrize("version", [1, 4])
def test_another_version(tool, order, version):
    ggml.write("bad", MODEL, order=order, version=version)
    assert f"GGUF version {version} is not supported" in tool.refusal("bad")


def test_tensors_may_be_tied_or_out_of_order(tool):
    infos = [("late", [2], 0, 64), ("x", [3], 0, 0), ("tied", [3, 1], 0, 0), ("one", [], 0, 96)]
    start, x = ggml.header(infos), np.arange(25, dtype="f4")
    Path("a").write_bytes(start + bytes(-len(start) % 32) + x.tobytes())
    arrays = {"x": x[:3], "tied": x[:3, None], "late": x[16:18], "one": np.array(x[24])}
    assert tool.hashes("a") == {name: describe_array(array) for name, array in arrays.items()}


def test_a_file_with_no_tensors_needs_no_padding(tool):
    Path("a").write_bytes(ggml.header([], {"k": ("B", 1)}))
    assert tool.hashes("a") == {}
    assert "untidy" not in tool.unchecked("a")


def test_a_cut_file_says_so(tool):
    whole = ggml.write("a", MODEL, METADATA).read_bytes()
    needed = len(whole) - -MODEL["Q8_0"].raw.size % 32
    for size in [*range(4, len(whole) - 32, 41), needed - 1]:
        Path("cut").write_bytes(whole[:size])
        reason = tool.refusal("cut")
        assert "truncated" in reason and f" {size}" in reason
    assert f"a file of {needed} bytes, and it has {needed - 1}" in reason
    Path("cut").write_bytes(whole[:needed])
    assert tool.hashes("cut") == stored(MODEL)


def test_verify_mentions_trailing_bytes(tool):
    whole = ggml.write("a", MODEL).read_bytes()
    assert "untidy" not in tool.unchecked("a")
    Path("a").write_bytes(whole + b"12345")
    assert tool.hashes("a") == stored(MODEL)
    assert "untidy: " in tool.unchecked("a")
    assert "5 trailing bytes" in tool.json("verify", "a", status=1)["files"][0]["remarks"]


def write_part(number, tensors, folder="d", says=None, count=3, total=4):
    Path(folder).mkdir(exist_ok=True)
    metadata = {
        **({"general.name": ("s", "tiny")} if number == 1 else {}),
        "split.no": ("H", (says or number) - 1),
        "split.count": ("H", count),
        "split.tensors.count": ("i", total),
    }
    return ggml.write(f"{folder}/m-{number:05}-of-00003.gguf", tensors, metadata)


@pytest.fixture
def parts(here):
    """The first holds no tensors."""
    names = [[], ["F32", "Q4_K"], ["I8", "Q8_0"]]
    return [write_part(i + 1, {k: MODEL[k] for k in some}) for i, some in enumerate(names)]


def test_a_split_model_opens_by_its_folder_or_any_part(tool, parts, monkeypatch):
    for path in ["d", *parts]:
        assert tool.hashes(path) == stored(MODEL)
        metadata = tool.json("ls", path)["metadata"]
        assert metadata == {"general.name": "tiny", "split.count": 3, "split.tensors.count": 4}
    monkeypatch.chdir("d")
    assert tool.hashes(parts[1].name) == stored(MODEL)


def test_the_parts_that_the_gguf_package_writes(tool):
    arrays = {f"t{i}": np.full((2, 3), i, "f4") for i in range(5)}
    writer = gguf.GGUFWriter("m.gguf", "llama", split_max_tensors=2, small_first_shard=True)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    for path in [".", "m-00003-of-00004.gguf"]:
        assert tool.hashes(path) == {name: describe_array(a) for name, a in arrays.items()}


def test_a_pattern_takes_a_split_model_once(tool, parts):
    ggml.write("d/other.gguf", MODEL)
    for pattern, models in [("d/m-*", 1), ("d/m-0000[23]*", 1), ("d/*.gguf", 2)]:
        answer = tool.json("batches", pattern, "Q4_K")
        assert (answer["shards"], answer["samples"]) == (models, 3 * models)


def test_a_split_model_is_summed_packed_and_converted(tool, parts):
    before = tree("d")
    tool.ok("pack", "d", "packed")
    for path in ["packed", f"packed/{parts[1].name}.ltz"]:
        assert tool.hashes(path) == stored(MODEL)
    tool.ok("unpack", "packed", "back")
    assert tree("back") == before
    tool.ok("sum", parts[1])
    assert [f["checksums"] for f in tool.json("verify", "d")["files"]] == ["ltsum"] * 3
    tool.ok("convert", "d", "a.safetensors", "--as", "f32")
    assert tool.hashes("a.safetensors") == tool.hashes("d", "--as", "f32")
    assert saved_metadata("a.safetensors") == {"general.name": "tiny", "format": "pt"}


def test_a_split_model_of_zst_files(tool, parts):
    for part in parts:
        Path(f"{part}.zst").write_bytes(zstd_frame(part.read_bytes()))
        part.unlink()
    for path in ["d", f"{parts[2]}.zst"]:
        assert tool.hashes(path) == stored(MODEL)


@pytest.mark.parametrize("lost", range(3))
def test_a_missing_part_is_named(tool, parts, lost):
    parts[lost].unlink()
    for path in ["d", parts[lost - 1]]:
        for command in ["ls", "verify"]:
            assert parts[lost].name in tool.error(command, path)


def test_a_renamed_part(tool, parts):
    for name in ["m.gguf", "m-00002-of-00004.gguf"]:
        Path(name).write_bytes(parts[1].read_bytes())
        assert "one of the 3 parts of a split model" in tool.refusal(name)
    Path("m.gguf").unlink()
    Path("alone").mkdir()
    parts[1].rename("alone/m.gguf")
    assert "one of the 3 parts of a split model" in tool.error("ls", "alone")


@pytest.mark.parametrize(
    ("tensors", "options", "reason"),
    [
        (["I8", "Q8_0"], {"says": 2}, "named as part 3 of 3, and says that it is part 2 of 3"),
        (["I8", "Q8_0"], {"count": 4}, "part 3 of 4"),
        (["I8"], {}, "should have 4 tensors, and have 3"),
        (["I8"], {"total": 3}, "different models"),
        (["I8", "Q8_0"], {"total": 9}, "different models"),
        (["I8", "F32"], {}, "different models"),
    ],
)
def test_a_part_of_another_model(tool, parts, tensors, options, reason):
    write_part(3, {k: MODEL[k] for k in tensors}, **options)
    for path in ["d", parts[0]]:
        assert reason in tool.error("ls", path)


@pytest.mark.parametrize("number", [1, 3])
def test_a_whole_model_in_place_of_a_part(tool, parts, number):
    whole = ggml.write(parts[number - 1], {"a": MODEL["I8"], "b": MODEL["I8"]})
    for path in ["d", parts[1]]:
        assert f"{whole}: it is named as part {number} of 3, and is no" in tool.error("ls", path)


def test_a_cut_part_is_named(tool, parts):
    parts[2].write_bytes(parts[2].read_bytes()[:-100])
    for path in ["d", parts[0]]:
        assert f"{parts[2]}: truncated" in tool.error("ls", path)


def test_a_model_split_into_one_part(tool):
    one = {"split.no": ("H", 0), "split.count": ("H", 1), "split.tensors.count": ("i", 4)}
    ggml.write("m.gguf", MODEL, one)
    assert tool.hashes("m.gguf") == stored(MODEL)
