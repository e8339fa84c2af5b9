"""Which files a pattern takes, how fields' files are paired, and what a pickle refers to."""

import copy
import errno
import os
import pickle
import subprocess
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import torch
from cli.conftest import BUILD
from cli.spec import zstd_frame
from lazytensor import Dataset, Field, Loader


def write(*paths):
    """Each file has one row: its place in the list."""
    for number, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            np.save(file, [number])


def columns(fields):
    (batch,) = Loader(fields, 100)
    return [array.tolist() for array in batch.values()]


TREE = ["d/a.npy", "d/en/2024/c.npy", "d/en/b.npy", "d/far/e.npy"]


@pytest.mark.parametrize(
    ("pattern", "want"),
    [
        ("d/**/*.npy", TREE),
        ("d/**", TREE),
        ("d/**/**/*.npy", TREE),
        ("**/2024/**/*.npy", TREE[1:2]),
        ("d/*/b.npy", ["d/current/b.npy"]),
        ("d/**/c.npy", TREE[1:2]),
        ("d/e*/*.npy", TREE[2:3]),
    ],
)
def test_two_stars_are_any_folders_once(pattern, want):
    write(*TREE[:3], "elsewhere/e.npy", "d/.hidden/f.npy")
    for link, target in {"d/far": "../elsewhere", "d/current": "en", "d/en/up": ".."}.items():
        Path(link).symlink_to(target)
    assert Field(pattern).paths == want


def test_two_stars_within_a_name_are_refused():
    write(*TREE)
    with pytest.raises(ValueError, match=r"write \*\*/\*"):
        Dataset({"x": "d/**.npy"})


def test_a_file_in_several_forms_is_taken_once():
    write("a.npy", "b.npy", "c.npy")
    for name in "a.npy", "b.npy":
        subprocess.run([BUILD / "tensor-inspect", "pack", name, f"{name}.ltz"], check=True)
    for name in "b.npy", "c.npy":
        Path(f"{name}.zst").write_bytes(zstd_frame(Path(name).read_bytes()))
        Path(name).unlink()
    assert Field("*").paths == ["a.npy", "b.npy.ltz", "c.npy.zst"]
    assert columns({"x": "*"}) == [[0, 1, 2]]
    np.savez("a.npz", [0])
    with pytest.raises(ValueError, match=r"a\.npy and a\.npz .* two formats"):
        Dataset({"x": "*"})


def test_a_shard_and_what_leads_to_it_are_taken_once():
    Path("m").mkdir()
    tensors = {"x": np.arange(8), "y": np.arange(8)}
    lazytensor.save(tensors, "m/model.safetensors", shard_bytes=64)
    # This matches the first shard, and the index.
    assert columns({"x": Field("m/*[1x][-.][oj]*", "x")}) == [list(range(8))]


def test_an_order_that_could_be_either_is_refused():
    by_number = [f"s{n}.npy" for n in range(12)]
    write(*by_number)
    labels = np.arange(12)
    for other in labels, list(labels[:, None]):
        with pytest.raises(ValueError, match=r"s9\.npy comes before s10\.npy.*ordered=True"):
            Dataset({"x": "s*.npy", "y": other})
    for source in by_number, Field("s*.npy", ordered=True), ["s?.npy", "s??.npy"]:
        assert columns({"x": source, "y": labels}) == [list(range(12))] * 2
    assert columns({"x": sorted(by_number), "y": labels})[0][:4] == [0, 1, 10, 11]
    assert Dataset({"x": "s*.npy"}).paths == {"x": by_number}
    assert Dataset({"x": "s?.npy", "y": labels[:10]}).paths == {"x": by_number[:10], "y": []}


@pytest.mark.parametrize(
    ("xs", "ys"),
    [
        (["x/1", "x/2", "x/10"], ["y/001.npy", "y/002.npy", "y/010.npy"]),
        (["x/cat_image", "x/dog_image"], ["y/mask-cat", "y/mask-dog"]),
        (["x/a/in_1", "x/b/c/in_2"], ["y/a/out_1", "y/b/c/out_2"]),
        (["x/1-of-2", "x/2-of-2"], ["y/1", "y/2"]),
    ],
)
def test_files_that_are_named_alike_are_pairs(xs, ys):
    write(*xs)
    write(*ys)
    assert columns({"x": "x/**", "y": "y/**"}) == [list(range(len(xs)))] * 2


@pytest.mark.parametrize(
    ("xs", "ys"),
    [
        (["x/1", "x/2", "x/4"], ["y/1", "y/3", "y/4"]),
        (["x/cat", "x/dog"], ["y/cat", "y/fox"]),
        (["x/1_1", "x/1_2"], ["y/1_1", "y/2_1"]),
    ],
)
def test_files_that_are_not_are_refused(xs, ys):
    write(*xs)
    write(*ys)
    for fields in {"x": "x/*", "y": "y/*"}, {"x": xs, "y": Field("y/*", window=1)}:
        with pytest.raises(ValueError, match=f"then {xs[1]} with {ys[1]}; see.*unpaired=True"):
            Dataset(fields)
    for fields in (
        {"x": xs, "y": Field(ys, unpaired=True)},
        {"x": "x/*", "y": Field("y/*", unpaired=True)},
    ):
        assert columns(fields) == [list(range(len(xs)))] * 2


@pytest.mark.parametrize("stack", [False, True])
@pytest.mark.parametrize("gaps", [(3, 7), (5, 4), (0, 6), (11, 10)])
@pytest.mark.parametrize(
    "names",
    [
        ("x/{:03}.npy", "y/{:03}.npy"),
        ("x/case{}_0000.npy", "y/mask{:04}.npy"),
        ("d/{0}/image{0}.npy", "d/{0}/label{0}.npy"),
        ("x/{:c}.npy", "y/{:c}_label.npy"),
    ],
)
def test_two_lists_that_each_lack_a_file_are_refused(names, gaps, stack):
    xs, ys = ([name.format(97 + i) for i in range(12)] for name in names)
    write(*xs)
    write(*ys)
    assert len(Dataset({"x": Field(xs, stack=stack), "y": Field(ys, stack=stack)})) == 12
    del xs[gaps[0]], ys[gaps[1]]
    with pytest.raises(ValueError, match=f"but {xs[min(gaps)]} goes with {ys[min(gaps)]}; see"):
        Dataset({"x": Field(xs, stack=stack), "y": Field(ys, stack=stack)})
    assert len(Dataset({"x": Field(xs, stack=stack), "y": Field(ys, stack=stack, unpaired=True)}))


@pytest.mark.parametrize(
    ("xs", "ys", "stack"),
    [
        (["x/cat", "x/dog", "x/emu"], ["y/1", "y/2", "y/3"], True),
        (["f/0", "f/1", "f/2"], ["f/1", "f/2", "f/3"], True),
        (["x/0", "x/1", "x/2"], ["y/0", "y/1", "y/0"], True),
        (["x/a0", "x/a1", "x/b0"], ["y/0", "y/1", "y/2"], True),
        (["x/0", "x/1", "x/2"], ["y/1", "y/2", "y/3"], False),
        (["x/image9", "x/image10", "x/image11"], ["y/mask09", "y/mask10", "y/mask11"], False),
        (["x/a9", "x/a10", "x/b10"], ["y/a09", "y/a10", "y/b10"], True),
        (["x/case1", "x/case2_rescan", "x/case3"], ["y/case1", "y/case2", "y/case3"], True),
        (["x/a.npy", "x/b.npy", "x/c.bin"], ["y/a.npy", "y/b.npy", "y/c.npz"], False),
    ],
)
def test_lists_whose_names_show_no_gap_are_taken_in_order(xs, ys, stack):
    write(*xs, *ys)
    assert len(Dataset({"x": Field(xs, stack=stack), "y": Field(ys, stack=stack)})) == 3


def test_patterns_pair_numbers_that_only_one_side_pads():
    write(*(f"x/image{i}.npy" for i in range(30)))
    write(*(f"y/mask{i:02}.npy" for i in range(30)))
    assert columns({"x": "x/*", "y": "y/*"}) == [list(range(30))] * 2


@pytest.mark.parametrize(
    ("x_rows", "x_options", "y_rows", "y_options", "agree"),
    [
        ([100, 200], {"window": 10}, [100, 203], {"window": 10}, True),
        ([100, 200], {"window": 10}, [200, 100], {"window": 10}, False),
        ([100, 200], {"window": 10}, [101, 200], {"window": 10}, False),
        ([100, 200], {"window": 10}, [101, 200], {"window": 10, "row_offset": 1}, True),
        ([100, 200], {"window": 10}, [10, 20], {}, True),
        ([100, 200], {"window": 10}, [11, 19], {}, False),
        ([100, 200], {"window": 10, "stride": 1}, [91, 200], {}, True),
        ([1605, 3200, 800], {"window": 160}, [100, 200, 50], {"window": 10}, True),
        ([1600, 3200, 800], {"window": 160}, [101, 201, 51], {"window": 10}, False),
    ],
)
def test_windows_stay_in_step_from_file_to_file(x_rows, x_options, y_rows, y_options, agree):
    for name, counts in ("x", x_rows), ("y", y_rows):
        for number, count in enumerate(counts):
            np.save(f"{name}{number}", np.zeros(count))
    x = Field("x*.npy", **x_options)
    samples = len(Dataset({"x": x, "y": Field("y*.npy", **y_options, unpaired=True)}))
    if agree:
        assert len(Dataset({"x": x, "y": Field("y*.npy", **y_options)})) == samples
    else:
        with pytest.raises(ValueError, match=rf"out of step: x0\.npy.* ends at row {x_rows[0]} "):
            Dataset({"x": x, "y": Field("y*.npy", **y_options)})


@pytest.mark.parametrize("stack", [False, True])
def test_a_missing_file_with_a_patterns_characters_is_called_missing(stack):
    write("a[1].npy")
    with pytest.raises(FileNotFoundError, match=r"a\[2\]\.npy: no such file"):
        Dataset({"x": Field(["a[1].npy", "a[2].npy"], stack=stack)})


def test_offsets_are_paired_like_a_field():
    write("t1.npy", "t2.npy")
    for name in "o1", "o3":
        np.save(name, [0, 1])
    with pytest.raises(ValueError, match=r"offsets could be paired.*t2\.npy with o3\.npy"):
        Dataset({"x": Field("t*.npy", offsets="o*.npy")})


@pytest.mark.parametrize("save", [lazytensor.save, lambda array, path: np.save(path, array)])
def test_a_copy_never_reads_a_later_file(save):
    save(np.zeros(3), "x.npy")
    with lazytensor.open("x.npy") as file:
        tensor = file["data"]
    dataset = Dataset({"x": "x.npy"})
    originals = file, tensor, tensor[1:], dataset, Loader(dataset), Dataset({"x": tensor})
    pickles = [pickle.dumps(original) for original in originals]
    for data in pickles:
        pickle.loads(data)
    save(np.ones(3), "new.npy")
    for path in Path().glob("new.npy*"):
        path.replace(path.name.replace("new", "x"))
    for data in [*pickles, pickle.dumps(tensor)]:
        with pytest.raises(OSError, match=r"x\.npy: the file has changed") as caught:
            pickle.loads(data)
        assert caught.value.errno == errno.ESTALE
    assert not copy.deepcopy(tensor).load().any()
    assert not copy.deepcopy(dataset)[0]["x"]


def test_a_file_with_checksums_is_known_by_its_content():
    lazytensor.save(np.arange(3), "x.npy")
    if "user.ltsum" not in os.listxattr("x.npy.ltsum"):
        pytest.skip("the filesystem has no extended attributes")
    data = pickle.dumps(lazytensor.open("x.npy")["data"])
    lazytensor.save(np.arange(3), "x.npy")
    os.link("x.npy", "backup.npy")
    assert pickle.loads(data).load().tolist() == [0, 1, 2]

    times = Path("x.npy").stat()
    np.save("x.npy", np.arange(3) - 1000)
    os.utime("x.npy", ns=(times.st_atime_ns, times.st_mtime_ns))
    with pytest.raises((OSError, ValueError), match=r"has changed|damaged"):
        pickle.loads(data).load()


def test_a_copy_has_the_files_that_matched_then():
    write("s1.npy", "s2.npy")
    data = pickle.dumps(Dataset({"x": "s*.npy"}))
    write("s0.npy")
    assert columns(pickle.loads(data)) == [[0, 1]]


TOKENS = (np.arange(100_000) % 50_000).astype("u2")


@pytest.mark.parametrize(
    "view",
    [lambda a: a, np.asarray, lambda a: a[5001::3], lambda a: a.reshape(-1, 10).T[::-1, 7:]],
)
@pytest.mark.parametrize("mode", ["r", "r+", "c"])
def test_a_memmap_pickles_as_its_place(view, mode):
    Path("t.bin").write_bytes(bytes(5000) + TOKENS.tobytes())
    data = pickle.dumps(Dataset({"x": view(np.memmap("t.bin", "u2", mode, 5000))}))
    again = pickle.dumps(pickle.loads(data))
    assert max(len(data), len(again)) < 2000
    (batch,) = Loader(pickle.loads(again), len(TOKENS))
    assert np.array_equal(batch["x"], view(TOKENS))
    TOKENS[:10].tofile("t.bin")
    with pytest.raises(OSError, match=r"t\.bin: the file has changed"):
        pickle.loads(data)


def test_so_do_other_mappings_unless_they_differ_from_their_file(torch):
    np.save("t.npy", TOKENS.astype("i4"))
    private = np.load("t.npy", "c")
    for source in torch.from_numpy(private), lazytensor.open("t.npy")["data"].map():
        data = pickle.dumps(Dataset({"x": source}))
        assert (len(data) < 2000, pickle.loads(data)[50_007]["x"]) == (True, 7)
    private[3] = -1
    assert pickle.loads(pickle.dumps(Dataset({"x": private})))[3]["x"] == -1
    dataset = Dataset({"x": np.load("t.npy", "r")})
    Path("t.npy").unlink()
    assert pickle.loads(pickle.dumps(dataset))[3]["x"] == 3


def test_a_loader_pickles_with_its_place_in_the_epoch(framework, monkeypatch):
    np.save("t.npy", TOKENS)
    loader = Loader({"x": "t.npy"}, 4, True, seed=3, indices=range(24), framework=framework)
    loader.set_epoch(2)
    next(iter(loader))
    loader.load_state_dict(loader.state_dict())
    data = pickle.dumps(loader)
    assert len(data) < 2000

    def epochs(each):
        return [[batch["x"].tolist() for batch in each] for _ in range(2)]

    want = epochs(loader)
    assert (epochs(pickle.loads(data)), list(map(len, want))) == (want, [5, 6])
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert epochs(pickle.loads(data))[1] == want[1][1::2]


def test_small_shares_of_a_damaged_member_are_checked(tmp_path):
    path = tmp_path / "z.npz"
    np.savez(path, a=np.ones(100_000))
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 4
    path.write_bytes(data)
    with pytest.raises(ValueError, match="CRC-32"):
        list(Loader({"x": path}, 100, indices=range(1000)))
    dataset = Dataset({"x": path})
    assert dataset[0]["x"] == 1
    with pytest.raises(ValueError, match="CRC-32"):
        list(torch.utils.data.DataLoader(dataset, 1000))


def test_a_name_with_a_scheme_does_not_get_the_working_directory(monkeypatch):
    """The library has no such scheme, so it finds the file in a local folder called "demo:"."""
    name = "demo://a.npy"
    Path("demo:").mkdir()
    lazytensor.save(np.arange(3), name)
    assert repr(lazytensor.open(name)).startswith(f"<File {name!r}")
    field, dataset = Field(name), Dataset({"x": name})
    assert pickle.loads(pickle.dumps(dataset)).paths == {"x": [name]}
    monkeypatch.chdir("demo:")
    with pytest.raises(FileNotFoundError, match=rf"\] {name}"):
        Dataset({"x": field})
