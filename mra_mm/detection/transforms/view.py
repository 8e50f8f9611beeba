"""A window of an image, resized and perhaps mirrored, and its effect on pixels, boxes and masks."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from hotcoco import mask as rle_ops
from mmdet.structures.mask import BitmapMasks, PolygonMasks

from mra_mm.formats.segmentations import to_rle


@dataclass(frozen=True)
class View:
    """Maps the ``source`` rectangle of an image onto the ``target`` rectangle of a canvas.

    Rectangles are x1, y1, x2, y2 in whole pixels, so that pixels, boxes and masks move by exactly the same map.
    ``size`` is the canvas's height and width. With ``flip`` the content is mirrored inside the target.
    """

    source: tuple[int, int, int, int]
    target: tuple[int, int, int, int]
    size: tuple[int, int]
    flip: bool

    @property
    def scale(self) -> np.ndarray:
        """(2,): the enlargement along x and y."""
        return np.subtract(self.target[2:], self.target[:2]) / np.subtract(self.source[2:], self.source[:2])

    def points(self, flat: np.ndarray) -> np.ndarray:
        """Map coordinates (2 * N,) given as x, y, x, y, ..."""
        points = (flat.reshape(-1, 2) - self.source[:2]) * self.scale + self.target[:2]
        if self.flip:
            points[:, 0] = self.target[0] + self.target[2] - points[:, 0]
        return points.ravel()

    def boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Map boxes (N, 4) without clipping them."""
        mapped = self.points(boxes).reshape(-1, 4)
        return mapped[:, [2, 1, 0, 3]] if self.flip else mapped

    def image(self, image: np.ndarray, fill: tuple[int, ...]) -> np.ndarray:
        """Map an image (H, W, 3). Its memory is laid out as (3, H, W), which saves ``PackDetInputs`` a slow copy."""
        canvas = np.empty((3, *self.size), image.dtype)
        if self.target != (0, 0, *self.size[::-1]):
            canvas[:] = np.array(fill, image.dtype)[:, None, None]
        part, planes = _crop(image, self.source), [_crop(plane, self.target) for plane in canvas]
        cv2.split(cv2.resize(cv2.flip(part, 1) if self.flip else part, planes[0].shape[::-1]), planes)
        return canvas.transpose(1, 2, 0)

    def masks(self, masks: Any) -> Any:
        """Map ``BitmapMasks`` or ``PolygonMasks``. Polygons are not cut at the border: rasterising does that."""
        if isinstance(masks, BitmapMasks):
            mapped = BitmapMasks([], *self.size)
            mapped.masks = np.zeros((len(masks), *self.size), np.uint8)  # the constructor would copy it
            for mask, out in zip(masks, mapped.masks, strict=True):
                self._draw_bitmap(mask, out)
            return mapped
        parts = [part for mask in masks.masks for part in mask]
        flat = self.points(np.concatenate([np.zeros(0), *parts])).astype(np.float32)
        stops = np.cumsum([len(part) for part in parts], dtype=int).tolist()
        pieces = (flat[stop - len(part) : stop] for part, stop in zip(parts, stops, strict=True))
        return PolygonMasks([[next(pieces) for _ in mask] for mask in masks.masks], *self.size)

    def _draw_bitmap(self, bitmap: np.ndarray, canvas: np.ndarray) -> None:
        # A decoded RLE is column-major. OpenCV takes its transpose without a copy, which matters in a large photograph.
        target = _crop(canvas, self.target)
        columns = _crop(np.asfortranarray(bitmap, np.uint8), self.source).T
        columns = cv2.resize(columns, target.shape, interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.transpose(columns[::-1] if self.flip else columns, target)


def _crop(array: np.ndarray, rectangle: tuple[int, int, int, int]) -> np.ndarray:
    x1, y1, x2, y2 = rectangle
    return array[y1:y2, x1:x2]


def visible_box(masks: Any, index: int) -> tuple[float, float, float, float]:
    """Return the tight box x1, y1, x2, y2 of the part of a mask that lies on its canvas, all zero if there is none."""
    if isinstance(masks, BitmapMasks):
        x, y, w, h = cv2.boundingRect(masks.masks[index])
    else:
        x, y, w, h = rle_ops.toBbox(to_rle([part.tolist() for part in masks.masks[index]], masks.height, masks.width))
    return x, y, x + w, y + h
