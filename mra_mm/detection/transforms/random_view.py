"""Baseline++'s geometric augmentation, with one resampling of the pixels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmdet.registry import TRANSFORMS
from mmdet.structures.bbox import HorizontalBoxes

from mra_mm.detection.transforms.view import View, visible_box
from mra_mm.errors import UserError

Window = tuple[int, int, int, int]


@TRANSFORMS.register_module()
class RandomView(BaseTransform):
    """Zoom in, zoom out or crop around an instance; resize; flip.

    At most one of the first three acts on an image. All keep its aspect ratio, so batches stay grouped by it.

    Args:
        short_sides: The output's short side is one of these.
        max_long_side: The output shrinks further if its long side would be longer.
        zoom_in_prob, zoom_in: The share of images that are enlarged around a random place, and the factor's range.
        zoom_out_prob, zoom_out: The same for images that are shrunk onto a canvas of the colour ``fill``.
        crop_prob, crop_zoom: The same for images that are enlarged around a random instance, which stays whole.
        flip_prob: The share of images that are mirrored left to right.
        min_visible: An instance with less than this share of its box left in view is marked as ignored.
        fill: BGR. The default is ImageNet's mean, which the model sees as zero, like its padding.
    """

    def __init__(
        self,
        short_sides: Sequence[int] = (640, 672, 704, 736, 768, 800),
        max_long_side: int = 1333,
        zoom_in_prob: float = 0.2,
        zoom_in: tuple[float, float] = (1.0, 1.5),
        zoom_out_prob: float = 0.2,
        zoom_out: tuple[float, float] = (1.0, 1.5),
        crop_prob: float = 0.2,
        crop_zoom: tuple[float, float] = (1.0, 2.0),
        flip_prob: float = 0.5,
        min_visible: float = 0.1,
        fill: tuple[int, int, int] = (104, 116, 124),
    ) -> None:
        probs = (zoom_in_prob, zoom_out_prob, crop_prob)
        if min(probs) < 0 or sum(probs) > 1 + 1e-9:
            raise UserError(f"RandomView's zoom_in_prob, zoom_out_prob and crop_prob {probs} must sum to at most 1.")
        if min(*zoom_in, *zoom_out, *crop_zoom) < 1:
            raise UserError("RandomView's zoom_in, zoom_out and crop_zoom are factors of at least 1, such as (1, 1.5).")
        self.short_sides, self.max_long_side = tuple(short_sides), max_long_side
        self.zoom_in, self.zoom_out, self.crop_zoom = zoom_in, zoom_out, crop_zoom
        self._mode_bounds = np.cumsum(probs)
        self.flip_prob, self.min_visible, self.fill = flip_prob, min_visible, tuple(fill)

    def transform(self, results: dict[str, Any]) -> dict[str, Any]:
        boxes = results["gt_bboxes"]
        boxes = boxes.numpy() if isinstance(boxes, HorizontalBoxes) else boxes
        ignored = results.get("gt_ignore_flags", np.zeros(len(boxes), bool)).astype(bool)
        height, width = results["img"].shape[:2]
        view = self.draw_view(height, width, boxes[~ignored])
        results["img"] = view.image(results["img"], self.fill)
        results.update(img_shape=view.size, scale_factor=tuple(view.scale.tolist()))
        results.update(flip=view.flip, flip_direction="horizontal" if view.flip else None)
        self._move_instances(results, view, boxes, ignored)
        return results

    def draw_view(self, height: int, width: int, boxes: np.ndarray) -> View:
        """Draw a view of an image whose trainable instances have the boxes (N, 4)."""
        scale = min(np.random.choice(self.short_sides) / min(height, width), self.max_long_side / max(height, width))
        size = max(1, int(height * scale + 0.5)), max(1, int(width * scale + 0.5))
        source, target = (0, 0, width, height), (0, 0, size[1], size[0])
        mode = np.searchsorted(self._mode_bounds, np.random.random(), side="right")
        if mode == 0:
            source = _window(height, width, self.zoom_in)
        elif mode == 1:
            target = _window(*size, self.zoom_out)
        elif mode == 2 and len(boxes):
            source = _window(height, width, self.crop_zoom, boxes[np.random.randint(len(boxes))])
        return View(source, target, size, bool(np.random.random() < self.flip_prob))

    def _move_instances(self, results: dict[str, Any], view: View, boxes: np.ndarray, ignored: np.ndarray) -> None:
        whole = view.boxes(boxes)
        limits = view.target[:2] * 2, view.target[2:] * 2
        boxes = whole.clip(*limits)
        if "gt_masks" in results:
            given = results["gt_masks"]
            masks = results["gt_masks"] = view.masks(given)
            # What is left of a cut object is often much smaller than what is left of its box.
            cut = (np.abs(boxes - whole).max(axis=1) > 1) & (_areas(boxes) > 0) & ~ignored
            for index in np.flatnonzero(cut).tolist():
                if any(visible := visible_box(masks, index)) or given.areas[index]:  # some objects have only a box
                    boxes[index] = np.array(visible).clip(*limits)
        keep = np.flatnonzero(_areas(boxes) > 0)
        results["gt_ignore_flags"] = ignored | (_areas(boxes) < self.min_visible * _areas(whole))
        for key in ("gt_bboxes_labels", "gt_ignore_flags", "gt_masks"):
            if key in results and len(keep) < len(boxes):
                results[key] = results[key][keep]
        boxes = boxes[keep].astype(np.float32)
        results["gt_bboxes"] = HorizontalBoxes(boxes) if isinstance(results["gt_bboxes"], HorizontalBoxes) else boxes


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _window(height: int, width: int, zoom: tuple[float, float], around: np.ndarray | None = None) -> Window:
    """Draw a rectangle that is the frame divided by a factor from ``zoom``, and holds the box ``around`` whole."""
    frame = np.array([width, height])
    share = 1 / np.random.uniform(*zoom)
    low, high = frame, np.zeros(2)  # with no box, these leave the place free
    if around is not None:
        low, high = np.floor(around[:2]).clip(0, frame), np.ceil(around[2:]).clip(0, frame)
        share = max(share, ((high - low) / frame).max())
    extent = np.round(frame * share).clip(1, frame)
    corner = np.random.randint(np.maximum(high - extent, 0), np.minimum(low, frame - extent) + 1)
    (x1, y1), (x2, y2) = corner.tolist(), (corner + extent).astype(int).tolist()
    return x1, y1, x2, y2
