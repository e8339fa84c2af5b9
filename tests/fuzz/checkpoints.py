# SPDX-License-Identifier: MIT
"""Small PyTorch checkpoints for seeds.py, in both forms and every pickle protocol."""

import argparse
import collections
import http
import io
import pathlib
import re
import warnings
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


class Shard:
    """Pickles as a DTensor does, with no process group."""

    def __init__(self, local: torch.Tensor) -> None:
        self.local = local

    def __reduce__(self) -> tuple[Any, ...]:
        from torch.distributed import tensor

        mesh = argparse.Namespace(mesh=torch.arange(2), _coordinate_on_dim=[1])
        spec = argparse.Namespace(mesh=mesh, placements=(tensor.Shard(0),))
        state = None, {"_local_tensor": self.local, "_spec": spec}
        wrap, args = torch._utils._rebuild_wrapper_subclass, (tensor.DTensor, torch.float32, (6, 4))
        return torch._tensor._rebuild_from_type_v2, (wrap, tensor.DTensor, args, state)


def other_kinds(w: torch.Tensor, layer: torch.nn.Module) -> Iterator[Any]:
    matrix, cube = w.reshape(4, 6) % 3, w.numpy()
    net = torch.nn.ModuleList([layer, layer])
    net.register_buffer("cache", w[0], persistent=False)
    graph = argparse.Namespace(path=pathlib.PurePosixPath("/a"), kind=torch.half, net=net)
    graph.links = [argparse.Namespace(back=graph, w=w[0, 0])] * 2
    scales, zeros = torch.tensor([0.5, 1, 2]), torch.tensor([0, 1, 2])

    yield {"graph": graph, (1, "a"): w[0], http.HTTPStatus.OK: {w[1]: 1}, np.str_("é"): {w[0]}}
    yield {"f": cube.T, "k": cube.transpose(1, 0, 2), "big": cube.astype(">i2"), "e": cube[:0]}
    yield {"long": np.arange(200.0), "objects": np.array([None, 1]), "text": np.array(["a"])}
    yield [torch.sparse_coo_tensor([[1, 0, 1]], w[0].half(), (2, 4), check_invariants=True)]
    yield [matrix.to_sparse_csr(), matrix.expand(2, 4, 6).to_sparse_csc()]
    yield [matrix.to_sparse_bsr((2, 3)), matrix.to_sparse_bsr((2, 2)).t()]
    yield [torch.quantize_per_tensor(w, 0.5, 3, torch.qint32)[1].t()]
    yield [torch.quantize_per_channel(w, scales, zeros, 1, torch.quint8)]
    yield {"w": Shard(w[0])}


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
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch calls some kinds beta, and others deprecated
        others = list(other_kinds(w, layer))
    yield from others


def saved(zipped: bool) -> Iterator[bytes]:
    for i, content in enumerate(contents()):
        for protocol in (2, (1, 3, 4, 5)[i % 4]):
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
