# SPDX-License-Identifier: MIT
"""The batch loader. The extension makes each batch's dict; Python keeps track of iterations."""

from __future__ import annotations

import sys

from . import _frameworks, _native
from ._borrow import is_tensor
from ._context import using
from ._dataset import Dataset, index_vector
from ._documents import INDICES
from ._file import warn
from ._tensor import Tensor
from ._transformed import index_dataset, makes_own_samples, samples_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from types import EllipsisType
    from typing import Any, Literal, Self

    from ._types import Framework

# As enum lt_order and enum lt_tail number them.
ORDERS = (False, True, "blocks")
TAILS = ("keep", "drop", "pad")


def choose(option: str, value: object, choices: tuple[object, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{option} is one of {choices}, not {value!r}")
    return choices.index(value)


def group_rank() -> tuple[int, int] | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    return None


def resolve_rank(rank: int | None, world_size: int | None) -> tuple[int, int]:
    if world_size is None or (rank is None and world_size > 1):
        job_rank, job_size = group_rank() or _native.launcher_rank()
        world_size = job_size if world_size is None else world_size
        if rank is None and world_size == job_size:
            rank = job_rank
    if world_size < 1:
        raise ValueError(f"world_size is at least 1, not {world_size}")
    if rank is None and world_size > 1:
        raise ValueError(f"a world_size of {world_size} needs a rank")
    return rank or 0, world_size


class Iteration:
    """One epoch of a loader. It has no effect until it is asked for a batch."""

    __slots__ = ("_loader", "_status", "_stream")

    def __init__(self, loader: Loader, stream: int) -> None:
        self._loader, self._stream = loader, stream
        self._status: IterationStatus | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> dict[str, Any]:
        loader = self._loader
        status = self._status = self._status or loader._begin(self._stream)
        if status.ended:
            raise StopIteration
        if status.error:
            raise RuntimeError(status.error)
        batch = loader._next_transformed() if loader._own_samples else next(loader._native, None)
        loader._resuming = False
        if batch is None:
            status.ended = True
            raise StopIteration
        if loader._converter:
            return batch
        return {key: part if isinstance(part, int) else Tensor(part) for key, part in batch.items()}


class IterationStatus:
    """What a loader shares with its latest iteration. To hold the iteration would be a cycle.

    An iteration runs until it has ended, or until the loader is moved from under it. That sets the
    error which each of its later steps raises.
    """

    ended = False
    error = ""


class Loader:
    """Batches, as dicts, which are ready before they are asked for. Iterating gives one epoch.

    fields is a Dataset, or what one is made from. Each rank gets its own part of an epoch, and as
    many batches; rank and world_size default to those of torch.distributed, or until that is
    initialised, to the launcher's. tail is what becomes of a short last step. indices are the
    samples that make an epoch, or a mask. index_key adds a batch's own to it, under that key.
    The framework is by default the Dataset's, or else numpy. stream is the handle of the CUDA
    stream that batches are used on: by default PyTorch's current one as an iteration begins, or
    else the default stream. lt_loader_new(3) explains the rest.
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        fields: Mapping[str, Any] | Dataset,
        batch_size: int = 1,
        shuffle: bool | Literal["blocks"] = False,
        *,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        device: Any = "cpu",
        framework: Framework | EllipsisType = ...,
        stream: int | None = None,
        tail: Literal["keep", "drop", "pad"] = "keep",
        indices: Any = None,
        index_key: str | None = None,
        depth: int = 0,
        block_size: int = 0,
        blocks_mixed: int = 0,
        mmap: bool = True,
        immutable: bool = False,
        unguarded: bool = False,
    ) -> None:
        self.dataset = fields if isinstance(fields, Dataset) else Dataset(fields)
        framework = self.dataset._framework if framework is ... else framework
        if any(key == index_key for key, _, _ in self.dataset._entries):
            raise ValueError(f"a batch already has the key {index_key!r}")
        if indices is not None and not is_tensor(indices):
            indices = Tensor(index_vector(indices))
        self._framework, self._indices, self._index_key = framework, indices, index_key
        self._given_ranks, self._given_stream = (rank, world_size), stream
        self._sizes = batch_size, depth
        self._options: dict[str, Any] = {
            "order": choose("shuffle", shuffle, ORDERS),
            "tail": choose("tail", tail, TAILS),
            "seed": seed,
            "block_size": block_size,
            "blocks_mixed": blocks_mixed,
            "mmap": mmap,
            "immutable": immutable,
            "unguarded": unguarded,
        }
        self._device = _frameworks.device_name(device, framework)
        self._resuming = False  # a state has been loaded, and no step has been taken since
        self._open()
        if warning := self._native.status()["warning"]:
            warn(warning)

    def _open(self) -> None:
        self._converter = _frameworks.converter(self._framework)
        self._own_samples = makes_own_samples(self.dataset)
        self._iteration: IterationStatus | None = None
        self._start(resolve_rank(*self._given_ranks), self._current_stream())

    def _current_stream(self) -> int:
        if self._given_stream is not None:
            return self._given_stream
        return _frameworks.current_stream(_frameworks.gpu_index(self._device))

    def _start(self, ranks: tuple[int, int], stream: int, state: bytes | None = None) -> None:
        batch_size, depth = self._sizes
        vector = None if self._indices is None else index_vector(self._indices)
        options = {**self._options, "rank": ranks[0], "world": ranks[1]}
        entries = self.dataset._entries
        if self._own_samples:
            with using(self.dataset._context):
                dataset, entries = index_dataset(self.dataset), (("", "", INDICES),)
        else:
            dataset = self.dataset._native
            options |= {"device": self._device, "stream": stream}
            if self._index_key is not None:
                entries += ((self._index_key, "", INDICES),)
        native = _native.loader(
            dataset, entries, self._converter, batch_size, vector, depth, **options
        )
        steps = native.status()["steps_left"]
        if state:
            native.restore(state)
        self._native, self._steps, self._ranks, self._stream = native, steps, ranks, stream

    def _restart_if_changed(self, stream: int) -> None:
        """A process group can come after the loader. So can the stream that batches are used on."""
        ranks = resolve_rank(*self._given_ranks) if group_rank() else self._ranks
        if (ranks, stream) != (self._ranks, self._stream):
            self._start(ranks, stream, self._native.save())

    def __len__(self) -> int:
        """The batches in a whole epoch."""
        if not self._iteration:
            self._restart_if_changed(self._stream)
        return self._steps

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return Iteration(self, self._current_stream())

    def _begin(self, stream: int) -> IterationStatus:
        self._restart_if_changed(stream)
        self._move("another iteration has begun", self._skip_abandoned_epoch)
        self._iteration = IterationStatus()
        return self._iteration

    def _skip_abandoned_epoch(self) -> None:
        status = self._native.status()
        if status["position"] and not self._resuming:
            self._native.seek(status["epoch"] + 1)

    def _move(self, cause: str, move: Callable[..., None], *arguments: Any) -> None:
        """Changes the position. A running iteration that has had all its batches simply ends."""
        steps_left = self._native.status()["steps_left"]
        move(*arguments)
        if self._iteration and not self._iteration.error:
            self._iteration.ended |= not steps_left
            self._iteration.error = (
                f"{cause} on this Loader, which has ended this iteration's epoch; start a new "
                "loop, or to look at batches within one, make a second Loader of loader.dataset"
            )

    def _next_transformed(self) -> dict[str, Any] | None:
        """The next batch of a dataset that makes its own samples. If that fails, nothing moves."""
        state = self._native.save()
        chosen = next(self._native, None)
        if chosen is None:
            return None
        try:
            indices = chosen[""] if self._converter else Tensor(chosen[""]).load()
            with using(self.dataset._context):
                samples = samples_of(self.dataset, indices.tolist())
            arguments = samples._native, samples._entries, self._converter, len(samples), None, 1
            batch = next(_native.loader(*arguments, device=self._device, stream=self._stream))
            if self._index_key in batch:
                raise ValueError(f"a batch already has the key {self._index_key!r}")
        except BaseException:
            self._native.restore(state)
            raise
        return batch if self._index_key is None else {**batch, self._index_key: chosen[""]}

    def __getstate__(self) -> dict[str, Any]:
        if self._given_stream:
            raise TypeError(
                "a Loader that was given a stream cannot be pickled; pickle its dataset"
            )
        return {
            **vars(self),
            "_native": self._native.save(),
            "_converter": None,
            "_iteration": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Ranks that were left to the default are those of the process that unpickles."""
        vars(self).update(state)
        self._open()
        self._native.restore(state["_native"])

    @property
    def epoch(self) -> int:
        """That of the next batch, until an iteration has ended or the next has yielded."""
        return self._native.status()["epoch"]

    @property
    def padding(self) -> int:
        """How many samples at the end of the latest batch are repeats, as tail="pad" adds."""
        return self._native.status()["padding"]

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch, unless a state from within it has just been loaded."""
        if not (self._resuming and epoch == self.epoch):
            self._move("set_epoch() was called", self._native.seek, epoch)

    def state_dict(self) -> dict[str, Any]:
        """The seed and the position, which are the same on every rank."""
        return {"state": self._native.save().hex()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from there. The ranks, the batch size and the tail may have changed."""
        position = bytes.fromhex(state["state"])
        self._move("load_state_dict() was called", self._native.restore, position)
        self._resuming = True
