# SPDX-License-Identifier: MIT
"""A boto3 session or a function, as a context's source of keys for S3."""

from __future__ import annotations

import datetime
import functools
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# botocore keeps its keys' time to itself, and renews them at least 10 minutes before that.
SESSION_SECONDS = 600


def from_session(session: Any) -> tuple[Any, ...] | None:
    if (credentials := session.get_credentials()) is None:
        return None
    keys = credentials.get_frozen_credentials()
    return keys.access_key, keys.secret_key, keys.token, time.time() + SESSION_SECONDS


def call(function: Callable[[], Any]) -> tuple[str, str, str, int] | str:
    """What the extension takes: the keys, or why there are none. No message shows the result."""
    try:
        match function():
            case None:
                return "", "", "", 0
            case (str(key), str(secret), *rest) if len(rest) <= 2:
                token, expires = (*rest, None, None)[:2]
                if isinstance(expires, datetime.datetime):
                    expires = expires.timestamp()
                if isinstance(token, str | None) and isinstance(expires, int | float | None):
                    return key, secret, token or "", int(expires or 0)
        return "it must return (key, secret), and may add a token and then a time of expiry"
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def options(source: Any, region: str | None, profile: str | None) -> tuple[Any, Any, Any]:
    """The region, the profile and the function. A session has a say in the first two."""
    if hasattr(source, "get_credentials"):
        own = getattr(source, "profile_name", None)
        region = region or getattr(source, "region_name", None)
        profile = profile or (own if own in getattr(source, "available_profiles", ()) else None)
        source = functools.partial(from_session, source)
    elif not callable(source):
        raise TypeError(
            f"s3_credentials is a boto3 session or a function, not {type(source).__name__}"
        )
    return region, profile, functools.partial(call, source)
