"""Training targets of the mask head, equal to mmdet's ``mask_target_single`` but for all RoIs at once."""

from typing import Any

import numpy as np
import torch
from mmdet.structures.mask import PolygonMasks
from torch import Tensor
from torchvision.ops import roi_align

from mra_mm.ops.ranges import concatenated_ranges
from mra_mm.ops.rasterize import rasterize


@torch.no_grad()
def mask_targets(gt_masks: Any, boxes: Tensor, gt_inds: Tensor, size: tuple[int, int]) -> Tensor:
    """Cut each RoI out of its instance's mask.

    Args:
        gt_masks: One image's ``BitmapMasks`` or ``PolygonMasks``.
        boxes: (P, 4) RoIs as x1, y1, x2, y2.
        gt_inds: (P,) the instance of each RoI.
        size: The targets' height and width.

    Returns:
        (P, h, w) float32 zeros and ones, on the device of ``boxes``.
    """
    if len(boxes) == 0:
        return boxes.new_zeros((0, *size), dtype=torch.float32)
    # One transfer for both. float32 holds any instance index exactly.
    table = torch.cat([boxes.float(), gt_inds[:, None].float()], dim=1).cpu().numpy()
    rois = table[:, :4].clip(0, np.array([gt_masks.width, gt_masks.height] * 2, np.float32))
    used, owners = np.unique(table[:, 4].astype(np.int64), return_inverse=True)
    if isinstance(gt_masks, PolygonMasks):
        targets = _from_polygons([gt_masks.masks[index] for index in used.tolist()], rois, owners, size)
        return torch.from_numpy(targets).to(boxes.device).float()
    return _from_bitmaps(gt_masks.masks, used, rois, owners, size, boxes.device)


def has_mask(gt_masks: Any) -> np.ndarray:
    """Say which instances (G,) have a mask. ``LoadInstances`` gives the others no pixel, or a triangle of one point."""
    if isinstance(gt_masks, PolygonMasks):
        point = (len(mask) == 1 and len(mask[0]) == 6 and (mask[0][:4] == mask[0][2:]).all() for mask in gt_masks.masks)
        return ~np.fromiter(point, bool, len(gt_masks))
    return np.array([mask.any() for mask in gt_masks.masks], bool)


def _from_polygons(masks: list[Any], rois: np.ndarray, owners: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Move a copy of its instance's polygons into each RoI's frame, and rasterise them all. Returns (P, h, w)."""
    parts = [part for mask in masks for part in mask]
    flat = np.concatenate(parts)
    points = flat.astype(np.result_type(flat, np.float32), copy=False).reshape(-1, 2)
    part_lengths = np.array([len(part) // 2 for part in parts])
    num_parts = np.array([len(mask) for mask in masks])

    roi_of_copy, part_of_copy = concatenated_ranges((np.cumsum(num_parts) - num_parts)[owners], num_parts[owners])
    lengths = part_lengths[part_of_copy]
    _, vertices = concatenated_ranges((np.cumsum(part_lengths) - part_lengths)[part_of_copy], lengths)
    scales = np.array(size[::-1], np.float32) / np.maximum(rois[:, 2:] - rois[:, :2], 1)
    x, y = (
        (points[:, axis][vertices] - rois[roi_of_copy, axis].repeat(lengths))
        * scales[roi_of_copy, axis].repeat(lengths)
        for axis in (0, 1)
    )
    return rasterize(x, y, lengths, roi_of_copy, (len(rois), *size))


def _from_bitmaps(
    bitmaps: np.ndarray, used: np.ndarray, rois: np.ndarray, owners: np.ndarray, size: tuple[int, int], device: Any
) -> Tensor:
    """RoIAlign on each used instance's bitmap. Only the part that its RoIs cover is converted and uploaded."""
    order = np.argsort(owners, kind="stable")
    groups = np.split(rois[order], np.cumsum(np.bincount(owners))[:-1])
    targets = []
    for index, group in zip(used.tolist(), groups, strict=True):
        # Bilinear sampling reads one pixel beyond a RoI.
        x1, y1 = (group[:, :2].min(axis=0).astype(int) - 2).clip(min=0).tolist()
        x2, y2 = (group[:, 2:].max(axis=0).astype(int) + 3).tolist()
        patch = torch.from_numpy(np.ascontiguousarray(bitmaps[index, y1:y2, x1:x2])).to(device).float()
        moved = torch.from_numpy(group - np.array([x1, y1, x1, y1], np.float32)).to(device)
        targets.append(roi_align(patch[None, None], [moved], size, 1.0, 0, aligned=True)[:, 0] >= 0.5)
    return torch.cat(targets)[torch.from_numpy(np.argsort(order)).to(device)].float()
