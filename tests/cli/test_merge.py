"""tensor-inspect merge, against numpy's arithmetic. tests/python has the comparisons with PEFT."""

import json
import os
import random
import re
import signal
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("here")

BF16 = np.dtype(ml_dtypes.bfloat16)
OUT = "out.safetensors"
RNG = np.random.default_rng(0)


def noise(*shape, dtype="f4"):
    return RNG.standard_normal(shape, "f4").astype(dtype)


def load(path=OUT):
    with safe_open(path, "np") as file:
        return {name: file.get_tensor(name) for name in file.offset_keys()}


def listing():
    return sorted(path.name for path in Path().iterdir())


def same(got, want):
    assert sorted(got) == sorted(want)
    for name, array in want.items():
        assert (got[name].dtype, got[name].shape) == (array.dtype, array.shape), name
        assert got[name].tobytes() == array.tobytes(), name


def weighted(arrays, weights, work=np.float32):
    total = arrays[0].astype(work) * work(weights[0])
    for array, weight in zip(arrays[1:], weights[1:], strict=True):
        total = total + array.astype(work) * work(weight)
    return np.asarray(total).astype(arrays[0].dtype)


def test_a_sum_is_made_in_f32_and_rounded_once(tool):
    shapes = {"large": (3, 700_001), "small": (5, 3), "scalar": (), "empty": (0, 4)}
    a = {name: np.asarray(noise(*shape, dtype=BF16)) for name, shape in shapes.items()}
    b = {name: np.asarray(noise(*shape, dtype=">f4"), order="F") for name, shape in shapes.items()}
    c = {name: np.asarray(noise(*shape, dtype="f2")) for name, shape in reversed(shapes.items())}
    save_file(a, "a", {"note": "kept"})
    np.savez_compressed("b.npz", **b)
    save_file(c, "c")
    tool.ok("pack", "c", "c.ltz")
    answer = tool.json("merge", "a", "b.npz", "c.ltz", OUT, "--weights", "0.3,-1.5,1e-1")
    want = {name: weighted([a[name], b[name], c[name]], [0.3, -1.5, 0.1]) for name in a}
    same(load(), want)
    assert (answer["saved"], answer["bytes"]) == (4, sum(it.nbytes for it in want.values()))
    assert safe_open(OUT, "np").metadata() == {"note": "kept", "format": "pt"}
    tool.ok("verify", OUT)


def test_the_default_is_the_mean_and_f64_stays_exact(tool):
    inputs = [{"x": noise(9), "wide": RNG.standard_normal(9)} for _ in range(3)]
    for number, tensors in enumerate(inputs):
        save_file(tensors, str(number))
    tool.ok("merge", "0", "1", "2", "out.npz")
    want = {"x": weighted([it["x"] for it in inputs], [1 / 3] * 3)}
    want["wide"] = weighted([it["wide"] for it in inputs], [1 / 3] * 3, np.float64)
    same(dict(np.load("out.npz")), want)


def test_what_is_no_float_is_not_summed(tool):
    a = {"ids": np.arange(5), "mask": np.array([True, False]), "step": np.array(7), "x": noise(3)}
    save_file(a, "a")
    save_file({**a, "ids": np.arange(5, dtype="u1"), "step": np.array(9)}, "b")
    tool.ok("merge", "a", "b", OUT, "--weights", "1,1")
    same(load(), {**a, "x": 2 * a["x"]})

    save_file({**a, "ids": np.arange(5)[::-1].copy()}, "c")
    message = tool.error("merge", "a", "c", OUT, "--weights", "1,2")
    assert "c: tensor 'ids': it differs from that of a, and I64 cannot be summed" in message
    same(load(), {**a, "x": 2 * a["x"]})
    tool.ok("merge", "a", "c", OUT, "--weights", "1,2", "--copy", "ids", "--copy", "x")
    same(load(), a)


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"x": noise(2, 3)}, "a: tensor 'y': b has none of that name"),
        ({"x": noise(2, 3), "y": noise(1), "z": noise(1)}, "b: tensor 'z': a has none of that"),
        ({"x": noise(3, 2), "y": noise(1)}, "b: tensor 'x': it is F32 [3, 2] here, and F32 [2, 3]"),
        ({"x": noise(2, 3), "y": np.ones(1, "i1")}, "it is I8 [1] here, and F32 [1] in a"),
        ({"x": noise(2, 3), "y": noise(1), "x.lora_A.weight": noise(1)}, "adapter_config.json"),
    ],
)
def test_disagreement_is_refused_before_anything_is_written(tool, other, cause):
    save_file({"x": noise(2, 3), "y": noise(1)}, "a")
    save_file(other, "b")
    assert cause in tool.error("merge", "a", "b", "out/")
    assert listing() == ["a", "b"]


def test_names_are_picked_and_stripped(tool):
    a, b = noise(4), noise(4)
    save_file({"x": a, "head": noise(2)}, "a")
    save_file({"net.x": b, "optimizer.x": noise(4)}, "b")
    tool.ok("merge", "a", "b", OUT, "--strip-prefix", "net.", "--only", "x", "--as", "F16")
    same(load(), {"x": weighted([a, b], [0.5, 0.5]).astype("f2")})


def test_a_sum_that_does_not_fit_is_an_error(tool):
    save_file({"x": np.array([1, 60000], "f2")}, "a")
    message = tool.error("merge", "a", "a", OUT, "--weights", "1,1")
    assert "tensor 'x': not written: " in message
    assert "does not fit F16" in message
    tool.ok("merge", "a", "a", OUT, "--weights", "1,1", "--saturate")
    same(load(), {"x": np.array([2, 65504], "f2")})


@pytest.mark.parametrize(
    "words",
    [[], ["a"] * 31 + [OUT], ["--weights", "1"], [OUT, "--weights", "1"]]
    + [[OUT, "--weights", text] for text in ("1,2,3", "1,", "1,nan", "1;2", "1,1e99", "")],
)
def test_bad_usage(tool, words):
    for name in "ab":
        save_file({"x": np.ones(2)}, name)
    assert tool.run("merge", "a", "b", *words).returncode == 2
    assert listing() == ["a", "b"]


def test_a_forgotten_output_does_not_cost_the_last_input(tool):
    paths = [f"{number}.safetensors" for number in range(3)]
    for number, path in enumerate(paths):
        save_file({"x": np.full(2, float(number))}, path)
    assert "may be meant as an input" in tool.error("merge", *paths)
    same(load(paths[2]), {"x": np.full(2, 2.0)})
    tool.ok("merge", *paths, "--force")
    tool.ok("merge", paths[2], paths[0], paths[2])
    same(load(paths[2]), {"x": np.full(2, 0.25)})


def test_a_folder_gets_shards_and_the_side_files(tool):
    for name in "ab":
        Path(name).mkdir()
        save_file({"x": np.ones(100, "f4"), "y": np.ones(100, "f4")}, f"{name}/model.safetensors")
        Path(name, "config.json").write_text(json.dumps({"dtype": "float32", "name": name}))
    Path("a/tokenizer.json").write_text("{}")
    tool.ok("merge", "a", "b", "run/out/", "--as", "BF16", "--shard-size", "200")
    config = json.loads(Path("run/out/config.json").read_text())
    assert config == {"dtype": "bfloat16", "name": "a"}
    assert Path("run/out/tokenizer.json").exists()
    same(load("run/out/model-00002-of-00002.safetensors"), {"y": np.ones(100, BF16)})


def test_quantised_inputs_count_by_their_values(tool):
    import gguf

    values = noise(4, 64)
    blocks = gguf.quantize(values, gguf.GGMLQuantizationType.Q8_0)
    writer = gguf.GGUFWriter("a.gguf", "llama")
    writer.add_tensor("fc.weight", blocks, raw_dtype=gguf.GGMLQuantizationType.Q8_0)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    codes = values.astype(ml_dtypes.float8_e4m3fn)
    save_file({"fc.weight": codes, "fc.weight_scale": np.array(3, "f4")}, "b")
    tool.ok("merge", "a.gguf", "b", OUT)
    real = [gguf.dequantize(blocks, gguf.GGMLQuantizationType.Q8_0), codes.astype("f4") * 3]
    same(load(), {"fc.weight": weighted(real, [0.5, 0.5])})


@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_input_leaves_no_output(tool, damaged):
    for name in "01":
        np.savez(name, x=noise(100_000))
    with Path(f"{damaged}.npz").open("r+b") as file:
        file.seek(300_000)
        file.write(b"oops")
    assert f"{damaged}.npz: " in tool.error("merge", "0.npz", "1.npz", "out/")
    assert listing() == ["0.npz", "1.npz"]


def write_adapter(tensors, folder="adapter", **config):
    Path(folder).mkdir(exist_ok=True)
    named = {f"base_model.model.{name}": array for name, array in tensors.items()}
    save_file(named, f"{folder}/adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": 2, "lora_alpha": 4, **config}
    Path(folder, "adapter_config.json").write_text(json.dumps(config))


def lora(module, rows, columns, rank=2):
    a, b = noise(rank, columns), noise(rows, rank)
    return {f"{module}.lora_A.weight": a, f"{module}.lora_B.weight": b}, b.astype("f8") @ a


@pytest.mark.parametrize("dora", [False, True])
@pytest.mark.parametrize(
    ("rows", "columns", "rank", "transposed"),
    [
        (7, 33, 1, False),
        (1030, 1027, 5, False),
        (1030, 1027, 5, True),
        (2, (1 << 20) + 70, 7, False),
        (2, (1 << 20) + 70, 7, True),
    ],
    ids=["edges", "blocks", "blocks of columns", "long rows, in panels", "long columns, in panels"],
)
def test_a_lora_of_any_size(tool, rows, columns, rank, transposed, dora):
    tensors, product = lora("fc", rows, columns, rank)
    weight = noise(rows, columns)
    want = weight + 4 / rank * product
    if dora:
        tensors["fc.lora_magnitude_vector"] = magnitudes = 1000 * noise(rows)
        want *= (magnitudes / np.linalg.norm(want, axis=1))[:, None]
    save_file({"fc.weight": weight.T.copy() if transposed else weight}, "base")
    write_adapter(tensors, r=rank, use_dora=dora, fan_in_fan_out=transposed)
    tool.ok("merge", "base", "adapter", OUT, "--no-checksums")
    got = load()["fc.weight"]
    assert np.abs((got.T if transposed else got) - want).max() < 2e-6 * np.abs(want).max()


def test_models_and_adapters_each_take_a_weight(tool):
    bases, loras = [noise(5, 4), noise(5, 4)], [lora("fc", 5, 4), lora("fc", 5, 4)]
    for number in range(2):
        save_file({"fc.weight": bases[number]}, f"base{number}")
        write_adapter(loras[number][0], f"adapter{number}")
    inputs = "base0", "adapter0", "base1", "adapter1"
    for weights, words in ([0.5, 1, 0.5, 1], []), ([2, 0.25, -1, -3], ["--weights=2,.25,-1,-3"]):
        tool.ok("merge", *inputs, OUT, *words)
        terms = bases[0], 2 * loras[0][1], bases[1], 2 * loras[1][1]
        want = sum(weight * term for weight, term in zip(weights, terms, strict=True))
        np.testing.assert_allclose(load()["fc.weight"], want, atol=1e-5)


@pytest.mark.parametrize(
    ("key", "matches"),
    [
        *[(key, True) for key in ("fc", "10.fc", "net.10.fc", r"^net\.\d+\.(?:fc|x)", "1..f[b-d]")],
        *[(key, False) for key in ("c", "0.fc", "net", "^10.fc", r"net\.\d\.fc", r"\w+?\.10\.x|f")],
    ],
)
def test_patterns_match_as_pythons_do(tool, key, matches):
    assert bool(re.match(rf"(.*\.)?({key})$", "net.10.fc")) == matches
    tensors, product = lora("net.10.fc", 3, 4)
    save_file({"net.10.fc.weight": np.zeros((3, 4), "f4")}, "base")
    write_adapter(tensors, alpha_pattern={key: 6, "z": 100})
    tool.ok("merge", "base", "adapter", OUT)
    np.testing.assert_allclose(load()["net.10.fc.weight"], (3 if matches else 2) * product, 1e-5)


def test_random_patterns_match_as_pythons_do_or_are_refused(tool):
    words = ["a", "b", "1", ".", r"\.", r"\d", r"\w", "*", "+", "?", "|", "(", ")", "(?:", "^", "$"]
    words += ["[ab]", "[^a]", "[0-9]", "[", "]", "{1}", "\\", "-", "(a|b)", ".*"]
    modules = ["a", "b", "ab", "a.b", "a.1", "b.11.a", "a.a.a", "1-b"]
    save_file({f"{it}.weight": np.zeros((1, 1), "f4") for it in modules}, "base")
    ones = {f"{it}.lora_{side}.weight": np.ones((1, 1), "f4") for it in modules for side in "AB"}
    rng, accepted = random.Random(0), 0
    for _ in range(int(os.environ.get("LT_TEST_SEEDS", "150"))):
        key = "".join(rng.choices(words, k=rng.randint(1, 4)))
        write_adapter(ones, r=1, lora_alpha=0, alpha_pattern={key: 1})
        done = tool.run("merge", "base", "adapter", OUT, "--no-checksums")
        if done.returncode:
            assert (done.returncode, "regular expressions" in done.stderr) == (1, True), key
            continue
        accepted += 1
        want = {f"{it}.weight": bool(re.match(rf"(.*\.)?({key})$", it)) for it in modules}
        assert {name: bool(it.item()) for name, it in load().items()} == want, key
    assert accepted


FC, _ = lora("fc", 3, 4)


@pytest.mark.parametrize(
    ("tensors", "config", "cause"),
    [
        (FC, {"peft_type": "IA3"}, "its peft_type is IA3"),
        *[(FC, {"init_lora_weights": it}, f"'{it}'") for it in ("pissa_niter_4", "olora", "loftq")],
        *[
            (FC, {key: [1]}, f"sets {key}, which cannot be merged")
            for key in ("layer_replication", "target_parameters", "alora_invocation_tokens", "new")
        ],
        (FC, {"r": 4}, "gives it the rank 4"),
        (FC, {"lora_alpha": "4"}, "is no number"),
        (FC, {"use_dora": True}, "disagrees with use_dora"),
        *[
            (FC, {"alpha_pattern": {it: 1}}, "regular expr")
            for it in ("a{9}", "(?!x)", "a)(", "\\")
        ],
        ({"fc.lora_A.weight": noise(2, 4)}, {}, "does not have one A and one B"),
        ({**FC, "fc.lora_E": noise(2)}, {}, "no part of a LoRA"),
        ({**FC, "fc.lora_B.bias": noise(3)}, {"lora_bias": True}, "the base has no such bias"),
        ({**FC, "other.weight": noise(2)}, {}, "base has none of that name"),
        ({**FC, "square.weight": noise(5, 4)}, {}, "it is F32 [5, 4] here"),
        (lora("gone", 3, 4)[0], {}, "the LoRA of 'gone': base has no weight of that name"),
        (lora("fc", 3, 5)[0], {}, "do not fit the base's F32 [3, 4]"),
        (FC | lora("square", 4, 4)[0], {"fan_in_fan_out": True}, "which way round"),
        ({"square.weight": noise(4, 4)}, {}, "has no LoRA weights"),
    ],
)
def test_an_adapter_that_cannot_be_applied_is_refused(tool, tensors, config, cause):
    save_file({"fc.weight": noise(3, 4), "square.weight": noise(4, 4)}, "base")
    write_adapter(tensors, **config)
    assert cause in tool.error("merge", "base", "adapter", "out/")
    assert listing() == ["adapter", "base"]


def test_an_adapter_is_neither_the_base_nor_the_output(tool):
    save_file({"fc.weight": noise(3, 4)}, "base")
    write_adapter(FC)
    assert "its base model has to come first" in tool.error("merge", "adapter", "base", OUT)
    assert "take it for an adapter" in tool.error("merge", "base", "adapter", "adapter")


def sparse_model(path, shape):
    nbytes = 2 * int(np.prod(shape))
    entry = {"dtype": "BF16", "shape": shape, "data_offsets": [0, nbytes]}
    header = json.dumps({"fc.weight": entry}).encode().ljust(248)
    Path(path).write_bytes(len(header).to_bytes(8, "little") + header)
    os.truncate(path, 256 + nbytes)


@pytest.mark.plain_build
@pytest.mark.parametrize(("columns", "inputs"), [(1 << 28, 2), (1 << 25, 32)])
def test_memory_is_small_whatever_the_inputs(tool, columns, inputs):
    sparse_model("a", [1, columns])
    process = tool.start("merge", *["a"] * inputs, "out.ltz")
    peak = 0
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = int(status.partition("VmHWM:")[2].partition("kB")[0] or peak)
        time.sleep(0.01)
    assert (process.communicate()[1], process.returncode) == ("", 0)
    assert 0 < peak < 400 << 10


def test_an_interrupt_leaves_nothing(tool):
    sparse_model("a", [1 << 39])
    process = tool.start("merge", "a", "a", "out.ltz")
    while not Path(".out.ltz.ltsave/data").exists():
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    assert "the merge was interrupted" in process.communicate()[1]
    assert (process.returncode, listing()) == (-signal.SIGINT, ["a"])
