"""The tool on weights with scales, on prefixes, and on whole model folders."""

import json
import random
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

sys.path.append(str(Path(__file__).parents[1] / "python"))
from scaled import WEIGHTS, awq, gptq, save

pytestmark = pytest.mark.usefixtures("here")
A, B = np.arange(3, dtype=np.float32), np.ones(2, np.float32)


def listed(tool, *args):
    return {row["name"]: row for row in tool.json("ls", *args)["tensors"]}


@pytest.mark.parametrize("make", WEIGHTS.values(), ids=WEIGHTS)
def test_every_command_knows_the_real_values(tool, make):
    folder = save(weight := make(), shards=True)
    values = np.ascontiguousarray(weight.values)
    safetensors.numpy.save_file({weight.name: values}, "want.safetensors")
    tool.ok("diff", folder, "want.safetensors")
    assert tool.hashes(folder, "--as", "F32") == tool.hashes("want.safetensors")
    (row,) = tool.json("stats", folder)["tensors"]
    assert (row["min"], row["max"]) == (values.min(), values.max())
    shown = tool.json("show", folder, f"{weight.name}[..., 1, 1:3]")["values"]
    assert np.array_equal(np.float32(shown), values[..., 1, 1:3])

    rows = listed(tool, folder)
    assert rows.keys() == weight.stored.keys()
    nbytes = sum(it.nbytes for name, it in weight.stored.items() if name[-4:] != "hape")
    bits = 8 * (nbytes - 4 * ("fc.input_scale" in rows)) / values.size
    for row in rows[next(iter(weight.stored))], listed(tool, folder, "--decode")[weight.name]:
        assert (row["scheme"], row["bits"]) == (weight.scheme, pytest.approx(bits))
    assert sum("scheme" in row for row in rows.values()) == 1


def test_ls_shows_the_scheme_and_the_bits(tool):
    text = tool.ok("ls", save(awq()))
    assert "AWQ INT4 group 64, 4.31 bits\n" in text
    assert text.endswith("AWQ INT4 group 64: 1 weight, 13,824 values, 4.31 bits each\n")
    assert "not decoded\n" in tool.ok("ls", save(gptq(form="marlin"), "other"), "--flat")


def test_the_stored_parts_can_still_be_looked_at(tool):
    folder = save(weight := awq())
    assert (
        tool.json("show", folder, "fc.qzeros[0, 0]")["values"] == weight.stored["fc.qzeros"][0, 0]
    )
    assert len(tool.json("stats", folder, "--stored")["tensors"]) == 3
    done = tool.run("stats", folder, "--only", "*.scales")
    assert (done.returncode, "once its weights are decoded" in done.stderr) == (1, True)


def test_an_unknown_layout_is_not_converted(tool):
    done = tool.run("convert", save(gptq(form="marlin")), "out/", "--as", "BF16")
    assert (done.returncode, "'marlin'" in done.stderr, Path("out").exists()) == (1, True, False)


@pytest.mark.parametrize("make", [WEIGHTS["fp8 blocks"], awq])
def test_codes_are_not_converted_without_their_scales(tool, make):
    weight = make()
    weight.stored["norm"] = B
    command = "convert", save(weight), "out.safetensors"
    for picks in ("--only", "*weight"), ("--exclude", "*scale*"):
        done = tool.run(*command, *picks)
        assert (done.returncode, "weight' would lose its scales" in done.stderr) == (1, True)
    assert not Path("out.safetensors").exists()
    tool.ok(*command, "--exclude", "norm")
    assert listed(tool, "out.safetensors").keys() == weight.stored.keys() - {"norm"}
    for form in "--stored", "--decode":
        tool.ok(*command, "--only", "*weight", form)
        assert len(listed(tool, "out.safetensors")) == 1


def test_exclude_and_strip_prefix(tool):
    tensors = {"model.a.w": A, "model.a.b": B, "model.c": A + 1, "step": B}
    safetensors.numpy.save_file(tensors, path := "run.safetensors")
    strip = path, "--strip-prefix", "model."
    assert listed(tool, *strip).keys() == {"a.w", "a.b", "c", "step"}
    assert listed(tool, path, "--exclude", "*.a.*", "--exclude", "step").keys() == {"model.c"}
    for only in "model.a.*", "a.*":
        assert listed(tool, *strip, "--only", only, "--exclude", "*.b").keys() == {"a.w"}
    tool.ok("convert", *strip, "plain.safetensors")
    assert np.array_equal(safetensors.numpy.load_file("plain.safetensors")["c"], A + 1)
    tool.ok("diff", *strip, "plain.safetensors")


def test_names_that_would_collide_are_refused(tool):
    safetensors.numpy.save_file({"module.w": A, "w": B}, "a.safetensors")
    done = tool.run("ls", "a.safetensors", "--strip-prefix", "module.")
    assert done.returncode == 1
    assert "a.safetensors: without the prefix 'module.': two tensors are named 'w'" in done.stderr


def test_tied_names_outlast_a_prefix(tool):
    state = json.dumps({"version": 1, "ties": {"m.head": "m.embed"}, "root": None})
    safetensors.numpy.save_file({"m.embed": A}, "a.safetensors", {"lazytensor.state": state})
    tool.ok("convert", "a.safetensors", "b.safetensors", "--strip-prefix", "m.")
    got = safetensors.numpy.load_file("b.safetensors")
    assert {name: it.tolist() for name, it in got.items()} == {
        "embed": [0, 1, 2],
        "head": [0, 1, 2],
    }


SIDE = ["tokenizer.json", "tokenizer_config.json", "spiece.model", "merges.txt", "vocab.txt"]
SIDE += ["generation_config.json", "chat_template.jinja", "quantize_config.json"]
OTHERS = ["README.md", "training_args.bin", "trainer_state.json", "train.py"]


def names_in(folder):
    return {it.name for it in Path(folder).iterdir() if it.suffix != ".ltsum"}


@pytest.mark.parametrize("decoded", [False, True])
def test_a_folder_gets_its_config_and_tokenizer(tool, decoded):
    weight = gptq()
    weight.others = {"dtype": "float16", "limit": [0.0, float("inf")], "eps": 1e-5}
    folder = save(weight, shards=True)
    for name in SIDE + OTHERS:
        (folder / name).write_bytes(name.encode() + b"\0")
    tool.ok("convert", folder, "out/", *["--as", "BF16"] * decoded)
    copied = SIDE[: len(SIDE) - decoded]
    assert names_in("out") == {"model.safetensors", "config.json", *copied}
    assert all(Path("out", name).read_bytes() == name.encode() + b"\0" for name in copied)
    text = json.dumps({**weight.others, "dtype": "bfloat16"})
    want = text if decoded else (folder / "config.json").read_text()
    assert Path("out/config.json").read_text().replace("{ ", "{") == want
    assert tool.hashes("out", "--as", "BF16") == tool.hashes(folder, "--as", "BF16")


def test_a_config_is_replaced_and_not_written_through_its_link(tool):
    folder = save(awq())
    (folder / "config.json").rename("blob")
    (folder / "config.json").symlink_to("../blob")
    tool.ok("convert", folder, folder, "--as", "F16")
    assert json.loads((folder / "config.json").read_text()) == {}
    assert "quantization_config" in Path("blob").read_text()


@pytest.mark.parametrize("stem", ["diffusion_pytorch_model", "adapter_model"])
def test_a_component_keeps_the_name_that_its_library_wants_and_its_code(tool, stem):
    Path("in").mkdir()
    safetensors.numpy.save_file({"a": A}, f"in/{stem}.safetensors")
    Path("in/config.json").write_text('{"auto_map": {"AutoModel": "own.Net"}}')
    Path("in/own.py").touch()
    tool.ok("convert", "in", "out/")
    assert names_in("out") == names_in("in")


def test_a_tokenizer_keeps_all_its_chat_templates(tool):
    (templates := save(awq()) / "additional_chat_templates").mkdir()
    (templates / "tools.jinja").write_text("{{ tools }}")
    for out in "out/", "out/", "model":
        tool.ok("convert", "model", out)
        assert Path(out, templates.name, "tools.jinja").read_text() == "{{ tools }}"


@pytest.mark.parametrize("ties", [True, False])
def test_a_folder_has_the_tied_names_that_its_config_does_not_tie(tool, ties):
    state = json.dumps({"version": 1, "ties": {"head": "embed"}, "root": None})
    safetensors.numpy.save_file({"embed": A}, "a.safetensors", {"lazytensor.state": state})
    Path("config.json").write_text(json.dumps({"tie_word_embeddings": ties}))
    tool.ok("convert", "a.safetensors", "out/")
    got = safetensors.numpy.load_file("out/model.safetensors")
    assert got.keys() == ({"embed"} if ties else {"embed", "head"})
    assert tool.hashes("out", "--only", "head") == tool.hashes("a.safetensors", "--only", "head")


def test_an_archive_or_an_export_does_not_get_the_config_beside_it(tool):
    onnx = pytest.importorskip("onnx")

    safetensors.numpy.save_file({"a": A}, "a.safetensors")
    Path("config.json").write_text("{}")
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.safetensors")
    graph = onnx.helper.make_graph([], "g", [], [], [onnx.numpy_helper.from_array(A, "a")])
    onnx.save(onnx.helper.make_model(graph), "a.onnx")
    for path in "a.zip", "a.onnx":
        done = tool.run("convert", path, "out/")
        assert (done.returncode, names_in("out")) == (0, {"model.safetensors"})
        assert ("unzip" in done.stderr) == (path == "a.zip")


def test_a_file_among_unrelated_ones_goes_alone(tool):
    safetensors.numpy.save_file({"a": A}, "a.safetensors")
    Path("tokenizer.json").touch()
    tool.ok("convert", "a.safetensors", "out/")
    assert names_in("out") == {"model.safetensors"}


def test_any_config_is_amended_as_a_json_library_would(tool):
    rng, keys = random.Random(1), ["dtype", "text_config", "transformers_weight", 'a"}', "\\"]

    def value(depth):
        if depth and rng.random() < 0.6:
            return {key: value(depth - 1) for key in rng.sample(keys, rng.randrange(5))}
        return rng.choice([1.5, None, '", "dtype": {', "\\", [], [{"dtype": 1}, 2]])

    safetensors.numpy.save_file({"a": A}, "a.safetensors")
    for _ in range(60):
        config = {key: value(2) for key in rng.sample(keys, rng.randrange(6))}
        text = json.dumps(config, indent=rng.choice([None, 0, 2]))
        # Text that is cut short or has lost a character is no JSON, and must only do no harm.
        at = rng.randrange(len(text))
        for each in text[:at], text[:at] + text[at + 1 :], text:
            Path("config.json").write_text(each)
            tool.ok("convert", "a.safetensors", "out/", "--as", "F16", "--no-checksums")
        for part in config, config.get("text_config"):
            if isinstance(part, dict) and "dtype" in part:
                part["dtype"] = "float16"
        assert json.loads(Path("out/config.json").read_text()) == config
