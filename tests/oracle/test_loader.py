"""Batches against numpy's indexing, from files that numpy and safetensors wrote."""

import errno
import functools
import itertools

import binding as lt
import numpy as np
import pytest
import safetensors.numpy
import samples as s

NUMPY_REALS = ["BOOL", *s.INTEGERS, "F16", "F32", "F64"]
FORMS = ["npy", "fortran", "big-endian", "npz", "deflated", "safetensors", "tofile"]


def save(path, form, array):
    if form == "fortran":
        array = np.asfortranarray(array)
    elif form == "big-endian":
        array = array.astype(array.dtype.newbyteorder(">"))
    path.unlink(missing_ok=True)
    if form == "safetensors":
        safetensors.numpy.save_file({"a": np.zeros(3, "u1"), "x": array.copy()}, path)
        return
    with path.open("wb") as file:
        if form == "tofile":
            file.write(b"abc")
            array.tofile(file)
        elif form in ("npz", "deflated"):
            (np.savez if form == "npz" else np.savez_compressed)(file, a=np.zeros(3), x=array)
        else:
            np.save(file, array)


def reopen(path, form, like):
    if form == "tofile":
        layout = lt.NAMES[like.dtype], (-1, *like.shape[1:])
        return lt.open_tensors([path], raw=layout, raw_offset=3)
    return lt.open_tensors([path], "x" if form in ("npz", "deflated", "safetensors") else None)


def shard(rng, backend, may_map, path, array):
    """The values in memory or in any file, and often as a view of something larger."""
    if lt.NAMES[array.dtype] not in NUMPY_REALS or s.chance(rng, 0.2):
        return s.scattered(rng, backend, array)
    order = rng.permutation(array.ndim) if s.chance(rng, 0.2) else np.arange(array.ndim)
    steps = [s.pick(rng, [1, 1, 1, 1, 2, 3]) for _ in order]
    shape = [array.shape[d] * step + (step > 1) for d, step in zip(order, steps, strict=True)]
    stored = s.random_bits(rng, lt.NAMES[array.dtype], shape)
    cuts = [slice(int(step > 1), None, step) for step in steps]
    stored[tuple(cuts)] = array.transpose(order)
    # With no header, empty rows cannot be counted.
    form = s.pick(rng, FORMS) if all(shape[1:]) else "npy"
    save(path, form, stored)
    [tensor] = reopen(path, form, stored)
    if form in ("npy", "fortran") and may_map and s.chance(rng, 0.3):
        tensor = tensor.view("map", 0)
    tensor = tensor.view("index", ",".join(f"{cut.start}::{cut.step}" for cut in cuts))
    return tensor.view("permute", *lt.counted(lt.INT, np.argsort(order).tolist()))


def cut_points(rng, count):
    """The bounds of a few shards, of which some can be empty."""
    return [0, *sorted(rng.integers(count + 1, size=rng.integers(3)).tolist()), count]


def random_row(rng):
    if s.chance(rng, 0.1):
        return s.pick(rng, [(1100,), (3, 19, 23), (70, 3)])
    return tuple(rng.integers(1, 7, size=s.pick(rng, [0, 1, 1, 2, 3])).tolist())


def cast_to(dtype, values, options):
    flags = lt.FIELD_SATURATE if s.misfits(values, dtype).any() else 0
    return {**options, "flags": flags}, s.saturated(values, dtype)


def random_conversion(rng, host, values):
    """A field's options, and the values as they then have to be delivered."""
    source, kind = lt.NAMES[values.dtype], s.pick(rng, ["none", "cast", "affine", "affine"])
    if kind == "none":
        return {}, values
    if kind == "cast":
        dtype = s.pick(rng, NUMPY_REALS)
        return cast_to(dtype, values, {"dtype": dtype})
    dtype = s.pick(rng, ["F32", "F32", *s.USUAL_FLOATS])
    # ml_dtypes would round twice on the way from F64.
    dtype = "F32" if (source, dtype) == ("F64", "BF16") else dtype
    work = np.dtype("f8" if "F64" in (source, dtype) else "f4")
    options, result = {"dtype": dtype}, values.astype(work)
    for key in s.pick(rng, [["scale"], ["shift"], ["scale", "shift"], ["scale", "shift"]]):
        if s.chance(rng, 0.5):
            operand = np.asarray(rng.normal(size=s.broadcasting_to(rng, values.shape[1:])))
            operand = operand.astype(s.pick(rng, ["f4", "f8"]))
            options[key] = s.scattered(rng, host, operand)
        else:
            operand = options[key] = s.pick(rng, [1 / 255, -3, float(rng.normal())])
        result = (np.multiply if key == "scale" else np.add)(result, np.asarray(operand, work))
    return cast_to(dtype, result, options)


class Field:
    """A random field: its options, and numpy's idea of each sample."""

    def __init__(self, rng, backend, host, prefix, kind, count, may_map):
        self.shard = functools.partial(shard, rng, backend, may_map)
        self.options, bounds = {}, cut_points(rng, count)
        if kind == "rows":
            self.spans = list(range(count))
        elif kind == "windows":
            window, stride = int(rng.integers(1, 12)), s.pick(rng, [0, 1, 3, 13])
            self.options, stride = {"window": window, "stride": stride}, stride or window
            self.spans = [slice(i * stride, i * stride + window) for i in range(count)]
            bounds = cut_points(rng, self.spans[-1].stop + int(rng.integers(stride)))
        else:
            bounds = self.vary(rng, prefix, kind, bounds)
        dtype = s.pick(rng, ["U8", "U16", "BF16", "F8_E4M3", *NUMPY_REALS])
        shape = (bounds[-1], *random_row(rng))
        values = s.random_bits(rng, dtype, shape)
        if dtype in s.FLOATS and s.chance(rng, 0.7):
            values = s.random_values(rng, dtype, shape, special=True)
        conversion, self.values = random_conversion(rng, host, values)
        flags = self.options.get("flags", 0) | conversion.get("flags", 0)
        self.options |= conversion | {"flags": flags}
        self.options["shards"] = [
            self.shard(prefix.with_suffix(f".{i}"), values[start:end])
            for i, (start, end) in enumerate(itertools.pairwise(bounds))
        ]

    def vary(self, rng, prefix, kind, bounds):
        offsets = np.cumsum([0, *rng.integers(s.pick(rng, [2, 6]), size=bounds[-1])])
        most = s.pick(rng, [0, 0, 1, 3])
        self.spans = [
            slice(start, min(end, start + most) if most else end)
            for start, end in itertools.pairwise(offsets)
        ]
        offsets = offsets.astype(s.pick(rng, ["u1", "i2", "u4", "i4", "i8", "u8"]))
        self.options["max_length"] = most
        self.options["offsets"] = [
            self.shard(prefix.with_suffix(f".o{i}"), offsets[a : b + 1] - offsets[a])
            for i, (a, b) in enumerate(itertools.pairwise(bounds))
        ]
        if kind == "packed":
            self.options["flags"] = lt.FIELD_PACKED
        elif s.chance(rng, 0.7):
            self.options |= {"pad": 1, "pad_multiple": s.pick(rng, [0, 1, 4, 7])}
        return offsets[bounds].tolist()

    def check(self, batch, name):
        samples = [self.values[self.spans[i]] for i in batch.indices]
        row, lengths = self.values.shape[1:], batch.lengths[name]
        if "offsets" not in self.options:
            assert lengths is None
            window = [self.options["window"]] if "window" in self.options else []
            wanted = np.array(samples, self.values.dtype).reshape(len(samples), *window, *row)
        elif self.options["flags"] & lt.FIELD_PACKED:
            wanted = np.concatenate([self.values[:0], *samples])
        else:
            multiple = self.options.get("pad_multiple") or 1
            longest = -(-max(map(len, samples), default=0) // multiple) * multiple
            shape = (len(samples), longest, *row)
            wanted = np.full(shape, self.options.get("pad", 0), self.values.dtype)
            for padded, sample in zip(wanted, samples, strict=True):
                padded[: len(sample)] = sample
        if "offsets" in self.options:
            s.assert_same(lengths.numpy(), np.array([len(x) for x in samples], "i8"))
        s.assert_same(batch.tensors[name].numpy(), wanted, f"{name}: {self.options}")


@pytest.mark.parametrize("kind", ["rows", "windows", "padded", "packed"])
def test_random_fields(backend, host, seeds, tmp_path, kind):
    for rng in seeds(8 if backend.is_gpu else 30):
        count, may_map = s.pick(rng, [1, 2, 7, 20, 45]), s.chance(rng, 0.7)
        kinds = {"x": kind, "y": "rows"} if s.chance(rng, 0.3) else {"x": kind}
        fields = {
            n: Field(rng, backend, host, tmp_path / n, k, count, may_map) for n, k in kinds.items()
        }
        options = {name: field.options for name, field in fields.items()}
        if "y" in options:  # each field is cut into shards at random
            options["y"] = {**options["y"], "flags": options["y"]["flags"] | lt.FIELD_UNPAIRED}
        dataset = lt.Dataset(backend, cache_bytes=s.pick(rng, [0, 0, 1]), **options)
        assert len(dataset) == count
        world = s.pick(rng, [1, 1, 3])
        batch_size = count // 4 + int(rng.integers(1, 20))
        can_keep = count >= world and (batch_size > 1 or count % world == 0)
        with lt.Loader(
            dataset,
            order=s.pick(rng, lt.ORDERS),
            tail=s.pick(rng, ["keep", "pad"]) if can_keep else "pad",
            batch_size=batch_size,
            rank=world - 1,
            world=world,
            depth=s.pick(rng, [1, 3]),
            flags=s.pick(rng, [0, 0, lt.LOADER_UNGUARDED]) if may_map else lt.LOADER_NO_MAP,
        ) as loader:
            batches = list(loader)
        assert batches
        for batch, (name, field) in itertools.product(batches, fields.items()):
            field.check(batch, name)


@pytest.mark.parametrize("form", FORMS)
def test_shards_by_pattern(place, tmp_path, form):
    """Twelve, so that sorting their names as text would be wrong."""
    rng = np.random.default_rng(0)
    images, labels = (
        s.random_bits(rng, "U16", (300, 5, 4, 3)),
        rng.integers(10, size=300, dtype="u1"),
    )
    for i, part in enumerate(np.split(images, np.sort(rng.integers(300, size=11)))):
        save(tmp_path / f"images-{i}", form, part)
    save(tmp_path / "labels", form, labels)
    dataset = lt.Dataset(
        place,
        image={"shards": reopen(tmp_path / "images-*", form, images), "flags": lt.FIELD_ORDERED},
        label={"shards": reopen(tmp_path / "labels", form, labels), "dtype": "I64"},
    )
    with lt.Loader(dataset, order="shuffle", batch_size=64) as loader:
        batches = list(loader)
    assert sorted(i for batch in batches for i in batch.indices) == list(range(300))
    for batch in batches:
        s.assert_same(batch.tensors["image"].numpy(), images[batch.indices])
        s.assert_same(batch.tensors["label"].numpy(), labels[batch.indices].astype("i8"))


@pytest.mark.parametrize("form", ["npy", "fortran", "big-endian"])
def test_normalising_long_runs_by_channel(backend, host, tmp_path, form):
    """In sequence, these rows make runs that are read in parts, and cut in mid-row."""
    x = s.random_bits(np.random.default_rng(0), "U16", (150, 31, 29, 3))
    scale, shift = np.array([1 / 58.4, 1 / 57.1, 1 / 57.4], "f4"), np.array([-2.1, -2, -1.8], "f4")
    save(tmp_path / "x", form, x)
    field = {"dtype": "F32", "scale": host.put(scale), "shift": host.put(shift)}
    dataset = lt.Dataset(backend, x={"shards": reopen(tmp_path / "x", form, x), **field})
    with lt.Loader(dataset, batch_size=150, depth=1) as loader:
        [batch] = loader
    s.assert_same(batch.tensors["x"].numpy(), x.astype("f4") * scale + shift)


@pytest.mark.parametrize("form", FORMS)
def test_only_what_has_no_rows_to_read_is_copied(host, tmp_path, form):
    x = np.arange(40_000, dtype="i4").reshape(5000, 8)
    fields = {}
    for name in "xy":
        save(tmp_path / name, form, x)
        fields[name] = {"shards": reopen(tmp_path / name, form, x)}
    copied = form in ("fortran", "deflated")
    assert len(lt.Dataset(host, 2 * x.nbytes if copied else 1, **fields)) == 5000
    if copied:
        with s.refused(errno.E2BIG, str(tmp_path / "y")):
            lt.Dataset(host, 2 * x.nbytes - 1, **fields)
