# SPDX-License-Identifier: MIT
"""A Trainer that is fed by a Loader, and keeps its state in each checkpoint."""

from __future__ import annotations

import json
import os

import transformers

from .._loader import Loader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

STATE_NAME = "lazytensor_loader.json"


class Feed:
    """A Loader's steps. With no set_epoch() and no skipping, only its state says where it is."""

    def __init__(self, loader: Loader) -> None:
        self.loader, self.dataset = loader, loader.dataset

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[Any]:
        return self.loader.steps()


class Trainer(transformers.Trainer):  # type: ignore[misc]
    """transformers' Trainer, whose train_dataset can be a Loader.

    Each checkpoint holds the Loader's state. So a run goes on with its next sample on another
    number of ranks, with another batch size, or with other weights in a Mix. The Loader's
    batch_size stands in for per_device_train_batch_size, and no collator is called.
    """

    __module__ = "lazytensor.transformers"

    def get_train_dataloader(self) -> Any:
        loader: Any = self.train_dataset
        if not isinstance(loader, Loader):
            return super().get_train_dataloader()
        self._train_batch_size = loader.batch_size
        return Feed(loader)

    def get_resumed_dataloader(self, dataloader: Any, num_batches: int) -> Any:
        if isinstance(dataloader, Feed):
            return dataloader
        return super().get_resumed_dataloader(dataloader, num_batches)

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        loader: Any = self.train_dataset
        if isinstance(loader, Loader) and self.args.should_save:
            with open(os.path.join(output_dir, STATE_NAME), "w") as file:
                json.dump(loader.state_dict(), file)

    def _load_optimizer_and_scheduler(self, checkpoint: str | None) -> None:
        super()._load_optimizer_and_scheduler(checkpoint)
        loader: Any = self.train_dataset
        if not isinstance(loader, Loader) or not checkpoint or self.args.ignore_data_skip:
            return
        path = os.path.join(checkpoint, STATE_NAME)
        if not os.path.exists(path):
            raise FileNotFoundError(
                f"{path}: the checkpoint has no state of a Loader; seek() the Loader to where it "
                "is to go on, and set ignore_data_skip"
            )
        with open(path) as file:
            loader.load_state_dict(json.load(file))
