"""Finding the images that show one photograph or belong together, and so must stay on one side of a split."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np
from tqdm import tqdm

from mra_mm.formats.split import Split

# How tools name an augmented copy. `name` is the photograph's.
_COPY_NAMES = (
    re.compile(r"(?P<name>.+?)(?:_(?:jpe?g|png|bmp|webp|tiff?|avif|heic))?\.rf\.[0-9a-z]+", re.IGNORECASE),  # Roboflow
    re.compile(r".+?_original_(?P<name>.+?)(?:\.\w+)?_[0-9a-f]{8}-[-0-9a-f]{27}"),  # Augmentor
    re.compile(r"(?P<name>.+?)(?:[-_ ](?:aug(?:mented)?|[hv]?flip(?:ped)?|rot(?:ated?)?)[-_]?\d*)+", re.IGNORECASE),
    re.compile(r"aug(?:mented)?[-_](?:\d+[-_])?(?P<name>.+)", re.IGNORECASE),
)


def original_name(file: str) -> str | None:
    """Return the stem of the photograph from which a tool made this file, if its name says so."""
    stem = os.path.splitext(os.path.basename(file))[0]
    return next((match["name"] for pattern in _COPY_NAMES if (match := pattern.fullmatch(stem))), None)


def together(split: Split, by_content: bool = True) -> np.ndarray:
    """Return, for each image (I,), the first image that it is tied to.

    Ties are one name, a tool's copies, one value of `--group-by` and identical files. They chain.
    """
    first = list(range(len(split.files)))

    def top(image: int) -> int:
        while first[image] != image:
            first[image] = first[first[image]]
            image = first[image]
        return image

    def tie(keys: Iterable[Hashable]) -> None:
        seen: dict[Hashable, int] = {}
        for image, key in enumerate(keys):
            if key and (other := seen.setdefault(key, image)) != image:
                low, high = sorted((top(image), top(other)))
                first[high] = low

    tie(split.files)
    originals = list(map(original_name, split.files))
    copied = set(filter(None, originals))
    stems = (
        name or os.path.splitext(os.path.basename(file))[0] for name, file in zip(originals, split.files, strict=True)
    )
    tie(
        (os.path.dirname(file), stem) if stem in copied else None for file, stem in zip(split.files, stems, strict=True)
    )
    tie(split.kept_together or ())
    if by_content:
        tie(_digests(split.paths))
    return np.array(list(map(top, range(len(first)))), np.int64)


def _digests(paths: list[str]) -> Iterable[bytes | None]:
    """Only files of equal size can be identical, so only those are read."""
    sizes = list(map(os.path.getsize, paths))
    times = Counter(sizes)
    for path, size in zip(tqdm(paths, "Looking for copies", delay=2, leave=False), sizes, strict=True):
        if times[size] == 1:
            yield None
            continue
        with open(path, "rb") as file:
            yield hashlib.file_digest(file, "sha256").digest()
