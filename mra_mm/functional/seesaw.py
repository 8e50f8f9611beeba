"""The Seesaw loss's factors (Wang et al., CVPR 2021)."""

import math

from torch import Tensor


def seesaw_offsets(logits: Tensor, labels: Tensor, counts: Tensor, p: float, q: float, eps: float) -> Tensor:
    """Return the (N, C) logarithms of the factors on each sample's negative classes, to be added to its logits.

    A class rarer than the sample's own is pushed down less (power `p`), and one that beats it more (power `q`).
    """
    log_counts, log_p = counts.clamp(min=1).log(), logits.detach().log_softmax(1)
    mitigation = (log_counts - log_counts[labels, None]).clamp(max=0)
    compensation = (log_p - log_p.gather(1, labels[:, None]).clamp(min=math.log(eps))).clamp(min=0)
    return p * mitigation + q * compensation
