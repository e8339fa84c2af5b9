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
from transformers import core_model_loading, modeling_utils

from .. import _budget
from .._budget_names import differ
from .._load import load
from ._checkpoint import Checkpoint, find
from ._early import EarlyLoad
from ._traced import FLOATS, Stored, Traced, read
from ._written import Written

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Self

    from .._file import File

# The replacements are global, so calls take turns. Those of other threads pass through them.
LOCK = threading.RLock()


class Call(contextlib.ExitStack):
    def __init__(
        self, named: str | File | None, budget: Any, verify: bool, options: dict[str, Any]
    ) -> None:
        super().__init__()
        self.named, self.budget, self.verify, self.options = named, budget, verify, options
        self.thread = threading.get_ident()
        self.found = False
        self.deferred: dict[str, tuple[Traced, Callable[..., None]]] = {}
        self.to_stream: Any = None
        self.streamed: dict[torch.Tensor, Traced] = {}
        self.device: Any = "cpu"

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.push(super().__enter__())
            self.enter_context(LOCK)
            self.replace(modeling_utils, "_get_resolved_checkpoint_files", self.resolve)
            self.replace(modeling_utils, "_get_dtype", self.start)
            self.replace(modeling_utils.PreTrainedModel, "_load_pretrained_model", self.fill)
            self.replace(modeling_utils, "caching_allocator_warmup", self.warm_up)
            self.replace(core_model_loading, "spawn_materialize", self.materialize)
            self.replace(core_model_loading, "set_param_for_module", self.defer)
            self.replace(modeling_utils.PreTrainedModel, "_finalize_model_loading", self.finalize)
            undo.pop_all()
        return self

    def replace(self, owner: Any, name: str, step: Callable[..., Any]) -> None:
        if name not in vars(owner):
            raise ImportError(f"this release of transformers has no {name}; 5.27 is known to work")
        # A call within another, as from a model's constructor, passes over that one's steps.
        original = getattr(getattr(owner, name), "replaces", getattr(owner, name))
        names = list(inspect.signature(original).parameters)

        @functools.wraps(original)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            if threading.get_ident() != self.thread:
                return original(*args, **kwargs)
            return step(original, dict(zip(names, args, strict=False), **kwargs))

        vars(replacement)["replaces"] = original
        self.callback(setattr, owner, name, vars(owner)[name])
        setattr(owner, name, staticmethod(replacement) if isinstance(owner, type) else replacement)

    def resolve(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        """Later searches are for an adapter, or for a part that the model loads itself."""
        is_first, self.found = not self.found, True
        if is_first and given.get("gguf_file") and self.budget is not None:
            raise ValueError("transformers reads a GGUF file itself, so it can have no budget")
        if not is_first or given.get("gguf_file"):
            return original(**given)
        return find(original, given, self.named, self.verify)

    def may_map(self, files: Checkpoint) -> bool:
        return not (self.options.get("disable_mmap") or modeling_utils._is_on_hf_mount(files[0]))

    def start(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        """The last step before the model is built."""
        files = given["checkpoint_files"]
        if not isinstance(files, Checkpoint):
            return original(**given)
        if getattr(given["config"], "dtype", None) is None:
            given["state_dict"] = files.first_float()
        config, dtype = original(**given)
        plain = given.get("hf_quantizer") is None
        files.look_up(decode=plain)
        if self.budget is None:
            place = self.options.get("device_map")
            on_cpu = str(torch.get_default_device() if place is None else place) == "cpu"
            guess = dtype if plain and on_cpu and dtype in FLOATS else None
            # An error of this load's is one that the real load reports, if it has to.
            with contextlib.suppress(ValueError):
                files.early = EarlyLoad(files.tensors, guess, self.may_map(files))
            self.callback(setattr, files, "early", None)
        return config, dtype

    def fill(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        model, files, config = given["model"], given["checkpoint_files"], given["load_config"]
        if not isinstance(files, Checkpoint):
            return original(**given)
        streams, mapped = self.budget is not None, self.may_map(files)
        devices = set((config.device_map or {"": "cpu"}).values())
        takes_values = other_loader(config, devices)
        if streams and ("disk" in devices or len(devices) > 1):
            places = ", ".join(sorted(map(repr, devices)))
            raise ValueError(
                f"a budget is for one device, and the device_map has {places}; "
                "give one such as 'cpu' or 'cuda'"
            )
        if streams and takes_values:
            raise ValueError(f"a budget cannot go with {takes_values}")

        if takes_values:
            files.early = None
            given["state_dict"] = load(files.tensors, "torch", verify=self.verify, mmap=mapped)
        else:
            given["state_dict"] = {name: Stored(it, mapped) for name, it in files.tensors.items()}
        info, offloaded = original(**given)
        self.set_deferred(model, files, streams)
        refuse_other_names(files, info, model)
        if streams:
            self.to_stream, (self.device,) = model, devices
            self.tie_equal(model, info)
        return info, offloaded

    def warm_up(self, original: Callable[..., Any], given: dict[str, Any]) -> None:
        """It has PyTorch take the GPU's memory for the whole model, and keep it."""
        if self.budget is None:
            original(**given)

    def materialize(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        """Tracing reads nothing, so threads would only wait for each other."""
        if isinstance(given["tensor"], Stored):
            given["thread_pool"] = None
        return original(**given)

    def defer(self, original: Callable[..., Any], given: dict[str, Any]) -> None:
        value = given.pop("param_value")
        if isinstance(value, Traced):
            self.deferred[given["target_name"]] = value, functools.partial(original, **given)
        else:
            original(**given, param_value=value)

    def set_deferred(self, model: Any, files: Checkpoint, streams: bool) -> None:
        """They are read in the order of the modules, which is near to the order of use."""
        deferred, self.deferred = self.deferred, {}
        parameters = dict(model.named_parameters(remove_duplicate=False))
        names = dict.fromkeys(name for name in (*parameters, *deferred) if name in deferred)
        wanted = [deferred[name][0] for name in names if not (streams and name in parameters)]
        unread = [tensor for tensor in wanted if tensor.loaded is None]
        landed = files.early.stop() if files.early else {}
        for tensor, values in zip(unread, read(unread, landed), strict=True):
            tensor.loaded = values
        for tensor, assign in deferred.values():
            if tensor.loaded is None:
                parameter = torch.nn.Parameter(
                    torch.empty_like(tensor.meta), tensor.is_floating_point()
                )
                self.streamed[parameter] = tensor
                assign(param_value=parameter)
            else:
                assign(param_value=tensor.loaded)

    def tie_equal(self, model: Any, info: Any) -> None:
        """transformers ties two stored tensors if they are equal, which it cannot see of these."""
        for target, source in list(model.all_tied_weights_keys.items()):
            ours, theirs = (self.streamed.get(model.get_parameter(n)) for n in (target, source))
            if ours is None or theirs is None:
                continue
            if self.is_same(ours, theirs):
                info.missing_keys.add(target)
            else:
                del model.all_tied_weights_keys[target]

    def is_same(self, ours: Traced, theirs: Traced) -> bool:
        return len(ours.parts) == len(theirs.parts) and not any(
            a.start != b.start or differ(a.source._handle, b.source._handle, ours.meta, self.verify)
            for a, b in zip(ours.parts, theirs.parts, strict=True)
        )

    def finalize(self, original: Callable[..., Any], given: dict[str, Any]) -> Any:
        """Weights are tied by now. What comes next, such as an adapter, asks where they are."""
        if (model := given["model"]) is not self.to_stream:
            return original(**given)
        with Written(self.streamed):
            info = original(**given)
        names = {tensor: name for name, tensor in model.named_parameters()}
        weights = {names[it]: traced.parts for it, traced in self.streamed.items() if it in names}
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
