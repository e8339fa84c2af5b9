"""Lists a model, then loads it with liblazytensor and with its usual loader."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from data import ensure
from race import BUILD, TOOL, ours, peer, print_table, race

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


def list_model(path: Path, *options: str) -> str:
    listing = subprocess.run([TOOL, "ls", *options, "--", path], stdout=subprocess.PIPE, text=True)
    if listing.returncode:
        sys.exit(listing.returncode)
    return listing.stdout


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("model", nargs="?", help="a path, or a name such as openai-community/gpt2")
    path = find_model(parser.parse_args().model)

    lines = list_model(path).splitlines()
    print("\n".join(lines[:LINES_SHOWN]))
    if len(lines) > LINES_SHOWN:
        print(f"... and {len(lines) - LINES_SHOWN} more lines")

    contenders = [ours("lazytensor", path)]
    if json.loads(list_model(path, "--json"))["format"] == "safetensors":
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


if __name__ == "__main__":
    main()
