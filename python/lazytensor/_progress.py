# SPDX-License-Identifier: MIT
"""The line that progress=True shows."""

from __future__ import annotations

import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ._types import Progress

# How often it is redrawn on a terminal, and how often a log gets a new line.
TERMINAL_SECONDS, LOG_SECONDS = 0.2, 5.0


class ProgressMeter:
    """Shows progress on stderr while it is entered, and gives what the extension is to call."""

    def __init__(self, progress: Progress, verb: str) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress is a bool or a function, not {type(progress).__name__}")
        self.progress, self.verb = progress, verb
        self.line_open = self.ended = False
        self.start = self.shown = time.monotonic()

    def __enter__(self) -> Callable[[int, int], object] | None:
        return self.show if self.progress is True else self.progress or None

    def __exit__(self, *_: object) -> None:
        if self.line_open:
            print(file=sys.stderr)

    def show(self, done: int, total: int) -> None:
        now, terminal = time.monotonic(), sys.stderr.isatty()
        early = now - self.shown < (TERMINAL_SECONDS if terminal else LOG_SECONDS)
        if self.ended or (early and done < total):
            return
        rate = done / max(now - self.start, 1e-6)
        line = (
            f"{self.verb}: {done / 2**20:,.0f} of {total / 2**20:,.0f} MiB, {rate / 1e9:.2f} GB/s"
        )
        print(f"\r{line}\033[K" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True)
        self.shown, self.line_open, self.ended = now, terminal, done == total
