"""Proposals from every cell of the pyramid, without anchors, each scored by how well it fits an object."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.utils import InstanceList
from mmengine.structures import InstanceData
from torch import Tensor, nn
from torchvision.ops import box_iou, generalized_box_iou_loss, nms

from mra_mm.functional.quality import aligned_assignment, quality_focal_loss

POINTS_AN_OBJECT = 9
LONGEST = 5.0  # the logarithm of a side's distance, in cells
USUAL_QUALITY = 20  # the sum of an image's target scores. It steadies the divisor of a batch with few objects


@MODELS.register_module()
class QualityRPNHead(nn.Module):
    """Each cell gives the distances to a box's four sides, and a score. It knows no classes.

    Args:
        in_channels: Of each level.
        strides: Of the levels that it reads, in pixels.
        train_cfg, test_cfg: `nms_pre` best cells go into NMS at `iou_threshold`, which keeps `max_per_img`.
        num_classes: Ignored. A two-stage detector passes 1.
    """

    def __init__(
        self,
        in_channels: int,
        strides: Sequence[int],
        train_cfg: Any = None,
        test_cfg: Any = None,
        num_classes: int = 1,
    ) -> None:
        super().__init__()
        self.strides, self.train_cfg, self.test_cfg = tuple(strides), train_cfg, test_cfg
        self.predictor = nn.Linear(in_channels, 5)
        nn.init.normal_(self.predictor.weight, std=0.01)
        self.predictor.bias.data = torch.tensor([-4.5, 0.5, 0.5, 0.5, 0.5])

    def forward(self, x: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the logits (N, A), the boxes (N, A, 4), and each cell's x, y and stride (A, 3)."""
        levels = x[: len(self.strides)]
        cells = _cells(tuple(level.shape[2:] for level in levels), self.strides, x[0].device)
        outputs = self.predictor(torch.cat([level.flatten(2).mT for level in levels], 1)).float()
        distances = outputs[..., 1:].clamp(max=LONGEST).exp() * cells[:, 2:]
        boxes = torch.cat([cells[:, :2] - distances[..., :2], cells[:, :2] + distances[..., 2:]], -1)
        return outputs[..., 0], boxes, cells

    def predict(self, x: Sequence[Tensor], samples: SampleList, rescale: bool = False) -> InstanceList:
        logits, boxes, _ = self(x)
        return [_best(*image, self.test_cfg) for image in zip(logits, boxes, strict=True)]

    def loss_and_predict(self, x: Sequence[Tensor], truths: InstanceList) -> tuple[dict[str, Tensor], InstanceList]:
        """`truths` have `bboxes` and `weights`."""
        logits, boxes, cells = self(x)
        scoring, placing, quality = torch.stack(
            [self._sums(*image, cells) for image in zip(logits, boxes, truths, strict=True)]
        ).sum(0)
        total = (quality.detach() + USUAL_QUALITY * len(truths)) / 2
        proposals = [_best(*image, self.train_cfg) for image in zip(logits.detach(), boxes.detach(), strict=True)]
        return dict(loss_rpn_quality=scoring / total, loss_rpn_bbox=2 * placing / total), proposals

    def _sums(self, logits: Tensor, boxes: Tensor, truth: InstanceData, cells: Tensor) -> Tensor:
        """Return an image's two losses, and the sum of its weighted target scores."""
        points, objects, quality = self._assign(logits.detach(), boxes.detach(), truth.bboxes, cells)
        weights = truth.weights[objects]
        targets, by_cell = torch.zeros_like(logits), torch.ones_like(logits)
        targets[points], by_cell[points] = quality, weights
        placing = generalized_box_iou_loss(boxes[points], truth.bboxes[objects]) * (quality + 0.05) * weights
        return torch.stack(
            [(quality_focal_loss(logits, targets) * by_cell).sum(), placing.sum(), (quality * weights).sum()]
        )

    def _assign(self, logits: Tensor, boxes: Tensor, objects: Tensor, cells: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """An object takes cells inside it, the nearer its centre the better. The smallest still reaches one."""
        if not len(objects):
            return logits[:0].long(), logits[:0].long(), logits[:0]
        centres = (objects[:, :2] + objects[:, 2:]) / 2
        reach = ((objects[:, 2:] - objects[:, :2]) / 2).clamp(min=0.7 * self.strides[0])
        across, down = ((cells[:, axis] - centres[:, axis, None]).abs_() / reach[:, axis, None] for axis in (0, 1))
        offsets, overlaps = across.maximum(down), box_iou(objects, boxes)
        fits = (overlaps.square().square_() * logits.sigmoid().sqrt() + 1e-12) * (offsets < 1)
        return aligned_assignment(fits * offsets.clamp_(max=1).square_().neg_().exp_(), overlaps, POINTS_AN_OBJECT)


def _best(logits: Tensor, boxes: Tensor, cfg: Any) -> InstanceData:
    logits, cells = logits.topk(min(cfg.nms_pre, len(logits)))
    kept = nms(boxes[cells], logits, cfg.iou_threshold)[: cfg.max_per_img]
    return InstanceData(bboxes=boxes[cells[kept]], scores=logits[kept].sigmoid())


@lru_cache(32)
def _cells(sizes: tuple[torch.Size, ...], strides: tuple[int, ...], device: torch.device) -> Tensor:
    levels = []
    for (height, width), stride in zip(sizes, strides, strict=True):
        y, x = torch.cartesian_prod(torch.arange(height), torch.arange(width)).T
        levels.append(stride * torch.stack([x + 0.5, y + 0.5, torch.ones(len(x))], 1))
    return torch.cat(levels).to(device)
