# SPDX-License-Identifier: MIT
"""Checking the casts that an optimiser or a module's own code makes in a load. Imports torch.

Such code calls to(), half(), copy_() or the like, and PyTorch would turn a value that does not fit
into infinity. All of those reach the dispatcher as a copy, and there the library makes
the cast in PyTorch's place. Only casts of loaded values, or into a module's tensors, are checked.
"""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from . import _frameworks, _native
from ._borrow import borrow, has_storage, tensors_in
from ._sharded import is_dtensor
from ._writes import Writes


class CheckedCasts(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    def __init__(self, writes: Writes) -> None:
        super().__init__()
        self.writes = writes
        # By storage, the name of the tensor that its values are, or were computed from.
        self.names: WeakKeyDictionary[torch.UntypedStorage, str] = WeakKeyDictionary()
        self.failure: Exception | None = None  # of a cast, or of a read for a placeholder

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """The default imports PyTorch's compiler, which takes longer than most loads."""
        return False

    def __exit__(self, *exception: object) -> None:
        """A module's load_state_dict() keeps only the text of an error, so it is raised again."""
        super().__exit__(*exception)
        if self.failure:
            raise self.failure from None

    def track(self, value: Any, name: str) -> None:
        parts = (it._local_tensor if is_dtensor(it) else it for it in tensors_in(value))
        for tensor in filter(has_storage, parts):
            self.names[tensor.untyped_storage()] = name

    def cast(self, tensor: torch.Tensor, dtype: torch.dtype, name: str) -> torch.Tensor:
        """A cast that the library does not make, as of a sparse tensor, is left to the caller."""
        if tensor.dtype == dtype or not (has_storage(tensor) and (tensor.is_cpu or tensor.is_cuda)):
            return tensor
        if tensor.is_complex() and dtype.is_complex:
            parts = torch.view_as_real(tensor.resolve_conj())
            return torch.view_as_complex(self.cast(parts, dtype.to_real(), name))
        ends = [str(_frameworks.dtype_name(end)) for end in (tensor.dtype, dtype.to_real())]
        if not (set(ends) <= _frameworks.THEIR_NAMES.keys() and _native.casts(*ends)):
            return tensor
        result = torch.empty_like(tensor, dtype=dtype.to_real())
        try:
            self.writes.copy([(name, borrow(tensor, name), borrow(result, name, write=True))])
        except ValueError as error:
            self.failure = error
            raise
        return result

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        # A subclass such as DTensor goes first, and its work on its parts comes back here.
        if any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types):
            return NotImplemented
        kwargs, aten = kwargs or {}, torch.ops.aten
        # Autograd turns these into copies, except in inference mode, where it does not run.
        if func.name().startswith(("aten::to.", "aten::type_as")):
            with self:
                return func.decompose(*args, **kwargs)
        if func is aten._foreach_copy_.default:
            for pair in zip(args[0], args[1], strict=True):
                self.__torch_dispatch__(aten.copy_.default, (), pair)
            return None
        inputs = filter(has_storage, tensors_in((args, kwargs)))
        name = next(filter(None, (self.names.get(it.untyped_storage()) for it in inputs)), None)
        if name and func is aten.copy_.default:
            args = args[0], self.cast(args[1], args[0].dtype, name), *args[2:]
        elif name and func is aten._to_copy.default and kwargs.get("dtype"):
            args = (self.cast(args[0], kwargs["dtype"], name),)
        result = func(*args, **kwargs)
        if name:
            self.track(result, name)
        return result
