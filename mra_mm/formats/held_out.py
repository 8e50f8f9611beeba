"""The list of the images that `init` holds out of a training set."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mra_mm.errors import UserError
from mra_mm.publishing import publish_text

from .text_files import read_text


def write_held_out(files: Sequence[str], chosen: np.ndarray, file: Path) -> None:
    publish_text(file, json.dumps([files[image] for image in np.flatnonzero(chosen).tolist()], indent=0))


def selected(files: Sequence[str], only: str | None, without: str | None) -> np.ndarray:
    """Say which files (N,) a data set keeps: `only` those that such a list names, or those `without` them."""
    if not (file := only or without):
        return np.ones(len(files), bool)
    try:
        listed = set(json.loads(read_text(file)))
    except UserError:
        raise
    except (ValueError, TypeError):
        raise UserError(f"{file} should be a JSON list of image paths.") from None
    return np.array([(name in listed) == bool(only) for name in files], bool)
