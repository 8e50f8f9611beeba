"""MR-mixup: margin-aware rectification of the mixed label (MRA, Eqs. 5, 9 and 19)."""

import torch
from torch import Tensor


def rectify_lambda(lam: Tensor | float, count_a: Tensor | float, count_b: Tensor | float, tau: float = 1.0) -> Tensor:
    """Return the label weight on class a for the input `lam * x_a + (1 - lam) * x_b`.

    The label moves toward the rarer class, so that the decision boundary lies at the ratio of the margins n^(-1/4).
    Equal counts, or `tau=0`, return `lam`. All arguments broadcast; counts must be positive.
    """
    lam = torch.as_tensor(lam)
    root_a, root_b = (torch.as_tensor(count, device=lam.device) ** 0.25 for count in (count_a, count_b))
    share = root_b / (root_a + root_b)
    rectified = torch.where(lam < 0.5, lam * (2 * share) ** tau, 1 - (1 - lam) * (2 * (1 - share)) ** tau)
    return rectified.clamp(0, 1)  # tau > 1 overshoots near lam = 0.5
