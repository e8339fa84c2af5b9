"""lazytensor.safetensors beside the package that it stands in for."""

import importlib
import inspect
import json
import os
import pickle
import random
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import lazytensor
import lazytensor.safetensors as ours
import numpy as np
import pytest
import safetensors as theirs
import safetensors.numpy
from arrays import EXTENDED, STANDARD, as_torch, flip_last_byte, model, noise, same

MODEL = model()
PATH = "m.safetensors"
SHORT = {"numpy": "np", "torch": "pt"}


def modules(framework):
    packages = "lazytensor.safetensors", "safetensors"
    return [importlib.import_module(f"{package}.{framework}") for package in packages]


def given(framework, arrays):
    return {name: as_torch(a) if framework == "torch" else a for name, a in arrays.items()}


def write_raw(header, data=b""):
    text = json.dumps(header).encode()
    Path(PATH).write_bytes(len(text).to_bytes(8, "little") + text + data)


def raised(call, *arguments):
    with pytest.raises(Exception) as caught:
        call(*arguments)
    return caught.type


def arguments(call):
    """safetensors' extension shows some defaults as "..."."""
    found = inspect.signature(call).parameters.values()
    return [(p.name, p.kind, p.default) for p in found if p.name != "self"]


def test_every_public_name_is_there_with_its_arguments(framework):
    mine, real = modules(framework)
    names = [
        name
        for name, value in vars(real).items()
        if getattr(value, "__module__", "") == real.__name__ and not name.startswith("_")
    ]
    assert sorted(names) == mine.__all__
    for name in names:
        assert arguments(getattr(mine, name)) == arguments(getattr(real, name)), name


def test_so_are_those_of_the_top_level():
    extension = theirs._safetensors_rust
    assert set(extension.__all__) <= set(dir(ours))
    assert ours.SafetensorError is theirs.SafetensorError
    for name in ("serialize", "serialize_file", "deserialize", "TensorSpec"):
        assert arguments(getattr(ours, name)) == arguments(getattr(theirs, name))
    for name in ("safe_open", "_safe_open_handle"):
        mine, real = getattr(ours, name), getattr(theirs, name)
        assert [a[:2] for a in arguments(mine.__init__)] == [a[:2] for a in arguments(real)]
        assert {key for key in dir(real) if not key.startswith("_")} <= set(dir(mine))


@pytest.mark.parametrize("seed", range(8))
def test_the_same_tensors_give_the_same_bytes(framework, seed):
    rng = random.Random(seed)
    letters = 'aZ0._/"\\ \0\1\b\t\n\v\f\r\x1f\x7f\xe9\u2028\uffff\U0001f600'
    dtypes = STANDARD + EXTENDED
    arrays = {}
    for dtype in rng.sample(dtypes * 3, [0, 1, 5, 3 * len(dtypes)][seed % 4]):
        shape = [rng.choice([0, 1, 2, 3, 7]) for _ in range(rng.randrange(4))]
        arrays["".join(rng.choices(letters, k=rng.randrange(5)))] = noise(dtype, *shape, seed=seed)
    if seed == 7:
        arrays["over a part"] = noise("uint8", 5 << 20)
    tensors, (mine, real) = given(framework, arrays), modules(framework)
    for metadata in (None, {letters: letters}, {"": ""}, {} if arrays else None):
        want = real.save(tensors, metadata)
        got = mine.save(tensors, metadata)
        assert type(got) is bytes
        assert got == want
        assert mine.save_file(tensors, Path("any name.tmp"), metadata=metadata) is None
        assert Path("any name.tmp").read_bytes() == want
        assert ours.safe_open("any name.tmp", "np").metadata() == metadata
    assert os.listdir() == ["any name.tmp"]  # noqa: PTH208
    same(mine.load(want), arrays)
    same(mine.load_file("any name.tmp"), arrays)
    assert dict(ours.deserialize(want)) == dict(theirs.deserialize(want))


def test_metadata_is_sorted_where_theirs_comes_in_any_order():
    metadata = {"b": "1", "a": "2"}
    possible = {safetensors.numpy.save(MODEL, metadata) for _ in range(100)}
    assert ours.numpy.save(MODEL, metadata) == min(possible)


def test_empty_metadata_with_no_tensors_is_valid_unlike_theirs():
    ours.numpy.save_file({}, PATH, {})
    assert theirs.safe_open(PATH, "np").metadata() == {}


def test_pairs_of_f4(torch):
    mine, real = modules("torch")
    codes = torch.arange(24, dtype=torch.uint8).reshape(4, 6)
    tensors = {"x": codes.view(torch.float4_e2m1fn_x2), "b": codes > 3, "u": codes + 1}
    assert mine.save(tensors) == real.save(tensors)
    mine.save_file(tensors, PATH)
    file = ours.safe_open(PATH, "pt")
    assert (
        file.get_slice("x").get_shape() == theirs.safe_open(PATH, "pt").get_slice("x").get_shape()
    )
    for got in (file.get_tensor("x"), file.get_tensors()["x"], mine.load(real.save(tensors))["x"]):
        assert got.dtype == torch.float4_e2m1fn_x2
        same(got.view(torch.uint8), codes)
    same(file.get_slice("x")[1:3, 4:8].view(torch.uint8), codes[1:3, 2:4])
    with pytest.raises((IndexError, ValueError)):
        file.get_slice("x")[:, 1:2]


@pytest.mark.parametrize(("dtype", "shape"), [("F6_E2M3", [4]), ("F4", [2, 3])])
def test_what_the_framework_has_no_type_for_is_refused(framework, dtype, shape):
    write_raw({"x": {"dtype": dtype, "shape": shape, "data_offsets": [0, 3]}}, b"abc")
    file = ours.safe_open(PATH, SHORT[framework])
    for call in (lambda: file.get_tensor("x"), file.get_tensors):
        with pytest.raises(theirs.SafetensorError, match=f"{PATH}: tensor 'x'.* {dtype}"):
            call()
    data = Path(PATH).read_bytes()
    assert ours.deserialize(data) == theirs.deserialize(data)


def test_memory_by_its_address():
    memory = noise("uint8", 65)
    kinds = [
        ("float32", (2, 3), 24),
        ("float4_e2m1fn_x2", [4], 4),
        ("int64", (), 8),
        ("bool", [0], 0),
    ]

    def specs(package):
        address = memory.ctypes.data + 1
        return {
            dtype: package.TensorSpec(dtype=dtype, shape=shape, data_ptr=address, data_len=size)
            for dtype, shape, size in kinds
        }

    assert repr(specs(ours)) == repr(specs(theirs))
    want = theirs.serialize(specs(theirs), {"a": "b"})
    assert (
        ours.serialize(specs(ours), {"a": "b"}) == ours.serialize(specs(theirs), {"a": "b"}) == want
    )
    ours.serialize_file(specs(ours), PATH, {"a": "b"})
    assert Path(PATH).read_bytes() == want

    def save(package, changes):
        good = {"dtype": "int16", "shape": [4], "data_ptr": memory.ctypes.data, "data_len": 8}
        package.serialize({"x": package.TensorSpec(**good | changes)})

    wrong = {"dtype": ["I16", "complex128", 3], "shape": [[-1], [1.0], [2**63]], "data_len": [6, 9]}
    for changes in ({key: value} for key, values in wrong.items() for value in values):
        assert raised(save, ours, changes) is raised(save, theirs, changes), changes
    with pytest.raises(theirs.SafetensorError, match="'x'"):
        save(ours, {"data_ptr": 0})


@pytest.mark.parametrize("metadata", [None, {}, {"format": "pt"}])
def test_safe_open_gives_what_theirs_does(framework, metadata):
    arrays = MODEL | {"large": noise("int16", 1000, 600)}
    safetensors.numpy.save_file(arrays, PATH, metadata)
    name = SHORT[framework]
    with Path(PATH).open("rb") as stream:
        by_handle = ours._safe_open_handle(stream, name)
    for file in (ours.safe_open(PATH, framework=name, device="cpu"), by_handle):
        with file as a, theirs.safe_open(PATH, name) as b:
            assert (a.keys(), a.metadata()) == (b.keys(), b.metadata())
            assert a.offset_keys() == b.offset_keys() == list(a.get_tensors())
            for key in arrays:
                assert type(a.get_tensor(key)) is type(b.get_tensor(key))
                same(a.get_tensor(name=key), b.get_tensor(key))
                mine, real = a.get_slice(key), b.get_slice(key)
                assert (mine.get_shape(), mine.get_dtype()) == (real.get_shape(), real.get_dtype())
            with pytest.raises(theirs.SafetensorError, match="nothing"):
                a.get_tensor("nothing")
            kept = a.get_slice("weight")
        with pytest.raises(theirs.SafetensorError, match="closed"):
            a.keys()
        same(kept[...], MODEL["weight"])


@pytest.mark.parametrize("backend", ["mmap", "pread"])
def test_slices(framework, backend):
    cube = noise("int32", 4, 5, 6)
    safetensors.numpy.save_file({"x": cube}, PATH)
    mine, real = (
        package.safe_open(PATH, SHORT[framework], backend=backend).get_slice("x")
        for package in (ours, theirs)
    )
    s = np.s_
    for index in (
        s[:],
        s[...],
        (),
        -1,
        s[1:3],
        s[:, 3],
        s[..., ::4],
        s[1, 2, 3],
        s[2:2],
        np.int64(1),
    ):
        assert type(mine[index]) is type(real[index])
        same(mine[index], real[index])
    # safetensors takes these only where PyTorch does the indexing.
    for index in (s[-2:], s[:99], s[3:1], s[None, 1], [3, 1], s[:, [0]], cube[:, 0, 0] > 0):
        same(mine[index], cube[index])
    huge = 1 << 70
    same(mine[-huge:huge:huge], cube[:1])
    for index in (4, -5, 1 << 62, s[0, 0, 0, 0], (s[:],) * 99, s[::0], 1.5):
        assert raised(mine.__getitem__, index) is raised(real.__getitem__, index), index


@pytest.mark.filterwarnings("ignore:Using a non-tuple sequence")
def test_a_list_of_lists_picks_what_pytorch_does():
    safetensors.numpy.save_file({"x": noise("int32", 4, 5, 6)}, PATH)
    mine, real = (package.safe_open(PATH, "pt").get_slice("x") for package in (ours, theirs))
    same(mine[[[0, 1], [1, 2]]], real[[[0, 1], [1, 2]]])


@pytest.mark.parametrize("checksums", [False, True])
def test_random_slices_on_both_sides_of_the_size_that_is_read_at_once(checksums):
    rng = random.Random(3)
    shapes = {"uint8": (9, 11, 13), "float16": (40, 30, 400), "complex64": (7, 5, 4000)}
    arrays = {dtype: noise(dtype, *shape) for dtype, shape in shapes.items()}
    lazytensor.save(arrays, PATH, checksums=checksums)
    file = ours.safe_open(PATH, "np")

    def part(size):
        bounds = [rng.choice([None, rng.randrange(-size, size)]) for _ in range(2)]
        return rng.choice(
            [rng.randrange(-size, size), slice(None), slice(*bounds, rng.randint(1, 5))]
        )

    for name in list(arrays) * 100:
        index = tuple(map(part, shapes[name]))
        same(file.get_slice(name)[index], arrays[name][index])


def test_each_result_is_writable_memory_of_its_own(framework):
    ours.numpy.save_file(MODEL, PATH)
    file, data = ours.safe_open(PATH, SHORT[framework]), Path(PATH).read_bytes()
    file.get_tensor("weight")[:] = 0
    modules(framework)[0].load(data)["weight"][:] = 0
    kept = file.get_tensor("weight")
    assert data == Path(PATH).read_bytes()
    os.truncate(PATH, 300)
    same(kept, MODEL["weight"])
    with pytest.raises(theirs.SafetensorError, match=f"{PATH}.*weight.*truncated"):
        file.get_tensor("weight")


def test_an_open_file_outlasts_a_save_over_it_and_its_deletion():
    ours.numpy.save_file(MODEL, PATH)
    with ours.safe_open(PATH, "np") as file:
        ours.numpy.save_file({"bias": -file.get_tensor("bias")}, PATH)
        same(file.get_tensor("weight"), MODEL["weight"])
        Path(PATH).unlink()
        same(file.get_tensors(), MODEL)


def test_checksums_are_checked_where_there_are_any():
    lazytensor.save({"x": noise("uint8", 1 << 19)}, PATH)
    file = ours.safe_open(PATH, "np")
    same(file.get_slice("x")[-9:], noise("uint8", 1 << 19)[-9:])
    flip_last_byte(PATH)
    with pytest.raises(theirs.SafetensorError, match="changed"):
        file.get_slice("x")[:9]
    with pytest.raises(theirs.SafetensorError, match="damaged"):
        ours.safe_open(PATH, "np").get_slice("x")[-9:]


def test_threads_share_a_file():
    arrays = {str(i): noise("int16", i * 97, seed=i) for i in range(200)}
    ours.numpy.save_file(arrays, PATH)
    with ours.safe_open(PATH, "np") as file, ThreadPoolExecutor(4) as pool:
        same(dict(zip(arrays, pool.map(file.get_tensor, arrays), strict=True)), arrays)


def test_arrays_that_theirs_saves_wrongly_keep_their_values():
    grid = noise("int32", 6, 8)
    views = {
        "fortran": np.asfortranarray(grid),
        "strided": grid[::2, 1::3],
        "reversed": grid[::-1],
        "broadcast": np.broadcast_to(grid[0], (3, 8)),
        "big-endian": grid.astype(">i4").T,
        "scalar": grid[1, 1],
        "nothing masked": np.ma.array(grid),
        "long long": grid.astype(np.longlong),
    }
    plain = {name: np.array(a, a.dtype.newbyteorder("="), order="C") for name, a in views.items()}
    ours.numpy.save_file(views, PATH)
    assert Path(PATH).read_bytes() == ours.numpy.save(views) == safetensors.numpy.save(plain)
    with pytest.raises(ValueError, match="mask would be lost"):
        ours.numpy.save({"x": np.ma.masked_less(grid, 0)})


def test_so_do_tensors_that_it_refuses_or_saves_wrongly(torch):
    mine, real = modules("torch")
    z = torch.complex(torch.arange(12.0), torch.ones(12)).reshape(3, 4)
    views = {"z": z, "tied": z, "row": z[1], "T": z.T, "conj": z.conj(), "neg": z.conj().imag}
    views["parameter"] = torch.nn.Parameter(torch.ones(2))
    plain = {k: t.resolve_conj().resolve_neg().contiguous().clone() for k, t in views.items()}
    mine.save_file(views, PATH)
    assert Path(PATH).read_bytes() == mine.save(views) == real.save(plain)


def test_modes_follow_the_umask_or_the_old_file():
    before = os.umask(0o027)
    try:
        ours.numpy.save_file(MODEL, PATH)
        assert stat.S_IMODE(Path(PATH).stat().st_mode) == 0o640
        Path(PATH).chmod(0o604)
        ours.numpy.save_file(MODEL, PATH)
        assert stat.S_IMODE(Path(PATH).stat().st_mode) == 0o604
    finally:
        os.umask(before)


def test_the_top_level_loads_for_torch_and_saves_either(torch):
    ours.save_file({"a": torch.arange(3), "b": np.ones(2)}, PATH)
    loaded = ours.load_file(PATH, device=torch.device("cpu"))
    assert isinstance(loaded["b"], torch.Tensor)
    same(loaded, {"a": np.arange(3), "b": np.ones(2)})


WRONG = [
    "top.safe_open('absent', 'np')",
    "top.safe_open(PATH + '/below', 'np')",
    "top.safe_open(3, 'np')",
    "top.safe_open(PATH, 'other')",
    "top.safe_open(PATH, 3)",
    "top.safe_open(PATH, 'np', 'cuda')",
    "top.safe_open(PATH, 'pt', 'meta')",
    "top.safe_open(PATH, 'pt', -1)",
    "top.safe_open(PATH, 'pt', 'cuda:63').get_tensor('bias')",
    "top.safe_open(PATH, 'pt', 63).get_tensors()",
    "top.safe_open(PATH, 'pt', 'mps').get_slice('bias')[:2]",
    "top.safe_open(PATH, 'pt', backend='other')",
    "top.safe_open(PATH, 'pt', backend=None)",
    "top.safe_open(PATH, 'pt').get_slice('absent')",
    "top.safe_open(PATH, 'pt').get_tensor(1)",
    "top.safe_open(PATH, 'pt').absent",
    "pickle.dumps(top.safe_open(PATH, 'pt'))",
    "top.serialize([])",
    "top.serialize({'x': {'dtype': 'float32'}})",
    "top.deserialize(b'')",
    "top.deserialize(Path(PATH).read_bytes()[:-1])",
    "top.numpy.load(Path(PATH).read_bytes() + b' ')",
    "top.numpy.load('text')",
    "top.numpy.load(0)",
    "top.numpy.save(MODEL, {'a': 1})",
    "top.numpy.save(MODEL, [])",
    "top.numpy.save({1: np.ones(1)})",
    "top.numpy.save({'\\ud800': np.ones(1)})",
    "top.numpy.save({'x': np.array(['text'])})",
    "top.numpy.save({'x': np.array([None])})",
    "top.numpy.save({'x': np.array([1j])})",
    "top.numpy.save({'x': np.ones(1, np.longdouble)})",
    "top.numpy.save_file(MODEL, 'absent/m')",
    "top.numpy.save_file(MODEL, '.')",
    "top.numpy.save_file(MODEL, 3)",
    "top.torch.save([])",
    "top.torch.save(MODEL)",
    "top.torch.save({'x': {}})",
    "top.torch.save({'x': torch.eye(2).to_sparse()})",
    "top.torch.save_file({'x': torch.ones(1, device='meta')}, PATH)",
]


def test_each_mistake_raises_what_it_does_there(torch):
    modules("torch")
    safetensors.numpy.save_file(MODEL, PATH)
    names = {"torch": torch, "pickle": pickle, **globals()}
    mine, real = (
        {text: raised(eval, text, names | {"top": top}) for text in WRONG} for top in (ours, theirs)
    )
    assert mine == real
    assert NameError not in real.values()
    same(safetensors.numpy.load_file(PATH), MODEL)
    with pytest.raises(FileNotFoundError, match=r"^No such file or directory: absent$"):
        ours.safe_open("absent", "np")


def test_a_name_that_would_spoil_the_file_is_refused():
    with pytest.raises(theirs.SafetensorError, match="__metadata__"):
        ours.numpy.save({"__metadata__": np.ones(1)})


def test_other_frameworks_and_later_methods_are_left_to_safetensors(monkeypatch):
    ours.numpy.save_file(MODEL, PATH)
    assert type(ours.safe_open(PATH, framework="flax")) is theirs.safe_open

    class Later:
        def __init__(self, *arguments, backend):
            self.given = *arguments, backend

        def prefetch(self):
            return self.given

    monkeypatch.setattr(theirs._safetensors_rust, "safe_open", Later)
    assert ours.safe_open(PATH, "np").prefetch() == (PATH, "np", "cpu", "mmap")


def test_gpus(python):
    python(
        """
        import fake_torch as torch, lazytensor, pathlib, safetensors.numpy
        from arrays import model, same
        from lazytensor import safetensors as ours
        MODEL = model()
        ours.save_file(MODEL, "m")
        same({k: t.numpy() for k, t in ours.load_file("m", "cuda").items()}, MODEL)
        columns = ours.safe_open("m", "pt", 0).get_slice("weight")[:, 2:9]
        same(columns.numpy(), MODEL["weight"][:, 2:9])

        torch.cuda.stream = 0  # the stand-in has one for all GPUs
        places = zip(MODEL, ["cuda:1", "cuda:0", "pinned:1", "cpu"])
        spread = {k: lazytensor.open("m")[k].load(None, device) for k, device in places}
        ours.save_file(spread, "spread")
        assert pathlib.Path("spread").read_bytes() == safetensors.numpy.save(MODEL)
        handles = ours._write.collect(spread, ours._write.from_any)
        assert ours._write.to_bytes(handles, None) == safetensors.numpy.save(MODEL)
        """,
        fake_gpu=True,
    )


def test_a_save_leaves_shards_alone_and_no_stale_checksums():
    lazytensor.save(MODEL, PATH, shard_bytes=4800)
    before = set(Path().iterdir())
    ours.save_file(MODEL, PATH)
    assert set(Path().iterdir()) == before | {Path(PATH)}
    lazytensor.save(MODEL, "other.safetensors")
    ours.save_file({"x": np.ones(2)}, "other.safetensors")
    same(lazytensor.load("other.safetensors"), {"x": np.ones(2)})


@pytest.mark.parametrize(
    "header",
    [
        [],
        {"__metadata__": {"a": 1}},
        {"x": {"dtype": "Q9", "shape": [0], "data_offsets": [0, 0]}},
        {"x": {"dtype": "U8", "shape": [2], "data_offsets": [0, 2]}},
    ],
)
def test_a_bad_header_fails_the_open(header):
    write_raw(header)
    assert raised(theirs.safe_open, PATH, "np") is theirs.SafetensorError
    with pytest.raises(theirs.SafetensorError, match=PATH):
        ours.safe_open(PATH, "np")


def test_only_what_theirs_takes_is_opened(torch):
    safetensors.numpy.save_file(MODEL, PATH)
    torch.save({"w": torch.ones(2)}, "pickle")
    torch.save({"w": torch.ones(2)}, "old pickle", _use_new_zipfile_serialization=False)
    np.savez("a.npz", w=np.ones(2))
    np.save("a.npy", np.ones(2))
    lazytensor.save(MODEL, "packed.safetensors.ltz")
    lazytensor.save(MODEL, "sharded.safetensors", shard_bytes=4800)
    Path("both").write_bytes(Path(PATH).read_bytes() + Path("pickle").read_bytes())
    others = "pickle", "old pickle", "a.npz", "a.npy", "both", "packed.safetensors.ltz"
    for package, calls in zip((ours, theirs), modules("numpy"), strict=True):
        for name in (*others, "sharded.safetensors.index.json"):
            with pytest.raises(package.SafetensorError):
                package.safe_open(name, "np")
            with pytest.raises(package.SafetensorError):
                calls.load_file(name)
        for name in "packed.safetensors", "sharded.safetensors":
            with pytest.raises(FileNotFoundError):
                package.safe_open(name, "np")
        with pytest.raises(OSError):
            package.safe_open(".", "np")
