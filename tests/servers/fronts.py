"""A file server and a proxy, which record requests, and slow or fail them when told to."""

import contextlib
import dataclasses
import ipaddress
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from .rules import Reply, Request, Rule, Settings


def loopback(host: str | None) -> str:
    if not host or not ipaddress.ip_address(host).is_loopback:
        raise ValueError(f"{host} is not a loopback address")
    return host


def self_signed(folder: Path, host: str) -> tuple[Path, Path]:
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    command = ["openssl", "req", "-x509", "-nodes", "-days", "2"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-subj", "/CN=tests", "-addext", f"subjectAltName=IP:{host}"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key


class Front:
    """A server in a process of its own. `settings` are the fields of Settings.

    Each method that adds a rule takes the fields of Rule that choose requests, as `which`. Rules
    are tried in the order that they were added, until one fails the request or answers it.
    """

    def __init__(
        self, source: object, *, tls: bool = False, host: str = "127.0.0.1", **settings: Any
    ) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.certificate: Path | None
        self.certificate, key = self_signed(Path(self.scratch.name), host) if tls else (None, None)
        self.commands, their_commands = Pipe()
        self.calls, their_calls = Pipe()
        listener = socket.create_server((loopback(host), 0), backlog=1024)
        self.url = f"{'https' if tls else 'http'}://{host}:{listener.getsockname()[1]}"
        with listener, their_commands, their_calls:
            passed = [listener.fileno(), their_commands.fileno(), their_calls.fileno()]
            self.process = subprocess.Popen(
                [sys.executable, "-E", "-S", "-m", "servers.serve", *map(str, passed)],
                cwd=Path(__file__).parents[1],
                pass_fds=passed,
                start_new_session=True,
            )
        self.commands.send((source, self.certificate, key))
        self.lock = threading.Lock()
        self.functions: list[Callable[[Request], object]] = []
        self.failures: list[Exception] = []
        self.caller = threading.Thread(target=self.run_calls, daemon=True)
        self.caller.start()
        self.settings = Settings()
        self.set(**settings)

    def ask(self, name: str, *arguments: object) -> Any:
        with self.lock:
            self.commands.send((name, arguments))
            return self.commands.recv()

    def run_calls(self) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                number, request = self.calls.recv()
                result = None
                try:
                    result = self.functions[number](request)
                except Exception as failure:
                    self.failures.append(failure)
                self.calls.send(result if isinstance(result, Reply) else None)

    def set(self, **settings: Any) -> None:
        for name in settings.keys() & {"ignore", "omit"}:
            settings[name] = tuple(header.lower() for header in settings[name])
        self.settings = dataclasses.replace(self.settings, **settings)
        self.ask("configure", self.settings)

    def fail(
        self,
        status: int = 503,
        headers: dict[str, str] | None = None,
        body: bytes = b"",
        **which: Any,
    ) -> None:
        """Answers so, and does not pass the request on."""
        self.ask("add", Rule("reply", Reply(status, headers or {}, body), **which))

    def cut(self, at: float | None = 0.5, **which: Any) -> None:
        """Passes the request on, and closes the connection after this share of the reply's body.

        With None, or if the length of the body is 0 or unknown, it closes before the status line.
        """
        self.ask("add", Rule("cut", at, **which))

    def stall(self, at: float | None = 0.5, **which: Any) -> None:
        """As cut(), but it stays silent until the client closes the connection."""
        self.ask("add", Rule("stall", at, **which))

    def redirect(self, url: str, status: int = 302, **which: Any) -> None:
        """In `url`, {target} stands for the request's path and query."""
        self.ask("add", Rule("redirect", (url, status), **which))

    def add_headers(self, headers: dict[str, str], **which: Any) -> None:
        """Puts these in the reply, in place of any of the same names."""
        self.ask("add", Rule("headers", headers, **which))

    def call(self, function: Callable[[Request], object], **which: Any) -> None:
        """Holds the request while a thread of this process runs `function`, one call at a time.

        It can swap an object or kill the client. If it returns a Reply, that is the answer.
        """
        self.functions.append(function)
        self.ask("add", Rule("call", len(self.functions) - 1, **which))

    def spoil(self, share: float = 0.2, seed: int = 0, **which: Any) -> None:
        """Fails this share of replies in all: as 503, as 500, cut short and lost, equally."""
        each = share / 4
        self.fail(503, share=each, seed=seed, **which)
        self.fail(500, share=each / (1 - each), seed=seed + 1, **which)
        self.cut(0.5, share=each / (1 - 2 * each), seed=seed, **which)
        self.cut(None, share=each / (1 - 3 * each), seed=seed + 1, **which)

    def heal(self) -> None:
        """Drops every rule."""
        self.ask("heal")

    def forget(self) -> None:
        """Empties the record."""
        self.ask("forget")

    @property
    def requests(self) -> list[Request]:
        return list(self.ask("requests"))

    @property
    def sent(self) -> int:
        """Bytes in the bodies of replies."""
        return sum(request.sent for request in self.requests)

    @property
    def peak(self) -> int:
        """The most requests that were in progress at once."""
        return int(self.ask("peak"))

    def close(self) -> None:
        """Ends the server, and raises the first exception of a function given to call()."""
        self.process.kill()
        self.process.wait()
        self.caller.join()
        self.commands.close()
        self.calls.close()
        self.scratch.cleanup()
        if self.failures:
            raise self.failures[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class FileServer(Front):
    """Serves the files under `root`, with ranges, ETags and If-Match."""

    def __init__(self, root: Path, **options: Any) -> None:
        self.root = root
        super().__init__(root.resolve(), **options)


class Proxy(Front):
    """Passes every request to the plain HTTP server at `upstream`, with its Host unchanged."""

    def __init__(self, upstream: str, **options: Any) -> None:
        parts = urlsplit(upstream)
        super().__init__((loopback(parts.hostname), parts.port), **options)
