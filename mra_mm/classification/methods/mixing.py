"""Mixup and its long-tailed forms, as mmpretrain batch augments. They draw on the batch's device."""

import torch
from mmpretrain.models.utils.batch_augments import Mixup
from mmpretrain.registry import BATCH_AUGMENTS
from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.functional import rectify_lambda
from mra_mm.functional.softmax_losses import remix_lambda
from mra_mm.ops.batch_augment import box_mask

from .per_class import PerClassTables


@BATCH_AUGMENTS.register_module()
class PairMixup(Mixup, nn.Module):
    """Plain mixup (Zhang et al. 2018) with one λ ~ Beta(alpha, alpha) a pair; the stock one has one a batch.

    Args:
        alpha: 1 draws λ uniformly, and less draws it nearer to 0 and 1.
        cut_prob: The share of pairs that are joined as in CutMix (Yun et al. 2019) instead of being blended.
    """

    alpha: float

    def __init__(self, alpha: float = 1.0, cut_prob: float = 0.0) -> None:
        nn.Module.__init__(self)
        if not alpha > 0 or not 0 <= cut_prob <= 1:
            raise UserError(f"Mixing needs alpha > 0 and cut_prob between 0 and 1, not {alpha} and {cut_prob}.")
        super().__init__(float(alpha))
        self.cut_prob = cut_prob

    def draw(self, size: int, device: torch.device) -> tuple[Tensor, Tensor]:
        """Return each sample's partner (N,) and its own share of the input (N,)."""
        concentration = torch.full((size, 2), self.alpha, device=device)
        lam = torch.distributions.Dirichlet(concentration, validate_args=False).sample()[:, 0]
        return torch.rand(size, device=device).argsort(), lam

    def label_share(self, lam: Tensor, scores: Tensor, partner: Tensor) -> Tensor:
        """Return each sample's own share of the label (N,)."""
        return lam

    def mix(self, batch_inputs: Tensor, batch_scores: Tensor) -> tuple[Tensor, Tensor]:
        """Mix inputs (N, ...) and their one-hot or soft targets (N, C)."""
        partner, lam = self.draw(len(batch_inputs), batch_inputs.device)
        share = lam.view(-1, *[1] * (batch_inputs.ndim - 1))
        if self.cut_prob:
            cut = torch.rand_like(share) < self.cut_prob
            share = torch.where(cut, ~_random_boxes(1 - lam, *batch_inputs.shape[2:]), share)
            lam = share.mean((1, 2, 3))
        inputs = torch.lerp(batch_inputs.index_select(0, partner), batch_inputs, share.to(batch_inputs.dtype))
        label_share = self.label_share(lam, batch_scores, partner)[:, None]
        return inputs, torch.lerp(batch_scores.index_select(0, partner), batch_scores, label_share)


class _CountedMixup(PerClassTables, PairMixup):
    def class_sizes(self, scores: Tensor) -> Tensor:
        """The size (N,) of each sample's class."""
        return self.per_class(scores, _at_least_one).index_select(0, scores.argmax(1))


@BATCH_AUGMENTS.register_module()
class MRMixup(_CountedMixup):
    """MR-mixup: the input is mixup's, and the label moves toward the rarer class. `tau=0` is plain mixup."""

    def __init__(self, alpha: float = 1.0, tau: float = 1.0, cut_prob: float = 0.0) -> None:
        super().__init__(alpha, cut_prob)
        if not tau >= 0:
            raise UserError(f"MRMixup needs tau >= 0, not {tau}.")
        self.tau = tau

    def label_share(self, lam: Tensor, scores: Tensor, partner: Tensor) -> Tensor:
        sizes = self.class_sizes(scores)
        return rectify_lambda(lam, sizes, sizes.index_select(0, partner), self.tau)


@BATCH_AUGMENTS.register_module()
class Remix(_CountedMixup):
    """Remix (Chou et al. 2020): the rarer class takes the whole label when the other is `kappa` times as large and
    has less than `tau` of the input.
    """

    def __init__(self, alpha: float = 1.0, kappa: float = 3.0, tau: float = 0.5, cut_prob: float = 0.0) -> None:
        super().__init__(alpha, cut_prob)
        self.kappa, self.tau = kappa, tau

    def label_share(self, lam: Tensor, scores: Tensor, partner: Tensor) -> Tensor:
        sizes = self.class_sizes(scores)
        return remix_lambda(lam, sizes, sizes.index_select(0, partner), self.kappa, self.tau)


def _at_least_one(counts: Tensor) -> Tensor:
    return counts.clamp_min(1).float()


def _random_boxes(area: Tensor, height: int, width: int) -> Tensor:
    """Masks (N, 1, H, W) of boxes with that share (N,) of the image, at random centres, and cut off at its edges."""
    y, x = torch.rand(2, len(area), device=area.device)
    half = area.sqrt() / 2
    edges = ((y - half) * height, (x - half) * width, (y + half) * height, (x + half) * width)
    top, left, bottom, right = (edge.round() for edge in edges)
    return box_mask(top, left, bottom, right, height, width)
