"""Folders of random weights with scales: ten layers of a small language model, in one scheme."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file

HIDDEN, INNER, LAYERS, GROUP = 2048, 5632, 10, 128
SHAPES = [(HIDDEN, HIDDEN)] * 4 + [(INNER, HIDDEN)] * 2 + [(HIDDEN, INNER)]


def words(*shape: int) -> torch.Tensor:
    return torch.randint(-(2**31), 2**31, shape, dtype=torch.int32)


def scales(dtype: torch.dtype, *shape: int) -> torch.Tensor:
    return (torch.rand(shape) / 16 + 1 / 32).to(dtype)


def parts_of(scheme: str, rows: int, columns: int) -> dict[str, torch.Tensor]:
    groups = columns // GROUP
    if scheme.startswith("fp8"):
        parts = {
            "weight": (torch.randn(rows, columns) * 60).clamp(-448, 448).to(torch.float8_e4m3fn)
        }
        if scheme == "fp8_block":
            return parts | {"weight_scale_inv": scales(torch.float32, rows // GROUP, groups)}
        return parts | {"weight_scale": scales(torch.bfloat16, rows, 1)}
    if scheme in ("awq", "gptq"):
        parts = {"scales": scales(torch.float16, groups, rows), "qzeros": words(groups, rows // 8)}
        if scheme == "awq":
            return parts | {"qweight": words(columns, rows // 8)}
        order = torch.randperm(columns, dtype=torch.int32) // GROUP
        return parts | {"qweight": words(columns // 8, rows), "g_idx": order}
    codes = words(rows, columns // 8)
    if scheme == "int4":
        parts = {"weight_packed": codes, "weight_shape": torch.tensor([rows, columns])}
        return parts | {"weight_scale": scales(torch.bfloat16, rows, groups)}
    parts = {"weight_packed": codes.view(torch.uint8)}
    if scheme == "mxfp4":
        powers = torch.randint(118, 124, (rows, columns // 32), dtype=torch.uint8)
        return parts | {"weight_scale": powers}
    parts["weight_global_scale"] = torch.tensor([3.0])
    return parts | {"weight_scale": scales(torch.float8_e4m3fn, rows, columns // 16)}


def write_scaled(folder: Path, scheme: str) -> None:
    torch.manual_seed(0)
    tensors = {
        f"layers.{layer}.{number}.{name}": part
        for layer in range(LAYERS)
        for number, shape in enumerate(SHAPES)
        for name, part in parts_of(scheme, *shape).items()
    }
    folder.mkdir(exist_ok=True)
    save_file(tensors, folder / "model.safetensors")
    if scheme == "gptq":
        config = {"quant_method": "gptq", "checkpoint_format": "gptq_v2", "desc_act": True}
        (folder / "config.json").write_text(json.dumps({"quantization_config": config}))
