# SPDX-License-Identifier: MIT
"""Having other libraries use these calls where they ask for those of safetensors.

An installed safetensors stays in place, and only its calls that read and write are replaced. So its
version, its private names and its other frameworks are still there for those who use them.
"""

from __future__ import annotations

import sys

from ._original import EXTENSION, extension
from ._read import Target

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

FRAMEWORK_CALLS = "load", "load_file", "save", "save_file"
REPLACED = {
    "safetensors": ("safe_open", "_safe_open_handle", "deserialize", "serialize", "serialize_file"),
    "safetensors.numpy": FRAMEWORK_CALLS,
    "safetensors.torch": (*FRAMEWORK_CALLS, "load_model", "save_model"),
}


def counterpart(name: str) -> ModuleType:
    return sys.modules[f"lazytensor.{name}"]


def replace_calls(module: ModuleType) -> list[tuple[object, object]]:
    """Gives each original with its replacement."""
    pairs = []
    for name in REPLACED[module.__name__]:
        # Before it had TensorSpec, these two took other arguments.
        if name.startswith("serialize") and not hasattr(module, "TensorSpec"):
            continue
        original, ours = getattr(module, name, None), getattr(counterpart(module.__name__), name)
        if original is not None and original is not ours:
            setattr(module, name, ours)
            pairs.append((original, ours))
    return pairs


def rebind(pairs: list[tuple[object, object]]) -> None:
    """Follows up each "from safetensors import ..." that has run, under whatever name."""
    by_id = {id(original): ours for original, ours in pairs}
    for name, module in list(sys.modules.items()):
        if name == EXTENSION or not issubclass(type(module), type(sys)):
            continue
        # Any usual way to ask would make a lazy module import what it stands for.
        names = object.__getattribute__(module, "__dict__")
        for key, value in list(names.items()):
            if id(value) in by_id:
                names[key] = by_id[id(value)]


class Loader:
    """Runs a module of safetensors by its own loader, and then replaces its calls."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self.loader.exec_module(module)
        replace_calls(module)


class Finder:
    """For the modules that are imported later, as importing safetensors.torch takes seconds."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in REPLACED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)):
                spec.loader = Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


def install() -> None:
    """Have this process use lazytensor.safetensors wherever it uses safetensors.

    That holds for libraries that were imported earlier too. If safetensors is not installed, this
    package can then be imported under its name. From now on, backend="mmap" maps PyTorch's large
    tensors, as it does in safetensors. Calling it again does no harm.
    """
    Target.follows_backend = True
    if extension() is None:
        sys.modules.update({name: counterpart(name) for name in REPLACED})
        return
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)
    imported = [module for name in REPLACED if (module := sys.modules.get(name))]
    rebind([pair for module in imported for pair in replace_calls(module)])
