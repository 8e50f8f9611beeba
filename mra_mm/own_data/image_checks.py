"""Opening every image of a set, so that a bad one is met before training and not hours into it."""

import hashlib
import io
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from tqdm import tqdm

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
        content = Path(path).read_bytes()
        with Image.open(io.BytesIO(content)) as image:
            size = image.size
            image.draft("L", (1, 1))  # a JPEG is still read to its end, at an eighth of the size
            image.load()
            return ImageFacts(size, hashlib.sha256(content).digest(), image.getexif().get(0x0112) in (5, 6, 7, 8))
    except Exception:  # each decoder raises its own kind
        return ImageFacts(None, b"")
