"""lazytensor.dcp.Reader, on what PyTorch's own writer leaves, and on ours."""

import argparse
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")
import torch
import torch.distributed.checkpoint as dcp
from lazytensor import _frameworks
from lazytensor.dcp import Reader, Writer
from ranks import on_ranks
from safetensors.torch import save_file
from torch.distributed.checkpoint.state_dict_loader import _load_state_dict_from_keys
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

pytestmark = [
    pytest.mark.plain_build,
    pytest.mark.filterwarnings("ignore:torch.distributed is|ComplexHalf"),
]

WRITERS = {"stock": dcp.FileSystemWriter, "ours": Writer}


def weights():
    values = torch.arange(2048 * 3000.0).reshape(2048, 3000)
    return {"large": values, "uneven": values[:5, :7].bfloat16(), "one row": values[:1, :2].long()}


def sharded(state, ranks, dim):
    mesh = init_device_mesh("cpu", (ranks,))
    return {
        name: distribute_tensor(value, mesh, [Shard(dim)], src_data_rank=None)
        for name, value in state.items()
    }


def save_rows(rank, writer):
    dcp.save(sharded(weights(), 2, 0), storage_writer=WRITERS[writer]("c"))


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def load_shards(rank):
    shares = []
    for dim in (1, 0):
        expected = sharded(weights(), 3, dim)
        state = {name: torch.zeros_like(value) for name, value in expected.items()}
        before = bytes_read()
        dcp.load(state, storage_reader=Reader("c"))
        shares.append((bytes_read() - before) / state["large"].to_local().nbytes)
        for name, value in expected.items():
            assert torch.equal(state[name].to_local(), value.to_local()), name
    return shares[1]


@pytest.mark.parametrize("writer", WRITERS)
def test_each_of_three_ranks_reads_its_own_part_of_what_two_saved(writer):
    on_ranks(2, save_rows, writer)
    if writer == "stock":  # Ours are not cached, and reads by io_uring are not counted.
        assert all(0.99 < share < 1.1 for share in on_ranks(3, load_shards))
    else:
        on_ranks(3, load_shards)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_whole_state_is_rebuilt_as_by_pytorchs_reader(writer):
    noise = torch.randint(2, (6, 16), dtype=torch.uint8)
    tensors = {name: noise.view(getattr(torch, name)) for name in _frameworks.OUR_NAMES}
    rest = {"list": [torch.tensor(3.0), {"a.b": (1, "x")}], "none": None, "e": torch.ones(0, 2)}
    dcp.save({"tensors": tensors, "rest": rest}, storage_writer=WRITERS[writer]("c"))
    found = _load_state_dict_from_keys(storage_reader=Reader("c"))
    assert found["rest"].pop("e").shape == rest.pop("e").shape
    assert found["rest"] == rest
    for name, tensor in tensors.items():
        assert found["tensors"][name].dtype == tensor.dtype
        assert torch.equal(found["tensors"][name].view(torch.uint8), noise), name


def test_any_other_model_is_read_and_cast():
    Path("hub").mkdir()
    save_file(weights(), "hub/model.safetensors")
    state = {name: torch.zeros(it.shape[::-1]).T for name, it in weights().items()}
    dcp.load(state, storage_reader=Reader("hub"))
    torch.testing.assert_close(state, weights(), check_dtype=False, rtol=0, atol=0)
    narrow = {"large": torch.zeros(2048, 3000, dtype=torch.half)}
    with pytest.raises(dcp.CheckpointException, match=r"'large'.*F16"):
        dcp.load(narrow, storage_reader=Reader("hub"))
    dcp.load(narrow, storage_reader=Reader("hub", saturate=True))
    assert narrow["large"].max() == 65504


def test_destinations_may_be_tied_or_overlap():
    flat = torch.arange(10.0)
    dcp.save({"all": flat, "tied": flat, "part": flat[2:5]}, checkpoint_id="c")
    dest = torch.zeros(10)
    dcp.load({"all": dest, "tied": dest.view(10), "part": dest[2:5]}, storage_reader=Reader("c"))
    assert torch.equal(dest, flat)


def test_a_planner_with_one_buffer_gets_one_item_at_a_time():
    class Doubling(dcp.DefaultLoadPlanner):
        buffer = torch.zeros(3)

        def resolve_tensor(self, item):
            return self.buffer

        def commit_tensor(self, item, tensor):
            self.state_dict[item.dest_index.fqn].copy_(2 * tensor)

    dcp.save({"a": torch.ones(3), "b": torch.full((3,), 5.0)}, checkpoint_id="c")
    state = {"a": torch.zeros(3), "b": torch.zeros(3)}
    dcp.load(state, storage_reader=Reader("c"), planner=Doubling())
    assert (state["a"].tolist(), state["b"].tolist()) == ([2] * 3, [10] * 3)


class Runs:
    def __reduce__(self):
        return Path("ran").touch, ()


def test_no_value_is_run_unless_that_is_asked_for():
    generator = np.random.RandomState(1).get_state()
    state = {"code": Runs(), "args": argparse.Namespace(lr=1), "rng": generator, "n": np.int64(4)}
    dcp.save(state, checkpoint_id="c")
    dcp.load(found := {"rng": None, "n": None}, storage_reader=Reader("c"))
    np.testing.assert_equal(found, {"rng": generator, "n": 4})
    with pytest.raises(dcp.CheckpointException, match=r"'code' is not plain.*weights_only=False"):
        dcp.load({"code": None}, storage_reader=Reader("c"))
    assert not Path("ran").exists()
    with torch.serialization.safe_globals([argparse.Namespace]):
        dcp.load(found := {"args": None}, storage_reader=Reader("c"))
    assert found["args"].lr == 1
    dcp.load({"code": None}, storage_reader=Reader("c", weights_only=False))
    assert Path("ran").exists()


def test_a_tensor_that_cannot_be_read_fails_only_a_load_that_wants_it():
    odd = torch.zeros(4, dtype=torch.int32).view(torch.complex32)
    dcp.save({"odd": odd, "w": torch.ones(1)}, checkpoint_id="c")
    dcp.load(state := {"w": torch.zeros(1)}, storage_reader=Reader("c"))
    assert state == {"w": 1}
    with pytest.raises(dcp.CheckpointException, match=r"'odd'.*complex32"):
        dcp.load({"odd": odd}, storage_reader=Reader("c"))


def load_half(rank):
    state = sharded({"large": torch.zeros(2048, 3000)}, 4, 0)
    with pytest.raises(dcp.CheckpointException, match=r"large") as caught:
        dcp.load(state, storage_reader=Reader("c"))
    return list(caught.value.failures)


def test_a_flipped_bit_fails_the_rank_that_reads_only_part_of_its_chunk():
    on_ranks(2, save_rows, "ours")
    (file,) = Path("c").glob("__1_*.distcp")
    content = bytearray(file.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    file.write_bytes(content)
    assert on_ranks(4, load_half) == [[3]] * 4


def test_a_folder_of_ours_that_pytorch_has_saved_over_is_read():
    dcp.save({"w": torch.ones(3), "step": 1}, storage_writer=Writer("c"))
    dcp.save({"w": torch.zeros(3), "step": 2}, checkpoint_id="c")
    dcp.load(state := {"w": torch.ones(3), "step": 0}, storage_reader=Reader("c"))
    assert (state["w"].tolist(), state["step"]) == ([0, 0, 0], 2)
