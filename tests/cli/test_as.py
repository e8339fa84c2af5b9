import numpy as np
import pytest
from oracle import FLOATS, describe_array, make_cold, pack_f4, save_typed
from safetensors.numpy import save_file
from xxhash import xxh3_64_hexdigest


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("f4")


@pytest.mark.parametrize("name", FLOATS)
def test_floats_are_cast_and_the_rest_left(each_way, tmp_path, name):
    floats = {k: normal(37, 11).astype(v) for k, v in FLOATS.items()}
    floats |= {"F32": normal(1500, 1001), "F16": np.zeros((0, 3), "f2")}
    others = {"I64": np.arange(5), "BOOL": np.ones(3, bool), "C64": np.ones(2, "c8")}
    typed = {k: (k, v.shape, v.tobytes()) for k, v in (floats | others).items()}
    path = save_typed(tmp_path / "a", typed)
    cast = {k: v.astype("f4").astype(FLOATS[name]) for k, v in floats.items()}

    expected = {k: (name, list(v.shape), xxh3_64_hexdigest(v.tobytes())) for k, v in cast.items()}
    expected |= {k: describe_array(v) for k, v in others.items()}
    assert each_way.hashes(make_cold(path), "--as", name.lower()) == expected

    sizes = {k: v.nbytes for k, v in (cast | others).items()}
    listed = each_way.json("hash", path, "--as", name)["tensors"]
    assert {t["name"]: t["nbytes"] for t in listed} == sizes
    loaded = each_way.json("load", path, "--as", name, "--verify", *each_way.options)
    assert loaded["bytes"] == sum(sizes.values())


def test_a_compressed_transposed_foreign_member(each_way, tmp_path):
    x = normal(300, 200)
    np.savez_compressed(tmp_path / "a.npz", x=np.asfortranarray(x).astype(">f4"))
    found = each_way.hashes(tmp_path / "a.npz", "--as", "f16")
    assert found == {"x": describe_array(x.astype("f2"))}


def test_an_odd_count_fails_alone(each_way, tmp_path):
    path = tmp_path / "a"
    save_file({"even": normal(2, 3), "odd": normal(3), "ints": np.arange(3)}, path)
    assert each_way.hashes(path, "--as", "f4", status=1) == {
        "even": ("F4", [2, 3], xxh3_64_hexdigest(pack_f4(normal(2, 3)))),
        "ints": describe_array(np.arange(3)),
    }
    answer = each_way.json("load", path, "--as", "f4", "--verify", *each_way.options, status=1)
    reason = f"{path}: tensor 'odd': as F4, 3 elements would not be a whole number of bytes"
    assert (answer["bytes"], answer["unreadable"]) == (27, [{"name": "odd", "error": reason}])


def test_the_text_is_of_what_was_cast(tool, tmp_path):
    save_file({"w": normal(4, 8)}, tmp_path / "a")
    lines = tool.run("hash", tmp_path / "a", "--as", "Bf16").stdout.splitlines()
    assert lines[0].endswith("1 tensor, 64 B as BF16")
    assert lines[2].endswith("  w  BF16  [4, 8]  64 B")
    assert lines[4] == "BF16: 1 tensor, 32 elements, 64 B"
    assert "64 B as BF16, to cpu" in tool.run("load", tmp_path / "a", "--as", "bf16").stdout


@pytest.mark.parametrize("name", ["half", "c64", "BYTES", ""])
def test_a_bad_dtype_lists_the_choices(tool, name):
    done = tool.run("hash", "a", "--as", name)
    assert (done.returncode, done.stdout) == (2, "")
    assert "F16, BF16, F32, F64, F8_E4M3" in done.stderr
    assert f"F4, not {name}\n" in done.stderr


@pytest.mark.parametrize("command", ["hash", "load", "batches", "convert"])
def test_a_value_that_does_not_fit_is_refused_unless_saturated(tool, tmp_path, command):
    path, target = tmp_path / "a.npy", tmp_path / "b.npy"
    np.save(path, np.array([1, -1e6, 2], np.float32))
    args = [command, path, *([target] if command == "convert" else []), "--as", "f16"]
    done = tool.run(*args)
    assert done.returncode == 1
    assert f"{path}: tensor 'data': its value -1e+06 does not fit F16" in done.stderr
    assert not target.exists()
    tool.ok(*args, "--saturate")
    assert command != "convert" or np.load(target).tolist() == [1, -65504, 2]
