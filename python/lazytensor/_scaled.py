# SPDX-License-Identifier: MIT
"""Whether load_into() takes a scaled weight decoded or as it is stored."""

from __future__ import annotations

from contextlib import suppress

from ._file import File
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

WIDE_FLOATS = ("float16", "float32", "float64", "F16", "F32", "F64")


def holds_real_values(tensor: Any) -> bool:
    return str(getattr(tensor, "dtype", "")).endswith(WIDE_FLOATS)


def is_codes(file: File, name: str) -> bool:
    with suppress(KeyError, OSError, TypeError, ValueError):
        return file._handle(name).needs_scales
    return False


def floats_without_scales(of_modules: dict[str, Any]) -> set[str]:
    """Floats whose module has no place for a scale. Even in 8 bits, it takes them as values."""
    places = {name: name.rpartition(".") for name in of_modules}
    scaled = {module for module, _, own in places.values() if "scal" in own}
    return {
        name
        for name, tensor in of_modules.items()
        if tensor.is_floating_point() and places[name][0] not in scaled
    }


def decode_for(given: dict[str, Any], destinations: Mapping[str, Any]) -> dict[str, Any]:
    """A dict of lazy tensors, with the real values of the codes that are bound for a float."""
    import copy

    result = copy.copy(given)
    for name, tensor in destinations.items():
        if isinstance(given.get(name), Tensor) and holds_real_values(tensor):
            result[name] = given[name]._decoded()
    return result


def choose_forms(
    stored: File, tensors: Mapping[str, Any], of_modules: dict[str, Any]
) -> tuple[File, dict[str, File]]:
    """The form of the file to load from, and the names that come from its other form.

    A model that computes with codes has destinations for them, and gets the file as it is stored.
    Any other gets it decoded. Either way a float destination is given real values.
    """
    destinations, unscaled = {**tensors, **of_modules}, floats_without_scales(of_modules)
    real = [name for name, it in destinations.items() if holds_real_values(it) or name in unscaled]
    if not any(is_codes(stored, name) for name in destinations.keys() - real):
        decoded = stored._decoded()
        # A decompressed model can still have a place for its scales.
        return decoded, {n: stored for n in destinations if n in stored and n not in decoded}
    wanted = [name for name in real if name not in stored or is_codes(stored, name)]
    decoded = stored._decoded() if wanted else stored
    return stored, {name: decoded for name in wanted if name in decoded}
