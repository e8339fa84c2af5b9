"""The process behind a Proxy or a FileServer, with a thread for each connection."""

import contextlib
import copy
import itertools
import os
import re
import select
import socket
import ssl
import sys
import threading
import time
from email.utils import formatdate
from http.client import responses
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from .rules import Reply, Request, Rule, Settings
from .wire import Gate, Headers, Pace, Wire


def lowered(headers: Headers) -> dict[str, str]:
    return {name.lower(): value for name, value in headers}


class Server:
    """Its public methods are the commands that a test can send."""

    def __init__(self, source: Path | tuple[str, int], calls: Connection) -> None:
        self.source = source
        self.calls = calls
        self.configure(Settings())
        self.lock, self.calls_lock = threading.Lock(), threading.Lock()
        self.rules: list[Rule] = []
        self.log: list[Request] = []
        self.active = self.most_active = 0

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        self.link = Pace(settings.link)

    def add(self, rule: Rule) -> None:
        self.rules.append(rule)

    def heal(self) -> None:
        self.rules = []

    def forget(self) -> None:
        self.log, self.most_active = [], self.active

    def requests(self) -> list[Request]:
        return copy.deepcopy(self.log)

    def peak(self) -> int:
        return self.most_active


class Exchange:
    """The requests of one connection, in turn."""

    def __init__(self, server: Server, client: Wire, number: int) -> None:
        self.server, self.client, self.number = server, client, number
        self.upstream: Wire | None = None

    def run(self) -> None:
        server = self.server
        while True:
            first, headers = self.client.read_head()
            method, target, _ = first.split(" ")
            # A client that takes this for its HTTP proxy sends whole URLs.
            target = re.sub("^https?://[^/]*", "", target)
            self.request = Request(method, target, lowered(headers), self.number, time.monotonic())
            self.settings = server.settings
            self.headers = [h for h in headers if h[0].lower() not in self.settings.ignore]
            with server.lock:
                server.log.append(self.request)
                server.active += 1
                server.most_active = max(server.most_active, server.active)
                rules = list(server.rules)
            try:
                self.answer(rules)
            finally:
                with server.lock:
                    server.active -= 1

    def choose_fault(self, rules: list[Rule]) -> Rule | None:
        self.added: dict[str, str] = {}
        for rule in rules:
            with self.server.lock:
                if not rule.takes(self.request):
                    continue
            if rule.action == "headers":
                self.added |= rule.argument
            elif rule.action != "call":
                return rule
            else:
                with self.server.calls_lock:
                    self.server.calls.send((rule.argument, self.request))
                    if reply := self.server.calls.recv():
                        return Rule("reply", reply)
        return None

    def answer(self, rules: list[Rule]) -> None:
        request = self.request
        self.fault = fault = self.choose_fault(rules)
        request.fault = fault.action if fault else None
        if request.headers.get("expect") == "100-continue":
            self.client.send_head("HTTP/1.1 100 Continue", [])
        source = self.server.source
        if fault and fault.action == "redirect":
            url, status = fault.argument
            self.discard_body()
            self.reply(Reply(status, {"Location": url.replace("{target}", request.target)}))
        elif fault and fault.action == "reply":
            self.discard_body()
            self.reply(fault.argument)
        elif isinstance(source, Path):
            self.discard_body()
            self.serve_file(source)
        else:
            self.forward(source)

    def incoming(self) -> Gate:
        pace = Pace(self.settings.rate)

        def gate(most: int) -> int:
            size = pace.wait(most)
            self.request.received += size
            return size

        return gate

    def discard_body(self) -> None:
        self.client.relay_body(None, self.request.headers, self.incoming())

    def break_off(self) -> None:
        if self.fault and self.fault.action == "stall":
            while True:
                self.client.read(1 << 16)
        raise EOFError

    def begin_reply(self, status: int, headers: Headers) -> Gate:
        """Sends the head. The gate paces the body, and breaks it off where the fault says."""
        request, fault = self.request, self.fault
        time.sleep(self.settings.delay)
        limit = sys.maxsize
        if fault and fault.action in ("cut", "stall"):
            length = 0 if request.method == "HEAD" else lowered(headers).get("content-length", 0)
            if fault.argument is None or not int(length):
                self.break_off()
            limit = min(int(int(length) * fault.argument), int(length) - 1)
        request.status = status
        left_out = {*self.settings.omit, *map(str.lower, self.added)}
        headers = [h for h in headers if h[0].lower() not in left_out] + list(self.added.items())
        self.client.send_head(f"HTTP/1.1 {status} {responses.get(status, '')}", headers)
        pace = Pace(self.settings.rate)

        def gate(most: int) -> int:
            if request.sent == limit:
                self.break_off()
            size = self.server.link.wait(pace.wait(min(most, limit - request.sent)))
            # Counted first, so that a client never has bytes that the record lacks.
            request.sent += size
            return size

        return gate

    def reply(self, reply: Reply) -> None:
        headers = list(reply.headers.items())
        if "content-length" not in lowered(headers):
            headers.append(("Content-Length", str(len(reply.body))))
        gate = self.begin_reply(reply.status, headers)
        body = memoryview(b"" if self.request.method == "HEAD" else reply.body)
        while body:
            size = gate(len(body))
            self.client.socket.sendall(body[:size])
            body = body[size:]

    def serve_file(self, root: Path) -> None:
        path = root / self.request.path.lstrip("/")
        if self.request.method not in ("GET", "HEAD"):
            return self.reply(Reply(405))
        if ".." in self.request.path.split("/") or not path.is_file():
            return self.reply(Reply(404))
        with path.open("rb") as file:
            asked, about = lowered(self.headers), os.fstat(file.fileno())
            size, etag = about.st_size, f'"{about.st_ino:x}-{about.st_mtime_ns:x}"'
            if asked.get("if-match", etag) not in (etag, "*"):
                return self.reply(Reply(412))
            headers = [("ETag", etag), ("Last-Modified", formatdate(about.st_mtime, usegmt=True))]
            status, start, end = 200, 0, size
            if "range" not in self.settings.ignore:
                headers.append(("Accept-Ranges", "bytes"))
            if span := re.fullmatch(r"bytes=(\d+)-(\d*)|bytes=-(\d+)", asked.get("range", "")):
                first, last, tail = span.groups()
                status = 206
                start = max(0, size - int(tail)) if tail else int(first)
                end = min(size, int(last) + 1) if last else size
                if start >= end:
                    return self.reply(Reply(416, {"Content-Range": f"bytes */{size}"}))
                headers.append(("Content-Range", f"bytes {start}-{end - 1}/{size}"))
            gate = self.begin_reply(status, [*headers, ("Content-Length", str(end - start))])
            if self.request.method == "GET":
                self.client.send_file(file.fileno(), start, end - start, gate)

    def connect(self, address: tuple[str, int]) -> Wire:
        if self.upstream:
            # An idle connection is readable only once the server has closed it.
            idle = select.poll()
            idle.register(self.upstream.socket, select.POLLIN)
            if not idle.poll(0):
                return self.upstream
            self.upstream.close()
        self.upstream = Wire(socket.create_connection(address))
        return self.upstream

    def forward(self, address: tuple[str, int]) -> None:
        request, upstream = self.request, self.connect(address)
        upstream.send_head(f"{request.method} {request.target} HTTP/1.1", self.headers)
        whole = False
        # A server may refuse a request without reading its body.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self.client.relay_body(upstream, request.headers, self.incoming())
            whole = True
        status = 100
        while status == 100:
            first, headers = upstream.read_head()
            status = int(first.split(" ")[1])
        gate = self.begin_reply(status, headers)
        if request.method != "HEAD" and status not in (204, 304):
            upstream.relay_body(self.client, lowered(headers), gate)
        if not whole or lowered(headers).get("connection") == "close":
            raise EOFError


def serve(server: Server, accepted: socket.socket, tls: ssl.SSLContext | None, number: int) -> None:
    with contextlib.suppress(EOFError, OSError):
        client = Wire(tls.wrap_socket(accepted, server_side=True) if tls else accepted)
        exchange = Exchange(server, client, number)
        try:
            exchange.run()
        finally:
            client.close()
            if exchange.upstream:
                exchange.upstream.close()


def accept(server: Server, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
    for number in itertools.count():
        arguments = server, listener.accept()[0], tls, number
        threading.Thread(target=serve, args=arguments, daemon=True).start()


def main(listener: int, commands: int, calls: int) -> None:
    control: Any = Connection(commands)
    source, certificate, key = control.recv()
    tls = None
    if certificate:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
    server = Server(source, Connection(calls))
    arguments = server, socket.socket(fileno=listener), tls
    threading.Thread(target=accept, args=arguments, daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        while True:
            name, values = control.recv()
            with server.lock:
                result = getattr(server, name)(*values)
            control.send(result)
    os._exit(0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
