"""Per-class NMS that looks only at the best candidates."""

from collections.abc import Callable

import torch
from mmcv.ops import batched_nms
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

GROWTH = 4


def can_stop_early(cfg: ConfigDict | None) -> bool:
    """Soft-NMS rescores its candidates, so the best at the start need not be the best at the end."""
    return cfg is not None and cfg.max_per_img > 0 and cfg.nms.get("type", "nms") == "nms"


def best_detections(
    scores: Tensor, decode: Callable[[Tensor, Tensor], Tensor], extent: float, cfg: ConfigDict
) -> InstanceData:
    """Return the detections of mmdet's `multiclass_nms`, best first.

    A candidate can only be suppressed by a better one. So once `max_per_img` of the M best survive, the rest cannot
    matter, and their boxes are never decoded.

    Args:
        scores: (R, C) scores of R RoIs.
        decode: Maps (M,) RoI indices and (M,) labels to (M, 4) boxes.
        extent: The image's longer side, in the boxes' units.
    """
    classes, flat = scores.size(1), scores.flatten()
    available = int((flat > cfg.score_thr).sum())
    wanted = GROWTH * cfg.max_per_img
    while True:
        candidates = flat.topk(min(wanted, available), sorted=False).indices.sort().values
        labels, own_scores = candidates % classes, flat[candidates]
        boxes = decode(candidates // classes, labels)
        keep = _suppress(boxes, own_scores, labels, extent, cfg.nms)[: cfg.max_per_img]
        if len(keep) == cfg.max_per_img or wanted >= available:
            return InstanceData(bboxes=boxes[keep], scores=own_scores[keep], labels=labels[keep])
        wanted *= GROWTH


def _suppress(boxes: Tensor, scores: Tensor, labels: Tensor, extent: float, nms_cfg: ConfigDict) -> Tensor:
    if not len(boxes):
        return torch.zeros_like(labels)
    if not nms_cfg.get("class_agnostic"):
        # mmcv moves the classes apart by the largest coordinate of all candidates, which is the image's edge.
        # The same offsets round the same way.
        boxes = boxes + labels[:, None] * (boxes.max().clamp(min=extent) + 1)
    return batched_nms(boxes, scores, labels, {**nms_cfg, "class_agnostic": True})[1]
