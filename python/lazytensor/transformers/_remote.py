# SPDX-License-Identifier: MIT
"""transformers reads a model's configuration itself, and only from a local folder."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile

from .. import _native
from .._file import File, open_raw, shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

CONFIG = "config.json"
OPTIONAL = ("generation_config.json",)
CONFIG_MAX = 1 << 28


def inside(folder: str, name: str) -> str:
    """The URL of a name in a folder, with any query of the folder's."""
    is_web = folder.lower().startswith(("http://", "https://"))
    path, mark, query = folder.partition("?") if is_web else (folder, "", "")
    return f"{path.removesuffix('/')}/{name}{mark}{query}"


def folder_of(url: str, file: File) -> str:
    """That of the file or the index which the URL has led to, with the URL's password and query."""
    first = file._file.first_part
    if first.startswith(f"{shown(url).removesuffix('/')}/"):
        return url
    path, mark, query = url.partition("?") if shown(url) != url else (url, "", "")
    return f"{path.rpartition('/')[0]}{mark}{query}"


def download(url: str, to: str) -> None:
    content = open_raw(url, "U8", verify=False)
    if content.shape[0] > CONFIG_MAX:
        raise ValueError(f"{shown(url)}: it has over {CONFIG_MAX >> 20} MiB")
    with open(to, "wb") as out:
        out.write(content.load("numpy").tobytes())


def download_code(folder: str, local: str) -> None:
    """The modules that the configuration names, and those that they import from their folder."""
    from transformers.dynamic_module_utils import get_relative_imports

    with open(os.path.join(local, CONFIG), "rb") as config:
        classes = json.load(config).get("auto_map", {}).values()
    modules = [it.rpartition(".")[0] for it in classes if isinstance(it, str)]
    for module in modules:
        path = os.path.join(local, f"{module}.py")
        # Another repository's module has "--" in its name, and transformers fetches that itself.
        if module.isidentifier() and not os.path.exists(path):
            download(inside(folder, f"{module}.py"), path)
            modules += get_relative_imports(path)


@contextlib.contextmanager
def local_config(url: str, verify: bool, options: dict[str, Any]) -> Iterator[tuple[str, File]]:
    """A temporary folder with the model's configuration, and its weights."""
    url = os.fsdecode(*_native.pin_paths((os.fsencode(url),), 0))
    file = File(url, verify)
    if file.format == "gguf":
        raise ValueError(
            f"{file._path}: transformers reads a GGUF file itself, so download it first"
        )
    folder = folder_of(url, file)
    with tempfile.TemporaryDirectory(prefix="lazytensor-") as local:
        for name in (CONFIG, *OPTIONAL):
            try:
                download(inside(folder, name), os.path.join(local, name))
            except (FileNotFoundError, PermissionError):
                if name == CONFIG and options.get("config") is None:
                    raise
        if options.get("trust_remote_code") and os.path.exists(os.path.join(local, CONFIG)):
            download_code(folder, local)
        yield local, file
