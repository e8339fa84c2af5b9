"""HTTP/1.1 on a blocking socket. Bodies move by splice and sendfile, except under TLS."""

import contextlib
import fcntl
import os
import socket
import ssl
import threading
import time
from collections.abc import Callable

STEP = 256 << 10
Headers = list[tuple[str, str]]
# Is given the most that could move next, and waits until it returns how much may.
Gate = Callable[[int], int]


class Pace:
    """Holds bodies to `rate` bytes a second. No byte is passed on before its time."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.due = time.monotonic()
        self.lock = threading.Lock()

    def wait(self, size: int) -> int:
        size = min(size, STEP, max(1, int(self.rate / 50)) if self.rate else STEP)
        if self.rate:
            # A little lateness is made up for, but a reader's pause earns it no burst.
            with self.lock:
                self.due = due = max(self.due, time.monotonic() - 0.02) + size / self.rate
            time.sleep(max(0.0, due - time.monotonic()))
        return size


class Wire:
    """One connection. Its end, where more was due, is an EOFError."""

    def __init__(self, connected: socket.socket) -> None:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connected
        self.plain = not isinstance(connected, ssl.SSLSocket)
        self.unread = b""
        self.pipe: tuple[int, int] | None = None

    def close(self) -> None:
        self.socket.close()
        for end in self.pipe or ():
            os.close(end)
        self.pipe = None

    def read(self, most: int) -> bytes:
        data = self.unread or self.socket.recv(most)
        if not data:
            raise EOFError
        self.unread = data[most:]
        return data[:most]

    def read_through(self, end: bytes) -> bytes:
        data = b""
        while end not in data:
            data += self.read(1 << 14)
        found, _, rest = data.partition(end)
        self.unread = rest + self.unread
        return found + end

    def read_head(self) -> tuple[str, Headers]:
        first, *lines = self.read_through(b"\r\n\r\n").decode("latin-1").split("\r\n")[:-2]
        fields = (line.partition(":") for line in lines)
        return first, [(name, value.strip()) for name, _, value in fields]

    def send_head(self, first: str, headers: Headers) -> None:
        lines = [first, *(f"{name}: {value}" for name, value in headers), "", ""]
        self.socket.sendall("\r\n".join(lines).encode("latin-1"))

    def send_file(self, descriptor: int, offset: int, size: int, gate: Gate) -> None:
        end = offset + size
        while offset < end:
            stop = offset + gate(end - offset)
            while offset < stop:
                if self.plain:
                    moved = os.sendfile(self.socket.fileno(), descriptor, offset, stop - offset)
                else:
                    moved = self.socket.send(os.pread(descriptor, stop - offset, offset))
                if not moved:
                    raise EOFError
                offset += moved

    def move(self, to: "Wire | None", most: int) -> int:
        if self.unread or not (to and to.plain and self.plain):
            data = self.read(most)
            if to:
                to.socket.sendall(data)
            return len(data)
        if not self.pipe:
            self.pipe = os.pipe()
            with contextlib.suppress(PermissionError):
                fcntl.fcntl(self.pipe[0], fcntl.F_SETPIPE_SZ, STEP)
        left = moved = os.splice(self.socket.fileno(), self.pipe[1], most)
        if not moved:
            raise EOFError
        while left:
            left -= os.splice(self.pipe[0], to.socket.fileno(), left)
        return moved

    def relay(self, to: "Wire | None", size: int, gate: Gate) -> None:
        while size:
            step = gate(size)
            size -= step
            while step:
                step -= self.move(to, step)

    def relay_body(self, to: "Wire | None", headers: dict[str, str], gate: Gate) -> None:
        """Passes on the body that `headers` announce, or discards it if `to` is None."""
        if "chunked" not in headers.get("transfer-encoding", ""):
            self.relay(to, int(headers.get("content-length", 0)), gate)
            return

        def line() -> bytes:
            text = self.read_through(b"\r\n")
            if to:
                to.socket.sendall(text)
            return text

        while size := int(line().split(b";")[0], 16):
            self.relay(to, size, gate)
            line()
        while line() != b"\r\n":
            pass
