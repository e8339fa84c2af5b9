# SPDX-License-Identifier: MIT
"""Writing files and bytes. The library lays them out as the safetensors package does."""

from __future__ import annotations

import operator
from collections.abc import Mapping

from .. import _frameworks, _native
from .._borrow import borrow, is_instance, is_tensor, is_torch, numpy_dtype_name
from .._save import as_array, metadata_pairs, start, stream_of
from ._original import error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from .._types import Path

    Handles = dict[str, _native.Tensor]

DTYPES = {name: ours for name, ours in _frameworks.OUR_NAMES.items() if ours != "C128"}


def unknown_dtype(dtype: object, where: str = "") -> Exception:
    return error(f'{where}Unknown dtype "{dtype}"; safetensors has {", ".join(DTYPES)}')


def unsigned(number: int) -> int:
    if not 0 <= (number := operator.index(number)) < 2**64:
        raise OverflowError(f"{number} is not from 0 to 2**64 - 1")
    return number


class TensorSpec:
    """Contiguous host memory, which the caller keeps alive while it is serialised.

    dtype is a name such as "float32". For "float4_e2m1fn_x2", the last size counts pairs.
    """

    __module__ = "lazytensor.safetensors"
    __slots__ = ("_data_len", "_data_ptr", "_dtype", "_shape")

    def __init__(self, *, dtype: str, shape: Sequence[int], data_ptr: int, data_len: int) -> None:
        if not isinstance(dtype, str):
            raise TypeError(f"the dtype is a str, not {type(dtype).__name__}")
        self._shape = [unsigned(size) for size in shape]
        self._data_ptr, self._data_len = unsigned(data_ptr), unsigned(data_len)
        if dtype not in DTYPES:
            raise unknown_dtype(dtype)
        self._dtype = DTYPES[dtype]
        if self._dtype == "F4" and self._shape:
            self._shape[-1] *= 2

    @property
    def dtype(self) -> str:
        """As the header has it, such as "F32"."""
        return self._dtype

    @property
    def shape(self) -> list[int]:
        """As the header has it."""
        return list(self._shape)

    @property
    def data_ptr(self) -> int:
        return self._data_ptr

    @property
    def data_len(self) -> int:
        return self._data_len

    def __repr__(self) -> str:
        return (
            f"TensorSpec(dtype={self.dtype!r}, shape={self.shape}, data_ptr={self.data_ptr}, "
            f"data_len={self.data_len})"
        )


def from_spec(name: str, spec: Any) -> _native.Tensor:
    # That of the safetensors package will do as well.
    if not hasattr(spec, "data_len"):
        raise TypeError(f"tensor {name!r}: {type(spec).__name__} is not a TensorSpec")
    try:
        handle = _native.wrap_address(spec.data_ptr, spec.data_len, spec.dtype, tuple(spec.shape))
    except (OverflowError, ValueError) as cause:
        raise error(f"tensor {name!r}: {cause}") from None
    if handle.nbytes != spec.data_len:
        raise error(f"tensor {name!r}: it has {handle.nbytes} bytes, not {spec.data_len}")
    return handle


def plain_array(name: str, value: Any) -> Any:
    array = as_array(value)
    if not is_instance(array, "numpy", "ndarray"):
        raise ValueError(f"tensor {name!r}: {type(array).__name__} is not a numpy array")
    if not is_instance(array, "numpy.ma", "MaskedArray"):
        return array
    if array.mask.any():
        raise ValueError(f"tensor {name!r}: its mask would be lost; save that as an array too")
    return array.data


def from_numpy(name: str, array: Any) -> _native.Tensor:
    if type(array).__name__ != "ndarray":
        array = plain_array(name, array)
    if numpy_dtype_name(array.dtype) in (None, "C128"):
        raise unknown_dtype(array.dtype.name, f"tensor {name!r}: ")
    return borrow(array, name)


def from_torch(name: str, tensor: Any) -> _native.Tensor:
    if not is_torch(tensor):
        raise ValueError(f"tensor {name!r}: {type(tensor).__name__} is not a torch.Tensor")
    if str(tensor.dtype).removeprefix("torch.") not in DTYPES:
        raise unknown_dtype(tensor.dtype, f"tensor {name!r}: ")
    if tensor.is_meta:
        raise NotImplementedError(f"tensor {name!r}: it is on the meta device, and has no data")
    if not (tensor.is_cpu or (tensor.is_cuda and reaches(tensor.device.index))):
        tensor = tensor.to("cpu")
    try:
        return borrow(tensor, name)
    except TypeError as cause:
        raise ValueError(f"{cause}, or to_dense() of a sparse one") from None


REACHED: dict[int, bool] = {}


def reaches(gpu: int) -> bool:
    """Whether the library can read what PyTorch calls cuda:N. It cannot under ROCm, for one."""
    if gpu not in REACHED:
        try:
            _native.load((), device=f"cuda:{gpu}")
            REACHED[gpu] = True
        except OSError:
            REACHED[gpu] = False
    return REACHED[gpu]


def from_any(name: str, tensor: Any) -> _native.Tensor:
    if is_torch(tensor):
        return from_torch(name, tensor)
    if is_tensor(tensor) and not is_instance(tensor, "numpy", "ndarray"):
        return borrow(tensor, name)
    return from_numpy(name, tensor)


def on_one_gpu(handles: Handles) -> Handles:
    """A save reads from one GPU, so what is on the others is first copied to the host."""
    gpus = _frameworks.gpus(handle.device for handle in handles.values())
    if len(gpus) < 2:
        return handles
    kept = None, min(gpus)
    others = {
        name: handle
        for name, handle in handles.items()
        if _frameworks.gpu_index(handle.device) not in kept
    }
    copies = _frameworks.load(tuple(others.values()), None, "cpu", None)
    return handles | dict(zip(others, copies, strict=True))


def collect(tensors: Any, convert: Callable[[str, Any], _native.Tensor]) -> Handles:
    if not isinstance(tensors, Mapping):
        kind = TypeError if convert is from_spec else ValueError
        raise kind(f"the tensors are a dict by name, not {type(tensors).__name__}")
    for name in tensors:
        if not isinstance(name, str):
            raise TypeError(f"a tensor's name is a str, unlike {name!r}")
    return on_one_gpu({name: convert(name, tensor) for name, tensor in tensors.items()})


def to_bytes(handles: Handles, metadata: Mapping[str, str] | None) -> bytes:
    items, pairs = tuple(handles.items()), metadata_pairs(metadata)
    try:
        return _native.save_to_bytes(items, pairs, stream_of(handles))
    except UnicodeError:
        raise
    except (OSError, ValueError) as cause:
        raise error(cause) from cause


def to_file(handles: Handles, filename: Path, metadata: Mapping[str, str] | None) -> None:
    """The file stays in the page cache, as programs that offload weights read it straight back."""
    options = {"checksums": False, "snapshot_bytes": 1, "verbatim": True, "keep_cached": True}
    try:
        start(filename, handles, metadata, **options).wait(True, None)
    except UnicodeError:
        raise
    except (OSError, ValueError) as cause:
        raise error(cause) from cause


def serialize(
    tensor_dict: Mapping[str, TensorSpec], metadata: Mapping[str, str] | None = None
) -> bytes:
    """The content of a file that holds the memory that each TensorSpec describes."""
    return to_bytes(collect(tensor_dict, from_spec), metadata)


def serialize_file(
    tensor_dict: Mapping[str, TensorSpec], filename: Path, metadata: Mapping[str, str] | None = None
) -> None:
    """Write what serialize() gives, atomically and durably."""
    to_file(collect(tensor_dict, from_spec), filename, metadata)


def save_file(
    tensors: Mapping[str, Any], filename: Path, metadata: Mapping[str, str] | None = None
) -> None:
    """As the save_file() of .torch or .numpy, for the tensors of either."""
    to_file(collect(tensors, from_any), filename, metadata)
