"""Noticing the weights that a checkpoint does not give. mmengine only warns, and goes on with random ones."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from mmengine.logging import print_log
from torch import nn

from mra_mm.errors import UserError
from mra_mm.formats.names import listed

from .declarations import inference_parameters


@contextmanager
def loaded_whole(model: nn.Module, checkpoint: str) -> Iterator[None]:
    """Every parameter must be written inside this context. Keys cannot tell, since modules rename old ones."""
    needed = inference_parameters(model)  # an exported checkpoint lacks the others
    versions = {name: value._version for name, value in needed.items()}
    yield
    if missing := [name for name, value in needed.items() if value._version == versions[name]]:
        raise UserError(
            f"{checkpoint} does not fit the config: it lacks {len(missing)} of the model's {len(needed)} tensors or "
            f"has them in another shape, such as {missing[0]} {tuple(needed[missing[0]].shape)}. Use the config and "
            "num_classes that it was trained with. A first stage's checkpoint needs --cfg-options stage2=None."
        )


@contextmanager
def loaded_in_part(model: nn.Module, checkpoint: str) -> Iterator[None]:
    """For weights to start from: some parameter must be written inside this context, and the log says which were."""
    versions = {name: value._version for name, value in model.named_parameters()}
    yield
    left = [name for name, value in model.named_parameters() if value._version == versions[name]]
    if left and len(left) == len(versions):
        raise UserError(
            f"{checkpoint} matches no layer of the {type(model).__name__}, whose tensors have names such as {left[0]}. "
            "Training would start from scratch. A whole model's weights go in load_from, and a backbone's in "
            "model.backbone.init_cfg, with a `prefix` if they lie inside a larger model."
        )
    if left:
        taken = sorted({_part(name) for name in versions.keys() - set(left)})
        said = f"Took {len(versions) - len(left)} of {len(versions)} tensors from {checkpoint}, in {', '.join(taken)}."
        print_log(" ".join([said, *listed("Not taken, and so new", left)]), "current", logging.WARNING)


@contextmanager
def checked_first_weights() -> Iterator[None]:
    """Hold each `Pretrained` entry of an `init_cfg` to `loaded_in_part`."""
    loaders = vars(import_module("mmengine.runner.checkpoint"))
    stock = loaders["load_state_dict"]

    def load(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
        with loaded_in_part(module, "the checkpoint of an init_cfg"):
            return stock(module, *args, **kwargs)

    loaders["load_state_dict"] = load
    try:
        yield
    finally:
        loaders["load_state_dict"] = stock


def _part(name: str) -> str:
    return name.partition(".")[0]
