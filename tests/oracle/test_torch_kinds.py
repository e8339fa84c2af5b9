# SPDX-License-Identifier: MIT
"""What a checkpoint has besides plain tensors: numpy arrays, and sparse and quantised tensors."""

import errno
import zipfile

import binding as lt
import numpy as np
import pytest
from checkpoints import (
    File,
    check,
    each_form,
    each_protocol,
    members,
    random,
    save,
    torch,
    wanted,
    write_zip,
)

pytestmark = [
    pytest.mark.plain_build,
    pytest.mark.usefixtures("here"),
    pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning"),
]


class Call:
    def __init__(self, function, *args):
        self.call = function, args

    def __reduce__(self):
        return self.call


def as_tensors(arrays):
    return {
        name: torch.from_numpy(np.array(a, a.dtype.newbyteorder("="), order="C"))
        for name, a in arrays.items()
    }


def deflated(path):
    return write_zip("deflated.pt", members(path).items(), zipfile.ZIP_DEFLATED)


def arrays():
    rng = np.random.default_rng(1)
    cube = rng.normal(size=(3, 4, 5))
    large = rng.normal(size=(301, 203)).astype("f4")
    codes = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
    return {code: (abs(cube) * 9).astype(code) for code in codes} | {
        "swapped": cube.astype(">f4"),
        "swapped complex": (cube + 1j).astype(">c16"),
        "fortran": np.asfortranarray(cube),
        "permuted": cube.transpose(1, 2, 0),
        "strided": cube[::2, 1:, ::-1],
        "no dimensions": np.array(2.5),
        "empty": np.zeros((0, 3)),
        "large": large,
        "large fortran": large.T,
        "large swapped": large.astype(">f8"),
        "one byte each": np.zeros(16384, "u1"),
        "two bytes each": np.full(16385, 255, "u1"),
    }


@each_form
@each_protocol
def test_numpy_arrays_are_tensors(form, protocol):
    check(save(arrays(), "a.pt", form, protocol), as_tensors(arrays()))


def test_the_arrays_of_numpy_1_and_of_a_deflated_pickle():
    old = {
        name: data.replace(b"numpy._core.", b"numpy.core.")
        for name, data in members(save(arrays())).items()
    }
    check(write_zip("old.pt", old.items()), as_tensors(arrays()))
    check(deflated("a.pt"), as_tensors(arrays()))


def test_an_array_whose_bytes_do_not_fit_spoils_only_itself():
    class Short:
        def __init__(self, count):
            self.call, self.args, state = np.zeros(count).__reduce__()
            self.state = (*state[:4], state[4][:-1])

        def __reduce__(self):
            return self.call, self.args, self.state

    x = random(2)
    file = File(save({"small": Short(2), "large": Short(2000), "x": x}))
    assert file.read() == wanted({"x": x})
    assert [e.code for e in file.unreadable.values()] == [errno.EBADMSG] * 2
    assert "tensor 'large': corrupt pickle: the numpy array's bytes" in str(
        file.unreadable["large"]
    )


def thinned(*shape, dtype=torch.float32):
    values = (torch.rand(shape) * 50 + 1).to(dtype)
    return torch.where(torch.rand(shape) < 0.2, values, torch.zeros((), dtype=dtype))


def sparse_tensors():
    matrix, hybrid = thinned(12, 18), thinned(6, 4, 3)
    batched = torch.stack([matrix, matrix.roll(6, 0).roll(6, 1) * 2])
    places = torch.randint(5, (300, 2)).t()
    csr = matrix.to_sparse_csr()
    tensors = {
        "coo": matrix.to_sparse(),
        "hybrid": hybrid.to_sparse(2),
        "rows": hybrid.to_sparse(1),
        "scalar": torch.tensor(3.0).to_sparse(),
        "zeros": torch.zeros(3, 4).to_sparse(),
        "empty": torch.zeros(0, 4).to_sparse(),
        "parameter": torch.nn.Parameter(matrix.to_sparse()),
        "narrow indices": torch.sparse_csr_tensor(
            csr.crow_indices().int(), csr.col_indices().int(), csr.values(), csr.shape
        ),
        "hybrid csc": hybrid.to_sparse_csc(dense_dim=1),
        "transposed blocks": matrix.to_sparse_bsr((2, 3)).t(),
        "large": thinned(1100, 1030).to_sparse_csc(),
    }
    for name, dense in {"plain": matrix, "batched": batched}.items():
        tensors[f"{name} csr"] = dense.to_sparse_csr()
        tensors[f"{name} csc"] = dense.to_sparse_csc()
        tensors[f"{name} bsr"] = dense.to_sparse_bsr((2, 3))
        tensors[f"{name} bsc"] = dense.to_sparse_bsc((3, 2))
    for name in [
        "bool",
        "int8",
        "int16",
        "int32",
        "int64",
        "float16",
        "bfloat16",
        "float32",
        "float64",
        "complex64",
    ]:
        values = torch.randint(4, (300,)).to(getattr(torch, name))
        tensors[f"uncoalesced {name}"] = torch.sparse_coo_tensor(places, values, (5, 6))
    return tensors


@each_form
def test_sparse_tensors_are_dense(form):
    tensors = sparse_tensors()
    dense = {name: t.to_dense() for name, t in tensors.items()}
    file = check(save(tensors, form=form), dense)
    assert file.read() == wanted(dense), "the second time too"
    if form == "zip":
        check(deflated("a.pt"), dense)


def sparse_call(layout, *data):
    parts = [torch.tensor(part) for part in data[:-1]]
    return Call(torch._utils._rebuild_sparse_tensor, layout, (*parts, torch.Size(data[-1])))


@pytest.mark.parametrize(
    ("layout", "data", "cause"),
    [
        (torch.sparse_coo, ([[0], [3]], [1.0], (2, 3)), "index 3 in a dimension of 3"),
        (torch.sparse_coo, ([[-1], [0]], [1.0], (2, 3)), "index -1 in a dimension of 2"),
        (torch.sparse_csc, ([0, 1, 1, 1], [2], [1.0], (2, 3)), "index 2 in a dimension of 2"),
        (torch.sparse_csr, ([0, 2, 1], [0], [1.0], (2, 3)), "do not rise from 0 to 1"),
        (torch.sparse_csr, ([1, 1, 1], [0], [1.0], (2, 3)), "do not rise from 0 to 1"),
        (torch.sparse_csr, ([0, 0, 0], [0], [1.0], (2, 3)), "do not rise from 0 to 1"),
    ],
)
def test_bad_sparse_indices_fail_the_read(layout, data, cause):
    file = File(save({"s": sparse_call(layout, *data)}))
    with pytest.raises(lt.Error, match=cause) as caught:
        file.read()
    assert caught.value.code == errno.EBADMSG
    assert str(caught.value).startswith("a.pt: tensor 's': ")


def test_a_sparse_tensor_that_is_too_large_gives_its_parts():
    huge = torch.sparse_coo_tensor([[1], [2]], [3.0], (100_000, 100_000))
    file = File(save({"s": huge, "odd": sparse_call(torch.sparse_coo, [[0]], [1.0], (2, 3))}))
    assert file.read() == wanted({"s.indices": huge._indices(), "s.values": huge._values()})
    assert file.metadata == {"s.layout": "torch.sparse_coo", "s.shape": [100_000, 100_000]}
    assert [e.code for e in file.unreadable.values()] == [errno.E2BIG, errno.EBADMSG]


def by_channel(x, axis, dtype=torch.qint8, zeros=torch.int64):
    count = x.shape[axis]
    scales = torch.rand(count) / 20 + 0.01
    return torch.quantize_per_channel(x, scales, torch.randint(9, (count,)).to(zeros), axis, dtype)


@each_form
def test_quantised_tensors_have_their_real_values(form):
    x = random(5, 4, 3, 7)
    last = x.contiguous(memory_format=torch.channels_last)
    whole = torch.quantize_per_tensor(x, 0.03, 3, torch.qint8)
    tensors = {
        "transposed": whole.transpose(0, 2),
        "slice": whole[1:, 2],
        "empty": whole[:0],
        "scalar": whole[1, 1, 1, 1],
        "one channel": by_channel(x[:1], 0),
        "float zeros": by_channel(x, 0, torch.quint8, torch.float32),
        "large": by_channel(random(700, 900), 0),
    }
    for dtype in torch.qint8, torch.quint8, torch.qint32:
        tensors[f"{dtype}"] = torch.quantize_per_tensor(x, 0.03, 11, dtype)
        for axis in range(4):
            tensors[f"{dtype} {axis}"] = by_channel(x, axis, dtype)
    for axis in 0, 1:
        tensors[f"channels last {axis}"] = by_channel(last, axis)
    check(save(tensors, form=form), {name: t.dequantize() for name, t in tensors.items()})


def test_a_deflated_quantised_tensor_names_the_remedy():
    x = random(4)
    file = File(deflated(save({"q": torch.quantize_per_tensor(x, 0.1, 0, torch.qint8), "x": x})))
    assert file.read() == wanted({"x": x})
    assert "zip it without compression" in str(file.unreadable["q"])


@each_form
def test_quantised_modules_give_their_state_dicts(form):
    quantized = torch.ao.nn.quantized
    model = torch.nn.Sequential(quantized.Conv2d(2, 3, 2), quantized.Linear(4, 3))
    model[0].set_weight_bias(by_channel(random(3, 2, 2, 2), 0), random(3))
    model[1].set_weight_bias(torch.quantize_per_tensor(random(3, 4), 0.1, 0, torch.qint8), None)
    model[0].scale, model[1].zero_point = 0.3, 7
    state = dict(model.state_dict())
    del state["1._packed_params.dtype"]
    state["1._packed_params._packed_params.0"] = state.pop("1._packed_params._packed_params")[0]
    real = {name: t.dequantize() if t.is_quantized else t for name, t in state.items()}
    check(save(model, form=form), real)
    check(save(model.state_dict(), form=form), real)


def test_a_shard_of_a_dtensor_does_not_pass_for_the_whole():
    import torch.distributed as dist
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, init_device_mesh
    from torch.testing._internal.distributed.fake_pg import FakeStore

    x = random(3, 4)
    dist.init_process_group("fake", store=FakeStore(), rank=1, world_size=2)
    try:
        mesh = init_device_mesh("cpu", (1, 2), mesh_dim_names=("dp", "tp"))
        placements = {
            "w": [Replicate(), Shard(1)],
            "sum": [Replicate(), Partial()],
            "whole": [Shard(0), Replicate()],
        }
        save({name: DTensor.from_local(x, mesh, p) for name, p in placements.items()})
    finally:
        dist.destroy_process_group()
    file = check("a.pt", {"w._local_tensor": x, "sum._local_tensor": x, "whole": x})
    assert {
        "w.shape": [3, 8],
        "w.placements": ["Replicate()", "Shard(dim=1)"],
        "w.mesh_shape": [1, 2],
        "w.mesh_dim_names": ["dp", "tp"],
        "w.coordinate": [0, 1],
        "sum.placements": ["Replicate()", "Partial(reduce_op=sum)"],
    }.items() <= file.metadata.items()
