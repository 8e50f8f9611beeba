"""Softmax losses for long-tailed data, written so that hard and soft targets share one path.

Each ``*_costs`` function gives, for every class c, the loss that a sample would have if c were its label. The loss of
a soft target is the expectation of those costs, so a mixed sample is charged each class's own margin or focal factor.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def as_distribution(target: Tensor, num_classes: int) -> Tensor:
    """Turn labels (N,) into one-hot rows (N, C); soft targets (N, C) pass through.

    ``F.one_hot`` is avoided because it reads the labels' range on the host.
    """
    if target.ndim == 2:
        return target.float()
    return torch.zeros(len(target), num_classes, device=target.device).scatter_(1, target[:, None], 1.0)


def log_complement(log_p: Tensor) -> Tensor:
    """``log(1 - p)`` from log-probabilities (N, C), accurate also where p rounds to 1."""
    top = log_p.argmax(1, keepdim=True)
    others = log_p.scatter(1, top, -1e4)  # finite, so that a single class gives no NaN
    return torch.log1p(-others.exp()).scatter(1, top, others.logsumexp(1, keepdim=True))


def cross_entropy_costs(logits: Tensor) -> Tensor:
    """(N, C) logits to (N, C) costs ``-log p``."""
    return -logits.log_softmax(1)


def focal_costs(logits: Tensor, gamma: float) -> Tensor:
    """(N, C) logits to (N, C) costs ``-(1 - p)^gamma log p`` (Lin et al. 2017, in its softmax form)."""
    log_p = logits.log_softmax(1)
    return -(gamma * log_complement(log_p)).exp() * log_p


def margin_costs(logits: Tensor, margins: Tensor) -> Tensor:
    """(N, C) costs: column c is the cross-entropy of class c with ``margins[c]`` taken off its logit alone."""
    log_p = logits.log_softmax(1)
    return F.softplus(log_complement(log_p) - log_p + margins)


def expected_cost(costs: Tensor, target: Tensor, class_weights: Tensor | None = None) -> Tensor:
    """The loss of each sample (N,) from costs (N, C) and labels (N,) or soft targets (N, C).

    Class weights (C,) are scaled so that the mean of the result is the weighted mean: the batch's weight sum is the
    divisor, as in ``F.cross_entropy``.
    """
    if target.ndim == 1 and class_weights is None:  # with thousands of classes, one-hot rows cost as much as the rest
        return costs.gather(1, target[:, None])[:, 0]
    mass = as_distribution(target, costs.size(1))
    if class_weights is not None:
        mass = mass * class_weights
        mass = mass / mass.sum(1).mean().clamp_min(torch.finfo(mass.dtype).tiny)
    return (mass * costs).sum(1)


def ldam_margins(counts: Tensor, largest: float = 0.5) -> Tensor:
    """Margins (C,) proportional to ``n^-1/4`` (Cao et al. 2019). A class without samples has none."""
    margins = torch.where(counts > 0, counts.float().clamp_min(1) ** -0.25, 0.0)
    return margins * (largest / margins.max())


def log_prior(counts: Tensor) -> Tensor:
    """The log frequency (C,) of each class.

    A class without samples takes the largest class's value. It then gets no head start when the prior is removed
    from the logits, so a model does not predict a class that it has never seen.
    """
    counts = counts.double()
    return (torch.where(counts > 0, counts, counts.max()) / counts.sum()).log().float()


def remix_lambda(lam: Tensor, count_a: Tensor, count_b: Tensor, kappa: float = 3.0, tau: float = 0.5) -> Tensor:
    """Remix's label weight on class a (Chou et al. 2020); all tensors (N,).

    The rarer class takes the whole label when the other is ``kappa`` times as large and has less than ``tau`` of
    the input.
    """
    lam_y = torch.where((count_a >= kappa * count_b) & (lam < tau), 0.0, lam)
    return torch.where((count_b >= kappa * count_a) & (1 - lam < tau), 1.0, lam_y)
