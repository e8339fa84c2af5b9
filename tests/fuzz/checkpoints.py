# SPDX-License-Identifier: MIT
"""Small PyTorch checkpoints for seeds.py, in both forms and every pickle protocol."""

import argparse
import collections
import io
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch


class Call:
    """Pickles as any call, such as those that older versions wrote."""

    def __init__(self, function: Any, *args: Any) -> None:
        self.call = function, args

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def contents() -> Iterator[Any]:
    w = torch.arange(24.0).reshape(2, 3, 4)
    tagged = torch.ones(2, dtype=torch.bfloat16)
    vars(tagged)["note"] = "é"
    layer = torch.nn.Linear(2, 1)
    torch.nn.init.ones_(layer.weight)
    torch.nn.init.ones_(layer.bias)
    loop: list[Any] = [1]
    loop.append(loop)

    yield layer.state_dict()
    yield w
    yield {"w": w, "tied": w, "t": w.permute(2, 0, 1), "part": w[1, ::2, 1:], "e": w[:0]}
    yield [w[0, 0].expand(3, 4), (torch.tensor(7), {3: torch.tensor([True])})]
    yield {"p": layer.bias, "tagged": tagged, "conj": torch.tensor([1 + 2j]).conj()}
    yield {"f8": w.to(torch.float8_e4m3fn), "u16": w.to(torch.uint16), "neg": torch._neg_view(w)}
    yield {"step": 1 << 40, "big": -(1 << 70), "lr": 0.5, "on": [True, None, -3, 300], "w": w[0]}
    yield {"args": argparse.Namespace(a=1), "set": {1}, "frozen": frozenset([2]), "loop": loop}
    yield {"b": b"\xff", "ba": bytearray(b"x"), "size": w.shape, "on": w.device, "as": w.dtype}
    yield {"np": np.arange(2), "x": np.float32(1), "d": collections.defaultdict(list, k=[w[0]])}
    yield {"sparse": torch.eye(2).to_sparse(), "storage": torch.ones(1).untyped_storage()}
    yield {"f4": w[0].to(torch.uint8).view(torch.float4_e2m1fn_x2)}
    yield Call(collections.OrderedDict, [["w", w[0]], ("x", 1), 2])
    yield Call(torch._utils._rebuild_parameter_with_state, w[0], False, None, ({"a": w[1]}, None))
    yield Call(torch._utils._rebuild_tensor, w._typed_storage(), 1, torch.Size([2]), (3,))
    yield argparse.Namespace(w=w[0])
    yield layer


def saved(zipped: bool) -> Iterator[bytes]:
    for i, content in enumerate(contents()):
        for protocol in (2, 3 + i % 3):
            out = io.BytesIO()
            torch.save(
                content, out, pickle_protocol=protocol, _use_new_zipfile_serialization=zipped
            )
            yield out.getvalue()


def zipped() -> Iterator[bytes]:
    return saved(zipped=True)


def legacy() -> Iterator[bytes]:
    """A storage's key is its address, which differs from run to run."""
    for data in saved(zipped=False):
        for i, key in enumerate(sorted(set(re.findall(rb"\d{7,}", data)))):
            data = data.replace(key, b"%0*d" % (len(key), i))
        yield data
