"""The base of classification losses with one sigmoid a class and no background logit."""

import math

import torch
import torch.nn.functional as F
from mmdet.models.losses.utils import weight_reduce_loss
from torch import Tensor, nn

from mra_mm.data.counts import NeedsCounts
from mra_mm.errors import UserError


class SigmoidLoss(NeedsCounts, nn.Module):
    """Binary cross-entropy in which a subclass weighs each term. It fits any mmdet box head.

    Args:
        prior: The probability that every class starts with, through the classifier's bias.
    """

    # mmdet's box head asks for these.
    custom_cls_channels = True
    custom_activation = True
    custom_accuracy = True
    use_sigmoid = True

    def __init__(
        self, prior: float = 0.001, loss_weight: float = 1.0, reduction: str = "mean", use_sigmoid: bool = True
    ) -> None:
        # `use_sigmoid` is accepted and ignored, because a config inherits it from the stock loss that it replaces.
        super().__init__()
        if not 0 < prior < 1:
            raise UserError(f"The prior is a probability between 0 and 1, not {prior}.")
        self.initial_bias = math.log(prior / (1 - prior))
        self.loss_weight = loss_weight
        self.reduction = reduction

    def term_weights(self, targets: Tensor) -> Tensor:
        """Return the (N, C) weights for (N, C) targets."""
        raise NotImplementedError

    def forward(
        self,
        cls_score: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """Sum over the classes, and average over the RoIs.

        Args:
            cls_score: (N, C) logits.
            labels: (N,) labels, in which C is the background, or (N, C) soft targets.
            weight: (N,) weights of the RoIs.
        """
        classes = cls_score.size(1)
        if classes != len(self.counts):
            raise UserError(f"The box head has {classes} classes and the data {len(self.counts)}. Set num_classes.")
        targets = labels if labels.dim() == 2 else hard_targets(labels, classes)
        terms = F.binary_cross_entropy_with_logits(
            cls_score.float(), targets, self.term_weights(targets), reduction="none"
        )
        reduction = reduction_override or self.reduction
        return self.loss_weight * weight_reduce_loss(terms.sum(1), weight, reduction, avg_factor)

    def get_cls_channels(self, num_classes: int) -> int:
        return num_classes

    def get_activation(self, cls_score: Tensor) -> Tensor:
        """Return (N, C + 1) scores. mmdet expects a last column for the background, and drops it."""
        return F.pad(cls_score.float().sigmoid(), (0, 1))

    def get_accuracy(self, cls_score: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """The percentage of foreground RoIs whose own class scores highest."""
        foreground = (labels < cls_score.size(1)).sum().clamp(min=1)
        return {"acc_foreground": 100 * (cls_score.argmax(1) == labels).sum() / foreground}


def hard_targets(labels: Tensor, classes: int) -> Tensor:
    """Return (N, C) one-hot rows. A background label gives a row of zeros."""
    return (labels[:, None] == torch.arange(classes, device=labels.device)).float()
