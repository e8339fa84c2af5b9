"""What passes between a test and the process of a proxy or a file server."""

import random
import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote


@dataclass
class Request:
    """The record of one request. The names of headers are in lower case."""

    method: str
    target: str
    headers: dict[str, str]
    connection: int
    time: float
    status: int = 0
    received: int = 0  # bytes of the request's body
    sent: int = 0  # bytes of the reply's body
    fault: str | None = None  # the action of the rule that took it

    @property
    def path(self) -> str:
        return unquote(self.target.partition("?")[0])

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]


@dataclass
class Reply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Rule:
    """An action, and the requests that it takes."""

    action: str
    argument: Any = None
    method: str = ".*"  # a regular expression for the whole method
    target: str = ""  # one to search for in the path and query, as sent
    header: str | None = None  # the name of one that must be there
    after: int = 0  # so many that match are let through first
    times: int | None = None
    share: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        self.random = random.Random(f"{self.action} {self.seed}")
        self.matched = self.taken = 0

    def takes(self, request: Request) -> bool:
        if not re.fullmatch(self.method, request.method):
            return False
        if not re.search(self.target, request.target):
            return False
        if self.header and self.header.lower() not in request.headers:
            return False
        self.matched += 1
        if self.matched <= self.after or self.taken == self.times:
            return False
        if self.random.random() >= self.share:
            return False
        self.taken += 1
        return True


@dataclass
class Settings:
    delay: float = 0  # seconds before each reply
    rate: float = 0  # bytes a second for each connection, each way; 0 for no limit
    link: float = 0  # bytes a second for all replies together; 0 for no limit
    ignore: tuple[str, ...] = ()  # headers of requests that are treated as absent
    omit: tuple[str, ...] = ()  # headers that are left out of replies
