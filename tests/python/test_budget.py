"""Modules that run in a budget, beside the same modules with all their weights in memory."""

import copy
import io
import os
import threading
from pathlib import Path

import lazytensor
import pytest
from arrays import flip_last_byte

torch = pytest.importorskip("torch")
nn = torch.nn
PATH = "m.safetensors"
KIB = 1 << 10
LAYER = 128 * 128 * 4
pytestmark = pytest.mark.filterwarnings("ignore:CUDA initialization")


@pytest.fixture(autouse=True)
def seeded(torch):
    torch.manual_seed(0)


def on_meta(whole):
    """A copy with its parameters on the meta device, and with zeros in its stored buffers."""
    memo = {id(p): nn.Parameter(p.to("meta"), p.requires_grad) for p in whole.parameters()}
    module = copy.deepcopy(whole, memo)
    for tensor in module.state_dict().values():
        tensor.zero_()
    return module


def nbytes(module):
    return sum(tensor.nbytes for tensor in (*module.parameters(), *module.buffers()))


def stream(whole, budget, **options):
    lazytensor.save(whole.state_dict(), PATH)
    module = on_meta(whole)
    return module, lazytensor.stream_into(PATH, module, budget, **options)


def layers(count):
    return nn.Sequential(*(nn.Linear(128, 128, bias=False) for _ in range(count)))


def loaded_by(budget, run, times=1):
    before = budget.stats().bytes_loaded
    for _ in range(times):
        run()
    return (budget.stats().bytes_loaded - before) / times


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


SIZES = {"vocab_size": 96, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 4}
SIZES |= {"num_attention_heads": 4, "bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
EXPERTS = SIZES | {"num_key_value_heads": 2, "num_local_experts": 8, "num_experts_per_tok": 2}
WHISPER = {"vocab_size": 96, "d_model": 64, "num_mel_bins": 8, "max_source_positions": 10}
WHISPER |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0, "decoder_start_token_id": 1}
for side in ("encoder", "decoder"):
    WHISPER |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 128}
FAMILIES = {
    "llama": ("LlamaForCausalLM", SIZES | {"tie_word_embeddings": True}),
    "gpt2": ("GPT2LMHeadModel", SIZES | {"n_positions": 512}),
    "bert": ("BertForMaskedLM", SIZES),
    "t5": (
        "T5ForConditionalGeneration",
        {"vocab_size": 96, "d_model": 64, "d_ff": 128, "d_kv": 8, "num_layers": 2},
    ),
    "whisper": ("WhisperForConditionalGeneration", WHISPER),
    "mixtral": ("MixtralForCausalLM", EXPERTS),
    "mixtral, one by one": ("MixtralForCausalLM", EXPERTS | {"experts_implementation": "eager"}),
    "mixtral, batched": ("MixtralForCausalLM", EXPERTS | {"experts_implementation": "batched_mm"}),
}


def build(family):
    transformers = pytest.importorskip("transformers")
    name, options = FAMILIES[family]
    kind = getattr(transformers, name)
    return kind(kind.config_class(**options)).eval()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_transformers_give_the_same_bits_in_a_third_of_their_size(family, dtype):
    whole = build(family).to(dtype)
    model, budget = stream(whole, nbytes(whole) // 3)
    assert (model.device, model.dtype) == (torch.device("cpu"), dtype)
    inputs = {"input_ids": torch.randint(3, 96, (2, 7))}
    if family == "whisper":
        inputs = {"input_features": torch.randn(2, 8, 20, dtype=dtype)}
    if whole.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.randint(3, 96, (2, 5))
    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        with mode():
            assert_same(model(**inputs).logits, whole(**inputs).logits)
    stats = budget.stats()
    assert stats.bytes_peak <= nbytes(whole) // 3 < stats.bytes_loaded


def test_generation_reads_only_the_decoder_once_that_is_learned():
    whole = build("t5")
    whole.generation_config.decoder_start_token_id = 0
    decoder = sum(p.nbytes for p in whole.decoder.parameters())
    model, budget = stream(whole, decoder + 3 * (nbytes(whole) - decoder) // 4)
    prompt, options = torch.randint(3, 96, (1, 7)), {"min_new_tokens": 24, "max_new_tokens": 24}
    assert_same(model.generate(prompt, **options), whole.generate(prompt, **options))
    assert 0 < loaded_by(budget, lambda: model.generate(prompt, **options)) < nbytes(whole)


def test_saving_a_streamed_model_is_refused():
    whole = build("llama")
    model, _ = stream(whole, nbytes(whole) // 3)
    with pytest.raises(RuntimeError, match="is streamed from its file"):
        model.save_pretrained("saved")
    assert not list(Path("saved").glob("*.safetensors"))


def test_a_diffusers_model():
    diffusers = pytest.importorskip("diffusers")
    whole = diffusers.UNet2DModel(
        block_out_channels=(16, 32),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        norm_num_groups=8,
    ).eval()
    whole.save_pretrained("unet")
    with torch.device("meta"):
        model = diffusers.UNet2DModel.from_config(whole.config).eval()
    budget = lazytensor.stream_into("unet", model, nbytes(whole) // 4)
    assert (model.to("cpu").device, model.dtype) == (whole.device, whole.dtype)
    image = torch.randn(1, 3, 8, 8)
    with torch.no_grad():
        for step in range(3):
            assert_same(model(image, step).sample, whole(image, step).sample)
    assert budget.stats().bytes_peak <= nbytes(whole) // 4


def convolutions():
    blocks = [(nn.Conv2d(24, 24, 3, padding=1), nn.BatchNorm2d(24), nn.ReLU()) for _ in range(6)]
    net = nn.Sequential(*(layer for block in blocks for layer in block))
    net(torch.randn(4, 24, 6, 6))  # for statistics that are not the initial ones
    return net


def attention():
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    return nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (convolutions, (2, 24, 6, 6)),
        (lambda: convolutions().to(memory_format=torch.channels_last), (2, 24, 6, 6)),
        (attention, (2, 5, 64)),
        (lambda: nn.LSTM(64, 64, 4), (5, 2, 64)),
        (
            lambda: nn.Sequential(nn.utils.parametrizations.weight_norm(layers(1)[0]), layers(8)),
            (3, 128),
        ),
    ],
    ids=["convolutions", "channels last", "attention", "lstm", "weight norm"],
)
def test_pytorchs_own_modules(make, shape):
    """One operation of the third and fourth takes more weights than there is room for."""
    whole = make().eval()
    module, _ = stream(whole, nbytes(whole) // 4 + 8 * KIB)
    x = torch.randn(shape).transpose(0, 1).contiguous().transpose(0, 1)
    for mode in (torch.no_grad, torch.inference_mode, torch.enable_grad):
        with mode():
            assert_same(module(x), whole(x))


def test_a_pass_reads_what_does_not_stay():
    module, budget = stream(layers(32), 16 * LAYER + 128 * KIB)
    x = torch.randn(1, 128)
    module(x)
    stats = budget.stats()
    assert 13 * LAYER <= stats.bytes_kept <= 16 * LAYER
    # What is read ahead at either end, at most the budget, is shared among the passes.
    read = loaded_by(budget, lambda: module(x), 40)
    assert read == pytest.approx(32 * LAYER - stats.bytes_kept, abs=LAYER / 2)


def test_the_order_of_use_is_learned():
    """Out of turn, each layer would be waited for, and what was read ahead would be thrown away."""
    whole = layers(32)
    module, budget = stream(whole, 16 * LAYER + 128 * KIB)
    x = torch.randn(1, 128)

    def backwards(net):
        y = x
        for layer in list(net)[:7:-1]:
            y = layer(y)
        return y

    for _ in range(8):
        assert_same(backwards(module), backwards(whole))
    assert loaded_by(budget, lambda: backwards(module), 10) <= 12 * LAYER


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.body = nn.Embedding(512, 128), layers(16)
        self.head = nn.Linear(128, 512, bias=False)
        self.head.weight = self.table.weight

    def forward(self, ids):
        return self.head(self.body(self.table(ids)))


def test_a_tied_weight_counts_once():
    whole = Tied()
    module, budget = stream(whole, 8 * LAYER)
    assert module.head.weight is module.table.weight
    ids = torch.tensor([5, 3, 5])
    assert_same(module(ids), whole(ids))
    assert loaded_by(budget, lambda: module(ids), 10) <= 17 * LAYER


def test_tied_weights_that_are_stored_with_other_values_are_refused():
    state = {name: tensor.clone() for name, tensor in Tied().state_dict().items()}
    lazytensor.save(state, PATH)
    lazytensor.stream_into(PATH, on_meta(Tied()), 8 * LAYER)
    state["head.weight"][511, 127] += 1
    lazytensor.save(state, PATH)
    with pytest.raises(
        ValueError, match=r"tied to 'table.weight', and their stored tensors differ"
    ):
        lazytensor.stream_into(PATH, on_meta(Tied()), 8 * LAYER)


def test_weights_with_scales_get_their_real_values():
    codes = {f"{n}.weight": torch.randn(128, 128).to(torch.float8_e4m3fn) for n in range(8)}
    lazytensor.save(codes | {f"{name}_scale": torch.tensor(1 / 8) for name in codes}, PATH)
    whole = layers(8)
    module, x = on_meta(whole), torch.randn(2, 128)
    whole.load_state_dict({name: tensor.float() / 8 for name, tensor in codes.items()})
    lazytensor.stream_into(PATH, module, 3 * LAYER, strict=True)
    assert_same(module(x), whole(x))


def test_only_the_rows_that_are_needed_are_read():
    whole = nn.Embedding(4096, 128)
    module, budget = stream(whole, 64 * KIB)
    ids = torch.tensor([[7, 4095, 8], [7, 0, 9]])
    assert_same(module(ids), whole(ids))
    assert budget.stats().bytes_loaded == 5 * 512
    for pick in (
        lambda w: w[ids - 8],
        lambda w: w[ids.int(), ids % 128],
        lambda w: w[10:20, ::2] * 1,
        lambda w: w[:, 3:9].index_select(0, ids[0]),
        lambda w: w[ids[:0]],
        lambda w: w[3, 4].item(),
        lambda w: w.new_ones(3),
        lambda w: torch.full_like(w.T, 2, dtype=torch.int8),
    ):
        assert_same(pick(module.weight), pick(whole.weight))
    for wrong in (4096, -1):
        with pytest.raises(IndexError, match="4096 rows of 'weight'"):
            module(torch.tensor([wrong]))
    with pytest.raises(RuntimeError, match="needs all 2097152 bytes of 'weight' at once"):
        module.weight.sum()


def test_a_table_that_is_used_whole_joins_the_order():
    whole = nn.ModuleList([nn.Embedding(256, 128), layers(8)])
    module, budget = stream(whole, 5 * LAYER)
    x = torch.randn(2, 128)
    for _ in range(3):
        assert_same(module[1](x) @ module[0].weight.T, whole[1](x) @ whole[0].weight.T)
    assert budget.stats().bytes_peak <= 5 * LAYER


def test_experts_are_joined_from_stored_parts_and_read_on_demand():
    from lazytensor._budget import Part, attach

    whole = build("mixtral").to(torch.bfloat16)
    stored, boxes = {}, {}
    for name, weight in whole.named_parameters():
        halves = 2 if name.endswith("gate_up_proj") else 1
        if weight.ndim < 3:
            stored[name] = weight.float()
            continue
        for expert in range(8):
            for half, rows in enumerate(weight[expert].chunk(halves)):
                stored[f"{name}.{expert}.{half}"] = rows.float()
                boxes[f"{name}.{expert}.{half}"] = name, (expert, half * len(rows), 0)
    lazytensor.save(stored, PATH)
    weights = {}
    for key, tensor in reversed([*lazytensor.open(PATH).items()]):
        name, start = boxes.get(key, (key, (0,) * tensor.ndim))
        weights.setdefault(name, []).append(Part(tensor[None] if key in boxes else tensor, start))
    model = on_meta(whole)
    budget = attach(model, weights, nbytes(whole) // 2, "cpu")
    token = torch.tensor([[5]])
    with torch.no_grad():
        assert_same(model(token).logits, whole(token).logits)
        experts = sum(p.nbytes for p in whole.parameters() if p.ndim == 3)
        assert budget.stats().bytes_loaded <= nbytes(whole) - experts * 3 // 4
        assert loaded_by(budget, lambda: model(token)) <= 128  # a row of the embedding
    fused = "model.layers.1.mlp.experts.gate_up_proj"
    assert_same(model.get_parameter(fused).clone(), whole.get_parameter(fused))

    weights[fused].pop()
    with pytest.raises(ValueError, match=r"gate_up_proj' is .* its parts have 122880 elements"):
        attach(on_meta(whole), weights, "1MB", "cpu")


def test_gradients_are_right_and_a_step_is_refused():
    whole = layers(8)
    module, budget = stream(whole, 3 * LAYER)
    inputs = [torch.ones(2, 128, requires_grad=True) for _ in range(2)]
    for net, x in zip((module, whole), inputs, strict=True):
        net(x).square().sum().backward()
    assert_same(inputs[0].grad, inputs[1].grad)
    assert_same(module[3].weight.grad, whole[3].weight.grad)
    assert budget.stats().bytes_peak <= 3 * LAYER
    for foreach in (False, True):
        with pytest.raises(RuntimeError, match=r"'0.weight' is streamed"):
            torch.optim.SGD(module.parameters(), foreach=foreach).step()


CHANGES = {
    "in place": lambda m: m[0].weight.mul_(2),
    "through data": lambda m: m[0].weight.data.zero_(),
    "through a view": lambda m: m[0].weight.T[3].view(torch.int32).fill_(0),
    "an item": lambda m: m[0].weight.__setitem__((1, 2), 0),
    "as out": lambda m: torch.add(torch.ones(128, 128), 1, out=m[0].weight.detach()),
    "by init": lambda m: nn.init.normal_(m[0].weight),
    "new data": lambda m: setattr(m[0].weight, "data", torch.zeros(128, 128)),
    "a state": lambda m: m.load_state_dict(layers(8).state_dict()),
    "a cast": lambda m: m.half(),
    "sharing": lambda m: m.share_memory(),
    "an alias": lambda m: torch.empty(0).set_(m[0].weight),
    "an address": lambda m: m[0].weight.data_ptr(),
    "dlpack": lambda m: torch.from_dlpack(m[0].weight.detach()),
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_refused(change, mode):
    whole = layers(8)
    module, _ = stream(whole, 3 * LAYER)
    x = torch.randn(2, 128)
    with mode():
        with pytest.raises(RuntimeError, match=r"'0.weight' is streamed"):
            CHANGES[change](module)
        assert_same(module(x), whole(x))


def test_memory_that_is_reached_round_the_dispatcher_is_an_error_and_no_crash():
    module, _ = stream(layers(8), 3 * LAYER)
    other = torch.zeros(128, 128)
    other.data = module[0].weight.data
    for use in (other.sum, lambda: torch.utils.dlpack.to_dlpack(module[0].weight)):
        with pytest.raises(RuntimeError, match="a streamed weight has no memory of its own"):
            use()


def test_a_result_never_shares_the_budgets_memory():
    whole = layers(8)
    module, _ = stream(whole, 3 * LAYER)
    with torch.no_grad():
        torch.ops.aten._unsafe_view(module[0].weight, [-1]).zero_()
        assert_same(module[0].weight.clone(), whole[0].weight)


def test_copies_and_states_have_the_values():
    whole = Tied()
    module, _ = stream(whole, 8 * LAYER)
    assert module.to("cpu", torch.float32) is module
    assert isinstance(module.head.weight, nn.Parameter)
    assert repr(module.head.weight) == "<streamed 'table.weight' torch.float32 [512, 128] cpu>"
    ids, buffer = torch.tensor([1, 2]), io.BytesIO()
    assert_same(copy.deepcopy(module)(ids), whole(ids))
    torch.save(module.state_dict(), buffer)
    assert_same(torch.load(io.BytesIO(buffer.getvalue())), whole.state_dict())
    assert module.head.weight[2].tolist() == whole.head.weight[2].tolist()
    other = Tied()
    other.load_state_dict(module.state_dict())
    assert_same(other.state_dict(), whole.state_dict())


def test_autocast_keeps_no_copies():
    whole = layers(8)
    module, _ = stream(whole, 3 * LAYER)
    x = torch.randn(2, 128)
    with torch.no_grad(), torch.autocast("cpu"):
        expected = whole(x)
        assert_same(module(x), expected)
        assert not torch.is_autocast_cache_enabled()
    assert torch.is_autocast_cache_enabled()


def test_exceptions_hold_no_memory():
    whole = layers(8)
    module, budget = stream(whole, LAYER + 8 * KIB)
    errors = []
    for layer in module:
        with pytest.raises(RuntimeError, match="shapes cannot be multiplied") as error:
            layer(torch.ones(1, 5))
        errors.append(error)
    before, x = budget.stats().acquires, torch.randn(2, 128)
    assert_same(module(x), whole(x))
    assert budget.stats().acquires == before + 8


def test_threads_and_a_forked_child():
    whole = layers(8)
    module, budget = stream(whole, 3 * LAYER)
    x, results = torch.randn(2, 128), []
    threads = [
        threading.Thread(target=lambda: results.extend(module(x) for _ in range(10)))
        for _ in range(3)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_same(results, [whole(x)] * 30)
    assert budget.stats().bytes_peak <= 3 * LAYER
    if not (child := os.fork()):
        try:
            os._exit(not torch.equal(module(x), whole(x)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_checksums_are_checked():
    whole = nn.ModuleList([layers(8), nn.Embedding(1024, 128)])
    lazytensor.save({"0": whole[0].state_dict()}, "body.safetensors")
    lazytensor.save(whole[1].state_dict(), "table.safetensors")
    body, table = on_meta(whole[0]), on_meta(whole[1])
    for path in ("body.safetensors", "table.safetensors"):
        flip_last_byte(path)
    lazytensor.stream_into("body.safetensors", body, 3 * LAYER, strip_prefix="0.")
    lazytensor.stream_into("table.safetensors", table, LAYER)
    with pytest.raises(ValueError, match=r"body.safetensors.*damaged"):
        body(torch.ones(128))
    with pytest.raises(ValueError, match=r"table.safetensors.*damaged"):
        table(torch.tensor([1023]))


def test_a_module_that_fits_is_an_ordinary_one():
    whole = convolutions()
    module, budget = stream(whole, "1 MiB")
    assert {type(parameter) for parameter in module.parameters()} == {nn.Parameter}
    assert_same(module.state_dict(), whole.state_dict())
    assert budget.stats().bytes_used == nbytes(whole)


def test_what_cannot_run_is_refused_and_left_on_the_meta_device():
    whole = layers(4)
    lazytensor.save(whole.state_dict(), PATH)
    file, module = lazytensor.open(PATH), on_meta(whole)
    refusals = [
        (PATH, LAYER // 2, {}, r"'0.weight'\) needs \d+ bytes, and the budget is 32768"),
        (PATH, "12 parsecs", {}, "text such as '500MB'"),
        (PATH, "1MB", {"device": "pinned"}, "on 'cpu' or 'cuda'"),
        ({"0.weight": file["0.weight"]}, "1MB", {"strict": False}, "missing: '1.weight'"),
        ({**file, "2.weight": file["2.weight"][1:]}, "1MB", {}, r"stored as \[127, 128\]"),
        ({**file, "more": file["2.weight"]}, "1MB", {"strict": True}, "unexpected: 'more'"),
    ]
    for source, budget, options, message in refusals:
        with pytest.raises(ValueError, match=message):
            lazytensor.stream_into(source, module, budget, **options)
    module.register_buffer("table", torch.ones(LAYER), persistent=False)
    with pytest.raises(ValueError, match="262144 in tensors that are not on the meta device"):
        lazytensor.stream_into(PATH, module, 3 * LAYER)
    module.table = module.table.to("meta")
    with pytest.raises(ValueError, match=r"missing: 'table'. Make the buffers"):
        lazytensor.stream_into(PATH, module, 3 * LAYER)
    assert all(parameter.is_meta for parameter in module.parameters())
