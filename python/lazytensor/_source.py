# SPDX-License-Identifier: MIT
"""What load_into() reads from: tensors by name, and the nested state around them."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from . import _state
from ._borrow import borrow, is_tensor
from ._file import File, select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Container, Iterable, Iterator
    from typing import Any

    from . import _native


class Stored:
    """In a nested state, the place of a tensor that has not been read."""

    def __init__(self, name: str, numpy: bool = False) -> None:
        self.name, self.numpy = name, numpy


class Pickled:
    """In a PyTorch checkpoint, the place of a value that only running the pickle would make."""

    def __init__(self, name: str, kind: str, printed: str | None = None) -> None:
        self.name, self.kind = name, kind
        self.printed = kind if printed is None else printed

    def __str__(self) -> str:
        """What the tensors' names have for it, if it is a key."""
        return self.printed


class Members(dict[str, object]):
    """The tensors and values that were found in a pickled object, which it cannot be made of."""

    pickled: Pickled


def join(label: str, key: object) -> str:
    return f"{label}.{key}" if label else str(key)


def is_container(value: object) -> bool:
    return isinstance(value, Mapping | list | tuple)


def walk(value: Any, label: str) -> Iterator[tuple[str, Any]]:
    """The value and all that is in it, by their dotted names."""
    yield label, value
    if is_container(value):
        for key, child in _state.children(value):
            yield from walk(child, join(label, key))


def replace_leaves(value: Any, function: Callable[[Any], Any]) -> Any:
    """A copy, whose containers keep their types and attributes."""
    import copy

    if not is_container(value):
        return function(value)
    value = _state.expand_file(value)
    if isinstance(value, tuple):
        items = [replace_leaves(item, function) for item in value]
        return getattr(type(value), "_make", type(value))(items)
    result = copy.copy(value) if isinstance(value, dict | list) else {}
    for key, child in _state.children(value):
        result[key] = replace_leaves(child, function)
    return result


def from_pickle(node: Any, label: str) -> Any:
    """The value of a node of lt_file_nesting(3)."""
    from collections import Counter, OrderedDict

    match node:
        case list():
            return [from_pickle(item, join(label, n)) for n, item in enumerate(node)]
        case {"tensor": _}:
            return Stored(label, "numpy" in node)
        case {"dict": pairs} | {"counter": pairs}:
            result: Any = Counter() if "counter" in node else {}
            if "metadata" in node:
                result = OrderedDict()
                result._metadata = from_pickle(node["metadata"], label)
            for key_node, child in pairs:
                key = from_pickle(key_node, label)
                result[key] = from_pickle(child, join(label, key))
            return result
        case {"tuple": items}:
            return tuple(from_pickle(items, label))
        case {"set": items}:
            members = from_pickle(items, label)
            whole = not any(isinstance(item, Pickled) for _, item in walk(members, label))
            return set(members) if whole else Pickled(label, "set")
        case {"global": name}:
            torch = sys.modules.get("torch")
            dtype = torch and vars(torch).get(name.removeprefix("torch."))
            return dtype if torch and isinstance(dtype, torch.dtype) else Pickled(label, name)
        case {"object": kind, "members": pairs}:
            found = Members(from_pickle({"dict": pairs}, label))
            found.pickled = Pickled(label, kind)
            return found
        case {"object": kind}:
            return Pickled(label, kind, node.get("name"))
    # The other nodes have the same form in a state.
    return _state.decode(node, _state.no_tensor)


class Source:
    def __init__(
        self,
        given: Mapping[Any, Any],
        elsewhere: Mapping[str, File],
        only: str | Iterable[str] | None,
    ) -> None:
        """Names in elsewhere come from that file, in place of what is given or besides it."""
        self.given, self.elsewhere = given, elsewhere
        self.where = f"{given._path!r}: " if isinstance(given, File) else ""
        self.tensors = given
        if isinstance(given, dict) and not _state.is_flat(given):
            self.tensors = _state.flatten(given)
        names: Iterable[str] = (
            {**dict.fromkeys(self.tensors), **elsewhere} if elsewhere else self.tensors
        )
        if only is not None and isinstance(given, File):
            picked = select(only, given)
            # What comes from a file's other form goes with the rest of its module.
            modules = {name.rpartition(".")[0] for name in picked}
            names = picked + [
                n for n in elsewhere if n not in given and n.rpartition(".")[0] in modules
            ]
        self.positions = {name: number for number, name in enumerate(names)}
        self.by_names = only is not None  # as the nesting has other tensors
        self.used: set[str] = set()
        # Plain tensors need only their names, so the rest waits for index().
        self.nested = False
        self.has_text_keys = False  # whether the nesting's keys may have been numbers
        self.nodes: dict[str, Any] = {}
        self.parents: dict[str, tuple[int, str]] = {}  # with each node's number in stored order
        self.labels: list[str] = []  # sorted

    def handle(self, name: str) -> _native.Tensor:
        if isinstance(self.given, File):
            return self.elsewhere.get(name, self.given)._handle(name)
        return borrow(self.tensors[name], name)

    def nesting(self) -> Any:
        """The state with a Stored for each tensor, or None if there are only tensors' names."""
        given = self.given
        if not isinstance(given, File):
            if self.tensors is given and not hasattr(given, "_metadata"):
                return None
            names = iter(self.positions)
            return replace_leaves(
                given, lambda leaf: Stored(next(names)) if is_tensor(leaf) else leaf
            )
        if self.by_names:
            return None
        if (text := given._file.nesting()) is not None:
            import json

            self.has_text_keys = given.format == "dcp"
            try:
                root = from_pickle(json.loads(text), "")
            except TypeError as error:  # a key that no dict could have had
                raise ValueError(f"{self.where}its pickle is damaged: {error}") from None
            return root if is_container(root) else None
        stored = {name: Stored(name) for name in given._file.names()}
        root = _state.rebuild(given._state, stored, given._path)
        return None if root is stored else root

    def index(self) -> None:
        if self.nodes:
            return
        root = self.nesting()
        self.nested = root is not None
        self.nodes[""] = root if self.nested else {name: Stored(name) for name in self.positions}
        waiting = [("", self.nodes[""])]
        for parent, container in waiting:
            for key, child in _state.children(container):
                label = join(parent, key)
                if label in self.nodes:
                    continue
                self.nodes[label], self.parents[label] = child, (len(self.nodes), parent)
                if is_container(child):
                    waiting.append((label, child))
        for name in self.elsewhere:
            if name not in self.nodes and name in self.positions:
                parent = name.rpartition(".")[0]
                while not is_container(self.nodes.get(parent)):
                    parent = parent.rpartition(".")[0]
                self.nodes[name], self.parents[name] = Stored(name), (len(self.nodes), parent)
        self.labels = sorted(self.parents)

    def state_dict(self, label: str, submodules: Container[str]) -> dict[str, Any]:
        """What lies under label, with dotted keys however it is nested, but for extra state."""
        from bisect import bisect_left

        self.index()
        prefix = join(label, "")
        below = self.labels
        if label:
            # "/" is the character after ".".
            below = below[bisect_left(below, prefix) : bisect_left(below, f"{label}/")]
        opened, state = set(), {}
        for name in sorted(below, key=self.parents.__getitem__):
            parent = self.parents[name][1]
            if len(parent) > len(label) and parent not in opened:
                continue
            if name in submodules and is_container(self.nodes[name]):
                opened.add(name)
            else:
                state[name.removeprefix(prefix)] = self.nodes[name]
        return state

    def versions(self, label: str) -> dict[str, Any] | None:
        """The _metadata of the state dict that label is, or is a part of."""
        owner = label
        while not isinstance(getattr(self.nodes.get(owner), "_metadata", None), Mapping):
            if not owner:
                return None
            owner = owner.rpartition(".")[0]
        versions = {}
        for key, entry in self.nodes[owner]._metadata.items():
            name = join(owner, key) if key else owner
            if isinstance(entry, Mapping) and f"{name}.".startswith(join(label, "")):
                # load_state_dict(assign=True) leaves this mark in the dict that it was given.
                entry = {k: v for k, v in entry.items() if k != "assign_to_params_buffers"}
                versions[name.removeprefix(label).removeprefix(".")] = entry
        return versions

    def stored_in(self, node: Any, label: str) -> Iterator[tuple[str, str]]:
        """The place and the name of each tensor in a value, which must be readable as a whole."""
        for place, leaf in walk(node, label):
            if isinstance(leaf, Members):
                leaf = leaf.pickled
            for item in (leaf, *leaf) if isinstance(leaf, Mapping) else (leaf,):
                if isinstance(item, Pickled):
                    raise ValueError(
                        f"{self.where}{item.name!r} is a pickled {item.kind}, which only "
                        "torch.load() can make; pass what that gives in place of the path"
                    )
            if isinstance(leaf, Stored):
                if leaf.name not in self.positions:
                    raise ValueError(f"{self.where}the tensor at {place!r} has no name of its own")
                yield place, leaf.name

    def mark_used(self, node: Any, label: str) -> None:
        self.used.update(name for _, name in self.stored_in(node, label))
