"""lazytensor.transformers.from_pretrained(), against transformers' own on tiny random models."""

import copy
import json
import pickle
import shutil
import threading
from pathlib import Path

import lazytensor
import pytest
from test_manual import run_examples

torch = pytest.importorskip("torch")
tf = pytest.importorskip("transformers")

from lazytensor.transformers import from_pretrained  # noqa: E402

pytestmark = [pytest.mark.plain_build, pytest.mark.usefixtures("torch")]

SIZES = {"hidden_size": 64, "num_hidden_layers": 6, "num_attention_heads": 4}
TEXT = SIZES | {"vocab_size": 200, "intermediate_size": 128, "max_position_embeddings": 64}
DECODER = TEXT | {"num_key_value_heads": 2, "pad_token_id": 0}
LAYERS = {"encoder_layers": 3, "decoder_layers": 3, "encoder_ffn_dim": 128, "decoder_ffn_dim": 128}
CAUSAL, SEQ2SEQ = tf.AutoModelForCausalLM, tf.AutoModelForSeq2SeqLM
FAMILIES = {
    "llama": (CAUSAL, DECODER | {"tie_word_embeddings": True}),
    "gpt2": (CAUSAL, SIZES | {"vocab_size": 200, "n_positions": 64}),
    "gpt_neox": (CAUSAL, TEXT),
    "gemma2": (CAUSAL, DECODER | {"head_dim": 16}),
    "mixtral": (CAUSAL, DECODER | {"num_local_experts": 4}),
    "qwen3_moe": (
        CAUSAL,
        DECODER | {"num_experts": 12, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
    ),
    "bert": (tf.AutoModelForMaskedLM, TEXT),
    "nomic_bert": (tf.AutoModelForMaskedLM, TEXT),
    "t5": (SEQ2SEQ, SIZES | {"vocab_size": 200, "d_ff": 128, "d_kv": 16}),
    "bart": (SEQ2SEQ, LAYERS | {"vocab_size": 200, "d_model": 64, "max_position_embeddings": 64}),
    "vit": (tf.AutoModelForImageClassification, TEXT | {"image_size": 32}),
    "resnet": (
        tf.AutoModelForImageClassification,
        {"hidden_sizes": [64, 64], "depths": [4, 4], "layer_type": "basic"},
    ),
}


def make(family, folder="model", dtype=torch.float32, changes=(), **saving):
    auto, options = FAMILIES[family]
    torch.manual_seed(1)
    model = auto.from_config(tf.AutoConfig.for_model(family, **options | dict(changes)))
    with torch.no_grad():
        for tensor in model.parameters():
            tensor.add_(torch.randn_like(tensor), alpha=0.02)
    model.to(dtype).save_pretrained(folder, **saving)
    return auto


def output(model):
    generator = torch.Generator().manual_seed(2)
    if model.main_input_name == "pixel_values":
        given = {"pixel_values": torch.randn(2, 3, 32, 32, generator=generator).to(model.dtype)}
    else:
        given = {"input_ids": torch.randint(3, 200, (2, 7), generator=generator)}
    if model.config.is_encoder_decoder:
        given["decoder_input_ids"] = given["input_ids"]
    with torch.no_grad():
        return model(**given)[0]


def ties(model):
    names = {}
    for name, tensor in model.named_parameters(remove_duplicate=False):
        names.setdefault(id(tensor), []).append(name)
    return sorted(names.values())


def check_same(ours, theirs):
    assert type(ours) is type(theirs) and not ours.training
    assert ours.config.to_dict() == theirs.config.to_dict()
    assert getattr(ours, "generation_config", None) == getattr(theirs, "generation_config", None)
    assert (ties(ours), ours.dtype, ours.device) == (ties(theirs), theirs.dtype, theirs.device)
    assert torch.equal(output(ours), output(theirs))


def check_tensors(ours, theirs):
    for find in (torch.nn.Module.named_parameters, torch.nn.Module.named_buffers):
        for (name, a), (_, b) in zip(find(ours), find(theirs), strict=True):
            facts = [(type(it), it.dtype, it.stride(), it.requires_grad) for it in (a, b)]
            assert facts[0] == facts[1] and torch.equal(a, b), name


def a_third(folder="model"):
    return sum(path.stat().st_size for path in Path(folder).glob("*.safetensors")) // 3


def is_mapped(path):
    return str(Path(path).absolute()) in Path("/proc/self/maps").read_text()


@pytest.mark.parametrize("family", FAMILIES)
def test_whole_and_in_a_third_of_its_size(family):
    auto = make(family)
    theirs, report = auto.from_pretrained("model", output_loading_info=True)
    ours, our_report = from_pretrained(auto, "model", output_loading_info=True)
    assert our_report == report
    check_same(ours, theirs)
    check_tensors(ours, theirs)

    streamed = from_pretrained(type(theirs), Path("model"), budget=a_third())
    check_same(streamed, theirs)
    check_same(streamed, theirs)
    assert 0 < streamed.weight_budget.stats().bytes_peak <= a_third()


@pytest.mark.parametrize("family", ["llama", "mixtral", "t5"])
@pytest.mark.parametrize("dtype", [torch.float16, "bfloat16"])
def test_casts_of_shards(family, dtype):
    """As F16, T5 keeps some weights in F32."""
    auto = make(family, max_shard_size="200KB")
    theirs, ours = (
        auto.from_pretrained("model", dtype=dtype),
        from_pretrained(auto, "model", dtype=dtype),
    )
    check_same(ours, theirs)
    check_tensors(ours, theirs)
    check_same(from_pretrained(auto, "model", dtype=dtype, budget=a_third()), theirs)


def test_weights_are_mapped_unless_that_is_turned_off():
    make("llama")
    owned = from_pretrained(CAUSAL, "model", disable_mmap=True)
    assert not is_mapped("model/model.safetensors")
    mapped = from_pretrained(CAUSAL, "model")
    assert is_mapped("model/model.safetensors")
    mapped(torch.tensor([[3, 4]]), labels=torch.tensor([[3, 4]])).loss.backward()
    torch.optim.SGD(mapped.parameters(), lr=1).step()
    assert not torch.equal(output(mapped), output(owned))
    check_same(from_pretrained(CAUSAL, "model"), owned)
    mapped.save_pretrained("model")
    assert torch.equal(output(CAUSAL.from_pretrained("model")), output(mapped))


@pytest.mark.parametrize(
    "name", ["model.safetensors.ltz", "weights.npz", "pytorch_model.bin", "last.pt", "shards"]
)
def test_other_formats_and_an_unstated_dtype(name):
    make("mixtral", dtype=torch.float16)
    config = json.loads((path := Path("model/config.json")).read_text())
    path.write_text(json.dumps(config | {"dtype": None}))
    theirs = CAUSAL.from_pretrained("model")
    tensors = lazytensor.load("model", "torch")
    Path("model/model.safetensors").unlink()
    if name == "shards":
        lazytensor.save(tensors, "model/model.safetensors", shard_bytes=200_000)
    elif name.endswith((".bin", ".pt")):
        torch.save(tensors, f"model/{name}")
    else:
        lazytensor.save(tensors, f"model/{name}")
    check_same(from_pretrained(CAUSAL, "model"), theirs)
    check_same(from_pretrained(CAUSAL, "model", budget="700KB"), theirs)
    if name != "shards":
        check_same(from_pretrained(CAUSAL, f"model/{name}"), theirs)


def test_a_name_in_the_hubs_cache(monkeypatch):
    # transformers asks the Hub for an adapter in spite of local_files_only.
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    commit, repository = "ab" * 20, Path("cache/models--owner--name")
    make("llama", snapshot := repository / "snapshots" / commit)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    options = {"cache_dir": "cache", "local_files_only": True}
    theirs = CAUSAL.from_pretrained("owner/name", **options)
    check_same(from_pretrained(CAUSAL, "owner/name", **options), theirs)
    lazytensor.save(lazytensor.open(snapshot), snapshot / "model.safetensors.ltz")
    (snapshot / "model.safetensors").unlink()
    check_same(from_pretrained(CAUSAL, "owner/name", **options), theirs)


def test_prefixes_new_heads_variants_and_settings():
    make("gpt2", "repo/inner", variant="other", max_shard_size="200KB")
    tf.GenerationConfig(max_new_tokens=3).save_pretrained("repo/inner")
    options = {"subfolder": "inner", "variant": "other", "attn_implementation": "eager"}
    base = tf.AutoModel.from_pretrained("repo", **options)
    check_same(from_pretrained(tf.AutoModel, "repo", **options), base)
    assert from_pretrained(CAUSAL, "repo", **options).generation_config.max_new_tokens == 3
    base.save_pretrained("base")
    check_same(from_pretrained(CAUSAL, "base", budget="500KB"), CAUSAL.from_pretrained("base"))

    models = []
    for load in (
        from_pretrained,
        lambda cls, *args, **kwargs: cls.from_pretrained(*args, **kwargs),
    ):
        torch.manual_seed(3)
        models.append(load(tf.AutoModelForTokenClassification, "base", num_labels=5))
    check_same(*models)


@pytest.mark.parametrize("budget", [None, "500KB"])
@pytest.mark.parametrize("difference", [0, 1])
def test_both_of_a_tied_pair_are_stored(budget, difference):
    make("llama")
    tensors = lazytensor.load("model", "torch")
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"] + difference
    lazytensor.save(tensors, "model/model.safetensors")
    check_same(from_pretrained(CAUSAL, "model", budget=budget), CAUSAL.from_pretrained("model"))


def test_a_tied_pair_in_two_dtypes_is_tied_in_a_budget():
    make("llama", dtype=torch.bfloat16)
    tensors = lazytensor.load("model", "torch")
    tensors["lm_head.weight"] = tensors["model.embed_tokens.weight"].float()
    lazytensor.save(tensors, "model/model.safetensors")
    theirs = CAUSAL.from_pretrained("model")
    assert theirs.lm_head.weight is theirs.model.embed_tokens.weight
    check_same(from_pretrained(CAUSAL, "model", budget=a_third()), theirs)


def test_a_weight_that_the_initialiser_changes_after_the_load_is_changed_in_a_budget():
    model = tf.ChineseCLIPTextModel(tf.ChineseCLIPTextConfig(**TEXT))
    torch.nn.init.normal_(model.embeddings.word_embeddings.weight)
    model.save_pretrained("model")
    theirs = tf.ChineseCLIPTextModel.from_pretrained("model")
    assert not theirs.embeddings.word_embeddings.weight[0].any()
    ours = from_pretrained(tf.ChineseCLIPTextModel, "model", budget=a_third())
    ids = torch.tensor([[5, 0, 7]])
    assert torch.equal(ours(ids)[0], theirs(ids)[0])
    assert "streamed" in repr(ours.encoder.layer[5].output.dense.weight)


def test_strides_of_a_checkpoint_are_kept():
    make("llama")
    tensors = {n: it.t().contiguous().t() for n, it in lazytensor.load("model", "torch").items()}
    Path("model/model.safetensors").unlink()
    torch.save(tensors, "model/pytorch_model.bin")
    check_tensors(from_pretrained(CAUSAL, "model"), CAUSAL.from_pretrained("model"))


def test_every_kind_of_conversion():
    """Those that are traced, and those that get the values."""
    from lazytensor.transformers._traced import Stored, Traced, read
    from transformers import core_model_loading as ops

    values = {name: torch.randn(8, 6) for name in "abc"}
    lazytensor.save(values, "m.safetensors")
    file = lazytensor.open("m.safetensors")

    def convert(a, b, c):
        joined = torch.cat([torch.stack([a, b], dim=-1), torch.stack([c, a], 2)], dim=1)
        turned = torch.transpose(joined, dim0=0, dim1=-2)
        traced = [turned, turned.contiguous(), *turned.chunk(5), *torch.split(joined, [3, 5])]
        interleaved = ops.Interleave(0).convert({"x": [b]}, ["x"], ["y"])["y"]
        return traced, [interleaved, torch.cat([c, c.add_(1), torch.ones(1, 6)]), a * 2]

    traced, others = convert(*(Stored(file[n], True)[...].to("cpu", torch.float64) for n in "abc"))
    assert all(isinstance(it, Traced) and it.loaded is None for it in traced)
    wanted, other_wanted = convert(*(it.double() for it in values.values()))
    for got, want in zip(read(traced) + others, wanted + other_wanted, strict=True):
        assert type(got) is torch.Tensor and torch.equal(got, want)


@pytest.mark.parametrize("budget", [None, "600KB"])
def test_an_adapter(budget, monkeypatch):
    peft = pytest.importorskip("peft")
    # peft looks for the layers of any quantiser that is installed, and wants more packages then.
    for name in ("dispatch_awq", "dispatch_gptq", "dispatch_torchao"):
        monkeypatch.setattr(peft.tuners.lora.model, name, lambda *_, **__: None)
    make("llama")
    lora = peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False)
    peft.get_peft_model(CAUSAL.from_pretrained("model"), lora).save_pretrained("adapter")
    theirs = CAUSAL.from_pretrained("adapter")
    assert not torch.equal(output(theirs), output(CAUSAL.from_pretrained("model")))
    assert torch.equal(output(from_pretrained(CAUSAL, "adapter", budget=budget)), output(theirs))


def test_scaled_weights_go_to_the_quantiser_or_are_decoded():
    make("llama")
    tensors = lazytensor.load("model", "torch")
    for name in [name for name in tensors if "proj" in name]:
        tensors[f"{name}_scale_inv"] = torch.full((1, 1), 2.0**-10)
        tensors[name] = (tensors[name] * 2**10).to(torch.float8_e4m3fn)
    lazytensor.save(tensors, "model/model.safetensors")
    plain = tf.AutoConfig.from_pretrained("model")
    config = json.loads((path := Path("model/config.json")).read_text())
    scheme = {"quant_method": "fp8", "weight_block_size": [128, 128], "dequantize": True}
    path.write_text(json.dumps(config | {"quantization_config": scheme}))
    wanted = output(CAUSAL.from_pretrained("model"))
    for options in ({}, {"config": plain}, {"config": plain, "budget": "500KB"}):
        assert torch.equal(output(from_pretrained(CAUSAL, "model", **options)), wanted)
    with pytest.raises(ValueError, match="budget cannot go with a quantiser"):
        from_pretrained(CAUSAL, "model", budget="500KB")


def test_bad_input_is_named_and_transformers_is_left_as_it_was():
    before = dict(vars(tf.modeling_utils)), dict(vars(tf.PreTrainedModel))
    make("llama")
    tensors = lazytensor.load("model", "torch")
    with pytest.raises(ValueError, match="budget"):
        from_pretrained(CAUSAL, "model", budget=100)

    lazytensor.save(
        tensors | {"model.norm.weight": torch.full([64], 1e9)}, path := "model/model.safetensors"
    )
    with pytest.raises(ValueError, match=r"model\.norm\.weight.*F16"):
        from_pretrained(CAUSAL, "model", dtype=torch.float16)
    with Path(path).open("r+b") as file:
        file.seek(500_000)
        file.write(b"\0\0\0")
    with pytest.raises(ValueError, match=r"model\.safetensors.*damaged"):
        from_pretrained(CAUSAL, "model")
    assert from_pretrained(CAUSAL, "model", verify=False).model.norm.weight[0] == 1e9

    lazytensor.save({f"net.{name}": it for name, it in tensors.items()}, path)
    with pytest.raises(ValueError, match=r"nor any other weight of Llama.*'net\."):
        from_pretrained(CAUSAL, "model")
    assert from_pretrained(CAUSAL, "model", key_mapping={r"^net\.": ""})
    Path(path).unlink()
    with pytest.raises(OSError, match="no tensor file"):
        from_pretrained(CAUSAL, "model")
    for was, owner in zip(before, (tf.modeling_utils, tf.PreTrainedModel), strict=True):
        assert all(vars(owner)[name] is value for name, value in was.items())


def test_copies_of_a_model_in_a_budget():
    make("llama")
    model, theirs = (
        from_pretrained(CAUSAL, "model", budget="500KB"),
        CAUSAL.from_pretrained("model"),
    )
    shared, whole = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    assert (shared.weight_budget, whole.weight_budget) == (model.weight_budget, None)
    check_same(shared, theirs)
    check_same(whole, theirs)


def test_a_budget_reserves_no_memory_for_the_whole_model(monkeypatch):
    make("llama")
    calls = []

    def warm_up(model, expanded_device_map, hf_quantizer):
        calls.append(model)

    monkeypatch.setattr(tf.modeling_utils, "caching_allocator_warmup", warm_up)
    from_pretrained(CAUSAL, "model", device_map="cpu", budget="500KB")
    assert [from_pretrained(CAUSAL, "model", device_map="cpu")] == calls
    with pytest.raises(ValueError, match=r"device_map has .*'disk'; give one"):
        from_pretrained(CAUSAL, "model", device_map="auto", max_memory={"cpu": 1}, budget="500KB")


def test_fp8_with_no_scales_is_streamed():
    make("llama")
    tensors = lazytensor.load("model", "torch")
    narrow = {name: it.to(torch.float8_e4m3fn) for name, it in tensors.items()}
    lazytensor.save(narrow, "model/model.safetensors")
    check_same(from_pretrained(CAUSAL, "model", budget="500KB"), CAUSAL.from_pretrained("model"))


def test_a_table_that_is_joined_on_the_cpu_is_streamed(monkeypatch):
    from transformers.core_model_loading import Concatenate, WeightConverter

    make("llama", changes={"tie_word_embeddings": False, "vocab_size": 4000})
    theirs = CAUSAL.from_pretrained("model")
    tensors = lazytensor.load("model", "torch")
    for number, rows in enumerate(tensors.pop("model.embed_tokens.weight").chunk(2)):
        tensors[f"model.embed_tokens.shard_{number}.weight"] = rows
    lazytensor.save(tensors, "model/model.safetensors")
    names = "embed_tokens.shard_*.weight", "embed_tokens.weight"
    joined = WeightConverter(*names, [Concatenate(dim=0)], force_cpu=True)
    monkeypatch.setattr(tf.modeling_utils, "get_model_conversion_mapping", lambda *_: [joined])
    check_same(from_pretrained(CAUSAL, "model"), theirs)
    check_same(from_pretrained(CAUSAL, "model", budget="1.5MB"), theirs)


def test_untied_casts_of_one_stored_tensor_are_trained_apart():
    make("llama")
    torch.save(CAUSAL.from_pretrained("model").state_dict(), "model/pytorch_model.bin")
    options = {"use_safetensors": False, "tie_word_embeddings": False, "dtype": torch.bfloat16}
    models = from_pretrained(CAUSAL, "model", **options), CAUSAL.from_pretrained("model", **options)
    for model in models:
        model.lm_head.weight.data.mul_(2)
    check_tensors(*models)


def test_an_index_that_is_out_of_date_and_shards_in_a_folder():
    make("llama", "model/parts", max_shard_size="300KB")
    config = json.loads(Path("model/parts/config.json").read_text())
    Path("model/config.json").write_text(json.dumps(config | {"dtype": None}))
    index = json.loads(Path("model/parts/model.safetensors.index.json").read_text())
    places = {name: f"parts/{shard}" for name, shard in index["weight_map"].items()}
    places["lm_head.weight"] = places["model.norm.weight"] = places["model.embed_tokens.weight"]
    Path("model/model.safetensors.index.json").write_text(
        json.dumps(index | {"weight_map": places})
    )
    check_same(from_pretrained(CAUSAL, "model"), CAUSAL.from_pretrained("model"))


def test_a_state_dict_and_a_call_within_a_call():
    make("llama", changes={"tie_word_embeddings": False})
    theirs = CAUSAL.from_pretrained("model")
    given = {"config": theirs.config, "state_dict": theirs.state_dict()}
    assert torch.equal(output(from_pretrained(type(theirs), None, **given)), output(theirs))
    with pytest.raises(ValueError, match="needs a path"):
        from_pretrained(type(theirs), None, budget="500KB", **given)
    inner = []

    class Model(tf.LlamaForCausalLM):
        def __init__(self, config):
            super().__init__(config)
            with torch.device("cpu"):
                inner.append(from_pretrained(CAUSAL, "model"))

    assert torch.equal(output(from_pretrained(Model, "model", budget="500KB")), output(theirs))
    check_same(*inner, theirs)


def test_gguf_alone_and_beside_other_weights():
    gguf = pytest.importorskip("gguf")
    make("llama")
    Path("gguf").mkdir()
    writer = gguf.GGUFWriter("gguf/m.gguf", "llama")
    writer.add_block_count(6)
    writer.add_embedding_length(64)
    writer.add_feed_forward_length(128)
    writer.add_head_count(4)
    writer.add_head_count_kv(2)
    writer.add_vocab_size(200)
    writer.add_file_type(0)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 6)
    for name, values in lazytensor.load("model").items():
        writer.add_tensor(names.get_name(name, [".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    wanted = output(CAUSAL.from_pretrained("gguf", gguf_file="m.gguf"))
    for path in ("gguf", "gguf/m.gguf"):
        assert torch.equal(output(from_pretrained(CAUSAL, path)), wanted)
    with pytest.raises(ValueError, match="GGUF file itself"):
        from_pretrained(CAUSAL, "gguf", budget="500KB")

    make("llama", "gguf", variant="other")
    options = {"variant": "other"}
    check_same(
        from_pretrained(CAUSAL, "gguf", **options), CAUSAL.from_pretrained("gguf", **options)
    )


def test_an_onnx_export_that_renamed_a_weight():
    onnx = pytest.importorskip("onnx")
    make("llama")
    tensors = lazytensor.load("model")
    Path("model/model.safetensors").unlink()
    tensors["onnx::MatMul_1"] = tensors.pop("model.layers.0.mlp.up_proj.weight")
    weights = [onnx.numpy_helper.from_array(it, name) for name, it in tensors.items()]
    onnx.save(
        onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], weights)), "model/m.onnx"
    )
    with pytest.raises(ValueError, match=r"up_proj\.weight', as an export to ONNX"):
        from_pretrained(CAUSAL, "model")


def test_the_manual():
    run_examples("docs/python-transformers.md")


def test_another_thread_gets_transformers_own_load():
    make("llama")
    shutil.copytree("model", "packed")
    Path("packed/model.safetensors").rename("packed/other.safetensors")
    errors = []

    def load():
        with pytest.raises(OSError, match="no file named") as caught:
            CAUSAL.from_pretrained("packed")
        errors.append(caught.value)

    class Model(tf.LlamaForCausalLM):
        def __init__(self, config):
            super().__init__(config)
            (thread := threading.Thread(target=load)).start()
            thread.join()

    from_pretrained(Model, "packed")
    assert len(errors) == 1
