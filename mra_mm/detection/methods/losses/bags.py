"""Balanced group softmax, or BAGS (Li et al., CVPR 2020)."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.functional.group_softmax import group_log_softmax, sample_others
from mra_mm.longtail.counts import ClassCounts

from .base import BoxLoss


@MODELS.register_module()
class BAGSLoss(BoxLoss):
    """Classes compete only with classes of similar size. Each group's loss is a mean over the RoIs that it samples.

    The logits are the classes, each group's slot for all other RoIs, then foreground and background.

    Args:
        thresholds: The instance counts at which the second and later groups start.
        others_ratio: A group trains on its own RoIs and up to this many times as many others.
    """

    why_not_mra = "its groups sample their own RoIs by hard label, and its scores are not one distribution"
    groups: Tensor

    def __init__(
        self,
        thresholds: Sequence[int] = (10, 100, 1000),
        others_ratio: float = 8.0,
        loss_weight: float = 1.0,
        reduction: str = "mean",
        use_sigmoid: bool = False,
    ) -> None:
        super().__init__(loss_weight, reduction, use_sigmoid)
        if list(thresholds) != sorted(set(thresholds)) or others_ratio <= 0:
            raise UserError(f"BAGS needs ascending thresholds and others_ratio > 0, not {thresholds}, {others_ratio}.")
        self.thresholds, self.others_ratio = tuple(thresholds), others_ratio
        self.num_groups = len(thresholds) + 1
        self.extra_channels = self.num_groups + 2

    def size_buffers(self, classes: int) -> None:
        self.register_buffer("groups", torch.zeros(classes, dtype=torch.long))

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        self.groups.copy_(torch.bucketize(torch.tensor(counts.instances), torch.tensor(self.thresholds), right=True))

    def per_roi(self, logits: Tensor, labels: Tensor) -> Tensor:
        log_classes, log_others, log_objectness = self._log_probabilities(logits)
        background, own = labels == self.num_classes, labels.clamp(max=self.num_classes - 1)
        members = (self.groups[own, None] == torch.arange(self.num_groups, device=own.device)) & ~background[:, None]
        sampled = sample_others(members, self.others_ratio)
        terms = -torch.where(members, log_classes.gather(1, own[:, None]), log_others)
        grouped = (terms * sampled / sampled.sum(0).clamp(min=1)).sum(1) * len(labels)  # the head divides by N
        return grouped + F.nll_loss(log_objectness, background.long(), reduction="none")

    def get_activation(self, cls_score: Tensor) -> Tensor:
        log_classes, _, log_objectness = self._log_probabilities(cls_score.float())
        return torch.cat([log_classes + log_objectness[:, :1], log_objectness[:, 1:]], 1).exp()

    def class_ranking(self, logits: Tensor) -> Tensor:
        return self._log_probabilities(logits.float())[0]

    def _log_probabilities(self, logits: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        classes, others, objectness = logits.split([self.num_classes, self.num_groups, 2], 1)
        return *group_log_softmax(classes, others, self.groups), objectness.log_softmax(1)
