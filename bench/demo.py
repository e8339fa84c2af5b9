"""Lists a model, then loads it with liblazytensor and with its usual loader, and onto a GPU."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from data import ensure
from race import BUILD, GPU, TOOL, Contender, gpu_name, ours, peer, print_table, race

LINES_SHOWN = 12


def find_model(name: str | None) -> Path:
    if name is None:
        return ensure(BUILD / "data", "demo.safetensors")
    if Path(name).exists() or name.count("/") != 1 or name.startswith((".", "/")):
        return Path(name)
    from huggingface_hub import snapshot_download

    print(f"There is no file {name}, so it is taken for a Hugging Face model.", flush=True)
    try:
        return Path(snapshot_download(name, allow_patterns=["model*.safetensors*"]))
    except (OSError, ValueError) as error:
        sys.exit(f"{name}: cannot download it: {error}")


def inspect(command: str, path: Path, *options: str) -> str:
    done = subprocess.run([TOOL, command, *options, "--", path], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def hashes(path: Path, device: str) -> dict[str, str]:
    tensors = json.loads(inspect("hash", path, "--json", "--device", device))["tensors"]
    return {tensor["name"]: tensor["xxh3"] for tensor in tensors}


def load_onto_gpu(path: Path) -> None:
    card = gpu_name()
    if not card:
        print("No GPU is usable here, so the load onto one is skipped.")
        return
    print(f"Loading onto cuda:0 ({card}), from the page cache, three times each:\n", flush=True)
    if card == "fake driver":
        print("This is the fake driver: its timings say nothing about any GPU.\n")
    ways = {"load": "lazytensor", "prepared": "lazytensor, with staging pinned ahead"}
    contenders = [
        Contender(name, path, [GPU, way, path], allocates=False) for way, name in ways.items()
    ]
    race(contenders, 3)
    print_table(contenders)

    on_host, on_gpu = hashes(path, "cpu"), hashes(path, "cuda:0")
    if wrong := [name for name in on_host if on_gpu.get(name) != on_host[name]]:
        sys.exit(f"{len(wrong)} of {len(on_host)} tensors differ on the GPU, first {wrong[0]}")
    print(f"All {len(on_host)} tensors hash the same on cuda:0 ({card}) as on the host.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("model", nargs="?", help="a path, or a name such as openai-community/gpt2")
    path = find_model(parser.parse_args().model)

    lines = inspect("ls", path).splitlines()
    print("\n".join(lines[:LINES_SHOWN]))
    if len(lines) > LINES_SHOWN:
        print(f"... and {len(lines) - LINES_SHOWN} more lines")

    contenders = [ours("lazytensor", path)]
    if json.loads(inspect("ls", path, "--json"))["format"] == "safetensors":
        shards = path.parent if path.suffix == ".json" else path
        for backend in ("mmap", "pread"):
            contenders.append(
                peer(f"safetensors, {backend}", f"safetensors_numpy_{backend}", shards)
            )
    else:
        contenders.append(peer("numpy", "numpy_load", path))
    print("\nLoading every byte into memory, from the page cache, five times each:\n", flush=True)
    race(contenders, 5)
    print_table(contenders)
    load_onto_gpu(path)


if __name__ == "__main__":
    main()
