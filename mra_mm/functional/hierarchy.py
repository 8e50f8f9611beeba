"""The two losses of our reconstruction of AHRL (Li, CVPR 2022). Features and class weights are rows of unit length."""

import torch
import torch.nn.functional as F
from torch import Tensor


def cluster_centres(weights: Tensor, clusters: Tensor, size: int) -> Tensor:
    """Return the (size, D) mean directions of (C, D) class weights, whose clusters are (C,)."""
    return F.normalize(weights.new_zeros(size, weights.size(1)).index_add(0, clusters, weights))


def coarse_loss(features: Tensor, centres: Tensor, own_clusters: Tensor, scale: float) -> Tensor:
    """Return the (P,) cross-entropies of picking each sample's cluster by its cosine to the centres."""
    return F.cross_entropy(scale * features @ centres.T, own_clusters, reduction="none")


def pair_margins(weights: Tensor, labels: Tensor, largest: float) -> Tensor:
    """Return the (P, C) margins of each sample's class over every other: `largest` times their weights' cosine."""
    similarity = (weights[labels] @ weights.T).detach().clamp(min=0)
    return largest * similarity.scatter(1, labels[:, None], 0)


def fine_loss(logits: Tensor, labels: Tensor, clusters: Tensor) -> Tensor:
    """Return the (P,) cross-entropies of (P, C) logits among the classes of each sample's own cluster."""
    outside = clusters != clusters[labels, None]
    return F.cross_entropy(logits.masked_fill(outside, -torch.inf), labels, reduction="none")
