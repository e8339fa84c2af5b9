# SPDX-License-Identifier: MIT
"""Finding a model's weights: the files that transformers chooses, or else those that it cannot."""

from __future__ import annotations

import functools
import os

import torch

from .. import _frameworks
from .._file import File

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .._tensor import Tensor
    from ._early import EarlyLoad

# What is fetched from a Hub repository that has no weights which transformers reads.
OTHER_WEIGHTS = ("*.ltz", "*.zst", "*.npz", "*.ltsum", "*.index.json")
HUB_OPTIONS = ("revision", "cache_dir", "token", "local_files_only", "force_download")


class Checkpoint(list[str]):
    """To transformers, its list of files. It may add others to that."""

    def __init__(self, paths: list[str], file: File, has_index: bool = False) -> None:
        super().__init__(paths)
        self.file, self.opened, self.has_index = file, len(paths), has_index
        self.tensors: dict[str, Tensor] = {}
        self.early: EarlyLoad | None = None

    def look_up(self, *, decode: bool) -> None:
        for file in (self.file, *(File(path, self.file._verify) for path in self[self.opened :])):
            self.tensors.update(self.entries(file._decoded() if decode else file))

    @functools.cached_property
    def shards(self) -> list[File]:
        return [File(path, self.file._verify) for path in self[: self.opened]]

    def entries(self, file: File) -> Iterator[tuple[str, Tensor]]:
        """transformers takes what the shards have, whatever their index says is in them."""
        for name in file:
            try:
                yield name, file[name]
            except ValueError:
                if file is not self.file or file._has_codes or not self.has_index:
                    raise
                yield from ((name, shard[name]) for shard in self.shards if name in shard)

    def first_float(self) -> dict[str, torch.Tensor]:
        """A state dict from which transformers infers the dtype that it would from the files."""
        handles = {name: tensor._handle for name, tensor in self.entries(self.file)}
        names = list(handles)
        if names and self.file.format == "safetensors":
            first = handles[names[0]].origin
            names.sort(key=lambda name: (handles[name].origin != first, name))
        for name in names:
            if (dtype := handles[name].dtype) in ("F16", "BF16", "F32", "F64"):
                return {name: torch.empty(0, dtype=getattr(torch, _frameworks.THEIR_NAMES[dtype]))}
        return {}


def index_of(paths: list[str], index: dict[str, Any], options: dict[str, Any]) -> str:
    """transformers gives the shards of an index, and not its name."""
    name, variant = options.get("transformers_explicit_filename"), options.get("variant")
    if not name:
        whole = "pytorch_model.bin" if paths[0].endswith(".bin") else "model.safetensors"
        name = f"{whole}.index.{variant}.json" if variant else f"{whole}.index.json"
    folder = paths[0].removesuffix(min(index["weight_map"].values()))
    return os.path.join(os.path.dirname(folder), os.path.basename(name))


def folder_of(options: dict[str, Any]) -> str:
    name, download = str(options["pretrained_model_name_or_path"]), options["download_kwargs"]
    subfolder = download.get("subfolder", "")
    if not os.path.isdir(name):
        from huggingface_hub import snapshot_download

        patterns = [os.path.join(subfolder, pattern) for pattern in OTHER_WEIGHTS]
        chosen = {key: download[key] for key in HUB_OPTIONS if key in download}
        name = snapshot_download(name, allow_patterns=patterns, **chosen)
    return os.path.join(name, subfolder)


def find(
    resolve: Callable[..., Any], options: dict[str, Any], named: str | File | None, verify: bool
) -> tuple[Checkpoint, Any]:
    """With the metadata of its index. resolve is transformers' own search, and options its own."""
    if isinstance(named, File):
        return Checkpoint([named._path], named), None
    if named:
        return Checkpoint([named], File(named, verify)), None
    try:
        paths, index = resolve(**options)
    except OSError as not_found:
        if options.get("variant") or options.get("use_safetensors") is not None:
            raise
        try:
            folder = folder_of(options)
        except OSError:
            raise not_found from None
        try:
            return Checkpoint([folder], File(folder, verify)), None
        except ValueError as error:
            raise OSError(f"{not_found} {error}") from None
    file = File(index_of(paths, index, options) if index else paths[0], verify)
    return Checkpoint(paths, file, bool(index)), index
