"""Token files from the appender, against writers that follow nanoGPT, llm.c and Megatron."""

import itertools
import struct
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli import spec
from cli.conftest import Tool
from lazytensor import Appender

FORMATS = ["raw", "llm.c", "megatron"]


def documents(count, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.integers(0, 50257, rng.integers(0, 300)) for _ in range(count)]


def megatron_index(lengths, dtype, starts=None):
    code = {"uint16": 8, "int32": 4, "uint8": 1, "int64": 5}[dtype]
    starts = range(len(lengths) + 1) if starts is None else starts
    positions = np.dtype(dtype).itemsize * np.cumsum([0, *lengths])[:-1]
    head = b"MMIDIDX\0\0" + struct.pack("<QBQQ", 1, code, len(lengths), len(starts))
    arrays = np.array(lengths, "<i4"), positions.astype("<i8"), np.array(starts, "<i8")
    return head + b"".join(array.tobytes() for array in arrays)


def files_of(format, docs, dtype="uint16"):
    tokens = np.concatenate([np.zeros(0, int), *docs]).astype(dtype)
    files = {"t.bin": tokens.tobytes()}
    if format == "llm.c":
        magic = {"uint16": (20240520, 1), "uint32": (20240801, 7)}[dtype]
        files["t.bin"] = struct.pack("<3i1012x", *magic, len(tokens)) + files["t.bin"]
    if format == "megatron":
        files["t.idx"] = megatron_index([len(doc) for doc in docs], dtype)
    return files


def write(files):
    for name, content in files.items():
        Path(name).write_bytes(content)


def present():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.suffix != ".ltsum"}


def tokens_in(format, dtype="uint16"):
    if format == "raw":
        return lazytensor.open_raw("t.bin", dtype)
    return lazytensor.open("t.bin")["tokens"]


def add(docs, *args, **options):
    with Appender("t.bin", *args, **options) as out:
        for doc in docs:
            out.append(doc)


@pytest.mark.parametrize(
    ("format", "dtype"),
    [*((f, "uint16") for f in FORMATS), ("llm.c", "uint32"), ("megatron", "int32")],
)
def test_the_bytes_are_those_of_the_usual_writer(format, dtype):
    docs = documents(90)
    with Appender("t.bin", dtype, format=format) as out:
        assert present() == files_of(format, [], dtype)
        for i, doc in enumerate(docs[:60]):
            out.append([doc, doc.tolist(), doc.astype(dtype)][i % 3])
        with pytest.raises(ValueError, match="does not fit"):
            out.append([1, -(2**40)])
        out.commit()
        assert present() == files_of(format, docs[:60], dtype)
    add(docs[60:], dtype if format == "raw" else None)
    assert present() == files_of(format, docs, dtype)
    assert np.array_equal(tokens_in(format, dtype).load(), np.concatenate(docs))
    Tool().ok("verify", "t.bin", *(["--raw", "U16"] if format == "raw" else []))
    add(docs[:2], dtype, replace=True)
    assert present() == files_of(format, docs[:2], dtype)


@pytest.mark.parametrize("format", FORMATS)
def test_another_programs_file_is_continued(format):
    docs = documents(20)
    write(files_of(format, docs[:15]))
    add(docs[15:], "u16")
    assert present() == files_of(format, docs)


def test_closing_commits_documents_that_are_all_empty():
    add([[1, 2]], "uint16", format="megatron")
    add([[], []])
    assert present()["t.idx"] == megatron_index([2, 0, 0], "uint16")


def test_documents_of_several_sequences_stay_so():
    write({"t.bin": bytes(12), "t.idx": megatron_index([1, 2, 3], "uint16", [0, 2, 3])})
    add([[0] * 4, 0])
    assert present()["t.idx"] == megatron_index([1, 2, 3, 4, 1], "uint16", [0, 2, 3, 4, 5])


@pytest.mark.parametrize("format", FORMATS)
def test_a_killed_job_goes_on_from_its_last_commit(format, python):
    python(f"""
        import lazytensor, numpy as np, os
        out = lazytensor.Appender("t.bin", "uint16", format={format!r})
        out.append([1, 2, 3])
        out.commit()
        out.append(np.zeros(1_000_000, "u2"))
        os._exit(0)
    """)
    assert Path("t.bin").stat().st_size > 2**20
    assert tokens_in(format).load().tolist() == [1, 2, 3]
    with Appender("t.bin", "uint16") as out:
        assert len(out) == 3 and present() == files_of(format, [[1, 2, 3]])
        out.append([4])
    assert present() == files_of(format, [[1, 2, 3], [4]])


@pytest.mark.parametrize("format", FORMATS)
def test_a_reader_keeps_its_tokens_while_more_are_added(format):
    docs, readers = documents(4), []
    with Appender("t.bin", "uint16", format=format) as out:
        for doc in docs:
            out.append(doc)
            out.commit()
            readers.append(tokens_in(format))
        out.append([7])
    for count, reader in enumerate(readers, 1):
        assert np.array_equal(reader.load(), np.concatenate(docs[:count]))


def test_tokens_that_another_program_adds_later_are_kept():
    add([[1, 2, 3]], "uint16")
    with Path("t.bin").open("ab") as stream:
        stream.write(np.uint16(4).tobytes())
    assert tokens_in("raw").load().tolist() == [1, 2, 3, 4]
    add([[5]], "uint16")
    assert np.fromfile("t.bin", "u2").tolist() == [1, 2, 3, 4, 5]


def test_a_raw_file_can_have_rows_of_any_shape():
    for _ in range(2):
        add([np.ones((2, 3)), [2, 2, 2]], "float16", 3)
    assert np.fromfile("t.bin", "f2").reshape(-1, 3)[:, 0].tolist() == [1, 1, 2] * 2


def test_the_index_is_found_after_a_change_of_folder(monkeypatch):
    Path("other").mkdir()
    with Appender("t.bin", "uint16", format="megatron") as out, monkeypatch.context() as patch:
        patch.chdir("other")
        out.append([1, 2])
        out.commit()
    Path("other").rmdir()
    assert present() == files_of("megatron", [[1, 2]])


ONE = [[1, 2, 3]]
LLMC, MEGATRON = files_of("llm.c", ONE)["t.bin"], files_of("megatron", ONE)
MODEL = struct.pack("<Q", 56) + b'{"w":{"dtype":"U8","shape":[2],"data_offsets":[0,2]}}   \1\2'
REFUSALS = [
    *(
        (files_of(has, ONE), {"format": wanted}, f"its format is {has}, and not {wanted}")
        for has, wanted in itertools.permutations(FORMATS, 2)
        if has != "megatron"
    ),
    (MEGATRON, {"format": "raw", "replace": True}, "t.idx makes it a Megatron dataset"),
    (MEGATRON, {"dtype": "int32"}, "whose rows are not I32"),
    (MEGATRON | {"t.bin": bytes(8)}, {}, "describes 6 bytes of U16 tokens, but t.bin has 8"),
    (MEGATRON | {"t.idx": MEGATRON["t.idx"] + b"\0"}, {}, "or has modes"),
    (MEGATRON | {"t.idx": megatron_index([3], "uint16", [0])}, {}, "last document does not end"),
    ({"t.idx": MEGATRON["t.idx"]}, {}, "t.idx is not its index, and would be lost"),
    ({"t.idx": b"notes"}, {"format": "megatron"}, "t.idx is not its index"),
    ({"t.bin": LLMC + LLMC}, {}, "too long"),
    ({"t.bin": LLMC[:-2]}, {}, "truncated"),
    ({"t.bin": bytes(3)}, {}, "not whole rows of 2 bytes"),
    ({"t.bin": bytes(4)}, {"dtype": None}, "no header needs the layout of a row"),
    ({"t.bin": MODEL}, {}, "cannot be added to a file of the format safetensors"),
    ({}, {"format": "llm.c", "dtype": "int32"}, "single U16 or U32 tokens"),
    ({}, {"format": "megatron", "row_shape": 2}, "rows are single U16, I32"),
    ({}, {"row_shape": 0}, "cannot count rows that are empty"),
    ({}, {"format": "npy"}, "needs a name that ends in .npy"),
    ({}, {"format": "gguf"}, "npy, raw, llm.c or megatron, and not 'gguf'"),
    ({}, {"checksums": False}, "needs its checksums"),
]


@pytest.mark.parametrize(("files", "options", "cause"), REFUSALS, ids=[r[2] for r in REFUSALS])
def test_a_refusal_changes_nothing(files, options, cause):
    write(files)
    with pytest.raises(ValueError, match=r"^t\.bin: ") as caught:
        Appender("t.bin", **{"dtype": "uint16"} | options)
    assert cause in str(caught.value)
    assert present() == files and len(list(Path().iterdir())) == len(files)


def killed(format, committed, python):
    """Leaves a file with more uncommitted tokens than an appender keeps in memory."""
    python(f"""
        import os, lazytensor, numpy as np
        out = lazytensor.Appender("t.bin", "uint16", format={format!r})
        if {committed}:
            out.append(np.arange({committed}).astype("u2"))
            out.commit()
        out.append(np.arange({committed}, {committed} + 600_000).astype("u2"))
        os._exit(0)
    """)
    assert Path("t.bin").stat().st_size > 2 * committed + 2**20


@pytest.mark.parametrize("committed", [0, 3, 1_200_000])
@pytest.mark.parametrize("format", FORMATS)
def test_a_file_that_is_rewritten_after_a_kill_is_neither_hidden_nor_cut(format, committed, python):
    killed(format, committed, python)
    # The very tokens that the appender had, as from a second run of the same job.
    docs = np.split(np.arange(committed + 600_000) % 65536, [committed])
    write(files_of(format, docs))
    assert np.array_equal(tokens_in(format).load(), np.concatenate(docs))
    add([[9]], "uint16")
    assert present() == files_of(format, [*docs, [9]])


def test_tokens_that_are_rewritten_without_their_index_are_not_cut(python):
    killed("megatron", 3, python)
    np.arange(9, dtype="u2").tofile("t.bin")
    with pytest.raises(ValueError, match=r"describes 6 bytes of U16 tokens, but t\.bin has 18"):
        Appender("t.bin")
    assert tokens_in("raw").load().tolist() == list(range(9))


@pytest.mark.parametrize("format", FORMATS)
def test_tokens_that_are_added_after_a_killed_appenders_are_refused_and_kept(format, python):
    killed(format, 3, python)
    end = Path("t.bin").stat().st_size
    with Path("t.bin").open("ab") as stream:
        stream.write(bytes(4096))
    before, start = present(), len(files_of(format, [[0, 1, 2]])["t.bin"])
    for call in lambda: tokens_in(format), lambda: Appender("t.bin", "uint16"):
        with pytest.raises(ValueError, match=f"offset {start} up to {end} were never committed"):
            call()
    assert present() == before


def test_the_end_mark_follows_its_specification(python):
    killed("raw", 3, python)
    content = Path("t.bin").read_bytes()
    assert content[-25:] == spec.end_mark(6, len(content) - 25)
    assert Path("t.bin.ltsum").read_bytes() == spec.ltsum(content[:6], growing=2)


def test_a_few_uncommitted_tokens_never_reach_the_file():
    with Appender("t.bin", "uint16") as out:
        out.append([1, 2, 3])
        assert present() == {"t.bin": b""}


@pytest.mark.parametrize("format", ["raw", "megatron"])
def test_a_kill_is_undone_without_checksums_too(format, python):
    killed(format, 3, python)
    with pytest.raises(ValueError, match="not a multiple"):
        np.memmap("t.bin", "u2", "r")
    assert Tool().run("sum", "t.bin").returncode
    Path("t.bin.ltsum").unlink()
    assert tokens_in(format).load().tolist() == [0, 1, 2]
    add([[9]], "uint16")
    assert present() == files_of(format, [[0, 1, 2], [9]])


@pytest.mark.parametrize("committed", [3, 1_200_000])
def test_a_reader_outlasts_the_cut_of_tokens_that_no_index_has(committed, python):
    docs = [np.arange(committed) % 65536]
    with pytest.raises(OSError), Appender("t.bin", "uint16", format="megatron") as out:
        out.append(docs[0])
        out.commit()
        out.append([7] * 50)
        # The commit stops where a kill could: after the tokens, and before their index.
        Path(".t.idx.ltsave").touch()
    Path(".t.idx.ltsave").unlink()
    first, second = tokens_in("megatron"), tokens_in("megatron")
    with Appender("t.bin") as out:
        assert np.array_equal(first.load(), docs[0])
        out.append([8] * 60)
    assert np.array_equal(second.load(), docs[0])
    assert present() == files_of("megatron", [*docs, [8] * 60])


@pytest.mark.parametrize("name", ["t.npy", "t.bin"])
def test_an_error_from_reading_the_file_names_it_once(name):
    Path(name).write_bytes(b"abc")
    with pytest.raises(ValueError, match=f"^{name}: ") as caught:
        Appender(name, "uint16")
    assert str(caught.value).count(name) == 1


@pytest.mark.parametrize("format", FORMATS)
def test_refused_rows_leave_no_trace_in_many_megabytes(format):
    rng, docs = np.random.default_rng(0), []
    with Appender("t.bin", "uint16", format=format) as out:
        for _ in range(40):
            doc = rng.integers(0, 50257, int(2 ** rng.uniform(14, 20.5)))
            if rng.random() < 0.3:
                with pytest.raises(ValueError, match="does not fit"):
                    out.append(np.append(doc, -1))
            else:
                out.append(doc)
                docs.append(doc)
            if rng.random() < 0.15:
                out.commit()
    assert present() == files_of(format, docs)
    assert spec.is_summed("t.bin")
