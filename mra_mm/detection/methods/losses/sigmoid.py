"""Classification with one sigmoid a class and no background logit."""

import math

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.functional import bernoulli_kl

from .base import BoxLoss, Pairs, hard_targets


@MODELS.register_module()
class SigmoidLoss(BoxLoss):
    """Binary cross-entropy, summed over the classes. A subclass weighs each term.

    Args:
        prior: The probability that every class starts with, through the classifier's bias.
    """

    use_sigmoid = True
    scores_like = dict(type="CrossEntropyCustomLoss", use_sigmoid=True)  # noqa: RUF012

    def __init__(
        self, prior: float = 0.001, loss_weight: float = 1.0, reduction: str = "mean", use_sigmoid: bool = False
    ) -> None:
        super().__init__(loss_weight, reduction, use_sigmoid)
        if not 0 < prior < 1:
            raise UserError(f"The prior is a probability between 0 and 1, not {prior}.")
        self.initial_bias = math.log(prior / (1 - prior))

    def term_weights(self, targets: Tensor) -> Tensor:
        """Return the weights, broadcastable to (N, C), for (N, C) hard or soft targets."""
        return torch.ones_like(targets[:1])

    def per_roi(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self._cross_entropy(logits, hard_targets(labels, logits.size(1)))

    def mixed(self, logits: Tensor, pairs: Pairs) -> Tensor:
        """One soft target, so that the loss masks neither class of a pair."""
        first, second = (hard_targets(labels, logits.size(1)) for labels in pairs[:2])
        return self._cross_entropy(logits, second.lerp(first, pairs.share[:, None]))

    def divergence(self, logits: Tensor, teacher: Tensor, labels: Tensor) -> Tensor:
        return (bernoulli_kl(logits, teacher) * self.term_weights(hard_targets(labels, logits.size(1)))).sum(1)

    def get_activation(self, cls_score: Tensor) -> Tensor:
        return F.pad(cls_score.float().sigmoid(), (0, 1))

    def _cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(logits, targets, self.term_weights(targets), reduction="none").sum(1)
