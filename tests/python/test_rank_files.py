"""Checkpoints that are a file or a metadata file for each rank."""

import contextlib
import math
import shutil
from pathlib import Path

import lazytensor
import pytest
from cli.conftest import tool  # noqa: F401

torch = pytest.importorskip("torch")

import torch.distributed as dist  # noqa: E402
import torch.distributed.checkpoint as dcp  # noqa: E402
from dcp_folders import assert_same, grid, noise, save, wholes  # noqa: E402
from sharded_net import Net, shard  # noqa: E402
from torch.distributed.device_mesh import init_device_mesh  # noqa: E402
from torch.distributed.fsdp import fully_shard  # noqa: E402
from torch.distributed.tensor import (  # noqa: E402
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
)
from torch.distributed.tensor.debug import _clear_sharding_prop_cache  # noqa: E402
from torch.distributed.tensor.parallel import (  # noqa: E402
    ColwiseParallel,
    RowwiseParallel,
    parallelize_module,
)
from torch.distributed.tensor.placement_types import _StridedShard  # noqa: E402
from torch.testing._internal.distributed.fake_pg import FakeStore  # noqa: E402

ERRORS = OSError, ValueError


@contextlib.contextmanager
def as_rank(rank, *shape):
    dist.init_process_group("fake", rank=rank, world_size=math.prod(shape), store=FakeStore())
    try:
        yield init_device_mesh("cpu", shape, mesh_dim_names=("dp", "tp")[: len(shape)])
    finally:
        dist.destroy_process_group()
        _clear_sharding_prop_cache()  # it would give the next rank this one's mesh


def save_ranks(make, *shape, name="c/rank{}.pt"):
    Path(name).parent.mkdir(exist_ok=True)
    for rank in range(math.prod(shape)):
        with as_rank(rank, *shape) as mesh:
            torch.save(make(mesh), name.format(rank))


def cut(tensor, mesh, *placements):
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)


def net():
    torch.manual_seed(0)
    return Net()


@pytest.mark.parametrize("shape", [(3,), (4,), (2, 2)], ids=str)
def test_the_state_dicts_of_fsdp2(shape, tool):  # noqa: F811
    save_ranks(lambda mesh: shard(net(), mesh).state_dict(), *shape)
    for path in "c", "c/rank*.pt":
        assert_same(lazytensor.load(path, "torch"), net().state_dict())
    torch.save(net().state_dict(), "whole.pt")
    assert tool.run("diff", "c/rank*.pt", "whole.pt").returncode == 0
    assert tool.run("verify", "c/rank*.pt").returncode == 0
    assert tool.run("convert", "c", "out/").returncode == 0
    assert tool.hashes("out") == tool.hashes("c")


def test_fsdp2_over_tensor_parallelism():
    def sharded(mesh):
        model = net()
        styles = {"up": ColwiseParallel(), "down": RowwiseParallel()}
        parallelize_module(model, mesh["tp"], styles, src_data_rank=None)
        return fully_shard(model, mesh=mesh["dp"]).state_dict()

    save_ranks(sharded, 3, 2)
    assert "_StridedShard" in str(lazytensor.open("c/rank0.pt").metadata["up.weight.placements"])
    assert_same(lazytensor.load("c", "torch"), net().state_dict())


def test_placements_are_right_or_refused():
    placements = [Replicate(), Shard(0), Shard(1), _StridedShard(0, split_factor=3)]
    state = {
        f"{rows} {first} {second}": (noise(rows, 5), first, second)
        for rows in (1, 7, 10, 12, 13)
        for first in placements
        for second in placements[:3]
    }
    save_ranks(lambda mesh: {k: cut(v[0], mesh, *v[1:]) for k, v in state.items()}, 2, 3)
    file = lazytensor.open("c")
    for name, (tensor, first, second) in state.items():
        try:
            got = file[name].load("torch")
        except ValueError as error:
            assert isinstance(first, _StridedShard) and f"'{name}'" in str(error)
            assert second != Shard(0) or len(tensor) % 6
        else:
            assert torch.equal(got, tensor), name


def test_nesting_values_and_what_is_refused():
    def state(mesh):
        partial = DTensor.from_local(noise(2), mesh, [Partial()])
        own = torch.full((2,), mesh.get_rank())
        model = {"w": cut(noise(5, 2), mesh, Shard(0)), "b": noise(2)}
        return {"model": model, "step": 4, "own": own, "partial": partial}

    save_ranks(state, 2, name="c/model_world_size_2_rank_{}.pt")
    for rank in range(2):
        for side in "optim", "extra_state":
            torch.save({"t": noise(1)}, f"c/{side}_world_size_2_rank_{rank}.pt")
    file = lazytensor.open("c")
    assert file.metadata == {"step": 4}
    with pytest.raises(ERRORS, match=r"'own'.*different values"):
        file["own"]
    with pytest.raises(ERRORS, match=r"'partial'.*Partial"):
        file["partial"]
    target = {"model": {"w": torch.zeros(5, 2), "b": torch.zeros(2)}, "step": 0}
    lazytensor.load_into(file, target, strict=False)
    assert_same(target["model"], {"w": noise(5, 2), "b": noise(2)})
    assert target["step"] == 4


def test_a_missing_rank_and_a_rank_of_another_save():
    save_ranks(lambda mesh: {"w": cut(noise(6), mesh, Shard(0))}, 3)
    save_ranks(lambda mesh: {"w": cut(noise(6, seed=1), mesh, Shard(0))}, 3, name="d/rank{}.pt")
    shutil.copy("d/rank0.pt", "c/rank3.pt")
    with pytest.raises(ERRORS, match=r"'w'.*rank0.pt and c/rank3.pt have different values"):
        lazytensor.load("c")
    Path("d/rank2.pt").unlink()
    with pytest.raises(ERRORS, match=r"'w'.*leave holes"):
        lazytensor.load("d")


def test_numbered_whole_checkpoints_are_not_ranks():
    Path("c").mkdir()
    for step in range(2):
        torch.save({"w": noise(2)}, f"c/step{step}.pt")
    with pytest.raises(ERRORS, match="several models"):
        lazytensor.open("c")
    with pytest.raises(FileNotFoundError):
        lazytensor.open("c/step*.pt")


@pytest.mark.filterwarnings("ignore")
def test_metadata_for_each_rank(tool):  # noqa: F811
    for rank in range(4):
        with as_rank(rank, 2, 2) as mesh:
            state = {"w": cut(noise(7, 3), mesh, Replicate(), Shard(0)), "b": noise(3)}
            state |= {"own": torch.tensor(rank), "rank": rank}
            dcp.save(state, checkpoint_id="c", use_collectives=False)
    expected = {"w": noise(7, 3), "b": noise(3)}
    assert_same(lazytensor.load("c", "torch", only="[wb]"), expected)
    with pytest.raises(ERRORS, match=r"'own'.*different values"):
        lazytensor.load("c")
    third = lazytensor.load("c/__3.metadata", "torch")
    assert third.pop("rank") == 3
    assert_same(third, {**expected, "own": torch.tensor(3)})
    assert tool.run("sum", "c").returncode == 0
    assert len(list(Path("c").glob("*.ltsum"))) == 8


@pytest.mark.parametrize("mapping", [None, {"rows": 1, "columns": 2, "short": 2, "plain": 1}])
def test_the_shards_of_huggingface_storage_writer(mapping):
    state = {
        "rows": grid(noise(9, 4), 3),
        "columns": grid(noise(4, 7, dtype=torch.bfloat16), 1, 3),
        "short": grid(noise(2, 2), 3),
        "plain": torch.tensor(3),
    }
    options = {"save_distributed": True, "fqn_to_index_mapping": mapping}
    save(state, "c", 3, dcp.HuggingFaceStorageWriter, **options)
    assert lazytensor.open("c").metadata == {"format": "pt"}
    assert_same(lazytensor.load("c", "torch"), wholes(state))
    for file in Path("c").glob("shard-00002-*"):
        file.unlink()
    with pytest.raises(ERRORS, match=r"'rows'.*leave holes"):
        lazytensor.open("c")["rows"]
