"""The examples in the manual and the README."""

import re
import runpy
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from cli.conftest import ROOT


def run_examples(page, **names):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert examples
    for number, example in enumerate(examples, 1):
        exec(compile(example, f"example {number} of {page}", "exec"), names)
    return names


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_manual(torch):
    run_examples("docs/python.md")


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_page_on_tensors():
    run_examples("docs/python-tensors.md")


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_manual_of_streaming(torch):
    run_examples("docs/python-streaming.md")


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_page_on_batches(torch):
    pytest.importorskip("datasets")
    run_examples("docs/python-batches.md")


@pytest.mark.plain_build
def test_the_page_on_checkpoints(python, torch):
    """In an interpreter of its own, as it makes a process group."""
    python(f"""
        import os, sys
        sys.path.append({str(ROOT / "tests")!r})
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
        import test_manual
        test_manual.run_examples("docs/python-checkpoints.md")
    """)


def test_the_manual_of_the_drop_in(python, torch):
    """In an interpreter of its own, as install() lasts."""
    python(f"""
        import sys
        sys.path.append({str(ROOT / "tests")!r})
        import test_manual
        test_manual.run_examples("docs/python-safetensors.md")
    """)


def test_the_readme(torch):
    saved, net = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
    Path("model").mkdir()
    lazytensor.save(saved.state_dict(), "model/model.safetensors")
    np.save("train-0.npy", np.ones((300, 3)))
    batches = []
    names = run_examples("README.md", net=net, train=batches.append)
    assert names["rows"].tolist() == saved.weight[:2].tolist() == net.weight[:2].tolist()
    assert [len(batch) for batch in batches] == [256, 44]
    assert lazytensor.load("run.safetensors")["epoch"] == 1


@pytest.mark.plain_build
def test_the_guide_to_loading(torch):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=50, num_hidden_layers=2, **sizes)
    llama = transformers.LlamaForCausalLM(config).eval()
    llama.save_pretrained("llama")
    names = run_examples("docs/guide-loading.md")
    prompt, stored = torch.tensor([[1, 2, 3]]), llama.state_dict()
    for name in ("model", "small"):
        assert torch.equal(names[name](prompt).logits, llama(prompt).logits)
    for name, weight in stored.items():
        assert torch.equal(names["views"][name], weight)
        assert torch.equal(names["weights"][name], weight.bfloat16())
        assert torch.equal(names["net"].get_parameter(name), weight.bfloat16())
    assert set(names["first_layer"]) == {name for name in stored if ".layers.0." in name}
    assert torch.equal(names["rows"], llama.lm_head.weight[:8])


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_guide_to_training(torch):
    labels = np.arange(320) % 10
    images = np.zeros((320, 28, 28), np.uint8)
    images[np.arange(320), labels] = 255
    for shard in range(2):
        np.save(f"images-{shard}.npy", images[shard::2])
        np.save(f"labels-{shard}.npy", labels[shard::2])
    header = np.array([20240520, 1, 4097] + [0] * 253, "<i4")
    Path("train_1.bin").write_bytes(header.tobytes() + np.arange(4097, dtype="<u2").tobytes())
    torch.manual_seed(0)
    names = run_examples("docs/guide-training.md")
    guesses = names["net"](torch.from_numpy(images).flatten(1) / 255).argmax(1)
    assert guesses.tolist() == labels.tolist()
    assert names["inputs"].shape == (2, 1024)
    assert torch.equal(names["targets"], names["inputs"] + 1)


@pytest.mark.filterwarnings("error::UserWarning")
def test_the_guide_to_checkpoints_resumes_to_the_same_weights(torch, monkeypatch):
    np.save("x.npy", np.random.default_rng(1).standard_normal((300, 8), "f4"))
    np.save("y.npy", np.arange(300) % 4)
    page = "docs/guide-checkpoints.md"
    unbroken = run_examples(page)["net"]
    Path("run.safetensors").unlink()
    save_async, steps = lazytensor.save_async, []

    def crash_after_the_first(state, path):
        steps.append(state["loader"].step)
        if len(steps) == 2:
            raise InterruptedError
        return save_async(state, path)

    monkeypatch.setattr(lazytensor, "save_async", crash_after_the_first)
    with pytest.raises(InterruptedError):
        run_examples(page)
    for _ in ("resumed", "started again after its end"):
        assert torch.equal(run_examples(page)["net"].weight, unbroken.weight)
    assert steps == [25, 50, 50, 75, 100]


def test_links_lead_to_pages_and_headings():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
        for path, anchor in re.findall(r"\]\(([^:#)]*)(?:#([^)]*))?\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_chart_is_that_of_the_figures_and_a_run_redraws_it():
    Path("bench").mkdir()
    Path("docs").mkdir()
    for name in ("bench/chart.py", "bench/headlines.json"):
        shutil.copyfile(ROOT / name, name)
    chart = runpy.run_path("bench/chart.py")
    first, *others = chart["read"]()
    assert chart["draw"]([first, *others]) == (ROOT / "docs/headlines.svg").read_text()

    assert not chart["update"]({"no headline": (1, 2)}, 64)
    assert chart["update"]({first["target"]: (0.5, 21)}, 64)
    assert chart["read"]() == [{**first, "seconds": 0.5, "ratio": 42, "cores": 64}, *others]
    assert {"0.500 s", "42.00x"} <= set(ET.parse("docs/headlines.svg").getroot().itertext())


def test_the_manual_has_every_public_name():
    pages = "python.md", "python-batches.md"
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    assert [name for name in lazytensor.__all__ if not re.search(rf"\b{name}\b", text)] == []
