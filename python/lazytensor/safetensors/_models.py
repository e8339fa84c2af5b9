# SPDX-License-Identifier: MIT
"""Saving and loading modules whose tensors share memory, which the format cannot express."""

from __future__ import annotations

from .._borrow import has_storage, is_torch
from .._load_into import load_into
from .._tensor import Tensor
from ._original import error

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Mapping
    from typing import Any

    from ._read import OpenFile

HEADING = "Error(s) in loading state_dict"


def span(tensor: Any) -> tuple[int, int, bool]:
    """Its first byte in its storage, the one after its last, and whether it has all in between."""
    reach, whole = 1, True
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        whole &= size == 1 or step == reach
        reach += (size - 1) * step
    start = tensor.storage_offset()
    return start * tensor.itemsize, (start + reach) * tensor.itemsize, whole


def duplicates(state: Mapping[str, Any], preferred: Container[str] = ()) -> dict[str, str]:
    """For each tensor whose bytes all belong to another, that one's name.

    Of several that have the same bytes, the first preferred name stays, or else the first name.
    """
    storages: dict[object, list[str]] = {}
    for name, tensor in state.items():
        if is_torch(tensor) and has_storage(tensor) and tensor.numel() and not tensor.is_meta:
            key = tensor.device, tensor.untyped_storage().data_ptr()
            storages.setdefault(key, []).append(name)
    found = {}
    for names in storages.values():
        views = []
        for name in names if len(names) > 1 else ():
            start, end, whole = span(state[name])
            views.append((start, -end, not whole, name not in preferred, name))
        kept, kept_end = "", 0
        for _, negated_end, has_gaps, _, name in sorted(views):
            if -negated_end <= kept_end:
                found[name] = kept
            elif not has_gaps:
                kept, kept_end = name, -negated_end
    return found


def without_duplicates(state: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    left_out = duplicates(state)
    return {name: tensor for name, tensor in state.items() if name not in left_out}, left_out


def quoted(kind: str, names: Any) -> list[str]:
    listed = ", ".join(f'"{name}"' for name in sorted(names))
    return [f"{kind} key(s) in state_dict: {listed}"] if names else []


def fill(model: Any, file: OpenFile, strict: bool) -> tuple[set[str], list[str]]:
    stored = {name: Tensor(file._lookup(name)) for name in file.offset_keys()}
    device = file._target.device
    try:
        report = load_into(
            stored,
            model,
            strict=False,
            device="cpu" if device is None else device,
            keep_cached=True,
        )
    except (OSError, ValueError) as cause:
        raise (RuntimeError(str(cause)) if HEADING in str(cause) else error(cause)) from cause

    state = model.state_dict()
    shared = duplicates(state, stored)
    missing = {name for name in report.missing if name not in shared}
    # Memory that the file has twice counts as unexpected, whether or not the values agree.
    unexpected = report.unexpected + sorted(name for name in shared if name in stored)
    sharing = {*shared, *shared.values()}
    faults = [
        f"size mismatch for {name}: {why}"
        for name, why in report.mismatched.items()
        if not (name in sharing and name in stored and stored[name].shape == state[name].shape)
    ]
    if strict:
        faults += quoted("Missing", missing) + quoted("Unexpected", unexpected)
    if faults:
        raise RuntimeError("\n    ".join([f"{HEADING} for {type(model).__name__}:", *faults]))
    return missing, unexpected
