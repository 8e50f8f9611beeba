"""Opening every image of a set, so that a bad one is met before training and not hours into it."""

import hashlib
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple

from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.formats.images import ImageFile

CHUNK = 64


class ImageFacts(NamedTuple):
    """`size` is the width and height as stored, or None if the file is no readable image."""

    size: tuple[int, int] | None
    digest: bytes
    turned: bool = False  # the EXIF tag swaps its sides


def open_images(paths: list[str]) -> list[ImageFacts]:
    chunks = [paths[start : start + CHUNK] for start in range(0, len(paths), CHUNK)]
    with warnings.catch_warnings(action="ignore"), ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        facts = chain.from_iterable(pool.map(lambda chunk: list(map(open_image, chunk)), chunks))
        return list(tqdm(facts, "Opening images", len(paths), delay=2, leave=False))


def open_image(path: str) -> ImageFacts:
    try:
        file = ImageFile(path)
        file.verify()
    except UserError:
        return ImageFacts(None, b"")
    return ImageFacts(file.size, hashlib.sha256(file.content).digest(), file.turned)
