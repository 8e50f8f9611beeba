"""The equalization loss's weights (Tan et al., CVPR 2020)."""

import torch
from torch import Tensor


def tail_classes(image_counts: Tensor, num_images: int, threshold: float) -> Tensor:
    """Return a (C,) mask of the classes that appear in less than the fraction `threshold` of the images."""
    return image_counts.double() / num_images < threshold


def eql_weights(targets: Tensor, tail: Tensor) -> Tensor:
    """Return (N, C) weights that are 0 where a foreground sample would push down a tail class that it does not hold.

    Args:
        targets: (N, C) hard or soft labels. A background row is all zero.
        tail: (C,) mask from `tail_classes`.
    """
    held = targets > 0
    masked = held.any(1, keepdim=True) & tail & ~held
    return torch.logical_not(masked).to(targets.dtype)
