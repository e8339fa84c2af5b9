"""A small model for tests of DTensors."""

import torch
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor


class Net(nn.Module):
    """Its sizes leave some of three or four ranks a short shard, and some none."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(5, 8)
        self.up, self.down = nn.Linear(8, 12), nn.Linear(12, 8)
        self.gate = nn.Linear(8, 1)
        self.head = nn.Linear(8, 5, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("shift", torch.randn(8))

    def forward(self, ids):
        hidden = self.down(self.up(self.embed(ids) + self.shift).relu())
        return self.head(hidden * self.gate(hidden))


def shard(net, mesh):
    for part in (net.up, net.down, net):
        fully_shard(part, mesh=mesh)
    return net


def whole(value):
    return value.full_tensor() if isinstance(value, DTensor) else value


def assert_holds(module, expected):
    state = module.state_dict()
    assert state.keys() == expected.keys()
    for name, value in state.items():
        assert torch.equal(whole(value), expected[name].to(value.dtype)), name
