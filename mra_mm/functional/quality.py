"""Scores that say how good a box is: quality focal loss (Li et al. 2020) and aligned assignment (Feng et al. 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor


def quality_focal_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Return each logit's cross-entropy with its target from 0 to 1, times their squared difference."""
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none") * (logits.sigmoid() - targets).square()


def aligned_assignment(fits: Tensor, overlaps: Tensor, most: int) -> tuple[Tensor, Tensor, Tensor]:
    """Give each object the `most` points that fit it best. A point that several want goes to the one it overlaps most.

    Args:
        fits: (G, A) how well each point's prediction suits each object. A point at 0 is never given to it.
        overlaps: (G, A) the IoU of each point's box with each object.

    Returns:
        The (P,) points, their (P,) objects and their (P,) target scores. An object's best point gets the object's
        best overlap, and each other one less, by the root of its fit.
    """
    best_fits, points = fits.topk(min(most, fits.size(1)))
    wanted = torch.zeros_like(fits, dtype=torch.bool).scatter_(1, points, best_fits > 0)
    overlap, objects = overlaps.where(wanted, -1).max(0)
    points = (overlap >= 0).nonzero()[:, 0]
    objects = objects[points]
    fit = fits[objects, points]
    best_fit, best_overlap = (
        each.new_zeros(len(fits)).scatter_reduce_(0, objects, each, "amax")[objects] for each in (fit, overlap[points])
    )
    return points, objects, (fit / best_fit).sqrt() * best_overlap
