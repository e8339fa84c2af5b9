# SPDX-License-Identifier: MIT
"""The batch loader. Python runs only between epochs; the extension makes each batch's dict."""

from __future__ import annotations

import itertools
import sys

from . import _frameworks, _native
from ._dataset import INDICES, Dataset, index_vector
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from types import EllipsisType
    from typing import Any, Literal

    from ._types import Framework

# As enum lt_order and enum lt_tail number them.
ORDERS = (False, True, "blocks")
TAILS = ("keep", "drop", "pad")


def choose(option: str, value: object, choices: tuple[object, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{option} is one of {choices}, not {value!r}")
    return choices.index(value)


def place_in_job(rank: int | None, world_size: int | None) -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        world_size = distributed.get_world_size() if world_size is None else world_size
        if rank is None and world_size == distributed.get_world_size():
            rank = distributed.get_rank()
    world_size = 1 if world_size is None else world_size
    if world_size < 1:
        raise ValueError(f"world_size is at least 1, not {world_size}")
    if rank is None and world_size > 1:
        raise ValueError(f"a world_size of {world_size} needs a rank")
    return rank or 0, world_size


class Loader:
    """Batches, as dicts, which are ready before they are asked for. Iterating gives one epoch.

    fields is a Dataset, or what one is made from. Each rank gets its own part of an epoch, and as
    many batches; rank and world_size default to those of torch.distributed. tail is what becomes
    of a short last step. index_key adds the samples' indices to each batch, under that key.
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
    ) -> None:
        self.dataset = fields if isinstance(fields, Dataset) else Dataset(fields)
        framework = self.dataset._framework if framework is ... else framework
        entries = self.dataset._entries
        if index_key is not None:
            if any(key == index_key for key, _, _ in entries):
                raise ValueError(f"a batch already has the key {index_key!r}")
            entries += ((index_key, "", INDICES),)
        rank, world_size = place_in_job(rank, world_size)
        self._maker = _frameworks.maker(framework)
        vector = None if indices is None else index_vector(indices)
        self._arguments = self.dataset._native, entries, self._maker, batch_size, vector, depth
        self._options: dict[str, Any] = {
            "order": choose("shuffle", shuffle, ORDERS),
            "tail": choose("tail", tail, TAILS),
            "seed": seed,
            "rank": rank,
            "world": world_size,
            "device": _frameworks.device_name(device, framework),
            "block_size": block_size,
            "blocks_mixed": blocks_mixed,
            "mmap": mmap,
            "immutable": immutable,
        }
        self._gpu = _frameworks.gpu_index(self._options["device"])
        self._follows = stream is None
        self._stream = _frameworks.current_stream(self._gpu) if stream is None else stream
        self._native = _native.loader(*self._arguments, stream=self._stream, **self._options)
        self._steps = self._native.status()["steps_left"]
        self._resuming = False  # a state has been loaded, and no iteration has begun since

    def __len__(self) -> int:
        """The batches in a whole epoch."""
        return self._steps

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if self._follows:
            self._follow_stream()
        status = self._native.status()
        if status["position"] and not self._resuming:
            self._native.seek(status["epoch"] + 1)
        self._resuming = False
        # The extension's iterator would run on into the next epoch.
        batches = itertools.chain(self._native)
        if self._maker:
            return batches
        return ({key: Tensor(handle) for key, handle in batch.items()} for batch in batches)

    def _follow_stream(self) -> None:
        """A batch's memory is reused in the order of the stream that its loader was made for."""
        stream = _frameworks.current_stream(self._gpu)
        if stream != self._stream:
            loader = _native.loader(*self._arguments, stream=stream, **self._options)
            loader.restore(self._native.save())
            self._native, self._stream = loader, stream

    @property
    def epoch(self) -> int:
        """That of the next batch, until an iteration has ended or the next has begun."""
        return self._native.status()["epoch"]

    @property
    def padding(self) -> int:
        """With tail="pad", how many samples at the end of the latest batch are repeats."""
        return self._native.status()["padding"]

    def set_epoch(self, epoch: int) -> None:
        """Go to the start of an epoch, unless a state from within it has just been loaded."""
        if not (self._resuming and epoch == self.epoch):
            self._native.seek(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The seed and the position, which are the same on every rank."""
        return {"state": self._native.save().hex()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from there. The ranks, the batch size and the tail may have changed."""
        self._native.restore(bytes.fromhex(state["state"]))
        self._resuming = True
