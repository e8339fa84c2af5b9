# SPDX-License-Identifier: MIT
"""A field's options for documents, and the keys that they give a batch."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    # A key of a batch, the field that it comes from, and which part of that it is.
    Entry = tuple[str, str, int]

# The parts, as the extension numbers them. One with EXTRA has an enum lt_extra in its low byte.
VALUES, LENGTHS, INDICES, SOURCES, ORIGINS = range(5)
EXTRA, MAX_SEQLEN, ONE_ROW = 1 << 8, 1 << 9, 1 << 10
SHAPES, FIRST_ROW = 1 << 11, 1 << 12

EXTRAS = {"positions": 1, "labels": 2, "mask": 4, "cu_seqlens": 8}
TRANSFORMERS_KEYS = {
    "positions": ["position_ids"],
    "labels": ["labels"],
    "mask": ["attention_mask"],
    "cu_seqlens": ["cu_seq_lens_q", "cu_seq_lens_k"],
    "max_length": ["max_length_q", "max_length_k"],
}


class Documents:
    """options has the arguments of Field that are about documents."""

    def __init__(self, **options: Any) -> None:
        if options["keys"] not in (None, "transformers"):
            raise ValueError(f"keys is None or 'transformers', not {options['keys']!r}")
        for name in EXTRAS:
            if options[name] not in (False, True):
                raise TypeError(f"{name} is True or False, not {options[name]!r}")
        self.options = options
        self.extras = [name for name in EXTRAS if options[name]]

    def arguments(self) -> tuple[object, ...]:
        names = "end_token", "row_offset", "sliced", "pad_left", "whole", "jitter"
        return sum(EXTRAS[name] for name in self.extras), *(self.options[name] for name in names)

    def _keys(self, field: str, name: str) -> list[str]:
        return TRANSFORMERS_KEYS[name] if self.options["keys"] else [f"{field}_{name}"]

    def entries(self, field: str, ragged: bool, packed: bool) -> list[Entry]:
        """All of a field's. An extra that gets the field's own key stands in for its values."""
        row = ONE_ROW if packed and self.options["keys"] else 0
        parts = {field: VALUES | row}
        if ragged and not self.options["keys"]:
            parts[f"{field}_lengths"] = LENGTHS
        for name in self.extras:
            part = EXTRA | EXTRAS[name] | (0 if name == "cu_seqlens" else row)
            parts |= dict.fromkeys(self._keys(field, name), part)
        if "cu_seqlens" in self.extras:
            parts |= dict.fromkeys(self._keys(field, "max_length"), MAX_SEQLEN)
        return [(key, field, part) for key, part in parts.items()]

    def sample_entries(self, field: str, ragged: bool) -> list[Entry]:
        """Those that samples are cut from. A sample that is one document needs no extras."""
        if ragged:
            return [(field, field, VALUES), (f"{field}_lengths", field, LENGTHS)]
        of_batch = EXTRA | EXTRAS["cu_seqlens"], MAX_SEQLEN
        return [entry for entry in self.entries(field, False, False) if entry[2] not in of_batch]

    def for_samples(self) -> dict[str, Any]:
        """The options that make the same batches from samples that have been cut already."""
        return {name: self.options[name] for name in (*EXTRAS, "pad_left", "keys")}


def distinct(entries: Iterable[Entry]) -> tuple[Entry, ...]:
    found: dict[str, Entry] = {}
    for entry in entries:
        if (first := found.setdefault(entry[0], entry)) is not entry:
            key, field, part = entry if first[2] == VALUES else first
            what = {LENGTHS: "the lengths", SHAPES: "the shapes"}.get(part, "a part")
            raise ValueError(f"{key!r} is the name for {what} of {field!r}")
    return tuple(found.values())
