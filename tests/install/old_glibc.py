# SPDX-License-Identifier: MIT
"""Tries the wheel on glibc 2.28. The arguments are the command that starts a program on that."""

import json
import os
import subprocess
import sys
from pathlib import Path

import lazytensor
import numpy as np

assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"

values = np.arange(1 << 20, dtype="f4").reshape(1024, 1024)
for name in "old.safetensors", "old.safetensors.ltz":
    lazytensor.save({"w": values}, name)
    assert np.array_equal(lazytensor.load(name)["w"], values)
np.savez_compressed("old.npz", w=values)
assert np.array_equal(lazytensor.load("old.npz", dtype="f64")["w"], values)

tool = [*sys.argv[1:], Path(lazytensor.__file__).with_name("tensor-inspect")]
(row,) = json.loads(subprocess.check_output([*tool, "stats", "--json", "old.npz"]))["tensors"]
assert row["max"] == values.max()
