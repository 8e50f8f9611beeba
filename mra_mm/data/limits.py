"""The largest inputs that we take. They lie far above real use, and are checked before memory is spent on them."""

import os
import warnings
from pathlib import Path

from PIL import Image

from mra_mm.errors import UserError

MAX_CLASSES = 100_000
MAX_FILE_BYTES = 32 * 2**30
MAX_IMAGE_SIDE = 32_768
MAX_PIXELS = 178_956_970  # Pillow's own limit: 537 MB decoded

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # it starts at half the limit


def check_classes(classes: int, source: str | Path) -> None:
    if classes > MAX_CLASSES:
        raise UserError(f"{source} has {classes:,} classes; the limit is {MAX_CLASSES:,}. Check its labels.")


def check_file_size(path: str | Path) -> None:
    if (size := os.stat(path).st_size) > MAX_FILE_BYTES:
        raise UserError(f"{path} holds {size / 2**30:.0f} GiB; the limit is {MAX_FILE_BYTES >> 30} GiB. Split it.")


def check_image_size(path: str) -> None:
    """Read an image's header: a small file can decode to gigabytes. A damaged one is left to the decoder."""
    try:
        Image.open(path).close()
    except Image.DecompressionBombError:
        raise UserError(
            f"{path} has more than {MAX_PIXELS // 10**6} megapixels, which is the limit. Shrink it."
        ) from None
    except (OSError, ValueError):
        pass
