"""A model's config.json as metadata, with Python's json as the oracle."""

import json
import math
import pickle
import random
import zipfile
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.conftest import Tool
from safetensors.numpy import save_file


@pytest.fixture(autouse=True)
def model(in_own_folder):
    Path("m").mkdir()
    save_file({"w": np.ones(3, "f4")}, "m/model.safetensors", {"format": "pt"})


def read(text, path="m/model.safetensors"):
    Path("m/config.json").write_bytes(text.encode())
    metadata = lazytensor.open(path, config=True).metadata
    assert metadata.pop("format") == "pt"
    return metadata


def flat(value, name="config"):
    if not isinstance(value, dict):
        return {name: value}
    return {k: v for key, child in value.items() for k, v in flat(child, f"{name}.{key}").items()}


def random_value(rng, depth, objects=True):
    kind = rng.randrange(5 if depth == 3 else 6 + objects) if depth else 6
    if kind == 5:
        return [random_value(rng, depth + 1, False) for _ in range(rng.randrange(4))]
    if kind == 6:
        return {f'é"{n}': random_value(rng, depth + 1) for n in range(rng.randrange(9))}
    return [
        rng.choice([None, True, False]),
        rng.choice([0, -(2**63), 2**63 - 1, rng.randrange(-999, 99999)]),
        rng.choice([math.inf, -math.inf, math.nan, -0.0, 1e4, 1e-05]),
        rng.gauss() * 10.0 ** rng.randrange(-300, 300),
        "".join(rng.choices('a"\\\n\0{[,é😀', k=rng.randrange(12))),
    ][kind]


def test_values_are_those_that_python_reads():
    rng = random.Random(0)
    for _ in range(200):
        config = random_value(rng, 0)
        text = json.dumps(config, indent=rng.choice([None, 2]), ensure_ascii=rng.random() < 0.5)
        assert repr(read(text)) == repr(flat(config)), text


def test_what_has_no_type_of_its_own():
    got = read('\ufeff{"a": 1, "n": 1000000000000000000000, "x": [{"k": "\\n"}], "a": 2}\r\n', "m")
    assert got == {"config.a": 2, "config.n": 1e21, "config.x": ['{"k": "\\n"}']}


def test_only_an_open_that_asks_reads_it():
    Path("m/config.json").write_text("{")
    assert lazytensor.open("m").metadata == Tool().json("m")["metadata"] == {"format": "pt"}
    Path("m/config.json").write_text('{"n_layer": 12}')
    wanted = {"format": "pt", "config.n_layer": 12}
    assert Tool().json("ls", "m", "--config")["metadata"] == wanted
    assert "  config.n_layer: 12\n" in Tool().run("m", "--config").stdout
    file = lazytensor.open("m", config=True)
    assert file.metadata == pickle.loads(pickle.dumps(file)).metadata == wanted


def test_the_config_that_names_the_weights_is_the_one():
    Path("m/weights").mkdir()
    Path("m/model.safetensors").rename("m/weights/w.safetensors")
    Path("m/weights/config.json").write_text('{"other": 1}')
    config = {"transformers_weights": "weights/w.safetensors"}
    assert read(json.dumps(config), "m") == flat(config)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "expected '{' at byte 0"),
        ("[1]", "expected '{' at byte 0"),
        ('{"a": 1', "expected ',' or '}' at byte 7"),
        ('{"a": 1,}', "expected a string at byte 8"),
        ('{"a": 0x10}', "expected ',' or '}' at byte 7"),
        ('{"a": 1} {}', "expected the end at byte 9"),
        ('{"a": 1}\0', "expected the end at byte 8"),
        ('{"a":' * 200, "nested more than 128 deep"),
        ('{"a":' + "[" * 200, "nested more than 128 deep"),
        (json.dumps({"k" * 2**20: dict.fromkeys(range(100))}), "limit of 64 MiB"),
        (" " * 2**24 + "{}", "limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_config_is_refused_with_the_cause(text, cause):
    with pytest.raises(ValueError, match=r"m/config\.json: ") as caught:
        read(text)
    assert cause in str(caught.value)


def test_a_model_that_has_none_is_refused():
    with pytest.raises(FileNotFoundError, match=r"m/config\.json"):
        lazytensor.open("m", config=True)
    Path("config.json").write_text('{"of another model": 1}')
    with zipfile.ZipFile("m.zip", "w") as archive:
        archive.write("m/model.safetensors")
        archive.writestr("m/config.json", "{}")
    with pytest.raises(ValueError, match="unzip it first"):
        lazytensor.open("m.zip", config=True)
