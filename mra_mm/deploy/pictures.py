"""Drawing predictions. The stack's visualisers colour by class, and read a `$` in a name as a formula."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pycocotools import mask as coco_mask

from mra_mm.colours import GROUP_COLOURS, NO_GROUP

Record = dict[str, Any]

LONG_SIDE = (320, 1600)
MOST_DRAWN = 25


def draw(image: np.ndarray, records: Sequence[Record], group_names: Sequence[str]) -> Image.Image:
    """Draw a classifier's or a detector's records, best first, on a BGR image. The colour is the frequency group."""
    scale = float(np.clip(max(image.shape[:2]), *LONG_SIDE)) / max(image.shape[:2])
    size = tuple(max(1, round(side * scale)) for side in image.shape[1::-1])
    picture = Image.fromarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA)[..., ::-1])
    font, colours = _font(max(12, max(size) // 55)), dict(zip(group_names, GROUP_COLOURS, strict=True))
    shown = [(record, colours.get(record["group"], NO_GROUP)) for record in records[:MOST_DRAWN]]
    for record, colour in reversed(shown):
        if "segmentation" in record:
            mask = cv2.resize(coco_mask.decode(record["segmentation"]).T, size[::-1], interpolation=cv2.INTER_NEAREST)
            picture.paste(colour, mask=Image.fromarray(mask.T * 90))
    pen = ImageDraw.Draw(picture)
    for rank, (record, colour) in reversed(list(enumerate(shown))):
        corner = (0.0, rank * _line(font))
        if "bbox" in record:
            x, y, width, height = (value * scale for value in record["bbox"])
            pen.rectangle((x, y, x + width, y + height), outline=colour, width=max(2, max(size) // 400))
            corner = (x, y)
        _tag(pen, corner, f"{' '.join(record['name'].split())[:40]} {record['score']:.2f}", colour, font)
    if any(record["group"] for record in records):
        left = 0.0
        for name in reversed(group_names):
            left = _tag(pen, (left, size[1] - _line(font)), name, colours[name], font)
    return picture


def _tag(
    pen: ImageDraw.ImageDraw, corner: tuple[float, float], text: str, colour: str, font: ImageFont.FreeTypeFont
) -> float:
    """Write on a coloured strip, and return its right edge."""
    (left, top), width = corner, font.getlength(text) + 6
    pen.rectangle((left, top, left + width, top + _line(font) - 1), fill=colour)
    pen.text((left + 3, top + 1), text, fill="white", font=font)
    return left + width


def _line(font: ImageFont.FreeTypeFont) -> float:
    return round(1.4 * font.size)


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Pillow's own font lacks most accents."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
