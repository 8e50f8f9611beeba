"""torch loads only tensors and containers, but mmengine pickles its log history, NumPy arrays and `getattr`.

Allowing `getattr` would let a file run code. So we write plain data, and read the rest as inert stand-ins.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import barrier, is_main_process
from mmengine.runner.checkpoint import CheckpointLoader

from mra_mm.errors import UserError

STOCK_GLOBALS = (
    "builtins.getattr",
    "mmengine.logging.history_buffer.HistoryBuffer",
    "numpy.dtype",
    "numpy.ndarray",
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
)


class StandIn:
    """Takes the place of a pickled object, and does nothing."""

    def __init__(self, *args: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        pass


def load_checkpoints_safely() -> None:
    """Replace mmengine's loaders, which serve the runner, `init_cfg` and the inferencers alike."""
    CheckpointLoader.register_scheme("", read_file, force=True)
    CheckpointLoader.register_scheme(["http://", "https://"], read_url, force=True)
    CheckpointLoader.register_scheme("hf://", read_hub, force=True)
    # `torchvision://` and the other model zoos call this by name, and torch.hub unpickles anything by default.
    loaders = vars(import_module("mmengine.runner.checkpoint"))
    loaders["load_from_http"] = read_url
    if "_safe_torch_load" in loaders:  # the fork's other loaders fall back to unpickling anything
        loaders["_safe_torch_load"] = _read_stream


def read_file(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    path = Path(filename).expanduser()
    if not path.is_file():
        raise UserError(f"There is no checkpoint at {filename}.")
    if path.suffix == ".safetensors":
        from safetensors.torch import load_file

        return load_file(path)
    return _read(filename, partial(torch.load, path, map_location))


def read_url(filename: str, map_location: Any = "cpu", **options: Any) -> dict[str, Any]:
    read = partial(torch.hub.load_state_dict_from_url, filename, map_location=map_location, **options)
    if not is_main_process():
        barrier()  # the first rank fills the download cache
    checkpoint = _read(filename, read)
    if is_main_process():
        barrier()
    return checkpoint


def read_hub(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Read `hf://owner/model` from Hugging Face."""
    from huggingface_hub import hf_hub_download

    return read_file(hf_hub_download(filename.removeprefix("hf://"), "model.safetensors"))


def _read_stream(file: Any, map_location: Any = "cpu", weights_only: Any = None) -> dict[str, Any]:
    return _read(str(file), partial(torch.load, file, map_location))


def _read(name: str, load: Callable[..., Any]) -> dict[str, Any]:
    try:
        with torch.serialization.safe_globals([(StandIn, global_name) for global_name in STOCK_GLOBALS]):
            checkpoint = load(weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError) as error:
        raise UserError(
            f"{name} is damaged, or holds objects other than tensors and plain data. Loading those could run code, "
            "so it is refused. Save its state_dict alone where you trust the file."
        ) from error
    if not isinstance(checkpoint, dict):
        raise UserError(f"{name} is not a checkpoint: it holds a {type(checkpoint).__name__}, not a dictionary.")
    make_plain(checkpoint)
    checkpoint.get("meta", {}).pop("config", None)  # Runner.resume would execute this text
    return checkpoint


def make_plain(checkpoint: dict[str, Any]) -> None:
    """Reduce a checkpoint's bookkeeping to what torch loads safely. The run folder keeps the log history."""
    if hub := checkpoint.get("message_hub"):
        info = plain(hub["runtime_info"])
        resumed = {key: flag for key, flag in hub["resumed_keys"].items() if key in info}
        checkpoint["message_hub"] = {"log_scalars": {}, "runtime_info": info, "resumed_keys": resumed}
    for key in ("meta", "optimizer", "param_schedulers"):
        if key in checkpoint:
            checkpoint[key] = plain(checkpoint[key])


def plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Counter):  # MultiStepLR's milestones, which torch accepts
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items() if not isinstance(item, StandIn)}
    if isinstance(value, list | tuple):
        items = [plain(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return str(value) if isinstance(value, Path) else value
