# SPDX-License-Identifier: MIT
"""Numbers of bytes, which may be given as text."""

from __future__ import annotations

import operator

UNITS = {"": 1, "b": 1} | {
    f"{prefix}{suffix}": base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("b", 1000), ("ib", 1024))
}


def from_text(text: str) -> int:
    """0 if it is no size."""
    import re
    from fractions import Fraction

    found = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)\s*", text.lower())
    return int(Fraction(found[1]) * UNITS.get(found[2], 0)) if found else 0


def parse_size(size: int | str, what: str) -> int:
    """Bytes, from a positive number of them or from text such as "500MB" or "1.5 GiB"."""
    if isinstance(size, str):
        nbytes = from_text(size)
    else:
        nbytes = int(size) if isinstance(size, float) else operator.index(size)
    if nbytes <= 0:
        raise ValueError(
            f"{what} is a positive number of bytes, or text such as '500MB' or '2GiB', not {size!r}"
        )
    return nbytes


def size_or_default(size: int | str, what: str) -> int:
    """For an option whose 0 stands for its default."""
    return 0 if size == 0 else parse_size(size, what)


def parse_budget(budget: int | str) -> int:
    return parse_size(budget, "a budget")
