"""The classes on which the federated loss trains (Zhou et al., "Probabilistic Two-Stage Detection", 2021)."""

import torch
from torch import Tensor


def federated_classes(present: Tensor, weights: Tensor, size: int) -> Tensor:
    """Top up the (C,) mask `present` to `size` classes, drawn without replacement in proportion to (C,) weights."""
    # The first of exponential clocks to ring are such a draw, and need no count on the host.
    clocks = (torch.empty_like(weights).exponential_() / weights).masked_fill(present, -1)
    return present.index_fill(0, clocks.topk(min(size, len(clocks)), largest=False).indices, True)
