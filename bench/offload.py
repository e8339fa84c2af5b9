"""Generates tokens with a model that has a third of its size in memory, and prints JSON.

offload.py lazytensor|accelerate|whole cached|uncached FOLDER
"""

import json
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
import transformers
from race import BUILD, files_of

TOKENS, WARM_UP = 24, 4
PROMPT = torch.arange(100, 116)[None]


def streamed(folder: Path, budget: int, cached: bool) -> Any:
    sys.path.insert(0, str(BUILD / "python"))
    import lazytensor
    from accelerate import init_empty_weights

    config = transformers.AutoConfig.from_pretrained(folder)
    with init_empty_weights():
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=config.dtype)
    model.tie_weights()
    # The default would see that this host has room, which the uncached runs only pretend it lacks.
    lazytensor.stream_into(folder, model, budget, keep_cached=None if cached else False)
    return model.eval()


class Clock(transformers.StoppingCriteria):  # type: ignore[misc]
    """Times each token. Between them it can empty the page cache, as a lack of room would."""

    def __init__(self, evicted: list[Path]) -> None:
        self.descriptors = [os.open(path, os.O_RDONLY) for path in evicted]
        self.times: list[float] = []
        self.blocks: list[int] = []
        self.start = time.perf_counter()

    def __call__(self, tokens: Any, scores: Any, **options: Any) -> Any:
        self.times.append(time.perf_counter() - self.start)
        self.blocks.append(resource.getrusage(resource.RUSAGE_SELF).ru_inblock)
        for descriptor in self.descriptors:
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        self.start = time.perf_counter()
        return torch.zeros(len(tokens), dtype=torch.bool)


def main(way: str, cache: str, folder: Path, scratch: str) -> None:
    budget = sum(path.stat().st_size for path in files_of(folder)) // 3
    load = transformers.AutoModelForCausalLM.from_pretrained
    if way == "lazytensor":
        model = streamed(folder, budget, cache == "cached")
    elif way == "accelerate":
        model = load(folder, device_map="auto", max_memory={"cpu": budget}, offload_folder=scratch)
    else:
        model = load(folder)
    clock, count = Clock([] if cache == "cached" else files_of(folder)), WARM_UP + TOKENS
    tokens = model.generate(
        PROMPT,
        do_sample=False,
        min_new_tokens=count,
        max_new_tokens=count,
        stopping_criteria=[clock],
    )
    result = {
        "seconds": sum(clock.times[WARM_UP:]) / TOKENS,
        "bytes": (clock.blocks[-1] - clock.blocks[WARM_UP - 1]) * 512 // TOKENS,
        "tokens": tokens[0].tolist(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), temporary)
