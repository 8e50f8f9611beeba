"""torch loads only tensors and containers, but mmengine pickles its log history, NumPy arrays and `getattr`.

Allowing `getattr` would let a file run code. So we write plain data, and read the rest as inert stand-ins.

Anybody's call to mmengine's loaders gets that reading only where the stock loader has failed. Inside `safe_loading()`,
which our own calls enter, it takes the stock loader's place: torch.hub and the fork would unpickle anything.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import barrier, is_main_process
from mmengine.runner.checkpoint import CheckpointLoader

from mra_mm.errors import UserError

from .hub import download

Loader = Callable[..., dict[str, Any]]

_in_our_call = ContextVar("in_our_call", default=False)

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


@contextmanager
def safe_loading() -> Iterator[None]:
    """In this thread, no checkpoint that mmengine loads can run code: not for the runner, nor for an `init_cfg`."""
    token = _in_our_call.set(True)
    try:
        yield
    finally:
        _in_our_call.reset(token)


def extend_loaders() -> None:
    schemes, loaders = CheckpointLoader._schemes, vars(import_module("mmengine.runner.checkpoint"))
    schemes[""] = _switched(_opening_stock_files(schemes[""]), read_file)
    for prefix in ("http://", "https://"):
        schemes[prefix] = _switched(schemes[prefix], read_url)
    # `torchvision://` and the other model zoos call this one by name, and the fork's other loaders the next.
    loaders["load_from_http"] = _switched(loaders["load_from_http"], read_url)
    if "_safe_torch_load" in loaders:
        loaders["_safe_torch_load"] = _switched(loaders["_safe_torch_load"], _read_stream)
    if "hf://" not in schemes:
        CheckpointLoader.register_scheme("hf://", load_from_hub)


def _switched(stock: Loader, ours: Loader) -> Loader:
    @wraps(stock)
    def load(*args: Any, **kwargs: Any) -> dict[str, Any]:
        return (ours if _in_our_call.get() else stock)(*args, **kwargs)

    return load


def _opening_stock_files(stock: Loader) -> Loader:
    @wraps(stock)
    def load(filename: str, map_location: Any = None) -> dict[str, Any]:
        try:
            return stock(filename, map_location)
        except pickle.UnpicklingError as refusal:
            try:
                return read_file(filename, map_location)
            except UserError:
                raise refusal from None

    return load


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


def load_from_hub(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Read `hf://owner/model` from Hugging Face."""
    return read_file(str(download(filename.removeprefix("hf://"), "model.safetensors")))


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
    if _in_our_call.get():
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
