# SPDX-License-Identifier: MIT
"""The Megatron index as fairseq and GPT-NeoX write it."""

import struct
from pathlib import Path

import lazytensor
import numpy as np
import pytest

FORMS = [
    *(("fairseq", code, dtype) for code, dtype in enumerate(["u1", "i1", "i2", "i4", "i8"], 1)),
    *(("fairseq", code, dtype) for code, dtype in enumerate(["f8", "f8", "u2", "u4", "u8"], 6)),
    *(("neox", code, dtype) for code in (6, 7) for dtype in ("f4", "f8")),
    ("neox", 8, "u2"),
    ("neox", 9, "u4"),
]


def write(form, code, dtype, lengths):
    """Returns the tokens, and where each sequence starts among them."""
    offsets = np.cumsum([0, *lengths], dtype="i8")
    tokens = (np.arange(offsets[-1]) * 70001 % (1 << 32)).astype(dtype)
    index = b"MMIDIDX\0\0" + struct.pack("<QBQ", 1, code, len(lengths))
    tables = np.array(lengths, "i4").tobytes() + (offsets[:-1] * tokens.itemsize).tobytes()
    if form == "neox":
        tables = struct.pack("<Q", 2) + tables + struct.pack("<2q", 0, len(lengths))
    Path("d.idx").write_bytes(index + tables)
    tokens.tofile("d.bin")
    return tokens, offsets


@pytest.mark.parametrize(("form", "code", "dtype"), FORMS)
def test_loads_and_batches(form, code, dtype):
    lengths = [0] * 5000 + [i % 7 for i in range(100)]
    tokens, offsets = write(form, code, dtype, lengths)
    got = lazytensor.load("d")
    assert set(got) == {"tokens", "offsets", "lengths"} | (
        {"documents"} if form == "neox" else set()
    )
    assert got["tokens"].dtype == dtype
    assert np.array_equal(got["tokens"], tokens)
    assert np.array_equal(got["offsets"], offsets)
    assert got["lengths"].tolist() == lengths

    field = lazytensor.Field("d.idx", offsets=lazytensor.Field("d.idx", "offsets"), packed=True)
    batches = list(lazytensor.Loader(lazytensor.Dataset({"x": field}), 1020))
    assert np.array_equal(np.concatenate([batch["x"] for batch in batches]), tokens)
    assert np.concatenate([batch["x_lengths"] for batch in batches]).tolist() == lengths


@pytest.mark.parametrize("lengths", [[], [3]])
def test_the_shortest_indexes(lengths):
    tokens, _ = write("fairseq", 7, "f8", lengths)
    assert lazytensor.load("d.idx")["tokens"].tobytes() == tokens.tobytes()


@pytest.mark.parametrize(
    ("code", "dtype", "lengths", "cause"),
    [
        (8, "u4", [3, 0], "3 tokens in 12 bytes, which does not fit the dtype code"),
        (6, "u2", [0, 3, 1], "sequence 1 has 3 tokens in 6 bytes"),
        (7, "f8", [0, 3], "12 bytes of F32 tokens, but d.bin has 24"),
    ],
)
def test_a_width_that_is_in_doubt_is_refused(code, dtype, lengths, cause):
    write("neox", code, dtype, lengths)
    with pytest.raises(Exception, match=f"d.idx: .*{cause}"):
        lazytensor.open("d.idx")


@pytest.mark.parametrize("form", ["fairseq", "neox"])
@pytest.mark.parametrize("lengths", [[4], [4, 1, 2]])
def test_no_cut_passes_for_the_other_form(form, lengths):
    write(form, 8, "u2", lengths)
    whole = Path("d.idx").read_bytes()
    for size in range(9, len(whole)):
        Path("d.idx").write_bytes(whole[:size])
        with pytest.raises(Exception, match=r"d\.idx: (truncated|corrupt|it describes)"):
            lazytensor.open("d.idx")


def test_the_form_before_mmap_is_named():
    Path("d.idx").write_bytes(b"TNTIDX\0\0" + bytes(64))
    with pytest.raises(Exception, match="--dataset-impl mmap"):
        lazytensor.open("d.idx")
