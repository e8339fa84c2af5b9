# SPDX-License-Identifier: MIT
"""Loading into what exists: tensors, modules, other objects with a state, and dicts of those."""

from __future__ import annotations

import sys
from collections.abc import Mapping, MutableMapping

from . import _state
from ._borrow import is_instance, is_tensor, is_torch
from ._file import File
from ._load import as_source, has_codes
from ._progress import ProgressMeter
from ._report import listing
from ._sharded import is_dtensor, new_shard
from ._source import Source, Stored, is_container, join, replace_leaves, walk
from ._tensor import Tensor
from ._writes import Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    from ._report import LoadReport
    from ._types import Path, Progress

    # A state with its tensors not yet read, the state that it replaces, and the call that loads it.
    Restore = tuple[str, Any, Any, Callable[[Any], object]]


def is_plain(value: object, depth: int = 0) -> bool:
    if isinstance(value, list | tuple):
        return depth < _state.MAX_DEPTH and all(is_plain(item, depth + 1) for item in value)
    if isinstance(value, dict):
        return not value
    if is_instance(value, "numpy", "generic"):
        return True
    return value is None or isinstance(value, int | float | complex | str | bytes | set)


class Destinations:
    """Sorted by how they are filled. Each goes by the dotted name of its place."""

    def __init__(self, root: Any) -> None:
        self.modules: list[tuple[str, Any]] = []
        self.objects: list[tuple[str, Any]] = []
        self.values: list[tuple[str, Any, Any]] = []  # with the container and the key
        self.fixed: list[tuple[str, Any]] = []  # which can be neither filled nor replaced
        if not (isinstance(root, Mapping) or hasattr(root, "state_dict")):
            raise TypeError(
                f"the destinations are a dict or have a state_dict(), unlike {type(root).__name__}"
            )
        tensors = self.sort(root, "", 0) or {}
        self.tensors = tensors if _state.is_flat(tensors) else _state.flatten(tensors)

    def sort(self, value: Any, label: str, depth: int) -> Any:
        """Gives the value with only its tensors."""
        if is_instance(value, "torch.nn", "Module"):
            self.modules.append((label, value))
            return None
        if hasattr(value, "state_dict"):
            if hasattr(value, "load_state_dict"):
                self.objects.append((label, value))
                return None
            value = value.state_dict()
        if not is_container(value):
            self.fixed.append((label, value))
            return None
        if depth >= _state.MAX_DEPTH:
            raise ValueError(f"the state contains itself, or is over {depth} levels deep")
        tensors = {}
        for key, child in _state.children(value):
            if is_tensor(child):
                tensors[key] = child
            elif isinstance(value, MutableMapping | list) and is_plain(child):
                self.values.append((join(label, key), value, key))
            else:
                tensors[key] = self.sort(child, join(label, key), depth + 1)
        return tensors

    def module_tensors(self) -> dict[str, Any]:
        tensors: dict[str, Any] = {}
        for label, module in self.modules:
            for find in (module.named_parameters, module.named_buffers):
                tensors.update(find(prefix=label, remove_duplicate=False))
        return tensors

    def framework(self) -> str:
        """For tensors that replace none: PyTorch, unless only other tensors are being filled."""
        if self.modules or self.objects or not self.tensors:
            return "torch" if "torch" in sys.modules else "numpy"
        return "torch" if is_torch(next(iter(self.tensors.values()))) else "numpy"


def with_stored(value: Any, names: Iterator[str]) -> Any:
    return replace_leaves(value, lambda _: Stored(next(names)))


def state_by_names(writes: Writes, label: str, present: Any) -> Any:
    """For a file without the object's nesting: its present state, with the file's tensors."""
    if not isinstance(present, Mapping):
        writes.unmatched.append((label, None))
        return present
    state = dict(present)
    for key, value in present.items():
        leaves = {
            name: leaf for name, leaf in walk(value, join(label, key)) if not is_container(leaf)
        }
        if all(name in writes.source.positions for name in leaves):
            state[key] = with_stored(value, iter(leaves))
        else:
            writes.unmatched.append((join(label, key), None))
    return state


def with_keys_of(present: Any, state: Any) -> Any:
    """PyTorch's distributed checkpoints turn each key into text, and leave out each empty dict."""
    import copy

    if isinstance(state, list) and isinstance(present, list):
        return [*map(with_keys_of, present, state), *state[len(present) :]]
    if not (isinstance(state, dict) and isinstance(present, dict)):
        return state
    keys, result = {str(key): key for key in present}, copy.copy(present)
    numbered = present and all(isinstance(key, int) for key in present)
    result.clear()
    for text, child in state.items():
        is_number = numbered and str(text).removeprefix("-").isdecimal()
        key = keys.get(text, int(text) if is_number else text)
        result[key] = with_keys_of(present.get(key), child)
    for key, child in present.items():
        if isinstance(child, dict) and key not in result:
            result[key] = with_keys_of(child, {})
    return result


def plan_restores(writes: Writes, destinations: Destinations) -> list[Restore]:
    if not (destinations.objects or destinations.values or destinations.fixed):
        return []
    import functools

    source = writes.source
    source.index()
    restores: list[Restore] = []
    for label, owner in destinations.objects:
        # An optimiser moves its state to its parameters, and a sharded one has none to show.
        optimizer = is_instance(owner, "torch.optim", "Optimizer")
        if source.nested and label in source.nodes:
            state = source.nodes[label]
            if optimizer:
                from ._optimizers import fit_state

                modules = [module for _, module in destinations.modules]
                state, present = fit_state(writes, label, state, owner, modules)
            else:
                present = owner.state_dict()
                state = with_keys_of(present, state) if source.has_text_keys else state
        elif optimizer:
            writes.unmatched.append((label or type(owner).__name__, None))
            continue
        else:
            present = owner.state_dict()
            state = state_by_names(writes, label, present)
        restores.append((label, state, present, owner.load_state_dict))
    for label, container, key in destinations.values:
        if label in source.nodes:
            put = functools.partial(container.__setitem__, key)
            restores.append((label, source.nodes[label], None, put))
        else:
            writes.unmatched.append((label, None))
    for label, value in destinations.fixed:
        if label not in source.nodes:
            writes.unmatched.append((label, None))
        elif not (is_plain(value) and value == source.nodes[label]):
            writes.report.mismatched[label] = f"this {type(value).__name__} cannot be loaded into"
    for label, state, _, _ in restores:
        source.mark_used(state, label)
    return restores


def kind_of(tensor: Any) -> tuple[str | None, str]:
    """The framework and the device for a tensor that takes this one's place."""
    if is_torch(tensor):
        return "torch", str(tensor.device) if tensor.device.type == "cuda" else "cpu"
    return (None, tensor.device or "cpu") if isinstance(tensor, Tensor) else ("numpy", "cpu")


def restore(writes: Writes, plan: Restore, framework: str) -> None:
    label, state, present, load_state = plan
    leaves = {name: leaf for name, leaf in walk(present, label) if is_tensor(leaf)}
    kinds = {name: kind_of(leaf) for name, leaf in leaves.items()}
    usual = next(iter(kinds.values()))[0] if kinds else framework
    groups: dict[tuple[str | None, str], list[str]] = {}
    arrays = {it.name for _, it in walk(state, label) if isinstance(it, Stored) and it.numpy}
    tensors: dict[str, Any] = {}
    for place, name in writes.source.stored_in(state, label):
        if is_dtensor(leaves.get(place)):
            tensors[name] = new_shard(leaves[place], writes.source.handle(name))
            continue
        kind = kinds.get(place, ("numpy" if name in arrays else usual, "cpu"))
        groups.setdefault(kind, []).append(name)
    if tensors:
        writes.read_shards(tensors)
    for kind, names in groups.items():
        tensors.update(zip(names, writes.read(names, *kind), strict=True))
    state = replace_leaves(state, lambda it: tensors[it.name] if isinstance(it, Stored) else it)
    if not any(map(is_torch, tensors.values())):
        load_state(state)
        return
    from ._casts import CheckedCasts

    with CheckedCasts(writes) as casts:
        for name, tensor in tensors.items():
            casts.track(tensor, name)
        load_state(state)


def check(writes: Writes, strict: bool | None, on_meta: list[str]) -> None:
    writes.complete_report()
    report = writes.report
    unfilled = report.missing or report.mismatched
    if strict is False or not (unfilled or (strict and report.unexpected)):
        return
    message = f"{writes.source.where}{report._summary()}. With strict=False the rest is loaded"
    if on_meta:
        message += (
            f". No state dict has {listing([repr(name) for name in on_meta])}, which would stay "
            "on the meta device: make them on a real device before the load, or after it"
        )
    raise ValueError(message)


def load_into(
    path: Path | Mapping[str, Any],
    destinations: Any,
    *,
    only: str | Iterable[str] | None = None,
    strip_prefix: str = "",
    strict: bool | None = None,
    device: Any = "cpu",
    saturate: bool = False,
    verify: bool = True,
    keep_cached: bool = False,
    progress: Progress = None,
) -> LoadReport:
    """Give what load_state_dict() would, but read straight into the tensors, casting as need be.

    destinations is a module, an optimiser or the like, or a nested dict of those, of tensors or
    views, and of plain values. One that would be left unfilled is a ValueError, unless strict is
    False. If strict is True, so is a stored tensor with no destination. A module's tensors on the
    meta device get memory on device. A value that its destination cannot hold is a ValueError,
    unless saturate is True. A float destination gets the real values of a weight with scales. only
    and strip_prefix are as for load().
    """
    given, verify = as_source(path, verify, only, strip_prefix)
    dests = Destinations(destinations)
    elsewhere: dict[str, File] = {}
    if isinstance(given, File) and given._has_codes:
        from ._scaled import choose_forms

        given, elsewhere = choose_forms(given, dests.tensors, dests.module_tensors())
    elif isinstance(given, dict) and has_codes(given):
        from ._scaled import decode_for

        given = decode_for(given, {**dests.tensors, **dests.module_tensors()})
    with ProgressMeter(progress, "loading") as callback:
        writes = Writes(
            Source(given, elsewhere, only),
            callback,
            verify=verify,
            keep_cached=keep_cached,
            saturate=saturate,
        )
        for name, tensor in dests.tensors.items():
            writes.match(name, tensor)
        restores = plan_restores(writes, dests)
        if dests.modules:
            from ._fsdp import without_fsdp_hooks
            from ._modules import Modules

            roots = [module for _, module in dests.modules]
            with without_fsdp_hooks(roots), Modules(writes, dests.modules, device) as modules:
                check(writes, strict, modules.load())
                writes.flush(last=not restores)
        else:
            check(writes, strict, [])
            writes.flush(last=not restores)
        # After the modules, as an optimiser follows the device of its parameters.
        for plan in restores:
            restore(writes, plan, dests.framework())
        if restores:
            writes.flush(last=True)
    return writes.report
