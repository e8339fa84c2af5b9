"""Fields in which each file, or each tensor, is one sample."""

import errno
import itertools
import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from cli.conftest import BUILD
from lazytensor import Dataset, Field, Loader, Mix, Subset


def ragged(count, rank=2, dtype="i2", seed=0, least=0):
    random = np.random.default_rng(seed)
    return [
        random.integers(1, 100, random.integers(least, 5, rank)).astype(dtype) for _ in range(count)
    ]


def padded(arrays, pad=0):
    shape = np.max([array.shape for array in arrays], axis=0)
    widths = ([(0, more) for more in shape - array.shape] for array in arrays)
    return np.stack(
        [np.pad(a, w, constant_values=pad) for a, w in zip(arrays, widths, strict=True)]
    )


def write(arrays, name="s{:03}.npy", save=np.save):
    paths = [Path(name.format(i)) for i in range(len(arrays))]
    for path, array in zip(paths, arrays, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        save(str(path), array)
    return paths


def write_npz(arrays, save=np.savez):
    labels = itertools.count(100)
    return write(arrays, "s{:03}.npz", lambda path, x: save(path, x=x, label=next(labels)))


def check(batch, arrays, key="x"):
    want = padded(arrays)
    assert np.asarray(batch[key]).dtype == want.dtype
    np.testing.assert_array_equal(batch[key], want, strict=True)
    assert batch[f"{key}_shapes"].tolist() == [list(array.shape) for array in arrays]


def check_epoch(loader, arrays):
    seen = []
    for batch in loader:
        seen += batch["i"].tolist()
        check(batch, [arrays[i] for i in batch["i"]])
    return seen


def stacked(source, name=None, batch_size=7, **options):
    field = Field(source, name, stack=True, **options)
    return Loader({"x": field}, batch_size, shuffle=True, index_key="i")


@pytest.mark.parametrize("rank", [1, 2, 3, 4])
def test_every_axis_is_padded_at_its_end(rank):
    write(arrays := ragged(40, rank, seed=rank))
    assert sorted(check_epoch(stacked("s*.npy"), arrays)) == list(range(40))


def pack(path, array):
    np.save(path.removesuffix(".ltz"), array)
    subprocess.run([BUILD / "tensor-inspect", "pack", path.removesuffix(".ltz"), path], check=True)
    Path(path.removesuffix(".ltz")).unlink()


def link(path, array):
    np.save(f"target-{path}", array)
    Path(path).symlink_to(f"target-{path}")


def save_torch(path, array):
    import torch

    both = torch.from_numpy(np.stack([array + 1, array]))
    torch.save({"whole": both, "x": both[1]} if array.size % 2 else {"x": both[1].clone()}, path)


FORMS = {
    "fortran.npy": lambda path, x: np.save(path, np.asfortranarray(x)),
    "swapped.npy": lambda path, x: np.save(path, x.astype(">f4")),
    "link.npy": link,
    "npy.ltz": pack,
    "npz": lambda path, x: np.savez(path, other=x + 1, x=x),
    "deflated.npz": lambda path, x: np.savez_compressed(path, other=x + 1, x=x),
    "safetensors": lambda path, x: safetensors.numpy.save_file({"x": x, "y": x + 1}, path),
    "summed.safetensors": lambda path, x: lazytensor.save({"x": x}, path),
    "pt": save_torch,
}


@pytest.mark.parametrize("form", FORMS)
def test_any_format_small_or_large(form):
    arrays = [*ragged(8, dtype="f4"), np.random.default_rng(1).random((500, 400), "f4")]
    write(arrays, "s{}." + form, FORMS[form])
    assert len(check_epoch(stacked("s*", None if "npy" in form else "x", 3), arrays)) == 9


def test_quantised_samples_come_as_f32():
    gguf = pytest.importorskip("gguf")
    kind, arrays = gguf.GGMLQuantizationType.Q8_0, []
    for i, shape in enumerate([(2, 64), (3, 32)]):
        blocks = gguf.quantize(np.random.default_rng(i).random(shape, "f4"), kind)
        writer = gguf.GGUFWriter(f"s{i}.gguf", "llama")
        writer.add_tensor("x", blocks, raw_dtype=kind)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        arrays.append(gguf.dequantize(blocks, kind))
    assert len(check_epoch(stacked("s*.gguf"), arrays)) == 2


def test_scalar_members_and_lists_are_labels(framework):
    paths = write_npz(arrays := ragged(12))
    fields = {
        "x": Field("s*.npz", "x", stack=True),
        "y": Field(paths, "label", stack=True, dtype="f32"),
        "z": [i % 3 for i in range(12)],
    }
    (batch,) = Loader(fields, 12, framework=framework)
    assert list(batch) == ["x", "x_shapes", "y", "z"]
    check(batch, arrays)
    assert (batch["y"].tolist(), batch["z"].tolist()) == ([*range(100, 112)], [0, 1, 2] * 4)


@pytest.mark.parametrize(
    ("dtype", "pad", "want"), [("i2", None, -100), ("i2", 0, 0), ("u1", None, 0)]
)
def test_the_padding_of_labels_is_not_trained_on(dtype, pad, want):
    write(arrays := ragged(6, 1, dtype))
    fields = {key: Field("s*.npy", stack=True, pad=pad) for key in ("x", "labels")}
    for source in fields, Mix([fields]):
        (batch,) = Loader(source, 6)
        check(batch, arrays)
        assert batch["labels"].tolist() == padded(arrays, want).tolist()


@pytest.mark.parametrize("scale", [0.5, [[2.0], [3.0], [4.0]]])
def test_the_pad_is_not_scaled(scale):
    write(arrays := [np.arange(3 * n, dtype="u1").reshape(3, n) for n in (2, 900, 0, 2, 5)])
    field = Field("s*.npy", stack=True, dtype="f32", scale=scale, shift=1, pad=-7)
    (batch,) = Loader({"x": field}, 5)
    want = padded([x * np.array(scale, "f4") + np.float32(1) for x in arrays], -7)
    np.testing.assert_array_equal(batch["x"], want, strict=True)


def test_a_scale_or_cast_that_does_not_fit_a_sample_names_its_file():
    write([np.ones((2, 3), "i4"), np.full((2, 4), 300, "i4")])
    with pytest.raises(ValueError, match=r"s001\.npy.*does not broadcast"):
        list(stacked("s*.npy", dtype="f32", scale=[1, 2, 3]))
    with pytest.raises((OverflowError, ValueError), match=r"s001\.npy.*300"):
        list(stacked("s*.npy", dtype="uint8"))


def test_sequences_of_all_kinds_keep_their_order():
    pandas = pytest.importorskip("pandas")
    write(arrays := ragged(6))
    paths = list(Path().glob("s*.npy"))
    want = [arrays[int(path.stem[1:])] for path in paths]
    frame = pandas.DataFrame({"path": map(str, paths), "y": range(6)}, index=range(6, 0, -1))
    names = np.array(list(map(str, paths)))
    for source in Path().glob("s*.npy"), frame["path"], frame["path"].values, names, iter(want):
        (batch,) = Loader({"x": Field(source, stack=True), "y": frame["y"]}, 6)
        check(batch, want)
        assert batch["y"].tolist() == list(range(6))
    (batch,) = Loader({"x": Field([[1, 2], [3]], stack=True), "y": range(2)}, 2)
    check(batch, [np.array([1, 2]), np.array([3])])
    write([np.arange(2), np.arange(3)], "rows{}.npy")
    assert len(Dataset({"x": Path().glob("rows*.npy")})) == 5


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"a.npy"}, "a set has no order"),
        (["a.npy", float("nan")], "item 1 of a field is nan"),
        ([1, None], "none missing"),
        (None, "not NoneType"),
    ],
)
def test_other_sequences_are_refused(source, message):
    with pytest.raises(TypeError, match=message):
        Field(source, stack=True)


@pytest.mark.parametrize(
    "options", [{"window": 2}, {"max_length": 2}, {"packed": True}, {"offsets": np.arange(2)}]
)
def test_options_for_rows_are_refused(options):
    write(ragged(1))
    with pytest.raises(ValueError, match="stacked samples are whole tensors"):
        stacked("s*.npy", **options)


def test_crops_do_not_go_with_stacked_fields():
    write(ragged(2, least=1))
    with pytest.raises(ValueError, match="a crop takes each file as a volume"):
        stacked("s*.npy", window=(1, 1))
    with pytest.raises(ValueError, match="the second is stacked"):
        Dataset({"x": Field("s*.npy", stack=True), "y": Field("s*.npy", window=(1, 1))})


def flip(path):
    data = bytearray(Path(path).read_bytes())
    data[len(data) // 2] ^= 1
    Path(path).write_bytes(data)


@pytest.mark.parametrize("size", [1000, 200_000])
@pytest.mark.parametrize("form", ["npz", "deflated.npz", "summed.safetensors"])
def test_damage_names_the_file_and_loses_no_batch(form, size):
    arrays = [np.random.default_rng(i).random(size, "f4") for i in range(4)]
    save = {"npz": np.savez, "deflated.npz": np.savez_compressed}.get(form)
    paths = write(arrays, "s{}." + form, (lambda path, x: save(path, x=x)) if save else FORMS[form])
    flip(paths[2])
    steps = Loader({"x": Field("s*", "x", stack=True)}, 1).steps()
    for array in arrays[:2]:
        check(next(steps), [array])
    with pytest.raises((OSError, ValueError), match=rf"sample 2: .*s2\.{form}.*(corrupt|damaged)"):
        next(steps)
    flip(paths[2])
    check(next(steps), arrays[2:3])


def test_verify_false_skips_the_crc():
    (path,) = write([np.zeros(1000, "u1")], "s{}.npz", np.savez)
    flip(path)
    assert Dataset({"x": Field(path, stack=True)}, verify=False)[0]["x"].sum() == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda: np.save("s005.npy", np.ones((2, 2), "f4")), r"is F32 \[2, 2\], .*s000\.npy"),
        (lambda: np.save("s005.npy", np.ones(2, "i2")), r"is I16 \[2\], .*s000\.npy"),
        (Path("s005.npy").unlink, "No such file"),
        (lambda: os.truncate("s005.npy", 129), "truncated"),
        (lambda: os.truncate("s005.npy", 0), "empty"),
    ],
)
def test_an_odd_file_is_named(spoil, message):
    paths = write(ragged(20, least=1))
    dataset = Dataset({"x": Field(paths, stack=True)})
    spoil()
    with pytest.raises((OSError, ValueError), match=rf"s005\.npy.*{message}"):
        list(Loader(dataset, 20))


@pytest.mark.parametrize(
    "dtypes",
    [("M8[s]", "M8[ms]"), ("<U2", ">U2"), ("U2", "S8"), ("i4,f4", "f4,i4")],
    ids=["units", "byte-order", "text", "records"],
)
def test_numpy_dtypes_of_one_size_are_not_taken_for_each_other(dtypes):
    first, odd = map(str, write([np.ones(3, "i8").view(dtype) for dtype in dtypes]))
    for join in (
        lambda paths: {"x": Field(paths, stack=True)},
        lambda paths: {"x": paths},
        lambda paths: Mix({"x": path} for path in paths),
    ):
        (batch,) = Loader(join([first, first]), 6)
        assert batch["x"].dtype == dtypes[0]
        with pytest.raises(ValueError, match=r"s001\.npy.* with elements of another numpy dtype"):
            list(Loader(join([first, odd]), 6))


def test_a_missing_member_or_match_is_named():
    write_npz(ragged(3))
    np.savez("s002.npz", other=1)
    with pytest.raises((OSError, KeyError), match=r"s002\.npz: no tensor is named 'x'"):
        list(stacked("s*.npz", "x"))
    with pytest.raises(OSError, match=r"none\*: no such file, and no file matches") as raised:
        stacked("none*")
    assert raised.value.errno == errno.ENOENT
    with pytest.raises(IsADirectoryError, match="give a pattern of its files"):
        stacked(".")
    shutil.copy("s001.npz", "s001.npy")
    with pytest.raises(ValueError, match="the same data in two formats"):
        stacked("s*")


def test_a_file_is_opened_once_when_it_is_needed_and_then_closed():
    if not shutil.which("strace"):
        pytest.skip("there is no strace")
    write_npz(ragged(50))
    script = """if True:
        import lazytensor, os
        fields = {key: lazytensor.Field("s*.npz", key, stack=True) for key in ("x", "label")}
        dataset = lazytensor.Dataset(fields)
        dataset.__getitems__([7, 30])
        assert not [fd for fd in os.listdir("/proc/self/fd")
                    if os.path.realpath(f"/proc/self/fd/{fd}").endswith(("7.npz", "30.npz"))]
    """
    command = ["strace", "-f", "-o", "log", "-e", "trace=%file", sys.executable, "-c", script]
    subprocess.run(command, env={**os.environ, "PYTHONPATH": str(BUILD / "python")}, check=True)
    named = re.findall(r's(\d+)\.npz"', Path("log").read_text())
    assert sorted(name for name in named if name != "000") == ["007", "030"]


def test_listed_files_need_not_exist_until_their_batch():
    write(arrays := ragged(1))
    paths = ["s000.npy", *(f"later-{i}.npy" for i in range(100_000))]
    dataset = Dataset({"x": Field(paths, stack=True)})
    assert len(dataset) == 100_001
    check(next(iter(Loader(dataset, 1))), arrays)


def test_ranks_resume_as_with_one_array():
    write(arrays := ragged(30))
    files = {"x": Field("s*.npy", stack=True)}

    def loader(fields, rank, world):
        return Loader(fields, 4, True, seed=3, rank=rank, world_size=world, index_key="i")

    first = loader(files, 0, 2)
    next(first.steps())
    for rank in range(3):
        ours, plain = loader(files, rank, 3), loader({"x": np.arange(30)}, rank, 3)
        ours.load_state_dict(first.state_dict())
        plain.load_state_dict(first.state_dict())
        assert check_epoch(ours, arrays) == [i for batch in plain for i in batch["i"].tolist()]


@pytest.mark.parametrize("framework", ["numpy", "torch", None])
def test_samples_by_index_have_their_own_shapes(framework):
    write_npz(arrays := ragged(9))
    fields = {key: Field("s*.npz", key, stack=True) for key in ("x", "label")}
    dataset = Dataset(fields, framework)
    for i, sample in zip([8, 2, 5], Subset(dataset, [8, 2, 5]).__getitems__(range(3)), strict=True):
        x, label = (part if framework else part.load() for part in sample.values())
        np.testing.assert_array_equal(x, arrays[i], strict=True)
        assert label.tolist() == 100 + i
    parts = dataset.split([5, 4])
    loaders = [Loader(part, 2, framework="numpy", index_key="i") for part in parts]
    assert sorted(i for loader in loaders for i in check_epoch(loader, arrays)) == list(range(9))


def test_a_subclass_s_samples_are_padded_too():
    class Transposed(Dataset):
        def __getitem__(self, index):
            return {"x": super().__getitem__(index)["x"].T}

    write(arrays := ragged(9))
    loader = Loader(Transposed({"x": Field("s*.npy", stack=True)}), 4, index_key="i")
    assert len(check_epoch(loader, [array.T for array in arrays])) == 9


def test_a_mixture_pads_to_the_largest_of_any_source():
    write_npz(files := ragged(11, 3), np.savez_compressed)
    tensors = [np.tile(x, (2, 1, 3)).astype("i4") for x in ragged(5, 3, seed=1)]
    sources = [
        {"x": Field("s*.npz", "x", stack=True), "y": Field("s*.npz", "label", stack=True)},
        {"x": Field(tensors, stack=True, dtype="i16"), "y": range(200, 205)},
    ]
    loader = Loader(Mix(sources, [2, 1]), 6, True, index_key="i", source_key="source")
    for batch in itertools.islice(loader.steps(), 12):
        picks = list(zip(batch["source"], batch["i"], strict=True))
        check(batch, [(files, tensors)[source][i].astype("i2") for source, i in picks])
        assert batch["y"].tolist() == [100 * (source + 1) + i for source, i in picks]
    with pytest.raises(ValueError, match="of one shape, but in source 0 they are stacked"):
        Mix([sources[0], {"x": np.ones((2, 1, 1, 1), "i2"), "y": [0, 1]}])


def test_a_pickle_has_the_paths_that_matched(torch, monkeypatch):
    paths = write(arrays := [np.full((n, 10_000), n) for n in (1, 2, 3)], "d[0]/s{}.npy")
    dataset = Dataset({"x": Field("d[[]0]/s*.npy", stack=True)})
    assert dataset.paths == {"x": list(map(str, paths))}
    np.save("d[0]/s00.npy", arrays[0])
    monkeypatch.chdir("d[0]")
    data = pickle.dumps(dataset)
    assert len(data) < 10_000
    for one in dataset, pickle.loads(data):
        assert len(check_epoch(Loader(one, 2, index_key="i"), arrays)) == 3
    samples = torch.utils.data.DataLoader(dataset, None, num_workers=1)
    assert [sample["x"].tolist() for sample in samples] == [x.tolist() for x in arrays]


def test_fields_are_paired_by_their_names():
    def pair(images, masks, **options):
        return Dataset({"x": Field(images, stack=True), "y": Field(masks, stack=True, **options)})

    images, masks = write(range(12), "img/a{}.npy"), write(range(12), "msk/{}_mask.npy")
    (batch,) = Loader(pair("img/*", "msk/*"), 12, shuffle=True)
    assert batch["x"].tolist() == batch["y"].tolist()
    with pytest.raises(ValueError, match=r"different orders, so that img/a0\.npy goes with msk/11"):
        pair(iter(images), reversed(masks))
    assert pair(images, masks[::-1], unpaired=True)[0]["y"] == 11
    with pytest.raises(ValueError, match="by number, but after it as sorted text"):
        Dataset({"x": Field("img/*", stack=True), "y": range(12)})
    masks[4].unlink()
    with pytest.raises(ValueError, match=r"12 samples.* 11: .*then img/a4\.npy with msk/5_mask"):
        pair("img/*", "msk/*")
    images[7].unlink()
    with pytest.raises(ValueError, match=r"then img/a4\.npy with msk/5_mask"):
        pair("img/*", "msk/*")


@pytest.mark.parametrize("device", ["pinned", "cuda"])
def test_batches_reach_a_gpu(python, device):
    write(arrays := ragged(20, dtype="u1"))
    np.savez("want.npz", x=padded(arrays, 9).astype("f4"), x_shapes=[x.shape for x in arrays])
    python(
        f"""
        import fake_torch as torch, lazytensor, numpy as np
        fields = {{"x": lazytensor.Field("s*.npy", stack=True, dtype="f32", pad=9)}}
        for source in fields, lazytensor.Mix([fields]):
            (batch,) = lazytensor.Loader(source, 20, device={device!r}, framework=None)
            for key, want in np.load("want.npz").items():
                assert str(batch[key].device).startswith({device!r})
                np.testing.assert_array_equal(batch[key].load(device="cpu"), want, strict=True)
        """,
        fake_gpu=True,
    )
