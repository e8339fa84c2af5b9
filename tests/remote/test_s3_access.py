"""S3's settings, keys, listings and refusals."""

import datetime
import email.utils
import json
import os
import subprocess
import time
from pathlib import Path
from xml.sax.saxutils import escape

import lazytensor as lt
import numpy as np
import pytest
from remote.objects import check, serve, weights, write_shards
from safetensors.numpy import save
from servers import RECENT_LIBCURL, Proxy, Reply

SMALL = weights(rows=2)
KEYS = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"


def forget(monkeypatch, *names):
    for name in names:
        monkeypatch.delenv(name, raising=False)


def error_reply(code):
    return f"<Error><Code>{code}</Code><Message>key AKIA123</Message></Error>".encode()


@pytest.mark.parametrize("libcurl", ["system", "recent"])
def test_awkward_keys_are_signed_and_listed(s3, tool, monkeypatch, libcurl):
    if libcurl == "recent":
        if not RECENT_LIBCURL.exists():
            pytest.skip("conda-forge's libcurl is not installed")
        monkeypatch.setenv("LAZYTENSOR_CURL", str(RECENT_LIBCURL))
    write_shards(Path("m"), 3, "{}+{} &<=é%2F~'.safetensors")
    url = s3.put_folder("a+b c/d=e&f%", Path("m"))
    s3.proxy.cut(0.5, times=3)
    assert tool.hashes(url) == tool.hashes("m")


def test_a_libcurl_that_is_missing_or_too_old(minio, web, tool, monkeypatch):
    url = minio.put("w.safetensors", save(SMALL))
    Path("old.c").write_text("""
        #include <curl/curl.h>
        curl_version_info_data *curl_version_info(CURLversion age) {
            static curl_version_info_data old = { .version = "7.81.0", .version_num = 0x075100 };
            return &old;
        }""")
    command = ["cc", "-shared", "-fPIC", "-o", "old.so", "old.c", "-Wl,--no-as-needed", "-lcurl"]
    subprocess.run(command, check=True)
    monkeypatch.setenv("LAZYTENSOR_CURL", str(Path("old.so").resolve()))
    assert "libcurl 7.81.0 is too old to sign requests to S3" in tool.error("ls", url)
    assert "set LAZYTENSOR_CURL" in tool.error("ls", url)
    assert len(tool.hashes(serve(web, tensors=SMALL))) == 3
    monkeypatch.setenv("LAZYTENSOR_CURL", "libnothing.so")
    assert "URLs need libcurl" in tool.error("ls", url)


def test_profiles(minio, home, monkeypatch):
    url, store = minio.put("w.safetensors", save(SMALL)), minio.store
    (home / ".aws").mkdir()
    (home / ".aws/credentials").write_text(
        "[default]\naws_access_key_id=wrong\naws_secret_access_key=wrong\n"
        f"# [other]\r\n[work]\r\nAWS_ACCESS_KEY_ID = {store.key}\r\n"
        f"aws_secret_access_key = {store.secret}\r\n"
    )
    (home / ".aws/config").write_text(
        f"[profile  work]\ns3 =\n  region = nested\nregion = {store.region}\n"
        "[profile sso]\nsso_session = x\n"
    )
    with lt.Context(s3_profile="default"), pytest.raises(PermissionError, match="does not know"):
        lt.open(url)
    forget(monkeypatch, *KEYS, "AWS_REGION", "AWS_DEFAULT_REGION")
    forget(monkeypatch, "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")
    minio.proxy.forget()
    monkeypatch.setenv("AWS_PROFILE", "work")
    check(lt.load(url), SMALL)
    assert f"/{store.region}/s3/" in minio.proxy.requests[0].headers["authorization"]
    monkeypatch.setenv("AWS_PROFILE", "sso")
    with pytest.raises(PermissionError, match=r"role, SSO or a program.*boto3 session"):
        lt.open(url)
    monkeypatch.setenv("AWS_PROFILE", "absent")
    with pytest.raises(ValueError, match="no profile 'absent'"):
        lt.open(url)


def test_an_endpoint_with_its_own_authority(minio, closing, monkeypatch):
    url = minio.put("w.safetensors", save(SMALL))
    secure = closing(Proxy(minio.store.url, tls=True))
    with lt.Context(s3_endpoint=secure.url + "/"):
        with pytest.raises(OSError, match=r"not trusted.*AWS_CA_BUNDLE"):
            lt.open(url)
        monkeypatch.setenv("AWS_CA_BUNDLE", str(secure.certificate))
        check(lt.load(url), SMALL)
    assert not minio.proxy.requests


def test_a_public_bucket_needs_no_keys(minio, monkeypatch):
    url = minio.put("w.safetensors", save(SMALL))
    forget(monkeypatch, *KEYS)
    with pytest.raises(PermissionError, match="no credentials were found"):
        lt.open(url)
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject"}
    rule["Resource"] = f"arn:aws:s3:::{minio.name}/*"
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    minio.client.put_bucket_policy(Bucket=minio.name, Policy=policy)
    check(lt.load(url), SMALL)
    for name in *KEYS, "AWS_NO_SIGN_REQUEST":
        monkeypatch.setenv(name, "1")
    check(lt.load(url), SMALL)
    assert not [r for r in minio.proxy.requests if "authorization" in r.headers]


def test_a_wrong_region_is_corrected_once(s3, monkeypatch):
    url = s3.put("w.safetensors", save(SMALL))
    monkeypatch.setenv("AWS_REGION", "mars-1")
    for _ in range(2):
        check(lt.load(url), SMALL)
    assert [request.status for request in s3.proxy.requests].count(400) == 1


def test_each_refusal_has_its_cause(minio, monkeypatch):
    url = minio.put("w.safetensors", save(SMALL))

    def refused(kind, cause, name=url):
        with pytest.raises(kind, match=cause) as caught:
            lt.open(name)
        assert name in str(caught.value)
        assert not [key for key in ("AKIA", minio.store.key) if key in str(caught.value)]

    refused(FileNotFoundError, r"no such key \(HTTP 404 NoSuchKey\)", minio.url("x.npy"))
    refused(FileNotFoundError, "no such bucket", "s3://absent/x.npy")
    refused(ValueError, "no valid name of a bucket", "s3://a?b/x.npy")
    refused(ValueError, "cannot have '..'", minio.url("../other/x.npy"))
    past = email.utils.formatdate(time.time() - 3600, usegmt=True)
    minio.proxy.fail(403, {"Date": past}, error_reply("RequestTimeTooSkewed"), times=1)
    refused(PermissionError, r"clock is 6\d minutes ahead of the server's")
    minio.proxy.fail(400, {}, error_reply("ExpiredToken"), times=1)
    refused(PermissionError, "the credentials have expired")
    minio.proxy.fail(301, {"x-amz-bucket-region": "a/b"}, error_reply("PermanentRedirect"), times=1)
    refused(OSError, "another region; set AWS_REGION")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    refused(PermissionError, "check the secret key")
    monkeypatch.setenv("AWS_SESSION_TOKEN", "a\r\nHost: b")
    refused(ValueError, "has a line break")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    refused(ValueError, "AWS_SECRET_ACCESS_KEY is not")


def test_a_function_is_asked_again_when_its_keys_are_refused(minio, monkeypatch):
    url, calls = minio.put("w.safetensors", save(weights())), []
    forget(monkeypatch, *KEYS)

    def keys():
        calls.append(1)
        return minio.store.key, minio.store.secret

    with lt.Context(s3_credentials=keys):
        file = lt.open(url)
    assert len(calls) == 1
    minio.proxy.fail(400, {}, error_reply("ExpiredToken"), times=1)
    check(lt.load(file), weights())
    assert len(calls) == 2


def test_keys_that_have_expired_are_not_sent(minio):
    url = minio.put("w.safetensors", save(SMALL))
    past = datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)
    given = iter([("old", "old", None, past), (minio.store.key, minio.store.secret)])
    minio.proxy.fail(200, {"ETag": '"x"'}, b"12", times=1)
    with lt.Context(s3_credentials=lambda: next(given)):
        lt.open_raw(minio.url("x"), "U8", verify=False)
        check(lt.load(url), SMALL)
    assert not [r for r in minio.proxy.requests[1:] if "=old/" in r.headers["authorization"]]


def test_a_boto3_session(s3, monkeypatch):
    import boto3

    url, store = s3.put("w.safetensors", save(SMALL)), s3.store
    forget(monkeypatch, *KEYS, "AWS_REGION", "AWS_DEFAULT_REGION")
    session = boto3.Session(store.key, store.secret, region_name=store.region)
    with lt.Context(s3_credentials=session):
        check(lt.load(url), SMALL)
    assert {request.status for request in s3.proxy.requests} == {206, 404}


def test_a_function_that_fails_or_hangs(web, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    for function, cause in (lambda: 1 / 0, "ZeroDivisionError"), (lambda: "secret", "must return"):
        with lt.Context(s3_credentials=function), pytest.raises(PermissionError, match=cause):
            lt.open("s3://b/a.npy")
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "0.01")
    read, write = os.pipe()
    with lt.Context(s3_credentials=lambda: os.read(read, 1)):  # noqa: SIM117
        with pytest.raises(OSError, match="no credentials have come"):
            lt.open("s3://b/a.npy")
    os.close(write)
    assert not web.requests


def page(keys, token=None):
    items = "".join(f"<Contents><Key>{escape(key)}</Key></Contents>" for key in keys)
    more = f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>"
    text = f"<ListBucketResult>{items}{more if token else ''}</ListBucketResult>"
    return Reply(200, {}, text.encode())


def test_a_listing_has_pages(s3):
    np.save("part.npy", np.arange(2))
    for name in "a+b/0.npy", "a+b/z.npy":
        s3.put(name, Path("part.npy"))
    first = s3.client.list_objects_v2(Bucket=s3.name, Prefix="a+b/", Delimiter="/", MaxKeys=1)
    reply = page(["a+b/0.npy", "a+b/../x.npy", "x.npy"], first["NextContinuationToken"])
    s3.proxy.call(lambda _: reply, target="list-type=2&prefix=a%2Bb%2F$", times=1)
    assert lt.Field(s3.url("a+b/*.npy")).paths == [s3.url("a+b/0.npy"), s3.url("a+b/z.npy")]


@pytest.mark.parametrize(
    "reply", [Reply(200, {}, page(["d/a.npy"]).body[:-5]), page(["d/a.npy"], "same")]
)
def test_a_listing_that_is_not_whole_is_an_error(web, monkeypatch, reply):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    web.call(lambda _: reply, target="list-type")
    with pytest.raises(OSError, match=r"not a whole listing|again and again"):
        lt.Dataset({"x": "s3://b/d/*.npy"})


def test_a_huge_folder_is_not_listed_to_open_a_few_files(web, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    wanted, pages = write_shards(web.root / "b", 3), []

    def endless(_):
        pages.append(1)
        return page([f"{len(pages)}-{i}" for i in range(1000)], len(pages))

    web.call(endless, target="list-type")
    check(lt.load("s3://b/model.safetensors.index.json"), wanted)
    assert len(pages) == 5


def test_the_page_on_remote_files(minio):
    from python.test_manual import run_examples

    embedding = np.arange(1200.0).reshape(300, 4)
    np.save("rows.npy", embedding)
    minio.client.create_bucket(Bucket="bucket")
    minio.name = "bucket"
    minio.put("model/model.safetensors", save({"embedding": embedding}))
    minio.put("rows/0.npy", Path("rows.npy"))
    names = run_examples("docs/remote.md")
    check(names["weights"], {"embedding": embedding})
    np.testing.assert_array_equal(names["rows"], embedding[100:200])
    assert sum(len(batch["x"]) for batch in names["loader"]) == 300
