# SPDX-License-Identifier: MIT
"""load_into() for PyTorch's modules. Imports torch."""

from __future__ import annotations

import inspect
import re
import warnings
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, Self

import torch
from torch import nn

from . import _native
from ._borrow import borrow, has_storage, is_torch
from ._casts import CheckedCasts
from ._deferred import DeferredCopies, Placeholder
from ._file import File
from ._meta import MetaTensors, storage_key, view_key
from ._sharded import is_dtensor
from ._source import Stored, join, replace_leaves
from ._writes import Writes, is_in_reach

# The second differs from the first only for a state that lacks num_batches_tracked.
PLAIN_LOADS = (
    nn.Module._load_from_state_dict,
    nn.modules.batchnorm._NormBase._load_from_state_dict,
)
SIZE_MISMATCH = re.compile(r"size mismatch for (.*?): (copying .*)\.", re.DOTALL)


def submodules(module: nn.Module, label: str) -> Iterator[tuple[str, nn.Module]]:
    """In the order of load_state_dict(), and a shared one under each of its names."""
    yield label, module
    for name, child in module._modules.items():
        if child is not None:
            yield from submodules(child, join(label, name))


def own_tensors(module: nn.Module) -> Iterator[tuple[str, torch.Tensor, bool]]:
    """With whether a state dict has each."""
    for name, parameter in module._parameters.items():
        if parameter is not None:
            yield name, parameter, True
    for name, buffer in module._buffers.items():
        if buffer is not None:
            yield name, buffer, name not in module._non_persistent_buffers_set


def only_copies(module: nn.Module) -> bool:
    """Whether no code of the module's own takes part in its load."""
    kind = type(module)
    return (
        kind._load_from_state_dict in PLAIN_LOADS
        and kind.set_extra_state is nn.Module.set_extra_state
        and not module._load_state_dict_pre_hooks
        and not module._load_state_dict_post_hooks
        and "_load_from_state_dict" not in vars(module)
    )


def meta_tensors(module: nn.Module) -> Iterator[tuple[str, torch.Tensor]]:
    yield from ((name, tensor) for name, tensor, _ in own_tensors(module) if tensor.is_meta)
    for name, value in vars(module).items():
        # Pruning and the older weight norms compute theirs anew for each call.
        if isinstance(value, torch.Tensor) and value.is_meta and not module._forward_pre_hooks:
            yield name, value


def overlapping(views: list[torch.Tensor]) -> set[int]:
    """The ids of those views of one storage whose range another meets, other than by a tie."""
    ranges: dict[object, tuple[int, int]] = {}
    for view in views:
        start = view.storage_offset()
        reach = sum((size - 1) * step for size, step in zip(view.shape, view.stride(), strict=True))
        if view.numel():
            ranges[view_key(view)] = start * view.itemsize, (start + reach + 1) * view.itemsize
    found: set[object] = set()
    furthest, furthest_end = None, 0
    for key, (start, end) in sorted(ranges.items(), key=lambda item: item[1]):
        if start < furthest_end:
            found |= {key, furthest}
        if end > furthest_end:
            furthest, furthest_end = key, end
    return {id(view) for view in views if view_key(view) in found}


def is_sparse(tensor: torch.Tensor) -> bool:
    return str(tensor.layout).startswith("torch.sparse_")


def copy_to_sparse(dest: torch.Tensor, value: torch.Tensor) -> bool:
    """A file gives a sparse tensor as a dense one, which PyTorch does not copy to a sparse one."""
    if value.shape != dest.shape or dest.is_meta:
        return False
    block = None
    if dest.layout in (torch.sparse_bsr, torch.sparse_bsc):
        end = dest.values().ndim - dest.dense_dim()
        block = dest.values().shape[end - 2 : end]
    sparse = value.to_sparse(layout=dest.layout, blocksize=block, dense_dim=dest.dense_dim())
    if not dest.is_sparse:
        dest.resize_as_sparse_(sparse.to(dest.device))
    dest.copy_(sparse)
    return True


class Modules:
    """The modules of one load. If it fails, what was on the meta device is so again."""

    def __init__(self, writes: Writes, roots: list[tuple[str, nn.Module]], device: Any) -> None:
        self.writes, self.source = writes, writes.source
        self.trees = [list(submodules(module, label)) for label, module in roots]
        self.meta, self.casts = MetaTensors(device), CheckedCasts(writes)
        self.on_meta = False  # whether any module began with a tensor on the meta device
        self.storages: dict[int, list[torch.Tensor]] = {}
        self.without_storage: set[str] = set()  # the names of such tensors
        # Those in each tree's state dict.
        self.tensors = [self.collect_tensors(tree) for tree in self.trees]
        self.overlapping: set[int] = set()
        for views in self.storages.values():
            if len(views) > 1:
                self.overlapping |= overlapping(views)
        self.to_confirm: list[tuple[str, _native.Tensor, _native.Tensor]] = []
        # Of the tree that is loading: by id, the names that a tensor has yet to be written under.
        self.names: dict[int, list[str]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if kind:
            self.meta.undo()

    def collect_tensors(self, tree: list[tuple[str, nn.Module]]) -> dict[str, torch.Tensor]:
        tensors = {}
        for label, module in tree:
            for name, tensor, persistent in own_tensors(module):
                self.on_meta |= tensor.is_meta
                if persistent:
                    tensors[join(label, name)] = tensor
                    if has_storage(tensor):
                        self.storages.setdefault(storage_key(tensor), []).append(tensor)
                    elif not is_dtensor(tensor):
                        self.without_storage.add(join(label, name))
        for _, module in tree if self.on_meta else ():
            for _, tensor in meta_tensors(module):
                self.meta.add(tensor)
        return tensors

    def load(self) -> list[str]:
        """Gives the names that are left on the meta device and that no state dict has."""
        for tree, tensors in zip(self.trees, self.tensors, strict=True):
            if self.is_plain(tree, tensors):
                self.load_plain(tensors)
            else:
                self.run_load_state_dict(tree, tensors)
        if self.to_confirm:
            self.writes.flush()
        for name, stored, dest in self.to_confirm:
            if not self.writes.equal(stored, dest, dest.dtype):
                self.writes.report.mismatched[name] = (
                    "it shares memory with another, and their stored tensors differ"
                )
        return self.report_meta()

    def report_meta(self) -> list[str]:
        writes, named = self.writes, set(self.writes.report.mismatched)
        for number, (name, tensor) in enumerate(writes.unmatched):
            named.add(name)
            fillable = is_torch(tensor) and (has_storage(tensor) or is_dtensor(tensor))
            if is_torch(tensor) and (tensor.is_meta or not fillable):
                writes.unmatched[number] = name, None
        left = [
            join(label, name)
            for tree in (self.trees if self.on_meta else ())
            for label, module in submodules(tree[0][1], tree[0][0])
            for name, tensor in meta_tensors(module)
            if join(label, name) not in named
        ]
        writes.unmatched += [(name, None) for name in left]
        return left

    def is_plain(self, tree: list[tuple[str, nn.Module]], tensors: dict[str, Any]) -> bool:
        """Whether load_state_dict() would do no more than copy by name, which is quicker done here.

        It also takes time in the square of a module's number of children.
        """
        root = tree[0][1]
        if getattr(root.load_state_dict, "__func__", None) is not nn.Module.load_state_dict:
            return False
        for name, tensor in tensors.items():
            plain = type(tensor) in (nn.Parameter, torch.Tensor) or is_dtensor(tensor)
            if not plain or name in self.without_storage:
                return False
            if not (tensor.is_cpu or tensor.is_cuda or tensor.is_meta):
                return False
            # A scalar may be absent, as BatchNorm's count, or stored as a vector of one.
            if not tensor.ndim and (
                name not in self.source.positions or self.source.handle(name).shape
            ):
                return False
        return all(only_copies(module) for _, module in tree)

    def load_plain(self, tensors: dict[str, torch.Tensor]) -> None:
        for name, tensor in tensors.items():
            if name in self.source.positions:
                self.source.used.add(name)
                self.write(name, self.source.handle(name), tensor)
            else:
                self.writes.unmatched.append((name, tensor))

    def write(self, name: str, stored: _native.Tensor, tensor: torch.Tensor) -> None:
        given = len(self.meta.swapped)
        if is_dtensor(tensor):
            if tensor.is_meta:
                self.meta.allocate_shard(tensor)
            if not self.writes.add_shard(name, stored, tensor):
                self.meta.undo(given)
            return
        if tensor.is_meta:
            self.meta.allocate(tensor)
        # One load cannot write a byte twice, so these go in turn and are compared afterwards.
        overlaps = id(tensor) in self.overlapping
        if overlaps:
            self.writes.flush()
        dest = borrow(tensor, name, write=True)
        if not self.writes.add(name, stored, tensor, dest):
            self.meta.undo(given)
        elif overlaps:
            self.to_confirm.append((name, stored, dest))

    def copy(self, dest: torch.Tensor, value: Any) -> bool:
        """Defers a copy into one of the module's tensors. False leaves it to PyTorch."""
        if value is dest:
            return True
        names = self.names.get(id(dest))
        if names and dest.is_meta and names[0] in self.without_storage:
            self.meta.add(dest)  # A lazy module's tensor has only just been given its shape.
        if names and is_sparse(dest) and is_torch(value) and not is_sparse(value):
            return copy_to_sparse(dest, value)
        deferrable = names and (is_dtensor(dest) or is_in_reach(dest))
        deferrable = deferrable and is_torch(value) and value.shape == dest.shape
        if names and deferrable:
            unread = isinstance(value, Placeholder) and value.value is None
            name = value.stored_name if unread and value.stored_name in names else names[0]
            if unread:
                stored = self.source.handle(value.stored_name)
            elif has_storage(value) and value.is_cpu and not self.is_own(value):
                stored = borrow(value, name)
            else:
                stored = None
            if stored is not None:
                if len(names) > 1:
                    names.remove(name)
                self.write(name, stored, dest)
                self.casts.track(dest, name)  # It may have left the meta device.
                return True
        if dest.is_meta and has_storage(dest) and not getattr(value, "is_meta", False):
            self.meta.allocate(dest)
        return False

    def is_own(self, tensor: torch.Tensor) -> bool:
        key = storage_key(tensor)
        return key in self.storages or key in self.meta.allocated

    def state_dict(
        self, tree: list[tuple[str, nn.Module]], deferred: DeferredCopies
    ) -> tuple[dict[str, Any], dict[str, Any], dict[str, ValueError]]:
        """The state with placeholders, the state as stored, and why other keys are left out."""

        def placeholder(leaf: Any) -> Any:
            if not isinstance(leaf, Stored):
                return leaf
            given = None if isinstance(self.source.given, File) else self.source.tensors[leaf.name]
            self.casts.track(given, leaf.name)
            return given if is_torch(given) else deferred.placeholder(leaf.name)

        label = tree[0][0]
        nodes = self.source.state_dict(label, {name for name, _ in tree})
        state: Any = OrderedDict()
        unreadable = {}
        for key, node in nodes.items():
            try:
                list(self.source.stored_in(node, join(label, key)))
                state[key] = replace_leaves(node, placeholder)
            except ValueError as error:
                unreadable[key] = error
        if (versions := self.source.versions(label)) is not None:
            state._metadata = versions
        return state, nodes, unreadable

    def run_load_state_dict(
        self, tree: list[tuple[str, nn.Module]], tensors: dict[str, torch.Tensor]
    ) -> None:
        (label, root), writes = tree[0], self.writes
        self.names = {}
        for name, tensor in tensors.items():
            self.names.setdefault(id(tensor), []).append(name)
            self.casts.track(tensor, name)
        deferred = DeferredCopies(self.casts, self.copy)
        state, nodes, unreadable = self.state_dict(tree, deferred)
        options = {"strict": False} if accepts_strict(root) else {}
        try:
            with ExitStack() as stack:
                keys = self.add_hooks(stack, tree)
                with self.casts, deferred:
                    result = root.load_state_dict(state, **options)
        except KeyError as error:
            key = error.args[0] if error.args else None
            raise unreadable.get(key, error) from None  # type: ignore[arg-type]
        except RuntimeError as error:
            if isinstance(self.source.given, File) and "'quantized::" in str(error):
                raise ValueError(
                    f"{self.source.where}a quantised module needs its weights' codes, and a file "
                    "gives their real values; use torch.load() and load_state_dict() for it"
                ) from None
            if not str(error).startswith("Error(s) in loading state_dict"):
                raise
            raise ValueError(f"{self.source.where}{error}") from None
        del state
        deferred.read_kept()
        for _, module in tree:
            for parameter in module._parameters.values():
                # nn.Parameter() of a subclass, as a placeholder is, only marks the result.
                if type(parameter) is torch.Tensor and vars(parameter).pop("_is_param", False):
                    parameter.__class__ = nn.Parameter

        missing = getattr(result, "missing_keys", keys["missing"])
        unexpected = dict.fromkeys(getattr(result, "unexpected_keys", keys["unexpected"]))
        for key in missing:
            if key in unreadable:
                raise unreadable[key]
            writes.unmatched.append((join(label, key), tensors.get(join(label, key))))
        for key, node in nodes.items():
            if key not in unexpected and key not in unreadable:
                self.source.mark_used(node, join(label, key))
        # The others are tensors, which the source lists by itself, or values beside the state.
        writes.report.unexpected += [
            join(label, key)
            for key in unexpected
            if (key not in nodes or key.endswith("_extra_state"))
            and join(label, key) not in self.source.positions
        ]

    def add_hooks(
        self, stack: ExitStack, tree: list[tuple[str, nn.Module]]
    ) -> dict[str, list[str]]:
        """Hooks for the length of one load. Gives the lists that load_state_dict() fills."""
        label, root = tree[0]
        keys: dict[str, list[str]] = {"missing": [], "unexpected": [], "errors": []}

        def add(hooks: Any, hook: Any, first: bool) -> None:
            hooks[hook] = hook
            hooks.move_to_end(hook, last=not first)
            stack.callback(hooks.pop, hook, None)

        def find_lists(*arguments: Any) -> None:
            keys["missing"], keys["unexpected"], keys["errors"] = arguments[-3:]

        def collect_mismatches(*_: Any) -> None:
            """They would be an error even with strict=False."""
            errors, keys["errors"][:] = list(keys["errors"]), []
            for text in errors:
                if match := SIZE_MISMATCH.fullmatch(text):
                    self.writes.report.mismatched[join(label, match[1])] = match[2]
                else:
                    keys["errors"].append(text)

        def finish_writes(*_: Any) -> None:
            """A post-hook may hand the weights to an extension, unseen by DeferredCopies."""
            with torch._C.DisableTorchFunction():
                self.writes.flush()

        for _, module in tree:
            if module._load_state_dict_post_hooks:
                add(module._load_state_dict_post_hooks, finish_writes, True)
        add(root._load_state_dict_pre_hooks, find_lists, True)
        add(root._load_state_dict_post_hooks, collect_mismatches, False)
        if self.on_meta:
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "for .*: copying from a non-meta parameter")
        return keys


def accepts_strict(module: nn.Module) -> bool:
    parameters = inspect.signature(module.load_state_dict).parameters.values()
    return any(item.name == "strict" or item.kind is item.VAR_KEYWORD for item in parameters)
