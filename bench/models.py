"""Models up to their first token, and mapped weights up to one pass. `models.py NAME PATH`"""

import sys
from functools import partial
from types import SimpleNamespace
from typing import Any

import lazytensor
import torch
from peers import PEERS, Work, main

PROMPT = [[1, 400, 500, 600, 700, 800, 900, 1000]]


def first_token(ours: bool, path: str) -> Work:
    """A further argument is a dtype. The model's code is imported before the clock starts."""
    import transformers
    from lazytensor.transformers import from_pretrained

    auto = transformers.AutoModelForCausalLM
    getattr(transformers, transformers.AutoConfig.from_pretrained(path).architectures[0])
    load = partial(from_pretrained, auto) if ours else auto.from_pretrained

    def work() -> list[Any]:
        model = load(path, dtype=sys.argv[3] if sys.argv[3:] else "auto")
        with torch.inference_mode():
            model(torch.tensor(PROMPT)).logits[0, -1].argmax().item()
        return list(model.parameters())

    return work


def one_pass(tensors: dict[str, Any]) -> list[Any]:
    for tensor in tensors.values():
        tensor.view(-1).view(torch.int64).sum()
    return list(tensors.values())


def safetensors_mapped(path: str) -> Work:
    from safetensors.torch import load_file

    return lambda: one_pass(load_file(path))


def mapped(path: str) -> Work:
    return lambda: one_pass(lazytensor.load(path, "torch", mmap=True))


def copy_each(pairs: Any) -> list[Any]:
    """As an engine's load_weights does, into a parameter that it has already."""
    parameter, nbytes = torch.empty(256 << 20, dtype=torch.uint8), 0
    for _, tensor in pairs:
        parameter[: tensor.nbytes].copy_(tensor.view(-1).view(torch.uint8))
        nbytes += tensor.nbytes
    return [SimpleNamespace(nbytes=nbytes)]


def safetensors_each(path: str) -> Work:
    from safetensors import safe_open

    def work() -> list[Any]:
        file: Any = safe_open(path, "pt")  # type: ignore[no-untyped-call, unused-ignore]
        return copy_each((name, file.get_tensor(name)) for name in file.keys())  # noqa: SIM118

    return work


def iterate(mmap: bool, path: str) -> Work:
    return lambda: copy_each(lazytensor.iterate(path, "torch", mmap=mmap))


PEERS.update(
    ours=partial(first_token, True),
    transformers=partial(first_token, False),
    mapped=mapped,
    safetensors_mapped=safetensors_mapped,
    iterate=partial(iterate, False),
    iterate_mapped=partial(iterate, True),
    safetensors_each=safetensors_each,
)

if __name__ == "__main__":
    main()
