# SPDX-License-Identifier: MIT
"""What is taken from the safetensors package, if that is installed: above all, its exception."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# install() leaves this module as it is, so the originals can always be found there.
EXTENSION = "safetensors._safetensors_rust"


class SafetensorError(Exception):
    """A file that is damaged or cannot be written, or a name or an argument that is wrong."""


def extension() -> Any:
    """None if safetensors is not installed."""
    import importlib

    try:
        return importlib.import_module(EXTENSION)
    except ImportError:
        return None


def error_class() -> type[Exception]:
    return getattr(extension(), "SafetensorError", SafetensorError)


def error(cause: object) -> Exception:
    """From a message, or from the exception that the rest of the package raises."""
    return error_class()(cause.args[0] if isinstance(cause, KeyError) else str(cause))
