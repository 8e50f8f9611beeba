"""RoIAlign as weighted sums of whole pixels, which a CPU vectorises over the channels."""

import torch
import torch.nn.functional as F
from torch import Tensor

TAPS_AT_ONCE = 1 << 22


def roi_align(features: Tensor, rois: Tensor, size: tuple[int, int], scale: float, samples: int) -> Tensor:
    """Return the (K, C, *size) channels-last result of torchvision's `roi_align(aligned=True)`.

    Args:
        features: (N, C, H, W), fastest when channels-last.
        rois: (K, 5) image index, x0, y0, x1, y1.
        samples: Sampling points along a bin's side. 0 takes about one a pixel.
    """
    _, channels, height, width = features.shape
    if not len(rois):
        return features[:0, :, :1, :1].expand(0, channels, *size)
    edges = rois[:, 1:] * scale - 0.5
    y, y_weights = _axis_taps(edges[:, 1], edges[:, 3], size[0], height, samples)
    x, x_weights = _axis_taps(edges[:, 0], edges[:, 2], size[1], width, samples)
    y = (y + rois[:, 0, None, None].long() * height) * width
    step = max(1, TAPS_AT_ONCE // (y[0].numel() * x[0].numel()))
    parts = zip(*(tensor.split(step) for tensor in (y, y_weights, x, x_weights)), strict=True)
    pixels, weights, lengths = (torch.cat(part) for part in zip(*(_bin_taps(*part) for part in parts), strict=True))
    table = features.permute(0, 2, 3, 1).reshape(-1, channels)
    pooled = F.embedding_bag(
        pixels, table, lengths.cumsum(0) - lengths, mode="sum", per_sample_weights=weights.to(table.dtype)
    )
    return pooled.view(len(rois), *size, channels).permute(0, 3, 1, 2)


def _axis_taps(start: Tensor, end: Tensor, bins: int, length: int, samples: int) -> tuple[Tensor, Tensor]:
    """Return the (K, bins, T) pixels that each bin reads along one axis, and their weights, padded with 0."""
    step = ((end - start) / bins)[:, None, None]
    count = torch.full_like(step, samples) if samples > 0 else step.ceil()
    sample = torch.arange(max(1, int(count.max())))
    points = start[:, None, None] + torch.arange(bins)[:, None] * step + (sample + 0.5) * step / count.clamp(min=1)
    share = ((sample < count) & (points >= -1) & (points <= length)) / count.clamp(min=1)
    points = torch.where(sample < count, points, points[..., :1]).clamp(0, length - 1)
    low = points.long()
    first = low.amin(2, keepdim=True)
    weights = points.new_zeros(len(start), bins, int((low - first).max()) + 2)
    weights.scatter_add_(2, low - first, share * (1 - (points - low)))
    weights.scatter_add_(2, low - first + 1, share * (points - low))
    return first + torch.arange(weights.size(2)), weights


def _bin_taps(y: Tensor, y_weights: Tensor, x: Tensor, x_weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Cross the two axes. Return the pixels and weights of all bins in a row, and how many each bin has."""
    weights = (y_weights[:, :, None, :, None] * x_weights[:, None, :, None, :]).flatten()
    used = weights.nonzero()[:, 0]
    pixels = (y[:, :, None, :, None] + x[:, None, :, None, :]).take(used)
    lengths = (y_weights != 0).sum(2)[:, :, None] * (x_weights != 0).sum(2)[:, None]
    return pixels, weights[used], lengths.flatten()
