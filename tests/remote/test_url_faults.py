"""Servers that fail, stall, change a file or ignore what is asked."""

import os
import signal
import time
from pathlib import Path

import lazytensor as lt
import numpy as np
import pytest
from remote.objects import MIB, check, serve, weights
from safetensors.numpy import save
from servers import Reply

# Seconds after which a process counts as hanging.
PATIENCE = 60


def test_a_fifth_of_replies_fail(s3, tool):
    wanted = weights()
    lt.save(wanted, "w.safetensors")
    tool.ok("pack", "w.safetensors", "p.safetensors.ltz")
    for name in "w.safetensors", "w.safetensors.ltsum", "p.safetensors.ltz":
        s3.put(name, Path(name))
    s3.proxy.spoil(0.2)
    for _ in range(2):
        check(lt.load(s3.url("w.safetensors")), wanted)
        check(lt.load(s3.url("p.safetensors.ltz")), wanted)
    assert sum(bool(request.fault) for request in s3.proxy.requests) >= 3


def test_a_cut_body_goes_on_where_it_stopped(web):
    url = serve(web)
    web.cut(0.5, times=25)
    check(lt.load(url), weights())
    assert web.sent <= (web.root / "model.safetensors").stat().st_size + MIB // 2


@pytest.mark.parametrize("at", [None, 0.5])
def test_a_stall_is_tried_again(web, monkeypatch, at):
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "1")
    file = lt.open(serve(web))
    web.stall(at, times=1)
    check(lt.load(file), weights())
    assert sum(bool(request.fault) for request in web.requests) == 1


@pytest.mark.parametrize("header", [{"Retry-After": "1"}, {"RateLimit": '"api";r=0;t=1'}])
def test_a_wait_that_is_asked_for_is_kept(web, header):
    url = serve(web)
    web.fail(429, header, times=1)
    lt.open(url)
    assert web.requests[1].time - web.requests[0].time >= 1


def test_a_wait_may_be_given_as_a_date(web):
    web.fail(503, {"Retry-After": "Fri, 31 Dec 9999 23:59:59 GMT"})
    with pytest.raises(OSError, match=r"it asks for a wait of 25\d{10} s"):
        lt.open(f"{web.url}/a.npy")


def test_a_wait_of_hours_is_an_error(web):
    web.fail(503, {"Retry-After": "7200"})
    with pytest.raises(OSError, match=r"\(HTTP 503\); it asks for a wait of 7200 s"):
        lt.open(f"{web.url}/a.npy")
    assert len(web.requests) == 1


def test_giving_up_names_the_url_and_the_cause(web, monkeypatch):
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "0.05")
    url = f"{web.url}/a.npy"
    web.stall(None)
    with pytest.raises(OSError, match=rf"{url}: the server has not answered for 0.05 s.*gave up"):
        lt.open(url)
    monkeypatch.delenv("LAZYTENSOR_HTTP_TIMEOUT")
    with pytest.raises(OSError, match=r"s3://b/a.npy: cannot reach the server.*4 attempts"):
        lt.open("s3://b/a.npy")


def test_one_outage_ends_a_whole_load(web, tool):
    """Unlike Python, the tool goes on to report every tensor."""
    url = serve(web, tensors={f"t{i}": np.zeros(MIB, np.uint8) for i in range(8)})
    web.fail(503, {"Retry-After": "7200"}, target="safetensors$", after=1, times=1)
    web.fail(503, {"Retry-After": "300"}, target="safetensors$", after=1)
    with tool.start("load", url) as process:
        try:
            message = process.communicate(timeout=PATIENCE)[1]
        finally:
            process.kill()
    assert process.returncode == 1
    assert f"not read, after a failure of {url}: the server has failed (HTTP 503)" in message


def test_checksums_that_cannot_be_fetched_are_not_taken_for_absent(web):
    url = serve(web)
    web.fail(500, {"Retry-After": "7200"}, target=r"\.ltsum")
    with pytest.raises(OSError, match=r"\.ltsum: the server has failed"):
        lt.open(url)


def test_a_page_for_every_name_is_no_checksum_file(web):
    url = serve(web)
    web.fail(200, {"Content-Type": "text/html", "ETag": '"x"'}, b"<html>", target=r"\.ltsum")
    check(lt.load(url), weights())


@pytest.mark.parametrize(
    "settings", [{}, {"ignore": ["If-Match"]}, {"ignore": ["If-Match", "Range"]}], ids=str
)
def test_a_swap_in_the_middle_of_a_load_is_an_error(web, settings):
    web.set(**settings)
    url = serve(web)
    check(lt.load(url), weights())
    file = lt.open(url)
    web.call(lambda _: serve(web, tensors=weights(1)), after=2, times=1)
    with pytest.raises(OSError, match="has changed since it was opened"):
        lt.load(file)
    check(lt.load(url), weights(1))


def test_a_swap_and_a_deletion_in_a_bucket(s3):
    url = s3.put("w.safetensors", save(weights()))
    swapped = lt.open(url)
    s3.put("w.safetensors", save(weights(1)))
    deleted = lt.open(url)
    with pytest.raises(OSError, match="has changed since it was opened"):
        swapped["b"].load()
    s3.client.delete_object(Bucket=s3.name, Key="w.safetensors")
    with pytest.raises(OSError, match="deleted since it was opened"):
        deleted["b"].load()


def test_a_swap_behind_a_cut_first_reply_starts_the_open_again(web):
    url = serve(web)
    web.cut(0.5, times=1)
    web.call(lambda _: serve(web, tensors=weights(1)), times=1)
    check(lt.load(url), weights(1))


def test_a_date_pins_a_file_with_no_etag(web):
    url = serve(web)
    web.set(omit=["ETag"])
    web.add_headers({"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"})
    file = lt.open(url)
    check(lt.load(file), weights())
    web.heal()
    web.add_headers({"Last-Modified": "Mon, 01 Jan 2024 00:00:01 GMT"})
    with pytest.raises(OSError, match="has changed"):
        lt.load(file)


def test_with_nothing_to_pin_only_a_small_file_is_read(web):
    web.set(omit=["ETag", "Last-Modified"])
    with pytest.raises(ValueError, match="no ETag and no Last-Modified"):
        lt.open(serve(web))
    file = lt.open(serve(web, tensors=weights(rows=2)))
    serve(web, tensors=weights(1, rows=2))
    check(lt.load(file), weights(rows=2))


def test_far_into_a_file_a_server_must_give_ranges(web):
    with (web.root / "a.raw").open("wb") as out:
        out.truncate(200 * MIB)
    web.set(ignore=["Range"])
    tensor = lt.open_raw(f"{web.url}/a.raw", "U8")
    with pytest.raises(ValueError, match=r"the server ignores Range.*download the file"):
        tensor[-9:].load()


@pytest.mark.parametrize(
    "header", ["bytes 5-2/99", "bytes 7000000-7000009/12583160", "bytes 0-9/*", "lines 0-1/2", ""]
)
def test_a_wrong_range_is_never_used(web, header):
    file = lt.open(serve(web))
    etag = {"ETag": web.requests[0].headers.get("if-match", '"x"')}
    web.call(lambda _: Reply(206, {"Content-Range": header, **etag}, b"x" * 10), times=1)
    np.testing.assert_array_equal(file["a"][300].load(), weights()["a"][300])


def test_an_encoded_reply_is_refused(web):
    web.add_headers({"Content-Encoding": "gzip"})
    with pytest.raises(ValueError, match="Content-Encoding 'gzip'"):
        lt.open(serve(web))


def test_the_timeout_of_an_open(web):
    web.stall(None)
    with pytest.raises(TimeoutError, match="not opened within"):
        lt.open(f"{web.url}/a.npy", timeout=0.05)


READS = {
    "open": "lt.open(url)",
    "load": "lt.load(file)",
    "slice": "file['a'][:, 5:9].load()",
    "stats": "lt.stats(file)",
    "packed": "lt.load(packed)",
    "rows": "file['a'][[700, 300]]",
    "save": "lt.save(file, 'copy.safetensors')",
    "drop-in": "stock.get_tensor('c2')",
    "iterate": "list(lt.iterate(file))",
    "streamer": "lt.Streamer(file, '64MiB', groups=[['a']]).acquire(0)",
    "dataset's copy": "lt.Dataset({'x': file['a'].reshape(3, -1).T})",
    "dataset's offsets": "lt.Dataset({'x': lt.Field(file['b'], offsets=file['ends'])})",
    "mixture": "lt.Mix([lt.Dataset({'x': file['a']})] * 2)",
}


@pytest.mark.parametrize("read", READS)
def test_ctrl_c_stops_a_read_that_would_never_end(web, python, tool, monkeypatch, read):
    more = {"c2": np.zeros(9, np.uint8), "ends": np.array([0, 768], np.int16)}
    url = serve(web, tensors=weights() | more)
    if read == "packed":
        tool.ok("pack", web.root / "model.safetensors", web.root / "p.ltz")
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "3600")

    def interrupt(_):
        if Path("pid").exists():
            os.kill(int(Path("pid").read_text()), signal.SIGINT)
            Path("pid").unlink()
            web.stall(None)
            return Reply(503, {"Retry-After": "300"}, b"")

    web.call(interrupt)
    python(f"""
        import os, signal, numpy, lazytensor as lt, lazytensor.safetensors
        signal.alarm({PATIENCE})
        url = {url!r}
        file, stock = lt.open(url), lazytensor.safetensors.safe_open(url, "np")
        packed = {read == "packed"} and lt.open("{web.url}/p.ltz")
        with open("pid", "w") as out:
            out.write(str(os.getpid()))
        try:
            {READS[read]}
        except KeyboardInterrupt:
            del file, packed
        else:
            assert False
    """)


@pytest.mark.parametrize("command", ["convert", "stats", "verify"])
def test_ctrl_c_stops_the_tool(web, tool, monkeypatch, command):
    url = serve(web)
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "3600")
    web.stall(None, after=1, target="safetensors$")
    with tool.start(command, url, *["out.safetensors"] * (command == "convert")) as process:
        while not [request for request in web.requests if request.fault]:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(PATIENCE) == -signal.SIGINT
        finally:
            process.kill()
    assert not list(Path().iterdir())


def test_ctrl_c_stops_the_sorting_of_lengths(web, monkeypatch):
    np.save(web.root / "values.npy", np.zeros(400_000, "u2"))
    np.save(web.root / "ends.npy", np.arange(200_001) * 2)
    monkeypatch.setenv("LAZYTENSOR_HTTP_TIMEOUT", "30")
    field = lt.Field(f"{web.url}/values.npy", offsets=f"{web.url}/ends.npy")
    dataset = lt.Dataset({"x": field})
    web.stall(None, header="If-Match")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            signal.setitimer(signal.ITIMER_REAL, 0.3)
            lt.Loader(dataset, 4, "lengths")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert caught.value.__context__ is None, "the request must not have had to give up"


def test_the_nesting_of_a_checkpoint_needs_no_request_after_the_open(web, torch, monkeypatch):
    tensors = {f"w{i}": torch.zeros(17_000) for i in range(2300)}
    torch.save({"net": tensors, "steps": {3: (1, 2)}}, web.root / "c.pt")
    file = lt.open(f"{web.url}/c.pt")
    web.forget()
    lt.load_into(file, state := {"steps": {}})
    assert (state, web.requests) == ({"steps": {3: (1, 2)}}, [])
