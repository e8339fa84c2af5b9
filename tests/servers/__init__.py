"""Servers for the tests and the benchmark. Each listens on loopback, and ends with its parent."""

from .environment import CONDA, RECENT_LIBCURL, isolated
from .fronts import FileServer, Proxy
from .hub import Hub
from .rclone import rclone_mount
from .rules import Reply, Request
from .stores import Garage, MinIO, NotInstalled, Store

__all__ = [
    "CONDA",
    "RECENT_LIBCURL",
    "FileServer",
    "Garage",
    "Hub",
    "MinIO",
    "NotInstalled",
    "Proxy",
    "Reply",
    "Request",
    "Store",
    "isolated",
    "rclone_mount",
]
