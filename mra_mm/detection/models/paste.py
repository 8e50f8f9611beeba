"""Turning RoI masks into whole-image bitmaps or run-length codes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from pycocotools import mask as coco_mask
from torch import Tensor

from mra_mm.ops.paste import Crops, paste_crops, run_boundaries

# A CPU wants little padding and work that fits its cache; a GPU wants few launches.
PIXELS_AT_ONCE = {"cpu": 1 << 17, "cuda": 1 << 25}


def paste_bitmaps(probabilities: Tensor, boxes: Tensor, size: tuple[int, int], threshold: float) -> Tensor:
    """Return (N, height, width) bool masks from (N, h, w) probabilities and (N, 4) boxes."""
    bitmaps = torch.zeros(len(boxes), *size, dtype=torch.bool, device=boxes.device)
    for crops in _crops(probabilities, boxes, size, threshold):
        for index, (x0, y0, x1, y1), mask in zip(*crops, strict=True):
            bitmaps[index, y0:y1, x0:x1] = mask[: x1 - x0, : y1 - y0].T
    return bitmaps


def paste_rles(probabilities: Tensor, boxes: Tensor, size: tuple[int, int], threshold: float) -> list[dict[str, Any]]:
    """Return the COCO run-length codes of `paste_bitmaps`, without making the bitmaps."""
    height, width = size
    rles: list[dict[str, Any]] = [{}] * len(boxes)
    for crops in _crops(probabilities, boxes, size, threshold):
        owners, positions = (tensor.cpu().numpy() for tensor in run_boundaries(crops, height))
        per_mask = np.split(positions, np.searchsorted(owners, np.arange(1, len(crops.indices))))
        for index, changes in zip(crops.indices, per_mask, strict=True):
            runs = np.diff(np.concatenate([[0], changes[changes < height * width], [height * width]]))
            rles[index] = coco_mask.frPyObjects({"size": [height, width], "counts": runs.tolist()}, height, width)
    return rles


def _crops(probabilities: Tensor, boxes: Tensor, size: tuple[int, int], threshold: float) -> Iterator[Crops]:
    pixels = PIXELS_AT_ONCE["cuda" if boxes.is_cuda else "cpu"]
    with torch.autocast(boxes.device.type, enabled=False):
        yield from paste_crops(probabilities, boxes, size, threshold, pixels)
