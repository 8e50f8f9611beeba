"""Reweighted mutual learning (MRA, Eqs. 16 to 18), shared by peer networks and paired classifiers."""

from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.functional import categorical_kl, class_balanced_weights
from mra_mm.functional.softmax_losses import as_distribution

from .per_class import PerClassTables

WEIGHTINGS = ("class_balanced", "focal", "none")


class MutualLoss(PerClassTables, nn.Module):
    """Args:
    weighting: A sample's weight: `class_balanced` (Eq. 17), `focal`, or `none`.
    eta: The constant of the effective number.
    peer_ce: Whether the peer also learns from the labels. `False` is Eq. 18 as printed.
    loss_weight: A factor on both KL terms.
    """

    def __init__(
        self, weighting: str = "class_balanced", eta: float = 0.9999, peer_ce: bool = True, loss_weight: float = 1.0
    ) -> None:
        super().__init__()
        self.weighting = str(weighting).lower()  # the command line turns "none" into None
        if self.weighting not in WEIGHTINGS:
            raise UserError(f"rml.weighting is one of {', '.join(WEIGHTINGS)}, not {weighting!r}.")
        self.eta, self.peer_ce, self.loss_weight = eta, peer_ce, loss_weight

    def forward(self, logits: Tensor, peer_logits: Tensor, target: Tensor, base_loss: nn.Module) -> dict[str, Tensor]:
        """Return both networks' terms for two (N, C) sets of logits, and labels (N,) or soft targets (N, C)."""
        mass = as_distribution(target, logits.size(1))
        losses = dict(loss_cls=base_loss(logits, target))
        if self.peer_ce:
            losses["loss_peer_cls"] = base_loss(peer_logits, target)
        losses["loss_rml"] = self._taught(logits, peer_logits, mass)
        losses["loss_peer_rml"] = self._taught(peer_logits, logits, mass)
        return losses

    def _taught(self, logits: Tensor, teacher_logits: Tensor, mass: Tensor) -> Tensor:
        divergence = categorical_kl(logits, teacher_logits)
        if self.weighting == "class_balanced":
            divergence = divergence * (mass * self.per_class(logits, class_balanced_weights, self.eta)).sum(1)
        elif self.weighting == "focal":
            divergence = divergence * (1 - (mass * logits.detach().float().softmax(1)).sum(1)).square()
        return self.loss_weight * divergence.mean()
