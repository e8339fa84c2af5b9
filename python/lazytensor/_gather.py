# SPDX-License-Identifier: MIT
"""The state that a save is to write, from the modules, optimisers and the like that it is given."""

from __future__ import annotations

import sys

from . import _state
from ._borrow import is_instance, is_tensor
from ._sharded import is_dtensor
from ._source import replace_leaves

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


class GatherFailure:
    """Stands for the state of a rank that could not make it."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def members(value: Any, depth: int = 0) -> Iterator[Any]:
    """An open file counts as one."""
    if not isinstance(value, dict | list | tuple):
        yield value
    elif depth < _state.MAX_DEPTH:
        for child in value.values() if isinstance(value, dict) else value:
            yield from members(child, depth + 1)
    else:
        raise ValueError(f"the state contains itself, or is over {depth} levels deep")


def has_state(value: Any) -> bool:
    return not is_tensor(value) and hasattr(value, "state_dict") and not isinstance(value, type)


def holds_shards(value: Any) -> bool:
    if is_instance(value, "torch.optim", "Optimizer"):
        return any(is_dtensor(it) for group in value.param_groups for it in group["params"])
    return is_dtensor(value)


def has_sharded_parts(owner: Any) -> bool:
    """For one whose state_dict() has failed. It may wrap a module or an optimiser."""
    attributes = list(getattr(owner, "__dict__", {}).values())
    lists = [it for it in attributes if isinstance(it, list | tuple)]
    lists += [it.values() for it in attributes if isinstance(it, dict)]  # type: ignore[misc]
    for part in owner, *attributes, *(it for items in lists for it in items):
        if holds_shards(part):
            return True
        if is_instance(part, "torch.nn", "Module") and (
            any(map(is_dtensor, part.parameters()))
            or any(is_instance(it, "torch.distributed.fsdp", "FSDPModule") for it in part.modules())
        ):
            return True
    return False


def name_optimizers(states: dict[int, Any], owners: dict[int, Any]) -> None:
    from ._optimizers import named_state

    modules = [it for it in owners.values() if is_instance(it, "torch.nn", "Module")]
    for key, owner in owners.items():
        if is_instance(owner, "torch.optim", "Optimizer"):
            states[key] = named_state(states[key], owner, modules)


def gather_state(given: Any, group: Any) -> tuple[Any, bool]:
    """Also gives whether the save is collective.

    If it is, a failure is not raised but takes the state's place, as all ranks must learn of it.
    """
    collective, may_be_sharded = group is not None, "torch.distributed.tensor" in sys.modules
    owners: dict[int, Any] = {}
    states: dict[int, Any] = {}
    failure = None
    try:
        for member in members(given):
            collective = collective or (may_be_sharded and holds_shards(member))
            if has_state(member):
                owners[id(member)] = member
        for key, owner in owners.items():
            try:
                states[key] = owner.state_dict()
            except Exception as error:  # The rest may have collectives, or show the shards.
                failure = failure or error
                collective = collective or (may_be_sharded and has_sharded_parts(owner))
        if may_be_sharded and not collective:
            collective = any(holds_shards(it) for root in states.values() for it in members(root))
        if failure:
            raise failure
        if collective:
            name_optimizers(states, owners)
        state = replace_leaves(given, lambda it: states.get(id(it), it)) if owners else given
    except Exception as error:
        if not collective:
            raise
        return GatherFailure(error), True
    return ({"data": state} if collective and is_tensor(state) else state), collective
