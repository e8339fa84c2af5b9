# SPDX-License-Identifier: MIT
"""Each kind of tensor that torch.save writes, against the tensors that it was given."""

import errno

import binding as lt
import pytest
from checkpoints import (
    DTYPES,
    File,
    check,
    described,
    each_form,
    each_protocol,
    load_together,
    random,
    save,
    torch,
    torch_bytes,
    wanted,
)
from cli.oracle import make_cold

pytestmark = [pytest.mark.plain_build, pytest.mark.usefixtures("here")]


class Tagged(torch.Tensor):
    pass


class Slotted(torch.nn.Parameter):
    __slots__ = ["scale"]


class Wrapper(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        made = torch.Tensor._make_wrapper_subclass(cls, inner.shape)
        made.inner = inner
        return made

    @classmethod
    def __torch_dispatch__(cls, *_, **__):
        raise NotImplementedError


class Reduced:
    """Pickles as a call, for what PyTorch writes only on other devices."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def views(x):
    return {
        "whole": x,
        "offset": x[2:],
        "transposed": x.permute(2, 0, 1),
        "stepped": x[1::2, :, ::3],
        "column": x[:, 1, 2],
        "scalar": x[1, 2, 3],
        "expanded": x[1, :, :1].expand(3, 5, 4),
        "windows": x.view(-1).unfold(0, 5, 2),
        "diagonal": x.diagonal(0, 1, 2),
        "empty": x[4:, :, 3:],
        "one_row": x.as_strided((1, 3), (2**40, 2), 7),
    }


@each_form
@each_protocol
def test_every_dtype_in_every_layout(form, protocol):
    tensors = {}
    for dtype, name in DTYPES.items():
        tensors |= {f"{name}.{k}": v for k, v in views(random(4, 5, 6, dtype=dtype)).items()}
        tensors[f"{name}.nothing"] = torch.empty(0, 3, dtype=dtype)
    check(save(tensors, form=form, protocol=protocol), tensors)


@each_form
def test_f4_is_counted_in_elements_and_not_in_pairs(form):
    pairs = random(4, 6, dtype=torch.float4_e2m1fn_x2)
    codes = pairs.view(torch.uint8)
    tensors = {"all": pairs, "part": pairs[1::2, 2:5], "turned": pairs.T, "one": pairs[0, 0]}
    file = File(save(tensors, form=form))
    assert file.read() == {
        "all": ("F4", (4, 12), torch_bytes(codes)),
        "part": ("F4", (2, 6), torch_bytes(codes[1::2, 2:5])),
    }
    assert list(file.unreadable) == ["turned", "one"]
    assert "save its contiguous()" in str(file.unreadable["turned"])


@each_form
def test_tied_weights_load_once_and_share_memory(form):
    x = random(8, 8, dtype=torch.complex64)
    tensors = {"a": x, "b": torch.nn.Parameter(x), "copy": x.clone(), "t": x.T, "conj": x.conj()}
    loaded = load_together(File(save(tensors, form=form)).lazy)
    assert {name: described(t) for name, t in loaded.items()} == wanted(tensors)
    addresses = {name: lt.make("tensor_data", t).value for name, t in loaded.items()}
    assert addresses["a"] == addresses["b"]
    assert len(set(addresses.values())) == 4


@each_form
@each_protocol
def test_parameters_subclasses_and_attributes(form, protocol):
    x = [random(2, 3) for _ in range(9)]
    noted, stateful, tagged = x[1], torch.nn.Parameter(x[3]), x[5].as_subclass(Tagged)
    slotted = Slotted(x[6])
    noted.scale, noted.step, noted.itself = x[2], 7, noted
    stateful.more = {"m": [x[4]]}
    slotted.scale = x[7]
    value = {
        "plain": torch.nn.Parameter(x[0]),
        "noted": noted,
        "stateful": stateful,
        "tagged": tagged,
        "slotted": slotted,
        "buffer": torch.nn.Buffer(x[8]),
    }
    names = "plain noted noted.scale stateful stateful.more.m.0 tagged slotted slotted.scale buffer"
    file = check(save(value, "a.pt", form, protocol), dict(zip(names.split(), x, strict=True)))
    assert file.metadata["noted.step"] == 7


@each_form
@pytest.mark.filterwarnings("ignore:TypedStorage is deprecated")
def test_a_bare_tensor_or_storage(form):
    x = random(3, 4)
    check(save(x, form=form), {"data": x})
    check(save(x[1:].storage(), form=form), {"data": x.view(-1)})
    check(save({"s": x.untyped_storage()}, form=form), {"s": x.view(-1).view(torch.uint8)})
    x.scale = random(3)
    check(save(x, form=form), {"data": x, "data.scale": x.scale})


def test_a_tensor_from_a_device_with_no_storages():
    x, scale = random(3, 4), random(3)
    call = torch._utils._rebuild_device_tensor_from_cpu_tensor, (x, x.dtype, "cpu", False)
    rebuild, args = call
    noted = Reduced(torch._tensor._rebuild_from_type_v2, (rebuild, Tagged, args, {"s": scale}))
    back = torch.load(save({"a": Reduced(*call), "b": noted}), weights_only=False)
    check("a.pt", {**back, "b.s": back["b"].s})


@each_form
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_other_kinds_are_listed_with_the_reason(form):
    x = random(4, 4)
    others = {
        "nibbles": (torch.quantize_per_tensor(x, 0.1, 0, torch.quint4x2), "dequantize()"),
        "meta": (x.to("meta"), "has no data"),
        "lazy": (torch.nn.LazyLinear(3).weight, "has no data"),
        "nested": (torch.nested.nested_tensor([x, x[:2]]), "nested tensor"),
        "complex32": (torch.zeros(2, dtype=torch.complex32), "torch.complex32"),
        "bits": (random(2, dtype=torch.bits8), "torch.bits8"),
        "negated": (torch.arange(3)._neg_view(), "flag 'neg'"),
        "wrapper": (Wrapper(x), "wraps other tensors"),
    }
    file = File(save({**{name: t for name, (t, _) in others.items()}, "x": x}, form=form))
    assert file.read() == wanted({"wrapper.inner": x, "x": x})
    assert list(file.unreadable) == list(others)
    for name, error in file.unreadable.items():
        assert error.code == errno.ENOTSUP
        assert str(error).startswith(f"a.pt: tensor '{name}': ")
        assert others[name][1] in str(error)


def flagged(rows, columns):
    z = random(rows, columns, dtype=torch.complex64)
    tensors = {
        "conj": z.conj(),
        "adjoint": z.mH,
        "both": z.conj()._neg_view(),
        "imaginary": z.clone().conj().imag,
        "double": z.to(torch.complex128).conj()[1:, ::2],
        "half": z.real.half()._neg_view(),
        "brain": z.real.bfloat16()._neg_view().T,
    }
    assert all(t.is_conj() or t.is_neg() for t in tensors.values())
    return tensors


@each_form
@pytest.mark.parametrize("cold", [False, True])
def test_the_conj_and_neg_flags_are_applied(place, here, form, cold):
    tensors = flagged(150, 301)
    path = save(tensors, here / "a.pt", form)
    for name, lazy in File(path).lazy.items():
        t = tensors[name]
        cases = [
            (lazy, None, t),
            (lazy.view("narrow", 0, 3, 40), None, t[3:43]),
            (lazy.view("narrow", 1, 5, 7), None, t[:, 5:12]),
            (lazy.view("transpose", 0, 1), None, t.T),
            *([] if t.is_complex() else [(lazy, "F64", t.double())]),
        ]
        for view, dtype, expected in cases:
            if cold:
                make_cold(path)
            assert {name: described(place.load(view, dtype))} == wanted({name: expected})


@each_form
def test_the_batch_loader_and_statistics_see_the_values(place, form):
    tensors = flagged(12, 12) | {"plain": random(12, 12), "turned": random(12, 12).T}
    for name, lazy in File(save(tensors, form=form)).lazy.items():
        dataset, seen = lt.Dataset(place, x={"shards": [lazy]}), []
        with lt.Loader(dataset, "shuffle", batch_size=5) as loader:
            for batch in loader:
                rows = tensors[name][batch.indices]
                assert {name: described(batch.tensors["x"])} == wanted({name: rows})
                seen += batch.indices
        assert sorted(seen) == list(range(len(tensors[name])))
        if not tensors[name].is_complex():
            assert place.stats(lazy).max == tensors[name].max().item()


@each_form
def test_a_map_is_refused_where_bytes_are_not_values(form):
    plain = views(random(4, 5, 6))
    for name, lazy in File(save(flagged(3, 4) | plain, form=form)).lazy.items():
        if name in plain:
            assert {name: described(lazy.view("map", 0))} == wanted({name: plain[name]})
            continue
        with pytest.raises(lt.Error, match=r"stored as its (conjugate|negative)") as caught:
            lazy.view("map", 0)
        assert caught.value.code == errno.ENOTSUP
