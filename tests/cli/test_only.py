import numpy as np
import pytest
from oracle import damaged_npz
from safetensors.numpy import save_file

COMMANDS = ["ls", "hash", "load", "stats"]


@pytest.mark.parametrize("command", ["ls", "hash", "stats"])
def test_patterns_pick_tensors(tool, tmp_path, command):
    names = ["h.0.w", "h.0.b", "h.1.w", "h.10.w", "a/b", "nul\0.w"]
    save_file({name: np.ones(2) for name in names}, tmp_path / "a")

    def picked(*patterns):
        answer = tool.json(command, tmp_path / "a", *(f"--only={p}" for p in patterns))
        return sorted(t["name"] for t in answer["tensors"])

    assert picked("h.?.w") == ["h.0.w", "h.1.w"]
    assert picked("*b", "h.0.*") == ["a/b", "h.0.b", "h.0.w"]
    assert picked("n*.w") == ["nul\0.w"]


@pytest.mark.parametrize("command", COMMANDS)
def test_matching_nothing_is_an_error(tool, tmp_path, command):
    path = damaged_npz(tmp_path / "a.npz")
    done = tool.run(command, path, "--only", "good", "--only", "x\x1b*")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr == f"tensor-inspect: {path}: no tensor matches 'x\\x1b*'\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_only_picked_members_can_fail(tool, tmp_path, command):
    path = damaged_npz(tmp_path / "a.npz")
    done = tool.run(command, path, "--only", "g*")
    assert (done.returncode, done.stderr) == (0, "")
    failed = tool.json(command, path, "--only", "p*", status=1)["unreadable"]
    assert [entry["name"] for entry in failed] == ["pickled"]
