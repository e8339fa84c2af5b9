import gzip
import re
import struct
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD
from oracle import describe_array

FASHION = Path("/usr/share/datasets/fashion-mnist")
TOKENS = (np.arange(5000) * 7 % 50257).astype("u2")


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_llmc(path, tokens):
    header = np.zeros(256, "i4")
    header[:3] = 20240520, 1, len(tokens)
    Path(path).write_bytes(header.tobytes() + tokens.tobytes())


@pytest.mark.parametrize("order", ["sequential", "shuffle", "blocks"])
def test_an_epoch_of_shards(tool, engine, order):
    for i, rows in enumerate([300, 0, 41]):
        np.savez(f"part-{i}.npz", x=np.ones((rows, 3, 2), "u1"), y=np.ones(rows))
    options = "--batch", "100", "--as", "f32", "--order", order, engine
    answer = tool.json("batches", "part-*.npz", "x", *options)
    counts = {"shards": 3, "samples": 341, "batches": 4, "delivered": 341, "bytes": 341 * 24}
    assert {key: answer[key] for key in counts} == counts
    assert answer["paths"] == [f"part-{i}.npz" for i in range(3)]
    assert answer["cached_bytes"] + answer["cold_bytes"] == 341 * 6
    assert 0 < answer["first_seconds"] <= answer["seconds"]
    assert sum(answer["waited"].values()) <= answer["seconds"]


@pytest.mark.parametrize(
    ("options", "samples", "nbytes"),
    [
        ("--offsets o", 4, 4 * 5 * 2),
        ("--offsets o --window 4 --extra positions --extra labels", 3, 12 * (2 + 8 + 8)),
        ("--end-token 0 --window 4 --extra cu_seqlens", 3, 12 * 2 + 6 * 4),
        ("--offsets o --window 7 --whole --extra mask", 2, 14 * (2 + 8)),
        ("--end-token 0 --window 7 --whole", 2, 14 * 2),
        ("--window 4 --jitter", 2, 8 * 2),
        ("--window 4 --row-offset 2", 2, 8 * 2),
        ("--offsets o --pad-left --extra mask", 4, 4 * 5 * (2 + 8)),
    ],
)
def test_documents(tool, options, samples, nbytes):
    tokens = np.array([1, 1, 0, 2, 2, 2, 0, 3, 3, 3, 3, 0, 0], "u2")
    np.savez("a.npz", t=tokens, o=[0, 3, 7, 12, 13])
    answer = tool.json("batches", "a.npz", "t", *options.split())
    assert (answer["delivered"], answer["bytes"]) == (samples, nbytes)


def test_crops(tool):
    np.save("a.npy", np.zeros((10, 9, 3), "u2"))
    np.save("b.npy", np.zeros((4, 5, 3), "u2"))
    for options, samples in ((), 3 * 2 + 1), (("--crops", "5"), 10):
        answer = tool.json("batches", "?.npy", "--crop", "4,5,0", *options)
        assert (answer["delivered"], answer["bytes"]) == (samples, samples * 4 * 5 * 3 * 2)
    assert "b.npy" in tool.error("batches", "?.npy", "--crop", "5,5,0")
    assert "padding on the left needs offsets" in tool.error("batches", "a.npy", "--pad-left")


def test_windows_of_tokens_for_a_few_steps(tool):
    write_llmc("a.bin", TOKENS)
    write_llmc("b.bin", TOKENS[:1000])
    options = "--window", "65", "--batch", "8", "--steps", "2", "--as", "I64"
    first = tool.run("batches", "*.bin", *options).stdout.splitlines()[0]
    assert first == f"16 of {6000 // 65} samples from 2 shards, 8.1 KiB in 2 batches, to cpu"


def test_one_process_takes_all_of_a_tree(tool, monkeypatch):
    Path("en/2024").mkdir(parents=True)
    for folder in ".", "en", "en/2024":
        np.save(f"{folder}/part.npy", TOKENS)
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert tool.json("batches", "**/*.npy")["delivered"] == 3 * len(TOKENS)


def test_a_mixture_of_two_dtypes(tool):
    np.save("a.npy", TOKENS.astype("u2"))
    np.save("b.npy", TOKENS[:100].astype("i4"))
    sizes = "--window", "10", "--batch", "8", "--steps", "10"
    words = "batches", "a.npy", "--mix", "b.npy", *sizes, "--weights", "3,1"
    answer = tool.json(*words, "--as", "I64")
    assert (answer["taken"], answer["samples"], answer["shards"]) == ([60, 20], 510, 2)
    assert "20 of them from source 1" in tool.run(*words, "--as", "I64").stdout
    assert re.search(r"b\.npy.*I32, but in source 0 as U16", tool.run(*words).stderr)
    assert tool.run(*words[:-1], "1,2,3").returncode == 2


def test_batches_onto_a_gpu(tool, fake_gpu):
    np.save("a.npy", TOKENS)
    assert tool.json("batches", "a.npy", "--device", "cuda")["bytes"] == TOKENS.nbytes


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["*.npy"], r"disagree: b\.npy.* is F64 \[4, 2\], but a\.npy.* is F64 \[4, 3\]"),
        (["*.pt"], r"\*\.pt: no such file, and no file matches"),
        (["c.npz"], r"c\.npz: it holds 2 tensors"),
        (["c.npz", "y"], r"c\.npz: there are no samples"),
        (["a.npy", "--window", "5"], r"window of 5 is longer than the 4 rows.*a\.npy"),
    ],
)
def test_refusals_name_the_files(tool, words, message):
    np.save("a.npy", np.ones((4, 3)))
    np.save("b.npy", np.ones((4, 2)))
    np.savez("c.npz", x=[1], y=[])
    done = tool.run("batches", *words)
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search(message, done.stderr)


@pytest.mark.parametrize(
    "words",
    [
        "batches a b c",
        "batches a --batch 0",
        "batches a --steps 1x",
        "batches a --order random",
        "ls a --batch 3",
        "ls a --raw U17",
        "ls a --raw BYTES",
        "ls a --raw U8[3,-1]",
        "ls a --raw U8[3",
        "ls a --raw U8@-1",
    ],
)
def test_bad_usage(tool, words):
    assert tool.run(*words.split()).returncode == 2


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("u16", TOKENS),
        ("U16@200", TOKENS[100:]),
        ("I32[-1, 5, 2]@40", TOKENS[20:].view("i4").reshape(-1, 5, 2)),
        ("U8[7,3]@1", TOKENS.view("u1")[1:22].reshape(7, 3)),
    ],
)
def test_a_file_with_no_header(tool, layout, expected):
    TOKENS.tofile("a")
    assert tool.hashes("a", "--raw", layout) == {"data": describe_array(expected)}


def test_an_llmc_shard(each_way):
    write_llmc("a.bin", TOKENS)
    assert each_way.hashes("a.bin") == {"tokens": describe_array(TOKENS)}


@pytest.mark.parametrize("path", ["a", "a.bin", "a.idx"])
def test_a_megatron_pair(each_way, path):
    offsets = np.concatenate([[0], np.sort(TOKENS[:1500] % 5000), [5000]]).astype("i8")
    lengths, documents = np.diff(offsets).astype("i4"), np.array([0, 700, 1501])
    header = struct.pack("<9sQBQQ", b"MMIDIDX", 1, 8, len(lengths), len(documents))
    parts = header, lengths.tobytes(), (2 * offsets[:-1]).tobytes(), documents.tobytes()
    Path("a.idx").write_bytes(b"".join(parts))
    TOKENS.tofile("a.bin")
    expected = {"tokens": TOKENS, "offsets": offsets, "lengths": lengths, "documents": documents}
    assert each_way.hashes(path) == {k: describe_array(v) for k, v in expected.items()}


@pytest.mark.plain_build
@pytest.mark.skipif(not FASHION.exists(), reason="dataset-fashion-mnist is not installed")
def test_the_classifier_reaches_its_stated_accuracy(tool):
    for packed in FASHION.glob("*.gz"):
        Path(packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
    done = tool.run(".", program=BUILD / "examples" / ".libs" / "train-classifier")
    assert done.returncode == 0, done.stderr
    assert float(re.findall(r"([\d.]+)% of the test set", done.stdout)[-1]) >= 84


def test_each_file_as_a_sample(tool):
    for i, shape in enumerate([(2, 5), (4, 1), (3, 3)]):
        np.savez(f"s{i}.npz", x=np.ones(shape, "u1"), y=i)
    answer = tool.json("batches", "s*.npz", "x", "--stack", "--as", "f32")
    counts = {"shards": 3, "samples": 3, "batches": 1, "bytes": 3 * 4 * 5 * 4}
    assert {key: answer[key] for key in counts} == counts
    assert answer["paths"] == ["s0.npz", "s1.npz", "s2.npz"]
    assert answer["cached_bytes"] + answer["cold_bytes"] == 10 + 4 + 9
