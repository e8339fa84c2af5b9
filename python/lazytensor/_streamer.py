# SPDX-License-Identifier: MIT
"""Groups of tensors that take turns in a fixed budget of memory, and modules that run in one."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from . import _frameworks, _native
from ._borrow import borrow
from ._file import milliseconds
from ._load import as_source, for_framework
from ._sizes import parse_budget
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any, Self

    from ._budget import Budget
    from ._types import Framework, Path


class StreamStats:
    """What a streamer has done so far."""

    __module__ = "lazytensor"

    def __init__(self, figures: tuple[int, int, int, int, int, int, float]) -> None:
        self.bytes_used = figures[0]
        """Of the budget, by what is in memory or arriving."""
        self.bytes_peak = figures[1]
        """The most that bytes_used has been."""
        self.bytes_kept = figures[2]
        """Of the budget, set aside for what stays from pass to pass."""
        self.bytes_loaded = figures[3]
        """Of the tensors that have been read, each time that they were, after any cast."""
        self.acquires = figures[4]
        self.waits = figures[5]
        """How often a group was waited for."""
        self.wait_seconds = figures[6]

    def __repr__(self) -> str:
        return f"StreamStats({', '.join(f'{key}={value}' for key, value in vars(self).items())})"


class Lease(dict[str, "Any"]):
    """A group's tensors by name. The end of a with block empties it, which lets the group go."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()


def to_framework(handle: _native.Tensor, framework: Framework) -> Any:
    if framework == "torch":
        # Only the newer form of capsule can hold a tensor that is read-only.
        return sys.modules["torch"]._C._from_dlpack(handle.capsule(True, False))
    return handle.share(_frameworks.converter(framework)) if framework else Tensor(handle)


def by_layer(handles: dict[str, _native.Tensor]) -> tuple[list[list[str]], list[int]]:
    """The library's groups, which go by stored names, and the order that leaves experts out."""
    keys: dict[str, list[str]] = {}
    for key, handle in handles.items():
        keys.setdefault(handle.name, []).append(key)
    layers = _native.layers(tuple(handles[tied[0]] for tied in keys.values()))
    groups = [[key for name in names for key in keys[name]] for names, _ in layers]
    return groups, [number for number, (_, on_demand) in enumerate(layers) if not on_demand]


class Streamer:
    """Reads groups of tensors ahead of their use, into a budget of memory that they share.

    source is a path, an open file or a dict of lazy tensors. groups lists the names in each group;
    by default the first has the names with no number, and each layer and expert is another. order
    is one pass, as group numbers; the groups that it leaves out arrive on demand. The resident
    groups stay once they have arrived. With once=True nothing is kept for another pass.
    keep_cached=None reads through the page cache if the host has room. The other options are as
    for load().
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        source: Path | Mapping[str, Any],
        budget: int | str,
        *,
        groups: Iterable[Iterable[str]] | None = None,
        order: Sequence[int] | None = None,
        resident: Iterable[int] = (),
        framework: Framework = "numpy",
        device: Any = "cpu",
        dtype: Any = None,
        once: bool = False,
        saturate: bool = False,
        verify: bool = True,
        keep_cached: bool | None = None,
    ) -> None:
        _frameworks.converter(framework)
        self._framework = framework
        tensors, verify = as_source(source, verify, None, "")
        tensors = for_framework(tensors, framework, dtype)
        if groups is None:
            handles = {name: borrow(tensor, name) for name, tensor in tensors.items()}
            self.groups, usual = by_layer(handles)
            """The names in each group."""
        else:
            self.groups = [[group] if isinstance(group, str) else list(group) for group in groups]
            handles = {name: borrow(tensors[name], name) for it in self.groups for name in it}
            usual = list(range(len(self.groups)))
        self.order = usual if order is None else list(order)
        """One pass, as group numbers."""
        stay = set(resident)
        if unknown := stay.difference(range(len(self.groups))):
            raise ValueError(f"there is no group {unknown.pop()!r} to be resident")
        # Each name, with the place of its tensor among the group's. Tied ones have one place.
        self._places: list[dict[str, int]] = []
        members: list[dict[_native.Tensor, int]] = []
        for group in self.groups:
            places: dict[_native.Tensor, int] = {}
            self._places.append({it: places.setdefault(handles[it], len(places)) for it in group})
            members.append(places)
        typed = {*_frameworks.THEIR_NAMES, "BYTES"} - {"F4"}
        widen = framework is not None and dtype is None
        device = _frameworks.device_name(device, framework)
        self._open: _native.Streamer | None = _native.streamer(
            tuple(
                (handle, "F32" if widen and handle.dtype not in typed else None, None)
                for places in members
                for handle in places
            ),
            tuple((len(places), number in stay) for number, places in enumerate(members)),
            tuple(self.order),
            parse_budget(budget),
            device=device,
            stream=_frameworks.first_stream([device, *(it.device for it in handles.values())]),
            dtype=_frameworks.dtype_name(dtype),
            verify=verify,
            saturate=saturate,
            once=once,
            keep_cached=None if keep_cached is None else bool(keep_cached),
        )

    @property
    def _streamer(self) -> _native.Streamer:
        if self._open is None:
            raise ValueError("the streamer is closed")
        return self._open

    def acquire(self, group: int, timeout: float | None = None) -> Lease:
        """Wait for a group, and give its tensors by name. They must not be written to.

        The group keeps its room until they and their views have gone. After timeout seconds, which
        may be 0, this is a TimeoutError, and the group is still on its way.
        """
        limit = -1 if timeout is None else 0 if timeout == 0 else milliseconds(timeout)
        tensors = [to_framework(it, self._framework) for it in self._streamer.acquire(group, limit)]
        return Lease((name, tensors[place]) for name, place in self._places[group].items())

    def hint(self, group: int) -> None:
        """Have a group arrive ahead of the order, as room allows."""
        self._streamer.hint(group)

    def fileno(self) -> int:
        """A descriptor that is readable unless the last acquire timed out and would still wait."""
        return self._streamer.fileno()

    def stats(self) -> StreamStats:
        return StreamStats(self._streamer.stats())

    def close(self) -> None:
        """Stop reading. The memory is freed with the last tensor."""
        self._open = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def stream_into(
    source: Path | Mapping[str, Any],
    module: Any,
    budget: int | str,
    *,
    device: Any = "cpu",
    strip_prefix: str = "",
    strict: bool | None = None,
    saturate: bool = False,
    verify: bool = True,
    keep_cached: bool | None = None,
) -> Budget:
    """Have a PyTorch module that was built on the meta device run in a budget of memory.

    Its weights are read from source as its operations need them, and cannot be changed or moved.
    budget is bytes, or text such as "500MB". keep_cached=None reads through the page cache if the
    host has room. The other options are as for load_into(), but a tensor on the meta device that
    source lacks is always a ValueError. The result has stats().
    """
    from ._budget_names import stream_by_names

    given, verify = as_source(source, verify, None, strip_prefix)
    return stream_by_names(
        given,
        module,
        parse_budget(budget),
        device,
        strict,
        saturate=saturate,
        verify=verify,
        keep_cached=keep_cached,
    )
