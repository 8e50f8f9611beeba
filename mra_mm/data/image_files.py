"""Finding an annotation file's images on disk."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cache

import numpy as np

from mra_mm.data.annotations import Annotations
from mra_mm.errors import UserError


def locate_images(annotations: Annotations, images: np.ndarray, root: str) -> dict[int, str]:
    """Check that the images lie under ``root``. Return the names on disk of those that are spelled otherwise there.

    Each folder is listed once: a ``stat`` for each of 100,000 images takes minutes on a network drive.
    """

    @cache
    def listing(folder: str) -> set[str]:
        try:
            return set(os.listdir(os.path.join(root, folder) or "."))
        except (OSError, ValueError):
            return set()

    @cache
    def spellings(folder: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        for name in listing(folder):
            found[_loose(name)].append(name)
        return found

    def find(path: str) -> str | None:
        folder, name = os.path.split(path)
        if name in listing(folder):
            return path
        if not name:
            return path if folder == path and path else None
        if folder and not listing(folder) and os.path.basename(folder):
            folder = find(folder) or folder
        matches = spellings(folder).get(_loose(name), ())
        return os.path.join(folder, matches[0]) if len(matches) == 1 else None

    renamed, missing, taken = {}, [], set(annotations.file_names.tolist())
    for image, raw in zip(images.tolist(), annotations.file_names[images].tolist(), strict=True):
        name = raw.decode()
        # Another record's image is no stand-in for a missing one.
        if (found := find(name)) is None or (found != name and os.fsencode(found) in taken):
            missing.append(image)
        elif found != name:
            renamed[image] = found
    if missing:
        raise UserError(_missing_message(annotations, missing, len(images), root))
    return renamed


def _loose(name: str) -> str:
    """Drop what differs between machines: letter case, the encoding of accents, and LVIS v0.5's 2014 prefix."""
    return re.sub(r"^coco_(train|val|test)201\d_", "", unicodedata.normalize("NFC", name).casefold())


def _missing_message(annotations: Annotations, missing: list[int], total: int, root: str) -> str:
    name = annotations.file_names[missing[0]].decode()
    record = f"images[{missing[0]}] (id {annotations.image_ids[missing[0]]})"
    if not name:
        return f"{annotations.path}: {record} has neither 'file_name' nor 'coco_url'. Add one."
    folder, base = os.path.split(os.path.abspath(os.path.join(root, name)))
    return (
        f"{annotations.path}: {len(missing)} of {total} images are missing. The first, {record}, was expected as "
        f"{base!r} in the folder {folder}. Put the images there, or correct data_root or data_prefix."
    )
