"""One job, by safetensors or by the drop-in. `drop_in.py JOB PATH PACKAGE FRAMEWORK BACKEND OUT`

The code is the same for both. What a read gives is memory that the caller owns, so PyTorch's views
of safetensors' mapping are cloned; but for the job "one_pass", which only looks at each value.
"""

import importlib
import os
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from peers import PEERS, Work, main


class Jobs:
    def __init__(self, path: str, package: str, framework: str, backend: str, out: str) -> None:
        for module in (framework, "ml_dtypes"):  # or the clock would count their import
            importlib.import_module(module)
        self.path, self.framework, self.backend, self.out = path, framework, backend, out
        if package == "installed":
            importlib.import_module(package := "lazytensor.safetensors").install()
        self.calls = importlib.import_module(f"{package}.{framework}")
        self.open = partial(self.calls.safe_open, path, framework, backend=backend)
        self.maps = (package, framework, backend) == ("safetensors", "torch", "mmap")

    def owned(self, tensors: list[Any]) -> list[Any]:
        return [tensor.clone() for tensor in tensors] if self.maps else tensors

    def everything(self) -> list[Any]:
        return list(self.calls.load_file(self.path, backend=self.backend).values())

    def load_file(self) -> Work:
        return lambda: self.owned(self.everything())

    def one_pass(self) -> Work:
        def work() -> list[Any]:
            tensors = self.everything()
            for tensor in tensors:
                tensor.view(sys.modules["torch"].int16).max()
            return tensors

        return work

    def get_tensor(self) -> Work:
        def work() -> list[Any]:
            file = self.open()
            return self.owned([file.get_tensor(name) for name in file.offset_keys()])

        return work

    def slices(self, axis: int) -> Work:
        """The first eighth along an axis, or a vector's only one."""

        def part(whole: Any) -> Any:
            shape = whole.get_shape()
            if axis and len(shape) > 1:
                return whole[:, : shape[1] // 8]
            return whole[: max(shape[0] // 8, 1)]

        def work() -> list[Any]:
            file = self.open()
            return self.owned([part(file.get_slice(name)) for name in file.offset_keys()])

        return work

    def rows(self) -> Work:
        return self.slices(0)

    def columns(self) -> Work:
        return self.slices(1)

    def load(self) -> Work:
        data = Path(self.path).read_bytes()
        return lambda: list(self.calls.load(data).values())

    def to_save(self) -> dict[str, Any]:
        tensors: dict[str, Any] = self.calls.load_file(self.path, backend="pread")
        return tensors

    def save(self) -> Work:
        tensors = self.to_save()
        return lambda: [memoryview(self.calls.save(tensors))]

    def save_file(self) -> Work:
        tensors = self.to_save()

        def work() -> list[Any]:
            self.calls.save_file(tensors, self.out)
            return [SimpleNamespace(nbytes=Path(self.out).stat().st_size)]

        return work

    def save_and_sync(self) -> Work:
        save = self.save_file()

        def work() -> list[Any]:
            results = save()
            for path in (self.out, Path(self.out).parent):
                os.fsync(os.open(path, os.O_RDONLY))
            return results

        return work


if __name__ == "__main__":
    PEERS[sys.argv[1]] = lambda path: getattr(Jobs(path, *sys.argv[3:]), sys.argv[1])()
    main()
