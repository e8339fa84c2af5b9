"""The other loaders, each at its best. `peers.py NAME PATH` times one in this process.

A peer does its imports and set-up, and returns the work to time. The work leaves every byte in
memory that the caller owns, and returns the tensors; or, for an open, the names.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from race import files_of, wake_memory

Work = Callable[[], list[Any]]
PEERS: dict[str, Callable[[str], Work]] = {}


def peer(function: Callable[[str], Work]) -> Callable[[str], Work]:
    PEERS[function.__name__] = function
    return function


@peer
def safetensors_mmap(path: str) -> Work:
    from safetensors.torch import load_file

    return lambda: [tensor.clone() for tensor in load_file(path).values()]


@peer
def safetensors_pread(path: str) -> Work:
    from safetensors.torch import load_file

    return lambda: list(load_file(path, backend="pread").values())


def _safetensors_numpy(path: str, backend: str) -> Work:
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
    from safetensors.numpy import load_file

    files = files_of(Path(path))
    return lambda: [a for file in files for a in load_file(file, backend=backend).values()]


@peer
def safetensors_numpy_mmap(path: str) -> Work:
    return _safetensors_numpy(path, "mmap")


@peer
def safetensors_numpy_pread(path: str) -> Work:
    return _safetensors_numpy(path, "pread")


@peer
def safetensors_float(path: str) -> Work:
    from safetensors.torch import load_file

    return lambda: [tensor.float() for tensor in load_file(path).values()]


@peer
def safetensors_float_huge(path: str) -> Work:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    return safetensors_float(path)


def _safetensors_share(path: str, backend: str, *, rows: bool) -> Work:
    import torch
    from safetensors import safe_open

    def share(whole: Any) -> Any:
        shape = whole.get_shape()
        part = whole[: shape[0] // 8] if rows or len(shape) == 1 else whole[:, : shape[1] // 8]
        # A slice of the mapping is only a view; what pread gives is owned already.
        if backend == "mmap":
            return part.clone(memory_format=torch.contiguous_format)
        return part.contiguous()

    def work() -> list[Any]:
        with safe_open(path, "pt", backend=backend) as file:
            return [share(file.get_slice(name)) for name in file.offset_keys()]

    return work


for _backend in ("mmap", "pread"):
    for _way in ("rows", "columns"):
        PEERS[f"safetensors_{_way}_{_backend}"] = partial(
            _safetensors_share, backend=_backend, rows=_way == "rows"
        )


@peer
def safetensors_open(path: str) -> Work:
    import numpy  # noqa: F401  (or safe_open would import it on the clock)
    from safetensors import safe_open

    return lambda: safe_open(path, "numpy").keys()  # type: ignore[no-untyped-call]


@peer
def torch_load(path: str) -> Work:
    import torch

    return lambda: list(torch.load(path, weights_only=True).values())


@peer
def torch_mmap(path: str) -> Work:
    import torch

    return lambda: [tensor.clone() for tensor in torch.load(path, mmap=True).values()]


@peer
def torch_load_huge(path: str) -> Work:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    return torch_load(path)


@peer
def torch_mmap_huge(path: str) -> Work:
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"
    return torch_mmap(path)


@peer
def numpy_load(path: str) -> Work:
    import numpy

    def work() -> list[Any]:
        loaded = numpy.load(path)
        return [loaded] if isinstance(loaded, numpy.ndarray) else list(loaded.values())

    return work


@peer
def numpy_stats(path: str) -> Work:
    import numpy

    x = numpy.load(path)

    def work() -> list[Any]:
        x.min(), x.max(), x.mean(), x.std(), numpy.count_nonzero(numpy.isnan(x))
        return [x]

    return work


@peer
def runai(path: str) -> Work:
    from runai_model_streamer import SafetensorsStreamer

    def work() -> list[Any]:
        with SafetensorsStreamer() as streamer:
            streamer.stream_file(path)
            return [tensor for _, tensor in streamer.get_tensors()]

    return work


@peer
def fastsafetensors(path: str) -> Work:
    import torch  # noqa: F401  (or it would be imported on the clock)
    from fastsafetensors import fastsafe_open

    opened = []  # its tensors are views of a buffer that this keeps

    def work() -> list[Any]:
        file = fastsafe_open(path, nogds=True, device="cpu")
        opened.append(file)
        return [file.get_tensor(name) for name in file.keys()]  # noqa: SIM118

    return work


@peer
def ztensor(path: str) -> Work:
    import ml_dtypes  # noqa: F401  (teaches numpy bfloat16)
    from ztensor.numpy import load_file

    return lambda: list(load_file(path, copy=True).values())


@peer
def flashpack(path: str) -> Work:
    os.environ["FLASHPACK_CPU_PARALLEL_READ"] = "1"
    from flashpack.deserialization import iterate_from_flash_tensor, read_flashpack_file

    return lambda: [tensor for _, tensor in iterate_from_flash_tensor(*read_flashpack_file(path))]


@peer
def onnx_load(path: str) -> Work:
    import onnx

    return lambda: [onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer]


@peer
def gguf_open(path: str) -> Work:
    from gguf import GGUFReader

    return lambda: [tensor.name for tensor in GGUFReader(path).tensors]


@peer
def gguf_dequantize(path: str) -> Work:
    from gguf import GGUFReader, dequantize

    tensors = GGUFReader(path).tensors
    return lambda: [dequantize(tensor.data, tensor.tensor_type) for tensor in tensors]


def _scaled(path: str, decode: Callable[[dict[str, Any]], Any]) -> Work:
    """decode() gets each layer's tensors, by the last parts of their names."""
    import torch
    from safetensors.torch import load_file

    def work() -> list[Any]:
        layers: dict[str, dict[str, Any]] = {}
        for name, tensor in load_file(f"{path}/model.safetensors").items():
            layer, _, part = name.rpartition(".")
            layers.setdefault(layer, {})[part] = tensor
        return [decode(it).to(torch.bfloat16).contiguous() for it in layers.values()]

    return work


def _compressed_tensors(path: str, preset: str, form: str) -> Work:
    from compressed_tensors.compressors import BaseCompressor
    from compressed_tensors.quantization import preset_name_to_scheme

    scheme = preset_name_to_scheme(preset, ["Linear"])
    compressor = BaseCompressor.get_value_from_registry(form)
    return _scaled(path, lambda it: compressor.decompress(it, scheme)["weight"])


@peer
def scaled_fp8_channel(path: str) -> Work:
    return _compressed_tensors(path, "FP8_DYNAMIC", "float-quantized")


@peer
def scaled_int4(path: str) -> Work:
    return _compressed_tensors(path, "W4A16", "pack-quantized")


@peer
def scaled_nvfp4(path: str) -> Work:
    return _compressed_tensors(path, "NVFP4A16", "nvfp4-pack-quantized")


@peer
def scaled_mxfp4(path: str) -> Work:
    return _compressed_tensors(path, "MXFP4A16", "mxfp4-pack-quantized")


@peer
def scaled_fp8_block(path: str) -> Work:
    import torch
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize

    decode = Fp8Dequantize(None)._dequantize_one
    return _scaled(path, lambda it: decode(it["weight"], it["weight_scale_inv"], torch.bfloat16))


@peer
def scaled_awq(path: str) -> Work:
    from awq.utils.packing_utils import dequantize_gemm

    return _scaled(
        path, lambda it: dequantize_gemm(it["qweight"], it["qzeros"], it["scales"], 4, 128).T
    )


@peer
def scaled_gptq(path: str) -> Work:
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear

    def decode(parts: dict[str, Any]) -> Any:
        layer = TorchLinear(4, 128, False, True, len(parts["g_idx"]), parts["scales"].shape[1])
        layer.load_state_dict(parts, assign=True)
        return layer.dequantize_weight().T

    return _scaled(path, decode)


def main() -> None:
    with redirect_stdout(sys.stderr):  # some print a banner as they are imported
        work = PEERS[sys.argv[1]](sys.argv[2])
    wake_memory(Path(sys.argv[2]))
    start = time.perf_counter()
    results = work()
    seconds = time.perf_counter() - start
    nbytes = sum(len(r) if isinstance(r, str) else r.nbytes for r in results)
    print(json.dumps({"seconds": seconds, "bytes": nbytes}), flush=True)
    os._exit(0)  # freeing gigabytes is slow, and not what is measured


if __name__ == "__main__":
    main()
