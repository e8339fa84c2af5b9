"""The shell commands in the README and the manual, and the manual's launcher for torchrun."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import gguf
import numpy as np
import pytest
import scaled
from cli.conftest import BUILD, FAKE, ROOT, Tool
from safetensors.numpy import save_file

ESCAPES = {"\\-": "-", "\\(aq": "'", "\\(dq": '"', "\\&": ""}


def examples_of(page):
    text = (ROOT / "man" / page).read_text().partition(".SH EXAMPLES")[2]
    for escape, plain in ESCAPES.items():
        text = text.replace(escape, plain)
    return re.findall(r"^\.EX\n(.*?)^\.EE", text, re.M | re.S)


PAGES = "".join(it.read_text() for it in [ROOT / "README.md", *sorted(ROOT.glob("docs/guide-*"))])
BLOCKS = [
    *re.findall(r"^```sh\n(tensor-inspect.*?)^```", PAGES, re.M | re.S),
    *examples_of("tensor-inspect.1"),
    *examples_of("lazytensor-torch.7"),
]


def write_gguf(path, weight, dtype):
    writer = gguf.GGUFWriter(path, "gpt2")
    writer.add_tensor("w", gguf.quantize(weight, dtype), raw_dtype=dtype)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="module")
def files(tmp_path_factory, torch):
    """All that the commands take for granted."""
    folder = tmp_path_factory.mktemp("manual")
    weight = np.random.default_rng(1).standard_normal((64, 32), "f4")
    weights = dict.fromkeys(["wte.weight", "wpe.weight", "h.0.mlp.c_fc.weight"], weight)
    (folder / "model").mkdir()
    save_file(weights, folder / "model" / "model.safetensors")
    for name in ("base", "step-100", "step-200", "step-300"):
        shutil.copytree(folder / "model", folder / name)
    (folder / "adapter").mkdir()
    factors = {"lora_A": weight[:2], "lora_B": weight[:, :2].copy()}
    save_file(
        {f"base_model.model.h.0.mlp.c_fc.{name}.weight": it for name, it in factors.items()},
        folder / "adapter" / "adapter_model.safetensors",
    )
    config = '{"peft_type": "LORA", "r": 2, "lora_alpha": 4, "target_modules": ["c_fc"]}'
    (folder / "adapter" / "adapter_config.json").write_text(config)
    save_file(weights, folder / "weights.safetensors")
    save_file({"net.weight": weight}, folder / "run.safetensors")
    np.savez(folder / "weights.npz", **weights)
    np.save(folder / "images.npy", weight.reshape(8, 16, 16))
    torch.save({"model": {"w": torch.ones(2)}}, folder / "run.pt")
    torch.save({"state_dict": {"w": torch.ones(2)}}, folder / "last.ckpt")
    write_gguf(folder / "model-f16.gguf", weight, gguf.GGMLQuantizationType.F16)
    write_gguf(folder / "model-q8_0.gguf", weight, gguf.GGMLQuantizationType.Q8_0)
    scaled.save(scaled.awq(), folder / "awq")
    header = np.array([20240520, 1, 5000] + [0] * 253, "<i4")
    (folder / "train_1.bin").write_bytes(header.tobytes() + bytes(10000))
    return folder


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_commands(block, files):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    env = {**Tool().env, "PATH": f"{BUILD / '.libs'}:{os.environ['PATH']}"}
    for line in block.splitlines():
        command = line.removeprefix("$ ").removesuffix("&")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(f"exec {command}", shell=True, env=env, text=True, **pipes) as run:
            if "--pin" in command:
                assert run.stdout.readline()
                run.send_signal(signal.SIGINT)
            out, err = run.communicate(timeout=60)
        differs = " diff " in command and run.returncode == 1 and out
        assert run.returncode == 0 or differs, f"{line}: {err}"
        assert "tensor-inspect:" not in err


def test_the_launcher_hands_an_id_to_the_program(torch):
    if not (FAKE / "libnccl.so.2").exists():
        pytest.skip("built without NCCL")
    Path("program").write_text('#!/bin/sh\necho "$1"\n')
    Path("program").chmod(0o755)
    job = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    env = {**os.environ, **job, "LD_LIBRARY_PATH": str(BUILD / ".libs"), "GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, "-c", examples_of("lt_comm_new.3")[1]]
    done = subprocess.run(command, env={**env, "NCCL_SOCKET_IFNAME": "lo"}, capture_output=True)
    if done.stderr.endswith(b"no NCCL\n"):
        pytest.skip("neither PyTorch nor the system has NCCL")
    assert done.returncode == 0, done.stderr
    made = bytes.fromhex(done.stdout.split()[-1].decode())
    assert len(made) == 128 and any(made)
