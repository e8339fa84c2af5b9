"""Folders of torch.distributed.checkpoint, as stock PyTorch writes them."""

import io
import os
import pickle
import random
import shutil
import threading
from pathlib import Path

import lazytensor
import pytest
from cli.conftest import tool  # noqa: F401

torch = pytest.importorskip("torch")

import safetensors.torch  # noqa: E402
import torch.distributed.checkpoint as dcp  # noqa: E402
from dcp_folders import (  # noqa: E402
    Cut,
    assert_same,
    bits,
    edit_metadata,
    flip_in_chunk,
    grid,
    location,
    noise,
    save,
    wholes,
)

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is")
S = slice
ERRORS = OSError, ValueError


def transposed(chunk):
    return chunk.mT.contiguous().mT


def model():
    pinwheel = [(S(0, 2), S(0, 4)), (S(0, 4), S(4, 6)), (S(4, 6), S(2, 6)), (S(2, 6), S(0, 2))]
    return {
        "rows": grid(noise(1500, 700), 4),
        "columns": grid(noise(900, 1300, dtype=torch.bfloat16), 1, 4),
        "both": grid(noise(9, 14, 11, dtype=torch.int64), 2, 1, 3),
        "short": grid(noise(5, 3), 4),
        "turned": grid(noise(40, 30), 2, 2, stored=transposed),
        "pinwheel": Cut(noise(6, 6), [*pinwheel, (S(2, 4), S(2, 4))]),
        "conjugate": grid(
            noise(8, dtype=torch.complex64) * 1j, 2, stored=lambda t: t.conj().resolve_conj().conj()
        ),
        "fp8": grid(noise(7, 5, dtype=torch.float8_e4m3fn), 3),
        "flags": grid(noise(33) > 0, 4),
        "plain": noise(3, 4),
        "scalar": torch.tensor(2.5),
        "empty": torch.zeros(0, 3),
    }


@pytest.fixture
def state():
    state = model()
    save(state, "c", 4)
    return wholes(state)


def test_the_helper_writes_what_pytorch_reads(state):
    loaded = {name: torch.empty_like(tensor) for name, tensor in state.items()}
    dcp.load(loaded, checkpoint_id="c")
    assert_same(loaded, state)


@pytest.mark.parametrize("path", ["c", "c/", "c/.metadata"])
def test_tensors_are_whole(state, path):
    assert lazytensor.open(path).format == "dcp"
    assert_same(lazytensor.load(path, "torch"), state)
    assert_same(dict(lazytensor.iterate(path, "torch")), state)


def random_view(rng, lazy, tensor):
    for _ in range(rng.randrange(4)):
        if not tensor.dim() or not tensor.numel():
            break
        step = rng.choice(["slice", "slice", "select", "permute", "flatten"])
        if step == "permute":
            order = rng.sample(range(tensor.dim()), tensor.dim())
            lazy, tensor = lazy.permute(*order), tensor.permute(order)
        elif step == "select":
            index = (S(None),) * (dim := rng.randrange(tensor.dim()))
            index += (rng.randrange(tensor.shape[dim]),)
            lazy, tensor = lazy[index], tensor[index]
        elif step == "slice":
            ends = [sorted(rng.choices(range(size + 1), k=2)) for size in tensor.shape]
            index = tuple(
                rng.choice([S(None), S(a, b), S(a, b, rng.randint(2, 5))]) for a, b in ends
            )
            lazy, tensor = lazy[index], tensor[index]
        elif tensor.is_contiguous():
            shape = (-1, 2) if tensor.numel() % 2 == 0 else (-1,)
            lazy, tensor = lazy.reshape(*shape), tensor.reshape(shape)
    return lazy, tensor


@pytest.mark.parametrize("form", ["warm", "cold", "summed"])
def test_views_load_and_save(state, tool, form):  # noqa: F811
    if form == "summed":
        assert tool.run("sum", "c").returncode == 0
    file, rng = lazytensor.open("c"), random.Random(form)
    views, expected = {}, {}
    for n, name in enumerate(list(state) * 12):
        views[f"{name}{n}"], expected[f"{name}{n}"] = random_view(rng, file[name], state[name])
    dests = {
        name: torch.zeros((*t.shape, 2), dtype=t.dtype)[..., 1] if n % 3 else torch.zeros_like(t)
        for n, (name, t) in enumerate(expected.items())
    }

    def prepared():
        if form != "warm":
            assert tool.run("cache", "--evict", "c").returncode == 0
        return views

    assert_same(lazytensor.load(prepared(), "torch"), expected)
    lazytensor.load_into(prepared(), dests)
    assert_same(dests, expected)
    lazytensor.save(prepared(), "v.safetensors")
    assert_same(safetensors.torch.load_file("v.safetensors"), expected)


def test_casts(state):
    file = lazytensor.open("c")
    for name in "rows", "columns", "turned":
        for dtype in torch.float16, torch.float64:
            assert bits(file[name].load("torch", dtype=dtype)) == bits(state[name].to(dtype))


def test_pairs_of_fp4_are_joined():
    codes = noise(6, 10, dtype=torch.int8).view(torch.uint8)
    save({"w": grid(codes.view(torch.float4_e2m1fn_x2), 2, 2)}, "c", 4)
    assert lazytensor.open("c")["w"].shape == (6, 20)
    assert torch.equal(lazytensor.load("c", "torch")["w"].view(torch.uint8), codes)


def test_onto_a_gpu(state, python):
    torch.save(state, "whole.pt")
    python(
        """
        import lazytensor
        from arrays import same
        ours, whole = lazytensor.open("c"), lazytensor.open("whole.pt")
        for index in (), (slice(1, 5),), (slice(None), slice(1, None, 2)):
            for name in "rows", "columns", "both", "turned", "pinwheel":
                for dtype in None, "f32", "f16":
                    if dtype and name == "both":
                        continue
                    got = ours[name][index].load(None, "cuda", dtype)
                    same(got.load(), whole[name][index].load(dtype=dtype))
        wide = whole["rows"].load(None, "cuda")
        lazytensor.load_into({"w": ours["rows"][700:, :300]}, {"w": wide[:800, 400:]})
        expected = whole["rows"].load()
        expected[:800, 400:] = whole["rows"][700:, :300].load()
        same(wide.load(), expected)
        """,
        fake_gpu=True,
    )


def test_the_tool_reads_it_as_one_file(state, tool):  # noqa: F811
    safetensors.torch.save_file(state, "m.safetensors")
    assert tool.hashes("c") == tool.hashes("m.safetensors")
    assert tool.run("diff", "c", "m.safetensors").returncode == 0
    ours, theirs = (
        {t["name"]: t for t in tool.json("stats", path)["tensors"]}
        for path in ("c", "m.safetensors")
    )
    for name in "rows", "columns", "both":
        for key in "min", "max", "mean":
            assert ours[name][key] == pytest.approx(theirs[name][key])


def test_converting_to_a_hub_folder(tool):  # noqa: F811
    weights = model()
    save({"model": weights, "optim": {"m": grid(noise(8), 4)}, "step": 3}, "c", 4)
    Path("c/config.json").write_text('{"model_type": "x"}')
    done = tool.run("convert", "c", "out/", "--only", "model.*", "--strip-prefix", "model.")
    assert done.returncode == 0, done.stderr
    assert_same(safetensors.torch.load_file("out/model.safetensors"), wholes(weights))
    assert Path("out/config.json").exists()


def test_a_packed_copy_of_the_folder_opens(tool):  # noqa: F811
    state = {"w": grid(noise(80, 60), 2)}
    save(state, "c", 2)
    assert tool.run("pack", "c", "packed").returncode == 0
    assert_same(lazytensor.load("packed", "torch"), wholes(state))


def test_scaled_weights_decode():
    codes, scales = noise(32, 48, dtype=torch.float8_e4m3fn), noise(32, 1).abs()
    save({"fc": {"weight": grid(codes, 2, 2), "weight_scale": grid(scales, 2)}}, "c", 4)
    loaded = lazytensor.load("c", "torch", dtype=torch.float32)
    assert_same(loaded["fc"], {"weight": codes.float() * scales})


def nested():
    return {
        "model": {"layer.weight": noise(4, 3)},
        "optim": {"param_groups": [{"lr": 0.1, "betas": (0.9, 0.99), "params": ["a", "b"]}]},
        "listed": [noise(2), {"x": None}],
        "pair": (noise(3), "text"),
        "step": 7,
    }


def test_values_are_metadata_and_the_state_is_nested():
    state = nested()
    dcp.save(state, checkpoint_id="c")
    file = lazytensor.open("c")
    assert sorted(file) == ["listed.0", "model.layer.weight", "pair.0"]
    assert file.metadata["step"] == 7
    assert list(file.metadata["optim.param_groups.0.betas"]) == [0.9, 0.99]
    loaded = lazytensor.load("c", "torch")
    assert loaded["optim"] == state["optim"]
    assert (loaded["step"], loaded["listed"][1], loaded["pair"][1]) == (7, {"x": None}, "text")
    assert torch.equal(loaded["model"]["layer.weight"], state["model"]["layer.weight"])
    assert torch.equal(loaded["pair"][0], state["pair"][0])
    assert list(lazytensor.load("c", only="model.*")) == ["model.layer.weight"]
    assert next(iter(lazytensor.load("c", strip_prefix="model."))) == "layer.weight"


def test_with_pickles_only_the_metadata_is_read():
    state = nested()
    dcp.save(state, checkpoint_id="c")
    stock = dcp.FileSystemReader("c").read_metadata()
    Path("c/__0_0.distcp").rename("away")
    file = lazytensor.File("c", _pickles=True)
    assert file._paths() == stock.planner_data
    assert set(file) - set(file.metadata) == {"listed.0", "model.layer.weight"}
    with pytest.raises(FileNotFoundError, match=r"tensor 'step'.*__0_0.distcp is missing"):
        file["step"].load()
    Path("away").rename("c/__0_0.distcp")
    assert torch.load(io.BytesIO(file["optim.param_groups.0.betas"].load())) == (0.9, 0.99)
    assert torch.equal(file["listed.0"].load("torch"), state["listed"][0])


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def test_nothing_is_run():
    dcp.save({"w": noise(2), "value": Trap()}, checkpoint_id="c")
    edit_metadata("c", lambda metadata: setattr(metadata, "storage_meta", Trap()))
    with pytest.warns(UserWarning, match="value"):
        assert torch.equal(lazytensor.load("c", "torch")["w"], noise(2))
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "options",
    [
        {"single_file_per_rank": False},
        {"thread_count": 3},
        {"serialization_format": dcp.filesystem.SerializationFormat.SAFETENSORS},
    ],
    ids=str,
)
def test_other_layouts_of_the_files(options):
    state = {name: it for name, it in model().items() if name != "conjugate"}
    save({**state, "step": 3}, "c", 6, **options)
    loaded = lazytensor.load("c", "torch")
    assert loaded.pop("step") == 3
    assert_same(loaded, wholes(state))


def test_chunks_that_are_views_of_larger_storages(monkeypatch):
    def loaded_as_they_are(loader):
        return ((loader.resolve_fun(item), item) for _, item in loader.items)

    monkeypatch.setattr(dcp.filesystem._SerialCpuLoader, "values", loaded_as_they_are)
    state = {"w": grid(noise(60, 50), 2, 2, stored=lambda view: view)}
    save(state, "c", 4)
    assert_same(lazytensor.load("c", "torch"), wholes(state))
    flip_in_chunk("c", "w", 30, 25)
    with pytest.raises(ERRORS, match=r"'w'.*__3_0.distcp.*CRC"):
        lazytensor.load("c")


def test_a_missing_or_short_file_fails_only_its_tensors(tool):  # noqa: F811
    save({"cut": grid(noise(8, 2), 3), "first": Cut(noise(4), [(S(0, 4),)])}, "c", 3)
    os.truncate("c/__1_0.distcp", 100)
    for message in "__1_0.distcp: truncated", "the file __1_0.distcp is missing":
        file = lazytensor.open("c")
        assert torch.equal(file["first"].load("torch"), noise(4))
        with pytest.raises(ERRORS, match=f"tensor 'cut': .*{message}"):
            file["cut"]
        for command in ["stats", "c"], ["verify", "c"], ["convert", "c", "o.safetensors"]:
            done = tool.run(*command)
            assert done.returncode and message in done.stdout + done.stderr, command
        Path("c/__1_0.distcp").unlink(missing_ok=True)


def resize(number, sizes):
    def edit(metadata):
        metadata.state_dict_metadata["w"].chunks[number].sizes = torch.Size(sizes)

    return edit


def relocate(**fields):
    def edit(metadata):
        for info in metadata.storage_data.values():
            vars(info).update(fields)

    return edit


def trade_rows(metadata):
    resize(0, (5, 6))(metadata)
    resize(1, (3, 6))(metadata)


def retype(metadata):
    metadata.state_dict_metadata["w"].properties.dtype = torch.int32


FAULTS = {
    "hole": (resize(0, (3, 6)), "leave holes"),
    "overlap": (resize(0, (5, 6)), "its chunks overlap: "),
    "both": (trade_rows, "overlap and leave holes"),
    "outside": (resize(1, (5, 6)), "reaches out of"),
    "no chunks": (lambda m: m.state_dict_metadata["w"].chunks.clear(), "leave holes"),
    "no location": (lambda m: m.storage_data.popitem(), "has no file for its chunk"),
    "dtype": (retype, r"it is F32 \[4, 6\], and the metadata says I32"),
    "offset": (relocate(offset=1, length=1000), "the chunk at byte 1"),
    "above": (relocate(relative_path="../other/__0_0.distcp"), "not a path within"),
    "absolute": (relocate(relative_path=os.devnull), "not a path within"),
    "link": (relocate(relative_path="link"), "a link leads"),
    "zstd": (relocate(transform_descriptors=["stream.zstd/1"]), "extension 'stream.zstd/1'"),
}


@pytest.mark.parametrize("pickles", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
def test_faults_name_the_tensor(fault, pickles):
    save({"w": grid(noise(8, 6), 2)}, "c", 2)
    shutil.copytree("c", "other")
    Path("c/link").symlink_to("../other/__0_0.distcp")
    edit, message = FAULTS[fault]
    edit_metadata("c", edit)
    with pytest.raises(ERRORS, match=f"tensor 'w': .*{message}"):
        lazytensor.File("c", _pickles=pickles)["w"].load()


def test_a_chunk_is_parsed_only_when_it_is_needed():
    whole = noise(8, 6)
    save({"w": grid(whole, 2)}, "c", 2)
    file, _, length = location("c", "w", 4, 0)
    file.write_bytes(bytes(length))
    lazy = lazytensor.open("c")["w"]
    assert torch.equal(lazy[:4].load("torch"), whole[:4])
    with pytest.raises(ERRORS, match=r"'w'.*__1_0.distcp"):
        lazy[3:5].load()


@pytest.mark.parametrize("summed", [False, True])
@pytest.mark.parametrize(("name", "corner"), [("rows", (375, 0)), ("columns", (0, 325))])
def test_damage_is_found(state, tool, name, corner, summed):  # noqa: F811
    assert not summed or tool.run("sum", "c").returncode == 0
    assert tool.run("verify", "c").returncode == 0
    flip_in_chunk("c", name, *corner)
    lazy = lazytensor.open("c")[name]
    for read in (
        lazy.load,
        lazy.T.load,
        lazy.reshape(-1, 2).T.load,
        lambda: lazy.load(dtype="f64"),
        lambda: lazytensor.stats(lazy),
        lambda: lazytensor.save({"w": lazy}, "w.safetensors"),
        lambda: lazytensor.save({"w": lazy[1:-1, 1:-1]}, "w.safetensors"),
    ):
        with pytest.raises(ERRORS, match=f"tensor '{name}'.*(checksum|CRC)"):
            read()
    assert bits(lazytensor.load("c", "torch", verify=False)[name]) != bits(state[name])
    for command in "verify", "sum":
        done = tool.run(command, "c")
        assert done.returncode and "__1_0.distcp" in done.stdout + done.stderr
    assert f"'{name}'" in tool.run("verify", "c").stderr


def test_pytorch_can_save_over_a_folder_with_checksums(tool):  # noqa: F811
    for seed in range(3):
        state = {"w": grid(noise(300, 200, seed=seed), 2)}
        save(state, "c", 2)
        assert_same(lazytensor.load("c", "torch"), wholes(state))
        assert tool.run("sum", "c").returncode == 0


@pytest.mark.parametrize("pickles", [False, True])
def test_a_save_over_an_open_checkpoint_is_noticed(pickles):
    save({"w": grid(noise(8, 6), 2)}, "c", 2)
    for file in Path("c").iterdir():
        os.utime(file, (1, 1))
    lazy = lazytensor.File("c", _pickles=pickles)["w"]
    save({"w": grid(noise(8, 6, seed=1), 2)}, "c", 2)
    with pytest.raises(ERRORS, match="since it was opened"):
        lazy.load()


def test_an_open_that_races_with_saves_gives_one_of_them():
    for n in range(2):
        save({"w": grid(torch.full((8, 6), n), 4), "n": n}, f"save{n}", 4)
    Path("c").mkdir()

    def publish(n):
        old = list(Path("c").glob("*.distcp"))
        metadata = pickle.loads(Path(f"save{n % 2}/.metadata").read_bytes())
        for file in Path(f"save{n % 2}").glob("*.distcp"):
            shutil.copy(file, f"c/{n}{file.name}")
        for info in metadata.storage_data.values():
            info.relative_path = f"{n}{info.relative_path}"
        Path("next").write_bytes(pickle.dumps(metadata))
        Path("next").rename("c/.metadata")
        for file in old:
            file.unlink()

    publish(0)
    saver = threading.Thread(target=lambda: [publish(n) for n in range(1, 150)])
    saver.start()
    try:
        while saver.is_alive():
            try:
                state = lazytensor.load("c")
            except OSError as error:
                assert "replaced" in str(error)
            else:
                assert (state["w"] == state["n"]).all()
    finally:
        saver.join()


@pytest.mark.parametrize("other", ["model.safetensors", "export.pt", "__0.metadata"])
def test_a_folder_with_another_model_is_refused(state, other):
    torch.save({"lr": 1}, "c/common.pt")
    assert len(lazytensor.open("c")) == len(state)
    torch.save(state, f"c/{other}")
    with pytest.raises(ERRORS, match=f"several models.*{other}"):
        lazytensor.open("c")
    assert len(lazytensor.open("c/.metadata")) == len(state)


def test_metadata_that_is_missing_or_damaged(state):
    content = Path("c/.metadata").read_bytes()
    for damaged, message in (content[:-9], "truncated"), (b"", "damaged"), (b"x" * 50, "damaged"):
        Path("c/.metadata").write_bytes(damaged)
        with pytest.raises(ERRORS, match=message):
            lazytensor.open("c")
    Path("c/.metadata").unlink()
    with pytest.raises(FileNotFoundError, match=r"with no \.metadata"):
        lazytensor.open("c")
