# SPDX-License-Identifier: MIT
"""PyTorch's plan for a save, with the exact nesting, and a check of what several ranks offer.

PyTorch turns keys into text and drops empty dicts. Of the items that have one name on several
ranks, it stores any one. Here the lowest rank's is stored, and the others are compared with it.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.distributed.checkpoint import DefaultSavePlanner
from torch.distributed.checkpoint.metadata import Metadata, MetadataIndex
from torch.distributed.checkpoint.planner import SavePlan, WriteItemType

from .. import _state
from .._borrow import is_dense
from .._report import listing
from .._sharded import is_dtensor
from .._source import join

SAMPLED = 1024  # elements of each tensor, at even steps
PIECE = 1 << 20  # characters: the library keeps no string of a pickle that is over 4 MiB
PAIRS = ("dict", "ordered", "counter", "defaultdict")


@dataclass
class Offer:
    """What a rank sends along with its plan."""

    paths: Any  # PyTorch's own planner_data
    layout: _state.State
    samples: dict[MetadataIndex, bytes]


def sample(tensor: torch.Tensor) -> bytes:
    """A digest of its shape and some of its elements."""
    import hashlib

    digest = hashlib.sha1(f"{tensor.dtype}{tensor.shape}".encode(), usedforsecurity=False)
    if is_dense(tensor) and tensor.numel() and not tensor.is_meta:
        elements = tensor.detach().reshape(-1)[:: tensor.numel() // SAMPLED | 1]
        copy = torch.empty(elements.shape, dtype=tensor.dtype, device="cpu").copy_(elements)
        digest.update(bytes(copy.view(torch.uint8).tolist()))
    return digest.digest()


def merge_nodes(kept: Any, other: Any, label: str, differing: dict[str, None]) -> None:
    """Adds to a dict's node the keys that only the other has, as in the stages of a pipeline."""
    if kept == other:
        return
    kind = next((it for it in PAIRS if isinstance(kept, dict) and it in kept), None)
    if kind and isinstance(other, dict) and kind in other:
        children = {json.dumps(key): child for key, child in kept[kind]}
        for key, child in other[kind]:
            if (text := json.dumps(key)) in children:
                merge_nodes(children[text], child, join(label, key), differing)
            else:
                kept[kind].append([key, child])
        if "modules" in other:
            kept["modules"] = other["modules"] | kept.get("modules", {})
    elif isinstance(kept, list) and isinstance(other, list) and is_of_dicts(kept + other):
        for number, pair in enumerate(zip(kept, other, strict=False)):
            merge_nodes(*pair, join(label, number), differing)
        kept += other[len(kept) :]
    elif re.search(r"param_groups\.\d+\.params$", label) and is_names(kept) and is_names(other):
        kept[:] = dict.fromkeys(kept + other)
    else:
        differing[label] = None


def is_names(node: Any) -> bool:
    return isinstance(node, list) and all(isinstance(it, str) for it in node)


def in_pieces(text: str) -> str | tuple[str, ...]:
    if len(text) <= PIECE:
        return text
    return tuple(text[at : at + PIECE] for at in range(0, len(text), PIECE))


def is_of_dicts(nodes: list[Any]) -> bool:
    """PyTorch stores the items of such a list one by one, and any other list as one value."""
    return any(isinstance(it, dict) and it.keys() & {"tensor", *PAIRS} for it in nodes)


class Planner(DefaultSavePlanner):  # type: ignore[misc]
    def __init__(self, state: Any, world_size: int, refusal: Exception | None = None) -> None:
        """The refusal is raised as the plan is made, where PyTorch passes it on to all ranks."""
        super().__init__()
        for name, count in Counter(name for name, _ in _state.leaves(state)).items():
            if count > 1:
                raise ValueError(f"two tensors of the state would have the name {name!r}")
        self.layout, self.world_size, self.refusal = _state.State(), world_size, refusal
        self.layout.root = _state.encode(state, iter(_state.flatten(state)), self.layout)
        self.differing: dict[str, None] = {}  # known to the coordinator

    def may_differ(self, value: Any) -> bool:
        """A mesh of all the ranks has one tensor between them, and a smaller one may be a stage."""
        if is_dtensor(value):
            return bool(value.device_mesh.size() < self.world_size)
        return isinstance(value, torch.Tensor) and self.world_size > 1

    def create_local_plan(self) -> SavePlan:
        if self.refusal:
            raise self.refusal
        plan = super().create_local_plan()
        samples = {
            item.index: sample(self.resolve_data(item))
            for item in plan.items
            if item.tensor_data and self.may_differ(self.state_dict[item.index.fqn])
        }
        return replace(plan, planner_data=Offer(plan.planner_data, self.layout, samples))

    def without_repeats(self, plans: list[SavePlan]) -> list[SavePlan]:
        """Leaves to PyTorch only the repeats that are alike, which it spreads over the ranks."""
        firsts: dict[MetadataIndex, bytes | None] = {}
        result = []
        for plan in plans:
            offer, items = plan.planner_data, []
            for item in plan.items:
                digest, is_first = offer.samples.get(item.index), item.index not in firsts
                differs = firsts.setdefault(item.index, digest) != digest
                if differs and item.type == WriteItemType.SHARD:
                    raise ValueError(
                        f"tensor {item.index.fqn!r}: ranks of different meshes hold different "
                        "values under this name; give each stage a key of its own"
                    )
                if differs:
                    self.differing[item.index.fqn] = None
                if is_first or item.type == WriteItemType.SHARD:
                    items.append(item)
            result.append(replace(plan, items=items, planner_data=offer.paths))
        return result

    def create_global_plan(self, all_plans: list[SavePlan]) -> tuple[list[SavePlan], Metadata]:
        layout, *others = (plan.planner_data.layout for plan in all_plans)
        for other in others:
            merge_nodes(layout.root, other.root, "", self.differing)
            layout.version = max(layout.version, other.version)
        plans, metadata = super().create_global_plan(self.without_repeats(all_plans))
        pairs = next(layout.root[kind] for kind in PAIRS if kind in layout.root)
        if all(child == {"tensor": key} for key, child in pairs):
            layout = _state.State(None, layout.root.get("modules"))
        # PyTorch's reader passes over an attribute that it does not know.
        metadata.lazytensor_state = in_pieces(layout.text({}))
        if self.differing:
            self.warn()
        return plans, metadata

    def warn(self) -> None:
        from .._file import warn

        warn(
            f"the ranks differ in {listing([repr(name) for name in self.differing])}, and the "
            "lowest rank's is saved; to keep each rank's, put its number in the key"
        )
