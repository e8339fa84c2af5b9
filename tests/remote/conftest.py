import contextlib
import os
import shutil
import sys

import pytest
from cli.conftest import BUILD, Tool, here  # noqa: F401
from python.conftest import framework, python, torch  # noqa: F401
from servers import FileServer, Garage, MinIO, NotInstalled, Proxy, isolated

sys.path.insert(0, str(BUILD / "python"))


def isolate(patch, home):
    wanted = isolated(home)
    for name in os.environ.keys() - wanted.keys():
        patch.delenv(name)
    for name, value in wanted.items():
        patch.setenv(name, value)


@pytest.fixture(autouse=True)
def home(here, tmp_path_factory, monkeypatch):  # noqa: F811
    """An empty home, no credentials or proxies, and endpoints that refuse connections."""
    folder = tmp_path_factory.mktemp("home")
    isolate(monkeypatch, folder)
    return folder


class ToolHere(Tool):
    """The tool, in the environment as it is when it runs."""

    def __init__(self):
        self.options = []

    @property
    def env(self):
        return Tool().env


@pytest.fixture
def tool():
    return ToolHere()


@pytest.fixture
def closing():
    """Takes a server and returns it, to be closed when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def web(closing, tmp_path_factory):
    return closing(FileServer(tmp_path_factory.mktemp("web")))


def running(kind, tmp_path_factory):
    pytest.importorskip("boto3")
    folder = tmp_path_factory.mktemp(kind.name)
    with pytest.MonkeyPatch.context() as patch:
        isolate(patch, folder)
        try:
            store = kind(folder)
        except NotInstalled as reason:
            pytest.skip(str(reason))
    with store:
        yield store
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    yield from running(MinIO, tmp_path_factory)


@pytest.fixture(scope="session")
def garage_server(tmp_path_factory):
    yield from running(Garage, tmp_path_factory)


class Bucket:
    """A new bucket. The environment leads to it through `proxy`, and these methods go direct."""

    def __init__(self, store, proxy):
        self.store, self.proxy, self.client = store, proxy, store.client
        self.name = store.new_bucket()

    def url(self, key=""):
        return f"s3://{self.name}/{key}"

    def put(self, key, data):
        """Stores bytes, or the file at a path, and returns the URL."""
        body = data if isinstance(data, bytes) else data.read_bytes()
        self.client.put_object(Bucket=self.name, Key=key, Body=body)
        return self.url(key)

    def put_folder(self, prefix, folder):
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path)
        return self.url(prefix)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return sorted(found["Key"] for page in pages for found in page.get("Contents", []))

    def uploads(self):
        """The key and number of parts of each upload that was neither completed nor aborted."""
        found = []
        for it in self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", []):
            # MinIO lists those of every bucket.
            with contextlib.suppress(self.client.exceptions.NoSuchUpload):
                reply = self.client.list_parts(
                    Bucket=self.name, Key=it["Key"], UploadId=it["UploadId"]
                )
                found.append((it["Key"], len(reply.get("Parts", []))))
        return sorted(found)


def bucket_on(name, request):
    store = request.getfixturevalue(f"{name}_server")
    proxy = request.getfixturevalue("closing")(Proxy(store.url))
    for variable, value in store.variables(proxy.url).items():
        request.getfixturevalue("monkeypatch").setenv(variable, value)
    return Bucket(store, proxy)


@pytest.fixture
def minio(home, request):
    return bucket_on("minio", request)


@pytest.fixture
def garage(home, request):
    return bucket_on("garage", request)


@pytest.fixture(params=["minio", "garage"])
def s3(home, request):
    return bucket_on(request.param, request)
