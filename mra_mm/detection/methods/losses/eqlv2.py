"""Equalization loss v2 (Tan et al., CVPR 2021)."""

import torch
from mmdet.registry import MODELS
from mmengine.dist import all_reduce
from torch import Tensor

from mra_mm.functional.eql import eqlv2_weights

from .base import Pairs, RoITerms, hard_targets
from .sigmoid import SigmoidLoss


@MODELS.register_module()
class EQLv2Loss(SigmoidLoss):
    """Sigmoids that are reweighted until each class has had about as much positive gradient as negative.

    A last sigmoid is the background. mmdet's `EQLV2Loss` trains alike, but its box head then scores with a softmax.

    Args:
        gamma, mu: Negative terms weigh `sigmoid(gamma * (g - mu))`, where g is positive over negative gradient.
        alpha: Positive terms weigh `1 + alpha * (1 - that)`.
    """

    extra_channels = 1
    pos_grad: Tensor
    neg_grad: Tensor

    def __init__(
        self,
        gamma: float = 12.0,
        mu: float = 0.8,
        alpha: float = 4.0,
        prior: float = 0.001,
        loss_weight: float = 1.0,
        reduction: str = "mean",
        use_sigmoid: bool = False,
    ) -> None:
        super().__init__(prior, loss_weight, reduction, use_sigmoid)
        self.gamma, self.mu, self.alpha = gamma, mu, alpha

    def size_buffers(self, classes: int) -> None:
        self.register_buffer("pos_grad", torch.zeros(classes))
        self.register_buffer("neg_grad", torch.zeros(classes))

    def forget_statistics(self) -> None:
        self.pos_grad.zero_()
        self.neg_grad.zero_()

    def observe(self, logits: Tensor, labels: Tensor) -> None:
        weights = eqlv2_weights(self.pos_grad, self.neg_grad, self.gamma, self.mu, self.alpha)
        self._up, self._down = (torch.cat([own, own.new_ones(1)]) for own in weights)
        if self.training:
            targets, p = hard_targets(labels, self.num_classes), logits[:, :-1].sigmoid()
            pushes = torch.stack([((1 - p) * targets).sum(0), (p * (1 - targets)).sum(0)]) * torch.stack(weights)
            # A step that overflows in half precision is skipped, and must not poison the sums.
            all_reduce(pushes.nan_to_num_(0))
            self.pos_grad += pushes[0]
            self.neg_grad += pushes[1]

    def term_weights(self, targets: Tensor) -> Tensor:
        return self._down.lerp(self._up, targets)

    def mixed(self, logits: Tensor, pairs: Pairs) -> Tensor:
        """A soft target has a positive and a negative part, and each keeps its own weight."""
        return RoITerms.mixed(self, logits, pairs)

    def get_activation(self, cls_score: Tensor) -> Tensor:
        p = cls_score.float().sigmoid()
        return torch.cat([p[:, :-1] * (1 - p[:, -1:]), p[:, -1:]], 1)
