"""The one image decoder. It gives what the stack's loader does: BGR bytes (H, W, 3).

OpenCV decodes, as it does there. Pillow reads the headers, and the formats that OpenCV lacks.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mra_mm.errors import UserError
from mra_mm.limits import MAX_PIXELS, check_file_size

EXIF_ORIENTATION = 0x0112


class UnreadableImage(UserError):
    """Attributes:
    reason: Why, for a message that also names the image's record.
    """

    reason: str | None = "it is corrupt or not an image"

    @classmethod
    def of(cls, path: str, error: OSError | None = None) -> "UnreadableImage":
        if error is None:
            return cls(f"{path} is not a readable image. Replace it or take it out.")
        unopened = cls(f"Cannot read {path}: {error.strerror}.")
        unopened.reason = error.strerror
        return unopened


class ImageFile:
    """An image file, read once. Its header is checked first, because a small file can decode to gigabytes.

    Attributes:
        content: The file's bytes.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            check_file_size(path)
            self.content = Path(path).read_bytes()
        except OSError as error:
            raise UnreadableImage.of(path, error) from error
        self._header = self._read_header()

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as stored, before any EXIF rotation."""
        return self._header.size if self._header else self.decode(turn=False).shape[1::-1]

    @property
    def turned(self) -> bool:
        """Whether the EXIF tag swaps the image's sides."""
        try:
            return self._header is not None and self._header.getexif().get(EXIF_ORIENTATION) in (5, 6, 7, 8)
        except Exception:  # a damaged tag, which OpenCV passes over too
            return False

    def decode(self, turn: bool = True) -> np.ndarray:
        """Return the pixels, turned as the EXIF tag says unless `turn` is False."""
        if (pixels := self._with_opencv(turn)) is not None:
            return pixels
        with self._with_pillow() as image:
            return from_pillow(image, turn)

    def verify(self) -> None:
        """Refuse a file that `decode` could not read, in less time."""
        if self._header is None:
            self.decode()
            return
        with self._with_pillow() as image:
            image.draft("L", (1, 1))  # a JPEG is still read to its end, at an eighth of the size
            image.load()

    def _with_opencv(self, turn: bool) -> np.ndarray | None:
        if not (cv2 := _opencv()) or not self.content:
            return None
        flags = cv2.IMREAD_COLOR | (0 if turn else cv2.IMREAD_IGNORE_ORIENTATION)
        try:
            return cv2.imdecode(np.frombuffer(self.content, np.uint8), flags)
        except cv2.error:  # a header that claims more pixels than OpenCV's limit
            return None

    @contextmanager
    def _with_pillow(self) -> Iterator[Image.Image]:
        try:
            yield Image.open(io.BytesIO(self.content))
        except Exception as error:  # each codec raises its own kind
            raise UnreadableImage.of(self.path) from error

    def _read_header(self) -> Image.Image | None:
        try:
            header = Image.open(io.BytesIO(self.content))
        except Image.DecompressionBombError:
            raise _too_large(self.path) from None
        except Exception:  # a damaged one is left to the decoder
            return None
        if header.width * header.height > MAX_PIXELS:
            raise _too_large(self.path)
        return header


def read_image(path: str) -> np.ndarray:
    """Return a file's BGR image (H, W, 3), turned as its EXIF tag says."""
    return ImageFile(path).decode()


def from_pillow(image: Image.Image, turn: bool = True) -> np.ndarray:
    """Return the BGR image (H, W, 3) that `read_image` gives for the same file."""
    image = ImageOps.exif_transpose(image) if turn else image
    if image.mode.startswith("I;16"):  # Pillow would clip at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.ascontiguousarray(np.asarray(image.convert("RGB"))[..., ::-1])


def _too_large(path: str) -> UserError:
    return UserError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels, which is the limit. Shrink it.")


@cache
def _opencv() -> Any:
    """OpenCV comes with the stack, and `inspect` also runs without that."""
    return import_module("cv2") if find_spec("cv2") else None
