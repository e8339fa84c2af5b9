"""hf:// names, against a stand-in for the Hub on loopback."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from safetensors.numpy import save_file
from servers import Hub

TOKEN = "hf_secret0123456789"


@pytest.fixture
def start(closing, here, monkeypatch):
    def start(**options):
        hub = closing(Hub(here / "hub", **options))
        monkeypatch.setenv("HF_ENDPOINT", f"{hub.url}/")
        return hub

    # What a context remembers is by the endpoint's port, which a later test could be given again.
    with lazytensor.Context():
        yield start


@pytest.fixture
def hub(start):
    return start()


def write_model(folder, seed, shards=3, size=600_000):
    """Shards of one tensor each, with their index, by other libraries. Returns the tensors."""
    folder, rng = Path(folder), np.random.default_rng(seed)
    folder.mkdir(parents=True)
    tensors = {f"w{n}": rng.random(size, "f4") for n in range(shards)}
    names = {name: f"model-{n + 1:05}-of-{shards:05}.safetensors" for n, name in enumerate(tensors)}
    for name, file in names.items():
        save_file({name: tensors[name]}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": names}))
    (folder / "config.json").write_text("{}")
    return tensors


def publish(hub, seed=0, name="o/m", branch="main", **options):
    tensors = write_model(f"version{seed}", seed, **options)
    return tensors, hub.commit(name, Path(f"version{seed}"), branch)


def check(source, tensors, **options):
    found = lazytensor.load(source, "numpy", **options)
    assert found.keys() == tensors.keys()
    assert all(np.array_equal(found[name], tensors[name]) for name in found)


def client(code):
    """Runs huggingface_hub, which reads the environment as it is imported."""
    command = [sys.executable, "-c", f"from huggingface_hub import *\n{code}"]
    env = {**os.environ, "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
    return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_the_stand_in_satisfies_the_hubs_own_client(hub):
    write_model("files/sub folder", 0)
    commit = hub.commit("o/m", Path("files"))
    for name in "datasets/o/d", "o/gated", "o/private":
        hub.commit(name, Path("files"))
    hub.repositories["o/gated"].gated = hub.repositories["o/private"].private = True
    hub.repositories["o/private"].readers.add(TOKEN)
    hub.renamed["o/old"], hub.page_size = "o/m", 2
    lines = client(f"""
print(snapshot_download("o/m"))
print(snapshot_download("o/d", repo_type="dataset"))
print(snapshot_download("o/private", token="{TOKEN}"))
print(snapshot_download("o/old"))
print(len(list(list_repo_tree("o/m", "sub folder"))))
for name, file, revision in [
    ("o/none", "x", None), ("o/private", "x", None), ("o/gated", "x", None),
    ("o/m", "x", "none"), ("o/m", "x", None),
]:
    try:
        hf_hub_download(name, file, revision=revision)
    except Exception as error:
        print(type(error).__name__)
""").splitlines()
    assert Path(lines[0]).name == commit
    for copy in lines[:4]:
        subprocess.run(["diff", "-r", "files", copy], check=True)
    assert lines[4:] == [
        "5",
        *["RepositoryNotFoundError"] * 2,
        "GatedRepoError",
        "RevisionNotFoundError",
        "RemoteEntryNotFoundError",
    ]
    assert hub.cdn.sent > 0


@pytest.mark.parametrize("options", [{}, {"mirror": True}, {"mirror": True, "redirects": True}])
def test_each_file_is_resolved_once(start, options):
    hub = start(**options)
    tensors, _ = publish(hub, size=3_000_000)
    check("hf://o/m", tensors)
    assert sum("/api/models/" in r.path for r in hub.front.requests) == 2
    check("hf://o/m/", tensors)
    assert hub.resolves(".safetensors") == 3 and hub.resolves("config.json") == 1
    assert not [r for r in hub.front.requests + hub.cdn.requests if r.status >= 400]


def test_the_disk_cache_serves_each_commit_its_own_bytes(hub):
    def load_anew(name, tensors):
        with lazytensor.Context(disk_cache="cache", disk_cache_bytes="64MiB"):
            check(name, tensors)

    old, commit = publish(hub)
    load_anew("hf://o/m", old)
    new, _ = publish(hub, 1)
    load_anew("hf://o/m", new)
    for server in hub.front, hub.cdn:
        server.fail(404, method="GET", header="Range")
    load_anew("hf://o/m", new)
    load_anew(f"hf://o/m@{commit}", old)


def test_a_slice_fetches_little(hub):
    tensors, _ = publish(hub, shards=1, size=8_000_000)
    lazy = lazytensor.open("hf://o/m/model-00001-of-00001.safetensors")["w0"]
    assert np.array_equal(np.asarray(lazy[5_000_000:5_001_000]), tensors["w0"][5_000_000:5_001_000])
    assert len(hub.front.requests) <= 3 and len(hub.cdn.requests) <= 2 and hub.cdn.sent < 2 << 20


def test_revisions(hub):
    first, commit = publish(hub, 0)
    main, _ = publish(hub, 1)
    pull, _ = publish(hub, 2, branch="refs/pr/7")
    branch, _ = publish(hub, 3, branch="team/new")
    hub.renamed["o/old"] = "o/m"
    for name, tensors in [
        (f"o/m@{commit}", first),
        ("models/o/m@main/./model.safetensors.index.json", main),
        ("o/m/model.safetensors", main),
        ("o/old", main),
        ("o/m@refs/pr/7", pull),
        ("o/m@refs%2Fpr%2F7/", pull),
        ("o/m@team%2Fnew", branch),
    ]:
        check(f"hf://{name}", tensors)


@pytest.mark.parametrize("after", range(1, 7))
def test_a_push_during_an_open_mixes_nothing(hub, after):
    old, _ = publish(hub, 0, size=100)
    new = write_model("new", 1, size=100)
    hub.front.heal()
    hub.front.call(lambda _: hub.commit("o/m", Path("new")) and None, after=after, times=1)
    hub.front.call(hub.answer)
    file = lazytensor.open("hf://o/m")
    check(file, old)
    check("hf://o/m", new)


def test_an_expired_url_is_resolved_again_once(hub):
    tensors, _ = publish(hub, shards=1, size=8_000_000)
    file = lazytensor.open("hf://o/m")
    hub.expire()
    check(file, tensors)
    assert hub.resolves(".safetensors") == 2
    hub.cdn.fail(403)
    with pytest.raises(PermissionError, match=r"hf://o/m@\w+/model-.*HTTP 403") as caught:
        lazytensor.load(file, "numpy")
    assert "Signature" not in str(caught.value) and hub.resolves(".safetensors") < 12


def test_failing_replies_spoil_no_value(hub):
    tensors, _ = publish(hub)
    hub.front.heal()
    for server in hub.front, hub.cdn:
        server.fail(503, share=0.2)
    hub.cdn.cut(share=0.2)
    hub.front.call(hub.answer)
    check("hf://o/m", tensors)
    assert any(request.status == 503 for request in hub.front.requests + hub.cdn.requests)


def test_subfolders_patterns_and_datasets(hub):
    tensors = write_model("files/text encoder#1", 0)
    for n in range(12):
        Path(f"files/data/{n // 5}").mkdir(parents=True, exist_ok=True)
        np.save(f"files/data/{n // 5}/part-{n}.npy", np.arange(10 * n, 10 * n + 10))
    hub.commit("datasets/o/d", Path("files"))
    hub.page_size = 2
    check("hf://datasets/o/d/text encoder#1", tensors)
    paths = [f"hf://datasets/o/d/data/0/part-{n}.npy" for n in range(5)]
    for source, count in ("hf://datasets/o/d/data/**/*.npy", 120), (paths, 50):
        hub.front.forget()
        (batch,) = lazytensor.Loader(lazytensor.Dataset({"x": source}), 200)
        assert np.array_equal(batch["x"], np.arange(count))
        assert sum("/revision/" in request.path for request in hub.front.requests) == 1
    with pytest.raises(ValueError, match=r"one of its subfolders \(.*text encoder#1"):
        lazytensor.open("hf://datasets/o/d")


def test_checksums_and_packed_files(hub, tool):
    tensors = write_model("plain", 0)
    Path("files").mkdir()
    lazytensor.save(tensors, "files/a.safetensors")
    lazytensor.save(tensors, "files/model.safetensors.ltz")
    with Path("files/a.safetensors").open("r+b") as file:
        file.seek(3_000_000)
        byte = file.read(1)[0]
        file.seek(3_000_000)
        file.write(bytes([byte ^ 1]))
    hub.commit("o/m", Path("files"))
    check("hf://o/m", tensors)
    assert "do not match their checksum" in tool.error("verify", "hf://o/m/a.safetensors")
    assert "can only be read" in tool.error("convert", "plain", "hf://o/m/b.safetensors")


@pytest.mark.parametrize("place", ["variable", "home", "HF_HOME", "HF_TOKEN_PATH"])
def test_the_token_goes_to_the_hub_alone(hub, home, monkeypatch, place):
    tensors, _ = publish(hub)
    hub.repositories["o/m"].private = True
    hub.repositories["o/m"].readers.add(TOKEN)
    file = home / (".cache/huggingface/token" if place == "home" else "other/token")
    file.parent.mkdir(parents=True)
    file.write_text("hf_older\n" if place == "variable" else f"{TOKEN}\n")
    if place != "home":
        values = {"variable": TOKEN, "HF_HOME": "~/other", "HF_TOKEN_PATH": str(file)}
        monkeypatch.setenv(place.replace("variable", "HF_TOKEN"), values[place])
    opened = lazytensor.open("hf://o/m")
    hub.expire()
    check(opened, tensors)
    assert {r.headers["authorization"] for r in hub.front.requests} == {f"Bearer {TOKEN}"}
    assert hub.cdn.requests and TOKEN not in repr(hub.cdn.requests)
    assert TOKEN.encode() not in pickle.dumps(opened)
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    with pytest.raises(PermissionError):
        lazytensor.open("hf://o/m")


def test_a_link_or_a_redirect_takes_no_token_elsewhere(hub, web, monkeypatch):
    tensors, commit = publish(hub)
    (web.root / "o/m/resolve").mkdir(parents=True)
    (web.root / "o/m/resolve" / commit).symlink_to(Path("version0").resolve())
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.front.heal()
    hub.front.fail(
        200,
        {"Link": f'<{web.url}/more?cursor=1>; rel="next"'},
        b'[{"path": "config.json", "type": "file"}]',
        target="/tree/",
        times=1,
    )
    hub.front.redirect(f"{web.url}{{target}}", target="index.json")
    hub.front.call(hub.answer)
    check("hf://o/m", tensors)
    assert web.requests and all("index.json" in r.path for r in web.requests)
    assert TOKEN not in repr(web.requests)


@pytest.mark.parametrize(
    ("name", "token", "cause"),
    [
        ("o/none", "", "no such repository, or it is private (HTTP 401); if so, set HF_TOKEN"),
        ("o/private", TOKEN, "no such repository, or it is private (HTTP 404); then the token"),
        ("o/gated", "", "is gated (HTTP 401); ask for access on its page, and set HF_TOKEN"),
        ("o/gated/config.json", TOKEN, "is gated (HTTP 403); ask for access on its page, as the"),
        ("o/m@none", TOKEN, "hf://o/m@none: the repository has no such revision"),
        (f"o/m@{'0' * 40}", "", "the repository has no such revision"),
        ("o/m/none.npy", TOKEN, "/none.npy: the repository has no such file"),
        ("o/m/none/", "", "the repository has no such"),
        ("o/m/../../x/y", "", "cannot have '..'"),
        ("o/m", "two\nlines", "a token has a line break"),
        *[
            (name, "", "not of the form")
            for name in ("", "gpt2", "o/m@", "o/m@..", "../m", "o/m?x")
        ],
    ],
)
def test_errors_name_their_cause_and_no_token(hub, tool, monkeypatch, name, token, cause):
    publish(hub, size=1)
    for kind in "gated", "private":
        hub.commit(f"o/{kind}", Path("version0"))
        setattr(hub.repositories[f"o/{kind}"], kind, True)
    monkeypatch.setenv("HF_TOKEN", token)
    message = tool.error(f"hf://{name}")
    assert cause in message and "hf://" in message and TOKEN not in message


def test_errors_of_mirrors_and_of_other_servers(start, tool, monkeypatch):
    hub = start(mirror=True)
    publish(hub, size=1)
    assert "no such repository or revision (HTTP 404)" in tool.error("hf://o/m@none")
    hub.front.heal()
    hub.front.fail(200, body=b"<html>", target="/revision/", times=1)
    page = b'[{"path": "a", "type": "file"}]'
    hub.front.fail(200, {"Link": '</x?cursor=1>; rel="next"'}, page, target="/tree/")
    hub.front.call(hub.answer)
    assert "no description of a commit; check HF_ENDPOINT" in tool.error("hf://o/m")
    assert "the list of files does not end" in tool.error("hf://o/m")
    monkeypatch.setenv("HF_ENDPOINT", hub.url.replace("//", "//user:secret@"))
    assert "HF_ENDPOINT must be" in tool.error("hf://o/m")


def test_what_is_downloaded_is_used(hub, monkeypatch):
    tensors, _ = publish(hub)
    pickled = pickle.dumps(lazytensor.open("hf://o/m"))
    client("""
for name in "model.safetensors.index.json", "model-00002-of-00003.safetensors":
    hf_hub_download("o/m", name)
""")
    hub.front.forget()
    with lazytensor.Context():
        file = pickle.loads(pickled)
        check(file, tensors)
    assert (hub.resolves("00002-of-00003.safetensors"), hub.resolves(".safetensors")) == (0, 2)
    assert np.array_equal(np.asarray(file["w1"].map()), tensors["w1"])

    newer, _ = publish(hub, 1)
    check("hf://o/m", newer)
    hub.front.heal()
    hub.front.fail(501)
    with pytest.raises(OSError, match="HF_HUB_OFFLINE=1 would use"):
        lazytensor.open("hf://o/m")

    hub.front.forget()
    monkeypatch.setenv("HF_HUB_OFFLINE", "true")
    check("hf://o/m/model-00002-of-00003.safetensors", {"w1": tensors["w1"]})
    for name in "o/m", "o/m@other", "o/other":
        with lazytensor.Context(), pytest.raises(FileNotFoundError):
            lazytensor.open(f"hf://{name}")
    assert not hub.front.requests


def test_offline(hub, tool, monkeypatch):
    tensors, _ = publish(hub)
    hub.commit("o/part", Path("version0"))
    monkeypatch.setenv("HF_HUB_CACHE", "elsewhere")
    client('snapshot_download("o/m"); snapshot_download("o/part", allow_patterns="*1-of*")')
    hub.front.forget()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    check("hf://o/m", tensors, mmap=True)
    with pytest.raises(FileNotFoundError, match=r"00002-of.*not in the Hub's cache"):
        lazytensor.Dataset({"x": "hf://o/part/*.safetensors"})
    assert "not in the Hub's cache, and HF_HUB_OFFLINE is set" in tool.error("hf://o/none")
    assert not hub.front.requests
