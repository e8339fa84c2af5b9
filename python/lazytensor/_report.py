# SPDX-License-Identifier: MIT
"""What load_into() did not load."""

from __future__ import annotations

# Of each kind in a message. The report has them all.
NAMES_SHOWN = 8


def listing(names: list[str]) -> str:
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return ", ".join(names[:NAMES_SHOWN]) + more


class LoadReport:
    """The names that load_into() left alone."""

    __module__ = "lazytensor"

    def __init__(self) -> None:
        self.missing: list[str] = []
        """Destinations that the file has nothing for, and what is left on the meta device."""
        self.unexpected: list[str] = []
        """Tensors in the file that have no destination."""
        self.mismatched: dict[str, str] = {}
        """Destinations that cannot take the file's tensor, with the reason."""

    def __repr__(self) -> str:
        return f"LoadReport({', '.join(f'{key}={value}' for key, value in vars(self).items())})"

    def _summary(self) -> str:
        kinds = {
            "missing": [repr(name) for name in self.missing],
            "unexpected": [repr(name) for name in self.unexpected],
            "mismatched": [f"{name!r} ({why})" for name, why in self.mismatched.items()],
        }
        return "; ".join(f"{kind}: {listing(names)}" for kind, names in kinds.items() if names)
