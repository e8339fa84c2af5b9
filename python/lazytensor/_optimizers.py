# SPDX-License-Identifier: MIT
"""An optimiser's state by its parameters' names, as distributed checkpoints have it.

Its own state_dict() numbers them, and two stages of a pipeline would give the same numbers.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ._sharded import is_dtensor
from ._source import Stored, join, replace_leaves
from ._writes import Writes


def parameter_names(optimizer: Any, modules: Iterable[Any]) -> list[list[str]] | None:
    """For each group, from the state dict of the first module that has all the parameters."""
    for module in modules:
        tensors = module.state_dict(keep_vars=True)
        names = {id(tensor): name for name, tensor in reversed(tensors.items())}
        groups = [group["params"] for group in optimizer.param_groups]
        if all(id(parameter) in names for group in groups for parameter in group):
            return [[names[id(parameter)] for parameter in group] for group in groups]
    return None


def is_usual(state: Any) -> bool:
    """Whether it is laid out as Optimizer.state_dict() does it. It may lack an empty "state"."""
    return (
        isinstance(state, Mapping)
        and isinstance(state.get("state", {}), Mapping)
        and isinstance(groups := state.get("param_groups"), list)
        and all(isinstance(it, Mapping) and isinstance(it.get("params"), list) for it in groups)
    )


def with_params(groups: list[Any], names: list[list[str]]) -> list[Any]:
    return [{**group, "params": own} for group, own in zip(groups, names, strict=True)]


def named_state(state: Any, optimizer: Any, modules: Iterable[Any]) -> Any:
    """As get_optimizer_state_dict() gives it, but without the step that fills an empty one."""
    names = parameter_names(optimizer, modules)
    if names is None or not is_usual(state):
        return state
    numbers = [number for group in state["param_groups"] for number in group["params"]]
    name_of = dict(zip(numbers, (name for group in names for name in group), strict=True))
    return {
        **state,
        "state": {name_of.get(key, key): value for key, value in state["state"].items()},
        "param_groups": with_params(state["param_groups"], names),
    }


def match_names(writes: Writes, label: str, state: Any, optimizer: Any, names: Any) -> Any:
    """The stored state with only this optimiser's parameters, in its order."""
    saved = {key: n for n, group in enumerate(state["param_groups"]) for key in group["params"]}
    for number, group in enumerate(optimizer.param_groups):
        for name, parameter in zip(names[number], group["params"], strict=True):
            place = join(label, f"state.{name}")
            if saved.get(name, number) != number:
                writes.report.mismatched[place] = f"of group {saved[name]} into group {number}"
            elif name not in saved and name not in state["state"] and parameter.requires_grad:
                writes.unmatched.append((place, None))
    own = [name for group in names for name in group]
    return {
        **state,
        "state": {name: state["state"][name] for name in own if name in state["state"]},
        "param_groups": with_params(state["param_groups"], names),
    }


def sharded_like(parameter: Any, kept: Any, writes: Writes) -> Any:
    """The same nesting, with the parameter in place of each tensor that is to be a DTensor."""

    def choose(leaf: Any) -> Any:
        if not isinstance(leaf, Stored) or leaf.name not in writes.source.positions:
            return None
        is_count = leaf.name.endswith(".step") or parameter.ndim
        return None if is_count and not writes.source.handle(leaf.name).shape else parameter

    return replace_leaves(kept, choose)


def fit_state(
    writes: Writes, label: str, state: Any, optimizer: Any, modules: list[Any]
) -> tuple[Any, Any]:
    """A stored state as load_state_dict() takes it, and what restore() needs of the present one."""
    if not is_usual(state):
        return state, None
    keys = [key for group in state["param_groups"] for key in group["params"]]
    numbers = {str(key): key for key in keys if isinstance(key, int)}
    state = {**state, "state": {numbers.get(k, k): v for k, v in state.get("state", {}).items()}}
    if not numbers and len(state["param_groups"]) == len(optimizer.param_groups):
        names = parameter_names(optimizer, modules)
        stored = {*keys, *state["state"]}
        count = sum(len(group["params"]) for group in optimizer.param_groups)
        if names and any(name in stored for group in names for name in group):
            state = match_names(writes, label, state, optimizer, names)
            keys = [name for group in names for name in group]
        elif len(stored) > count:  # By their order, each stage of a pipeline would get the first's.
            raise ValueError(
                f"{writes.source.where}{label or 'the optimiser'!r} has the state of {len(stored)} "
                f"parameters, and this optimiser has {count}; to match them by their names, give "
                "its module among the destinations, with the names that were saved"
            )
    parameters = (parameter for group in optimizer.param_groups for parameter in group["params"])
    present = {
        key: sharded_like(parameter, state["state"][key], writes)
        for key, parameter in zip(keys, parameters, strict=False)
        if is_dtensor(parameter) and key in state["state"]
    }
    return state, {"state": present}
