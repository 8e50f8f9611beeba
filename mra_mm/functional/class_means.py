"""Each class's mean feature, and the spread around those means, from which a head can start."""

import torch
import torch.nn.functional as F
from torch import Tensor


def class_means(features: Tensor, labels: Tensor, classes: int, weights: Tensor | None = None) -> Tensor:
    """Return the means (C, D) of features (N, D) by their labels (N,), with weights (N,). An empty class's is 0."""
    weights = features.new_ones(len(features)) if weights is None else weights
    # `index_put_` adds in one order on a GPU too, so every rank gets the same bits.
    sums = features.new_zeros(classes, features.size(1)).index_put_((labels,), features * weights[:, None], True)
    return sums / features.new_zeros(classes).index_put_((labels,), weights, True).clamp_min(1e-30)[:, None]


def whitening(scatter: Tensor, strength: float) -> Tensor:
    """Return the symmetric matrix (D, D) that evens out the spread of features around their classes' means.

    `scatter` (D, D) is the sum of those differences' outer products. It is scaled to a mean variance of 1 and blended
    with the identity, which has the share `1 - strength`, so that few images do no harm. This is its inverse root.
    """
    variances, axes = torch.linalg.eigh(scatter.double())
    relative = variances / variances.mean() if variances.mean() > 1e-9 else torch.ones_like(variances)
    return ((axes * (strength * relative + 1 - strength).rsqrt()) @ axes.T).to(scatter.dtype)


def left_out_cosines(features: Tensor, labels: Tensor, classes: int, strength: float = 0.5) -> Tensor:
    """Return each sample's whitened cosine (N, C) to each class's mean, with itself left out of its own class's.

    A class with no other sample has NaN.
    """
    means, sizes = class_means(features, labels, classes), labels.bincount(minlength=classes)
    residuals = features - means[labels]
    centre, even = means[sizes > 0].mean(0), whitening(residuals.T @ residuals, strength)
    own, others = F.normalize((features - centre) @ even), means[labels] - residuals / (sizes[labels, None] - 1)
    cosines = (own @ F.normalize((means - centre) @ even).T).where(sizes > 0, torch.nan)
    return cosines.scatter(1, labels[:, None], (own * F.normalize((others - centre) @ even)).sum(1, keepdim=True))
