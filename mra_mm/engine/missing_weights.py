"""Refusing a checkpoint that does not fill the model. mmengine only warns, and goes on to score random weights."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from mra_mm.errors import UserError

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
