"""Loading of boxes, labels and masks."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from hotcoco import mask as rle_ops
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import TRANSFORMS
from mmdet.structures.mask import BitmapMasks, PolygonMasks

from mra_mm.formats.segmentations import to_rle, usable_polygons


@TRANSFORMS.register_module()
class LoadInstances(LoadAnnotations):
    """mmdet's ``LoadAnnotations``, keeping an image's masks as polygons unless one to be trained on is an RLE.

    Stock either draws every mask as a whole-image bitmap or, with ``poly2mask=False``, ignores RLE instances.
    Either way here, an ignored instance (a crowd, or one without a mask) gets an empty mask.

    Args:
        keep_boxes: Do not ignore an object without a mask. It needs our mask head, which learns nothing from it.
    """

    def __init__(self, with_mask: bool = True, keep_boxes: bool = False, **kwargs: Any) -> None:
        self.keep_boxes = keep_boxes
        super().__init__(with_mask=with_mask, **kwargs)

    def _load_masks(self, results: dict[str, Any]) -> None:
        height, width = results["ori_shape"]
        instances = results.get("instances", ())
        masks = list(map(_usable_mask, instances))
        ignored = [each["ignore_flag"] for each in instances] if self.keep_boxes else [not mask for mask in masks]
        results["gt_ignore_flags"] = np.array(ignored, bool)
        if any(isinstance(mask, dict) for mask in masks):
            results["gt_masks"] = _EncodedMasks([to_rle(mask, height, width) for mask in masks], height, width)
        else:
            polygons = [[np.array(part, np.float64) for part in mask or [[0] * 6]] for mask in masks]
            results["gt_masks"] = PolygonMasks(polygons, height, width)


class _EncodedMasks(BitmapMasks):
    """Bitmaps that iteration decodes one at a time: together, a large photograph's would take gigabytes."""

    def __init__(self, rles: list[dict[str, Any]], height: int, width: int) -> None:
        self._rles, self.height, self.width = rles, height, width

    def __len__(self) -> int:
        return len(self._rles)

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.masks) if "masks" in vars(self) else map(rle_ops.decode, self._rles)

    @property
    def areas(self) -> np.ndarray:
        return np.array([rle_ops.area(rle) for rle in self._rles])

    @cached_property
    def masks(self) -> np.ndarray:
        return np.stack(list(self))


def _usable_mask(instance: dict[str, Any]) -> Any:
    mask = [] if instance["ignore_flag"] else instance.get("mask") or []
    return mask if isinstance(mask, dict) else usable_polygons(mask)
