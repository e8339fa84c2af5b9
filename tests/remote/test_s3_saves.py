"""Saves to S3. boto3 fetches what they stored, and safetensors and numpy read it."""

import io
import json
import re
import signal
import threading
import time
from pathlib import Path

import lazytensor
import numpy as np
import pytest
import safetensors.numpy
from servers import RECENT_LIBCURL, Proxy

MiB = 1 << 20
NAME = "run 1/a=b+c/ckpt.safetensors"
WRITES = "PUT|POST|DELETE"
COMPLETE = {"method": "POST", "target": "uploadId"}


def state(seed, nbytes=4000, count=3):
    random = np.random.default_rng(seed)
    return {f"t{i}": random.integers(0, 2**32, nbytes // 4, np.uint32) for i in range(count)}


def same(a, b):
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


def stored(s3, key):
    """The checkpoint, as a program that knows only safetensors and its indexes finds it."""
    if key in s3.keys():
        return safetensors.numpy.load(s3.get(key))
    files = json.loads(s3.get(f"{key}.index.json"))["weight_map"]
    folder = key[: key.rfind("/") + 1]
    shards = {name: safetensors.numpy.load(s3.get(folder + name)) for name in {*files.values()}}
    return {name: shards[file][name] for name, file in files.items()}


@pytest.mark.parametrize("nbytes", [0, 4000, 7 * MiB])
def test_a_file_has_the_bytes_and_checksums_of_a_local_save(s3, tool, nbytes):
    tensors = state(0, nbytes)
    lazytensor.save(tensors, s3.url(NAME))
    lazytensor.save(tensors, "local.safetensors")
    assert (s3.keys(), s3.uploads()) == ([NAME, f"{NAME}.ltsum"], [])
    assert same(stored(s3, NAME), tensors)
    for ending in "", ".ltsum":
        assert s3.get(NAME + ending) == Path(f"local.safetensors{ending}").read_bytes()
    tool.ok("verify", s3.url(NAME))
    lazytensor.save(tensors, s3.url(NAME), checksums=False)
    assert s3.keys() == [NAME]


@pytest.mark.parametrize("extra", [-4, 0, 4])
def test_a_file_can_end_at_the_end_of_a_part(minio, extra):
    for parts in 1, 2:
        values = state(1, parts * 8 * MiB - 128 + extra, 1)["t0"]
        lazytensor.save(values, minio.url("a.npy"))
        data = minio.get("a.npy")
        assert len(data) == parts * 8 * MiB + extra
        assert np.array_equal(np.load(io.BytesIO(data)), values)


@pytest.mark.parametrize("deflate", [False, True])
def test_an_npz_gets_its_headers_late(s3, deflate):
    tensors = state(2, 13 * MiB, 2)
    with lazytensor.Context(staging_bytes=16 * MiB):
        lazytensor.save(tensors, s3.url("a.npz"), deflate=deflate)
    assert same(dict(np.load(io.BytesIO(s3.get("a.npz")))), tensors)


def test_parts_go_side_by_side_within_the_staging_budget(minio):
    minio.proxy.set(delay=0.2)
    tensors = state(3, 30 * MiB)
    with lazytensor.Context(staging_bytes=40 * MiB):
        lazytensor.save(tensors, minio.url("a.safetensors"))
    assert 1 < minio.proxy.peak <= 5
    assert same(stored(minio, "a.safetensors"), tensors)


def test_each_form_replaces_each_other_and_leaves_nothing_of_it(s3, tool):
    neighbour = "run 1/a=b+c/ckpt-ema-00001-of-00002.safetensors"
    for seed, (shard_bytes, files) in enumerate([(0, 1), (4000, 4), (4000, 4), (8000, 3), (0, 1)]):
        before = set(s3.keys())
        lazytensor.save(state(seed), s3.url(NAME), shard_bytes=shard_bytes)
        assert same(stored(s3, NAME), state(seed))
        assert same(lazytensor.load(s3.url(NAME)), state(seed))
        keys = set(s3.keys()) - {neighbour}
        assert len(keys) == 2 * files and not any("-of-" in key for key in keys & before)
        tool.ok("verify", s3.url(NAME + ".index.json" * bool(shard_bytes)))
        s3.put(neighbour, b"another model's")
    assert neighbour in s3.keys()


def test_a_checkpoint_can_be_uploaded_replaced_downloaded_and_replaced(minio, here):
    lazytensor.save(state(0), "up/", shard_bytes=4000)
    url = minio.put_folder("m", here / "up")
    with pytest.raises(FileExistsError, match="it would delete shards that hold other tensors"):
        lazytensor.save({"other": np.zeros(3)}, f"{url}/")
    lazytensor.save(state(1), f"{url}/", shard_bytes=8000)
    assert len(minio.keys()) == 6
    (here / "m").mkdir()
    for key in minio.keys():
        (here / key).write_bytes(minio.get(key))
    assert same(lazytensor.load("m"), state(1))
    lazytensor.save(state(2), "m/", shard_bytes=4000)
    assert {it.name for it in Path("m").iterdir()} == {it.name for it in Path("up").iterdir()}


def test_shards_of_other_saves_stay_until_they_are_a_day_old(minio):
    def shard(hours):
        return f"ckpt-save-{int(time.time()) - hours * 3600:08x}00000000-00001-of-00002.safetensors"

    recent, old = shard(23), shard(25)
    for key in recent, old, f"{old}.ltsum":
        minio.put(key, safetensors.numpy.save({"unrelated": np.zeros(1)}))
    lazytensor.save(state(0), minio.url("ckpt.safetensors"), shard_bytes=4000)
    assert [key for key in minio.keys() if "00002.s" in key] == [recent]
    assert same(lazytensor.load(minio.url()), state(0))


def test_saves_that_overlap_leave_the_last_whole(minio):
    url = minio.url("ckpt.safetensors")
    lazytensor.save(state(0), url, shard_bytes=4000)

    def save_meanwhile(request):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", minio.store.url)
            lazytensor.save(state(1), url, shard_bytes=4000)

    minio.proxy.call(save_meanwhile, method="PUT", target=r"index\.json$", times=1)
    lazytensor.save(state(2), url, shard_bytes=4000)
    assert same(stored(minio, "ckpt.safetensors"), state(2))
    assert same(lazytensor.load(minio.url()), state(2))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("old", ["whole", "sharded", "uploaded whole", "uploaded sharded"])
@pytest.mark.parametrize("new", ["whole", "sharded"])
def test_readers_find_the_old_checkpoint_or_the_new_before_each_request(minio, here, old, new):
    """A kill leaves what is there between two requests."""
    options = {"whole": {}, "sharded": {"shard_bytes": 8000}}
    url, found = minio.url("m/ckpt.safetensors"), []
    if "uploaded" in old:
        (here / "up").mkdir()
        lazytensor.save(state(0), "up/ckpt.safetensors", **options[old.split()[1]])
        minio.put_folder("m", here / "up")
    else:
        lazytensor.save(state(0), url, **options[old])

    def look(request):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", minio.store.url)
            for tensors in lazytensor.load(url), lazytensor.load(minio.url("m")):
                found.append([same(tensors, state(seed)) for seed in (0, 1)].index(True))

    minio.proxy.call(look, method=WRITES)
    lazytensor.save(state(1), url, **options[new])
    look(None)
    assert found == sorted(found) and (found[0], found[-1]) == (0, 1)


@pytest.mark.parametrize("at", ["partNumber=2", r"\?uploadId", r"\.ltsum"])
def test_a_killed_save_leaves_the_old_file_or_the_new_and_the_next_works(s3, tool, at):
    url, old, new = s3.url("a.safetensors"), state(0, 3 * MiB), state(1, 3 * MiB)
    lazytensor.save(old, url)
    safetensors.numpy.save_file(new, "new.safetensors")
    s3.proxy.call(lambda _: saver.kill(), method="PUT|POST", target=at, times=1)
    s3.proxy.fail(method="PUT|POST", target=at)
    saver = tool.start("convert", "new.safetensors", url)
    saver.communicate()
    assert saver.returncode == -signal.SIGKILL
    s3.proxy.heal()
    assert same(lazytensor.load(url), new if "ltsum" in at else old)
    assert tool.run("verify", url).returncode == ("ltsum" in at)
    tool.ok("convert", "new.safetensors", url)
    tool.ok("verify", url)


def test_checksums_hold_for_their_own_version_and_no_other(s3, tool):
    url, tensors = s3.url("a.safetensors"), state(0, 400_000)
    lazytensor.save(tensors, url)
    sums = s3.client.get_object(Bucket=s3.name, Key="a.safetensors.ltsum")
    # Locally, a change of one bit is taken for damage.
    tensors["t1"][50_000] ^= 1
    s3.put("a.safetensors", s3.get("a.safetensors")[: -3 * 400_000] + b"".join(tensors.values()))
    assert same(lazytensor.load(url), tensors)
    assert "replaced" in tool.error("verify", url)
    # With the object's own ETag they are binding, even if all of it is different.
    s3.put(
        "a.safetensors",
        s3.get("a.safetensors")[: -3 * 400_000] + b"".join(state(9, 400_000).values()),
    )
    etag = s3.client.head_object(Bucket=s3.name, Key="a.safetensors")["ETag"].strip('"')
    metadata = dict.fromkeys(sums["Metadata"], etag)
    s3.client.put_object(
        Bucket=s3.name, Key="a.safetensors.ltsum", Body=sums["Body"].read(), Metadata=metadata
    )
    with pytest.raises(ValueError, match="do not match their checksum"):
        lazytensor.load(url)


@pytest.mark.parametrize("shard_bytes", [0, 9 * MiB])
def test_a_fifth_of_all_replies_can_fail(s3, tool, shard_bytes):
    s3.proxy.spoil(0.2, seed=shard_bytes)
    for seed in range(2):
        lazytensor.save(state(seed, 9 * MiB), s3.url(NAME), shard_bytes=shard_bytes)
        assert same(stored(s3, NAME), state(seed, 9 * MiB))
    assert any(request.fault for request in s3.proxy.requests)
    assert len(s3.keys()) == (8 if shard_bytes else 2)
    # An upload whose first reply was lost cannot be aborted, but has nothing in it.
    assert not any(parts for _, parts in s3.uploads())
    tool.ok("verify", s3.url(NAME + ".index.json" * bool(shard_bytes)))


def test_a_lost_reply_to_the_commit_is_made_up_for(s3, tool):
    s3.proxy.cut(None, times=1, **COMPLETE)
    lazytensor.save(state(0, 3 * MiB), s3.url(NAME))
    assert same(stored(s3, NAME), state(0, 3 * MiB))
    tool.ok("verify", s3.url(NAME))


@pytest.mark.parametrize("target", ["00002-of.*partNumber=2", r"00003-of.*\?uploadId", r"json$"])
def test_a_refused_request_takes_back_all_that_was_uploaded(s3, target):
    lazytensor.save(state(0), s3.url(NAME), shard_bytes=4000)
    before = s3.keys()
    s3.proxy.fail(403, method="PUT|POST", target=target)
    with pytest.raises(PermissionError, match=r"ckpt\.safetensors: not written: no permission"):
        lazytensor.save(state(1, 9 * MiB), s3.url(NAME), shard_bytes=9 * MiB)
    assert (s3.keys(), s3.uploads()) == (before, [])
    assert same(stored(s3, NAME), state(0))


def test_shards_stay_if_their_index_may_have_been_stored(minio):
    minio.proxy.cut(None, method="PUT", target="json$", times=1)
    minio.proxy.fail(403, method="PUT", target="json$")
    with pytest.raises(PermissionError, match="either the old content or the new"):
        lazytensor.save(state(0), minio.url(NAME), shard_bytes=4000)
    assert same(stored(minio, NAME), state(0))


def test_an_error_that_comes_with_a_status_of_200_fails_the_save(minio):
    minio.proxy.fail(200, body=b"  <Error><Code>InvalidPart</Code></Error>", **COMPLETE)
    with pytest.raises(OSError, match="HTTP 200 InvalidPart"):
        lazytensor.save(state(0, 3 * MiB), minio.url(NAME))
    assert (minio.keys(), minio.uploads()) == ([], [])


def test_one_file_needs_no_right_to_read_or_list(minio):
    minio.proxy.fail(403, method="GET|HEAD|DELETE")
    lazytensor.save(state(0), minio.url(NAME))
    assert same(stored(minio, NAME), state(0))


def test_parts_grow_so_that_a_large_file_has_under_10000(minio):
    minio.proxy.fail(403, target="partNumber")
    with (
        pytest.raises(PermissionError),
        lazytensor.Writer(minio.url(NAME), {"w": ("U8", (100_000, MiB))}) as out,
    ):
        for _ in range(100):
            out.write_rows("w", np.zeros((8, MiB), np.uint8))
    parts = [request for request in minio.proxy.requests if "partNumber" in request.query]
    assert {request.headers["content-length"] for request in parts} == {str(12 * MiB)}


def test_a_writer_takes_tensors_in_any_order(minio):
    tensors = state(0, 5 * MiB)
    with lazytensor.Writer(minio.url(NAME), tensors, shard_bytes=10 * MiB) as out:
        for name in reversed(tensors):
            out.write(name, tensors[name])
    assert same(stored(minio, NAME), tensors)


def test_a_failure_after_the_commit_says_so(minio):
    lazytensor.save(state(0), minio.url(NAME), shard_bytes=4000)
    minio.proxy.fail(403, method="DELETE")
    with pytest.raises(PermissionError, match=r"it has the new content.*cannot remove ckpt-save-"):
        lazytensor.save(state(1), minio.url(NAME), shard_bytes=4000)
    assert same(stored(minio, NAME), state(1))


@pytest.mark.parametrize("command", ["convert", "pack"])
def test_an_interrupt_ends_a_stalled_upload_and_aborts_it(s3, tool, monkeypatch, command):
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "3600")
    safetensors.numpy.save_file(state(0, 7 * MiB), "a.safetensors")
    stalled = threading.Event()
    s3.proxy.call(lambda _: stalled.set(), target="partNumber=2")
    s3.proxy.stall(None, target="partNumber")
    saver = tool.start(command, "a.safetensors", s3.url("a.safetensors.ltz"))
    assert stalled.wait(120)
    saver.send_signal(signal.SIGINT)
    saver.communicate(timeout=120)
    assert (saver.returncode, s3.keys(), s3.uploads()) == (-signal.SIGINT, [], [])


def test_the_tool_converts_and_packs_to_a_bucket(s3, tool, here):
    tensors = state(0, 4 * MiB)
    (here / "m").mkdir()
    safetensors.numpy.save_file(tensors, "m/model.safetensors")
    (here / "m/config.json").write_text('{"model_type": "x"}')
    tool.ok("convert", "m", s3.url("out/"), "--shard-size", "5MB")
    assert same(stored(s3, "out/model.safetensors"), tensors)
    assert s3.get("out/config.json") == b'{"model_type": "x"}'
    tool.ok("convert", s3.url("out/"), s3.url("packed.safetensors.ltz"), "--shard-size", "9MB")
    assert same(lazytensor.load(s3.url("packed.safetensors.ltz")), tensors)
    tool.ok("pack", "m/model.safetensors", s3.url("a.safetensors.ltz"))
    tool.ok("unpack", s3.url("a.safetensors.ltz"), s3.url("b.safetensors"))
    assert s3.get("b.safetensors") == (here / "m/model.safetensors").read_bytes()
    assert "cannot make a whole folder appear at once" in tool.error("pack", "m", s3.url("p"))


def test_a_writer_and_a_merge_go_from_a_bucket_to_a_bucket(s3, tool):
    weight, factor = np.arange(6, dtype="f4").reshape(2, 3), np.ones((2, 1), "f4")
    lora = {"fc.lora_A.weight": weight[:1], "fc.lora_B.weight": factor}
    lazytensor.save({"fc.weight": weight}, s3.url("base/"))
    with lazytensor.Writer(s3.url("lora/adapter_model.safetensors"), lora) as out:
        for name in reversed(lora):
            out.write(name, lora[name])
    s3.put("base/config.json", b'{"model_type": "x"}')
    s3.put("lora/adapter_config.json", b'{"peft_type": "LORA", "r": 1, "lora_alpha": 2}')
    tool.ok("merge", s3.url("base/"), s3.url("lora/"), s3.url("out/"))
    assert same(stored(s3, "out/model.safetensors"), {"fc.weight": weight + 2 * weight[:1]})
    assert s3.get("out/config.json") == b'{"model_type": "x"}'
    tool.ok("merge", s3.url("base/"), s3.url("lora/"), "local/")
    assert [path.name for path in Path("local").glob("*.json")] == ["config.json"]
    assert "for an adapter" in tool.error("merge", "local", s3.url("lora/"), s3.url("lora/"))


def test_a_save_in_the_background_keeps_its_endpoint_and_outlasts_the_script(minio, python):
    minio.proxy.set(delay=0.05)
    python(f"""
        import os, lazytensor, numpy as np
        tensors = {{f"t{{i}}": np.full(1000, i) for i in range(3)}}
        lazytensor.save_async(tensors, "{minio.url(NAME)}", shard_bytes=8000)
        os.environ["AWS_SECRET_ACCESS_KEY"] = "wrong"
    """)
    assert same(stored(minio, NAME), {f"t{i}": np.full(1000, i) for i in range(3)})


@pytest.mark.parametrize("recent", [False, True])
def test_uploads_are_signed_under_tls_by_each_libcurl(s3, tool, closing, monkeypatch, recent):
    if recent:
        monkeypatch.setenv("LAZYTENSOR_CURL", str(RECENT_LIBCURL))
    proxy = closing(Proxy(s3.store.url, tls=True))
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(proxy.certificate))
    safetensors.numpy.save_file(state(0, 9 * MiB, 2), "a.safetensors")
    for _ in range(2):
        tool.ok("convert", "a.safetensors", s3.url(NAME), "--shard-size", "10MB")
    assert same(stored(s3, NAME), state(0, 9 * MiB, 2)) and len(s3.keys()) == 6


def test_what_cannot_be_written_is_refused_with_its_cause(minio, web, monkeypatch):
    for nbytes in 4000, 4 * MiB:
        with pytest.raises(
            FileNotFoundError, match=r"s3://absent/a.npz: not written: no such bucket"
        ):
            lazytensor.save(state(0, nbytes), "s3://absent/a.npz")
    with pytest.raises(ValueError, match="the scheme 'http' can only be read"):
        lazytensor.save(state(0), f"{web.url}/a.npz")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    for name in "a.npz", "a.safetensors":
        with pytest.raises(PermissionError, match=r"not written: .*check the secret key"):
            lazytensor.save(state(0), minio.url(name))
    assert minio.keys() == []


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_distributed_checkpoint_is_replaced_in_a_bucket(s3, torch, here):
    import torch.distributed.checkpoint as dcp
    from lazytensor.dcp import Reader, Writer

    def save(seed):
        tensors = {"w": torch.full((1500, 1500), float(seed)), "step": seed}
        dcp.save(tensors, storage_writer=Writer(s3.url("run")))

    def load(**source):
        dcp.load(found := {"w": torch.empty(1500, 1500), "step": None}, **source)
        return found["w"].unique().tolist(), found["step"]

    under_way = f"run/__1_0.{int(time.time()):08x}00000000.distcp"
    for key in under_way, "run/__1_0.0000000100000000.distcp", "run/__0_0.distcp", "run/notes":
        s3.put(key, b"")
    save(1)
    save(2)
    kept = [key for key in s3.keys() if not re.search(r"/(\.metadata|__0_0\.\w{16}\.)", key)]
    assert (len(s3.keys()), kept) == (6, [under_way, "run/notes"])
    s3.proxy.fail(403, method="PUT", target=r"\.metadata")
    with pytest.raises(dcp.CheckpointException):
        save(3)
    assert load(storage_reader=Reader(s3.url("run"))) == ([2.0], 2)
    (here / "run").mkdir()
    for key in s3.keys():
        (here / key).write_bytes(s3.get(key))
    assert load(checkpoint_id="run") == ([2.0], 2)
