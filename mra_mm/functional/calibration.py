"""Expected calibration error (Guo et al. 2017)."""

import torch
from torch import Tensor


def reliability_bins(confidence: Tensor, correct: Tensor, bins: int = 15) -> Tensor:
    """Sum samples (N,) into equal bins that are closed on the right: (bins, 3) of count, confidence and hits."""
    edges = (torch.arange(1, bins, dtype=torch.float64) / bins).to(confidence.dtype)
    columns = torch.stack([torch.ones_like(confidence), confidence, correct.to(confidence.dtype)], 1).double()
    return columns.new_zeros(bins, 3).index_add_(0, torch.bucketize(confidence, edges), columns)


def calibration_error(binned: Tensor) -> float:
    """The gap between confidence and accuracy, averaged over the bins by their counts."""
    count, confidence, hits = binned.unbind(1)
    return float((confidence - hits).abs().sum() / count.sum())
