"""Weights that are stored as codes and scales, against arithmetic."""

import json
import pickle
import zipfile
from pathlib import Path

import lazytensor
import numpy as np
import pytest
from arrays import as_torch, extended, same
from cli.conftest import Tool
from scaled import LARGE, WEIGHTS, awq, fp8_blocks, gptq, packed, save, write

every_layout = pytest.mark.parametrize("make", WEIGHTS.values(), ids=WEIGHTS)
every_large = pytest.mark.parametrize("make", LARGE.values(), ids=LARGE)


def random_index(rng, shape):
    index = []
    for size in shape:
        start, stop = sorted(int(n) for n in rng.integers(size + 1, size=2))
        choices = slice(None), slice(start, stop), slice(start, None, int(rng.integers(2, 90)))
        index.append((*choices, int(rng.integers(size)))[rng.integers(4)])
    return tuple(index)


@every_layout
@pytest.mark.parametrize("shards", [False, True])
def test_a_cast_gives_the_real_values_and_no_dtype_what_is_stored(make, shards):
    folder = save(weight := make(), shards=shards)
    same(lazytensor.load(folder, dtype="F32"), {weight.name: weight.values})
    narrow = weight.values.astype(extended("bfloat16"))
    same(lazytensor.load(lazytensor.open(folder), dtype="BF16"), {weight.name: narrow})
    same(lazytensor.load(folder), weight.stored)


@every_layout
def test_slices_of_a_decoded_weight(make):
    folder, rng = save(weight := make()), np.random.default_rng(3)
    ((name, lazy),) = lazytensor.open(folder, decode=True).items()
    assert (name, lazy.dtype, lazy.shape) == (weight.name, "F32", weight.values.shape)
    for _ in range(40):
        index = random_index(rng, lazy.shape)
        same(lazy[index].load(), np.array(weight.values[index]))


@every_large
@pytest.mark.parametrize("form", ["plain", "sum", "pack"])
def test_large_weights_whole_and_in_slices(make, form):
    folder, rng = save(weight := make()), np.random.default_rng(4)
    if form != "plain":
        Tool().ok(form, folder, *["packed"][: form == "pack"])
    lazy = lazytensor.open("packed" if form == "pack" else folder, decode=True)[weight.name]
    same(lazy.load(dtype="F16"), weight.values.astype(np.float16))
    for _ in range(8):
        index = random_index(rng, lazy.shape)
        same(lazy[index].load(), np.array(weight.values[index]))


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.parametrize("name", ["fp8", "int4", "awq", "gptq"])
def test_a_slice_reads_only_its_own_blocks(name):
    folder = save(weight := LARGE[name]())
    lazy = lazytensor.open(folder, decode=True)[weight.name]
    index = np.s_[130:138, 64:72]
    before = bytes_read()
    got = lazy[index].load()
    assert bytes_read() - before < sum(it.nbytes for it in weight.stored.values()) // 20
    same(got, np.array(weight.values[index]))


def test_a_cast_of_one_stored_weight_is_of_its_real_values():
    file = lazytensor.open(save(weight := WEIGHTS["fp8 blocks"]()))
    for dtype in "F32", "f32", "float32", np.float32:
        same(file["fc.weight"].load(dtype=dtype), weight.values)
    lazytensor.load_into({"w": file["fc.weight"]}, dests := {"w": np.zeros_like(weight.values)})
    same(dests["w"], weight.values)
    same(np.asarray(file["fc.weight"][5:, ::3][1], np.float32), weight.values[6, ::3].copy())
    same(lazytensor.load({"w": file["fc.weight"]}, dtype="F32"), {"w": weight.values})
    same(file["fc.weight"].load(dtype="F8_E4M3"), weight.stored["fc.weight"])
    with pytest.raises(
        ValueError, match=r"'fc.weight_packed'.*leave out their scales.*decode=True"
    ):
        lazytensor.open(save(packed((8, 32), 4, 32), "other"))["fc.weight_packed"].load(dtype="F32")


def test_loaded_codes_are_not_saved_as_if_they_were_values():
    codes = lazytensor.load(save(weight := WEIGHTS["fp8 blocks"]()))
    for state in codes, {"model": codes, "step": 1}:
        with pytest.raises(
            ValueError, match=r"out.safetensors.*fc.weight'.*leave out their scales"
        ):
            lazytensor.save(state, "out.safetensors", dtype="bf16")
    lazytensor.save(codes, "out.safetensors")
    same(lazytensor.load("out.safetensors"), weight.stored)
    lazytensor.save({"fc.weight": codes["fc.weight"]}, "out.safetensors", dtype="f32")
    same(lazytensor.load("out.safetensors")["fc.weight"], codes["fc.weight"].astype("f4"))


def test_a_decoded_tensor_pickles_as_its_place():
    lazy = lazytensor.open(save(weight := awq()), decode=True)["fc.weight"][3:9]
    text = pickle.dumps(lazy)
    assert len(text) < 1000
    same(pickle.loads(text).load(), weight.values[3:9].copy())


@pytest.mark.parametrize("make", [WEIGHTS["fp8 blocks"], awq, lambda: packed((8, 64), 4, 32)])
def test_load_into_gives_each_destination_its_own_form(torch, make):
    folder, shape = save(weight := make()), make().values.shape
    net = torch.nn.ModuleDict({"fc": torch.nn.Linear(shape[1], shape[0], False, device="meta")})
    lazytensor.load_into(folder, net, strict=True)
    same(net.fc.weight, weight.values.copy())

    raw = {name: np.zeros_like(array) for name, array in weight.stored.items()}
    lazytensor.load_into(folder, raw, strict=True)
    same(raw, weight.stored)

    scale = next(name for name in weight.stored if "scale" in name)
    both = {"fc.weight": np.zeros(shape, np.float32), scale: np.zeros_like(weight.stored[scale])}
    lazytensor.load_into(folder, both, strict=True)
    same(both, {"fc.weight": weight.values.copy(), scale: weight.stored[scale]})


def test_an_fp8_module_gets_codes_only_if_it_has_a_place_for_their_scales(torch):
    folder, (rows, columns) = save(weight := WEIGHTS["fp8 blocks"]()), weight.values.shape
    stored = {name: as_torch(it) for name, it in weight.stored.items()}
    net = torch.nn.ModuleDict({"fc": torch.nn.Linear(columns, rows, False)}).to(torch.float8_e4m3fn)
    lazytensor.load_into(folder, net, strict=True)
    same(net.fc.weight.data, as_torch(weight.values).to(torch.float8_e4m3fn))
    net.fc.register_buffer("weight_scale_inv", torch.zeros_like(stored["fc.weight_scale_inv"]))
    lazytensor.load_into(folder, net, strict=True)
    same(dict(net.state_dict()), stored)


def test_load_into_a_model_that_is_quantised_only_in_part():
    weight = WEIGHTS["fp8 blocks"]()
    weight.stored |= {name.replace("fc", "head"): it for name, it in weight.stored.items()}
    dests = {name: np.zeros_like(it) for name, it in weight.stored.items() if "head" in name}
    dests["fc.weight"] = np.zeros_like(weight.values)
    lazytensor.load_into(save(weight), dests)
    same(dests["fc.weight"], weight.values)
    same(dests["head.weight"], weight.stored["head.weight"])


def test_a_module_with_loading_code_of_its_own_gets_real_values(torch):
    weight, seen = gptq(), []
    net = torch.nn.ModuleDict({"fc": torch.nn.Linear(224, 96, False)})
    net.register_load_state_dict_pre_hook(lambda _, state, *rest: seen.extend(state))
    lazytensor.load_into(save(weight), net, strict=True)
    assert seen == ["fc.weight"]
    same(net.fc.weight, weight.values.copy())


def test_a_saved_state_keeps_its_nesting_and_ties():
    folder, embed = save(weight := gptq()), np.ones((3, 2), np.float32)
    twin = {name.replace("fc", "twin"): array for name, array in weight.stored.items()}
    state = {"model": {**weight.stored, **twin, "embed": embed, "head": embed}, "step": 3}
    lazytensor.save(state, path := folder / "model.safetensors")
    lazytensor.save(lazytensor.open(path), "plain.safetensors", dtype="F32")
    Tool().ok("convert", path, "converted.safetensors", "--as", "F32")
    values = weight.values.copy()
    for each in path, "plain.safetensors", "converted.safetensors":
        got = lazytensor.load(each, dtype="F32")
        assert got["step"] == 3
        assert np.shares_memory(got["model"]["embed"], got["model"]["head"])
        same(
            got["model"],
            {"fc.weight": values, "twin.weight": values, "embed": embed, "head": embed},
        )


@pytest.mark.parametrize("make", [awq, WEIGHTS["int4"], WEIGHTS["fp8 blocks"]])
@pytest.mark.parametrize("order", [1, -1])
def test_a_decoded_pytorch_checkpoint_keeps_its_nesting(torch, make, order):
    folder, (rows, columns) = save(weight := make()), make().values.shape
    stored = {name: as_torch(it) for name, it in list(weight.stored.items())[::order]}
    rest = {"step": 3, 'a"\\': ['{"tensor":null}', torch.ones(2)]}
    torch.save({"first": torch.ones(1), "model": stored, **rest}, path := folder / "run.pt")
    lazytensor.save(lazytensor.open(path), "plain.safetensors", dtype="F32")
    Tool().ok("convert", path, "converted.safetensors", "--as", "F32")
    for each in "plain.safetensors", "converted.safetensors":
        got = lazytensor.load(each)
        same(got["model"], {"fc.weight": weight.values.copy()})
        assert (got["step"], got['a"\\'][0]) == (3, '{"tensor":null}')

    scale = next(name for name in stored if "scale" in name)
    for keeps_scale in False, True:
        net = torch.nn.ModuleDict({"fc": torch.nn.Linear(columns, rows, False)})
        net.register_load_state_dict_pre_hook(lambda *_: None)
        if keeps_scale:
            net.fc.register_buffer(scale[3:], torch.zeros_like(stored[scale]))
        lazytensor.load_into(path, state := {"model": net, "step": 0})
        assert state["step"] == 3
        want = {"fc.weight": as_torch(weight.values.copy())}
        same(dict(net.state_dict()), want | ({scale: stored[scale]} if keeps_scale else {}))


def test_a_pytorch_checkpoint_is_decoded_and_its_crcs_are_checked(torch):
    weight = awq()
    torch.save({name: as_torch(it) for name, it in weight.stored.items()}, path := Path("awq.pt"))
    same(lazytensor.load(path, dtype="F32"), {"fc.weight": weight.values.copy()})
    data = bytearray(path.read_bytes())
    data[data.index(weight.stored["fc.scales"].tobytes()) + 9] ^= 1
    path.write_bytes(data)
    assert zipfile.ZipFile(path).testzip()
    with pytest.raises(ValueError, match=r"'fc.weight'.*CRC"):
        lazytensor.load(path, dtype="F32")


def test_damage_to_the_scales_in_another_shard_names_that_shard():
    folder = save(packed((600, 2048), 4, 32), shards=True)
    Tool().ok("sum", folder)
    data = bytearray((shard := folder / "model-00002-of-00003.safetensors").read_bytes())
    data[-3] ^= 1
    shard.write_bytes(data)
    with pytest.raises(ValueError, match=rf"'fc.weight'.*{shard.name}.*damaged"):
        lazytensor.load(folder, dtype="F32")


def changed(make, config=None, without=(), **more):
    weight = make()
    weight.config = weight.config if config is None else config or None
    weight.stored |= {f"fc.{name}": array for name, array in more.items()}
    weight.stored = {name: it for name, it in weight.stored.items() if name[3:] not in without}
    return weight


BYTES, ONES = np.zeros((64, 1), np.uint8), np.ones(4, np.float32)
BLOCKS, NVFP4 = WEIGHTS["fp8 blocks"], WEIGHTS["nvfp4 modelopt"]
REFUSED = {
    "quant_method is 'hqq'": lambda: changed(BLOCKS, {"quant_method": "hqq"}),
    "AWQ version is 'gemv'": lambda: changed(awq, {"quant_method": "awq", "version": "gemv"}),
    "GPTQ format is 'marlin'": lambda: gptq(form="marlin"),
    "transform_config": lambda: changed(
        BLOCKS, {"quant_method": "compressed-tensors", "transform_config": {"config_groups": {}}}
    ),
    "two formats differ": lambda: changed(gptq, {}),
    "GPTQ needs g_idx": lambda: changed(lambda: gptq(order=True), without=["g_idx"]),
    "AWQ needs qzeros": lambda: changed(awq, without=["qzeros"]),
    "no scales under any known name": lambda: changed(BLOCKS, without=["weight_scale_inv"]),
    "needs a global scale": lambda: changed(NVFP4, without=["weight_scale_2"]),
    "weight_shape": lambda: changed(WEIGHTS["int4"], without=["weight_shape"]),
    "pre_quant_scale": lambda: changed(NVFP4, pre_quant_scale=ONES),
    "ComfyUI": lambda: changed(NVFP4, comfy_quant=BYTES[:, 0]),
    r"no shape of block that cuts \[300, 200\] into the \[3, 2\]": lambda: changed(
        BLOCKS, {"quant_method": "fp8", "weight_block_size": [64, 64]}
    ),
    "no config.json beside it": lambda: fp8_blocks((300, 200), (70, 70), stated=False),
    r"'fc.weight_scale' of F32 \[4\]": lambda: changed(WEIGHTS["fp8 tensor"], weight_scale=ONES),
    "bitsandbytes": lambda: changed(
        BLOCKS, {}, ["weight_scale_inv"], weight=BYTES, **{"weight.absmax": ONES}
    ),
    "bitsandbytes, which": lambda: changed(
        BLOCKS, {}, ["weight_scale_inv"], weight=ONES[:, None], **{"weight.absmax": ONES}
    ),
    "sparse bitmask": lambda: changed(
        BLOCKS, {}, ["weight"], compressed=BLOCKS().stored["fc.weight"], bitmask=BYTES
    ),
    **{
        f"no known layout has 'fc.{name}'": lambda name=name: changed(
            BLOCKS, {}, ["weight_scale_inv"], **{name: ONES}
        )
        for name in ("w_scale", "weight.scale", "weight_scaling_factor")
    },
    "names group 9, and it has scales for 4": lambda: changed(gptq, g_idx=np.full(224, 9, "i4")),
}


@pytest.mark.parametrize(("cause", "make"), REFUSED.items(), ids=REFUSED)
def test_a_layout_that_is_not_known_is_refused_by_name_and_costs_only_itself(cause, make):
    weight = make()
    weight.stored["norm"] = ONES
    folder = save(weight)
    with pytest.raises(ValueError, match=rf"model.safetensors.*'fc.weight'.*{cause}"):
        lazytensor.load(folder, dtype="F32")
    same(lazytensor.open(folder, decode=True)["norm"].load(), ONES)
    same(lazytensor.load(folder), weight.stored)


@pytest.mark.parametrize("config", [True, False])
def test_a_shard_without_its_scales_is_not_cast(config):
    folder = save(fp8_blocks((128, 128), stated=config), shards=True)
    shard = folder / "model-00001-of-00002.safetensors"
    with pytest.raises(ValueError, match="open the whole folder"):
        lazytensor.load(shard, dtype="F32")
    with pytest.raises(ValueError, match="open the whole folder"):
        lazytensor.load_into(shard, {"fc.weight": np.zeros((128, 128), np.float32)})


@pytest.mark.parametrize("numbers", ["00001-of-000163", "1-of-61", "00000-of-00002"])
def test_a_shard_is_known_however_it_is_numbered(numbers):
    write(path := f"model-{numbers}.safetensors", {"fc.weight": BLOCKS().stored["fc.weight"]})
    with pytest.raises(ValueError, match="open the whole folder"):
        lazytensor.load(path, dtype="F32")
    Path(path).rename(whole := "model-00001-of-00001.safetensors")
    assert lazytensor.load(whole, dtype="F32")["fc.weight"].dtype == np.float32


def test_gptq_takes_its_format_from_its_own_config_file():
    weight = gptq(form="gptq_v2")
    config, weight.config = weight.config, None
    (save(weight) / "quantize_config.json").write_text(json.dumps(config))
    same(lazytensor.load("model", dtype="F32"), {"fc.weight": weight.values.copy()})


def test_what_only_looks_scaled_is_left_alone():
    fp8 = BLOCKS().stored["fc.weight"]
    tensors = {"image": BYTES, "image_scale": ONES, "w.weight": ONES, "w.weight_scale": ONES}
    tensors["plain.input_scale"] = ONES
    write("data.safetensors", {**tensors, "plain.weight": fp8})
    got = lazytensor.load("data.safetensors", dtype="F32")
    same(got, {**tensors, "plain.weight": fp8.astype(np.float32)})


@pytest.mark.parametrize("shape", [(5, 192), (3, 5, 128)])
def test_nvfp4_in_gguf_gets_the_scale_that_lies_beside_it(shape):
    import gguf

    kind, rng = gguf.GGMLQuantizationType.NVFP4, np.random.default_rng(1)
    blocks = rng.integers(120, size=(*shape[:-1], shape[-1] // 64 * 36), dtype=np.uint8)
    scale = rng.random(shape[:-2] or 1, np.float32)
    writer = gguf.GGUFWriter("m.gguf", "llama")
    writer.add_tensor("up.weight", blocks, raw_dtype=kind)
    writer.add_tensor("up.scale", scale)
    writer.add_tensor("down.weight", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    alone = gguf.dequantize(blocks, kind)
    want = {"up.weight": alone * scale.reshape(*shape[:-2], 1, 1), "down.weight": alone}
    same(lazytensor.load("m.gguf"), want)
    same(lazytensor.load("m.gguf", dtype="F32"), want)
    same(lazytensor.open("m.gguf")["up.weight"].load(), want["up.weight"])
    lazy = lazytensor.open("m.gguf", decode=True)["up.weight"]
    same(lazy[..., 1:, 7:101].load(), want["up.weight"][..., 1:, 7:101].copy())
