"""Class-specific layers, evaluated for each sample's own class alone."""

import torch
from torch import Tensor


def own_class_linear(features: Tensor, weight: Tensor, bias: Tensor | None, labels: Tensor, classes: int) -> Tensor:
    """Apply to each sample only its class's K rows of a linear layer.

    Args:
        features: (N, P, D), P positions a sample.
        weight: (classes * K, D), and `bias` (classes * K,).
        labels: (N,).

    Returns:
        (N, P, K).
    """
    rows = weight.reshape(classes, -1, features.size(-1)).index_select(0, labels)
    if bias is None:
        return features @ rows.mT
    return torch.baddbmm(bias.reshape(classes, 1, -1).index_select(0, labels), features, rows.mT)
