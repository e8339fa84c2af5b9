# SPDX-License-Identifier: MIT
"""The steps of transformers' from_pretrained() that touch the weights, replaced for a call.

All else stays transformers' own: the config, the class, its conversions, ties and adapters.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading

import torch
from transformers import modeling_utils

from .. import _budget, _native
from .._load import load
from ._checkpoint import Checkpoint, find
from ._traced import Stored, Traced, read

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Self

# The replacements are global, so calls take turns. Those of other threads pass through them.
LOCK = threading.RLock()


class Call(contextlib.ExitStack):
    def __init__(self, named: str | None, budget: Any, verify: bool) -> None:
        super().__init__()
        self.named, self.budget, self.verify = named, budget, verify
        self.thread = threading.get_ident()
        self.found = False
        self.main: Checkpoint | None = None  # and not that of a part that the model loads itself
        self.to_stream: Any = None
        self.streamed: dict[torch.Tensor, list[_budget.Part]] = {}
        self.device: Any = "cpu"

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.push(super().__enter__())
            self.enter_context(LOCK)
            self.replace(modeling_utils, "_get_resolved_checkpoint_files", self.resolve)
            self.replace(modeling_utils, "_get_dtype", self.infer_dtype)
            self.replace(modeling_utils.PreTrainedModel, "_load_pretrained_model", self.fill)
            self.replace(modeling_utils.PreTrainedModel, "_finalize_model_loading", self.finalize)
            undo.pop_all()
        return self

    def replace(self, owner: Any, name: str, step: Callable[..., Any]) -> None:
        if name not in vars(owner):
            raise ImportError(f"this release of transformers has no {name}; 5.27 is known to work")
        original = getattr(owner, name)
        signature = inspect.signature(original)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != self.thread:
                return original(*args, **kwargs)
            return step(original, signature.bind(*args, **kwargs).arguments)

        self.callback(setattr, owner, name, vars(owner)[name])
        setattr(owner, name, staticmethod(replacement) if isinstance(owner, type) else replacement)

    def resolve(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        is_main, self.found = not self.found, True
        if given.get("gguf_file") or given["pretrained_model_name_or_path"] is None:
            if is_main and self.budget is not None:
                raise ValueError("transformers reads a GGUF file itself, so it can have no budget")
            return original(**given)
        checkpoint, index = find(original, given, self.named if is_main else None, self.verify)
        if is_main:
            self.main = checkpoint
        if self.budget is None:
            checkpoint.start_prefetch()
            self.callback(setattr, checkpoint, "prefetch", None)
        return checkpoint, index

    def infer_dtype(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        files = given["checkpoint_files"]
        if isinstance(files, Checkpoint) and getattr(given["config"], "dtype", None) is None:
            given["state_dict"] = files.first_float()
        return original(**given)

    def fill(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        model, files, config = given["model"], given["checkpoint_files"], given["load_config"]
        if not isinstance(files, Checkpoint):
            return original(**given)
        streams = self.budget is not None and files is self.main
        devices = set((config.device_map or {"": "cpu"}).values())
        tensors = files.tensors(decode=config.hf_quantizer is None)
        mapped = not (config.disable_mmap or modeling_utils._is_on_hf_mount(files[0]))
        takes_values = other_loader(config, devices)
        if streams and (takes_values or len(devices) > 1):
            raise ValueError(f"a budget cannot go with {takes_values or 'several devices'}")

        if takes_values:
            given["state_dict"] = load(tensors, "torch", verify=self.verify, mmap=mapped)
        else:
            given["state_dict"] = {
                # A module keeps its extra state where no parameter is looked for.
                name: it.load("torch") if name.endswith("_extra_state") else Stored(it, mapped)
                for name, it in tensors.items()
            }
        info, offloaded = original(**given)
        refuse_other_names(files, info, model)
        files.prefetch = None
        self.replace_traced(model, streams)
        if streams:
            self.to_stream, (self.device,) = model, devices
            self.tie_equal(model, info)
        return info, offloaded

    def replace_traced(self, model: Any, streams: bool) -> None:
        """In the order of the modules, which is as near to the order of use as is known."""
        places = [
            (table, name, tensor)
            for module in model.modules()
            for table in (module._parameters, module._buffers)
            for name, tensor in table.items()
            if isinstance(tensor, Traced)
        ]
        unread = [it for _, _, it in places if it.loaded is None]
        if streams:
            unread = [it for it in unread if not isinstance(it, torch.nn.Parameter)]
        for tensor, values in zip(unread, read(unread), strict=True):
            tensor.loaded = values
        for table, name, tensor in places:
            result = tensor.meta.contiguous() if tensor.loaded is None else tensor.loaded
            if isinstance(tensor, torch.nn.Parameter):
                result = torch.nn.Parameter(result, tensor.requires_grad)
            vars(result)["_is_hf_initialized"] = True
            table[name] = result
            if tensor.loaded is None:
                self.streamed[result] = tensor.parts

    def tie_equal(self, model: Any, info: Any) -> None:
        """transformers ties two stored tensors if they are equal, which it cannot see of these."""
        for target, source in list(model.all_tied_weights_keys.items()):
            ours, theirs = (self.streamed.get(model.get_parameter(n)) for n in (target, source))
            if not (ours and theirs):
                continue
            if len(ours) == len(theirs) and all(map(self.is_same, ours, theirs)):
                info.missing_keys.add(target)
            else:
                del model.all_tied_weights_keys[target]

    def is_same(self, a: _budget.Part, b: _budget.Part) -> bool:
        x, y = a.source._handle, b.source._handle
        if (a.start, x.shape, x.dtype) != (b.start, y.shape, y.dtype):
            return False
        return x is y or _native.equal(x, y, None, 0, self.verify)

    def finalize(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        """Weights are tied by now. What comes next, such as an adapter, asks where they are."""
        info, model = original(**given), given["model"]
        if model is self.to_stream:
            names = {tensor: name for name, tensor in model.named_parameters()}
            weights = {names[it]: parts for it, parts in self.streamed.items() if it in names}
            model.weight_budget = _budget.attach(model, weights, self.budget, self.device)
            self.to_stream = None
        return info


def other_loader(config: Any, devices: set[Any]) -> str | None:
    """What, if anything, has loading code of its own, which needs real tensors."""
    if config.hf_quantizer is not None:
        return "a quantiser; with a config that has no quantization_config, weights are decoded"
    if config.device_mesh is not None or modeling_utils.is_deepspeed_zero3_enabled():
        return "a distributed model"
    return "offloading to disk" if "disk" in devices else None


def refuse_other_names(files: Checkpoint, info: Any, model: Any) -> None:
    """transformers would warn, and make the weights up, as it does for a new head."""
    missing = info.missing_keys - model.all_tied_weights_keys.keys()
    if not missing:
        return
    where = f"{files.file._path!r} has no {min(missing)!r}"
    if files.file.format == "onnx":
        raise ValueError(f"{where}, as an export to ONNX renames weights; load what was exported")
    if info.missing_keys >= model.state_dict().keys():
        raise ValueError(
            f"{where}, nor any other weight of {type(model).__name__}; its first is "
            f"{next(iter(files.file), None)!r}, and key_mapping renames them"
        )
