"""Every format and way of reading, by URL, and the requests that each takes."""

import json
import os
import pickle
import struct
from pathlib import Path

import lazytensor as lt
import numpy as np
import pytest
from remote.objects import MIB, check, serve, weights, write_shards
from safetensors.numpy import load_file, save_file


@pytest.fixture(params=["http", "s3"])
def publish(request):
    """Takes a local folder, and gives its URL."""
    if request.param == "s3":
        return lambda folder: request.getfixturevalue("minio").put_folder("m", Path(folder))
    web = request.getfixturevalue("web")

    def move(folder):
        Path(folder).rename(web.root / "m")
        return f"{web.url}/m"

    return move


def test_each_format(publish, tool):
    import gguf
    import onnx

    wanted = weights(rows=128)
    Path("m").mkdir()
    save_file(wanted, "m/w.safetensors")
    np.savez("m/w.npz", **wanted)
    np.savez_compressed("m/deflated.npz", **wanted)
    np.save("m/a.npy", wanted["a"])
    (wanted["a"].tofile("m/a.raw"), Path("m/empty.raw").touch())
    writer = gguf.GGUFWriter("m/w.gguf", "llama")
    for name, values in wanted.items():
        writer.add_tensor(name, values)
    (writer.write_header_to_file(), writer.write_kv_data_to_file(), writer.write_tensors_to_file())
    writer.close()
    members = [onnx.numpy_helper.from_array(values, name) for name, values in wanted.items()]
    model = onnx.helper.make_model(onnx.helper.make_graph([], "g", [], [], members))
    onnx.save(model, "m/w.onnx", save_as_external_data=True, location="w.data")
    tool.ok("pack", "m/w.safetensors", "m/packed.safetensors.ltz")
    hashes = tool.hashes("m/w.safetensors")
    url = publish("m")
    names = "w.safetensors w.npz deflated.npz w.gguf w.onnx packed.safetensors.ltz"
    for name in *names.split(), "packed.safetensors":
        check(lt.load(f"{url}/{name}"), wanted)
        assert tool.hashes(f"{url}/{name}") == hashes
    np.testing.assert_array_equal(*lt.load(f"{url}/a.npy").values(), wanted["a"])
    np.testing.assert_array_equal(lt.open_raw(f"{url}/a.raw", "F32", (-1, 2048)), wanted["a"])
    assert lt.open_raw(f"{url}/empty.raw", "U8").shape == (0,)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_checkpoints_of_pytorch(publish, torch):
    import torch.distributed.checkpoint as dcp

    wanted = weights(rows=64)
    state = {name: torch.from_numpy(values) for name, values in wanted.items()}
    dcp.save(state, checkpoint_id="m/step.1")
    torch.save(state, "m/w.pt")
    url = publish("m")
    for name in "w.pt", "step.1", "step.1/":
        check(lt.load(f"{url}/{name}"), wanted)


def test_folders_and_indexes(publish):
    wanted = write_shards(Path("m"), 5, "part {} of {} +%41é?#.safetensors")
    url = publish("m")
    for ending in "", "/", "/model.safetensors", "/model.safetensors.index.json":
        check(lt.load(url + ending), wanted)


def test_a_folder_that_is_named_as_a_file(minio):
    wanted = write_shards(Path("m"), 2)
    check(lt.load(minio.put_folder("last.ckpt", Path("m"))), wanted)


def test_slices_casts_statistics_and_streams(publish):
    wanted = weights()
    Path("m").mkdir()
    lt.save(wanted, "m/model.safetensors")
    url = publish("m")
    file, a = lt.open(url), wanted["a"]
    for index in np.s_[5:300], np.s_[:, 100:200], np.s_[::97, ::3], np.s_[-1]:
        np.testing.assert_array_equal(file["a"][index].load(), a[index])
    np.testing.assert_array_equal(file["a"].T.load(), a.T)
    np.testing.assert_array_equal(file["a"][[700, 3, 3]], a[[700, 3, 3]])
    np.testing.assert_array_equal(file["a"].load(dtype="F16"), a.astype(np.float16))
    assert lt.stats(file["a"]).max == a.max()
    check(dict(lt.iterate(url)), wanted)
    check(lt.load(url, mmap=True), wanted)
    check(lt.load(pickle.loads(pickle.dumps(file))), wanted)


def test_a_streamer_goes_round_a_model_that_is_over_its_budget(publish):
    wanted = {f"h.{i}.w": weights(i, rows=128)["a"] for i in range(8)}
    Path("m").mkdir()
    lt.save(wanted, "m/model.safetensors", shard_bytes="3MiB")
    with lt.Streamer(publish("m"), "4MiB", groups=[[name] for name in wanted]) as streamer:
        for group, name in 2 * list(enumerate(wanted)):
            with streamer.acquire(group) as tensors:
                check(tensors, {name: wanted[name]})


def test_damage_is_found_by_the_checksums(publish, tool):
    Path("m").mkdir()
    lt.save(weights(), "m/model.safetensors")
    with Path("m/model.safetensors").open("r+b") as file:
        byte = os.pread(file.fileno(), 1, 5 * MIB)
        os.pwrite(file.fileno(), bytes([byte[0] ^ 1]), 5 * MIB)
    url = publish("m") + "/model.safetensors"
    with pytest.raises(ValueError, match="checksum"):
        lt.load(url)
    assert "checksum" in tool.error("verify", url)


def test_patterns_and_batches(s3):
    rows = np.arange(3000, dtype=np.int32).reshape(-1, 10)
    for number, part in zip((1, 2, 10), np.split(rows, 3), strict=True):
        np.save("part.npy", part)
        s3.put(f"data/{'deep/' * (number == 10)}part-{number}.npy", Path("part.npy"))
    assert len(lt.Dataset({"x": s3.url("data/part-?.npy")})) == 200
    dataset = lt.Dataset({"x": s3.url("data/**/part-*.npy")})
    batches = [batch["x"].copy() for batch in lt.Loader(dataset, 50, "blocks", framework="numpy")]
    assert sorted(np.concatenate(batches).tolist()) == rows.tolist()


@pytest.mark.parametrize("shuffle", [False, True])
def test_crops_are_fetched_once(web, shuffle):
    volume = np.random.default_rng(0).integers(0, 4000, (48, 512, 1024), np.uint16)
    np.save(web.root / "v.npy", volume)
    field = lt.Field(f"{web.url}/v.npy", window=(16, 256, 64), origins=True)
    for batch in lt.Loader({"x": field}, 8, shuffle):
        for crop, (_, z, y, x) in zip(batch["x"], batch["x_origins"], strict=True):
            assert np.array_equal(crop, volume[z : z + 16, y : y + 256, x : x + 64])
    # Each crop spans a sixth of the volume, and there are 96.
    assert web.sent < 1.5 * volume.nbytes


def test_a_web_server_has_no_patterns(web):
    with pytest.raises(ValueError, match="http cannot list folders; name a file or an index"):
        lt.Dataset({"x": f"{web.url}/part-*.npy"})
    with pytest.raises(FileNotFoundError, match="has no model of a usual name"):
        lt.open(web.url)


def test_what_needs_a_local_file_says_so(web, tool):
    np.save(web.root / "a.npy", np.zeros((3, 2)))
    url = f"{web.url}/a.npy"
    assert "not local" in tool.error("sum", url)
    assert "not local" in tool.error("cache", url)
    with pytest.raises(ValueError, match="not local, and only a local file can have rows added"):
        lt.Appender(url)
    with pytest.raises(ValueError, match="'http' can only be read"):
        lt.save({"a": np.zeros(1)}, f"{web.url}/out.safetensors")


def test_convert_brings_the_configuration(publish, tool):
    wanted = write_shards(Path("m"), 3)
    Path("m/config.json").write_text('{"model_type": "x"}')
    Path("m/tokenizer.json").write_text("{}")
    tool.ok("convert", publish("m"), "out/")
    check(load_file("out/model.safetensors"), wanted)
    assert Path("out/config.json").read_text() == '{"model_type": "x"}'
    assert Path("out/tokenizer.json").read_text() == "{}"


@pytest.mark.plain_build
def test_from_pretrained(publish, torch):
    tf = pytest.importorskip("transformers")
    from lazytensor.transformers import from_pretrained

    config = tf.GPT2Config(n_embd=64, n_layer=6, n_head=4, vocab_size=200, n_positions=16)
    original = tf.GPT2LMHeadModel(config).eval()
    original.generation_config.max_new_tokens = 7
    original.save_pretrained("m", max_shard_size="500KB")
    url, tokens = publish("m"), torch.arange(8)[None]
    for name, budget in (url, None), (f"{url}/model.safetensors.index.json", "700KB"):
        model = from_pretrained(tf.AutoModelForCausalLM, name, budget=budget)
        with torch.no_grad():
            assert torch.equal(model(tokens).logits, original(tokens).logits)
        assert (model.name_or_path, model.generation_config.max_new_tokens) == (name, 7)


def test_listing_2_gb_takes_two_requests_and_a_slice_one_more(web):
    size = 4 * MIB
    header = {
        f"model.layers.{i}.weight": {
            "dtype": "F32",
            "shape": [1024, 1024],
            "data_offsets": [i * size, (i + 1) * size],
        }
        for i in range(512)
    }
    text = json.dumps(header).encode()
    with (web.root / "model.safetensors").open("wb") as out:
        out.write(struct.pack("<Q", len(text)) + text)
        out.truncate(8 + len(text) + 512 * size)
    file = lt.open(f"{web.url}/model.safetensors")
    assert (len(file), len(web.requests)) == (512, 2)
    assert file["model.layers.300.weight"][256:512].load().nbytes == MIB
    assert (len(web.requests), web.sent) == (3, MIB + MIB // 2)


def test_a_file_with_checksums_opens_in_two_requests(s3):
    Path("m").mkdir()
    lt.save(weights(), "m/model.safetensors")
    lt.open(s3.put_folder("m", Path("m")) + "/model.safetensors")
    assert [request.status for request in s3.proxy.requests] == [206, 206]


def test_a_load_reads_each_byte_once_and_in_parallel(web):
    url = serve(web)
    web.set(delay=0.05)
    file = lt.open(url)
    web.forget()
    check(lt.load(file), weights())
    assert web.sent <= (web.root / "model.safetensors").stat().st_size
    assert 2 <= web.peak <= len(web.requests) <= 9


def test_small_tensors_share_a_request(web):
    wanted = {f"t{i}": np.full(1000, i, np.float32) for i in range(250)}
    file = lt.open(serve(web, tensors=wanted))
    web.forget()
    check(lt.load(file), wanted)
    assert len(web.requests) == 1


def test_shards_take_a_request_each(minio):
    wanted = write_shards(Path("m"), 40)
    check(lt.load(minio.put_folder("m", Path("m")) + "/"), wanted)
    # The listing, the index, and the check that the index still stands.
    assert len(minio.proxy.requests) == 40 + 3


def test_a_child_reads_what_its_parent_opened(web, python):
    python(f"""
        import os, threading, lazytensor as lt
        file = lt.open({serve(web)!r})
        wanted = file["a"].load().tobytes()
        busy = threading.Thread(target=lambda: [lt.load(file) for _ in range(5)])
        busy.start()
        for _ in range(5):
            if not (child := os.fork()):
                os._exit(file["a"].load().tobytes() != wanted)
            assert os.waitpid(child, 0)[1] == 0
        busy.join()
    """)


def test_local_files_load_no_libcurl(python):
    save_file({"a": np.zeros(3)}, "a.safetensors")
    python("""
        import lazytensor as lt
        lt.load("a.safetensors")
        assert "libcurl" not in open("/proc/self/maps").read()
    """)
