"""An image, or a box in it, as a small picture."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from .images import ImageFile, Reading

SIDE = 112
SURROUNDINGS = 0.25  # of a box's longer side, on each side


def annotated_image(path: str, reading: Reading, size: Sequence[int] | None = None) -> Image.Image:
    """Boxes may be drawn on a turned photograph as it is stored, which their image's height and width then show."""
    file = ImageFile(path)
    as_stored = size is not None and file.turned and tuple(size) == file.size[::-1]
    return Image.fromarray(np.ascontiguousarray(file.decode(not as_stored, reading)[..., ::-1]))


def thumbnail(image: Image.Image, box: Sequence[float] | None = None) -> str:
    """Return a JPEG's data URL. A box, as x, y, width and height, is outlined amid its surroundings."""
    x, y, width, height = box or (0, 0, *image.size)
    margin = max(SURROUNDINGS * max(width, height), 4) if box else 0
    left, top = (min(max(corner - margin, 0), side - 1) for corner, side in zip((x, y), image.size, strict=True))
    right, bottom = (
        max(min(x + width + margin, image.width), left + 1),
        max(min(y + height + margin, image.height), top + 1),
    )
    scale = SIDE / max(right - left, bottom - top)
    size = max(1, round(scale * (right - left))), max(1, round(scale * (bottom - top)))
    picture = image.resize(size, Image.Resampling.BILINEAR, (left, top, right, bottom))
    if box:
        corners = x - left, y - top, x + max(width, 0) - left, y + max(height, 0) - top
        ImageDraw.Draw(picture).rectangle([scale * each for each in corners], outline="yellow")
    picture.save(stream := io.BytesIO(), "JPEG", quality=70, optimize=True)
    return f"data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}"
