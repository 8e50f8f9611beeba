"""The federated loss (Zhou et al., "Probabilistic Two-Stage Detection", 2021)."""

import torch
from mmdet.registry import MODELS
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.functional.federated import federated_classes
from mra_mm.longtail.counts import ClassCounts

from .sigmoid import SigmoidLoss


@MODELS.register_module()
class FederatedLoss(SigmoidLoss):
    """A sigmoid loss on the batch's classes and a few others, because an image's other classes may be unannotated.

    Args:
        num_sampled: The batch's classes are topped up to this many, each rank on its own.
        power: Classes are drawn in proportion to their image counts to this power.
    """

    chances: Tensor

    def __init__(
        self,
        num_sampled: int = 50,
        power: float = 0.5,
        prior: float = 0.001,
        loss_weight: float = 1.0,
        reduction: str = "mean",
        use_sigmoid: bool = False,
    ) -> None:
        super().__init__(prior, loss_weight, reduction, use_sigmoid)
        if num_sampled < 0 or power < 0:
            raise UserError(f"FederatedLoss needs num_sampled >= 0 and power >= 0, not {num_sampled} and {power}.")
        self.num_sampled, self.power = num_sampled, power
        self.register_buffer("chances", torch.zeros(0), persistent=False)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        self.chances = self.chances.new_tensor(counts.images) ** self.power

    def observe(self, logits: Tensor, labels: Tensor) -> None:
        present = labels.new_zeros(self.num_classes + 1, dtype=torch.bool).index_fill_(0, labels, True)[:-1]
        self._trained = federated_classes(present, self.chances, self.num_sampled).float()

    def term_weights(self, targets: Tensor) -> Tensor:
        return self._trained
