"""The images that a caller hands to a model: files, folders, Pillow's images and arrays."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mra_mm.arguments import PathLike
from mra_mm.errors import UserError
from mra_mm.formats.image_files import files_under, is_image
from mra_mm.formats.images import from_pillow, read_image

Input = PathLike | Image.Image | np.ndarray
Single = str | Image.Image | np.ndarray


def single_images(inputs: Input | Iterable[Input]) -> Iterator[Single]:
    """Yield one path, image or array for each image. A folder gives its files, and a batch (N, H, W, 3) its images."""
    one = isinstance(inputs, str | os.PathLike | Image.Image) or not isinstance(inputs, Iterable)
    for given in [inputs] if one or getattr(inputs, "ndim", 4) < 4 else inputs:  # type: ignore[union-attr]
        if isinstance(given, str | os.PathLike):
            yield from files_of(Path(given)) if os.path.isdir(given) else [_existing(given)]
        elif isinstance(given, Image.Image):
            yield given
        else:
            yield _checked(given)


def files_of(given: Path) -> list[str]:
    """Return a file, or the images at any depth of a folder."""
    if not given.is_dir():
        return [_existing(given)]
    if not (paths := [str(given / name) for name in files_under(given) if is_image(name)]):
        raise UserError(f"{given} holds no image.")
    return paths


def decode(image: Single, bgr: bool) -> np.ndarray:
    """Return the BGR pixels (H, W, 3). `bgr` says that an array has that order already."""
    if isinstance(image, str):
        return read_image(image)
    if isinstance(image, np.ndarray):
        pixels = from_pillow(Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image))
        return np.ascontiguousarray(pixels[..., ::-1]) if bgr else pixels
    try:
        return from_pillow(image)
    except (OSError, ValueError) as error:
        raise UserError(f"Pillow cannot read this image: {error}.") from error


def _existing(path: PathLike) -> str:
    if not os.path.exists(path):
        raise UserError(f"There is no image or folder {path}.")
    return os.fspath(path)


def _checked(array: object) -> np.ndarray:
    if not isinstance(array, np.ndarray):
        raise UserError(f"An image is a path, a PIL image or a NumPy array, not a {type(array).__name__}.")
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise UserError(
            f"An array is uint8, of shape (height, width, 3) or (height, width). This is {array.dtype} {array.shape}."
        )
    return array
