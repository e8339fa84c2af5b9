"""The usual ways to merge, and the writer. `mergers.py NAME BASE OTHER OUT` times or makes one."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from storers import Result, timed

# PEFT asks gptqmodel about each layer if that is installed, which then needs optimum.
sys.modules["gptqmodel"] = None  # type: ignore[assignment]
FILE = "model.safetensors"


def size_of(base: Path) -> int:
    return (base / FILE).stat().st_size


def sync(folder: Path) -> None:
    for path in (*folder.iterdir(), folder):
        os.fsync(os.open(path, os.O_RDONLY))


def torch_sum(base: Path, other: Path, out: Path) -> Result:
    from safetensors.torch import load_file, save_file

    def work() -> None:
        a, b = load_file(base / FILE), load_file(other / FILE)
        sums = {k: (0.25 * a[k].float() + 0.75 * b[k].float()).to(a[k].dtype) for k in a}
        save_file(sums, out / FILE)
        sync(out)

    return timed(work, size_of(base), base)


def peft_merge(base: Path, adapter: Path, out: Path) -> Result:
    from peft import PeftModel
    from transformers import LlamaForCausalLM

    def work() -> None:
        model: Any = PeftModel.from_pretrained(LlamaForCausalLM.from_pretrained(base), adapter)
        model.merge_and_unload().save_pretrained(out)
        sync(out)

    return timed(work, size_of(base), base)


def write(base: Path, how: Path, out: Path) -> Result:
    import lazytensor

    tensors = lazytensor.load(base, None)

    def work() -> None:
        if how.name == "save":
            return lazytensor.save(tensors, out)
        with lazytensor.Writer(out, tensors) as writer:
            for name in reversed(tensors) if how.name == "backwards" else tensors:
                writer.write(name, tensors[name])
        return None

    return timed(work, size_of(base), base)


def make_adapter(base: Path, rank: Path, out: Path) -> Result:
    from peft import LoraConfig, get_peft_model
    from transformers import LlamaForCausalLM

    config = LoraConfig(r=int(rank.name), target_modules="all-linear", init_lora_weights=False)
    get_peft_model(LlamaForCausalLM.from_pretrained(base), config).save_pretrained(str(out))
    return {}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*map(Path, sys.argv[2:]))))
