# SPDX-License-Identifier: MIT
"""Which of a module's weights arrive together, and in what order: first guessed, then learned."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ._tensor import Tensor

# A group's share of the budget. The streamer's ring has three, and the rest can stay.
GROUPS_IN_BUDGET = 16
# Larger groups would read no faster, and would make the first operation wait longer.
GROUP_BYTES_MAX = 64 << 20


@dataclass(frozen=True)
class Part:
    """A box of a weight: a view with the weight's number of dimensions, and its corner there."""

    source: Tensor
    start: tuple[int, ...]

    def rows(self, first: int, end: int, to: int) -> Iterator[Part]:
        """What it has of those rows of the weight, as a part of a tensor that has them from to."""
        top, height = self.start[0], len(self.source)
        low, high = max(first, top), min(end, top + height)
        if low < high:
            source = self.source if high - low == height else self.source[low - top : high - top]
            yield Part(source, (to + low - first, *self.start[1:]))


Weight = list[Part]


@dataclass(eq=False)
class Entry:
    """A weight that is streamed. Tied ones are one entry."""

    name: str
    parts: Weight
    shape: tuple[int, ...]
    dtype: str
    nbytes: int
    strides: tuple[int, ...] | None = None  # unless it is contiguous
    # It is in no group while it is used only by rows, which are then read as they are needed.
    by_rows: bool = False
    # Each index of its first dimension is an on-demand group.
    by_experts: bool = False
    used_whole: bool = False
    # The fused weights that come after it in its module, whose experts are needed with its own.
    siblings: list[Entry] = field(default_factory=list)

    def experts(self) -> list[Weight]:
        experts: list[Weight] = [[] for _ in range(self.shape[0])]
        for part in self.parts:
            for row in range(part.start[0], part.start[0] + len(part.source)):
                experts[row] += part.rows(row, row + 1, 0)
        return experts

    @property
    def expert(self) -> str | None:
        """The name of the module that it is in, if that is one of many numbered experts."""
        found = re.match(r".*(?<!shared_)experts[._](?:[a-z]+_)?\d+\.", self.name)
        return found[0] if found else None


def runs(entries: Iterable[Entry], limit: int) -> Iterator[list[Entry]]:
    """Neighbours, up to limit bytes of them at a time."""
    run: list[Entry] = []
    nbytes = 0
    for entry in entries:
        if run and nbytes + entry.nbytes > limit:
            yield run
            run, nbytes = [], 0
        run.append(entry)
        nbytes += entry.nbytes
    if run:
        yield run


def without_repeats(cycle: list[int]) -> list[int]:
    return [it for n, it in enumerate(cycle) if it != cycle[n - 1]] or cycle[:1]


def group_bytes(budget: int) -> int:
    return min(budget // GROUPS_IN_BUDGET, GROUP_BYTES_MAX)


class Plan:
    """The streamer's groups and order, for passes that use the weights in sequence."""

    def __init__(self, entries: list[Entry], sequence: list[Entry], budget: int) -> None:
        self.sequence = sequence
        self.groups: list[list[tuple[Weight, str]]] = []  # with each tensor's dtype
        # Each entry's group and its index there. For experts, those of the first.
        self.places: dict[Entry, tuple[int, int]] = {}
        # On-demand groups that are likely to be followed by the next one, as an encoder's are.
        self.followed: set[int] = set()
        for run in runs(dict.fromkeys(sequence), group_bytes(budget)):
            self.add(run)
        self.order = without_repeats([self.places[entry][0] for entry in sequence])

        rest = [it for it in entries if not (it in self.places or it.by_rows or it.by_experts)]
        for _, neighbours in itertools.groupby(rest, lambda entry: entry.expert):
            first = len(self.groups)
            for run in runs(neighbours, group_bytes(budget)):
                self.add(run)
            self.followed.update(range(first, len(self.groups) - 1))
        for entry in entries:
            if entry.by_experts:
                self.places[entry] = len(self.groups), 0
                self.groups += [[(expert, entry.dtype)] for expert in entry.experts()]
        # Room for one token's experts. Other on-demand groups can borrow the ring.
        has_experts = any(it.by_experts for it in entries) or any(it.expert for it in rest)
        self.demand_groups = 8 if has_experts else 1

    def add(self, run: list[Entry]) -> None:
        self.places.update((entry, (len(self.groups), index)) for index, entry in enumerate(run))
        self.groups.append([(entry.parts, entry.dtype) for entry in run])

    def fits(self, sequence: list[Entry]) -> bool:
        """Whether a pass that goes so takes the groups in their order, from any start."""
        order = without_repeats([self.places[entry][0] for entry in sequence])
        return len(order) == len(self.order) and any(
            order[start:] + order[:start] == self.order
            for start, group in enumerate(order)
            if group == self.order[0]
        )


class Learner:
    """Finds the passes in the uses of weights, with no knowledge of the module's calls.

    A pass has ended when one weight follows another for the second time. What several passes in a
    row have in common is their sequence; so experts drop out, and so does an encoder while its
    decoder generates.
    """

    def __init__(self, budget: int) -> None:
        self.loop_bytes = 2 * group_bytes(budget)  # a loop that the ring holds is not a pass
        self.passes_needed = 2
        self.last: Entry | None = None
        self.trace: list[Entry] = []
        self.nbytes = 0
        # The trace's length and bytes when each step was first taken.
        self.steps: dict[tuple[Entry | None, Entry], tuple[int, int]] = {}
        self.passes = 0
        self.common: set[Entry] = set()

    def use(self, entry: Entry) -> list[Entry] | None:
        """Gives the sequence, when enough passes have ended."""
        if entry is self.last:
            return None
        step, self.last = (self.last, entry), entry
        ended = None
        if step in self.steps:
            length, nbytes = self.steps[step]
            if self.nbytes - nbytes <= self.loop_bytes:
                return None
            ended, self.trace, self.nbytes, self.steps = self.trace[length:], [], 0, {}
        self.steps[step] = len(self.trace), self.nbytes
        self.trace.append(entry)
        self.nbytes += entry.nbytes
        return ended and self.add_pass(ended)

    def add_pass(self, uses: list[Entry]) -> list[Entry] | None:
        self.common = self.common.intersection(uses) if self.passes else set(uses)
        self.passes = (self.passes + 1) % self.passes_needed
        if self.passes:
            return None
        sequence = [entry for entry in uses if entry in self.common]
        # Passes with little in common are different jobs, which no one order serves.
        return sequence if 4 * len(sequence) >= len(uses) else None
