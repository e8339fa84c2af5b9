# SPDX-License-Identifier: MIT
"""Loads three real models through lazytensor, and compares their outputs with the usual loading."""

import sys
from typing import Any

import lazytensor
import timm
import torch
import transformers
from huggingface_hub import hf_hub_download


def weights_of(name: str) -> str:
    return hf_hub_download(name, "model.safetensors")


def with_transformers(name: str, model_class: Any) -> tuple[torch.Tensor, torch.Tensor]:
    # The model adopts the tensors, and transformers still renames old keys and ties weights.
    ours = model_class.from_pretrained(
        None,
        config=transformers.AutoConfig.from_pretrained(name),
        state_dict=lazytensor.load(weights_of(name), framework="torch"),
    )
    usual = model_class.from_pretrained(name)
    tokens = torch.randint(usual.config.vocab_size, (2, 32))
    return ours(tokens).logits, usual(tokens).logits


def with_timm(name: str) -> tuple[torch.Tensor, torch.Tensor]:
    # Where the names agree, the file is read straight into a module's own parameters.
    ours = timm.create_model(f"hf-hub:{name}", pretrained=False).eval()
    lazytensor.load_into(weights_of(name), ours, strict=True)
    usual = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    images = torch.randn(2, 3, 224, 224)
    return ours(images), usual(images)


def report(name: str, ours: torch.Tensor, usual: torch.Tensor) -> bool:
    same: bool = torch.equal(ours, usual)
    verdict = "identical" if same else f"DIFFERENT, by up to {(ours - usual).abs().max():.3g}"
    print(f"{name}: {ours.numel():,} outputs, {verdict}", flush=True)
    return same


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    gpt2, bert = "openai-community/gpt2", "google-bert/bert-base-uncased"
    resnet = "timm/resnet50.a1_in1k"
    same = [
        report(gpt2, *with_transformers(gpt2, transformers.GPT2LMHeadModel)),
        report(bert, *with_transformers(bert, transformers.BertForMaskedLM)),
        report(resnet, *with_timm(resnet)),
    ]
    sys.exit(0 if all(same) else 1)


if __name__ == "__main__":
    main()
