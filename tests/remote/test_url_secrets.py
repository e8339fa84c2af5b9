"""Certificates, redirects and proxies, and where passwords and signed queries may go."""

import base64
import json
import pickle
from pathlib import Path

import lazytensor as lt
import numpy as np
import pytest
from remote.objects import check, serve, weights, write_shards
from safetensors.numpy import save
from servers import FileServer, Proxy

SECRET = "hunter2"


def with_secrets(url):
    return url.replace("://", f"://user:{SECRET}%21@") + f"?Signature={SECRET}&a=b/c"


@pytest.fixture
def other(web, closing):
    """The same files, on another host."""
    return closing(FileServer(web.root, host="127.0.0.2"))


@pytest.fixture
def secure(web, closing):
    return closing(FileServer(web.root, tls=True))


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"])
def test_certificates_are_verified(secure, monkeypatch, variable):
    url = serve(secure)
    with pytest.raises(OSError, match="certificate is not trusted"):
        lt.open(url)
    assert not secure.requests
    monkeypatch.setenv(variable, str(secure.certificate))
    check(lt.load(url), weights())
    with pytest.raises(OSError, match="certificate is not trusted"):
        lt.open(url.replace("127.0.0.1", "localhost"))


def test_a_proxy_is_used_unless_the_host_is_exempt(web, closing, monkeypatch):
    url, proxy = serve(web), closing(Proxy(web.url))
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "")
    check(lt.load(url), weights())
    count = len(proxy.requests)
    assert count == len(web.requests)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    check(lt.load(url), weights())
    assert len(proxy.requests) == count


def test_the_secrets_go_with_every_shard(web):
    wanted = write_shards(web.root / "m", 3)
    check(lt.load(with_secrets(f"{web.url}/m/model.safetensors.index.json")), wanted)
    basic = "Basic " + base64.b64encode(f"user:{SECRET}!".encode()).decode()
    for request in web.requests:
        assert request.target.endswith(f"?Signature={SECRET}&a=b/c")
        assert request.headers["authorization"] == basic


def test_a_presigned_url(s3):
    s3.put("a b.safetensors", save(weights()))
    where = {"Bucket": s3.name, "Key": "a b.safetensors"}
    client = s3.store.client_at(s3.store.url, signature_version="s3v4")
    url = client.generate_presigned_url("get_object", where)
    check(lt.load(url), weights())


def test_two_queries_are_two_files(web, other):
    for number in 0, 1:
        np.save(web.root / f"{number}.npy", np.full(4, number))
        web.redirect(f"{other.url}/{number}.npy", target=rf"get\?id={number}")
    dataset = lt.Dataset({"x": [f"{web.url}/get?id={number}" for number in (0, 1)]})
    assert [dataset[i]["x"] for i in (0, 7)] == [0, 1]


def test_no_message_or_pickle_has_a_secret(web, tool):
    good, missing = with_secrets(serve(web)), with_secrets(f"{web.url}/gone.safetensors")
    file = lt.open(good)
    shown = [repr(file)]
    for call in (
        lambda: lt.open(missing),
        lambda: lt.load(good, only="nothing"),
        lambda: file["nothing"],
        lambda: lt.Dataset({"x": good}),
        lambda: lt.Appender(good),
        lambda: lt.save({"a": np.zeros(1)}, good),
        lambda: lt.open(f"s3://key:{SECRET}/x@bucket/a.npy"),
        lambda: lt.open(f"ftp://user:{SECRET}@host/a.npy"),
    ):
        with pytest.raises((OSError, ValueError, KeyError)) as caught:
            call()
        shown.append(str(caught.value))
    assert f"{web.url}/gone.safetensors: no such file (HTTP 404)" in shown[1]
    for command in "ls", "stats", "hash", "load", "verify", "sum", "cache", "show", "doctor":
        for arguments in (good,), (good, "--json"), (missing,):
            done = tool.run(command, *arguments)
            shown.append(done.stdout + done.stderr)
    assert not [text for text in shown if SECRET in text]
    field = lt.Field(good, "a")
    for thing in file, file["a"][1:], field, lt.Dataset({"x": field}):
        assert SECRET.encode() not in pickle.dumps(thing)
    assert field.paths == [f"{web.url}/model.safetensors"]


@pytest.mark.parametrize(
    "form",
    [
        "http://{host}/my rows.safetensors?Signature={secret}",
        "http://{host}/rows.safetensors?as=attachment; filename=a&Signature={secret}",
        "http://user:a {secret}@{host}/rows.safetensors",
    ],
)
def test_a_space_in_a_url_lets_no_secret_out(web, tool, form):
    url = form.format(host=web.url.removeprefix("http://"), secret=SECRET)
    name = "my rows.safetensors" if "my rows" in form else "rows.safetensors"
    plain = serve(web, name, weights(rows=2))
    for call, cause in [
        (lambda: lt.Dataset({"x": url}), "it holds 3 tensors"),
        (lambda: lt.Appender(url), "it is not local"),
        (lambda: lt.save({"a": np.zeros(1)}, url), "not written"),
    ]:
        with pytest.raises((OSError, ValueError)) as caught:
            call()
        assert f"{plain}: {cause}" in str(caught.value)
        assert SECRET not in str(caught.value)
    assert f"{plain}: it is not local" in tool.run("sum", url).stderr


def test_another_host_gets_no_secret_and_is_remembered(web, other):
    url = serve(web)
    web.redirect(f"{other.url}/model.safetensors?signed=1", target=r"safetensors\?")
    check(lt.load(with_secrets(url)), weights())
    assert len(web.requests) == 2
    assert {request.target for request in other.requests} == {"/model.safetensors?signed=1"}
    assert not [request for request in other.requests if "authorization" in request.headers]


def test_a_redirect_that_has_expired_is_asked_for_again(web, other):
    url = serve(web)
    web.redirect(f"{other.url}/model.safetensors?old", target="safetensors$", times=1)
    web.redirect(f"{other.url}/model.safetensors?{SECRET}", target="safetensors$")
    file = lt.open(url)
    other.fail(403, target="old")
    check(lt.load(file), weights())
    other.fail(403)
    with pytest.raises(PermissionError, match="HTTP 403, after a redirect") as caught:
        lt.load(file)
    assert SECRET not in str(caught.value)


def test_keys_do_not_follow_a_redirect(minio, other, monkeypatch):
    monkeypatch.setenv("AWS_SESSION_TOKEN", SECRET)
    minio.proxy.redirect(serve(other), 307, target="safetensors$")
    minio.proxy.fail(404)
    check(lt.load(minio.url("model.safetensors")), weights())
    assert minio.proxy.requests[0].headers["x-amz-security-token"] == SECRET
    for request in other.requests:
        assert not [name for name in request.headers if name.startswith(("auth", "x-amz"))]


def test_redirects_that_are_not_followed(web, secure, monkeypatch):
    monkeypatch.setenv("CURL_CA_BUNDLE", str(secure.certificate))
    secure.redirect(serve(web))
    web.redirect(f"file://{web.root}/model.safetensors", target="file")
    web.redirect("/loop.npy", target="loop")
    with pytest.raises(OSError, match="from https to a URL that is not encrypted"):
        lt.open(f"{secure.url}/a.npy")
    assert not web.requests
    with pytest.raises(OSError, match="neither http nor https"):
        lt.open(f"{web.url}/file.npy")
    with pytest.raises(OSError, match="redirected in a loop"):
        lt.open(f"{web.url}/loop.npy")


def test_an_index_names_nothing_outside_its_folder(web, other):
    url = serve(other)
    (web.root / "m").mkdir()
    outside = [url, str(web.root / "model.safetensors"), "../model.safetensors", "s3://b/k"]
    for name in *outside, "%2e%2e/model.safetensors", "..%2fmodel.safetensors":
        text = json.dumps({"weight_map": {"a": name}})
        Path("local.json").write_text(text)
        (web.root / "m/index.json").write_text(text)
        (web.root / "m/config.json").write_text(json.dumps({"transformers_weights": name}))
        for path in f"{web.url}/m/index.json", "local.json", f"{web.url}/m/":
            with pytest.raises((ValueError, FileNotFoundError), match=r"inside the|is missing"):
                lt.open(path)
    assert not other.requests
    assert all(request.target.startswith("/m/") for request in web.requests)
    assert not [request for request in web.requests if "%2e" in request.target.lower()]


def test_external_data_of_onnx_is_not_on_another_host(web, other):
    import onnx

    (web.root / "w.data").write_bytes(bytes(8))
    member = onnx.TensorProto(name="w", data_type=1, dims=[2], data_location=1)
    member.external_data.add(key="location", value=f"{other.url}/w.data")
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], [member]))
    (web.root / "w.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(PermissionError, match="not a path within the model's folder"):
        lt.load(f"{web.url}/w.onnx")
    assert not other.requests


def test_a_program_exits_while_encrypted_reads_are_in_flight(secure, python, monkeypatch):
    monkeypatch.setenv("CURL_CA_BUNDLE", str(secure.certificate))
    # A context for each load keeps threads in handshakes, which use most of the TLS library.
    program = f"""
        import ctypes
        libc = ctypes.CDLL(None)
        # This runs last, so the threads have time to meet a library that has shut down.
        libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(100_000), None)
        import threading, lazytensor as lt
        loaded = threading.Event()
        def load():
            while True:
                with lt.Context():
                    lt.load({serve(secure)!r})
                loaded.set()
        for _ in range(8):
            threading.Thread(target=load, daemon=True).start()
        loaded.wait()
    """
    for _ in range(4):
        python(program)
