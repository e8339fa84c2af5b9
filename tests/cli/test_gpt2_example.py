"""examples/gpt2, with a tiny random model, against numpy."""

import json
import runpy

import numpy as np
import pytest
from conftest import BUILD, ROOT
from safetensors.numpy import save_file

EXAMPLE = BUILD / "examples" / "gpt2" / ".libs" / "gpt2"
WIDTH, HEADS, BLOCKS, VOCABULARY = 32, 4, 10, 200
PROMPT, STEPS = [3, 199, 0, 42, 7], 3


@pytest.fixture
def weights(here):
    shapes = {"wte.weight": (VOCABULARY, WIDTH), "wpe.weight": (16, WIDTH)}
    layers = {"ln_f": (WIDTH,)}
    for n in range(BLOCKS):
        layers |= {
            f"h.{n}.ln_1": (WIDTH,),
            f"h.{n}.attn.c_attn": (WIDTH, 3 * WIDTH),
            f"h.{n}.attn.c_proj": (WIDTH, WIDTH),
            f"h.{n}.ln_2": (WIDTH,),
            f"h.{n}.mlp.c_fc": (WIDTH, 4 * WIDTH),
            f"h.{n}.mlp.c_proj": (4 * WIDTH, WIDTH),
        }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    random = np.random.default_rng(0)
    made = {name: random.normal(0, 0.4, shape).astype("f4") for name, shape in shapes.items()}
    save_file(made, "m.safetensors")
    return made


def reference(weights, tokens):
    def norm(x, name):
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    x = weights["wte.weight"][tokens].astype("f8") + weights["wpe.weight"][: len(tokens)]
    for n in range(BLOCKS):
        parts = np.split(linear(norm(x, f"h.{n}.ln_1"), f"h.{n}.attn.c_attn"), 3, axis=1)
        heads = []
        for q, k, v in zip(*(np.split(part, HEADS, axis=1) for part in parts), strict=True):
            scores = np.tril(np.exp(q @ k.T / np.sqrt(WIDTH / HEADS)))
            heads.append(scores / scores.sum(1, keepdims=True) @ v)
        x = x + linear(np.hstack(heads), f"h.{n}.attn.c_proj")
        y = linear(norm(x, f"h.{n}.ln_2"), f"h.{n}.mlp.c_fc")
        y = y / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (y + 0.044715 * y**3)))
        x = x + linear(y, f"h.{n}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T


def run(tool, device, prompt=PROMPT):
    numbers = map(str, [STEPS, *prompt])
    return tool.run(device, "m.safetensors", str(HEADS), "out.npz", *numbers, program=EXAMPLE)


@pytest.mark.parametrize("device", ["cpu", "cuda:0"])
def test_it_generates_what_numpy_does(tool, weights, device, request):
    if device != "cpu":
        request.getfixturevalue("fake_gpu")
    done = run(tool, device)
    if "built without" in done.stderr:
        pytest.skip(done.stderr)
    assert done.returncode == 0, done.stderr
    tokens = list(PROMPT)
    for _ in range(STEPS):
        tokens.append(reference(weights, tokens)[-1].argmax())
    with np.load("out.npz") as out:
        assert out["tokens"].tolist() == tokens
        np.testing.assert_allclose(out["logits"], reference(weights, tokens), rtol=0, atol=1e-4)

    figures, size = json.loads(done.stdout), sum(w.nbytes for w in weights.values())
    assert figures["budget"] == size // 2
    assert size + STEPS * size // 2 <= figures["loaded"]
    if device != "cpu":
        assert size / 3 < figures["peak"] - figures["idle"] < size


def test_it_says_what_is_wrong_with_its_input(tool, weights):
    done = run(tool, "cpu", [VOCABULARY])
    assert (done.returncode, done.stdout) == (1, "")
    assert str(VOCABULARY) in done.stderr

    del weights["h.4.mlp.c_fc.bias"]
    save_file(weights, "m.safetensors")
    assert "h.4.mlp.c_fc.bias" in run(tool, "cpu").stderr
    assert run(tool, "cpu", []).returncode == 2


@pytest.mark.parametrize(
    ("difference", "peak", "passes"),
    [(1e-3, 111, True), (2e-3, 111, False), (np.nan, 111, False), (0, 112, False), (0, 0, False)],
)
def test_either_figure_can_fail_the_comparison(difference, peak, passes):
    judge = runpy.run_path(ROOT / "examples" / "gpt2" / "compare.py")["judge"]
    figures = {"model": 200, "loaded": 0, "budget": 100, "activations": 10, "staging": 1}
    assert judge(difference, figures | {"idle": 5, "peak": 5 + peak}) == passes
