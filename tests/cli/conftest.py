import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("LT_BUILD", ROOT / "build"))
PROGRAM = BUILD / ".libs" / "tensor-inspect"
FAKE = BUILD / "tests" / "fake-cuda" / ".libs"

# Under nohup or "&" these are ignored, and would be in the programs that tests send them to.
for number, usual in (signal.SIGINT, signal.default_int_handler), (signal.SIGHUP, signal.SIG_DFL):
    signal.signal(number, usual)


class Tool:
    """tensor-inspect as built, with the fake driver in reach."""

    def __init__(self):
        self.options = []
        self.env = {**os.environ, "LD_LIBRARY_PATH": f"{BUILD / '.libs'}:{FAKE}"}
        self.env["TERM"] = "xterm-256color"
        for name in "COLUMNS", "LINES", "NO_COLOR":
            self.env.pop(name, None)

    def run(self, *args, program=PROGRAM, **kwargs):
        kwargs = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.env, **kwargs}
        return subprocess.run([program, *args], text=True, timeout=600, **kwargs)

    def start(self, *args, **kwargs):
        kwargs = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": self.env, **kwargs}
        return subprocess.Popen([PROGRAM, *args], text=True, **kwargs)

    def json(self, *args, status=0):
        done = self.run(*args, "--json")
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout, parse_constant=lambda word: pytest.fail(f"{word} in JSON"))

    def hashes(self, path, *options, status=0):
        answer = self.json("hash", path, *self.options, *options, status=status)
        found = {t["name"]: (t["dtype"], t["shape"], t["xxh3"]) for t in answer["tensors"]}
        assert len(found) == len(answer["tensors"])
        return found

    def refusal(self, path):
        """Why the path is refused, after checking that the message names it."""
        done = self.run("hash", path)
        assert done.returncode == 1, done.stderr
        assert done.stderr.startswith(f"tensor-inspect: {path}")
        return done.stderr.replace(str(path), "")

    def ok(self, *args):
        """The output of a command that succeeds with no warning."""
        done = self.run(*args)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def unchecked(self, path, *options):
        """What verify prints of files that are sound, whether or not they have checksums."""
        done = self.run("verify", path, *options)
        assert all("but has no checksums" in line for line in done.stderr.splitlines())
        assert done.returncode == bool(done.stderr)
        return done.stdout

    def error(self, *args, **kwargs):
        """The messages of a command that fails."""
        done = self.run(*args, **kwargs)
        assert done.returncode == 1, done.stderr
        assert done.stderr.startswith("tensor-inspect: ")
        return done.stderr


@pytest.fixture
def tool():
    return Tool()


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def download():
    def fetch(name):
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(name, "model.safetensors"))
        except OSError as error:
            pytest.skip(f"cannot download {name}: {error}")

    return fetch


@pytest.fixture
def fake_gpu():
    if not (FAKE / "libcuda.so.1").exists():
        pytest.skip("built without CUDA")


@pytest.fixture(params=["--engine=uring", "--engine=threads", "--device=cuda:0"])
def each_way(request, tool):
    """The tool, hashing by each engine and through the fake GPU."""
    if "cuda" in request.param:
        request.getfixturevalue("fake_gpu")
    if "unavailable" in tool.run("hash", request.param, "/").stderr:
        pytest.skip("io_uring is unavailable")
    tool.options = [request.param]
    return tool


@pytest.fixture(params=["--engine=uring", "--engine=threads"])
def engine(request, tool):
    """The option for each engine, for the commands that take no device."""
    if "unavailable" in tool.run("hash", request.param, "/").stderr:
        pytest.skip("io_uring is unavailable")
    return request.param
