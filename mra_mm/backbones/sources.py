"""Finding a timm model by its name, on Hugging Face or in a folder, and loading its weights."""

import inspect
import json
import os
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import torch
from mmengine.runner import CheckpointLoader
from torch import Tensor, nn

from mra_mm.compat.hub import download, explained_download
from mra_mm.errors import UserError

WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Source:
    """All that a config needs to build a model with no network, and where its first weights are.

    Attributes:
        model_name, model_args: What `timm.create_model` takes.
        checkpoint: A folder or `hf://OWNER/MODEL`. None stands for the weights that timm has under this name.
        mean, std: Of the RGB bytes that it was pretrained on.
        size: The side of those images.
    """

    model_name: str
    model_args: dict[str, Any]
    checkpoint: Path | str | None
    mean: list[float]
    std: list[float]
    size: int


def find_source(name: str) -> Source:
    """Take one of timm's names, `OWNER/MODEL` on Hugging Face, or a folder that timm has saved."""
    import timm

    if os.path.isdir(folder := os.path.expanduser(name)):
        _weights_in(Path(folder))
        return _from_file(Path(folder, "config.json"), Path(folder))
    repository = name.removeprefix("hf://").removeprefix("hf-hub:").removeprefix("hf_hub:")
    own = repository.removeprefix("timm/")
    if "/" not in own:
        if not timm.is_model_pretrained(own):
            raise UserError(f"{name} is neither a folder nor one of timm's pretrained models.{_nearest(own)}")
        return _source(own, {}, None, timm.get_pretrained_cfg(own).to_dict())  # type: ignore[union-attr]
    if repository.count("/") > 1 or repository.startswith((".", "/", "~")):
        raise UserError(f"There is no folder {name}. A backbone is a folder with timm's config.json and weights.")
    return _from_file(download(repository, "config.json"), f"hf://{repository}")


def outline(model_name: str, model_args: dict[str, Any]) -> Any:
    """Return the model without memory for its weights, to learn its class and shapes."""
    import timm

    if not timm.is_model(model_name):
        raise UserError(f"timm has no model called {model_name}.{_nearest(model_name)}")
    try:
        with torch.device("meta"):
            return timm.create_model(model_name, **model_args)
    except RuntimeError as error:
        if "tag" not in str(error):
            raise
        raise UserError(f"timm has no weights called {model_name}.{_nearest(model_name)}") from None


def takes(model: nn.Module, argument: str) -> bool:
    return argument in inspect.signature(type(model)).parameters


def pretrained_weights(model_name: str, model_args: dict[str, Any], checkpoint: str | None) -> dict[str, Tensor]:
    """timm fits them to the model, as when it resamples position embeddings to another image size."""
    import timm

    if checkpoint is None:
        with explained_download(model_name):
            return timm.create_model(model_name, pretrained=True, **model_args).state_dict()
    folder = Path(checkpoint).expanduser()
    stored = CheckpointLoader.load_checkpoint(str(_weights_in(folder)) if folder.is_dir() else checkpoint, "cpu")
    overlay = dict(state_dict=stored.get("state_dict", stored))
    try:
        return timm.create_model(model_name, pretrained=True, pretrained_cfg_overlay=overlay, **model_args).state_dict()
    except (RuntimeError, KeyError) as error:
        raise UserError(f"{checkpoint} does not fit {model_name}: {' '.join(str(error).split())[:300]}") from None


def _weights_in(folder: Path) -> Path:
    if not (files := [folder / name for name in WEIGHT_FILES if (folder / name).is_file()]):
        raise UserError(f"{folder} has no {' or '.join(WEIGHT_FILES)}. To start from one of our runs, use --weights.")
    return files[0]


def _from_file(file: Path, checkpoint: Path | str) -> Source:
    try:
        stored = json.loads(file.read_bytes())
        name, arguments = stored["architecture"], stored.get("model_args", {})
        return _source(name, arguments, checkpoint, stored.get("pretrained_cfg", stored))
    except (OSError, ValueError, KeyError, TypeError):
        raise UserError(
            f"{checkpoint} has no config.json of timm's, which names an `architecture`. A model of the transformers "
            "library will not do, but most have a twin under huggingface.co/timm."
        ) from None


def _source(name: str, arguments: dict[str, Any], checkpoint: Path | str | None, facts: dict[str, Any]) -> Source:
    mean, std = ([round(255 * value, 4) for value in facts[key]] for key in ("mean", "std"))
    return Source(name, arguments, checkpoint, mean, std, facts["input_size"][-1])


def _nearest(name: str) -> str:
    import timm

    names = timm.list_pretrained()
    close = [each for each in names if name.lower() in each] or get_close_matches(name.lower(), names)
    return f" Did you mean {' or '.join(sorted(close, key=len)[:3])}?" if close else ""
