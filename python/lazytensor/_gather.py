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


def gather_state(given: Any, group: Any) -> tuple[Any, bool]:
    """Also gives whether the save is collective."""
    owners = {id(it): it for it in members(given) if has_state(it)}
    states = {key: owner.state_dict() for key, owner in owners.items()}
    collective = group is not None or (
        "torch.distributed.tensor" in sys.modules
        and any(holds_shards(it) for root in (given, *states.values()) for it in members(root))
    )
    if collective:
        from ._optimizers import named_state

        modules = [it for it in owners.values() if is_instance(it, "torch.nn", "Module")]
        for key, owner in owners.items():
            if is_instance(owner, "torch.optim", "Optimizer"):
                states[key] = named_state(states[key], owner, modules)
    state = replace_leaves(given, lambda it: states.get(id(it), it)) if owners else given
    return ({"data": state} if collective and is_tensor(state) else state), collective
