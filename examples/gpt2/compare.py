"""Runs GPT-2 in half its size of memory, and compares the logits with those of transformers."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy

MODEL = "openai-community/gpt2"
PROGRAM = Path(__file__).resolve().parents[2] / "build" / "examples" / "gpt2" / "gpt2"
PROMPT = "A model that does not fit in memory can still be run, one layer at a time, as long as"
STEPS = 6
TOLERANCE = 1e-3


def judge(difference: float, figures: dict[str, int]) -> bool:
    """Prints both figures, and says whether both are in bounds."""
    mb = {name: f"{nbytes / 1e6:.1f}" for name, nbytes in figures.items()}
    bound = figures["budget"] + figures["activations"] + figures["staging"]
    taken = figures["peak"] - figures["idle"]
    close, small = difference <= TOLERANCE, 0 < taken <= bound
    print(
        f"weights: {mb['model']} MB; {mb['loaded']} MB were loaded for {STEPS + 1} passes\n"
        f"logits:  within {difference:.1e} of transformers; "
        f"the bound is {TOLERANCE:.0e}: {'met' if close else 'MISSED'}\n"
        f"process: {mb['peak']} MB at its peak, and {mb['idle']} MB before it opened the model\n"
        f"memory:  {taken / 1e6:.1f} MB for the model; the bound is {bound / 1e6:.1f} (budget "
        f"{mb['budget']} + activations {mb['activations']} + staging {mb['staging']}): "
        f"{'met' if small else 'MISSED'}"
    )
    return close and small


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev example gpt2", description=__doc__)
    parser.add_argument("device", nargs="?", default="cpu", help="cpu, the default, or cuda:N")
    parser.add_argument("--prompt", default=PROMPT)
    args = parser.parse_args()

    import torch
    from huggingface_hub import snapshot_download
    from transformers import AutoModelForCausalLM, AutoTokenizer

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    folder = Path(snapshot_download(MODEL, allow_patterns=files))
    heads = json.loads((folder / "config.json").read_text())["n_head"]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out.npz"
        command = [PROGRAM, args.device, folder / "model.safetensors", heads, out, STEPS]
        command += tokenizer.encode(args.prompt)
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=False)
        if done.returncode:
            return 1
        ours = dict(numpy.load(out))

    reference = AutoModelForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        theirs = reference(torch.from_numpy(ours["tokens"])[None]).logits[0].numpy()
    print(f"text:    {tokenizer.decode(ours['tokens'].tolist())!r}")
    return 0 if judge(numpy.abs(ours["logits"] - theirs).max(), json.loads(done.stdout)) else 1


if __name__ == "__main__":
    sys.exit(main())
