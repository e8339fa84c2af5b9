"""The names that a saved state ties to stored tensors."""

import json

import numpy as np
import pytest
from oracle import describe_array
from safetensors.numpy import load_file, save_file

pytestmark = pytest.mark.usefixtures("here")

EMBED, OTHER = np.arange(6.0).reshape(2, 3), np.ones((2, 3))


def save_state(path, tensors, ties, version=1):
    state = json.dumps({"version": version, "ties": ties, "root": None})
    save_file(tensors, path, {"lazytensor.state": state})


@pytest.fixture(autouse=True)
def tied(here):
    save_state("m", {"embed": EMBED, "other": OTHER}, {"head": "embed"})


def test_a_tied_name_is_shown_and_batched(tool):
    assert tool.json("show", "m", "head[1]")["values"] == [3, 4, 5]
    assert tool.json("batches", "m", "head")["bytes"] == EMBED.nbytes
    save_state("one", {"embed": EMBED}, {"head": "embed"})
    assert tool.json("show", "one")["name"] == "embed"


@pytest.mark.parametrize("command", ["ls", "hash", "stats", "cache --tensors"])
def test_only_picks_a_tied_name_that_is_otherwise_not_counted(tool, command):
    def names(*options):
        return sorted(t["name"] for t in tool.json(*command.split(), "m", *options)["tensors"])

    assert names() == ["embed", "other"]
    assert names("--only", "h*") == ["head"]


def test_a_tied_name_has_the_stored_values(tool):
    assert tool.hashes("m", "--only", "head") == {"head": describe_array(EMBED)}
    assert tool.json("load", "m", "--only", "head")["bytes"] == EMBED.nbytes


def test_diff_compares_tied_names(tool):
    save_file({"embed": EMBED, "other": OTHER, "head": EMBED.copy()}, "untied")
    tool.ok("diff", "m", "untied")
    save_state("retied", {"embed": EMBED, "other": OTHER}, {"head": "other"})
    found = {t["name"]: t["status"] for t in tool.json("diff", "m", "retied", status=1)["tensors"]}
    assert found == {"embed": "same", "head": "changed", "other": "same"}


def test_a_tied_name_is_converted_alone(tool):
    tool.ok("convert", "m", "head.npy", "--only", "head")
    assert np.array_equal(np.load("head.npy"), EMBED)
    assert tool.json("convert", "m", "all.safetensors")["saved"] == 2
    assert load_file("all.safetensors").keys() == {"embed", "other"}


def test_a_state_that_cannot_be_read_spares_the_stored_tensors(tool):
    save_state("m", {"embed": EMBED}, {"head": "embed"}, version=9)
    assert "m: its state is of version 9" in tool.run("ls", "m").stderr
    assert tool.hashes("m") == {"embed": describe_array(EMBED)}
    assert "without its nesting" in tool.run("convert", "m", "a.npz").stderr
