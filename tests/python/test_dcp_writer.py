"""lazytensor.dcp.Writer, with PyTorch's own reader and Python's zipfile as the oracles."""

import io
import os
import pickle
import signal
import zipfile
from pathlib import Path

import lazytensor
import numpy as np
import pytest

pytest.importorskip("torch")
import torch
import torch.distributed.checkpoint as dcp
from lazytensor import _frameworks
from lazytensor.dcp import Writer, _folder
from ranks import RankDied, on_ranks
from torch.distributed.checkpoint.state_dict_loader import _load_state_dict_from_keys
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

pytestmark = [
    pytest.mark.plain_build,
    pytest.mark.filterwarnings("ignore:torch.distributed is|ComplexHalf"),
]


def by_pytorch(folder):
    return _load_state_dict_from_keys(checkpoint_id=folder)


def raw(tensor):
    return tensor.resolve_conj().contiguous().reshape(-1).view(torch.uint8)


def listed(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def data_files(folder):
    return sorted(Path(folder).glob("*.distcp"))


def assorted():
    noise = torch.randint(2, (6, 16), dtype=torch.uint8)
    state = {name: noise.view(getattr(torch, name)) for name in _frameworks.OUR_NAMES}
    values = torch.randn(7, 5, 3)
    return state | {
        "complex32": noise.view(torch.complex32),
        "scalar": torch.tensor(2.5),
        "empty": torch.empty(3, 0, 2),
        "turned": values.permute(2, 0, 1),
        "stepped": values[1::2, :, 1],
        "repeated": values[0, 0].expand(4, 3),
        "conjugate": torch.randn(4, dtype=torch.complex64).conj(),
        "parameter": torch.nn.Parameter(values),
        "of several parts": torch.randn(3_000_001),
    }


def test_pytorch_reads_every_kind_of_tensor():
    state = assorted()
    dcp.save(state | {"plain": {"betas": (0.9, 0.99), "name": "é"}}, storage_writer=Writer("a/b"))
    found = by_pytorch("a/b")
    assert found.pop("plain") == {"betas": (0.9, 0.99), "name": "é"}
    assert found.keys() == state.keys()
    for name, tensor in state.items():
        assert (found[name].dtype, found[name].shape) == (tensor.dtype, tensor.shape), name
        assert torch.equal(raw(found[name]), raw(tensor.detach())), name


def test_records_are_sound_archives_that_fill_their_file():
    dcp.save(assorted(), storage_writer=Writer("c"))
    (file,) = data_files("c")
    content, end = file.read_bytes(), 0
    places = pickle.loads(Path("c/.metadata").read_bytes()).storage_data.values()
    for place in sorted(places, key=lambda it: it.offset):
        assert (place.relative_path, place.offset) == (file.name, end)
        end += place.length
        assert zipfile.ZipFile(io.BytesIO(content[place.offset : end])).testzip() is None
    assert end == len(content)
    names = [".metadata", ".metadata.ltsum", file.name, f"{file.name}.ltsum"]
    assert listed("c") == names


def test_a_save_removes_the_old_checkpoint_and_nothing_else():
    dcp.save({"old": torch.ones(2)}, checkpoint_id="c")
    Path("c/config.json").write_text("{}")
    for value in (1.0, 2.0):
        dcp.save({"w": torch.tensor([value])}, storage_writer=Writer("c", checksums=False))
        assert by_pytorch("c") == {"w": value}
        assert listed("c") == [".metadata", data_files("c")[0].name, "config.json"]


def test_a_plan_that_is_cached_does_not_reuse_a_live_file(monkeypatch):
    for cache in ("save_plan", "all_plans", "global_plan", "metadata", "final_save_plan"):
        monkeypatch.setattr(dcp.SavePlanner, f"_cached_{cache}", {})
    writer, planner, names = Writer("c"), dcp.DefaultSavePlanner(enable_plan_caching=True), set()
    for value in range(3):
        dcp.save({"w": torch.tensor([value])}, storage_writer=writer, planner=planner)
        names.update(data_files("c"))
        assert by_pytorch("c") == {"w": value}
    assert len(names) == 3


def test_a_save_that_another_overtakes_fails_and_leaves_that_one():
    class Overtaken(Writer):
        def finish(self, metadata, results):
            dcp.save({"w": torch.tensor([2])}, storage_writer=Writer("c"))
            super().finish(metadata, results)

    with pytest.raises(dcp.CheckpointException, match="another save to it has begun"):
        dcp.save({"w": torch.tensor([1])}, storage_writer=Overtaken("c"))
    assert by_pytorch("c") == {"w": 2}


def test_what_could_not_be_atomic_or_would_be_ambiguous_is_refused():
    state = {"w": torch.ones(2)}
    with pytest.raises(ValueError, match="use_collectives=False"):
        dcp.save(state, storage_writer=Writer("c"), use_collectives=False)
    with pytest.raises(dcp.CheckpointException, match=r"'w'.*meta device"):
        dcp.save({"w": torch.ones(2, device="meta")}, storage_writer=Writer("c"))
    assert not Path("c").exists()
    lazytensor.save(state, "hub/")
    with pytest.raises(dcp.CheckpointException, match=r"second model.*model\.safetensors"):
        dcp.save(state, storage_writer=Writer("hub"))
    Path("hub/model.safetensors").rename("hub/pytorch_model.bin")
    with pytest.raises(dcp.CheckpointException, match=r"second model.*pytorch_model\.bin"):
        dcp.save(state, storage_writer=Writer("hub"))


def version(number):
    return {"w": torch.arange(3_000_000.0).reshape(-1, 3) + number, "step": number}


def sharded_version(number, ranks):
    state, mesh = version(number), init_device_mesh("cpu", (ranks,))
    return state | {"w": distribute_tensor(state["w"], mesh, [Shard(0)], src_data_rank=None)}


def held_version():
    state = by_pytorch("c")
    assert torch.equal(state["w"], version(state["step"])["w"])
    return state["step"]


def save_in_background(rank):
    state = sharded_version(1, 2)
    saving = dcp.async_save(state, storage_writer=Writer("c"))
    state["w"].zero_()
    saving.result()


def test_async_save_stores_the_values_of_the_call():
    on_ranks(2, save_in_background)
    assert (held_version(), len(data_files("c"))) == (1, 2)


def die(*_, **__):
    os.kill(os.getpid(), signal.SIGKILL)


def save_and_die(rank, number, victim, moment):
    write_records, unlink = _folder.write_records, os.unlink

    def write(path, records, progress=None, **options):
        stage = "metadata" if path.endswith(".metadata") else "data"
        if moment == f"before {stage}":
            die()
        offsets = write_records(path, records, die if moment == f"in {stage}" else None, **options)
        if moment == f"after {stage}":
            die()
        if stage == "metadata" and moment == "in clearing":
            os.unlink = lambda path: (unlink(path), die())
        return offsets

    if rank == victim:
        _folder.write_records = write
    try:
        dcp.save(sharded_version(number, 2), storage_writer=Writer("c"))
    except RuntimeError:
        if victim in (rank, None):
            raise
        signal.pause()  # until it is killed too


def test_whenever_a_rank_dies_the_folder_holds_the_old_checkpoint_or_the_new():
    on_ranks(2, save_and_die, 0, None, None)
    deaths = [(rank, f"{when} data") for rank in (0, 1) for when in ("before", "in", "after")]
    deaths += [(0, f"{when} metadata") for when in ("before", "in", "after")] + [(0, "in clearing")]
    held = 0
    for number, (victim, moment) in enumerate(deaths, 1):
        with pytest.raises(RankDied, match=str(victim)):
            on_ranks(2, save_and_die, number, victim, moment)
        new = {number} if moment in ("after metadata", "in clearing") else {held}
        held = held_version()
        assert held in (new | {number} if moment == "in metadata" else new), moment
        assert len(data_files("c")) <= 4, "failed saves must not pile up"
    on_ranks(2, save_and_die, 99, None, None)
    assert (held_version(), len(listed("c"))) == (99, 6)


def test_values_of_numpy_are_stored_as_pytorch_stores_them():
    dcp.save({"rng": np.random.RandomState(1).get_state()}, storage_writer=Writer("c"))
    assert (by_pytorch("c")["rng"][1] == np.random.RandomState(1).get_state()[1]).all()
