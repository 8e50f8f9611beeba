"""The images that a caller hands to a model: files, folders, Pillow's images and arrays."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mra_mm.arguments import PathLike
from mra_mm.errors import UserError
from mra_mm.formats.image_files import HEIC_SUFFIXES, files_under, is_image
from mra_mm.formats.images import Reading, pillow_layers, read_image

Input = PathLike | Image.Image | np.ndarray
Single = str | Image.Image | np.ndarray


def single_images(inputs: Input | Iterable[Input], reading: Reading) -> Iterator[Single]:
    """Yield one path, image or array for each image. A folder gives its files, and a batch (N, H, W, 3) its images."""
    one = isinstance(inputs, str | os.PathLike | Image.Image) or not isinstance(inputs, Iterable)
    for given in [inputs] if one or getattr(inputs, "ndim", 4) < 4 else inputs:  # type: ignore[union-attr]
        if isinstance(given, str | os.PathLike):
            yield from files_of(Path(given)) if os.path.isdir(given) else [_existing(given)]
        elif isinstance(given, Image.Image):
            yield given
        else:
            yield _checked(given, reading)


def files_of(given: Path) -> list[str]:
    """Return a file, or the images at any depth of a folder. Its other files are named on standard error."""
    if not given.is_dir():
        return [_existing(given)]
    files = [str(given / name) for name in files_under(given)]
    paths = [path for path in files if is_image(path) or path.lower().endswith(HEIC_SUFFIXES)]
    if others := sorted(set(files) - set(paths)):
        print(f"Not read, as their suffixes are no image's ({len(others):,}): {', '.join(others)}", file=sys.stderr)
    if not paths:
        raise UserError(f"{given} holds no image.")
    return paths


def decode(image: Single, bgr: bool, reading: Reading) -> np.ndarray:
    """Return the BGR pixels (H, W, 3). `bgr` says that an array has that order already."""
    if isinstance(image, str):
        return read_image(image, reading)
    if isinstance(image, np.ndarray):
        if image.shape[2:] in ((), (1,)):
            return reading.to_bytes(image.reshape(image.shape[:2]))
        alpha = image[..., 3] if image.shape[2] == 4 and image.dtype == np.uint8 else None
        return reading.to_bytes(image[..., :3] if bgr else image[..., 2::-1], alpha)
    try:
        return reading.to_bytes(*pillow_layers(image))
    except (OSError, ValueError) as error:
        raise UserError(f"Pillow cannot read this image: {error}.") from error


def _existing(path: PathLike) -> str:
    if not os.path.exists(path):
        raise UserError(f"There is no image or folder {path}.")
    return os.fspath(path)


def _checked(array: object, reading: Reading) -> np.ndarray:
    if not isinstance(array, np.ndarray):
        raise UserError(f"An image is a path, a PIL image or a NumPy array, not a {type(array).__name__}.")
    deep = reading.value_range is not None and array.dtype.kind in "uif"  # as the model's own images were
    if (
        not (array.dtype == np.uint8 or deep)
        or array.ndim < 2
        or array.shape[2:] not in ((), (1,), (3,), (4,))
        or not array.size
    ):
        raise UserError(
            f"An array is uint8, of shape (height, width, 3) or (height, width). This is {array.dtype} {array.shape}."
        )
    return array
