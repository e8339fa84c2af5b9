"""Scaled weights of every layout, made from random codes, with their values by arithmetic."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from arrays import extended

E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
E2M1 = np.concatenate([E2M1, -E2M1])
NAMES = {"float8_e4m3fn": "F8_E4M3", "float8_e5m2": "F8_E5M2", "float8_e8m0fnu": "F8_E8M0"}
NAMES |= {"float8_e4m3fnuz": "F8_E4M3FNUZ", "bfloat16": "BF16"}


@dataclass
class Weight:
    stored: dict
    values: np.ndarray
    scheme: str
    config: dict | None = None
    name: str = "fc.weight"
    others: dict = field(default_factory=dict)  # of config.json


def header_and_data(tensors, metadata=None):
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, array in tensors.items():
        dtype = NAMES.get(array.dtype.name) or f"{array.dtype.kind.upper()}{8 * array.itemsize}"
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    return json.dumps(header).encode(), data


def write(path, tensors):
    text, data = header_and_data(tensors)
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def save(weight, folder="model", *, shards=False):
    """With shards, each part of the weight is in a file of its own."""
    (folder := Path(folder)).mkdir(exist_ok=True)
    if weight.config is not None:
        config = {"quantization_config": weight.config, **weight.others}
        (folder / "config.json").write_text(json.dumps(config))
    if not shards:
        write(folder / "model.safetensors", weight.stored)
        return folder
    places = {}
    for number, (name, array) in enumerate(weight.stored.items(), 1):
        places[name] = f"model-{number:05}-of-{len(weight.stored):05}.safetensors"
        write(folder / places[name], {name: array})
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def rng():
    return np.random.default_rng(7)


def scales(shape, dtype="float32"):
    dtype = extended(dtype) if dtype in NAMES else dtype
    return np.asarray(rng().uniform(0.02, 0.5, shape)).astype(dtype)


def exponents(shape):
    codes = rng().integers(115, 130, shape, np.uint8)
    return codes, np.exp2(codes - np.float32(127))


def spread(grid, shape, block):
    """A scale for each code."""
    grid = grid.astype(np.float32).repeat(block[0], -2).repeat(block[1], -1)
    return grid[..., : shape[-2], : shape[-1]]


def grid_of(shape, block):
    return (*shape[:-2], -(-shape[-2] // block[0]), -(-shape[-1] // block[1]))


def pack(codes, bits, axis=-1):
    """Into words of 32 bits, each code from its lowest bit on."""
    codes = np.moveaxis(codes.astype(np.uint8), axis, -1)
    each = np.unpackbits(codes[..., None], axis=-1, count=bits, bitorder="little")
    each = each.reshape(*codes.shape[:-1], -1)
    each = np.pad(each, [(0, 0)] * (each.ndim - 1) + [(0, -each.shape[-1] % 32)])
    words = np.ascontiguousarray(np.packbits(each, axis=-1, bitorder="little")).view("<i4")
    return np.ascontiguousarray(np.moveaxis(words, -1, axis))


def fp8_codes(shape, dtype="float8_e4m3fn"):
    return (rng().standard_normal(shape) * 30).astype(extended(dtype))


def fp8(shape, scale_shape, scheme, ending="weight_scale", dtype="float8_e4m3fn", wide="float32"):
    codes, scale = fp8_codes(shape, dtype), scales(scale_shape, wide)
    wide_scale = scale.astype(np.float32).reshape(scale.shape + (1,) * (codes.ndim - scale.ndim))
    stored = {"fc.weight": codes, f"fc.{ending}": scale, "fc.input_scale": scales(())}
    return Weight(stored, codes.astype(np.float32) * wide_scale, scheme)


def fp8_blocks(shape, block=(128, 128), *, stated=True, powers=False, ending="weight_scale_inv"):
    codes, grid = fp8_codes(shape), grid_of(shape, block)
    scale, real = exponents(grid) if powers else (scales(grid),) * 2
    config = {"quant_method": "fp8", "weight_block_size": block} if stated else None
    scheme = "MXFP8" if block == (1, 32) else f"FP8 block {block[0]}x{block[1]}"
    values = codes.astype(np.float32) * spread(real, shape, block)
    return Weight({"fc.weight": codes, f"fc.{ending}": scale}, values, scheme, config)


def fp8_modelopt_blocks():
    weight = fp8_blocks((256, 384), stated=False, ending="weight_scale")
    weight.stored["fc.weight_scale"] = weight.stored["fc.weight_scale"].reshape(2, 1, 3, 1)
    return weight


def int8():
    codes, zeros = (rng().integers(-128, 128, shape, np.int8) for shape in [(50, 70), (50, 1)])
    scale = scales((50, 1), "bfloat16")
    stored = {"fc.weight": codes, "fc.weight_scale": scale, "fc.weight_zero_point": zeros}
    values = (codes.astype(np.float32) - zeros) * scale.astype(np.float32)
    return Weight(stored, values, "INT8 per channel")


def packed(shape, bits, group, *, zeros=False, order=False):
    codes, grid = rng().integers(1 << bits, size=shape), grid_of(shape, (1, group))
    zero = rng().integers(1 << bits, size=grid) if zeros else np.full(grid, 1 << bits - 1)
    groups = np.arange(shape[-1], dtype=np.int32) // group
    stored = {"fc.weight_packed": pack(codes, bits), "fc.weight_scale": scales(grid, "float16")}
    stored["fc.weight_shape"] = np.array(shape)
    if zeros:
        stored["fc.weight_zero_point"] = pack(zero, bits, -2)
    if order:
        stored["fc.weight_g_idx"] = groups = rng().permutation(groups)
    values = (codes - zero[..., groups]).astype(np.float32) * stored["fc.weight_scale"][..., groups]
    weights = {"num_bits": bits, "group_size": group, "symmetric": not zeros}
    weights["actorder"] = "group" if order else None
    config = {"quant_method": "compressed-tensors", "config_groups": {"0": {"weights": weights}}}
    sharing = "per channel" if group == shape[-1] else f"group {group}"
    return Weight(stored, values, f"INT{bits} {sharing}", config)


def fp4_codes(shape):
    codes = rng().integers(16, size=shape, dtype=np.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, E2M1[codes]


def mxfp4(codes_name="weight_packed", scale_name="weight_scale", *, typed=False):
    (codes, values), (scale, real) = fp4_codes((21, 160)), exponents((21, 5))
    if typed:
        codes, scale = codes.view(np.int8), scale.view(extended("float8_e8m0fnu"))
    stored = {f"fc.{codes_name}": codes, f"fc.{scale_name}": scale}
    return Weight(stored, values * real.repeat(32, -1), "MXFP4")


def gpt_oss(joint):
    (codes, values), (scale, real) = fp4_codes((3, 40, 96)), exponents((3, 40, 3))
    name = "mlp.down_proj" if joint == "_" else "mlp.mlp2_weight"
    stored = {f"{name}{joint}blocks": codes.reshape(3, 40, 3, 16), f"{name}{joint}scales": scale}
    values = values * real.repeat(32, -1)
    return Weight(stored, values.swapaxes(1, 2) if joint == "_" else values, "MXFP4", name=name)


def nvfp4(*, modelopt):
    (codes, values), scale = fp4_codes((33, 80)), scales((33, 5), "float8_e4m3fn")
    whole, real = np.array([37.3], np.float32), scale.astype(np.float32)
    names = ("weight", "weight_scale_2") if modelopt else ("weight_packed", "weight_global_scale")
    stored = {f"fc.{names[0]}": codes, "fc.weight_scale": scale, f"fc.{names[1]}": whole}
    real = real * whole if modelopt else real / whole
    return Weight(stored, values * real.repeat(16, -1), "NVFP4")


def awq(inputs=192, outputs=72, group=64, *, zeros=True):
    def pack_awq(codes):
        return pack(codes.reshape(len(codes), -1, 4, 2).swapaxes(2, 3).reshape(codes.shape), 4)

    codes, grid = rng().integers(16, size=(inputs, outputs)), (inputs // group, outputs)
    zero = rng().integers(16, size=grid) if zeros else np.full(grid, 8)
    stored = {"fc.qweight": pack_awq(codes), "fc.scales": scales(grid, "float16")}
    if zeros:
        stored["fc.qzeros"] = pack_awq(zero)
    values = (codes - zero.repeat(group, 0)).astype("f4") * stored["fc.scales"].repeat(group, 0)
    config = {"quant_method": "awq", "bits": 4, "group_size": group, "zero_point": zeros}
    return Weight(stored, values.T, f"AWQ INT4 group {group}", config)


def gptq(bits=4, inputs=224, outputs=96, group=64, *, order=False, form="gptq"):
    codes, grid = rng().integers(1 << bits, size=(inputs, outputs)), (-(-inputs // group), outputs)
    zero, groups = rng().integers(1, 1 << bits, grid), np.arange(inputs, dtype=np.int32) // group
    groups = rng().permutation(groups) if order else groups
    stored = {"fc.qweight": pack(codes, bits, 0), "fc.scales": scales(grid, "float16")}
    stored |= {"fc.qzeros": pack(zero - (form == "gptq"), bits), "fc.g_idx": groups}
    values = (codes - zero[groups]).astype(np.float32) * stored["fc.scales"][groups]
    config = {"quant_method": "gptq", "bits": bits, "group_size": group, "desc_act": order}
    config["checkpoint_format"] = form
    return Weight(stored, values.T, f"GPTQ INT{bits} group {group}", config)


def gptq_of_gpt2():
    weight = gptq(inputs=128, outputs=128)
    weight.values, weight.others = weight.values.T, {"model_type": "gpt2"}
    return weight


WEIGHTS = {
    "fp8 tensor": lambda: fp8((40, 50), (), "FP8 per tensor"),
    "fp8 comfy": lambda: fp8((40, 50), (1,), "FP8 per tensor", "scale_weight", "float8_e5m2"),
    "fp8 mistral": lambda: fp8((40, 50), (), "FP8 per tensor", "qscale_weight", wide="bfloat16"),
    "fp8 channel": lambda: fp8((40, 50), (40, 1), "FP8 per channel", dtype="float8_e4m3fnuz"),
    "fp8 channel vector": lambda: fp8((50, 50), (50,), "FP8 per channel", wide="float64"),
    "fp8 experts": lambda: fp8((3, 20, 50), (3, 1, 1), "FP8 per matrix"),
    "fp8 experts' channels": lambda: fp8((3, 20, 50), (3, 20, 1), "FP8 per channel"),
    "fp8 experts' columns": lambda: fp8((3, 20, 50), (3, 1, 50), "FP8 per channel"),
    "fp8 convolution": lambda: fp8((6, 5, 3, 3), (6, 1, 1, 1), "FP8 per channel"),
    "fp8 blocks": lambda: fp8_blocks((300, 200)),
    "fp8 blocks unstated": lambda: fp8_blocks((300, 200), stated=False),
    "fp8 blocks of 64": lambda: fp8_blocks((192, 320), (64, 64), stated=False),
    "fp8 odd blocks": lambda: fp8_blocks((300, 200), (100, 70)),
    "fp8 experts' blocks": lambda: fp8_blocks((3, 130, 260), powers=True, ending="scale"),
    "fp8 modelopt blocks": fp8_modelopt_blocks,
    "mxfp8": lambda: fp8_blocks((9, 96), (1, 32), powers=True, ending="weight_scale"),
    "int8": int8,
    "int4": lambda: packed((37, 384), 4, 128),
    "int4 zeros": lambda: packed((37, 96), 4, 32, zeros=True),
    "int4 channel": lambda: packed((20, 101), 4, 101, zeros=True),
    "int4 reordered": lambda: packed((20, 256), 4, 32, zeros=True, order=True),
    "int4 experts": lambda: packed((3, 13, 64), 4, 32, zeros=True),
    **{f"int{n} packed": lambda n=n: packed((35, 80), n, 16, zeros=True) for n in (2, 3, 5, 7, 8)},
    "mxfp4": mxfp4,
    "mxfp4 deepseek": lambda: mxfp4("weight", "scale", typed=True),
    "mxfp4 gpt-oss": lambda: gpt_oss("_"),
    "mxfp4 gpt-oss original": lambda: gpt_oss("."),
    "nvfp4": lambda: nvfp4(modelopt=False),
    "nvfp4 modelopt": lambda: nvfp4(modelopt=True),
    "awq": awq,
    "awq symmetric": lambda: awq(zeros=False),
    **{f"gptq {n}": lambda n=n: gptq(n) for n in (2, 3, 4, 8)},
    "gptq reordered": lambda: gptq(order=True, group=16),
    "gptq v2": lambda: gptq(order=True, form="gptq_v2"),
    "gptq gpt2": gptq_of_gpt2,
}

# Wide and tall enough for several chunks, tiles and windows.
LARGE = {
    "fp8": lambda: fp8_blocks((700, 5000)),
    "fp8 wide": lambda: fp8_blocks((3, 300_000)),
    "int4": lambda: packed((300, 12288), 4, 128, zeros=True),
    "awq": lambda: awq(256, 12000, 128),
    "gptq": lambda: gptq(3, 1024, 3104, 32, order=True),
}
