# SPDX-License-Identifier: MIT
"""Storage for torch.distributed.checkpoint. Imports torch."""

from ._reader import Reader
from ._writer import Writer

__all__ = ["Reader", "Writer"]
