# SPDX-License-Identifier: MIT
"""transformers reads a model's configuration itself, and only from a local folder."""

from __future__ import annotations

import contextlib
import os
import tempfile

from .._file import File, open_raw, shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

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


@contextlib.contextmanager
def local_config(url: str, verify: bool, has_config: bool) -> Iterator[tuple[str, File]]:
    """A temporary folder with the model's configuration, and its weights."""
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
                if name == CONFIG and not has_config:
                    raise
        yield local, file
