"""An environment in which no client has credentials, or a default that leads off this host."""

import functools
import os
import re
import socket
from pathlib import Path

CONDA = Path(__file__).resolve().parents[2] / ".venv" / "conda"
RECENT_LIBCURL = CONDA / "lib" / "libcurl.so.4"
CLEARED = re.compile(
    r"(AWS|BOTO|HF|HUGGING_?FACE|MINIO|GARAGE|RUNAI|XDG)_.*|.*_PROXY|.*_CA_BUNDLE|SSL_CERT_.*|NETRC"
    r"|LAZYTENSOR_CACHE.*",
    re.IGNORECASE,
)


@functools.cache
def refusing_socket() -> socket.socket:
    """Bound but not listening, so that its port refuses connections and nobody else takes it."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


def isolated(home: Path) -> dict[str, str]:
    """This process's variables, with `home` for a home and endpoints that refuse connections."""
    nowhere = f"http://127.0.0.1:{refusing_socket().getsockname()[1]}"
    return {
        **{name: value for name, value in os.environ.items() if not CLEARED.fullmatch(name)},
        "HOME": str(home),
        "BOTO_CONFIG": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": nowhere,
        "HF_ENDPOINT": nowhere,
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
