"""The Python package, timed as its peers are. `ours.py NAME PATH [BATCHES]`"""

import sys
from functools import partial
from itertools import islice
from types import SimpleNamespace
from typing import Any

import lazytensor
from peers import PEERS, Work, main


def prepare(framework: str) -> None:
    """Imports what the package would import on the clock."""
    for module in ("numpy", "ml_dtypes") if framework == "numpy" else (framework,):
        __import__(module)


def load(framework: Any, path: str) -> Work:
    prepare(framework)
    return lambda: list(lazytensor.load(path, framework).values())


def batches(framework: Any, path: str) -> Work:
    prepare(framework)

    def work() -> list[Any]:
        loader = lazytensor.Loader({"x": path}, 256, shuffle=True, seed=1, framework=framework)
        nbytes = sum(batch["x"].nbytes for batch in islice(loader, int(sys.argv[3])))
        return [SimpleNamespace(nbytes=nbytes, loader=loader)]  # as in C, it is not freed

    return work


for _framework in ("numpy", "torch"):
    PEERS[f"load_{_framework}"] = partial(load, _framework)
    PEERS[f"Loader_{_framework}"] = partial(batches, _framework)


if __name__ == "__main__":
    main()
