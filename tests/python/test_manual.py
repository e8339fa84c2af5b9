"""The examples in the manual and the README."""

import re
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


@pytest.mark.plain_build
def test_the_readme(torch):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=50, num_hidden_layers=2, **sizes)
    llama = transformers.LlamaForCausalLM(config).eval()
    llama.save_pretrained("llama")
    saved, net = torch.nn.Linear(3, 3), torch.nn.Linear(3, 3)
    Path("model").mkdir()
    lazytensor.save(saved.state_dict(), "model/model.safetensors")
    np.save("train-0.npy", np.ones((300, 3)))
    batches = []
    names = run_examples("README.md", net=net, train=batches.append)
    assert names["rows"].tolist() == saved.weight[:2].tolist() == net.weight[:2].tolist()
    assert [len(batch) for batch in batches] == [256, 44]
    assert lazytensor.load("run.safetensors")["epoch"] == 1
    assert torch.equal(names["views"]["weight"], saved.weight)
    prompt = torch.tensor([[1, 2, 3]])
    for name in ("model", "small"):
        assert torch.equal(names[name](prompt).logits, llama(prompt).logits)


def test_the_manual_has_every_public_name():
    pages = "python.md", "python-batches.md"
    text = "".join((ROOT / "docs" / page).read_text() for page in pages)
    assert [name for name in lazytensor.__all__ if not re.search(rf"\b{name}\b", text)] == []
