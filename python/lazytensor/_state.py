# SPDX-License-Identifier: MIT
"""Nested states and tied tensors, as JSON in a file's metadata. docs/python.md has the format."""

from __future__ import annotations

import sys
from collections.abc import Mapping

from ._borrow import is_tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from . import _native

KEY = "lazytensor.state"
VERSION = 1
# Deeper than any real state, and well within what json and this module can recurse.
MAX_DEPTH = 100


class State:
    def __init__(self, ties: dict[str, str], root: Any = None) -> None:
        self.ties = ties  # a name that is not stored, to the one that is
        self.root = root  # None for a flat dict of tensors

    def text(self) -> str:
        import json

        fields = {"version": VERSION, "ties": self.ties, "root": self.root}
        return json.dumps(fields, separators=(",", ":"), allow_nan=False)


def read(file: _native.File, path: str) -> State:
    text = file.value(KEY)
    if text is None:
        return State({})
    import json

    try:
        fields = json.loads(text)
        if (version := fields["version"]) == VERSION:
            # A shard that is opened alone has the ties of the others too.
            ties = {
                new: old for new, old in fields["ties"].items() if old in file and new not in file
            }
            return State(ties, fields["root"])
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
    raise ValueError(f"{path!r}: its state is of version {version!r}; only {VERSION} is known")


def damaged(path: str, error: Exception) -> ValueError:
    return ValueError(f"{path!r}: its metadata {KEY!r} is damaged: {error!r}")


def is_flat(state: Mapping[Any, Any]) -> bool:
    return all(isinstance(key, str) and is_tensor(value) for key, value in state.items())


def children(value: Any) -> Iterator[tuple[Any, Any]]:
    return iter(value.items()) if isinstance(value, Mapping) else enumerate(value)


def leaves(value: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any]]:
    if is_tensor(value):
        yield label(path), value
    elif isinstance(value, Mapping | list | tuple):
        if len(path) >= MAX_DEPTH:
            raise ValueError(f"the state contains itself, or is over {MAX_DEPTH} levels deep")
        for key, child in children(value):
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


def encode(value: Any, names: Iterator[str], path: tuple[Any, ...] = ()) -> Any:
    """The tensors take their names in the order of flatten()."""
    if is_tensor(value):
        return {"tensor": next(names)}
    if isinstance(value, Mapping):
        return {
            "dict": [
                [encode_plain(key, path), encode(child, names, (*path, key))]
                for key, child in value.items()
            ]
        }
    if isinstance(value, list | tuple):
        items = [encode(child, names, (*path, key)) for key, child in enumerate(value)]
        return items if isinstance(value, list) else {"tuple": items}
    return encode_plain(value, path)


def encode_plain(value: Any, path: tuple[Any, ...]) -> Any:
    """What can be a key, and sets of that."""
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind not in "mM":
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


def decode(node: Any, tensor: Callable[[str], Any]) -> Any:
    match node:
        case list():
            return [decode(item, tensor) for item in node]
        case {"tensor": str(name)}:
            return tensor(name)
        case {"dict": list(pairs)}:
            return {decode(key, tensor): decode(value, tensor) for key, value in pairs}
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
    """What was saved, from the tensors that were stored."""
    for alias, name in state.ties.items():
        tensors[alias] = tensors[name]
    if state.root is None:
        return tensors
    unplaced = dict(tensors)
    try:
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
