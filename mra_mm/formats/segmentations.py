"""COCO segmentations: lists of polygons and run-length encodings (RLE)."""

from typing import Annotated, Any, TypedDict

import msgspec
from hotcoco import mask as rle_ops

# Rasterising a polygon takes memory in proportion to its perimeter, so coordinates need a bound.
MAX_COORDINATE = 1_000_000
Coordinate = Annotated[float, msgspec.Meta(ge=-MAX_COORDINATE, le=MAX_COORDINATE)]


class Rle(TypedDict):
    """A mask as column-major run lengths, compressed (a string) or not (a list)."""

    size: Annotated[list[int], msgspec.Meta(min_length=2, max_length=2)]
    counts: str | list[Annotated[int, msgspec.Meta(ge=0, lt=2**32)]]


_decode = msgspec.json.Decoder(list[list[Coordinate]] | Rle | None, strict=False).decode
_decode_flat = msgspec.json.Decoder(list[Coordinate], strict=False).decode


def decode_segmentation(text: Any) -> Any:
    """Decode a ``segmentation`` value's JSON text to an RLE dict or a list of usable polygons, which may be empty."""
    try:
        value = _decode(text)
    except msgspec.ValidationError as error:
        try:
            value = [_decode_flat(text)]  # VIA writes one polygon without the list around it
        except msgspec.ValidationError:
            raise error from None
    return value if isinstance(value, dict) else usable_polygons(value or [])


def usable_polygons(polygons: list[list[float]]) -> list[list[float]]:
    """Leave out polygons with fewer than three points or an odd number of coordinates, as mmdet does."""
    return [polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0]


def to_rle(segmentation: Any, height: int, width: int) -> dict[str, Any]:
    """Return polygons as one RLE of the given image size, and an RLE as it is."""
    if isinstance(segmentation, dict):
        return segmentation
    if not segmentation:
        return {"size": [height, width], "counts": [height * width]}
    return rle_ops.merge(rle_ops.frPyObjects(segmentation, height, width))


def checked_area(rle: dict[str, Any], height: int, width: int) -> int:
    """Return an RLE's area in pixels. Raises ValueError if it is damaged or not of the given image size."""
    if list(rle["size"]) != [height, width]:
        raise ValueError(f"the mask has size {list(rle['size'])}, but its image's [height, width] is {[height, width]}")
    return rle_ops.area(rle)
