"""Crops of volumes, against numpy's slices and lazytensor-order(5) written out again."""

import itertools
import os
import pickle
from functools import partial
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from lazytensor import Dataset, Field, Loader, Mix, Subset

SIZES = [(9, 20, 130), (12, 8, 200), (4, 31, 16)]
WINDOW = (4, 8, 16)


def subkey(key, i):
    z = (key + (i + 1) * 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def page_origins(seed, epoch):
    volumes = [s for s in SIZES for _ in range(np.prod(-(-np.array(s) // WINDOW)))]
    key = subkey(subkey(subkey(seed, 0), epoch), 17)
    return [
        [SIZES.index(size)]
        + [subkey(subkey(key, i), a) % (size[a] - WINDOW[a] + 1) for a in range(3)]
        for i, size in enumerate(volumes)
    ]


def noise(shape, dtype=np.uint16, seed=0):
    return np.random.default_rng(seed).integers(0, 30_000, shape).astype(dtype)


def cut(volumes, origin, window):
    number, *starts = origin
    box = [slice(None) if n is None else slice(at := starts.pop(0), at + n) for n in window]
    return volumes[number][(..., *box)]


def check(batches, volumes, window, key="x", convert=lambda crop: crop):
    count = 0
    for batch in batches:
        for crop, origin in zip(batch[key], batch["x_origins"].tolist(), strict=True):
            np.testing.assert_array_equal(crop, convert(cut(volumes, origin, window)))
            count += 1
    assert count


def origins(batches):
    return [origin for batch in batches for origin in batch["x_origins"].tolist()]


@pytest.fixture
def scans():
    images = [noise((2, *size), seed=i) for i, size in enumerate(SIZES)]
    masks = [noise(size, np.uint8, 9 + i) for i, size in enumerate(SIZES)]
    for i, (image, mask) in enumerate(zip(images, masks, strict=True)):
        np.save(f"image{i}.npy", image)
        np.save(f"mask{i}.npy", mask)
    fields = {
        "x": Field("image*.npy", window=WINDOW, origins=True),
        "mask": Field("mask*.npy", window=WINDOW, dtype="i64"),
        "label": np.array([7, 8, 9]),
    }
    return fields, images, masks


def volumes_in(subset):
    return [int(sample["x"].max()) for sample in subset.__getitems__(range(len(subset)))]


def test_a_split_keeps_the_crops_of_a_volume_together():
    lengths = [4, 8, 4, 12, 4, 4, 16, 8, 4, 16]
    dataset = Dataset(
        {"x": Field([np.full((n, 4), i) for i, n in enumerate(lengths)], window=(2, 4))}
    )
    everything = [i for i, n in enumerate(lengths) for _ in range(n // 2)]
    runs = dataset.split([0.45, 0, 0.55], shuffle=False)
    assert [volumes_in(part) for part in runs] == [everything[:18], [], everything[18:]]
    held_out = set()
    for seed in range(8):
        train, rest = dataset.split([0.5, 0.5], seed=seed)
        parts = train, *pickle.loads(pickle.dumps(rest.split([0.9, 0.1])))
        found = [volumes_in(part) for part in parts]
        assert all(found) and abs(len(train) - 20) <= 4
        assert sorted(itertools.chain(*found)) == everything
        assert sum(len(set(each)) for each in found) == len(lengths)
        assert [origin[0] for b in Loader(train, 3) for origin in b["x"][:, 0].tolist()] == found[0]
        held_out.add(found[2][0])
    assert len(held_out) > 2
    with pytest.raises(ValueError, match="keeps each volume whole, and 1 cannot make 2"):
        Subset(dataset, [0, 1]).split([1, 1])


@pytest.mark.parametrize("options", [{"stride": 6}, {"jitter": True}])
def test_windows_that_overlap_are_split_only_in_runs(options):
    dataset = Dataset({"x": Field(np.arange(200), window=8, **options)})
    with pytest.raises(ValueError, match=r"same rows in several subsets.*shuffle=False"):
        dataset.split([0.5, 0.5])
    assert sum(map(len, dataset.split([0.5, 0.5], shuffle=False))) == len(dataset)
    assert Dataset({"x": Field(np.arange(200), window=8, stride=7)}).split([0.5, 0.5])


def test_fields_share_the_page_s_origins(scans):
    fields, images, masks = scans
    loader = Loader(fields, 16, True, seed=5, index_key="i")
    for epoch in range(2):
        batches = list(loader)
        check(batches, images, WINDOW)
        check(batches, masks, WINDOW, "mask")
        indices = np.concatenate([batch["i"] for batch in batches]).tolist()
        found = [origin for _, origin in sorted(zip(indices, origins(batches), strict=True))]
        assert found == page_origins(5, epoch)
        assert all((batch["label"] == 7 + batch["x_origins"][:, 0]).all() for batch in batches)
    assert page_origins(5, 0) != page_origins(5, 1)


def test_every_origin_is_drawn():
    field = Field(noise((5, 6)), window=(3, 3), crops=300, origins=True)
    found = {tuple(origin) for origin in origins(Loader({"x": field}, 64))}
    assert found == set(itertools.product([0], range(3), range(4)))


def test_a_stride_covers_each_volume_to_its_ends():
    volumes = [noise((10, 7)), noise((4, 9))]
    field = Field(volumes, window=(4, 4), stride=(3, 4), origins=True)
    loader = Loader({"x": field}, 4)
    grid = [*itertools.product([0], [0, 3, 6], [0, 3]), *itertools.product([1], [0], [0, 4, 5])]
    assert origins(loader) == origins(loader) == [list(origin) for origin in grid]
    check(loader, volumes, (4, 4))


@pytest.mark.parametrize("options", [{}, {"mmap": False}, {"unguarded": True}], ids=str)
@pytest.mark.parametrize(
    ("shape", "window"),
    [
        ((3, 300, 700), (2, 290, 33)),  # lines far apart, and more than one copy takes
        ((3, 40, 50), (20, 45)),  # lines close together
        ((2, 30, 5000), (7, 100)),  # pages between the lines
        ((30, 400, 3), (9, 11, None)),
        ((6, 3, 20, 20), (1, None, 8, 8)),
        ((5, 700, 700), (2, None, None)),
        ((2, 3000), (500,)),
        ((9, 9, 300), (3, 3, 1)),
        ((9, 9), (1, 1)),
    ],
    ids=str,
)
def test_shapes_warm_and_cold(shape, window, options):
    volume = noise(shape)
    np.save("v.npy", volume)
    scale = np.linspace(1, 2, shape[-1] if window[-1] is None else window[-1], dtype=np.float32)
    if len(shape) > len(window):
        scale = np.arange(1, shape[0] + 1, dtype=np.float32).reshape(-1, *[1] * len(window))
    fields = {
        "x": Field("v.npy", window=window, crops=6, origins=True),
        "y": Field("v.npy", window=window, crops=6, dtype="f32", scale=scale),
    }
    evict("v.npy")
    batches = list(itertools.islice(Loader(fields, 4, **options).steps(), 6))
    check(batches, [volume], window)
    check(batches, [volume], window, "y", lambda crop: crop * scale)


def evict(path):
    with Path(path).open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def stored_forms(volume):
    np.save("big.npy", volume.astype(">u2"))
    np.save("fortran.npy", np.asfortranarray(volume))
    np.save("last.npy", volume.transpose(1, 2, 0).copy())
    np.save("wide.npy", np.repeat(np.pad(volume, 2), 2, axis=2))
    np.savez("stored.npz", v=volume)
    np.savez_compressed("deflated.npz", v=volume)
    lazytensor.save({"v": volume}, "summed.safetensors")
    yield from ["big.npy", "fortran.npy", "stored.npz", "deflated.npz", "summed.safetensors"]
    yield lazytensor.open("last.npy")["data"].permute(2, 0, 1)
    yield lazytensor.open("wide.npy")["data"][2:-2, 2:-2, 4:-4:2]
    yield np.load("wide.npy", mmap_mode="r")[2:-2, 2:-2, 4:-4:2]
    yield volume


def test_stored_forms():
    volume = noise((6, 40, 300))
    for source in stored_forms(volume):
        check(Loader({"x": Field(source, window=WINDOW, origins=True)}, 32), [volume], WINDOW)


def test_ranks_resume_and_subsets_get_the_same_crops(scans):
    dataset = Dataset(scans[0])
    unbroken = origins(itertools.islice(Loader(dataset, 12, True, seed=3).steps(), 6))
    found, state = [], None
    for world in 2, 3:
        ranks = [
            Loader(dataset, 12 // world, True, seed=0 if state else 3, rank=r, world_size=world)
            for r in range(world)
        ]
        for rank in ranks if state else []:
            rank.load_state_dict(state)
        found += origins(next(rank.steps()) for _ in range(3) for rank in ranks)
        state = ranks[0].state_dict()
    assert found == unbroken
    subset = Loader(Subset(dataset, [100, 2]), 2, seed=3)
    subset.set_epoch(4)
    assert origins(subset) == [page_origins(3, 4)[i] for i in (100, 2)]


def test_samples_by_index_follow_the_epoch(scans):
    fields, images, _ = scans
    dataset = Dataset(fields)
    assert dataset[90]["x_origins"].tolist() == page_origins(0, 0)[90]
    Subset(dataset, [1]).set_epoch(2, seed=6)
    sample = pickle.loads(pickle.dumps(dataset))[90]
    assert sample["x_origins"].tolist() == page_origins(6, 2)[90]
    np.testing.assert_array_equal(sample["x"], cut(images, page_origins(6, 2)[90], WINDOW))


def test_a_subclass_s_crops_follow_its_loader(scans):
    class Flipped(Dataset):
        def __getitem__(self, index):
            sample = super().__getitem__(index)
            return {**sample, "x": sample["x"][..., ::-1].copy()}

    loader = Loader(Flipped(scans[0]), 64)
    loader.load_state_dict(Loader(scans[0], 64, seed=8).state_dict())
    for epoch in range(2):
        batches = list(loader)
        assert origins(batches) == page_origins(8, epoch)
        check(batches, scans[1], WINDOW, convert=lambda crop: crop[..., ::-1])


def test_a_mixture_keeps_each_source_s_origins():
    volumes = [noise((9, 9), np.uint8), noise((20, 30), np.int32)]
    sources = [{"x": Field(v, window=(4, 4), dtype="i64", origins=True)} for v in volumes]
    loader = Loader(Mix(sources, [1, 1]), 8, True, source_key="source")
    batches = list(itertools.islice(loader.steps(), 6))
    for batch in batches:
        batch["x_origins"][:, 0] = batch["source"]
    check(batches, volumes, (4, 4))
    assert len({tuple(o) for o in origins(batches) if o[0] == 0}) > len(Dataset(sources[0]))


def test_on_a_gpu(scans, python):
    python(
        """
        import lazytensor, numpy as np
        scale = np.array([1, 2], np.float32).reshape(2, 1, 1, 1)
        options = {"window": (4, 8, 16), "dtype": "f32", "scale": scale, "origins": True}
        crops = {"x": lazytensor.Field("image*.npy", **options), "label": np.arange(3)}
        rows = [{"x": lazytensor.Field(np.arange(99, dtype=t), dtype="i64")} for t in ("u1", "i4")]
        for source in crops, lazytensor.Mix([crops, crops]), lazytensor.Mix(rows):
            want, got = (
                next(lazytensor.Loader(source, 20, True, device=device, framework=None).steps())
                for device in ("cpu", "cuda:0")
            )
            for key in want:
                assert str(got[key].device) == ("cpu" if key == "x_origins" else "cuda:0")
                np.testing.assert_array_equal(got[key].load(device="cpu"), want[key].load())
        """,
        fake_gpu=True,
    )


def test_damage_is_an_error():
    lazytensor.save({"v": noise((8, 64, 600))}, "v.safetensors")
    status = Path("v.safetensors").stat()
    with Path("v.safetensors").open("r+b") as file:
        file.seek(300_000)
        file.write(b"\xff\xff")
    os.utime("v.safetensors", ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ValueError, match=r"v\.safetensors.*checksum"):
        list(Loader({"x": Field("v.safetensors", window=WINDOW, stride=WINDOW)}, 64))

    np.save("v.npy", noise((8, 64, 600)))
    for source in "v.npy", np.load("v.npy", mmap_mode="r"):
        os.truncate("v.npy", 128 + 8 * 64 * 600 * 2)
        steps = Loader({"x": Field(source, window=WINDOW)}, 64).steps()
        next(steps)
        os.truncate("v.npy", 4096)
        with pytest.raises(OSError, match=r"changed|truncated"):
            list(itertools.islice(steps, 100))


def bytes_from_storage():
    return int(Path("/proc/self/io").read_text().split("read_bytes:")[1].split()[0])


def test_only_the_crops_planes_are_read():
    np.save("v.npy", noise((64, 512, 512)))
    dataset = Dataset({"x": Field("v.npy", window=(16, 32, 32))})
    evict("v.npy")
    before = bytes_from_storage()
    dataset.__getitems__([0, 1])
    if not (read := bytes_from_storage() - before):
        pytest.skip("this filesystem reads from no device")
    # A sample of the next epoch is prepared too.
    assert read <= 2 * 2 * 16 * (32 * 1024 + 8192)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (
            partial(Field, "wrong*.npy", window=WINDOW),
            r"image1.npy.*\[2, 12, 8, 200\], but wrong1.npy",
        ),
        (
            partial(Field, "mask[01].npy", window=WINDOW),
            "3 volumes from image0.npy.* but 2 volumes",
        ),
        (partial(Field, "mask*.npy", window=(4, 8, 8)), "the same sizes"),
        (partial(Field, "mask*.npy", window=WINDOW, crops=2), "number of crops"),
        (
            partial(Field, "mask*.npy", window=(5, 8, 16)),
            "mask2.npy.*no room for a crop of 5 in dimension 0",
        ),
        (partial(Field, "mask*.npy", window=(8, 16)), "volumes disagree: mask1.npy.*mask0.npy"),
        (partial(Field, ["mask0.npy", "image0.npy"], window=WINDOW), "volumes disagree"),
        (partial(Field, "mask*.npy", window=(1, *WINDOW)), "the crop has 4 dimensions"),
        (partial(Field, "mask*.npy", window=(None, None)), "at least one dimension"),
        (partial(Field, "mask*.npy", window=()), "a size for each"),
        (partial(Field, "mask*.npy", window=WINDOW, stride=(1, 1)), "as many sizes"),
        (partial(Field, "mask*.npy", window=WINDOW, stride=2, crops=2), "number cannot be chosen"),
        (partial(Field, "mask*.npy", window=WINDOW, jitter=True), "jitter needs a window"),
        (partial(Field, np.arange(4)), "3 volumes .* but 4 rows"),
        (partial(Field, np.arange(9), window=3), "a row for each volume"),
    ],
)
def test_what_cannot_be_cropped(scans, other, message):
    for i, size in enumerate([SIZES[0], (12, 9, 200), SIZES[2]]):
        np.save(f"wrong{i}.npy", noise(size))
    with pytest.raises(ValueError, match=message):
        Dataset({"x": scans[0]["x"], "y": other()})


@pytest.mark.parametrize("options", [{"window": (4, 0)}, {"origins": True}, {"stride": (2, 2)}])
def test_bad_options(options):
    with pytest.raises(ValueError, match="window"):
        Field("v.npy", **options)
