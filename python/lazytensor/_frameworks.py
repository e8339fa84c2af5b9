# SPDX-License-Identifier: MIT
"""Giving tensors to frameworks: their dtypes, devices and streams. Each is imported when asked."""

from __future__ import annotations

import sys

from . import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from ._types import Converter

# The frameworks agree on these names. numpy has the second group only through ml_dtypes.
STANDARD = {
    "BOOL": "bool",
    "U8": "uint8",
    "I8": "int8",
    "U16": "uint16",
    "I16": "int16",
    "U32": "uint32",
    "I32": "int32",
    "U64": "uint64",
    "I64": "int64",
    "F16": "float16",
    "F32": "float32",
    "F64": "float64",
    "C64": "complex64",
    "C128": "complex128",
}
EXTENDED = {
    "BF16": "bfloat16",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
THEIR_NAMES = STANDARD | EXTENDED | {"F4": "float4_e2m1fn_x2"}
# In lower case these are ours for one type, and numpy's for another.
AMBIGUOUS = {"i8": "int64", "u8": "uint64", "f4": "float32"}
KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
OUR_NAMES = {theirs: ours for ours, theirs in THEIR_NAMES.items()}


class NumpyDtypes(dict["Any", "Any"]):
    """By our name; or for opaque elements, by their npy description and size."""

    def __missing__(self, key: str | tuple[str | None, int]) -> Any:
        import numpy as np

        dtype: Any
        if isinstance(key, tuple):
            import ast

            descr, size = key
            dtype = ast.literal_eval(descr) if descr else f"V{size}"
            # Not kept, as files can have any number of these.
            return np.lib.format.descr_to_dtype(dtype)
        if key in STANDARD:
            dtype = STANDARD[key]
        elif key in EXTENDED:
            import ml_dtypes

            dtype = getattr(ml_dtypes, EXTENDED[key])
        else:
            raise TypeError(f"numpy has no {key}; load it as another dtype")
        return self.setdefault(key, np.dtype(dtype))


NUMPY_DTYPES = NumpyDtypes()
# The extension imports numpy, and makes its arrays itself.
NUMPY: Converter = None, NUMPY_DTYPES


def converter(framework: str | None) -> Converter:
    if framework == "numpy":
        return NUMPY
    if framework == "torch":
        import torch

        # What torch.from_dlpack() calls, after checks that take longer than it does.
        return torch._C._from_dlpack, None
    if framework == "jax":
        from ._jax import make_array

        return make_array, NUMPY_DTYPES
    if framework is None:
        return None
    raise ValueError(f"the framework is 'numpy', 'torch', 'jax' or None, not {framework!r}")


def dtype_name(dtype: Any) -> str | None:
    """Our name, from a name or a dtype of ours, numpy's, JAX's or PyTorch's."""
    if dtype is None:
        return None
    if isinstance(dtype, str) and dtype in AMBIGUOUS:
        raise ValueError(
            f"the dtype {dtype!r} is ambiguous: write {AMBIGUOUS[dtype]!r} for numpy's, which "
            f"counts bytes, or {dtype.upper()!r} for ours, which counts bits"
        )
    if not isinstance(dtype, str) and type(dtype).__module__ != "torch":
        import numpy as np

        dtype = np.dtype(dtype)
        if dtype.isbuiltin == 1 and dtype.kind in "biufc":  # its str() takes microseconds
            dtype = "bool" if dtype.kind == "b" else f"{KINDS[dtype.kind]}{8 * dtype.itemsize}"
    name = str(dtype).removeprefix("torch.")
    return OUR_NAMES.get(name, name)


def device_name(device: Any, framework: str | None) -> str:
    """The device as "cpu", "cuda:N" or "pinned:N"."""
    name = f"cuda:{device}" if isinstance(device, int) else str(device)
    if framework == "jax" and name != "cpu":
        raise ValueError(f"JAX's arrays come on 'cpu', not {name!r}; jax.device_put() moves them")
    if name.startswith("cuda"):
        if framework == "numpy":
            raise ValueError(f"numpy has no arrays on {name}; ask for framework='torch' or None")
        if framework == "torch":
            import torch

            try:
                torch.cuda.init()
            except (AssertionError, RuntimeError) as error:  # the first, if built without CUDA
                import errno

                raise OSError(errno.ENODEV, f"PyTorch cannot use {name}: {error}") from error
    if name in ("cuda", "pinned"):
        cuda = torch_cuda()
        return f"{name}:{cuda.current_device() if cuda else 0}"
    return name


def torch_cuda() -> Any:
    """torch.cuda, if the program is using it."""
    # Another thread may be halfway through importing it.
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return cuda if cuda and getattr(cuda, "is_initialized", bool)() else None


def gpu_index(device: str) -> int | None:
    kind, _, index = device.partition(":")
    return int(index) if kind in ("cuda", "pinned") and index.isdecimal() else None


def current_stream(gpu: int | None) -> int:
    """The stream that the caller's work is on: PyTorch's current one, or else the default."""
    cuda = gpu is not None and torch_cuda()
    return int(cuda.current_stream(gpu).cuda_stream) if cuda else 0


def gpus(devices: Iterable[str]) -> set[int]:
    return {gpu for device in set(devices) if (gpu := gpu_index(device)) is not None}


def first_stream(devices: Iterable[str]) -> int:
    """The current stream of the first GPU among the devices, for calls that serve only one."""
    return current_stream(min(gpus(devices), default=None))


def current_streams(devices: Iterable[str]) -> tuple[int, ...]:
    """By GPU. Asking for the stream of one that is not in use would start a context on it."""
    used = gpus(devices)
    return tuple(current_stream(n) if n in used else 0 for n in range(max(used, default=-1) + 1))


def torch_shape(shape: tuple[int, ...], dtype: str) -> tuple[int, ...]:
    """PyTorch counts F4 in pairs."""
    return (*shape[:-1], shape[-1] // 2) if dtype == "F4" else shape


def our_shape(shape: tuple[int, ...], dtype: str) -> tuple[int, ...]:
    return (*shape[:-1], shape[-1] * 2) if dtype == "F4" else shape


def torch_dtype(name: str) -> Any:
    """That of a loaded tensor. ggml's blocks, which PyTorch lacks, come as floats."""
    return getattr(sys.modules["torch"], THEIR_NAMES.get(name, "float32"))


def torch_allocator(device: str) -> Callable[[tuple[int, ...], str], tuple[object, _native.Tensor]]:
    """Memory from PyTorch's allocator, which alone can reuse it in stream order and count it."""
    import torch

    def allocate(shape: tuple[int, ...], dtype: str) -> tuple[object, _native.Tensor]:
        if dtype not in THEIR_NAMES:
            raise BufferError(f"PyTorch has no {dtype}")
        tensor = torch.empty(
            torch_shape(shape, dtype), dtype=getattr(torch, THEIR_NAMES[dtype]), device=device
        )
        return tensor, _native.from_capsule(torch.utils.dlpack.to_dlpack(tensor))

    return allocate


def load(
    sources: _native.File | tuple[_native.Tensor, ...],
    framework: str | None,
    device: Any,
    dtype: Any,
    **options: Any,
) -> list[Any]:
    """The framework's tensors, or handles. They are complete, so any stream can use them."""
    device = device_name(device, framework)
    if framework == "jax":
        from . import _jax

        arrays = load(sources, "numpy", device, dtype, allocate=_jax.allocate, **options)
        if isinstance(sources, tuple):
            return _jax.from_numpy(arrays, options.get("names") or [it.name for it in sources])
        return _jax.from_numpy(arrays, sources.names())
    if framework == "torch" and device.startswith("cuda"):
        options["allocate"] = torch_allocator(device)
    devices = [source.device for source in sources] if isinstance(sources, tuple) else []
    if device != "cpu" or any(other != "cpu" for other in devices):
        options["streams"] = current_streams([device, *devices])
    return _native.load(
        sources, framework=converter(framework), device=device, dtype=dtype_name(dtype), **options
    )
