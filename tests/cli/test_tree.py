import itertools
import random
import re

import numpy as np
import pytest
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("here")


def save(shapes, metadata=None):
    save_file({name: np.zeros(shape, "f4") for name, shape in shapes.items()}, "m", metadata)


def rows(tool, *options):
    return tool.ok("ls", "m", *options).split("\n\n")[1] + "\n"


@pytest.fixture
def model():
    layer = {"attn.k": (16, 16), "attn.q": (16, 16), "attn.v": (16, 16), "norm.b": 16, "norm.w": 16}
    shapes = {f"net.h.{i}.{name}": shape for i in range(12) for name, shape in layer.items()}
    save(shapes | {"net.h.11.norm.w": 32, "net.wte": (64, 16), "head.w": 4})


def test_the_tree(tool, model):
    expected = """\
head.w           F32  [4]               16 B
net                   61 tensors    41.6 KiB
├─ h                  60 tensors    37.6 KiB
│  ├─ {0..10}         11 × 3.1 KiB  34.4 KiB
│  │  ├─ attn         3 tensors      3.0 KiB
│  │  │  ├─ k    F32  [16, 16]       1.0 KiB
│  │  │  ├─ q    F32  [16, 16]       1.0 KiB
│  │  │  └─ v    F32  [16, 16]       1.0 KiB
│  │  ├─ norm.b  F32  [16]              64 B
│  │  └─ norm.w  F32  [16]              64 B
│  └─ 11              5 tensors      3.2 KiB
│     ├─ attn         3 tensors      3.0 KiB
│     │  ├─ k    F32  [16, 16]       1.0 KiB
│     │  ├─ q    F32  [16, 16]       1.0 KiB
│     │  └─ v    F32  [16, 16]       1.0 KiB
│     ├─ norm.b  F32  [16]              64 B
│     └─ norm.w  F32  [32]             128 B
└─ wte           F32  [64, 16]       4.0 KiB
"""  # noqa: RUF001
    assert rows(tool) == expected


def test_the_other_forms(tool, model):
    assert rows(tool, "--only", "*.q") == "net.h.{0..11}.attn.q  F32  [16, 16]  12.0 KiB\n"
    assert rows(tool, "--depth", "1").splitlines()[1:] == ["net          61 tensors  41.6 KiB"]
    assert rows(tool, "--all").count("attn") == 12
    names = tool.ok("ls", "m", "--names").splitlines()
    assert (len(names), names[1], names[-2]) == (62, "net.h.0.attn.k", "net.h.11.norm.w")
    assert [line.split()[0] for line in rows(tool, "--flat").splitlines()] == names


def expand(label):
    """As the shell expands braces."""
    found = re.search(r"\{(\d+)\.\.(\d+)\}", label)
    if not found:
        return [label]
    numbers = range(int(found[1]), int(found[2]) + 1)
    texts = (f"{label[: found.start()]}{n:0{len(found[1])}}{label[found.end() :]}" for n in numbers)
    return [name for text in texts for name in expand(text)]


@pytest.mark.parametrize("seed", range(4))
def test_the_tree_loses_and_invents_nothing(tool, seed):
    rng = random.Random(seed)
    parts = ["a", "a1", "a2", "a3", "8", "9", "10", "11", "08", "09", "9" * 30]
    names = (".".join(p) for n in (1, 2, 3) for p in itertools.product(parts, repeat=n))
    shapes = {name: 1 + (rng.random() < 0.02) for name in names if rng.random() > 0.01 * seed}
    save(shapes)
    text, path, found = rows(tool), [], []
    for guides, label, size in re.findall(r"^([│├└─ ]*)(\S+) +(?:F32 +\[(\d)\])?", text, re.M):
        path[len(guides) // 3 :] = [label]
        found += [(name, int(size)) for name in expand(".".join(path)) if size]
    assert sorted(found) == sorted(shapes.items())
    assert len(text.splitlines()) < len(shapes)


def test_a_deep_tree_is_cut_off(tool):
    save({"x." * depth + leaf: 1 for depth in range(200) for leaf in "ab"})
    lines = rows(tool).splitlines()
    assert sum("F32" in line for line in lines) == 400
    assert max(line.count("   ", 0, line.find("─")) for line in lines if "─" in line) == 15


def test_metadata_is_cut_to_fit_unless_all_is_asked_for(tool):
    save({}, {f"k{i:02}": "v" * 200 for i in range(60)})
    tool.env["COLUMNS"] = "40"
    lines = tool.ok("ls", "m").splitlines()
    assert lines[1][5:] == f": {'v' * 13}... (187 more bytes)"
    assert lines[51:] == ["  ... (10 more keys; --all prints them)"]
    assert tool.ok("ls", "m", "--all").count("v" * 200) == 60
