"""Whole models by URL: from_pretrained, and convert with the files that go with the weights."""

import json
import subprocess
import sys
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from huggingface_hub import snapshot_download
from safetensors.numpy import save_file
from servers import Hub

REAL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def real_model():
    """Comes by name, as a user's would, before the test's environment is set."""
    try:
        return Path(
            snapshot_download(
                REAL,
                allow_patterns=["*.json", "*.txt", "model.safetensors"],
                ignore_patterns=["*/*"],
            )
        )
    except OSError as error:
        pytest.skip(f"cannot download {REAL}: {error}")


@pytest.fixture
def hub(closing, here, monkeypatch):
    hub = closing(Hub(here / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    with lazytensor.Context():
        yield hub


@pytest.fixture(params=["hf", "s3", "http"])
def publish(request):
    """Takes a local folder, and returns a URL of it."""
    server = request.getfixturevalue({"hf": "hub", "s3": "minio", "http": "web"}[request.param])

    def publish(folder):
        if request.param == "hf":
            server.commit("o/m", Path(folder))
            return "hf://o/m"
        if request.param == "s3":
            return server.put_folder("m", Path(folder))
        (server.root / "m").symlink_to(Path(folder).resolve())
        server.fail(403, target=r"^[^?]*$")
        return f"{server.url}/m/?signature=x"

    return publish


def test_the_config_is_read_only_if_it_is_asked_for(publish, tool):
    Path("m").mkdir()
    save_file({"w": np.ones(3, "f4")}, "m/model.safetensors")
    Path("m/config.json").write_text('{"n_layer": 12, "rope": {"theta": 1e4}}')
    url, wanted = publish("m"), {"config.n_layer": 12, "config.rope.theta": 10000.0}
    assert lazytensor.open(url).metadata == {}
    assert lazytensor.open(url, config=True).metadata == wanted
    assert tool.json("ls", url, "--config")["metadata"] == wanted


@pytest.fixture
def tf(torch):
    return pytest.importorskip("transformers")


def from_pretrained(*args, **kwargs):
    import lazytensor.transformers

    return lazytensor.transformers.from_pretrained(*args, **kwargs)


@pytest.mark.plain_build
def test_a_real_model(real_model, hub, tf, torch, tool):
    hub.commit("o/m", real_model)
    tokens = torch.arange(100, 108)[None]
    with torch.no_grad():
        theirs = tf.AutoModelForCausalLM.from_pretrained(real_model)
        wanted = theirs(tokens).logits
        for budget in None, "150MB":
            ours = from_pretrained(tf.AutoModelForCausalLM, "hf://o/m", budget=budget)
            assert torch.equal(ours(tokens).logits, wanted)
            assert ours.generation_config.to_diff_dict() == theirs.generation_config.to_diff_dict()
    assert hub.resolves(".safetensors") == 1
    tool.ok("convert", "hf://o/m", "out/", "--only", "model.norm.*")
    for name in "config.json", "generation_config.json", "tokenizer.json", "merges.txt":
        assert Path("out", name).read_bytes() == (real_model / name).read_bytes()


def save_tiny(tf, folder, layers):
    config = tf.GPT2Config(n_embd=16, n_layer=layers, n_head=2, vocab_size=20, n_positions=8)
    model = tf.GPT2LMHeadModel(config).eval()
    model.save_pretrained(folder)
    return model


@pytest.mark.plain_build
def test_weights_and_configuration_are_of_one_commit(hub, tf, torch):
    old, new = save_tiny(tf, "old/sub", 1), save_tiny(tf, "new/sub", 2)
    hub.commit("o/m", Path("old"), "v1")
    hub.commit("o/m", Path("old"))
    hub.front.heal()
    hub.front.call(lambda _: hub.commit("o/m", Path("new")) and None, target="/tree/", times=1)
    hub.front.call(hub.answer)
    for url, options, wanted in [
        ("hf://o/m", {"subfolder": "sub"}, old),
        ("hf://o/m/sub/model.safetensors", {}, new),
        ("hf://o/m@v1/sub", {}, old),
    ]:
        model = from_pretrained(tf.AutoModelForCausalLM, url, **options)
        torch.testing.assert_close(model.state_dict(), wanted.state_dict(), rtol=0, atol=0)


@pytest.mark.plain_build
def test_a_models_own_code_runs_only_if_it_is_trusted(publish, tf, here, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(here / "modules"))
    sys.modules.pop("transformers_modules", None)
    monkeypatch.syspath_prepend(here / "modules")
    save_tiny(tf, "m", 1)
    config = json.loads(Path("m/config.json").read_text())
    config["auto_map"] = {"AutoModelForCausalLM": "own.Own"}
    Path("m/config.json").write_text(json.dumps(config))
    Path("m/own.py").write_text("from .base import Base\nclass Own(Base): pass\n")
    Path("m/base.py").write_text("from transformers import GPT2LMHeadModel as Base\n")
    url = publish("m")
    for trusted, name in (False, "GPT2LMHeadModel"), (True, "Own"):
        model = from_pretrained(tf.AutoModelForCausalLM, url, trust_remote_code=trusted)
        assert type(model).__name__ == name


def test_convert_brings_what_it_does_from_a_local_folder(publish, tool):
    Path("m/additional_chat_templates").mkdir(parents=True)
    save_file({"w": np.ones(3, "f4")}, "m/model.safetensors")
    url_names = ["tokenizer.json", "vocab.txt", "spiece.model", "chat_template.jinja", "README.md"]
    listed_names = [
        "source.spm",
        "qwen.tiktoken",
        "video_config.json",
        "own.py",
        "additional_chat_templates/a.jinja",
    ]
    for name in url_names + listed_names:
        Path("m", name).write_text(name)
    Path("m/merges.txt").touch()
    Path("m/config.json").write_text('{"dtype": "float32", "auto_map": {}}')
    url = publish("m")
    done = tool.run("convert", url, "remote/", "--as", "BF16")
    assert done.returncode == 0, done.stderr
    if url.startswith("http"):
        assert "Python files were not copied" in done.stderr
        subprocess.run(
            ["rm", "-r", *listed_names, "additional_chat_templates"], cwd="m", check=True
        )
    tool.ok("convert", "m", "local/", "--as", "BF16")
    subprocess.run(["diff", "-r", "local", "remote"], check=True)
    assert "bfloat16" in Path("remote/config.json").read_text()
