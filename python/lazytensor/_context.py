# SPDX-License-Identifier: MIT
"""Threads and limits for the calls within a with block."""

from __future__ import annotations

import contextlib
import os
from contextvars import ContextVar

from . import _native
from ._sizes import parse_size, size_or_default

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, Literal, Self

# As enum lt_engine numbers them.
ENGINES = ("auto", "uring", "threads")

# For each block that this thread or task is in, innermost last, the token that ends it.
TOKENS: ContextVar[tuple[Any, ...]] = ContextVar("lazytensor.tokens", default=())


def current() -> object:
    """The extension's handle on the context that the caller has entered, or None."""
    return _native.current_context.get(None)


@contextlib.contextmanager
def using(handle: object) -> Iterator[None]:
    """For the later work of an object that was made while current() was that handle."""
    token = _native.current_context.set(handle or current())
    try:
        yield
    finally:
        _native.current_context.reset(token)


class Context:
    """Threads, staging memory and open files of their own, for the calls in a with block.

    The block applies to the thread or the asyncio task that enters it, and any number can be in
    one context at once. Files, datasets and appenders that were made in it go on using it. Its
    threads end when the last of those has gone. An option of 0 has its default;
    lt_context_new(3) explains them. disk_cache is a folder that keeps up to disk_cache_bytes,
    such as "50GB", of what is read from URLs.

    The options for S3 override the AWS_* variables. s3_credentials is a boto3 session, or a
    function that returns (key, secret), and after those maybe a session token and a time of
    expiry. It is called on another thread, and again as keys expire or are refused.
    """

    __module__ = "lazytensor"

    def __init__(
        self,
        *,
        threads: int = 0,
        staging_bytes: int | str = 0,
        chunk_bytes: int | str = 0,
        io_depth: int = 0,
        max_open_files: int = 0,
        engine: Literal["auto", "uring", "threads"] = "auto",
        disk_cache: str | os.PathLike[str] | None = None,
        disk_cache_bytes: int | str = 0,
        s3_credentials: Any = None,
        s3_endpoint: str | None = None,
        s3_region: str | None = None,
        s3_profile: str | None = None,
    ) -> None:
        if engine not in ENGINES:
            raise ValueError(f"engine is one of {ENGINES}, not {engine!r}")
        staging_bytes = size_or_default(staging_bytes, "staging_bytes")
        chunk_bytes = size_or_default(chunk_bytes, "chunk_bytes")
        limits = threads, staging_bytes, chunk_bytes, io_depth, max_open_files
        size = parse_size(disk_cache_bytes, "disk_cache_bytes") if disk_cache_bytes else 0
        cache = os.fsencode(disk_cache or ""), size
        s3: tuple[Any, Any, Any] = s3_region, s3_profile, None
        if s3_credentials is not None:
            from ._credentials import options

            s3 = options(s3_credentials, s3_region, s3_profile)
        self._handle = _native.context(*limits, ENGINES.index(engine), *cache, s3_endpoint, *s3)

    def __enter__(self) -> Self:
        TOKENS.set((*TOKENS.get(), _native.current_context.set(self._handle)))
        return self

    def __exit__(self, *_: object) -> None:
        *outer, token = TOKENS.get()
        TOKENS.set(tuple(outer))
        _native.current_context.reset(token)
