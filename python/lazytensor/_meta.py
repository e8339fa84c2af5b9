# SPDX-License-Identifier: MIT
"""Giving memory to the tensors of a module that was built on the meta device. Imports torch."""

from __future__ import annotations

from typing import Any

import torch

from . import _frameworks
from ._borrow import has_storage
from ._sharded import is_dtensor


def storage_key(tensor: torch.Tensor) -> int:
    """Equal for views of one storage. On the meta device no address tells."""
    return int(tensor.untyped_storage()._cdata)


def view_key(tensor: torch.Tensor) -> object:
    return tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype


def swap(a: torch.Tensor, b: torch.Tensor) -> None:
    """torch.utils.swap_tensors() refuses an RNN's weights, which have weak references."""
    torch._C._swap_tensor_impl(a, b)
    if is_dtensor(a):
        a._local_tensor, b._local_tensor = b._local_tensor, a._local_tensor


class MetaTensors:
    """Each stays the object that it is, so ties hold, and so does an optimiser that has it."""

    def __init__(self, device: Any) -> None:
        self.device = device
        self.views: dict[int, dict[object, list[torch.Tensor]]] = {}
        self.memory: dict[int, torch.UntypedStorage] = {}
        self.allocated: set[int] = set()  # the keys of that memory
        self.swapped: list[tuple[torch.Tensor, torch.Tensor]] = []

    def add(self, tensor: torch.Tensor) -> None:
        if has_storage(tensor) and tensor.is_leaf:
            views = self.views.setdefault(storage_key(tensor), {})
            views.setdefault(view_key(tensor), []).append(tensor)

    def allocate(self, dest: torch.Tensor) -> None:
        """For a tensor that is about to be written, and for those that this gives values to."""
        key, nbytes = storage_key(dest), dest.untyped_storage().nbytes()
        views = self.views.get(key)
        if not views:
            return
        tensors = views.get(view_key(dest))
        if not tensors or dest.nbytes == nbytes:
            tensors = [tensor for tied in views.values() for tensor in tied]
        name = _frameworks.device_name(self.device, "torch")
        pinned = name.startswith("pinned")
        device = "cpu" if pinned else name
        with torch.inference_mode(False), torch.no_grad():
            if key not in self.memory:
                memory = torch.empty(nbytes, dtype=torch.uint8, device=device, pin_memory=pinned)
                self.memory[key] = memory.untyped_storage()
                self.allocated.add(storage_key(memory))
            for old in (*tensors, dest):
                if not old.is_meta:
                    continue
                new = torch.empty(0, dtype=old.dtype, device=device)
                new.set_(self.memory[key], old.storage_offset(), old.shape, old.stride())
                torch._C._set_conj(new, old.is_conj())
                torch._C._set_neg(new, old.is_neg())
                swap(old, new.requires_grad_(old.requires_grad))
                self.swapped.append((old, new))

    def allocate_shard(self, dest: torch.Tensor) -> None:
        """A DTensor's memory is on its mesh's kind of device."""
        with torch.inference_mode(False), torch.no_grad():
            new = torch.empty_like(dest, device=dest.device_mesh.device_type)
        swap(dest, new.requires_grad_(dest.requires_grad))
        self.swapped.append((dest, new))

    def undo(self, kept: int = 0) -> None:
        """After a failure, meta tensors must not be left as memory that nothing has written."""
        while len(self.swapped) > kept:
            swap(*self.swapped.pop())
