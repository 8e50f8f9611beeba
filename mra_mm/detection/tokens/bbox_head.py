"""A box head that moves a box and judges it without knowing its class, which the tokens name."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.models.losses import CrossEntropyLoss
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox_overlaps
from torch import Tensor, nn
from torchvision.ops import generalized_box_iou_loss

from mra_mm.detection.methods.losses.base import terms_of

from .classifier import TokenClassifier

STEP = 0.1  # a side moves by this share of the box for each unit of its output
# A RoI learns to move to an object that it overlaps this much. A box's quality rises from 0 to 1 between these IoUs.
NEAR, WORST, BEST = 0.4, 0.3, 0.9


@MODELS.register_module()
class QualityBBoxHead(nn.Module):
    """All classes share what it learns about boxes, so a rare class's boxes are as good as a frequent one's.

    Args:
        num_classes: Without the background, which the quality stands for.
        in_channels, roi_feat_size: Of a RoI's features from the pyramid.
        fc_out_channels: Of its two hidden layers.
        token_channels: Of the backbone's last tokens.
        scale: The factor from a cosine to a logit.
        mixup: The config of an `MRMixup`, which mixes the tokens' features, or None.
        rml: The config of a `ClassMeansPeer`, or None.
    """

    training_only = ("mixup", "rml")

    def __init__(
        self,
        num_classes: int,
        in_channels: int,
        token_channels: int,
        roi_feat_size: int = 7,
        fc_out_channels: int = 384,
        scale: float = 16.0,
        mixup: dict[str, Any] | None = None,
        rml: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.num_classes, width = num_classes, fc_out_channels
        self.hidden = nn.Sequential(
            nn.Linear(in_channels * roi_feat_size**2, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
        )
        self.fc_box = nn.Linear(width, 5)
        nn.init.normal_(self.fc_box.weight, std=0.001)
        self.fc_box.bias.data = torch.tensor([-1.0, 0, 0, 0, 0])
        self.fc_cls, self.loss_cls = TokenClassifier(token_channels, num_classes, scale), CrossEntropyLoss()
        self.mixup = MODELS.build(mixup) if mixup else None
        self.rml = MODELS.build(rml, default_args=dict(head=self)) if rml else None

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """From (N, C, h, w) features, return the (N,) logits of the moved boxes' quality, and the (N, 4) moves."""
        outputs = self.fc_box(self.hidden(features.permute(0, 2, 3, 1).flatten(1))).float()
        return outputs[:, 0], outputs[:, 1:]

    def refine(self, features: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
        """Return the (N,) logits of the quality, and the (N, 4) moved boxes. No side crosses its opposite."""
        quality, moves = self(features)
        moved = boxes + STEP * moves * (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2)
        return quality, torch.cat([moved[:, :2].minimum(moved[:, 2:]), moved[:, :2].maximum(moved[:, 2:])], 1)

    def box_losses(
        self, quality: Tensor, moved: Tensor, targets: Tensor, overlaps: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        """`targets` (N, 4) are the RoIs' nearest objects, with their IoUs (N,) and their classes' weights (N,)."""
        near = overlaps > NEAR
        reached = bbox_overlaps(moved.detach(), targets, is_aligned=True)
        wanted = ((reached - WORST) / (BEST - WORST)).clamp(0, 1)
        judging = F.binary_cross_entropy_with_logits(quality, wanted, weights.where(near, 1), reduction="sum")
        placing = (generalized_box_iou_loss(moved[near], targets[near]) * weights[near]).sum()
        return dict(loss_quality=judging / max(len(near), 1), loss_bbox=4 * placing / near.sum().clamp(min=1))

    def class_losses(self, features: Tensor, labels: Tensor, weights: Tensor) -> dict[str, Tensor]:
        """Take the (P, D) features of boxes that hold an object, with their labels (P,) and weights (P,)."""
        logits, terms, total = self.fc_cls(features), terms_of(self.loss_cls), max(len(labels), 1)
        losses = dict(loss_cls=(terms.per_roi(logits, labels) * weights).sum() / total)
        if self.mixup:
            mixed, pairs = self.mixup(features, labels)
            losses["loss_mixed"] = self.mixup.loss(terms, self.fc_cls(mixed), pairs, total)
        if self.rml:
            losses["loss_mutual"] = self.rml(self.fc_cls, features, logits, labels) / total
        return losses | dict(acc_foreground=100 * (logits.argmax(1) == labels).sum() / total)
