"""The weights of the equalization losses: EQL (Tan et al. 2020), DropLoss (Hsieh et al. 2021), EQLv2 (Tan et al. 2021).

Targets are (N, C) hard or soft labels, in which a background row is all zero.
"""

import torch
from torch import Tensor


def tail_classes(image_counts: Tensor, num_images: int, threshold: float) -> Tensor:
    """Return a (C,) mask of the classes that appear in less than the fraction `threshold` of the images."""
    return image_counts.double() / num_images < threshold


def eql_weights(targets: Tensor, tail: Tensor) -> Tensor:
    """Return (N, C) weights that are 0 where a foreground sample would push down a tail class that it does not hold."""
    held = targets > 0
    masked = held.any(1, keepdim=True) & tail & ~held
    return torch.logical_not(masked).to(targets.dtype)


def drop_weights(targets: Tensor, tail: Tensor) -> Tensor:
    """EQL's weights, with a background sample's tail terms kept at random, as often as the foreground is tail."""
    mass = targets.sum(0)
    share = (mass * tail).sum() / mass.sum().clamp(min=1)
    dropped = (targets.sum(1, keepdim=True) == 0) & tail & (torch.rand_like(targets) >= share)
    return eql_weights(targets, tail).masked_fill(dropped, 0)


def eqlv2_weights(positive: Tensor, negative: Tensor, gamma: float, mu: float, alpha: float) -> tuple[Tensor, Tensor]:
    """Return the (C,) weights of positive and of negative terms, from the (C,) gradients that each has had so far."""
    ratio = torch.where(positive + negative > 0, positive / (negative + 1e-10), torch.inf)
    down = torch.sigmoid(gamma * (ratio - mu))
    return 1 + alpha * (1 - down), down
