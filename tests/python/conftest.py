import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from cli.conftest import BUILD, FAKE, here  # noqa: F401

# "make python-package" puts it there. Spawned workers inherit sys.path.
PACKAGE = BUILD / "python"
sys.path.insert(0, str(PACKAGE))
# transformers would otherwise ask the Hub for kernels.
os.environ["USE_HUB_KERNELS"] = "0"


@pytest.fixture(autouse=True)
def in_own_folder(here):  # noqa: F811
    pass


@pytest.fixture(scope="session")
def torch():
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    return module


@pytest.fixture(params=["numpy", "torch"])
def framework(request):
    if request.param == "torch":
        request.getfixturevalue("torch")
    return request.param


@pytest.fixture
def python():
    """Runs a script in an interpreter of its own, which must succeed."""

    def run(script, *, fake_gpu=False):
        env = {**os.environ, "PYTHONPATH": f"{PACKAGE}:{Path(__file__).parent}"}
        if fake_gpu:
            if not (FAKE / "libcuda.so.1").exists():
                pytest.skip("the fake CUDA driver is not built")
            env["LD_LIBRARY_PATH"] = str(FAKE)
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return done

    return run
