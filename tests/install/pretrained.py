# SPDX-License-Identifier: MIT
"""Has an installed package load a real model, and compares that with transformers' own load."""

import sys
from pathlib import Path

import lazytensor
import torch
from huggingface_hub import hf_hub_download
from lazytensor.transformers import from_pretrained
from transformers import AutoModelForCausalLM

NAME = "openai-community/gpt2"

assert Path(lazytensor.__file__).resolve().is_relative_to(Path(sys.prefix).resolve())
try:
    for file in "config.json", "model.safetensors":
        hf_hub_download(NAME, file)
except OSError as error:
    print(f"SKIP: from_pretrained: cannot download {NAME}: {error}")
    sys.exit(0)

tokens = torch.tensor([[464, 3139, 286, 4881, 318]])
with torch.inference_mode():
    ours = from_pretrained(AutoModelForCausalLM, NAME)(tokens).logits
    theirs = AutoModelForCausalLM.from_pretrained(NAME)(tokens).logits
torch.testing.assert_close(ours, theirs)
print(f"wheel-test: from_pretrained gives transformers' logits for {NAME}")
