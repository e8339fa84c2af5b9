# SPDX-License-Identifier: MIT
"""Weights that were to be streamed, but that the model's initialiser writes to after the load."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .._borrow import has_storage, tensors_in
from .._budget_tensor import view_of
from .._meta import storage_key, swap
from ._traced import Traced, read


class Written(TorchDispatchMode):  # type: ignore[misc]
    """Such a weight is loaded at the first write, and is taken from those that are streamed."""

    def __init__(self, streamed: dict[torch.Tensor, Traced]) -> None:
        super().__init__()
        self.streamed = streamed
        self.parameters = {storage_key(parameter): parameter for parameter in streamed}
        self.values: dict[int, torch.Tensor] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """The default imports PyTorch's compiler."""
        return False

    def is_streamed(self, tensor: torch.Tensor) -> bool:
        return tensor.is_meta and has_storage(tensor) and storage_key(tensor) in self.parameters

    def real(self, view: torch.Tensor) -> torch.Tensor:
        if not self.is_streamed(view):
            return view
        if (key := storage_key(view)) not in self.values:
            parameter = self.parameters[key]
            (stored,) = read([self.streamed[parameter]])
            self.values[key] = torch.empty_like(parameter, device=stored.device).copy_(stored)
        return view_of(self.values[key], view)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if not (func._schema.is_mutable and any(map(self.is_streamed, tensors_in(args[:1])))):
            return func(*args, **kwargs)
        func(*torch.utils._pytree.tree_map_only(torch.Tensor, self.real, args), **kwargs)
        return args[0] if func._schema.returns else None

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        for key, values in self.values.items():
            del self.streamed[parameter := self.parameters[key]]
            swap(parameter, values.detach().requires_grad_(parameter.requires_grad))
