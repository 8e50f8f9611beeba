"""A batch's targets, from either data path."""

import torch
from mmpretrain.structures import DataSample
from torch import Tensor

# The stock path has one object a sample. `InMemory` hands over one tensor for the batch.
Samples = list[DataSample] | Tensor


def batch_targets(samples: Samples) -> Tensor:
    """Return labels (N,), or soft targets (N, C) after a batch augment."""
    if isinstance(samples, Tensor):
        return samples
    if "gt_score" in samples[0]:
        return torch.stack([sample.gt_score for sample in samples])
    return torch.cat([sample.gt_label for sample in samples])


def as_samples(target: Tensor) -> list[DataSample]:
    """Return labels (N,) or soft targets (N, C) in the form that a stock head's `loss` takes."""
    if target.ndim == 1:
        return [DataSample(gt_label=label) for label in target[:, None]]
    return [DataSample(gt_score=row, gt_label=row.argmax(0, keepdim=True)) for row in target]
