"""The suites for mapped loads and for transformers' models. Each docstring is a heading."""

import os
import subprocess
from pathlib import Path

from data import MODEL, ensure
from race import HERE, TOOL, Contender, probe, race
from suite_python import PYTHON, show
from targets import judge_speed


def contender(name: str, function: str, path: Path, *options: str) -> Contender:
    return Contender(name, path, [*PYTHON, HERE / "models.py", function, path, *options])


def with_checksums(path: Path) -> Path:
    """Links to the same bytes, in a folder of their own."""
    folder = path.with_name(f"summed-{path.stem}")
    if not folder.exists():
        folder.mkdir()
        for file in path.iterdir() if path.is_dir() else [path]:
            os.link(file, folder / file.name)
        subprocess.run([TOOL, "sum", folder], check=True, stdout=subprocess.DEVNULL)
    return folder if path.is_dir() else folder / path.name


def mapped(folder: Path, rounds: int) -> None:
    """The 2 GB model, mapped or a tensor at a time"""
    path = ensure(folder, MODEL)
    for state, target in (("warm", 1), ("cold", 2)):
        everyone = [
            contender("**`load(mmap=True)`**", "mapped", path),
            contender("the same, with checksums", "mapped", with_checksums(path)),
            contender("safetensors, left mapped", "safetensors_mapped", path),
        ]
        us, _, rival = everyone
        if state == "cold":
            everyone.append(probe("probe: the disk alone, 16 threads", "disk", path, 16))
        race(everyone, rounds, cold=state == "cold")
        show(f"Mapped, with one pass over the values, {state}", everyone)
        judge_speed(f"{state} mapped load and a pass, over safetensors", us, [rival], target)

        everyone = [
            contender("**`iterate`**, into its own memory", "iterate", path),
            contender("`iterate(mmap=True)`", "iterate_mapped", path),
            contender("safetensors' `get_tensor`, mapped", "safetensors_each", path),
        ]
        race(everyone, rounds, cold=state == "cold")
        show(f"Each tensor copied into a parameter, {state}", everyone)


def first_token(folder: Path, rounds: int) -> None:
    """From a folder to the first token"""
    cases = [
        ("warm", "auto", 1),
        ("cold", "auto", 1.5),
        ("warm", "float32", 2),
        ("cold", "float32", 2),
    ]
    for name in ("llama", "mixtral", "smollm2"):
        path = ensure(folder, f"pretrained-{name}")
        for state, dtype, target in cases:
            everyone = [
                contender("**lazytensor**", "ours", path, dtype),
                contender("transformers", "transformers", path, dtype),
            ]
            if (name, dtype) == ("llama", "auto"):
                everyone.append(
                    contender("lazytensor, with checksums", "ours", with_checksums(path))
                )
            # transformers copies experts to fuse them, and a cold file fills the page cache.
            os.environ["BENCH_GROWTH"] = str((2 if dtype == "auto" else 4) + (state == "cold"))
            race(everyone, rounds, cold=state == "cold")
            del os.environ["BENCH_GROWTH"]
            work = f"{name}, {state}{'' if dtype == 'auto' else ', as F32'}"
            show(work, everyone, rates=False)
            judge_speed(
                f"first token of {work}, over transformers", everyone[0], everyone[1:2], target
            )
