"""The other ways to save and compress. `storers.py NAME PATH ARGUMENT...` times one."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from race import CORES, wake_memory

Result = dict[str, float]


def timed(work: Callable[[], Any], nbytes: int, like: Path) -> Result:
    wake_memory(like, 2)
    start = time.perf_counter()
    kept = work()
    seconds = time.perf_counter() - start
    return {"seconds": seconds, "bytes": nbytes or len(kept)}


def save_with(save: Callable[[Any, str], None], model: Path, out: str) -> Result:
    from safetensors.torch import load_file

    tensors = {name: tensor.clone() for name, tensor in load_file(model).items()}

    def work() -> None:
        save(tensors, out)
        for path in (out, Path(out).parent):
            os.fsync(os.open(path, os.O_RDONLY))

    return timed(work, sum(tensor.nbytes for tensor in tensors.values()), model)


def safetensors_save(model: Path, out: str) -> Result:
    from safetensors.torch import save_file

    return save_with(save_file, model, out)


def torch_save(model: Path, out: str) -> Result:
    import torch

    return save_with(torch.save, model, out)


def zipnn(**options: str) -> Any:
    import torch

    # zipnn decorates helpers for lossy compression with this, which newer versions lack.
    vars(torch.jit).setdefault("script", lambda function: function)
    from zipnn import ZipNN

    return ZipNN(threads=CORES, **options)


def zipnn_compress(model: Path, out: str) -> Result:
    """Its sizes for the file as a whole, and for each tensor apart as it does with safetensors."""
    data = model.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    entries = [entry for entry in json.loads(data[8:start]).values() if "data_offsets" in entry]
    dtype = {"BF16": "bfloat16", "F32": "float32"}[entries[0]["dtype"]]
    by_tensor = start
    for begin, end in (entry["data_offsets"] for entry in entries):
        packed = zipnn(bytearray_dtype=dtype).compress(bytearray(data[start + begin : start + end]))
        by_tensor += min(len(packed), end - begin)
    whole = Path(out).write_bytes(zipnn(bytearray_dtype=dtype).compress(bytearray(data)))
    return {"whole": whole, "by_tensor": by_tensor}


def zipnn_decompress(path: Path) -> Result:
    """Reading the file is off its clock."""
    data, codec = path.read_bytes(), zipnn()
    return timed(lambda: codec.decompress(data), 0, path)


def zstd(path: Path, nbytes: str) -> Result:
    """It does not even keep what it decodes."""
    command: list[str | Path] = ["zstd", "-dqc", path]
    return timed(
        lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL), int(nbytes), path
    )


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])), flush=True)
    os._exit(0)  # freeing gigabytes is slow, and not what is measured
