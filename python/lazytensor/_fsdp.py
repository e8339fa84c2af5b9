# SPDX-License-Identifier: MIT
"""The hooks that fully_shard() gives a module's load_state_dict()."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


def is_fsdp_hook(hook: Any) -> bool:
    origin = getattr(getattr(hook, "hook", hook), "__module__", None)
    return isinstance(origin, str) and origin.startswith("torch.distributed.fsdp._fully_shard.")


@contextmanager
def without_fsdp_hooks(roots: Iterable[Any]) -> Iterator[None]:
    """Runs them before and after the whole load, where they would cut it into one for each layer.

    Those before put the shards back in place of gathered parameters, and those after pad them.
    """
    with ExitStack() as stack:
        in_use = "torch.distributed.fsdp" in sys.modules
        for module in (module for root in roots if in_use for module in root.modules()):
            before, after = module._load_state_dict_pre_hooks, module._load_state_dict_post_hooks
            for hooks in (before, after):
                for key, hook in list(hooks.items()):
                    if not is_fsdp_hook(hook):
                        continue
                    stack.callback(hooks.__setitem__, key, hooks.pop(key))
                    if hooks is before:
                        hook()
                    else:
                        stack.callback(hook)
        yield
