# SPDX-License-Identifier: MIT
"""Whether load_into() takes a scaled weight decoded or as it is stored."""

from __future__ import annotations

from contextlib import suppress

from ._file import File

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WIDE_FLOATS = ("float16", "float32", "float64", "F16", "F32", "F64")


def holds_real_values(tensor: Any) -> bool:
    return str(getattr(tensor, "dtype", "")).endswith(WIDE_FLOATS)


def is_codes(file: File, name: str) -> bool:
    with suppress(KeyError, OSError, TypeError, ValueError):
        return file._handle(name).needs_scales
    return False


def choose_forms(stored: File, destinations: dict[str, Any]) -> tuple[File, dict[str, File]]:
    """The form of the file to load from, and the names that come from its other form.

    A model that computes with codes has destinations for them, and gets the file as it is stored.
    Any other gets it decoded. Either way a float destination is given real values.
    """
    real = [name for name, tensor in destinations.items() if holds_real_values(tensor)]
    if not any(is_codes(stored, name) for name in destinations.keys() - real):
        decoded = stored._decoded()
        # A decompressed model can still have a place for its scales.
        return decoded, {n: stored for n in destinations if n in stored and n not in decoded}
    wanted = [name for name in real if name not in stored or is_codes(stored, name)]
    decoded = stored._decoded() if wanted else stored
    return stored, {name: decoded for name in wanted if name in decoded}
