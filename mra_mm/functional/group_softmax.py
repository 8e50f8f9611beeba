"""Balanced group softmax (Li et al., CVPR 2020): a softmax over each group of classes and its slot for "others"."""

import torch
from torch import Tensor


def group_log_softmax(logits: Tensor, others: Tensor, groups: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log-probabilities of (N, C) class logits and of (N, G) logits for others. `groups` is (C,)."""
    joined = torch.cat([logits, others], 1)
    columns = torch.cat([groups, torch.arange(others.size(1), device=groups.device)])
    totals = [joined.masked_fill(columns != group, -torch.inf).logsumexp(1) for group in range(others.size(1))]
    log_totals = torch.stack(totals, 1)
    return logits - log_totals[:, groups], others - log_totals


def sample_others(members: Tensor, ratio: float) -> Tensor:
    """Add to each column of the (N, G) mask `ratio` times as many other rows as it has members, drawn at random."""
    places = torch.rand(members.shape, device=members.device).masked_fill(members, -1).argsort(0).argsort(0)
    return places < (members.sum(0) * (1 + ratio)).floor()
