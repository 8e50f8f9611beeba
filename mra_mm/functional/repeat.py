"""Repeat-factor sampling (Gupta et al., CVPR 2019)."""

import torch
from torch import Tensor


def repeat_factors(frequencies: Tensor, image_index: Tensor, labels: Tensor, size: int, threshold: float) -> Tensor:
    """Return the (size,) expected draws of each image an epoch: its classes' largest `max(1, sqrt(t / f))`.

    Args:
        frequencies: (C,) fraction of the images that hold each class.
        image_index: (K,) image of each instance.
        labels: (K,) class of each instance.
    """
    per_instance = (threshold / frequencies.double()[labels]).sqrt()
    return torch.ones(size, dtype=torch.float64).scatter_reduce(0, image_index, per_instance, "amax")


def class_frequencies(images: Tensor, num_images: int, instances: Tensor | None = None) -> Tensor:
    """Return the (C,) fractions of the images that hold each class.

    With instance counts, return the geometric mean of that and the class's share of the instances (Yaman et al. 2023).
    """
    frequencies = images.double() / num_images
    return frequencies if instances is None else (frequencies * instances / instances.sum()).sqrt()
