"""What holds for every command: progress, signals, colour, width, and text from a file."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import PROGRAM, ROOT
from safetensors.numpy import save_file
from terminal import COLOUR, Terminal, screen

pytestmark = pytest.mark.usefixtures("here")

COMMANDS = "ls show stats diff hash convert merge pack unpack sum verify load batches cache doctor"


def endless(path="big.npy"):
    """A sparse file that takes minutes to read."""
    np.lib.format.open_memmap(path, "w+", "f4", (1 << 18, 1 << 20))


def endless_zst(path):
    """2 GiB of zeros, as a frame of blocks that each repeat a byte."""
    block = (128 << 13 | 2).to_bytes(3, "little") + b"\0"
    last = (128 << 13 | 3).to_bytes(3, "little") + b"\0"
    Path(path).write_bytes(b"\x28\xb5\x2f\xfd\x80\x38\0\0\0\x80" + block * 16383 + last)


def names():
    return sorted(str(path) for path in Path().rglob("*"))


def test_long_work_shows_its_progress_and_wipes_it(tool):
    endless()
    jobs = {
        "hashing": ["hash"],
        "reading": ["stats"],
        "comparing": ["diff", "big.npy"],
        "verifying": ["verify"],
    }
    # They start together, as each shows nothing at first.
    terminals = {verb: Terminal(tool, *args, "big.npy", columns=60) for verb, args in jobs.items()}
    try:
        for verb, terminal in terminals.items():
            line = terminal.read(until=b"\x1b[K").split("\x1b")[0]
            terminal.process.send_signal(signal.SIGINT)
            pattern = rf"\r{verb} +\d+% of 1\.0 TiB, +[\d.]+ [MG]B/s, [-\d:]+ left"
            assert re.match(pattern, line) and len(line) <= 60
            assert terminal.read().endswith("\r\x1b[K")
            assert terminal.process.wait() == -signal.SIGINT
    finally:
        for terminal in terminals.values():
            terminal.__exit__()


def test_there_is_no_progress_in_a_pipe(tool):
    endless()
    with Terminal(tool, "hash", "big.npy", stderr=subprocess.PIPE) as piped:
        with Terminal(tool, "hash", "big.npy") as later:
            later.read(until=b"\x1b[K\r")
        piped.process.terminate()
        assert (piped.read(), piped.process.stderr.read()) == ("", "")


@pytest.mark.parametrize(
    ("number", "args"),
    [
        (signal.SIGINT, "convert big.npy old.npy.ltz"),
        (signal.SIGTERM, "convert big.npy new.npz --deflate --as F16"),
        (signal.SIGINT, "pack big.npy old.npy.ltz"),
        (signal.SIGHUP, "pack d new"),
        (signal.SIGTERM, "unpack zeros.zst old.npy.ltz.bin"),
        (signal.SIGINT, "sum big.npy"),
        (signal.SIGTERM, "sum d"),
    ],
)
def test_a_signal_leaves_no_partial_output(tool, number, args):
    endless()
    endless_zst("zeros.zst")
    Path("d").mkdir()
    endless("d/big.npy")
    Path("old.npy.ltz").write_text("old")
    before = names()
    with tool.start(*args.split()) as process:
        try:
            while names() == before and process.poll() is None:
                time.sleep(0.002)
            process.send_signal(number)
            assert process.wait(30) == -number, process.stderr.read()
        finally:
            process.kill()
    assert (names(), Path("old.npy.ltz").read_text()) == (before, "old")


def test_a_signal_leaves_no_partial_png(tool):
    np.save("a.npy", np.eye(2))
    with tool.start("show", "a.npy", "--png", "a.png", "--size", "4096x4096") as process:
        while names() == ["a.npy"] and process.poll() is None:
            pass
        process.send_signal(signal.SIGINT)
    # On a busy machine the signal can come too late, and the picture is then whole.
    assert names() == ["a.npy"] or Path("a.png").read_bytes().endswith(b"IEND\xaeB`\x82")
    assert set(names()) <= {"a.npy", "a.png"}


@pytest.mark.parametrize("args", ["a.npy", "show a.npy --all", "stats a.npy --json", "--help"])
def test_a_closed_pipe_is_a_quiet_end(tool, args):
    np.save("a.npy", np.arange(100_000))
    reader, writer = os.pipe()
    os.close(reader)
    done = tool.run(*args.split(), stdout=writer, restore_signals=False)  # Python ignores SIGPIPE
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")


EVIL = "e\x1b[2J\x07\r\x9b\u202e\"'\\$(touch hit)"


def every_command(path, other, name):
    return [
        ["ls", path],
        ["ls", path, "--flat"],
        ["hash", path],
        ["stats", path],
        ["show", path, name],
        ["show", path, name, "--heat"],
        ["show", path, name, "--png", f"{path}.png"],
        ["diff", path, other],
        ["load", path],
        ["cache", path],
        ["cache", path, "--tensors"],
        ["doctor", path],
    ]


def test_odd_names_stay_text_in_every_command(tool):
    path = os.fsdecode(EVIL.encode() + b"\xff")
    values = np.array([[np.nan, np.inf], [1, 0]])
    save_file({f"{EVIL}.{i}.{EVIL}{c}": values for i in range(3) for c in "abc"}, "m", {EVIL: EVIL})
    Path("m").rename(path)
    np.savez("other.npz", **{EVIL: np.array([{}]), f"{EVIL}.0.{EVIL}a": -values.T})
    name = f"{EVIL}.1.{EVIL}b"
    for args in [
        *every_command(path, "other.npz", name),
        ["batches", "e*\udcff", name],
        ["convert", path, f"{path}.npz"],
        ["pack", path, f"{path}.ltz"],
        ["unpack", f"{path}.ltz", f"{path}.out"],
        ["sum", path],
        ["verify", "."],
        ["verify", f"{path}.gone"],
    ]:
        text = COLOUR.sub("", screen(tool, *args))
        assert text and text.replace("\n", "").isprintable(), args
        done = tool.run(*(arg for arg in args if arg != "--flat"), "--json")
        assert done.stdout.isascii()
        assert json.loads(done.stdout, parse_constant=pytest.fail), args
    assert tool.ok("ls", path, "--names").replace("\n", "").isprintable()


@pytest.mark.parametrize("columns", [80, 160])
def test_no_line_wraps(tool, columns):
    path = Path("models--org--name/snapshots", "0" * 40, "model.safetensors")
    path.parent.mkdir(parents=True)
    values = np.random.default_rng(0).normal(0, 1e-4, (40, 200)).astype("f4")
    tensors = {
        f"bert.encoder.layer.{i}.attention.{part}": values * i
        for i in (0, 1, 10)
        for part in ("output.LayerNorm.weight", "output.dense.bias", "self.query.weight")
    }
    save_file({name: t.astype("f2") for name, t in tensors.items()} | {"new": values}, "other")
    name = "bert.encoder.layer.10.attention.output.LayerNorm.weight"
    tensors[name][3, 5:7] = np.nan, np.inf
    save_file(tensors, path, {"note": "word " * 99})
    for args in every_command(path, "other", name):
        lines = COLOUR.sub("", screen(tool, *args, columns=columns)).splitlines()
        assert max(map(len, lines)) <= columns, "\n".join(lines)


def test_a_long_name_is_split_and_not_cut(tool):
    stem = "model.language_model.layers"
    parts = ["1.self_attn.k_proj.weight", "1.self_attn.v_proj.weight", "2.self_attn.k_proj.weight"]
    save_file({f"{stem}.{part}": np.ones(1, "f4") for part in parts} | {"z": np.ones(1, "f4")}, "m")
    tool.env["COLUMNS"] = "40"
    expected = """\
model.language_model.layers.1.
  self_attn.k_proj.weight       F32  [1]
  self_attn.v_proj.weight       F32  [1]
model.language_model.layers.2.
  self_attn.k_proj.weight       F32  [1]
z                               F32  [1]"""
    assert tool.ok("ls", "m", "--flat").split("\n\n")[1] == expected


@pytest.mark.parametrize("command", ["stats", "show --heat", "diff b.npy", "cache"])
def test_colour_is_only_for_a_terminal_that_wants_it(tool, command):
    np.save("a.npy", [np.nan, 1])
    np.save("b.npy", [0, 1.0])
    args = [*command.split(), "a.npy"]
    assert "\x1b" not in tool.run(*args).stdout
    for env, coloured in (
        ({"NO_COLOR": ""}, True),
        ({"NO_COLOR": "1"}, False),
        ({"TERM": "dumb"}, False),
    ):
        assert ("\x1b[" in screen(tool, *args, env=tool.env | env)) == coloured


@pytest.mark.parametrize("command", ["", *COMMANDS.split()])
def test_help_has_examples_that_parse(tool, command):
    text = tool.ok(*command.split(), "--help")
    assert text.startswith(f"Usage: tensor-inspect {command}")
    assert max(map(len, text.splitlines())) <= 80
    examples = re.findall(r"^  tensor-inspect ([^|\n]*)", text, re.MULTILINE)
    assert examples and all(example.startswith(command) for example in examples)
    for example in examples:
        assert tool.run(*shlex.split(example)).returncode in (0, 1), example


def test_the_version(tool):
    version = re.search(r"AC_INIT\(.*, \[(.*)\]", (ROOT / "configure.ac").read_text())[1]
    assert tool.ok("--version") == f"tensor-inspect {version}\n"


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ([""], COMMANDS.split()),
        (["s"], ["show", "stats", "sum"]),
        (["--ver"], ["--verify", "--version"]),
        (["cache", "m", "--p"], ["--pin", "--prefetch"]),
        (["ls", "--p"], []),
        (["load", "--engine", "=", ""], ["auto", "uring", "threads"]),
        (["load", "--device", "cuda", ":", "0", "--as", "bf"], ["BF16"]),
        (["show", "--as", "F16", "m", "h."], ["h.0", "h.1"]),
        (["m", "--only", "'h"], ["h.0", "h.1"]),
        (["show", "m", "x"], [r"x\ \$\(touch\ hit\)"]),
        (["show", "m", "h.0", ""], []),
    ],
)
def test_completion(tool, words, offered):
    save_file(dict.fromkeys(["h.0", "h.1", "x $(touch hit)"], np.ones(1)), "m")
    script = f"""source {ROOT}/tools/completion/tensor-inspect
        COMP_WORDS=("$0" "$@") COMP_CWORD=$#
        $(complete -p tensor-inspect | cut -d' ' -f3) "$0"
        for word in "${{COMPREPLY[@]}}"; do echo "$word"; done"""
    done = tool.run("-c", script, PROGRAM, *words, program="bash")
    assert (done.stdout.splitlines(), done.stderr, names()) == (offered, "", ["m"])


@pytest.mark.parametrize("option", ["--as", "--device", "--engine", "--order"])
def test_the_tool_takes_each_argument_that_is_offered(tool, option):
    """Only these are listed in the script. It learns of commands and options from --help."""
    script = f"""source {ROOT}/tools/completion/tensor-inspect
        COMP_WORDS=("$0" batches {option} "") COMP_CWORD=3
        _tensor_inspect "$0"
        echo "${{COMPREPLY[@]}}\""""
    offered = tool.run("-c", script, PROGRAM, program="bash").stdout.split()
    assert offered and all(tool.ok(option, word, "--version") for word in offered)
    if choices := re.search(r"the \w+ is (.*), not", tool.run(option, "?").stderr):
        assert offered == re.split(", | or ", choices[1])


@pytest.mark.parametrize("command", ["show m", "ls m --only"])
def test_the_tool_takes_each_name_that_is_offered(tool, command):
    save_file(dict.fromkeys(["x[0]", "x0", "x*?", "x\nx", "x 'y'"], np.ones(1)), "m")
    script = f"""source {ROOT}/tools/completion/tensor-inspect
        COMP_WORDS=("$0" {command} x) COMP_CWORD={len(command.split()) + 1}
        _tensor_inspect "$0"
        for word in "${{COMPREPLY[@]}}"; do
            eval '"$0"' {command} "$word" --json | paste -s
        done"""
    answers = map(json.loads, tool.run("-c", script, PROGRAM, program="bash").stdout.splitlines())
    found = [t["name"] for answer in answers for t in answer.get("tensors", [answer])]
    assert sorted(found) == ["x 'y'", "x*?", "x0", "x[0]"]
