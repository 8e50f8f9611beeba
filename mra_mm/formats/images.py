"""The one image decoder. It gives what the stack's loader does: BGR bytes (H, W, 3).

OpenCV decodes, as it does there. Pillow reads the headers, and the formats that OpenCV lacks.
"""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.limits import MAX_PIXELS, check_file_size

from .image_files import HEIC_SUFFIXES

EXIF_ORIENTATION = 0x0112


@dataclass(frozen=True)
class Reading:
    """How a set's images become bytes. The default is the stack's: alpha and the low byte of 16 bits are dropped.

    Attributes:
        background: The grey level that shows through transparent pixels.
        value_range: The values that become 0 and 255, in every image that has more than 8 bits.
    """

    background: int | None = None
    value_range: tuple[float, float] | None = None

    def to_bytes(self, colours: np.ndarray, alpha: np.ndarray | None = None) -> np.ndarray:
        """Return uint8 (H, W, 3) for grey or colour values of any type, and their uint8 alpha (H, W)."""
        if colours.dtype == np.uint16 and self.value_range is None:
            colours = (colours >> 8).astype(np.uint8)
        elif colours.dtype != np.uint8:
            values = np.nan_to_num(colours.astype(np.float32))
            low, high = self.value_range or (0, 1 if values.max() <= 1 else 255)
            colours = ((values.clip(low, high) - low) * (255 / (high - low))).round().astype(np.uint8)
        colours = colours if colours.ndim == 3 else np.repeat(colours[..., None], 3, 2)
        if alpha is None or self.background is None:
            return np.ascontiguousarray(colours)
        share = alpha[..., None] / np.float32(255)
        return (colours * share + self.background * (1 - share)).round().astype(np.uint8)


AS_THE_STACK = Reading()


class UnreadableImage(UserError):
    """Attributes:
    reason: Why, for a message that also names the image's record.
    """

    reason: str | None = "it is corrupt or not an image"

    @classmethod
    def of(cls, path: str, error: OSError | None = None) -> "UnreadableImage":
        if error is None and path.lower().endswith(HEIC_SUFFIXES) and not find_spec("pillow_heif"):
            return cls(f"{path} is a HEIC image. To read it, run: pip install pillow-heif")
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
    def is_jpeg(self) -> bool:
        """Then it has 8 bits and no alpha."""
        return self._header is not None and self._header.format in ("JPEG", "MPO")

    @property
    def turned(self) -> bool:
        """Whether the EXIF tag swaps the image's sides."""
        return self._header is not None and _is_turned(self._header)

    def decode(self, turn: bool = True, reading: Reading = AS_THE_STACK) -> np.ndarray:
        """Return the BGR bytes (H, W, 3), turned as the EXIF tag says unless `turn` is False."""
        usual = reading == AS_THE_STACK or self.is_jpeg
        if (
            usual
            and (self._header is None or self._header.mode not in ("F", "I"))
            and (pixels := self._with_opencv(turn)) is not None
        ):
            return pixels
        return reading.to_bytes(*self.layers(turn))

    def layers(self, turn: bool = True) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the grey or BGR values in their own type, and the alpha (H, W) if there is any."""
        colours = self._with_opencv(turn, whole_range=True)  # Pillow has no colour of 16 bits
        if colours is not None and not (self._header is not None and self._header.has_transparency_data):
            return colours, None
        with self._with_pillow() as image:
            own, alpha = pillow_layers(image, turn)
        return (
            colours if colours is not None and colours.dtype != np.uint8 and colours.shape[:2] == own.shape[:2] else own
        ), alpha

    def verify(self) -> None:
        """Refuse a file that `decode` could not read, in less time."""
        if self._header is None:
            self.decode()
            return
        with self._with_pillow() as image:
            image.draft("L", (1, 1))  # a JPEG is still read to its end, at an eighth of the size
            image.load()

    def _with_opencv(self, turn: bool, whole_range: bool = False) -> np.ndarray | None:
        if not (cv2 := _opencv()) or not self.content:
            return None
        flags = (cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH if whole_range else cv2.IMREAD_COLOR) | (
            0 if turn else cv2.IMREAD_IGNORE_ORIENTATION
        )
        try:
            return cv2.imdecode(np.frombuffer(self.content, np.uint8), flags)
        except cv2.error:  # a header that claims more pixels than OpenCV's limit
            return None

    @contextmanager
    def _with_pillow(self) -> Iterator[Image.Image]:
        try:
            yield _open(io.BytesIO(self.content), self.path)
        except Exception as error:  # each codec raises its own kind
            raise UnreadableImage.of(self.path) from error

    def _read_header(self) -> Image.Image | None:
        try:
            header = _open(io.BytesIO(self.content), self.path)
        except Image.DecompressionBombError:
            raise _too_large(self.path) from None
        except Exception:  # a damaged one is left to the decoder
            return None
        if header.width * header.height > MAX_PIXELS:
            raise _too_large(self.path)
        return header


def read_image(path: str, reading: Reading = AS_THE_STACK) -> np.ndarray:
    """Return a file's BGR image (H, W, 3), turned as its EXIF tag says."""
    return ImageFile(path).decode(reading=reading)


def pillow_layers(image: Image.Image, turn: bool = True) -> tuple[np.ndarray, np.ndarray | None]:
    """Return what `ImageFile.layers` gives for the same file."""
    image = ImageOps.exif_transpose(image) if turn else image
    if image.mode in ("F", "I") or image.mode.startswith("I;16"):
        return np.asarray(image, np.uint16 if image.mode.startswith("I;16") else None), None
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))[..., ::-1], None
    pixels = np.asarray(image.convert("RGBA"))
    return pixels[..., 2::-1], pixels[..., 3]


def measure_images(root: Path, names: Sequence[str]) -> list[tuple[int, int]]:
    """Return each image's width and height as a viewer shows it. Only the headers are read."""
    sizes = []
    for name in tqdm(names, "Measuring images", delay=2, leave=False):
        try:
            with _open(path := os.path.join(root, name), path) as header:
                sizes.append(header.size[::-1] if _is_turned(header) else header.size)
        except Exception:  # the decoder knows more formats, and names the cause
            sizes.append(read_image(path).shape[1::-1])
    return sizes


def _open(file: Any, path: str) -> Image.Image:
    if path.lower().endswith(HEIC_SUFFIXES) and find_spec("pillow_heif"):
        import_module("pillow_heif").register_heif_opener()
    return Image.open(file)


def _is_turned(header: Image.Image) -> bool:
    try:
        # To look for a tag that is not among the header's, Pillow would decode a whole PNG.
        return "exif" in header.info and header.getexif().get(EXIF_ORIENTATION) in (5, 6, 7, 8)
    except Exception:  # a damaged tag, which OpenCV passes over too
        return False


def _too_large(path: str) -> UserError:
    return UserError(f"{path} has more than {MAX_PIXELS // 10**6} megapixels, which is the limit. Shrink it.")


@cache
def _opencv() -> Any:
    """OpenCV comes with the stack, and `inspect` also runs without that."""
    return import_module("cv2") if find_spec("cv2") else None
