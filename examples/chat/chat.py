# SPDX-License-Identifier: MIT
"""Answers a prompt with a Hub model: by transformers, whole, and in a third of its size."""

import argparse
import sys
import time
from typing import Any

from lazytensor.transformers import from_pretrained
from transformers import AutoModelForCausalLM, AutoTokenizer


def answer(label: str, model: Any, prompt: Any) -> list[int]:
    start = time.perf_counter()
    output = model.generate(**prompt, max_new_tokens=40, do_sample=False)
    tokens: list[int] = output[0, prompt["input_ids"].shape[1] :].tolist()
    print(
        f"{label}: {len(tokens)} tokens, {len(tokens) / (time.perf_counter() - start):.1f} a second"
    )
    return tokens


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev example chat", description=__doc__)
    parser.add_argument("prompt", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    args = parser.parse_args()

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    chat = [{"role": "user", "content": args.prompt}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    wanted = answer("transformers", AutoModelForCausalLM.from_pretrained(args.model), prompt)

    model = from_pretrained(AutoModelForCausalLM, args.model)
    whole = answer("lazytensor, whole", model, prompt)

    budget = sum(parameter.nbytes for parameter in model.parameters()) // 3
    model = from_pretrained(AutoModelForCausalLM, args.model, budget=budget)
    streamed = answer(f"lazytensor, in {budget / 1e6:.0f} MB", model, prompt)
    stats = model.weight_budget.stats()
    print(
        f"Its weights took at most {stats.bytes_peak / 1e6:.0f} MB, and it read "
        f"{stats.bytes_loaded / len(streamed) / 1e6:.0f} MB for each token."
    )
    print(f"\n{tokenizer.decode(streamed, skip_special_tokens=True)}\n")
    if not wanted == whole == streamed:
        sys.exit("The tokens differ from transformers' own.")
    print("All three gave the same tokens.")


if __name__ == "__main__":
    main()
