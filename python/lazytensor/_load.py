# SPDX-License-Identifier: MIT
"""Loading whole files: into new memory, or into the caller's."""

from __future__ import annotations

from collections.abc import Mapping

from . import _frameworks, _native, _state
from ._borrow import borrow, identity, is_torch
from ._file import File, warn
from ._progress import Meter
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._types import Framework, Path, Progress

# Of each kind in a message. The report has them all.
NAMES_SHOWN = 8


def as_source(path: Path | Mapping[str, Any], verify: bool) -> tuple[Mapping[str, Any], bool]:
    """The tensors, and whether to check them."""
    source = path if isinstance(path, Mapping) else File(path, verify)
    return source, verify and (source._verify if isinstance(source, File) else True)


def prepare(device: Any) -> None:
    """Do now what the first load onto a device would: start threads, and pin staging for a GPU.

    It lets go of the GIL, so it can run on a thread while the program imports or builds its model.
    Name the GPU's number there, as PyTorch's current device is each thread's own.
    """
    _native.prepare(_frameworks.device_name(device, None))


def load(
    path: Path | Mapping[str, Any],
    framework: Framework = "numpy",
    device: Any = "cpu",
    dtype: Any = None,
    *,
    verify: bool = True,
    keep_cached: bool = False,
    progress: Progress = None,
) -> dict[Any, Any]:
    """Load a file, a shard index or a folder as a dict of writable tensors, or the state it holds.

    path can also be a dict of lazy tensors or views, which are then read together. dtype applies
    to floating-point and quantised tensors only. With framework=None the results are Tensors.
    progress is True for a line on stderr, or a function of the bytes done and their total.
    """
    source, verify = as_source(path, verify)
    sources: _native.File | tuple[_native.Tensor, ...]
    if isinstance(source, File):
        sources = source._file
        names = sources.names()
    else:
        names = list(source)
        sources = tuple(borrow(source[name], name) for name in names)
    with Meter(progress, "loading") as report:
        results = _frameworks.load(
            sources,
            framework,
            device,
            dtype,
            verify=verify,
            keep_cached=keep_cached,
            progress=report,
        )
    tensors = dict(zip(names, results if framework else map(Tensor, results), strict=True))
    if isinstance(source, File):
        return _state.rebuild(source._state, tensors, source._path)
    return tensors


class LoadReport:
    """The names that load_into() left alone."""

    __module__ = "lazytensor"

    def __init__(self) -> None:
        self.missing: list[str] = []
        """Destinations that the file has nothing for."""
        self.unexpected: list[str] = []
        """Tensors in the file that have no destination."""
        self.mismatched: dict[str, str] = {}
        """Destinations whose shape or dtype cannot take the file's tensor, with the reason."""

    def __repr__(self) -> str:
        return f"LoadReport({', '.join(f'{key}={value}' for key, value in vars(self).items())})"

    def _summary(self) -> str:
        kinds = {
            "missing": [repr(name) for name in self.missing],
            "unexpected": [repr(name) for name in self.unexpected],
            "mismatched": [f"{name!r} ({why})" for name, why in self.mismatched.items()],
        }
        return "; ".join(
            f"{kind}: {', '.join(names[:NAMES_SHOWN])}"
            + (f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else "")
            for kind, names in kinds.items()
            if names
        )


def match(
    source: Mapping[str, Any], dests: dict[str, _native.Tensor]
) -> tuple[list[tuple[_native.Tensor, _native.Tensor]], LoadReport]:
    """Pairs in the source's order, which reads fastest. Of tied destinations the last counts."""
    report = LoadReport()
    pairs = {}
    for name in source:
        dest = dests.get(name)
        if dest is None:
            report.unexpected.append(name)
            continue
        stored = borrow(source[name], name)
        if stored.shape == dest.shape and _native.casts(stored.dtype, dest.dtype):
            pairs[identity(dest)] = stored, dest
        else:
            report.mismatched[name] = (
                f"{stored.dtype} {list(stored.shape)} into {dest.dtype} {list(dest.shape)}"
            )
    report.missing = [
        name for name, dest in dests.items() if name not in source and identity(dest) not in pairs
    ]
    return list(pairs.values()), report


def load_into(
    path: Path | Mapping[str, Any],
    destinations: Any,
    *,
    strict: bool | None = None,
    verify: bool = True,
    keep_cached: bool = False,
    progress: Progress = None,
) -> LoadReport:
    """Fill existing tensors or views of them, on any devices, casting as need be.

    destinations is a dict, which may be nested, or has a state_dict(), as a module does. If one
    is left unfilled there is a warning, unless strict is False. If strict is True, any name in
    the report is a ValueError, and nothing is written.
    """
    source, verify = as_source(path, verify)
    if hasattr(destinations, "state_dict"):
        destinations = destinations.state_dict()
    if not isinstance(destinations, Mapping):
        raise TypeError(
            f"the destinations are a dict or a module, not {type(destinations).__name__}"
        )
    tensors = _state.flatten(destinations)
    dests = {name: borrow(tensor, name, write=True) for name, tensor in tensors.items()}
    pairs, report = match(source, dests)
    where = f"{source._path!r}: " if isinstance(source, File) else ""
    if strict and (summary := report._summary()):
        raise ValueError(where + summary)
    if strict is None and (report.missing or report.mismatched):
        warn(f"{where}not every destination is filled: {report._summary()}")
    if changed := [tensor for tensor in tensors.values() if is_torch(tensor)]:
        import torch

        # So that autograd refuses a backward pass through values that have gone.
        for tensor in changed:
            if not tensor.is_inference():
                torch.autograd.graph.increment_version(tensor)
    with Meter(progress, "loading") as callback:
        _native.load(
            tuple(stored for stored, _ in pairs),
            tuple(dest for _, dest in pairs),
            streams=_frameworks.current_streams(end.device for pair in pairs for end in pair),
            verify=verify,
            keep_cached=keep_cached,
            progress=callback,
        )
    return report
