"""Times one call of the Python package's, or what users write without it: NAME FILE.

Each function prepares a call. A short call is repeated, and its best time is printed.
"""

import io
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lazytensor
import numpy as np

Call = Callable[[], object]
SECONDS = 0.3
BATCH = 256


def mapped(path: Path) -> Any:
    return np.load(path, mmap_mode="r")


def lazy(path: Path) -> lazytensor.Tensor:
    return lazytensor.open(path)["data"]


def raw_ours(path: Path) -> Call:
    offset = mapped(path).offset
    return lambda: lazytensor.open_raw(path, np.float32, offset=offset).load()


def raw_fromfile(path: Path) -> Call:
    offset = mapped(path).offset
    return lambda: np.fromfile(path, np.float32, offset=offset)


def raw_memmap(path: Path) -> Call:
    offset = mapped(path).offset
    return lambda: np.array(np.memmap(path, np.float32, "r", offset))


def bytes_ours(path: Path) -> Call:
    data = path.read_bytes()
    return lambda: lazytensor.load(lazytensor.open_bytes(data))


def bytes_numpy(path: Path) -> Call:
    data = path.read_bytes()
    return lambda: np.load(io.BytesIO(data))


def bytes_safetensors(path: Path) -> Call:
    import safetensors.numpy

    data = path.read_bytes()
    return lambda: safetensors.numpy.load(data)


def transpose_ours(path: Path) -> Call:
    return lambda: lazy(path).T.load()


def transpose_numpy(path: Path) -> Call:
    return lambda: np.ascontiguousarray(mapped(path).T)


def picks(path: Path) -> Callable[[], Any]:
    """A sixteenth of the rows, and other ones each time, so that no CPU cache has them."""
    rows, rng = len(mapped(path)), np.random.default_rng(0)
    choices = list(rng.integers(rows, size=(16, rows // 16)))

    def pick() -> Any:
        choices.append(choices.pop(0))
        return choices[0]

    return pick


def rows_ours(path: Path) -> Call:
    tensor, pick = lazy(path), picks(path)
    return lambda: np.asarray(tensor[pick()])


def rows_numpy(path: Path) -> Call:
    array, pick = mapped(path), picks(path)
    return lambda: array[pick()]


def first_rows_ours(path: Path) -> Call:
    pick = picks(path)
    return lambda: np.asarray(lazy(path)[pick()])


def first_rows_numpy(path: Path) -> Call:
    pick = picks(path)
    return lambda: mapped(path)[pick()]


def stats_ours(path: Path) -> Call:
    return lambda: lazytensor.stats(path)


def stats_numpy(path: Path) -> Call:
    def call() -> object:
        array = mapped(path)
        return np.isfinite(array).all(), array.min(), array.max(), array.mean(), array.std()

    return call


def append_ours(path: Path) -> Call:
    array, out = np.load(path), path.with_name("appended.npy")

    def call() -> None:
        with lazytensor.Appender(out, array.dtype, array.shape[1:], replace=True) as appender:
            for row in array:
                appender.append(row)

    return call


def append_numpy(path: Path) -> Call:
    array, out = np.load(path), path.with_name("appended.bin")

    def call() -> None:
        with out.open("wb") as file:
            for row in array:
                file.write(row.tobytes())
            file.flush()
            os.fsync(file.fileno())

    return call


def tokens_of(path: Path) -> Any:
    """A document of U16 tokens for each row."""
    return np.abs(np.load(path) * 5000).astype(np.uint16)


def documents_ours(path: Path) -> Call:
    documents, out = tokens_of(path), path.with_name("ours.bin")

    def call() -> None:
        with lazytensor.Appender(out, np.uint16, format="megatron", replace=True) as appender:
            for document in documents:
                appender.append(document)

    return call


def documents_megatron(path: Path) -> Call:
    """The steps of Megatron's IndexedDatasetBuilder, and an fsync of each file."""
    documents, out = tokens_of(path), path.with_name("theirs.bin")

    def call() -> None:
        lengths, starts = [], [0]
        with out.open("wb") as tokens, out.with_suffix(".idx").open("wb") as index:
            for document in documents:
                tokens.write(np.array(document, np.uint16).tobytes())
                lengths.append(len(document))
                starts.append(len(lengths))
            sizes = np.array(lengths, np.int32)
            for part in sizes, 2 * (sizes.cumsum() - sizes), np.array(starts):
                index.write(part.tobytes())
            for file in tokens, index:
                file.flush()
                os.fsync(file.fileno())

    return call


def context_ours(path: Path) -> Call:
    context = lazytensor.Context()

    def call() -> object:
        with context:
            return lazytensor.load(path)

    return call


def context_default(path: Path) -> Call:
    return lambda: lazytensor.load(path)


def jax_ours(path: Path) -> Call:
    import jax

    return lambda: jax.block_until_ready(lazytensor.load(path, "jax"))


def jax_safetensors(path: Path) -> Call:
    import jax
    import safetensors.flax

    return lambda: jax.block_until_ready(safetensors.flax.load_file(path))


def jax_batches_ours(path: Path) -> Call:
    loader = lazytensor.Loader({"x": path}, BATCH, shuffle=True, framework="jax")
    return lambda: [batch["x"].block_until_ready().size for batch in loader]


def jax_batches_numpy(path: Path) -> Call:
    import jax

    array, rng = mapped(path), np.random.default_rng(0)

    def call() -> object:
        batches = np.split(rng.permutation(len(array)), range(BATCH, len(array), BATCH))
        return [jax.device_put(array[rows]).block_until_ready().size for rows in batches]

    return call


def main() -> None:
    call = globals()[sys.argv[1]](Path(sys.argv[2]))
    call()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SECONDS:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result
    print(json.dumps({"seconds": min(times)}))


if __name__ == "__main__":
    main()
