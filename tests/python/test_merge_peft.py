"""tensor-inspect merge on what PEFT, transformers and PyTorch have saved."""

import copy
import json
import sys
from pathlib import Path

import lazytensor
import pytest
from cli.conftest import Tool

pytestmark = [pytest.mark.plain_build, pytest.mark.filterwarnings("ignore")]

TOOL = Tool()
SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture
def peft(torch, monkeypatch):
    """PEFT asks gptqmodel about each layer if that is installed, which then needs optimum."""
    monkeypatch.setitem(sys.modules, "gptqmodel", None)
    torch.manual_seed(0)
    return pytest.importorskip("peft")


def llama(tied=False, head="ForCausalLM"):
    import transformers

    config = transformers.LlamaConfig(intermediate_size=24, tie_word_embeddings=tied, **SIZES)
    return getattr(transformers, f"Llama{head}")(config).eval()


def gpt2(tied=True):
    import transformers

    config = transformers.GPT2Config(n_positions=12, tie_word_embeddings=tied, **SIZES)
    return transformers.GPT2LMHeadModel(config).eval()


def train(peft, model, folder="adapter", **options):
    """Moves all that can be trained, and saves the adapter."""
    import torch

    model = peft.get_peft_model(model, peft.LoraConfig(**{"r": 2, "lora_alpha": 3, **options}))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter) * parameter.requires_grad
    model.save_pretrained(folder)
    return model.eval()


def logits(model):
    import torch

    with torch.no_grad():
        return model(torch.arange(0, 50, 5)[None]).logits


def check(kind, want, *options, **loading):
    import torch

    TOOL.ok("merge", "base", "adapter", "out/", *options)
    merged, report = kind.from_pretrained("out", output_loading_info=True, **loading)
    assert not report["missing_keys"]
    torch.testing.assert_close(logits(merged), want, atol=2e-5, rtol=1e-4)
    return json.loads(Path("out/config.json").read_text())


PATTERNS = {"rank_pattern": {"q_proj": 4, r"^model\.layers\.1\..*": 1}}
PATTERNS["alpha_pattern"] = {"layers.0.mlp.up_proj": 7, r"\d\.self_attn\.[kv]_proj": 0.5}
CONV1D = ["c_attn", "c_proj", "c_fc"]


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (llama, {"target_modules": "all-linear", "use_rslora": True, **PATTERNS}),
        (llama, {"target_modules": ["embed_tokens", "lm_head", "o_proj"]}),
        (llama, {"target_modules": ["embed_tokens", "q_proj", "up_proj"], "use_dora": True}),
        (llama, {"modules_to_save": ["lm_head", "norm"], "init_lora_weights": "orthogonal"}),
        (gpt2, {"target_modules": CONV1D, "bias": "all", "modules_to_save": ["ln_f"]}),
        (gpt2, {"target_modules": ["attn.c_proj", "wpe"], "bias": "lora_only"}),
        (gpt2, {"target_modules": CONV1D, "lora_bias": True, "bias": "lora_only"}),
        (gpt2, {"target_modules": CONV1D, "use_dora": True}),
        (lambda: gpt2(False), {"target_modules": [*CONV1D, "lm_head"]}),
    ],
)
def test_the_logits_are_those_of_merge_and_unload(peft, make, options):
    base = make()
    base.save_pretrained("base")
    before = logits(base)
    want = logits(train(peft, base, **options).merge_and_unload())
    assert (want - before).abs().max() > 0.01
    check(type(base), want)


def test_bf16_weights_are_those_of_merge_and_unload(peft, torch):
    base = llama().bfloat16()
    base.save_pretrained("base", max_shard_size=4000)
    want = train(peft, base, target_modules="all-linear").merge_and_unload().state_dict()
    TOOL.ok("merge", "base", "adapter", "out/")
    got = lazytensor.load("out", "torch")
    torch.testing.assert_close(got, dict(want), atol=0, rtol=2**-7)
    assert sum(int((got[name] != want[name]).sum()) for name in want) < 5


def save_base(model, form):
    import torch

    model.save_pretrained("base")
    if form == "pickle":
        Path("base/model.safetensors").unlink()
        torch.save(model.state_dict(), "base/pytorch_model.bin")
    elif form == "state":
        lazytensor.save(model, "base")


BOTH = ["embed_tokens", "lm_head"]


@pytest.mark.parametrize("form", ["hub", "pickle", "state"])
@pytest.mark.parametrize(
    ("options", "tied"),
    [
        ({}, True),
        ({"modules_to_save": ["lm_head"]}, False),
        ({"modules_to_save": ["embed_tokens"]}, False),
        ({"modules_to_save": BOTH}, False),
        ({"modules_to_save": ["embed_tokens"], "ensure_weight_tying": True}, True),
        ({"modules_to_save": ["embed_tokens"], "target_modules": ["lm_head"]}, False),
    ],
)
def test_saved_embeddings_end_a_tie_as_in_peft(peft, form, options, tied):
    save_base(base := llama(tied=True), form)
    want = logits(train(peft, base, **copy.deepcopy(options)).merge_and_unload())
    assert check(type(base), want)["tie_word_embeddings"] == tied


@pytest.mark.parametrize("form", ["hub", "pickle", "state"])
@pytest.mark.parametrize("targets", [BOTH[:1], BOTH[1:], BOTH])
def test_a_lora_of_tied_embeddings_needs_them_untied(peft, form, targets):
    save_base(base := llama(tied=True), form)
    trained = train(peft, base, target_modules=targets, ensure_weight_tying=targets == BOTH)
    want = logits(trained)
    assert (logits(trained.merge_and_unload()) - want).abs().max() > 0.01
    assert "With --untie" in TOOL.error("merge", "base", "adapter", "out/")
    assert not check(type(base), want, "--untie")["tie_word_embeddings"]


@pytest.mark.parametrize("tied", [False, True])
def test_added_tokens_come_along(peft, tied):
    base = llama(tied)
    base.save_pretrained("base")
    base.resize_token_embeddings(53, mean_resizing=False)
    trained = train(peft, base)
    trained.save_pretrained("adapter", save_embedding_layers=True)
    for folder in "base", "adapter":
        Path(folder, "tokenizer.json").write_text(folder)
    config = check(type(base), logits(trained.merge_and_unload()))
    assert (config["vocab_size"], config["tie_word_embeddings"]) == (53, tied)
    assert Path("out/tokenizer.json").read_text() == "adapter"
    assert not Path("out/adapter_config.json").exists()


def test_a_new_classifier_comes_along(peft):
    llama(tied=True).save_pretrained("base")
    kind = type(llama(head="ForSequenceClassification"))
    model = kind.from_pretrained("base", num_labels=3)
    trained = train(peft, model, task_type="SEQ_CLS", target_modules=["q_proj", "embed_tokens"])
    check(kind, logits(trained.merge_and_unload()), num_labels=3)


@pytest.mark.parametrize("options", [{}, {"modules_to_save": ["lm_head"]}])
def test_a_base_without_the_prefix_of_its_class(peft, options):
    base = gpt2()
    base.transformer.save_pretrained("base")
    check(type(base), logits(train(peft, base, **options).merge_and_unload()))


def test_an_adapter_without_that_prefix(peft):
    base = llama()
    base.save_pretrained("base")
    train(peft, base.model, target_modules=["q_proj"]).merge_and_unload()
    check(type(base), logits(base))


def test_a_model_of_images_and_text_that_transformers_renames(peft):
    import transformers

    vision = transformers.CLIPVisionConfig(intermediate_size=8, image_size=32, **SIZES)
    config = transformers.LlavaConfig(
        vision_config=vision, text_config=llama().config, image_token_index=49
    )
    base = transformers.LlavaForConditionalGeneration(config).eval()
    base.save_pretrained("base")
    trained = train(peft, base, target_modules=["q_proj", "linear_1", "lm_head"])
    check(type(base), logits(trained.merge_and_unload()))


@pytest.mark.parametrize("dora", [False, True])
def test_convolutions_and_attention_from_pickles(peft, torch, dora):
    nn = torch.nn
    layers = {"a": nn.Conv1d(3, 4, 2), "b": nn.Conv2d(4, 4, (2, 3)), "c": nn.Conv2d(3, 5, 1)}
    layers |= {"d": nn.Conv3d(2, 3, 2)} | ({} if dora else {"e": nn.MultiheadAttention(4, 2)})
    net = nn.ModuleDict(layers)
    torch.save(net.state_dict(), "base.pt")
    trained = train(peft, net, target_modules=list(layers), use_dora=dora)
    Path("adapter/adapter_model.safetensors").unlink()
    trained.save_pretrained("adapter", safe_serialization=False)
    TOOL.ok("merge", "base.pt", "adapter", "out.safetensors")
    want = trained.merge_and_unload().state_dict()
    torch.testing.assert_close(dict(lazytensor.load("out.safetensors", "torch")), dict(want))


@pytest.mark.parametrize("forms", [("hub", "pickle"), ("pickle", "state"), ("state", "hub")])
def test_a_sum_of_tied_models_across_formats(torch, forms):
    models = llama(tied=True), llama(tied=True)
    for name, model, form in zip("ab", models, forms, strict=True):
        save_base(model, form)
        Path("base").rename(name)
    TOOL.ok("merge", "a", "b", "out/", "--weights", "0.25,0.5")
    a, b = (model.state_dict() for model in models)
    merged = type(models[0]).from_pretrained("out")
    want = {name: 0.25 * a[name] + 0.5 * b[name] for name in a}
    torch.testing.assert_close(dict(merged.state_dict()), want, atol=0, rtol=0)
    assert merged.lm_head.weight is merged.model.embed_tokens.weight


@pytest.mark.parametrize("other_is_tied", [False, True])
def test_a_state_keeps_its_nesting_only_while_its_ties_hold(torch, other_is_tied):
    x, y = torch.ones(3), torch.full((3,), 3.0)
    lazytensor.save({"net": {"a": x, "b": x}, "epoch": 1}, "a.safetensors", {"k": "v"})
    torch.save({"net": {"a": y, "b": y if other_is_tied else 5 * x}, "epoch": 2}, "b.pt")
    done = TOOL.run("merge", "a.safetensors", "b.pt", "out.safetensors")
    got = lazytensor.load("out.safetensors", "torch")
    assert lazytensor.open("out.safetensors").metadata["k"] == "v"
    assert ("without its nesting" in done.stderr) != other_is_tied
    if other_is_tied:
        assert (got["epoch"], got["net"]["b"].tolist()) == (1, [2, 2, 2])
        assert got["net"]["a"] is got["net"]["b"]
    else:
        assert {name: it[0] for name, it in got.items()} == {"net.a": 2, "net.b": 3}
