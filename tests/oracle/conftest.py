import ctypes
import errno
import os

import binding as lt
import numpy as np
import pytest
from cli.conftest import download, here, tool  # noqa: F401


def open_backend(name):
    if name == "gpu":
        if not lt.FAKE_DRIVER.exists():
            pytest.skip("the fake CUDA driver is not built")
        # The library then finds it by its soname. The fake cuBLAS is left to the C tests, as it
        # would stand in for the one that PyTorch links.
        ctypes.CDLL(lt.FAKE_DRIVER)
    try:
        made = lt.Backend(device=lt.GPU) if name == "gpu" else lt.Backend(name)
        made.map("neg", made.put(np.zeros(1)))
    except lt.Error as error:
        if error.code != errno.ENOTSUP:
            raise
        pytest.skip(str(error))
    yield made
    made.close()


@pytest.fixture(scope="session", params=[*lt.ISAS, "gpu"])
def backend(request):
    yield from open_backend(request.param)


@pytest.fixture(scope="session", params=[None, "gpu"], ids=["host", "gpu"])
def place(request):
    """For what does not depend on the instruction set."""
    yield from open_backend(request.param)


@pytest.fixture(scope="session")
def host():
    yield from open_backend(None)


@pytest.fixture(scope="session")
def gpu():
    yield from open_backend("gpu")


@pytest.fixture(params=["numpy", pytest.param("torch", marks=pytest.mark.plain_build)])
def torch(request):
    """None where numpy is the oracle."""
    if request.param == "numpy":
        return None
    module = pytest.importorskip("torch")
    module.set_num_threads(1)
    return module


@pytest.fixture
def seeds(request):
    """Generators for a test's rounds. LT_ROUNDS multiplies their number, for a longer hunt."""

    def generators(rounds):
        for seed in range(rounds * int(os.environ.get("LT_ROUNDS", "1"))):
            print("seed", seed)
            yield np.random.default_rng([seed, *request.node.name.encode()])

    return generators


@pytest.fixture(autouse=True)
def quiet_overflow():
    with np.errstate(all="ignore"):
        yield
