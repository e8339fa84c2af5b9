# SPDX-License-Identifier: MIT
"""The copies of one load_into(), which wait so that they can be checked first and read together."""

from __future__ import annotations

from contextlib import suppress

from . import _frameworks, _native
from ._borrow import borrow, has_storage, identity, is_torch
from ._report import LoadReport
from ._sharded import box_of, is_dtensor, local_boxes, shard_identity

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ._source import Source


def is_in_reach(tensor: Any) -> bool:
    """Whether borrow() is for this PyTorch tensor, which it is not for a subclass's or a TPU's."""
    return has_storage(tensor) and bool(tensor.is_cpu or tensor.is_cuda or tensor.is_meta)


def identity_of(tensor: Any, name: str) -> object:
    if is_dtensor(tensor):
        return shard_identity(tensor)
    return identity(borrow(tensor, name, write=True))


class Writes:
    def __init__(
        self, source: Source, progress: Callable[[int, int], object] | None, **flags: Any
    ) -> None:
        """The flags are those of each load."""
        self.source, self.report = source, LoadReport()
        self.progress, self.flags = progress, flags
        self.bytes_before = self.bytes_done = self.bytes_stored = 0
        # Both by the destination's identity.
        self.waiting: dict[object, tuple[str, _native.Tensor, _native.Tensor, Any]] = {}
        self.filled: dict[object, tuple[str, _native.Tensor]] = {}
        # Names that have nothing to be loaded from, each with its tensor if it is one.
        self.unmatched: list[tuple[str, Any]] = []

    def match(self, name: str, tensor: Any) -> None:
        """Fills a tensor from the one that has its name."""
        if name not in self.source.positions:
            self.unmatched.append((name, tensor))
            return
        self.source.used.add(name)
        if is_dtensor(tensor):
            self.add_shard(name, self.source.handle(name), tensor)
        else:
            self.add(name, self.source.handle(name), tensor, borrow(tensor, name, write=True))

    def fits(self, name: str, stored: _native.Tensor, dtype: str, shape: tuple[int, ...]) -> bool:
        if stored.shape == shape and _native.casts(stored.dtype, dtype):
            return True
        self.report.mismatched[name] = (
            f"{stored.dtype} {list(stored.shape)} into {dtype} {list(shape)}"
        )
        return False

    def add_shard(self, name: str, stored: _native.Tensor, tensor: Any) -> bool:
        """As add(), for this rank's part of a DTensor."""
        dtype, shape = str(_frameworks.dtype_name(tensor.dtype)), tuple(tensor.shape)
        if not self.fits(name, stored, dtype, _frameworks.our_shape(shape, dtype)):
            return False
        key = shard_identity(tensor)
        if key in self.filled and self.filled[key][1] is stored:
            return True
        self.filled[key] = name, stored
        for box, dest in self.boxes(name, stored, tensor):
            self.add(name, box, tensor, dest)
        return True

    def boxes(self, name: str, stored: _native.Tensor, tensor: Any) -> Iterator[tuple[Any, Any]]:
        """The source and the destination of each copy into a DTensor that is left to be made."""
        for starts, view in local_boxes(tensor, name):
            box = box_of(stored, starts, view.shape)
            if is_in_reach(view):
                yield box, borrow(view, name, write=True)
            else:
                self.copy_through_host(name, box, view)

    def read_shards(self, tensors: dict[str, Any]) -> None:
        """Fills new DTensors at once."""
        items = [
            (name, *pair)
            for name, tensor in tensors.items()
            for pair in self.boxes(name, self.source.handle(name), tensor)
        ]
        self.copy(items, self.reporter(False))

    def copy_through_host(self, name: str, stored: _native.Tensor, tensor: Any) -> None:
        import torch

        host = torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")
        self.copy([(name, stored, borrow(host, name, write=True))])
        with torch.no_grad():
            tensor.copy_(host)

    def add(self, name: str, stored: _native.Tensor, tensor: Any, dest: _native.Tensor) -> bool:
        """False if it does not fit. Of tied destinations the last counts."""
        if not self.fits(name, stored, dest.dtype, dest.shape):
            return False
        key = identity(dest)
        other_name, other = self.filled.get(key, (name, stored))
        if other_name != name and not self.equal(other, stored, dest.dtype):
            self.report.mismatched[other_name] = (
                f"tied to {name!r}, and their stored tensors differ; untie them"
            )
        self.filled[key] = name, stored
        self.waiting[key] = name, stored, dest, tensor
        return True

    def equal(self, a: _native.Tensor, b: _native.Tensor, dtype: str) -> bool:
        """Tensors of two dtypes are compared as dtype."""
        stream = _frameworks.first_stream((a.device, b.device))
        cast = None if a.dtype == b.dtype else dtype
        return a is b or _native.equal(a, b, cast, stream, self.flags["verify"])

    def complete_report(self) -> None:
        for name, tensor in self.unmatched:
            if tensor is None or identity_of(tensor, name) not in self.filled:
                self.report.missing.append(name)
        used = self.source.used
        self.report.unexpected[:0] = [name for name in self.source.positions if name not in used]

    def reporter(self, last: bool) -> Callable[[int, int], None] | None:
        """The progress callback of one load. Before the last, the total is the whole source's."""
        self.bytes_before = self.bytes_done
        if self.progress and not last and not self.bytes_stored:
            for name in self.source.positions:
                with suppress(TypeError, ValueError):
                    self.bytes_stored += self.source.handle(name).nbytes

        def advance(done: int, total: int) -> None:
            self.bytes_done = self.bytes_before + done
            least = 0 if last else self.bytes_stored
            if self.progress:
                self.progress(self.bytes_done, max(self.bytes_before + total, least))

        return advance if self.progress else None

    def flush(self, last: bool = False) -> None:
        if not (self.waiting or last):
            return
        # The source's order reads fastest.
        writes = sorted(self.waiting.values(), key=lambda it: self.source.positions.get(it[0], 0))
        self.waiting = {}
        if changed := [write[3] for write in writes if is_torch(write[3])]:
            import torch

            # So that autograd refuses a backward pass through values that have gone.
            for tensor in changed:
                if not tensor.is_inference():
                    torch.autograd.graph.increment_version(tensor)
        self.copy([write[:3] for write in writes], self.reporter(last))

    def copy(self, items: list[tuple[Any, ...]], progress: Any = None) -> None:
        """Copies at once. Each item is a name for messages, a source handle and a destination."""
        names, sources, dests = (tuple(item[column] for item in items) for column in range(3))
        streams = _frameworks.current_streams({end.device for end in sources + dests})
        _native.load(sources, dests, streams=streams, names=names, progress=progress, **self.flags)

    def read(self, names: list[str], framework: str | None, device: Any = "cpu") -> list[Any]:
        """New tensors, for code that takes its state by value."""
        handles = tuple(map(self.source.handle, names))
        progress = self.reporter(False)
        return _frameworks.load(handles, framework, device, None, progress=progress, **self.flags)
