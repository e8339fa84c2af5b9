"""load_into() of DTensors, on real ranks. PyTorch's own collectives put each whole together."""

import lazytensor
import pytest

pytest.importorskip("torch")
import torch
from ranks import on_ranks
from safetensors.torch import save_file
from sharded_net import Net, assert_holds, shard, whole
from torch.distributed.algorithms._checkpoint.checkpoint_wrapper import checkpoint_wrapper
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

pytestmark = pytest.mark.plain_build


def as_arrays(state):
    """Tensors would reach a rank through shared memory."""
    return {name: value.numpy() for name, value in state.items()}


def as_tensors(arrays):
    return {name: torch.from_numpy(array) for name, array in arrays.items()}


def hub_file(dtype=torch.bfloat16):
    """As on the Hub, the tied name is left out."""
    net = Net().to(dtype)
    save_file({k: v for k, v in net.state_dict().items() if k != "head.weight"}, "m.safetensors")
    return {name: value.float() for name, value in net.state_dict().items()}


def assert_computes_alike(net, expected):
    reference, ids = Net(), torch.tensor([[0, 3, 4]])
    reference.load_state_dict(expected)
    torch.testing.assert_close(net(ids), reference(ids))


def fill_placements(rank, arrays):
    expected = as_tensors(arrays)
    line, square = init_device_mesh("cpu", (4,)), init_device_mesh("cpu", (2, 2))
    cases = [(line, [it]) for it in (Shard(0), Shard(1), Shard(2), Replicate())]
    cases += [(line, [_StridedShard(1, split_factor=2)]), (DeviceMesh("cpu", [1, 3]), [Shard(1)])]
    for first in (Shard(0), Shard(1), Replicate(), _StridedShard(1, split_factor=2)):
        cases += [(square, [first, second]) for second in (Shard(0), Shard(1), Replicate())]
    for mesh, placements in cases:
        for name, value in expected.items():
            wanted = distribute_tensor(value.double(), mesh, placements, src_data_rank=None)
            dest = torch.full_like(wanted, -1)
            lazytensor.load_into("t.safetensors", {name: dest})
            assert torch.equal(dest.to_local(), wanted.to_local()), (name, placements)
    return len(cases)


def test_each_placement_gets_what_pytorch_would_distribute():
    shapes = {"even": (4, 16, 8), "uneven": (5, 7, 3), "small": (1, 2, 1), "empty": (0, 8, 2)}
    expected = {name: torch.randn(shape) for name, shape in shapes.items()}
    save_file(expected, "t.safetensors")
    assert on_ranks(4, fill_placements, as_arrays(expected)) == [18] * 4


def fill_fsdp(rank, arrays):
    expected = as_tensors(arrays)
    mesh = init_device_mesh("cpu", (3,))
    for device in ("cpu", "meta", "emptied"):
        with torch.device("cpu" if device == "cpu" else "meta"):
            net = shard(Net(), mesh)
        if device == "emptied":
            net.to_empty(device="cpu")
        optimizer = torch.optim.SGD(net.parameters(), 0.1)
        lazytensor.load_into("m.safetensors", net, strict=True)
        assert_holds(net, expected)
        assert net.head.weight is net.embed.weight
        assert_computes_alike(net, expected)
        # That has left the root's parameters gathered.
        lazytensor.load_into("zeros.safetensors", net)
        assert not net(torch.tensor([[1]])).any()
        lazytensor.load_into("m.safetensors", net)
        net(torch.tensor([[1]])).sum().backward()
        optimizer.step()
        assert not torch.equal(whole(net.up.weight), expected["up.weight"])

    wrapped = Net()
    wrapped.up = checkpoint_wrapper(wrapped.up)
    lazytensor.load_into("m.safetensors", shard(wrapped, mesh))
    assert_holds(wrapped, expected)
    assert_computes_alike(wrapped, expected)

    state = shard(Net(), mesh).state_dict()
    assert not lazytensor.load_into("m.safetensors", state).missing
    assert torch.equal(whole(state["head.weight"]), expected["embed.weight"])


def test_an_fsdp_model_starts_from_hub_weights():
    expected = hub_file()
    save_file({name: torch.zeros_like(it) for name, it in expected.items()}, "zeros.safetensors")
    on_ranks(3, fill_fsdp, as_arrays(expected))


def fill_two_dimensions(rank, arrays):
    expected = as_tensors(arrays)
    mesh = init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    plan = {"up": ColwiseParallel(), "down": RowwiseParallel()}
    for net in (
        parallelize_module(Net(), mesh["tp"], plan),
        shard(parallelize_module(Net(), mesh["tp"], plan), mesh["dp"]),
        shard(Net(), mesh),
    ):
        lazytensor.load_into("m.safetensors", net)
        assert_holds(net, expected)
        assert_computes_alike(net, expected)


def test_so_do_tensor_parallel_and_hybrid_models():
    on_ranks(4, fill_two_dimensions, as_arrays(hub_file()))


def refuse(rank):
    mesh = init_device_mesh("cpu", (2,))
    local = torch.zeros(4, 4)
    with pytest.raises(ValueError, match=r"'w'.*placement P.*redistribute"):
        lazytensor.load_into("w.safetensors", {"w": DTensor.from_local(local, mesh, [Partial()])})
    with pytest.raises(ValueError, match=r"F32 \[4, 4\] into F32 \[8, 4\]"):
        lazytensor.load_into("w.safetensors", {"w": DTensor.from_local(local, mesh, [Shard(0)])})
    lying = DTensor.from_local(local[:3], mesh, [Shard(0)], shape=(4, 4), stride=(4, 1))
    with pytest.raises(ValueError, match=r"give this rank \[2, 4\].*local tensor is \[3, 4\]"):
        lazytensor.load_into("w.safetensors", {"w": lying})
    assert not local.any()
    half = distribute_tensor(local.half(), mesh, [Shard(0)])
    with pytest.raises(ValueError, match=r"'w'.*F16"):
        lazytensor.load_into("w.safetensors", {"w": half})

    with torch.device("meta"):
        net = shard(Net(), mesh)
    with pytest.raises(ValueError, match=r"up\.weight"):
        lazytensor.load_into("part.safetensors", net)
    assert all(it.is_meta and it.to_local().is_meta for it in net.parameters())


def test_what_cannot_be_filled_is_refused():
    save_file({"w": torch.full((4, 4), 1e6)}, "w.safetensors")
    save_file({"embed.weight": torch.ones(5, 8)}, "part.safetensors")
    on_ranks(2, refuse)
