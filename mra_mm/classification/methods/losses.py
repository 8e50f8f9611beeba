"""Classification losses. All take labels (N,) or soft targets (N, C), so each combines with mixing and RML."""

from mmpretrain.models.losses import weight_reduce_loss
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from mra_mm.functional import class_balanced_weights
from mra_mm.functional import softmax_losses as formulas

from .per_class import PerClassTables


@MODELS.register_module()
class SoftmaxLoss(PerClassTables, nn.Module):
    """Cross-entropy, and the base of the other losses.

    Args:
        class_balanced: Weigh classes by their effective numbers (Cui et al. 2019). The batch's weight sum is then the
            divisor, so the loss keeps its size.
        eta: The constant of the effective number.
        reduction, loss_weight: As in mmpretrain's losses.
    """

    def __init__(
        self, class_balanced: bool = False, eta: float = 0.9999, reduction: str = "mean", loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.class_balanced, self.eta, self.reduction, self.loss_weight = class_balanced, eta, reduction, loss_weight

    def costs(self, logits: Tensor) -> Tensor:
        """The loss (N, C) that each sample would have under each label."""
        return formulas.cross_entropy_costs(logits)

    def forward(
        self,
        cls_score: Tensor,
        label: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        class_weights = self.per_class(cls_score, class_balanced_weights, self.eta) if self.class_balanced else None
        losses = formulas.expected_cost(self.costs(cls_score.float()), label, class_weights)
        return self.loss_weight * weight_reduce_loss(losses, weight, reduction_override or self.reduction, avg_factor)


@MODELS.register_module()
class SoftmaxFocalLoss(SoftmaxLoss):
    """Focal loss (Lin et al. 2017) on the softmax. mmpretrain's `FocalLoss` is the sigmoid form.

    Args:
        gamma: A sample whose label has the probability p weighs `(1 - p) ** gamma`.
    """

    def __init__(
        self,
        gamma: float = 1.0,
        class_balanced: bool = False,
        eta: float = 0.9999,
        reduction: str = "mean",
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(class_balanced, eta, reduction, loss_weight)
        self.gamma = gamma

    def costs(self, logits: Tensor) -> Tensor:
        return formulas.focal_costs(logits, self.gamma)


@MODELS.register_module()
class LDAMLoss(SoftmaxLoss):
    """Label-distribution-aware margins (Cao et al. 2019), for a `CosineHead`.

    The logits arrive multiplied by the head's `scale`, so the margins are multiplied by the same `scale` here.

    Args:
        max_margin: The margin of the smallest class. A class of n images has one in proportion to `n ** -0.25`.
    """

    def __init__(
        self,
        max_margin: float = 0.5,
        scale: float = 30.0,
        class_balanced: bool = False,
        eta: float = 0.9999,
        reduction: str = "mean",
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(class_balanced, eta, reduction, loss_weight)
        self.max_margin, self.scale = max_margin, scale

    def costs(self, logits: Tensor) -> Tensor:
        margins = self.per_class(logits, formulas.ldam_margins, self.max_margin * self.scale)
        return formulas.margin_costs(logits, margins)


@MODELS.register_module()
class LogitAdjustedLoss(SoftmaxLoss):
    """Cross-entropy with `tau` times the log prior added to the logits, in training only (Menon et al. 2021)."""

    def __init__(
        self,
        tau: float = 1.0,
        class_balanced: bool = False,
        eta: float = 0.9999,
        reduction: str = "mean",
        loss_weight: float = 1.0,
    ) -> None:
        super().__init__(class_balanced, eta, reduction, loss_weight)
        self.tau = tau

    def costs(self, logits: Tensor) -> Tensor:
        return super().costs(logits.add(self.per_class(logits, formulas.log_prior), alpha=self.tau))


@MODELS.register_module()
class BalancedSoftmaxLoss(LogitAdjustedLoss):
    """Balanced Softmax (Ren et al. 2020): logit adjustment with `tau=1`."""

    def __init__(
        self, class_balanced: bool = False, eta: float = 0.9999, reduction: str = "mean", loss_weight: float = 1.0
    ) -> None:
        super().__init__(1.0, class_balanced, eta, reduction, loss_weight)
