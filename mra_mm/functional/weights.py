"""Class weights from the effective number of samples (Cui et al., CVPR 2019)."""

import math
import warnings
from collections.abc import Sequence

import torch
from torch import Tensor


def class_balanced_weights(counts: Tensor | Sequence[int], eta: float = 0.9999) -> Tensor:
    """Return (C,) weights `(1 - eta) / (1 - eta^n)`, scaled to mean 1 over the classes that have samples.

    A class without samples weighs 0. Counts far above `1 / (1 - eta)` all weigh the same, and warn of it.
    """
    if not 0 <= eta < 1:
        raise ValueError(f"eta must lie in [0, 1), not {eta}.")
    n = torch.as_tensor(counts).double()
    present = n > 0
    if (n < 0).any() or not present.any():
        raise ValueError("Class counts must not be negative, and at least one must be positive.")
    log_eta = math.log(eta) if eta else -math.inf
    weights = torch.where(present, -1 / torch.expm1(n * log_eta), 0)
    if eta and n[present].min() * (1 - eta) > 5 and n[present].std(correction=0) > 0:
        warnings.warn(
            f"Every class has far more than 1 / (1 - eta) = {1 / (1 - eta):.0f} samples, so the class-balanced weights "
            f"are all equal. Set eta nearer to 1, such as {1 - 1 / float(n.max()):.12g}.",
            stacklevel=2,
        )
    return (weights * present.sum() / weights.sum()).float()
