# SPDX-License-Identifier: MIT
"""Nested states and tied tensors, as JSON in a file's metadata. docs/python.md has the format."""

from __future__ import annotations

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Mapping

from ._borrow import is_instance, is_tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any


KEY = "lazytensor.state"
# All that a file can name as the factory of a defaultdict.
FACTORIES = {kind.__name__: kind for kind in (bool, dict, float, int, list, set, str, tuple)}
# The root in each shard of a nested state but the last.
PART = {"part": True}
# Deeper than any real state, and well within what json and this module can recurse.
MAX_DEPTH = 100


class State:
    def __init__(self, root: Any = None, modules: Any = None, version: int = 1) -> None:
        self.root = root  # None for a flat dict of tensors
        self.modules = modules  # their versions, if such a flat dict is a module's state dict
        self.version = version  # of the format: the first that has all the nodes of the root

    def text(self, ties: dict[str, str]) -> str:
        """ties maps each name that is not stored to the one that is."""
        import json

        fields = {"version": self.version, "ties": ties, "root": self.root}
        if self.modules:
            fields["modules"] = self.modules
        return json.dumps(fields, separators=(",", ":"), allow_nan=False)


def parse(text: str | None, path: str) -> State:
    """The library has checked the version, and resolves the ties."""
    if text is None:
        return State()
    import json

    try:
        fields = json.loads(text)
        return State(fields["root"], fields.get("modules"), fields["version"])
    except (LookupError, RecursionError, ValueError) as error:
        raise damaged(path, error) from None


def damaged(path: str, error: Exception) -> ValueError:
    return ValueError(f"{path!r}: its metadata {KEY!r} is damaged: {error!r}")


def is_flat(state: Mapping[Any, Any]) -> bool:
    return all(isinstance(key, str) and is_tensor(value) for key, value in state.items())


def expand_file(value: Any) -> Any:
    """An open file within a state stands for the state that it holds."""
    if not isinstance(getattr(value, "_state", None), State):
        return value
    return rebuild(value._state_to_save(), dict(value), value._path)


def children(value: Any) -> Iterator[tuple[Any, Any]]:
    return iter(value.items()) if isinstance(value, Mapping) else enumerate(value)


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    if is_tensor(value):
        yield label(path), value
    elif isinstance(value, Mapping | list | tuple):
        if len(path) >= MAX_DEPTH:
            raise ValueError(f"the state contains itself, or is over {MAX_DEPTH} levels deep")
        for key, child in children(expand_file(value)):
            yield from leaves(child, (*path, key))


def label(path: tuple[Any, ...]) -> str:
    return ".".join(map(str, path))


def flatten(state: Mapping[Any, Any]) -> dict[str, Any]:
    """The tensors, by the names that they have in a file."""
    tensors: dict[str, Any] = {}
    for first, tensor in leaves(state):
        name, number = first, 1
        while name in tensors:
            number += 1
            name = f"{first}#{number}"
        tensors[name] = tensor
    return tensors


def split_state(state: Mapping[Any, Any]) -> tuple[Mapping[str, Any], State]:
    """The tensors by name, and what rebuild() needs besides them, ties aside."""
    layout = State()
    if is_flat(state):
        layout.modules = encode_versions(state, layout, ())
        return state, layout
    tensors = flatten(state)
    layout.root = encode(state, iter(tensors), layout)
    return tensors, layout


def encode(value: Any, names: Iterator[str], layout: State, path: tuple[Any, ...] = ()) -> Any:
    """The tensors take their names in the order of flatten()."""
    if is_tensor(value):
        return {"tensor": next(names)}
    if isinstance(value, Mapping):
        value = expand_file(value)
        pairs = [
            [encode_plain(key, path), encode(child, names, layout, (*path, key))]
            for key, child in value.items()
        ]
        node = encode_mapping(value, pairs, layout, path)
        if "dict" not in node:
            layout.version = 2
        return node
    if isinstance(value, list | tuple):
        items = [encode(child, names, layout, (*path, key)) for key, child in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    return encode_plain(value, path)


def encode_mapping(
    value: Mapping[Any, Any], pairs: list[Any], layout: State, path: tuple[Any, ...]
) -> dict[str, Any]:
    if versions := encode_versions(value, layout, path):
        return {"ordered": pairs, "modules": versions}
    if isinstance(value, OrderedDict):
        return {"ordered": pairs}
    if isinstance(value, Counter):
        return {"counter": pairs}
    if isinstance(value, defaultdict):
        for name, factory in FACTORIES.items():
            if value.default_factory is factory:
                return {"defaultdict": pairs, "factory": name}
    return {"dict": pairs}


def encode_versions(
    state_dict: Mapping[Any, Any], layout: State, path: tuple[Any, ...]
) -> dict[str, Any]:
    """The _metadata of a module's state dict, by which load_state_dict knows an older layout."""
    modules = getattr(state_dict, "_metadata", None)
    if not isinstance(state_dict, OrderedDict) or not isinstance(modules, Mapping):
        return {}
    versions = {}
    for name, notes in modules.items():
        if len(notes) == 1 and type(version := notes.get("version")) is int:
            versions[name] = version
            continue
        # load_state_dict(assign=True) leaves this behind, and a later load would obey it.
        kept = {key: note for key, note in notes.items() if key != "assign_to_params_buffers"}
        where = (*path, "_metadata", name)
        if next(leaves(kept, where), None):
            raise TypeError(f"{label(where)!r}: a module's metadata cannot hold a tensor")
        versions[name] = encode(kept, iter(()), layout, where)
    return versions


def encode_plain(value: Any, path: tuple[Any, ...]) -> Any:
    """What can be a key, and sets of that."""
    if is_instance(value, "numpy", "generic") and value.dtype.kind not in "mM":
        value = value.item()
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if value - value == 0 else {"float": repr(float(value))}
    if isinstance(value, complex):
        return {"complex": [encode_plain(part, path) for part in (value.real, value.imag)]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, tuple):
        return {"tuple": [encode_plain(item, path) for item in value]}
    if isinstance(value, set):
        return {"set": sorted((encode_plain(item, path) for item in value), key=repr)}
    raise TypeError(f"{label(path)!r}: a state cannot hold {type(value).__name__}")


def decode_pairs(pairs: list[Any], tensor: Callable[[str], Any]) -> dict[Any, Any]:
    return {decode(key, tensor): decode(value, tensor) for key, value in pairs}


def no_tensor(name: str) -> Any:
    raise ValueError(f"a module's metadata names the tensor {name!r}")


def with_versions(items: dict[Any, Any], versions: Any) -> OrderedDict[Any, Any]:
    result = OrderedDict(items)
    if versions is None:
        return result
    if not isinstance(versions, dict) or not all(
        isinstance(node, int | dict) for node in versions.values()
    ):
        raise TypeError("the modules' versions are neither numbers nor dicts")
    vars(result)["_metadata"] = OrderedDict(
        (name, {"version": node} if isinstance(node, int) else decode(node, no_tensor))
        for name, node in versions.items()
    )
    return result


def decode(node: Any, tensor: Callable[[str], Any]) -> Any:
    match node:
        case list():
            return [decode(item, tensor) for item in node]
        case {"tensor": str(name)}:
            return tensor(name)
        case {"dict": list(pairs)}:
            return decode_pairs(pairs, tensor)
        case {"ordered": list(pairs)}:
            return with_versions(decode_pairs(pairs, tensor), node.get("modules"))
        case {"counter": list(pairs)}:
            return Counter(decode_pairs(pairs, tensor))
        case {"defaultdict": list(pairs), "factory": str(name)} if name in FACTORIES:
            return defaultdict(FACTORIES[name], decode_pairs(pairs, tensor))
        case {"tuple": list(items)}:
            return tuple(decode(items, tensor))
        case {"set": list(items)}:
            return set(decode(items, tensor))
        case {"float": "inf" | "-inf" | "nan" as text}:
            return float(text)
        case {"complex": [real, imag]}:
            return complex(decode(real, tensor), decode(imag, tensor))
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case dict():
            raise ValueError(f"unknown node {list(node)[:1]}")
    return node


def rebuild(state: State, tensors: dict[str, Any], path: str) -> dict[Any, Any]:
    """What was saved, from the tensors by name, tied names included."""
    if state.root is None and state.modules is None:
        return tensors
    if state.root == PART:
        raise ValueError(
            f"{path!r}: its state is only a part, as it is one shard of several; load their index. "
            "open() gives the tensors that it has"
        )
    unplaced = dict(tensors)
    try:
        if state.root is None:
            return with_versions(tensors, state.modules)
        result = decode(state.root, unplaced.pop)
        if not isinstance(result, dict):
            raise TypeError("the root is not a dict")
        if unplaced:
            raise ValueError(f"it has no place for {next(iter(unplaced))!r}")
    except KeyError as error:
        raise ValueError(
            f"{path!r}: its state is damaged, or only a part: it lacks tensor {error}. "
            "open() gives those that it has"
        ) from None
    except (RecursionError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
    return result
