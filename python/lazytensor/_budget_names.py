# SPDX-License-Identifier: MIT
"""Pairing a module's tensors with stored ones by name, for stream_into(). Imports torch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch

from . import _frameworks, _native
from ._borrow import borrow
from ._budget import Budget, attach, tensors_by_tie
from ._budget_plan import Part, Weight
from ._file import File
from ._load_into import load_into
from ._report import LoadReport
from ._scaled import choose_forms
from ._tensor import Tensor


def stored_names(module: torch.nn.Module) -> set[str]:
    """What a state dict of the module has, without the work that its hooks would do."""
    names = {name for name, _ in module.named_parameters(remove_duplicate=False)}
    for prefix, owner in module.named_modules(remove_duplicate=False):
        if type(owner).set_extra_state is not torch.nn.Module.set_extra_state:
            raise ValueError(
                f"{prefix or type(owner).__name__!r} has extra state, which only load_into() gives"
            )
        kept = owner._buffers.keys() - owner._non_persistent_buffers_set
        names.update(f"{prefix}.{name}" if prefix else name for name in kept)
    return names


def real_values(given: Mapping[str, Any], tensors: dict[str, torch.Tensor]) -> Mapping[str, Any]:
    """Weights with scales are decoded, unless the module has places for their codes."""
    if not (isinstance(given, File) and given._has_codes):
        return given
    file, elsewhere = choose_forms(given, {}, tensors)
    return {**file, **{name: other[name] for name, other in elsewhere.items()}}


def differ(a: _native.Tensor, b: _native.Tensor, tensor: torch.Tensor, verify: bool) -> bool:
    """As the values of tensor."""
    if a is b or a.shape != b.shape:
        return a is not b
    cast = None if a.dtype == b.dtype else _frameworks.dtype_name(tensor.dtype)
    return not _native.equal(a, b, cast, _frameworks.first_stream((a.device, b.device)), verify)


def stream_by_names(
    given: Mapping[str, Any],
    module: torch.nn.Module,
    budget: int,
    device: Any,
    strict: bool | None,
    **options: Any,
) -> Budget:
    ties, expected = tensors_by_tie(module), stored_names(module)
    tensors = {name: tensor for tied in ties for name, tensor in tied.items()}
    source, report = real_values(given, tensors), LoadReport()
    weights: dict[str, Weight] = {}
    present: dict[str, torch.Tensor] = {}  # those with memory, which are filled in place
    for tied in ties:
        names = [name for name in tied if name in source and name in expected]
        if not names:
            first, tensor = next(iter(tied.items()))
            if tensor.is_meta or (strict is not False and expected & tied.keys()):
                report.missing.append(first)
            continue
        name = names[0]
        stored, tensor = source[name], tied[name]
        stored = stored if isinstance(stored, Tensor) else Tensor(borrow(stored, name))
        for other in names[1:]:
            if differ(stored._handle, borrow(source[other], other), tensor, options["verify"]):
                report.mismatched[other] = f"tied to {name!r}, and their stored tensors differ"
        if stored.shape != tensor.shape:
            report.mismatched[name] = f"stored as {list(stored.shape)}, not {list(tensor.shape)}"
        elif tensor.is_meta:
            weights[name] = [Part(stored, (0,) * stored.ndim)]
        else:
            present[name] = tensor
    if strict:
        report.unexpected = [name for name in source if name not in expected]
    if summary := report._summary():
        if not expected.issuperset(report.missing):
            summary += ". Make the buffers that no state dict has on a real device"
        raise ValueError(f"{given._path!r}: {summary}" if isinstance(given, File) else summary)

    device = _frameworks.device_name(device, "torch")
    load_into(
        {name: source[name] for name in present},
        present,
        saturate=options["saturate"],
        verify=options["verify"],
    )
    with_memory = [tensor for tensor in tensors.values() if not tensor.is_meta]
    result = attach(module, weights, budget, device, **options)
    for tensor in with_memory:
        tensor.data = tensor.data.to(device)
    return result
