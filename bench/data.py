"""Makes the benchmark's files. `data.py FOLDER NAME` makes one, by the peer that reads it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from race import BUILD

MODEL = "model.safetensors"
WIDE_ROWS = "rows-500000-3072.npy"
MADE_UP_MEGABYTES = {"demo.safetensors": "500", MODEL: "2000", "large.safetensors": "20000"}
REAL_MODELS = {
    "smollm2.safetensors": ("HuggingFaceTB/SmolLM2-135M-Instruct", "BF16"),
    "bert.safetensors": ("google-bert/bert-base-uncased", "F32"),
}


def ensure(folder: Path, name: str) -> Path:
    """Makes a file once, in another process, whose memory then counts in nobody's peak."""
    if not (folder / name).exists():
        subprocess.run([sys.executable, __file__, folder, name], check=True, stdout=sys.stderr)
    return folder / name


def write_names(path: Path, count: int) -> None:
    header = {
        f"model.layers.{i // 100}.mlp.experts.{i % 100}.weight": {
            "dtype": "BF16",
            "shape": [2, 4],
            "data_offsets": [16 * i, 16 * i + 16],
        }
        for i in range(count)
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + bytes(16 * count))


def write_deflated(path: Path) -> None:
    import numpy

    random = numpy.random.default_rng(1)
    numpy.savez_compressed(path, *(random.standard_normal(4 << 20, "f4") for _ in range(16)))


def write_offset_normal(path: Path) -> None:
    import numpy

    numpy.save(path, numpy.random.default_rng(1).normal(1e6, 1, 128 << 20).astype("f4"))


def write_rows(path: Path, count: int, width: int) -> None:
    import numpy

    numpy.save(path, numpy.random.default_rng(1).integers(256, size=(count, width), dtype="u1"))


def write_shards(folder: Path, rows: Path, count: int) -> None:
    import numpy

    folder.mkdir(exist_ok=True)
    for i, part in enumerate(numpy.array_split(numpy.load(rows, mmap_mode="r"), count)):
        numpy.save(folder / f"{i}.npy", part)


def write_tokens(path: Path) -> None:
    import numpy

    numpy.save(path, numpy.random.default_rng(1).integers(50257, size=1 << 28, dtype="u2"))


def write_sparse(path: Path) -> None:
    import numpy

    numpy.lib.format.open_memmap(path, "w+", "u1", (10**9, 3072))


def write_gguf(path: Path, kind: str) -> None:
    """A large vocabulary beside small tensors, or tensors of the quantised dtype `kind`."""
    import gguf
    import numpy

    writer, random = gguf.GGUFWriter(path, "llama"), numpy.random.default_rng(1)
    if kind == "vocabulary":
        tokens = [f"t{n:x}" for n in random.permutation(1 << 20)[:150_000]]
        writer.add_token_list(tokens)
        writer.add_token_types([1] * len(tokens))
        writer.add_token_merges([f"{token[:3]} {token[3:]}" for token in tokens])
        for i in range(300):
            writer.add_tensor(f"blk.{i}.weight", numpy.zeros(32, "f4"))
    else:
        dtype = gguf.GGMLQuantizationType[kind]
        elements, size = gguf.GGML_QUANT_SIZES[dtype]
        for i in range(16):
            blocks = random.integers(256, size=(4096, 4096 // elements, size), dtype="u1")
            # Random scales would include NaN and subnormals, which slow numpy down.
            if kind == "IQ1_M":  # its scale is in the top nibbles of four words
                blocks[..., 49::2] = blocks[..., 49::2] & 15 | numpy.array([0, 0, 16, 32], "u1")
            elif kind.startswith("TQ"):
                blocks[..., -2:] = numpy.full(1, 0.01, "f2").view("u1")
            elif kind != "NVFP4":
                blocks[..., :4] = numpy.full(2, 0.01, "f2").view("u1")
            writer.add_tensor(f"blk.{i}.weight", blocks.reshape(4096, -1), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_onnx(path: Path, *, external: bool) -> None:
    """512 MiB of F32, inside the model or in one file beside it."""
    import numpy
    import onnx

    random = numpy.random.default_rng(1)
    arrays = (random.standard_normal((1024, 1024), "f4") for _ in range(128))
    tensors = [onnx.numpy_helper.from_array(a, f"layer.{i}.weight") for i, a in enumerate(arrays)]
    model = onnx.helper.make_model(onnx.helper.make_graph([], "bench", [], [], tensors))
    data = path.with_name("external.onnx.data")
    if external:
        data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location=data.name)


def write_model_as(path: Path, model: Path) -> None:
    import numpy
    import torch
    from safetensors.torch import load_file

    tensors = {name: tensor.clone() for name, tensor in load_file(model).items()}
    if path.suffix == ".pt":
        torch.save(tensors, path)
    elif path.suffix == ".npy":
        flat = torch.cat([tensor.flatten() for tensor in tensors.values()])
        numpy.save(path, flat.view(torch.int16).numpy())
    else:
        from flashpack import pack_to_file

        pack_to_file(tensors, str(path), target_dtype=None)


def write_pretrained(folder: Path, family: str) -> None:
    """About 2 GB of BF16."""
    import torch
    import transformers

    sizes = {
        "llama": {"hidden_size": 2048, "intermediate_size": 5632, "num_hidden_layers": 20},
        "mixtral": {"hidden_size": 1024, "intermediate_size": 3584, "num_hidden_layers": 10},
    }
    config = transformers.AutoConfig.for_model(family, num_key_value_heads=4, **sizes[family])
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(folder)


def main() -> None:
    folder, name = Path(sys.argv[1]), sys.argv[2]
    folder.mkdir(parents=True, exist_ok=True)
    partial = folder / f"partial-{name}"
    if name in MADE_UP_MEGABYTES:
        subprocess.run([BUILD / "bench" / "sample", partial, MADE_UP_MEGABYTES[name]], check=True)
    elif name in REAL_MODELS:
        from huggingface_hub import hf_hub_download

        shutil.copyfile(hf_hub_download(REAL_MODELS[name][0], "model.safetensors"), partial)
    elif name.startswith("rows-"):
        write_rows(partial, *map(int, Path(name).stem.split("-")[1:]))
    elif name.startswith("shards-"):
        write_shards(partial, ensure(folder, WIDE_ROWS), int(name.split("-")[1]))
    elif name.startswith("scaled-"):
        from data_scaled import write_scaled

        write_scaled(partial, name.removeprefix("scaled-"))
    elif name == "pretrained-smollm2":
        from huggingface_hub import snapshot_download

        wanted = ["*config.json", "model.safetensors"]
        snapshot_download(
            REAL_MODELS["smollm2.safetensors"][0], allow_patterns=wanted, local_dir=partial
        )
    elif name.startswith("pretrained-"):
        write_pretrained(partial, name.removeprefix("pretrained-"))
    elif name == "tokens.npy":
        write_tokens(partial)
    elif name == "sparse.npy":
        write_sparse(partial)
    elif name.startswith("names-"):
        write_names(partial, int(partial.stem.split("-")[-1]))
    elif name == "normal.npy":
        write_offset_normal(partial)
    elif name.endswith(".gguf"):
        write_gguf(partial, Path(name).stem)
    elif name.endswith(".onnx"):
        write_onnx(partial, external=name == "external.onnx")
    elif name.endswith(".npz"):
        write_deflated(partial)
    else:
        write_model_as(partial, ensure(folder, MODEL))
    partial.rename(folder / name)


if __name__ == "__main__":
    main()
