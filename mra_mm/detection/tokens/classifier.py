"""Naming a box's class from the backbone's own tokens inside it, which still know what a rare class looks like."""

import warnings

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from mra_mm.functional import categorical_kl, class_balanced_weights
from mra_mm.longtail.counts import ClassCounts, NeedsCounts

NEVER = -1e4  # a logit whose probability is 0
# Adam's steps have one size whatever a row's length. A long row turns slowly, and so keeps what its mean knew.
ROW_LENGTH = 8.0


class TokenClassifier(nn.Module):
    """The cosine between a box's whitened features and each class's row. `TokenMeansHook` starts it from class means.

    Attributes:
        centre, whitening: (D,) and (D, D). They take off what all classes share, and shrink what varies within one.
        known: (C,) which classes have a training sample. The others are never predicted.
    """

    starts_trained = True
    centre: Tensor
    whitening: Tensor
    known: Tensor

    def __init__(self, width: int, classes: int, scale: float) -> None:
        super().__init__()
        self.scale, self.weight = scale, nn.Parameter(ROW_LENGTH * F.normalize(torch.randn(classes, width)))
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("whitening", torch.eye(width))
        self.register_buffer("known", torch.ones(classes, dtype=torch.bool))

    def directions(self, features: Tensor) -> Tensor:
        return F.normalize((features - self.centre) @ self.whitening)

    def forward(self, features: Tensor, rows: Tensor | None = None) -> Tensor:
        """Return the (N, C) logits of (N, D) features, by our rows or by others."""
        with torch.autocast(features.device.type, enabled=False):
            cosines = self.directions(features.float()) @ F.normalize(self.weight if rows is None else rows).T
        return (self.scale * cosines).where(self.known, NEVER)


@MODELS.register_module()
class ClassMeansPeer(NeedsCounts, nn.Module):
    """RML with a peer that needs no training: it names the nearest class mean, and so favours no frequent class.

    Args:
        head: The box head, which passes itself.
        eta: A RoI's KL term is weighted by its class's effective number of instances. 0 weighs all alike.
        loss_weight: A factor on that term.
    """

    means: Tensor
    class_weights: Tensor

    def __init__(self, head: nn.Module, eta: float = 0.9, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.eta, self.loss_weight = eta, loss_weight
        self.register_buffer("means", torch.zeros_like(head.get_parameter("fc_cls.weight")))
        self.register_buffer("class_weights", torch.zeros(0), persistent=False)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        with warnings.catch_warnings(action="ignore"):  # without a rare class, equal weights are right
            self.class_weights = class_balanced_weights(counts.instances, self.eta).to(self.class_weights)

    def forward(self, classifier: TokenClassifier, features: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the sum of the weighted divergences of (P, C) logits from the peer's."""
        self.require_counts()
        divergences = categorical_kl(logits, classifier(features.detach(), self.means))
        return self.loss_weight * (divergences * self.class_weights[labels]).sum()
