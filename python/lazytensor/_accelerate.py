# SPDX-License-Identifier: MIT
"""What Accelerate, and so transformers' Trainer, ask of a data loader."""

from __future__ import annotations

import functools
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ._loader import Loader


class StepSampler:
    """The batch sampler of the DataLoader that skip_first_batches() makes in a Loader's place.

    That DataLoader reads no samples itself. This counts the steps that it has drawn or skipped, and
    its collate_fn takes the batch of that step from the Loader, which seeks if it has to.
    """

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._first = self._drawn = self._taken = 0

    def __len__(self) -> int:
        return len(self._loader)

    def set_epoch(self, epoch: int) -> None:
        self._loader.set_epoch(epoch)

    def __iter__(self) -> Iterator[list[int]]:
        loader, steps = self._loader, len(self)
        # A subclass's __getitems__ may not be ready for no samples.
        indices = [0] if loader._own_samples else []
        epoch, self._taken = loader.epoch, 0
        self._first = loader.step // steps * steps
        for self._drawn in range(steps):
            yield indices
        loader.seek(self._first + steps if self._taken else (epoch + 1) * steps)

    def collate(self, unused: object) -> Any:
        if not self._taken:
            # A state that has been loaded can be within a step, and is then the better place.
            if self._loader.step != self._first + self._drawn:
                self._loader.seek(self._first + self._drawn)
            self._batches = self._loader.steps()
        self._taken += 1
        return next(self._batches)


@functools.cache
def as_data_loader(cls: type) -> type:
    from torch.utils.data import DataLoader

    if issubclass(cls, DataLoader):
        return cls
    return type(cls.__name__, (cls, DataLoader), {"__module__": cls.__module__})


def apparent_class(cls: type) -> type:
    """Accelerator.prepare() keeps the states of DataLoaders alone, so a Loader passes for one.

    That is only once there is an Accelerator, as other libraries try to rebuild a DataLoader.
    """
    state = sys.modules.get("accelerate.state")
    return as_data_loader(cls) if state and state.AcceleratorState._shared_state else cls


class Default:
    """A property that gives way to an attribute of its name, which a subclass may well set."""

    def __init__(self, getter: Callable[[Any], Any]) -> None:
        self._getter, self.__doc__ = getter, getter.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else self._getter(instance)


class Prepared:
    """The part of a Loader that makes it look like a DataLoader that Accelerate has prepared."""

    _is_accelerate_prepared = use_stateful_dataloader = True
    prefetch_factor = None
    _step_sampler: Any = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return apparent_class(type(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """pickle's own way goes by __class__."""
        return object.__new__, (type(self),), self.__getstate__()

    @Default
    def sampler(self) -> StepSampler:
        return self._sampler()

    batch_sampler = sampler

    @Default
    def batch_size(self: Any) -> int:
        return int(self._sizes[0])

    @Default
    def collate_fn(self) -> Callable[[object], Any]:
        return self._sampler().collate

    @Default
    def generator(self: Any) -> Any:
        """A DataLoader draws a seed from it, which must not move the global one."""
        import torch

        return torch.Generator()

    def _sampler(self: Any) -> StepSampler:
        import weakref

        # To hold it would be a cycle, which would keep the Loader's threads and buffers alive.
        sampler: StepSampler | None = self._step_sampler and self._step_sampler()
        if sampler is None:
            sampler = StepSampler(self)
            self._step_sampler = weakref.ref(sampler)
        return sampler
