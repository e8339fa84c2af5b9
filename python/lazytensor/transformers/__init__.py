# SPDX-License-Identifier: MIT
"""transformers' from_pretrained(), with the weights read by this library."""

from __future__ import annotations

import contextlib
import glob
import os

from .._file import File, is_relative, shown
from ._hooks import Call
from ._remote import inside, local_config

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .._types import Path
    from ._trainer import Trainer

__all__ = ["Trainer", "from_pretrained"]


def named_file(path: str, subfolder: str) -> str | None:
    """The file that a path stands for, unless transformers is to choose one."""
    if os.path.isfile(path):
        return path
    folder = os.path.join(path, subfolder)
    endings = {os.path.splitext(name)[1] for name in glob.glob("*", root_dir=folder)}
    if ".gguf" not in endings or endings & {".safetensors", ".bin"}:
        return None
    file = File(folder)
    origin = file.format == "gguf" and file and file._handle(next(iter(file))).origin
    return origin[0] if origin else None


@contextlib.contextmanager
def located(path: str, verify: bool, options: Any) -> Iterator[tuple[str, str | File | None]]:
    """What to give transformers, and the weights unless it is to find them. Changes options."""
    subfolder = options.get("subfolder", "")
    if not is_relative(path) and not path.startswith("/"):
        for option in ("gguf_file", "variant", "revision"):
            if options.get(option):
                raise ValueError(f"{shown(path)}: a URL takes no {option}; let it name the file")
        url, options["subfolder"] = inside(path, subfolder) if subfolder else path, ""
        with local_config(url, verify, options) as found:
            yield found
        return
    named = None if options.get("gguf_file") else named_file(path, subfolder)
    if named:
        path, options["subfolder"] = os.path.dirname(named) or ".", ""
        if named.endswith(".gguf"):
            options["gguf_file"] = os.path.basename(named)
    yield path, named


def from_pretrained(
    cls: Any,
    path: Path | None,
    *model_args: Any,
    budget: int | str | None = None,
    verify: bool = True,
    **kwargs: Any,
) -> Any:
    """What cls.from_pretrained(path, ...) gives, for a model class or an Auto class.

    path is a Hub name, or the path or URL of a folder or of a file of weights beside its
    config.json. With a budget, in bytes or as text such as "500MB", the weights take turns in that
    much memory. verify=False ignores checksums. The other arguments are transformers' own.
    """
    if path is None:
        if budget is not None:
            raise ValueError("a budget needs a path, from which the weights are read")
        return cls.from_pretrained(None, *model_args, **kwargs)
    path = os.fsdecode(path)
    with located(path, verify, kwargs) as (folder, named), Call(named, budget, verify, kwargs):
        result = cls.from_pretrained(folder, *model_args, **kwargs)
    model = result[0] if isinstance(result, tuple) else result
    if isinstance(named, File):
        model.name_or_path = model.config.name_or_path = shown(path)
    if budget is not None and not hasattr(model, "weight_budget"):
        raise ValueError(
            f"{type(model).__name__} loads its weights itself, so it can have no budget"
        )
    return result


def __getattr__(name: str) -> Any:
    """transformers' Trainer is slow to import, and needs Accelerate."""
    if name != "Trainer":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._trainer import Trainer

    return Trainer
