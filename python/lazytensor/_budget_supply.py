# SPDX-License-Identifier: MIT
"""The values of a module's streamed weights, for one operation at a time. Imports torch."""

from __future__ import annotations

import errno
import os
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

import torch

from . import _frameworks, _native
from ._borrow import borrow
from ._budget_plan import Entry, Learner, Plan, Weight
from ._streamer import StreamStats, to_framework

supplies: weakref.WeakSet[Supply] = weakref.WeakSet()


def forget_streamers() -> None:
    """A forked child has none of their threads, and none that could let go of a lock."""
    for supply in supplies:
        supply.lock, supply.streamer = threading.RLock(), None
        supply.let_go()


os.register_at_fork(after_in_child=forget_streamers)


def torch_dtype(entry: Entry) -> torch.dtype:
    dtype: torch.dtype = _frameworks.torch_dtype(entry.dtype)
    return dtype


def consecutive(rows: Sequence[int]) -> Iterable[tuple[int, int, int]]:
    """Each run's first row, its end, and its place among the rows."""
    start = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or rows[end] != rows[end - 1] + 1:
            yield rows[start], rows[end - 1] + 1, start
            start = end


def fill(pairs: Iterable[tuple[Weight, torch.Tensor]], device: str, **options: Any) -> None:
    """Reads the parts of each weight into its tensor, in one load."""
    sources, dests = [], []
    for parts, tensor in pairs:
        whole = borrow(tensor, "", write=True)
        for part in parts:
            box = zip(part.start, part.source.shape, strict=True)
            sources.append(part.source._handle)
            dests.append(whole.index(f"[{''.join(f'{at}:{at + size},' for at, size in box)}...]"))
    streams = _frameworks.current_streams([device, *(source.device for source in sources)])
    _native.load(tuple(sources), tuple(dests), streams=streams, **options)


class Supply:
    """Owns the streamer, and makes a new one when the plan changes.

    Callers hold the lock for a whole operation, so that threads cannot overrun the budget.
    """

    def __init__(
        self,
        entries: list[Entry],
        budget: int,
        resident: int,
        device: str,
        options: dict[str, Any],
    ) -> None:
        """Of the budget, resident bytes are taken by tensors that are not streamed."""
        self.entries, self.budget, self.resident = entries, budget, resident
        self.room = budget - resident
        self.device, self.options = device, options
        self.torch_device = torch.device(device)
        self.on_gpu = device != "cpu"
        self.lock = threading.RLock()
        self.streamer: _native.Streamer | None = None
        self.earlier = StreamStats((0, 0, 0, 0, 0, 0, 0.0))  # all but what this streamer did
        self.learner = Learner(self.room)
        self.learned: list[Entry] | None = None  # a better sequence, for the next operation
        self.loaded_when_right = 0  # by this streamer, when its order last was
        # The group that was used last is held until another is needed.
        self.held = -1
        self.handles: list[_native.Tensor] = []
        guess = [it for it in entries if not (it.by_rows or it.by_experts or it.expert)]
        self.plan = Plan(entries, guess, self.room)
        if entries:
            self.start()
        supplies.add(self)

    def start(self) -> _native.Streamer:
        groups = [
            [
                (part.source._handle, dtype, part.start if index else None)
                for parts, dtype in group
                for index, part in enumerate(parts)
            ]
            for group in self.plan.groups
        ]
        try:
            self.streamer = _native.streamer(
                tuple(part for group in groups for part in group),
                tuple((len(group), False) for group in groups),
                tuple(self.plan.order),
                self.room,
                device=self.device,
                stream=_frameworks.first_stream([self.device]),
                demand_groups=self.plan.demand_groups,
                **self.options,
            )
        except ValueError as error:
            raise ValueError(
                f"{error} (of the module's {self.budget} bytes, {self.resident} go to tensors "
                "that stay)"
            ) from None
        return self.streamer

    def let_go(self) -> None:
        self.held, self.handles = -1, []

    def replan(self, sequence: list[Entry]) -> None:
        """The old streamer's memory goes before the new one's comes."""
        plan = Plan(self.entries, sequence, self.room)
        self.earlier = self.own_stats()
        self.earlier.bytes_used = self.earlier.bytes_kept = 0
        self.let_go()
        if self.on_gpu:
            torch.cuda.synchronize(self.device)
        self.plan, self.streamer, self.learned, self.loaded_when_right = plan, None, None, 0

    def begin(self) -> None:
        """Comes before each operation, when no values are in use."""
        if self.on_gpu and torch.cuda.is_current_stream_capturing():
            raise RuntimeError("a CUDA graph cannot hold a streamed weight, whose memory is reused")
        if self.learned:
            self.learner.passes_needed *= 2
            self.replan(self.learned)

    def note_use(self, entry: Entry) -> None:
        """A new plan reads the whole budget again, so the wrong one must first have cost that."""
        entry.used_whole, entry.by_rows = True, False
        if (sequence := self.learner.use(entry)) and self.streamer:
            loaded = StreamStats(self.streamer.stats()).bytes_loaded
            if self.plan.fits(sequence):
                self.loaded_when_right = loaded
            elif loaded - self.loaded_when_right >= self.room:
                self.learned = sequence

    def make_whole(self, entry: Entry) -> None:
        """For a weight that was expected to be used by rows or by experts."""
        if entry.nbytes > self.room:
            raise RuntimeError(
                f"an operation needs all {entry.nbytes} bytes of {entry.name!r} at once, and the "
                f"budget has {self.room} for streamed weights"
            )
        # The other layers will do the same.
        kind = entry.name.rpartition(".")[2], entry.shape
        alike = [
            it
            for it in self.entries
            if it is entry or (it.by_experts and (it.name.rpartition(".")[2], it.shape) == kind)
        ]
        for it in alike:
            it.by_rows = it.by_experts = False
        ordered = {*self.plan.sequence, *alike}
        self.replan([it for it in self.entries if it in ordered])

    def tensor(self, group: int, index: int) -> torch.Tensor | None:
        """None if the operation's other weights leave it no room."""
        if group != self.held:
            self.let_go()
            streamer = self.streamer or self.start()
            try:
                self.handles, self.held = streamer.acquire(group, -1), group
            except OSError as error:
                if error.errno == errno.ENOBUFS:
                    return None
                raise
            if group in self.plan.followed:
                streamer.hint(group + 1)
        tensor: torch.Tensor = to_framework(self.handles[index], "torch")
        return tensor

    def empty(self, entry: Entry, shape: tuple[int, ...]) -> torch.Tensor:
        return torch.empty(shape, dtype=torch_dtype(entry), device=self.torch_device)

    def read(self, entry: Entry, parts: Weight, shape: tuple[int, ...]) -> torch.Tensor:
        """Into memory of its own, as for an operation's result."""
        tensor = self.empty(entry, shape)
        options = self.options | {"keep_cached": self.options["keep_cached"] is not False}
        fill([(parts, tensor)], self.device, **options)
        self.earlier.bytes_loaded += tensor.nbytes
        return tensor

    def whole(self, entry: Entry) -> torch.Tensor:
        if entry.by_experts or entry not in self.plan.places:
            self.make_whole(entry)
        self.note_use(entry)
        tensor = self.tensor(*self.plan.places[entry])
        if tensor is None:
            tensor = self.read(entry, entry.parts, entry.shape)
        if entry.strides:
            return tensor.new_empty_strided(entry.shape, entry.strides).copy_(tensor)
        return tensor

    def hint(self, entries: Iterable[Entry], experts: Sequence[int]) -> None:
        streamer = self.streamer or self.start()
        for entry in entries:
            for expert in experts if entry.by_experts else ():
                streamer.hint(self.plan.places[entry][0] + expert)

    def expert(self, entry: Entry, expert: int) -> torch.Tensor:
        """With a first dimension of 1."""
        tensor = self.tensor(self.plan.places[entry][0] + expert, 0)
        return self.read_rows(entry, [expert]) if tensor is None else tensor

    def read_rows(self, entry: Entry, rows: Sequence[int]) -> torch.Tensor:
        parts = [it for run in consecutive(rows) for part in entry.parts for it in part.rows(*run)]
        return self.read(entry, parts, (len(rows), *entry.shape[1:]))

    def rows(self, entry: Entry, rows: Sequence[int]) -> torch.Tensor:
        """A copy of some indices of the first dimension."""
        if not (entry.by_experts and rows):
            entry.by_rows = not (entry.used_whole or entry.by_experts)
            return self.read_rows(entry, rows)
        self.hint([entry, *entry.siblings], rows)
        tensor = self.empty(entry, (len(rows), *entry.shape[1:]))
        for place, row in enumerate(rows):
            tensor[place : place + 1] = self.expert(entry, row)
        return tensor

    def own_stats(self) -> StreamStats:
        stats = StreamStats(self.streamer.stats() if self.streamer else (0, 0, 0, 0, 0, 0, 0.0))
        for name, value in vars(self.earlier).items():
            combine = max if name == "bytes_peak" else sum
            setattr(stats, name, combine((getattr(stats, name), value)))
        return stats

    def stats(self) -> StreamStats:
        with self.lock:
            stats = self.own_stats()
        stats.bytes_used += self.resident
        stats.bytes_peak += self.resident
        stats.bytes_kept += self.resident
        return stats
