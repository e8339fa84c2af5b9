import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD, FAKE, ROOT
from oracle import describe_array, raw_safetensors
from safetensors.numpy import save_file


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tensors = {
        "layer.10.w": np.zeros((512, 768), "f4"),
        "layer.2.w": np.zeros((3, 4), "f4"),
        "évil\x1b[2J\u202e": np.zeros((), "i8"),
    }
    save_file(tensors, "m.safetensors", {"note\n": "é" * 60})
    return "m.safetensors"


def test_the_listing(tool, model):
    expected = f"""\
m.safetensors: safetensors, 3 tensors, 1.5 MiB
  note\\x0a: {"é" * 50}... (20 more bytes)

layer.2.w          F32  [3, 4]         48 B
layer.10.w         F32  [512, 768]  1.5 MiB
évil\\x1b[2J\\u202e  I64  []              8 B

I64: 1 tensor, 1 element, 8 B
F32: 2 tensors, 393,228 elements, 1.5 MiB
"""
    assert tool.run(model).stdout == tool.run("ls", model).stdout == expected
    digest = describe_array(np.zeros((3, 4), "f4"))[2]
    assert f"\n{digest}  layer.2.w " in tool.run("hash", model).stdout


def test_the_json_listing(tool, model):
    assert tool.run("ls", model, "--json").stdout.isascii()
    answer = tool.json("ls", model)
    assert (answer["format"], answer["unreadable"]) == ("safetensors", [])
    assert {"name": "layer.2.w", "dtype": "F32", "shape": [3, 4], "nbytes": 48} in answer["tensors"]


def test_load_reports_what_it_did(tool, model):
    answer = tool.json("load", model, "--engine", "threads", "--verify", "--keep-cached")
    assert (answer["bytes"], answer["engine"]) == (512 * 768 * 4 + 48 + 8, "threads")
    assert 0 < answer["seconds"] < 600
    assert tool.run("load", model).stdout.startswith("loaded 3 tensors, 1.5 MiB, to cpu in ")


@pytest.mark.parametrize(
    "args",
    [
        [],
        ["hash"],
        ["ls", "a", "b"],
        ["frob", "a"],
        ["a", "--frob"],
        ["ls", "a", "--verify"],
        ["load", "a", "--engine"],
        ["load", "a", "--engine", "fast"],
        ["load", "a", "--device", "gpu"],
        ["ls", "a", "--as", "f16"],
        ["stats", "a", "--device", "cpu"],
        ["stats", "a", "b"],
        ["show"],
        ["show", "a", "b", "[0,", "1]"],
        ["show", "a", "--only", "b"],
        ["convert", "a"],
        ["convert", "a", "b", "--shard-size", "0"],
        ["convert", "a", "b", "--shard-size", "5 parsecs"],
        ["diff", "a", "b", "c"],
        ["diff", "a", "b", "--atol", "-1"],
        ["diff", "a", "b", "--rtol", "nan"],
        ["verify", "a", "--no-verify"],
        ["unpack", "a", "b", "--raw", "U8"],
        ["ls", "a", "--names", "--json"],
        ["show", "a", "--png", "a.safetensors"],
        ["show", "a", "--size", "9x9"],
        ["show", "a", "--heat", "--size", "9x5000"],
        ["show", "a", "--heat", "--all"],
        ["cache"],
        ["cache", "a", "--evict", "--pin"],
        ["cache", "a", "--hold", "1"],
        ["doctor", "a", "b"],
    ],
)
def test_bad_usage(tool, args):
    done = tool.run(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert "--help" in done.stderr


@pytest.mark.parametrize("word", ["-json", "-1,0", "--js", "--onl=a", "--json=1", "-hx", "-xh"])
def test_the_bad_option_is_the_one_named(tool, word):
    done = tool.run("ls", "--flat", "model", word, "--all")
    assert done.returncode == 2
    assert f"no such option: {word}\n" in done.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "the file is empty"),
        (b"abc", "too short"),
        (bytes(5000), "incomplete download"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (b"\x89HDF\r\n\x1a\n" + bytes(99), "HDF5"),
        (b"\x1b[2Jsome other file", "it starts with '\\x1b[2Jsome o'"),
    ],
)
def test_what_is_mistaken_for_a_tensor_file(tool, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a").write_bytes(content)
    assert cause in tool.refusal(tmp_path / "a")


def test_a_failed_write_is_an_error(tool, model):
    with Path("/dev/full").open("w") as full:
        done = tool.run("ls", model, stdout=full)
    assert done.returncode == 1
    assert "cannot write the output" in done.stderr


@pytest.mark.parametrize("command", ["load", "hash"])
@pytest.mark.parametrize("device", ["cuda:0", "pinned"])
@pytest.mark.parametrize("libraries", [f"{BUILD}/.libs", f"{BUILD}/.libs:{FAKE}"])
def test_no_gpu_is_an_error_and_never_a_cpu_run(tool, model, command, device, libraries):
    tool.env |= {"LD_LIBRARY_PATH": libraries, "CUDA_VISIBLE_DEVICES": ""}
    done = tool.run(command, model, "--device", device)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"tensor-inspect: cannot use {device}")
    assert "NVIDIA driver" in done.stderr or "built without CUDA" in done.stderr


@pytest.mark.plain_build
@pytest.mark.parametrize("fortran", [False, True])
def test_hash_needs_little_memory(tool, tmp_path, fortran):
    np.lib.format.open_memmap(tmp_path / "a", "w+", "f4", (9000, 12000), fortran_order=fortran)
    # Not our own child: its peak would start from this process's.
    command = [BUILD / ".libs/tensor-inspect", "hash", tmp_path / "a"]
    done = tool.run("-f", "%M", *command, program="/usr/bin/time")
    assert done.returncode == 0
    assert describe_array(np.zeros(9000 * 12000, "f4"))[2] in done.stdout
    assert int(done.stderr.split()[-1]) < 128 << 10


@pytest.mark.plain_build
def test_many_tensors(tool, tmp_path):
    header = {f"t{i}": ["U8", [1], [i, i + 1]] for i in reversed(range(100_000))}
    path = raw_safetensors(tmp_path / "a", header, bytes(range(250)) * 400)
    assert tool.hashes(path)["t99999"] == describe_array(np.array([249], "u1"))
    assert tool.json("load", path, "--verify")["bytes"] == 100_000


@pytest.mark.plain_build
def test_the_example_builds_against_an_installed_library(tool, model, tmp_path):
    subprocess.run(["make", "-s", "-C", BUILD, "install", f"DESTDIR={tmp_path}"], check=True)
    assert not list(tmp_path.rglob("libcuda*"))
    assert list(tmp_path.rglob("lt_load_next.3"))
    assert list(tmp_path.rglob("share/bash-completion/completions/tensor-inspect"))
    found = next(tmp_path.rglob("lazytensor.pc")).parent
    env = {**os.environ, "PKG_CONFIG_PATH": str(found), "LD_LIBRARY_PATH": str(found.parent)}
    flags = "$(pkg-config --define-prefix --cflags --libs lazytensor)"
    build = f"cc -std=c11 -pedantic -Werror {ROOT}/examples/load-model.c {flags} -o example"
    subprocess.run(build, shell=True, check=True, env=env)

    lines = tool.run(model, program="./example", env=env).stdout.splitlines()
    assert len(lines) == 3
    assert any(line.startswith("layer.2.w: F32, 48 bytes at 0x") for line in lines)
