# SPDX-License-Identifier: MIT
"""Names for annotations. Only type checkers import this: typing alone takes longer than we do."""

from collections.abc import Callable
from os import PathLike
from typing import Any, Literal, TypeAlias

Path: TypeAlias = str | bytes | PathLike[str] | PathLike[bytes]
# The dtype, shape and offset of a file that has no header.
RawLayout: TypeAlias = tuple[str | None, tuple[int, ...], int]
Framework: TypeAlias = Literal["numpy", "torch", "jax"] | None
Progress: TypeAlias = bool | Callable[[int, int], object] | None
# What the extension calls to make a framework's object, and for numpy, the dtypes by name.
Converter: TypeAlias = tuple[Callable[..., Any] | None, dict[Any, Any] | None] | None
