"""A stand-in for the Hugging Face Hub, with a second host for large files and signed URLs."""

import contextlib
import hashlib
import hmac
import json
import re
import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from .fronts import FileServer
from .rules import Reply, Request

REPOSITORY = r"(?P<id>[^/]+/[^/]+)"
API = re.compile(
    rf"/api/(?P<kind>models|datasets)/{REPOSITORY}"
    r"(/(?P<action>revision|tree)/(?P<revision>[^/]+)(/(?P<path>.*))?)?"
)
RESOLVE = re.compile(
    rf"(?P<cache>/api/resolve-cache)?/((?P<kind>datasets)/)?{REPOSITORY}"
    r"/(?P<action>resolve)/(?P<revision>[^/]+)/(?P<path>.+)"
)


@dataclass
class Blob:
    name: str
    size: int
    is_large: bool


@dataclass
class Repository:
    """Only the tokens in `readers` see one that is private, or the files of a gated one."""

    private: bool = False
    gated: bool = False
    readers: set[str] = field(default_factory=set)
    refs: dict[str, str] = field(default_factory=dict)
    commits: dict[str, dict[str, Blob]] = field(default_factory=dict)


def refusal(status: int, code: str, request: Request) -> Reply:
    """Its words repeat the token, as nothing keeps a server from doing."""
    words = f"{code} for {request.headers.get('authorization')}"
    return Reply(status, {"X-Error-Code": code, "X-Error-Message": words}, words.encode())


def as_json(value: Any, **headers: str) -> Reply:
    return Reply(200, {"Content-Type": "application/json", **headers}, json.dumps(value).encode())


class Hub(contextlib.ExitStack):
    """`front` is the Hub, and `cdn` the other host. Both are FileServers, with their rules.

    As a `mirror` it gives no X- headers, and serves every file itself unless it `redirects` too.
    """

    def __init__(self, folder: Path, *, mirror: bool = False, redirects: bool = False) -> None:
        super().__init__()
        self.mirror, self.redirects, self.page_size = mirror, redirects or not mirror, 1000
        self.repositories: dict[str, Repository] = {}
        self.renamed: dict[str, str] = {}
        self.expire()
        for name in "front", "cdn":
            (folder / name).mkdir(parents=True)
        self.front = self.enter_context(FileServer(folder / "front"))
        self.cdn = self.enter_context(FileServer(folder / "cdn", host="127.0.0.2"))
        self.url = self.front.url
        self.front.call(self.answer)
        self.cdn.call(self.check_signature)

    def commit(self, name: str, folder: Path, branch: str = "main") -> str:
        """Makes the files of `folder`, which must then stay as they are, a branch's content.

        `name` is OWNER/NAME, or datasets/OWNER/NAME.
        """
        commit, files = secrets.token_hex(20), {}
        for path in sorted(path for path in folder.rglob("*") if path.is_file()):
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            is_large = path.suffix not in (".json", ".txt", ".py", ".jinja", ".md")
            within = str(path.relative_to(folder))
            blob = files[within] = Blob(
                digest[: 64 if is_large else 40], path.stat().st_size, is_large
            )
            start = self.front.root / ("" if self.mirror else "api/resolve-cache")
            for link in start / name / "resolve" / commit / within, self.cdn.root / blob.name:
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(path.resolve())
        repository = self.repositories.setdefault(name, Repository())
        repository.commits[commit], repository.refs[branch] = files, commit
        return commit

    def expire(self) -> None:
        """Ends every signed URL that has been given out."""
        self.key = secrets.token_bytes(16)

    def signature(self, blob: str, asked_range: str) -> str:
        return hmac.new(self.key, f"{blob} {asked_range}".encode(), "sha256").hexdigest()

    def check_signature(self, request: Request) -> Reply | None:
        """A URL is for GET, and for one range only if it was asked for with that."""
        given = parse_qs(request.query).get("Signature", [""])[0]
        valid = [
            self.signature(request.path[1:], part)
            for part in ("", request.headers.get("range", ""))
        ]
        return None if request.method == "GET" and given in valid else Reply(403, {}, b"expired")

    def answer(self, request: Request) -> Reply | None:
        reply = self.route(request)
        if reply and self.mirror:
            reply.headers = {key: value for key, value in reply.headers.items() if key[:2] != "X-"}
        return reply

    def route(self, request: Request) -> Reply | None:
        target = request.target.partition("?")[0]
        found = API.fullmatch(target) or RESOLVE.fullmatch(target)
        if not found:
            return Reply(404)
        name = f"datasets/{found['id']}" if found["kind"] == "datasets" else found["id"]
        if name in self.renamed:
            return Reply(307, {"Location": request.target.replace(name, self.renamed[name], 1)})
        repository = self.repositories.get(name)
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not repository or (repository.private and token not in repository.readers):
            return refusal(404 if token else 401, "RepoNotFound", request)
        revision, path = unquote(found["revision"] or "main"), unquote(found["path"] or "")
        commit = repository.refs.get(revision, revision)
        if commit not in repository.commits:
            return refusal(404, "RevisionNotFound", request)
        files = repository.commits[commit]
        if found["action"] == "tree":
            return self.tree(request, files, path)
        if found["action"] != "resolve":
            siblings = [{"rfilename": within} for within in files]
            return as_json({"id": found["id"], "sha": commit, "siblings": siblings})
        if repository.gated and token not in repository.readers:
            return refusal(403 if token else 401, "GatedRepo", request)
        if path not in files:
            reply = refusal(404, "EntryNotFound", request)
            reply.headers["X-Repo-Commit"] = commit
            return reply
        place = f"/{name}/resolve/{commit}/{quote(path)}"
        return self.resolve(request, files[path], commit, place, bool(found["cache"]))

    def resolve(
        self, request: Request, blob: Blob, commit: str, place: str, final: bool
    ) -> Reply | None:
        headers = {"X-Repo-Commit": commit}
        if blob.is_large and self.redirects:
            signature = self.signature(blob.name, request.headers.get("range", ""))
            headers |= {"X-Linked-Etag": f'"{blob.name}"', "X-Linked-Size": str(blob.size)}
            return Reply(
                302, {**headers, "Location": f"{self.cdn.url}/{blob.name}?Signature={signature}"}
            )
        if not (final or self.mirror):
            return Reply(
                307, {**headers, "Location": f"/api/resolve-cache{place}?etag={blob.name}"}
            )
        if request.method == "HEAD":
            return Reply(
                200, {**headers, "ETag": f'"{blob.name}"', "Content-Length": str(blob.size)}
            )
        return None

    def tree(self, request: Request, files: dict[str, Blob], folder: str) -> Reply:
        query = parse_qs(request.query)
        recursive = query.get("recursive", [""])[0].lower() == "true"
        entries: dict[str, dict[str, Any]] = {}
        start = f"{folder}/" if folder else ""
        for path, blob in files.items():
            first, slash, _ = path.removeprefix(start).partition("/")
            if path.startswith(start) and slash:
                entries[start + first] = {"type": "directory", "oid": "0" * 40, "size": 0}
            if path.startswith(start) and (recursive or not slash):
                entries[path] = {"type": "file", "oid": blob.name[:40], "size": blob.size}
                if blob.is_large:
                    entries[path]["lfs"] = {"oid": blob.name, "size": blob.size, "pointerSize": 134}
        if folder and not entries:
            return refusal(404, "EntryNotFound", request)
        listed = [{"path": path, **entry} for path, entry in entries.items()]
        at = int(query.get("cursor", ["0"])[0])
        end = at + self.page_size
        if end >= len(listed):
            return as_json(listed[at:])
        url = f"{self.url}{request.target.partition('?')[0]}?recursive={recursive}&cursor={end}"
        return as_json(listed[at:end], Link=f'<{url}>; rel="next"')

    def resolves(self, ending: str) -> int:
        """How often the Hub has been asked where the files of that ending are."""
        asked = [r for r in self.front.requests if r.method == "HEAD" or r.status == 302]
        return sum(r.path.endswith(ending) and not r.path.startswith("/api/") for r in asked)
