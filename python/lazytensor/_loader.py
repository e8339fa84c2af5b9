# SPDX-License-Identifier: MIT
"""The batch loader. The extension makes each batch's dict; Python keeps track of iterations."""

from __future__ import annotations

from . import _frameworks, _native
from ._accelerate import Default, Prepared
from ._context import using
from ._crops import in_epoch
from ._documents import INDICES, SOURCES
from ._file import warn
from ._indices import index_vector, own_indices
from ._mix import Mix
from ._ranks import group_rank, rank_in, resolve_rank
from ._subset import as_dataset, native_of, whole_of
from ._tensor import Tensor
from ._transformed import makes_own_samples, samples_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from types import EllipsisType
    from typing import Any, Literal, Self

    from ._types import Framework

# As enum lt_order and enum lt_tail number them.
ORDERS = (False, True, "blocks", "lengths")
TAILS = ("keep", "drop", "pad")
# What a loader gives at the end of an epoch. A transform can return anything else.
END = object()


def choose(option: str, value: object, choices: tuple[object, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{option} is one of {choices}, not {value!r}")
    return choices.index(value)


class Iteration:
    """One epoch of a loader. It has no effect until it is asked for a batch."""

    __slots__ = ("_loader", "_status", "_stream")

    def __init__(self, loader: Loader, stream: int) -> None:
        self._loader, self._stream = loader, stream
        self._status: IterationStatus | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        loader = self._loader
        status = self._status = self._status or loader._begin(self._stream)
        if status.ended:
            raise StopIteration
        if status.error:
            raise RuntimeError(status.error)
        batch = loader._next()
        if batch is END:
            status.ended = True
            raise StopIteration
        return batch


class Steps:
    """A loader's batches from wherever it is, through one epoch after another."""

    __slots__ = ("_loader", "_stream")

    def __init__(self, loader: Loader, stream: int) -> None:
        self._loader = loader
        self._stream: int | None = stream  # until the first step

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        loader = self._loader
        if self._stream is not None:
            loader._restart_if_changed(self._stream)
            loader._move("steps() was called", lambda: None)
            self._stream = None
        batch = loader._next()
        return loader._next() if batch is END else batch


class IterationStatus:
    """What a loader shares with its latest iteration. To hold the iteration would be a cycle.

    An iteration runs until it has ended, or until the loader is moved from under it. That sets the
    error which each of its later steps raises.
    """

    ended = False
    error = ""


class Loader(Prepared):
    """Batches, as dicts, which are ready before they are asked for. Iterating gives one epoch.

    fields is a Dataset, what one is made from, a Subset (ours or torch's), or a Mix. Each rank gets
    its own part of an epoch, and as many batches; rank and world_size default to those of
    torch.distributed, or until that is initialised, to the launcher's. group gives them instead: a
    ProcessGroup, or a DeviceMesh, whose data-parallel dimensions count. tail is what becomes of a
    short last step. indices are the samples that make an epoch, or a mask. index_key adds a batch's
    own to it, under that key, and source_key their sources in a Mix. transform is called with each
    batch as it is taken, and its result is given in the batch's place.
    The framework is by default the Dataset's, or else numpy. stream is the handle of the CUDA
    stream that batches are used on: by default PyTorch's current one as an iteration begins, or
    else the default stream. lt_loader_new(3) explains the rest.
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        fields: Any,
        batch_size: int = 1,
        shuffle: bool | Literal["blocks", "lengths"] = False,
        *,
        seed: int = 0,
        rank: int | None = None,
        world_size: int | None = None,
        group: Any = None,
        device: Any = "cpu",
        framework: Framework | EllipsisType = ...,
        stream: int | None = None,
        tail: Literal["keep", "drop", "pad"] = "keep",
        indices: Any = None,
        index_key: str | None = None,
        source_key: str | None = None,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        depth: int = 0,
        block_size: int = 0,
        blocks_mixed: int = 0,
        mmap: bool = True,
        immutable: bool = False,
        unguarded: bool = False,
    ) -> None:
        self.dataset: Any = fields if isinstance(fields, Mix) else as_dataset(fields)
        first = self.dataset.sources[0] if isinstance(self.dataset, Mix) else self.dataset
        self._whole = whole_of(first)
        framework = self._whole._framework if framework is ... else framework
        keys = [key for key, _, _ in self._whole._entries]
        for key in index_key, source_key:
            if key in keys:
                raise ValueError(f"a batch already has the key {key!r}")
            keys += [] if key is None else [key]
        if source_key is not None and not isinstance(self.dataset, Mix):
            raise ValueError("source_key needs a Mix")
        if transform is not None and not callable(transform):
            raise TypeError(f"transform is a function of a batch, not {transform!r}")
        if group is not None:
            if rank is not None or world_size is not None:
                raise ValueError("give a group, or a rank and world_size, but not both")
            rank, world_size = rank_in(group)
        if indices is not None:
            indices = own_indices(indices)
        self._framework, self._indices, self._index_key = framework, indices, index_key
        self._source_key, self._transform = source_key, transform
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
        self._own_samples = makes_own_samples(self._whole)
        # The extension's batches are given as they are.
        self._is_direct = (
            bool(self._converter) and not self._own_samples and self._transform is None
        )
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
        entries = self._whole._entries
        dataset = self.dataset._native if isinstance(self.dataset, Mix) else native_of(self.dataset)
        if self._own_samples:
            entries = (("", "", INDICES),)
        else:
            options |= {"device": self._device, "stream": stream}
            if self._index_key is not None:
                entries += ((self._index_key, "", INDICES),)
            if self._source_key is not None:
                entries += ((self._source_key, "", SOURCES),)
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

    def __iter__(self) -> Iterator[Any]:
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

    def steps(self) -> Iterator[Any]:
        """Batches without end, from where the loader is, which is never moved to a new epoch."""
        return Steps(self, self._current_stream())

    def _next(self) -> Any:
        """The next batch, or END."""
        batch = next(self._native, END) if self._is_direct else self._next_in_python()
        self._resuming = False
        return batch

    def _next_in_python(self) -> Any:
        before = None if self._transform is None else self._native.save()
        batch = self._next_of_own_samples() if self._own_samples else next(self._native, None)
        if batch is not None and not self._converter:
            batch = {
                k: part if isinstance(part, int) else Tensor(part) for k, part in batch.items()
            }
        if batch is None:
            return END
        return self._transformed(batch, before) if before else batch

    def _transformed(self, batch: dict[str, Any], before: bytes) -> Any:
        """If the transform fails, the batch is not lost."""
        assert self._transform is not None
        try:
            return self._transform(batch)
        except BaseException as error:
            self._native.restore(before)
            if isinstance(error, StopIteration):
                raise RuntimeError("the transform raised StopIteration") from error
            raise

    def _next_of_own_samples(self) -> dict[str, Any] | None:
        """The next batch of a dataset that makes its own samples. If that fails, nothing moves."""
        state = self._native.save()
        chosen = next(self._native, None)
        if chosen is None:
            return None
        try:
            indices = chosen[""] if self._converter else Tensor(chosen[""]).load()
            status = self._native.status()
            with using(self._whole._context), in_epoch(status["epoch"], status["seed"]):
                samples = samples_of(self._whole, indices.tolist())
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
            "_step_sampler": None,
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

    @Default
    def step(self) -> int:
        """That of the next batch, counted from the start of epoch 0."""
        self._restart_if_changed(self._stream)
        return self._native.status()["step"]

    @Default
    def taken(self) -> list[int]:
        """For a Mix, how many samples each source has given all ranks, in all its epochs."""
        return memoryview(self._native.taken()).cast("Q").tolist()

    def seek(self, step: int) -> None:
        """Go to a step, counted from the start of epoch 0. Any kind of loop goes on from there."""
        self._restart_if_changed(self._stream)
        self._move("seek() was called", self._native.seek_step, step)
        self._resuming = True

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
        """Go on from there. The ranks, batch size, tail and a Mix's weights may have changed."""
        position = bytes.fromhex(state["state"])
        self._move("load_state_dict() was called", self._native.restore, position)
        self._resuming = True
