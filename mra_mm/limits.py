"""The largest inputs that we take. They lie far above real use, and are checked before memory is spent on them."""

import os
from pathlib import Path

from mra_mm.errors import UserError

MAX_CLASSES = 100_000
MAX_FILE_BYTES = 32 * 2**30
MAX_UNPACKED_BYTES = 4 * 2**30  # of a .json.gz file
MAX_IMAGE_SIDE = 32_768
MAX_PIXELS = 178_956_970  # Pillow's own limit: 537 MB decoded


def check_classes(classes: int, source: str | Path) -> None:
    if classes > MAX_CLASSES:
        raise UserError(f"{source} has {classes:,} classes; the limit is {MAX_CLASSES:,}. Check its labels.")


def check_file_size(path: str | Path) -> None:
    if (size := os.stat(path).st_size) > MAX_FILE_BYTES:
        raise UserError(f"{path} holds {size / 2**30:.0f} GiB; the limit is {MAX_FILE_BYTES >> 30} GiB. Split it.")
