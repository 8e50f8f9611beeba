"""Loading of boxes, labels and masks."""

from typing import Any

import numpy as np
from hotcoco import mask as rle_ops
from mmdet.datasets.transforms import LoadAnnotations
from mmdet.registry import TRANSFORMS
from mmdet.structures.mask import BitmapMasks, PolygonMasks

from mra_mm.data.segmentations import to_rle, usable_polygons


@TRANSFORMS.register_module()
class LoadInstances(LoadAnnotations):
    """mmdet's ``LoadAnnotations``, keeping an image's masks as polygons unless one to be trained on is an RLE.

    Stock either draws every mask as a whole-image bitmap or, with ``poly2mask=False``, ignores RLE instances.
    Either way here, an ignored instance (a crowd, or one without a mask) gets an empty mask.
    """

    def __init__(self, with_mask: bool = True, **kwargs: Any) -> None:
        super().__init__(with_mask=with_mask, **kwargs)

    def _load_masks(self, results: dict[str, Any]) -> None:
        height, width = results["ori_shape"]
        masks = [_usable_mask(instance) for instance in results.get("instances", ())]
        results["gt_ignore_flags"] = np.array([not mask for mask in masks], bool)
        if any(isinstance(mask, dict) for mask in masks):
            bitmaps = [rle_ops.decode(to_rle(mask, height, width)) for mask in masks]
            results["gt_masks"] = BitmapMasks(bitmaps, height, width)
        else:
            polygons = [[np.array(part, np.float64) for part in mask or [[0] * 6]] for mask in masks]
            results["gt_masks"] = PolygonMasks(polygons, height, width)


def _usable_mask(instance: dict[str, Any]) -> Any:
    mask = [] if instance["ignore_flag"] else instance.get("mask") or []
    return mask if isinstance(mask, dict) else usable_polygons(mask)
