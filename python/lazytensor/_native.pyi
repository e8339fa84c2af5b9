# SPDX-License-Identifier: MIT
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Final, Self, TypedDict, final

from ._types import Converter, Path, RawLayout

version: str
# Holds what context() gives, or None for the default.
current_context: ContextVar[object]

@final
class Tensor:
    name: Final[str]
    dtype: Final[str]
    shape: Final[tuple[int, ...]]
    strides: Final[tuple[int, ...]]
    nbytes: Final[int]
    device: Final[str]
    address: Final[int]
    lazy: Final[bool]
    needs_scales: Final[bool]
    origin: Final[tuple[str, int] | None]
    list_count: Final[int | None]
    def index(self, text: str, /) -> Tensor: ...
    def permute(self, axes: tuple[int, ...], /) -> Tensor: ...
    def reshape(self, shape: tuple[int, ...], /) -> Tensor: ...
    def rows(self, int64s: object, /) -> Tensor: ...
    def map(self, prefetch: bool, pin: bool, /) -> Tensor: ...
    def share(self, converter: Converter, /) -> Any: ...
    def share_if_plain(self, converter: Converter, /) -> Any: ...
    def capsule(self, versioned: bool, copied: bool, /) -> object: ...

# The base of lazytensor.Tensor, which has _index().
class View:
    _handle: Final[Tensor]
    # How to get a lazy tensor again in another process: a function, and its arguments.
    _origin: Final[tuple[Callable[..., Any], tuple[Any, ...]] | None]
    _verify: Final[bool]
    def __new__(
        cls,
        handle: Tensor,
        origin: tuple[Callable[..., Any], tuple[Any, ...]] | None = None,
        verify: bool = True,
        /,
    ) -> Self: ...
    def __getitem__(self, index: Any, /) -> Self: ...

@final
class File:
    format: Final[str]
    first_part: Final[str]
    fingerprint: Final[int]
    omits_arrays: Final[bool]
    has_scales: Final[bool]
    def __len__(self) -> int: ...
    def __contains__(self, name: object, /) -> bool: ...
    def names(self) -> list[str]: ...
    def matching(self, pattern: bytes, /) -> list[str]: ...
    def tensor(self, name: str, /) -> Tensor: ...
    def metadata(self) -> dict[str, Any]: ...
    def nesting(self) -> str | None: ...
    def torch_state(self) -> tuple[str | None, str]: ...
    def ties(self) -> list[tuple[str, str]]: ...
    def value(self, key: str, /) -> Any: ...

@final
class Loading:
    def __iter__(self) -> Self: ...
    def __next__(self) -> tuple[int, Any]: ...
    def cancel(self) -> None: ...

@final
class Save:
    def wait(self, durable: bool, progress: Callable[[int, int], object] | None, /) -> None: ...

@final
class Streamer:
    def acquire(self, group: int, timeout_ms: int, /) -> list[Tensor]: ...
    def hint(self, group: int, /) -> None: ...
    def fileno(self) -> int: ...
    def stats(self) -> tuple[int, int, int, int, int, int, float]: ...

@final
class Appender:
    def __len__(self) -> int: ...
    def write(self, rows: Tensor, /) -> None: ...
    def write_array(self, rows: Any, dtype: str, /) -> bool: ...
    def write_integers(self, rows: list[Any], /) -> bool: ...
    def commit(self) -> None: ...

@final
class Writer:
    def write(self, name: str, tensor: Tensor, rows: bool, stream: int, /) -> None: ...
    def commit(self) -> None: ...
    def close(self) -> None: ...

@final
class Dataset:
    def __len__(self) -> int: ...
    def paths(self, field: str, /) -> list[str]: ...

@final
class Lookup:
    def batch(self, int64s: object, epoch: int, seed: int, /) -> dict[str, Any]: ...
    # None for an index that is no plain integer, or no sample's.
    def sample(self, index: object, /) -> dict[str, Any] | None: ...

class LoaderStatus(TypedDict):
    epoch: int
    position: int
    seed: int
    step: int
    steps_left: int
    padding: int
    warning: str | None

@final
class Loader:
    def __iter__(self) -> Self: ...
    def __next__(self) -> dict[str, Any]: ...
    def seek(self, epoch: int, /) -> None: ...
    def seek_step(self, step: int, /) -> None: ...
    def taken(self) -> bytes: ...
    def save(self) -> bytes: ...
    def restore(self, state: bytes, /) -> None: ...
    def status(self) -> LoaderStatus: ...

def open(
    path: Path,
    verify: bool,
    timeout_ms: int,
    safetensors_only: bool,
    decode: bool,
    strip_prefix: bytes,
    raw: RawLayout | None = None,
    pickles: bool = False,
    config: bool = False,
    nulls: bool = False,
    /,
) -> File: ...
def open_memory(
    data: object,
    verify: bool = True,
    name: bytes = ...,
    safetensors_only: bool = False,
    decode: bool = False,
    strip_prefix: bytes = b"",
    raw: RawLayout | None = None,
    nulls: bool = False,
    /,
) -> File: ...
def pin_paths(paths: tuple[bytes, ...], timeout_ms: int, /) -> list[bytes]: ...
def select(shards: tuple[Tensor, ...], rows: Any, /) -> Tensor: ...
def open_tensors(
    pattern: bytes, name: str | None, verify: bool, timeout_ms: int, /
) -> list[Tensor]: ...
def wrap(array: object, dtype: str, /) -> Tensor: ...
def from_capsule(capsule: object, /) -> Tensor: ...
def redact(path: bytes, /) -> bytes: ...
def casts(source: str, target: str, /) -> bool: ...
def equal(a: Tensor, b: Tensor, dtype: str | None, stream: int, verify: bool, /) -> bool: ...
def stats(
    tensors: tuple[Tensor, ...],
    names: tuple[str, ...] | None,
    stream: int,
    histogram: bool,
    verify: bool,
    /,
) -> list[tuple[tuple[Any, ...], float, float, tuple[int, ...]]]: ...
def context(
    threads: int,
    staging_bytes: int,
    chunk_bytes: int,
    io_depth: int,
    max_open_files: int,
    engine: int,
    disk_cache: bytes,
    disk_cache_bytes: int,
    s3_endpoint: str | None,
    s3_region: str | None,
    s3_profile: str | None,
    s3_credentials: Callable[[], tuple[str, str, str, int] | str] | None,
    /,
) -> object: ...
def prepare(device: str, /) -> None: ...
def load(
    sources: File | tuple[Tensor, ...],
    dests: tuple[Tensor, ...] | None = None,
    *,
    framework: Converter = None,
    device: str = "cpu",
    streams: tuple[int, ...] = (),
    allocate: Callable[[tuple[int, ...], str], tuple[object, Tensor]] | None = None,
    dtype: str | None = None,
    cast_all: bool = False,
    verify: bool = True,
    keep_cached: bool = False,
    progress: Callable[[int, int], object] | None = None,
    saturate: bool = False,
    names: Sequence[str] = (),
    mmap: bool = False,
    pin: bool = False,
) -> list[Any]: ...
def iterate(
    sources: File | tuple[Tensor, ...], *, max_pending: int, ties: bool = True, **as_for_load: Any
) -> Loading: ...
def save(
    path: bytes,
    items: tuple[tuple[str, Tensor], ...],
    metadata: tuple[tuple[str, str], ...] | None,
    *,
    stream: int = 0,
    dtype: str | None = None,
    shard_bytes: int = 0,
    snapshot_bytes: int = 0,
    checksums: bool = True,
    deflate: bool = False,
    keep_cached: bool = False,
    overwrite: bool = False,
    verbatim: bool = False,
    saturate: bool = False,
    origin: File = ...,
    record_offsets: bytearray = ...,
) -> Save: ...
def writer(
    path: bytes,
    declared: tuple[tuple[str, str | None, tuple[int, ...]], ...],
    metadata: tuple[tuple[str, str], ...] | None,
    dtype: str | None,
    shard_bytes: int,
    saturate: bool,
    checksums: bool,
    deflate: bool,
    keep_cached: bool,
    overwrite: bool,
    /,
) -> Writer: ...
def save_to_bytes(
    items: tuple[tuple[str, Tensor], ...],
    metadata: tuple[tuple[str, str], ...] | None,
    stream: int,
    /,
) -> bytes: ...
def open_safetensors(descriptor_or_data: object, /) -> File: ...
def has_metadata(file: File, /) -> bool: ...
def check_types(source: File | Tensor, framework: Converter, /) -> None: ...
def load_named(file: File, name: object, framework: Converter, /) -> Any: ...
def load_if_small(source: Tensor, framework: Converter, verify: bool, /) -> Any: ...
def load_view(tensor: Tensor, index: object, framework: Converter, /) -> Any: ...
def wrap_address(address: int, nbytes: int, dtype: str, shape: tuple[int, ...], /) -> Tensor: ...
def list_files(folder: bytes, /) -> bytes: ...
def remove(path: bytes, /) -> None: ...
def holds_metadata(path: bytes, /) -> bool: ...
def streamer(
    parts: tuple[tuple[Tensor, str | None, tuple[int, ...] | None], ...],
    groups: tuple[tuple[int, bool], ...],
    order: tuple[int, ...],
    budget: int,
    *,
    device: str = "cpu",
    stream: int = 0,
    dtype: str | None = None,
    verify: bool = True,
    saturate: bool = False,
    once: bool = False,
    keep_cached: bool | None = None,
    demand_groups: int = 0,
) -> Streamer: ...
def layers(tensors: tuple[Tensor, ...], /) -> list[tuple[list[str], bool]]: ...
def appender(
    path: bytes,
    dtype: str | None,
    shape: tuple[int, ...],
    replace: bool,
    checksums: bool,
    saturate: bool,
    format: str | None,
    /,
) -> Appender: ...
def dataset(
    fields: tuple[tuple[object, ...], ...], copy_bytes: int, cache_bytes: int, /
) -> Dataset: ...
def lookup(
    dataset: Dataset, entries: tuple[tuple[str, str, int], ...], framework: Converter, /
) -> Lookup: ...
def mix(sources: tuple[Dataset, ...], weights: bytes | None, samples: int, /) -> Dataset: ...
def split(dataset: Dataset, sizes: bytes, order: int, seed: int, /) -> tuple[Dataset, ...]: ...
def resolve(dataset: Dataset, indices: Any, /) -> None: ...
def subset(dataset: Dataset, indices: Tensor, /) -> Dataset: ...
def launcher_rank() -> tuple[int, int]: ...
def loader(
    dataset: Dataset,
    entries: tuple[tuple[str, str, int], ...],
    framework: Converter,
    batch_size: int,
    indices: Tensor | None,
    depth: int,
    *,
    order: int = 0,
    tail: int = 0,
    seed: int = 0,
    rank: int = 0,
    world: int = 1,
    device: str = "cpu",
    stream: int = 0,
    block_size: int = 0,
    blocks_mixed: int = 0,
    mmap: bool = True,
    immutable: bool = False,
    unguarded: bool = False,
    epoch: int = 0,
) -> Loader: ...
