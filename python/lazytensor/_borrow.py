# SPDX-License-Identifier: MIT
"""Handles on the caller's tensors, to read them or to write into them."""

from __future__ import annotations

import io
import sys

from . import _frameworks, _native
from ._tensor import DLPACK_CUDA, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def is_instance(value: object, module: str, name: str) -> bool:
    """Does not import the module, as a program that has not imported it has no such value."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_torch(value: object) -> bool:
    return is_instance(value, "torch", "Tensor")


def is_tensor(value: object) -> bool:
    return hasattr(type(value), "__dlpack__")


def borrow(value: Any, name: str, *, write: bool = False) -> _native.Tensor:
    """Only for reading may this make a copy."""
    try:
        if isinstance(value, Tensor):
            return value._handle
        if is_torch(value):
            return from_torch(value, write)
        if is_instance(value, "numpy", "ndarray"):
            return from_numpy(value, write)
        if is_instance(value, "jax", "Array"):
            return from_jax(value, write)
        if is_tensor(value):
            return from_dlpack(value)
        raise TypeError(f"{type(value).__name__} is not a tensor")
    except (BufferError, TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"tensor {name!r}: {error}") from None


def is_dense(tensor: Any) -> bool:
    """Whether a PyTorch tensor is no more than strides over a storage."""
    torch = sys.modules["torch"]
    return (
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.layout == torch.strided
        and not (tensor.is_quantized or tensor.is_nested)
    )


def has_storage(tensor: Any) -> bool:
    """Whether a PyTorch tensor is dense, and is not a lazy module's that has no shape yet."""
    lazy = is_instance(tensor, "torch.nn.parameter", "UninitializedTensorMixin")
    return not lazy and is_dense(tensor)


def tensors_in(value: Any) -> Iterator[Any]:
    """PyTorch's tensors among the arguments or the results of a call."""
    if is_torch(value):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(item)


def from_torch(tensor: Any, write: bool) -> _native.Tensor:
    import torch

    if tensor.is_meta:
        remedy = "; give load_into() the module that has it" if write else ""
        raise ValueError(f"it is on the meta device, which has no memory{remedy}")
    if not is_dense(tensor):
        raise TypeError("it is not a plain dense tensor; give its parts, such as to_local()")
    tensor = tensor.detach()
    if tensor.is_conj() or tensor.is_neg():
        if write:
            raise ValueError("it is a conjugate or negative view, which cannot be written to")
        tensor = tensor.resolve_conj().resolve_neg()
    return _native.from_capsule(torch.utils.dlpack.to_dlpack(tensor))


def numpy_dtype_name(dtype: Any) -> str | None:
    """Our name for it. numpy takes microseconds to give its own, which is mostly its type's."""
    return _frameworks.OUR_NAMES.get(dtype.type.__name__) or _frameworks.OUR_NAMES.get(dtype.name)


def from_numpy(array: Any, write: bool) -> _native.Tensor:
    import numpy as np

    if is_instance(array, "numpy.ma", "MaskedArray"):
        raise TypeError("no format holds a mask; give its data and its mask as two arrays")
    dtype = numpy_dtype_name(array.dtype)
    if dtype and array.dtype.isnative:
        try:
            return _native.wrap(array, dtype)
        except BufferError:
            if write:
                raise
            return _native.wrap(array.copy(), dtype)
    if write or array.dtype.hasobject or array.dtype.isbuiltin == 2:
        raise TypeError(f"numpy's {array.dtype} is not supported here")
    # Strings, dates, records and the other byte order: only an npy header can describe them.
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return _native.open_memory(stream.getbuffer()).tensor("data")


def from_jax(array: Any, write: bool) -> _native.Tensor:
    """numpy views an array that is on the CPU, and collects one from a TPU or from its shards."""
    import numpy as np

    if write:
        raise TypeError("JAX's arrays cannot be written to; use load() with framework='jax'")
    if [device.platform for device in array.devices()] == ["gpu"]:
        return from_dlpack(array)
    return from_numpy(np.asarray(array), False)


def from_dlpack(value: Any) -> _native.Tensor:
    kind, index = value.__dlpack_device__()
    # The protocol calls the default stream 1.
    stream = (_frameworks.current_stream(index) or 1) if kind == DLPACK_CUDA else None
    try:
        capsule = value.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        capsule = value.__dlpack__(stream=stream)
    return _native.from_capsule(capsule)


def identity(handle: _native.Tensor) -> object:
    """Equal for tensors that are tied: the same elements in the same places."""
    if handle.lazy or not handle.nbytes:
        return handle
    shape, strides = handle.shape, handle.strides
    if 1 in shape:
        strides = tuple(step for size, step in zip(shape, strides, strict=True) if size > 1)
    return handle.device, handle.address, handle.dtype, shape, strides
