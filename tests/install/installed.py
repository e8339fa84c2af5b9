# SPDX-License-Identifier: MIT
"""Tries an installed package from its own environment. `installed.py wheel|sdist|git`"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import lazytensor
import lazytensor.safetensors
import ml_dtypes
import numpy as np

HOME = Path(sys.prefix).resolve()
PACKAGE = Path(lazytensor.__file__).resolve().parent
CHECKOUT = Path(__file__).resolve().parents[2]
GLIBC = re.compile(r"(libc|libm|libdl|libpthread|librt|ld-linux.*)\.so")


def tool(*arguments, **options):
    return subprocess.run(["tensor-inspect", *arguments], text=True, **options)


def check_package():
    assert PACKAGE.is_relative_to(HOME)
    assert lazytensor.__version__ == metadata.version("lazytensor")
    assert (PACKAGE / "py.typed").exists() and (PACKAGE / "_native.pyi").exists()
    values = np.arange(12, dtype="f4").reshape(3, 4)
    np.savez_compressed("a.npz", w=values)
    assert np.array_equal(lazytensor.load("a.npz")["w"], values)
    lazytensor.save({"w": values}, "a.safetensors.ltz", dtype="BF16")
    loaded = lazytensor.load("a.safetensors.ltz")["w"]
    assert loaded.dtype == ml_dtypes.bfloat16 and np.array_equal(loaded, values)


def check_tool():
    assert Path(shutil.which("tensor-inspect")).resolve() == HOME / "bin" / "tensor-inspect"
    (row,) = json.loads(tool("stats", "--json", "a.npz", stdout=subprocess.PIPE).stdout)["tensors"]
    assert (row["name"], row["max"], row["mean"]) == ("w", 11, 5.5)
    refused = tool("ls", "absent.npy", stderr=subprocess.PIPE)
    assert refused.returncode == 1 and "absent.npy" in refused.stderr
    reader, writer = os.pipe()
    os.close(reader)
    assert tool("ls", "a.npz", stdout=writer).returncode == -signal.SIGPIPE


def libraries_in_use():
    mapped = Path("/proc/self/maps").read_text()
    assert str(PACKAGE / "liblazytensor.so.0") in mapped
    assert f"{CHECKOUT}/" not in mapped
    paths = set()
    for name in "_native.abi3.so", "tensor-inspect":
        listing = subprocess.check_output(["ldd", PACKAGE / name], text=True)
        assert "not found" not in listing, listing
        paths |= {Path(path).resolve() for path in re.findall(r"=> (/.*) \(", listing)}
    assert PACKAGE / "liblazytensor.so.0" in paths
    assert not any(path.is_relative_to(CHECKOUT) for path in paths), paths
    return paths


def check_carried(libraries):
    installed = metadata.distribution("lazytensor")
    assert "Tag: cp311-abi3-manylinux" in installed.read_text("WHEEL")
    for path in libraries:
        if not (GLIBC.match(path.name) or path.parent == PACKAGE):
            assert path.is_relative_to(HOME), f"{path} is the system's"
            licence = installed.read_text(f"licenses/{path.name.partition('-')[0]}")
            assert "Copyright" in (licence or ""), f"{path.name} has no licence"


check_package()
check_tool()
libraries = libraries_in_use()
if sys.argv[1] == "wheel":
    check_carried(libraries)
