"""MR-mixup between pairs of foreground RoIs."""

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from mra_mm.detection.methods.losses.base import Pairs, RoITerms
from mra_mm.errors import UserError
from mra_mm.functional import rectify_lambda
from mra_mm.longtail.counts import ClassCounts, NeedsCounts


@MODELS.register_module("MRMixup")
class RoIMixup(NeedsCounts, nn.Module):
    """Mix each foreground RoI with another of the batch, and move the label toward the class with fewer instances.

    Args:
        alpha: Each pair's input weight is drawn from Beta(alpha, alpha).
        tau: The strength of the label shift. 0 gives plain mixup.
        loss_weight: A factor on the mixed RoIs' loss.
    """

    instances: Tensor

    def __init__(self, alpha: float = 1.0, tau: float = 1.0, loss_weight: float = 1.0) -> None:
        super().__init__()
        if alpha <= 0 or tau < 0:
            raise UserError(f"MRMixup needs alpha > 0 and tau >= 0, not alpha={alpha} and tau={tau}.")
        self.alpha, self.tau, self.loss_weight = alpha, tau, loss_weight
        self.register_buffer("instances", torch.zeros(0), persistent=False)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        self.instances = self.instances.new_tensor(counts.instances).clamp(min=1)

    def forward(self, features: Tensor, labels: Tensor) -> tuple[Tensor, Pairs]:
        """Mix (P, D) features with (P,) labels."""
        self.require_counts()
        concentration = torch.full((len(labels),), self.alpha, dtype=torch.float32, device=labels.device)
        lam = torch.distributions.Beta(concentration, concentration, validate_args=False).sample()
        partner = torch.randperm(len(labels), device=labels.device)
        mixed = features.index_select(0, partner).lerp(features, lam[:, None].to(features.dtype))
        share = rectify_lambda(lam, self.instances[labels], self.instances[labels[partner]], self.tau)
        return mixed, Pairs(labels, labels[partner], share)

    def loss(self, base: RoITerms, logits: Tensor, pairs: Pairs, total: int) -> Tensor:
        """Return the head's own loss `base` on the mixed RoIs, divided by the number of all sampled RoIs."""
        return base.mixed(logits, pairs).sum() * (self.loss_weight * base.loss_weight / total)
