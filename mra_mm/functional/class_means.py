"""Each class's mean feature, from which a head can start."""

from torch import Tensor


def class_means(features: Tensor, labels: Tensor, classes: int, weights: Tensor | None = None) -> Tensor:
    """Return the means (C, D) of features (N, D) by their labels (N,), with weights (N,). An empty class's is 0."""
    weights = features.new_ones(len(features)) if weights is None else weights
    # `index_put_` adds in one order on a GPU too, so every rank gets the same bits.
    sums = features.new_zeros(classes, features.size(1)).index_put_((labels,), features * weights[:, None], True)
    return sums / features.new_zeros(classes).index_put_((labels,), weights, True).clamp_min(1e-30)[:, None]
