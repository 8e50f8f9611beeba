"""What a module says about itself, so that shared code needs no table of modules. Each is a class attribute.

    training_only    Names of its constructor's arguments and of its submodules that inference never uses. An export
                     leaves them out, and a checkpoint may lack their weights.
    stock_type       The stock module that has the same weights and results.
    own_arguments    Arguments that change the results and that the stock module lacks. It stands in only without them.
    weights_by_class In a head: the name of its (C, D) parameter or buffer that holds a row for each class.
    cluster_by_class In a part of a head: the name of its (C,) buffer that holds each class's cluster.

A subclass may compute something else, so it does not inherit `stock_type`.
"""

from collections.abc import Callable
from typing import Any

from torch import nn

from mra_mm.errors import UserError

Entry = dict[str, Any]
FindClass = Callable[[str], Any]


def declared_here(cls: Any, name: str) -> Any:
    """Return a class attribute, unless it is only inherited."""
    return getattr(cls, name) if name in getattr(cls, "__dict__", ()) else None


def inference_parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    """Return the parameters, by name, that are outside every part that only trains."""
    skipped = tuple(
        f"{name}.{part}.".lstrip(".")
        for name, module in model.named_modules()
        for part in getattr(module, "training_only", ())
    )
    return {name: value for name, value in model.named_parameters() if not f"{name}.".startswith(skipped)}


def without_training_parts(cfg: Any, find_class: FindClass) -> Any:
    """Return a model's config without what its modules declare to serve training only. An entry that is None stays."""

    def strip(entry: Entry, cls: Any) -> Entry:
        parts = getattr(cls, "training_only", ())
        return {key: value for key, value in entry.items() if key not in parts or value is None}

    return rewrite(cfg, strip, find_class)


def on_stock_modules(cfg: Any, find_class: FindClass) -> Any:
    """Return a model's config with each module that declares a `stock_type` swapped for it."""

    def swap(entry: Entry, cls: Any) -> Entry:
        if not (stock_type := declared_here(cls, "stock_type")):
            return entry
        own = getattr(cls, "own_arguments", ())
        for key in filter(entry.get, own):
            name = entry[key].get("type", key) if isinstance(entry[key], dict) else key
            raise UserError(f"The stock {stock_type} has no {name}, so it would give other scores. Set {key}=None.")
        dropped = (*own, *getattr(cls, "training_only", ()))
        return {key: value for key, value in entry.items() if key not in dropped} | dict(type=stock_type)

    return rewrite(cfg, swap, find_class)


def rewrite(cfg: Any, change: Callable[[Entry, Any], Entry], find_class: FindClass) -> Any:
    """Apply `change` to each dictionary of a config, outermost first, with the class that its `type` names or None."""
    if isinstance(cfg, list | tuple):
        return type(cfg)(rewrite(item, change, find_class) for item in cfg)
    if not isinstance(cfg, dict):
        return cfg
    named = cfg.get("type")
    entry = change(dict(cfg), find_class(named) if isinstance(named, str) else named)
    return type(cfg)({key: rewrite(value, change, find_class) for key, value in entry.items()})
