"""Scaled weights that their own libraries have written, against those libraries' decoding."""

import copy
import json
from pathlib import Path

import lazytensor
import pytest
from arrays import same
from cli.conftest import Tool

pytestmark = [pytest.mark.plain_build, pytest.mark.filterwarnings("ignore")]

REAL_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def save(tensors, config):
    from safetensors.torch import save_file

    Path("model").mkdir()
    save_file({name: it.contiguous() for name, it in tensors.items()}, "model/model.safetensors")
    Path("model/config.json").write_text(json.dumps({"quantization_config": config}))


def extremes(weight, args):
    """The least and the greatest of the weights that share each scale."""
    import torch

    rows, columns = weight.shape
    block = args.block_structure or (1, args.group_size or columns)
    if args.strategy == "tensor":
        return weight.min().reshape(1), weight.max().reshape(1)
    padded = torch.nn.functional.pad(weight, (0, -columns % block[1], 0, -rows % block[0]))
    blocks = padded.unflatten(1, (-1, block[1])).unflatten(0, (-1, block[0]))
    return blocks.amin((1, 3)), blocks.amax((1, 3))


def compress(model, preset, ignore=()):
    """Rounds to nearest with compressed-tensors. Gives its compressor, which can undo that."""
    pytest.importorskip("compressed_tensors")
    from compressed_tensors import ModelCompressor, quantization
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    config = quantization.QuantizationConfig(
        config_groups={preset: ["Linear"]}, ignore=list(ignore)
    )
    quantization.apply_quantization_config(model, config)
    for layer in model.modules():
        if not hasattr(layer, "weight_scale"):
            continue
        weight, args, whole = layer.weight.data, layer.quantization_scheme.weights, None
        if hasattr(layer, "weight_global_scale"):
            whole = layer.weight_global_scale.data = generate_gparam(weight.min(), weight.max())
        scale, zero = calculate_qparams(*extremes(weight, args), args, whole)
        layer.weight_scale.data.copy_(scale)
        if hasattr(layer, "weight_zero_point"):
            layer.weight_zero_point.data.copy_(zero)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    return compressor


PRESETS = ["FP8", "FP8_DYNAMIC", "FP8_BLOCK", "MXFP8A16", "MXFP4A16", "NVFP4A16", "NVFP4", "W8A8"]
PRESETS += ["W4A16", "W4A16_ASYM", "W8A16", "W2A16", "W3A16", "W6A16"]


@pytest.mark.parametrize("preset", PRESETS)
def test_compressed_tensors(torch, preset):
    torch.manual_seed(0)
    layer = torch.nn.Linear(300 if "FP8_" in preset else 384, 200, False, dtype=torch.bfloat16)
    compressor = compress(model := torch.nn.ModuleDict({"fc": layer}), preset)
    save(model.state_dict(), None)
    compressor.update_config("model")
    compressor.decompress_model(model)
    assert model.fc.weight.count_nonzero() > 10_000
    same(lazytensor.load("model", "torch", dtype="BF16"), {"fc.weight": model.fc.weight.data})


@pytest.mark.parametrize("preset", ["MXFP6A16", "LUTB"])
def test_its_other_schemes_are_refused(torch, preset):
    pytest.importorskip("compressed_tensors")
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import preset_name_to_scheme

    form = {"MXFP6A16": "mxfp6-pack-quantized", "LUTB": "lut-b"}[preset]
    scheme = preset_name_to_scheme(preset, ["Linear"])
    names = BaseCompressor.get_value_from_registry(form).compression_param_names(scheme)
    parts = {f"fc.{name}": torch.ones(8, 4, dtype=torch.uint8) for name in names}
    parts["fc.weight_packed"] = torch.ones(8, 96 if "MX" in preset else 64, dtype=torch.uint8)
    save(parts, {"quant_method": "compressed-tensors", "format": form})
    with pytest.raises(ValueError, match=r"'fc.weight'.*no known layout"):
        lazytensor.load("model", dtype="F32")


@pytest.mark.parametrize("scale_format", ["float", "ue8m0"])
def test_transformers_fp8(torch, scale_format):
    transformers = pytest.importorskip("transformers")
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    class Quantizer:
        quantization_config = transformers.FineGrainedFP8Config(scale_fmt=scale_format)

    stored = Fp8Quantize(Quantizer).convert({"fc.weight": [torch.randn(256, 384)]})
    save(stored, Quantizer.quantization_config.to_dict())
    want = Fp8Dequantize(None)._dequantize_one(*stored.values(), torch.float32)
    same(lazytensor.load("model", "torch", dtype="F32"), {"fc.weight": want})


def test_transformers_mxfp4(torch):
    """Its quantiser needs a GPU, so the codes are random."""
    pytest.importorskip("transformers")
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    blocks = torch.randint(256, (4, 96, 5, 16), dtype=torch.uint8)
    scales = torch.randint(110, 135, blocks.shape[:-1], dtype=torch.uint8)
    save({"up_proj_blocks": blocks, "up_proj_scales": scales}, {"quant_method": "mxfp4"})
    want = convert_moe_packed_tensors(blocks, scales)
    same(lazytensor.load("model", "torch", dtype="BF16"), {"up_proj": want})


def asymmetric(torch, bits, groups):
    """A layer whose weights lie on a grid, with its scales and its zero points, some of them 0."""
    torch.manual_seed(bits)
    shape = 96, int(groups.max()) + 1
    scales, zeros = (torch.rand(shape) / 8 + 0.1).half(), torch.randint(1 << bits, shape)
    layer = torch.nn.Linear(len(groups), 96, bias=False)
    codes = torch.randint(1 << bits, layer.weight.shape)
    layer.weight.data = (codes - zeros[:, groups]) * scales.float()[:, groups]
    return layer, scales.float(), zeros


def test_autoawq(torch):
    pytest.importorskip("awq")
    from awq.modules.linear.gemm import WQLinear_GEMM
    from awq.utils.packing_utils import dequantize_gemm

    layer, scales, zeros = asymmetric(torch, 4, torch.arange(256) // 64)
    packed = WQLinear_GEMM.from_linear(layer, 4, 64, scales=scales.T, zeros=zeros.T)
    config = {"quant_method": "awq", "bits": 4, "group_size": 64, "version": "gemm"}
    save(packed.state_dict(prefix="fc."), config)
    want = dequantize_gemm(packed.qweight, packed.qzeros, packed.scales, 4, 64).T
    same(lazytensor.load("model", "torch", dtype="F16"), {"fc.weight": want})
    same(lazytensor.load("model", "torch", dtype="F32"), {"fc.weight": layer.weight.data})


@pytest.mark.parametrize("form", ["gptq", "gptq_v2"])
@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_gptqmodel(torch, bits, form):
    gptqmodel = pytest.importorskip("gptqmodel")
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module

    groups = torch.randperm(256, dtype=torch.int32) // 64
    layer, scales, zeros = asymmetric(torch, bits, groups)
    config = gptqmodel.QuantizeConfig(
        bits=bits, group_size=64, sym=False, desc_act=True, format=form
    )
    packed = TorchLinear(bits, 64, False, True, 256, 96)
    packed.pack_original(layer, scales, zeros, groups)
    want = packed.dequantize_weight().T
    if form == "gptq":
        convert_gptq_v2_to_v1_format_module(packed, config)
    save(packed.state_dict(prefix="fc."), config.to_dict())
    same(lazytensor.load("model", "torch", dtype="F16"), {"fc.weight": want})
    same(lazytensor.load("model", "torch", dtype="F32"), {"fc.weight": layer.weight.data})


@pytest.fixture(scope="module")
def real_model(torch):
    transformers = pytest.importorskip("transformers")
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(REAL_MODEL)
        kind = transformers.AutoModelForSequenceClassification
        return kind, kind.from_pretrained(REAL_MODEL, dtype=torch.bfloat16), tokenizer
    except OSError as error:
        pytest.skip(f"no model hub: {error}")


@pytest.mark.parametrize("preset", ["FP8_BLOCK", "W4A16_ASYM"])
def test_a_real_model_converts_back_to_a_folder_that_transformers_runs(torch, real_model, preset):
    import transformers

    kind, model, tokenizer = real_model
    compressor = compress(model := copy.deepcopy(model), preset, ["classifier"])
    model.save_pretrained("model", max_shard_size="30MB")
    tokenizer.save_pretrained("model")
    compressor.update_config("model")
    assert Tool().run("convert", "model", "out/", "--as", "BF16").returncode == 0

    # The reference's weights, in a model that does not also quantise its activations.
    compressor.decompress_model(model)
    reference = copy.deepcopy(real_model[1])
    assert not reference.load_state_dict(model.state_dict(), strict=False).missing_keys
    converted, report = kind.from_pretrained("out", output_loading_info=True)
    assert not any(report.values())
    assert not hasattr(converted.config, "quantization_config")
    text = transformers.AutoTokenizer.from_pretrained("out")("A fine film.", return_tensors="pt")
    with torch.inference_mode():
        logits = converted(**text).logits
        same(logits, reference(**text).logits)
        assert not torch.equal(logits, real_model[1](**text).logits)
    assert logits.argmax() == 1
