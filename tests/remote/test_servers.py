"""The servers that the other tests rely on, as urllib and boto3 see them."""

import http.client
import os
import random
import ssl
import urllib.error
import urllib.request

import pytest
from servers import FileServer, Proxy, Reply

DATA = random.Random(1).randbytes(700_000)


def get(url, context=None, timeout=60, **headers):
    request = urllib.request.Request(url, headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=timeout, context=context) as reply:
            return reply.status, reply.headers, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.headers, error.read()


@pytest.fixture(params=["direct", "proxied"])
def front(request, web, closing):
    (web.root / "a").write_bytes(DATA)
    return web if request.param == "direct" else closing(Proxy(web.url))


def test_ranges_and_conditions_are_obeyed_until_ignored(front):
    url, stale = f"{front.url}/a", {"If-Match": '"old"'}
    status, headers, body = get(url, Range="bytes=5-9")
    assert (status, headers["Content-Range"], body) == (206, "bytes 5-9/700000", DATA[5:10])
    assert get(url, Range="bytes=-3", **{"If-Match": headers["ETag"]})[2] == DATA[-3:]
    assert get(url, Range="bytes=700000-")[0] == 416
    assert get(url, **stale)[0] == 412
    front.set(ignore=["Range", "If-Match"], omit=["ETag"], rate=1e8, delay=0.001)
    status, headers, body = get(url, Range="bytes=5-9", **stale)
    assert (status, headers["ETag"], body) == (200, None, DATA)
    assert [request.status for request in front.requests] == [206, 206, 416, 412, 200]
    assert front.sent == 5 + 3 + len(DATA)


def test_faults_take_the_requests_that_they_name(front, web):
    url = f"{front.url}/a"
    front.fail(429, {"Retry-After": "1"}, after=1, times=1)
    assert [get(url)[0] for _ in range(3)] == [200, 429, 200]
    front.cut(0.25, times=1)
    with pytest.raises(http.client.IncompleteRead) as cut:
        get(url)
    assert cut.value.partial == DATA[:175_000]
    front.redirect(url, target="^/moved")
    assert get(f"{front.url}/moved")[2] == DATA
    front.call(lambda request: Reply(200, body=request.query.encode()), target="echo")
    assert get(f"{url}?echo")[2] == b"echo"
    front.call(lambda request: (web.root / "a").write_bytes(b"swapped"), times=1)
    assert get(url)[2] == b"swapped"
    front.stall()
    with pytest.raises(TimeoutError):
        get(url, timeout=0.2)


def test_tls_needs_the_certificate(web, closing):
    (web.root / "a").write_bytes(DATA)
    for front in closing(FileServer(web.root, tls=True)), closing(Proxy(web.url, tls=True)):
        trusting = ssl.create_default_context(cafile=front.certificate)
        assert get(f"{front.url}/a", trusting)[2] == DATA
        with pytest.raises(urllib.error.URLError, match="CERTIFICATE_VERIFY_FAILED"):
            get(f"{front.url}/a")


def test_the_environment_leads_boto3_through_the_proxy(s3):
    import boto3

    client = boto3.Session().client("s3")
    assert client.meta.endpoint_url == s3.proxy.url == os.environ["AWS_ENDPOINT_URL"]
    client.put_object(Bucket=s3.name, Key="a b", Body=DATA)
    assert (s3.keys(), s3.get("a b"), s3.uploads()) == (["a b"], DATA, [])
    assert client.get_object(Bucket=s3.name, Key="a b")["Body"].read() == DATA
    put, got = s3.proxy.requests
    assert (put.path, put.received, got.sent) == (f"/{s3.name}/a b", len(DATA), len(DATA))
    client.create_multipart_upload(Bucket=s3.name, Key="unfinished")
    assert s3.uploads() == [("unfinished", 0)]
