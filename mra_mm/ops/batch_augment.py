"""Augmentation of a whole batch of uint8 images (N, C, H, W), each with its own parameters.

Nothing here reads a value on the host or makes a shape that depends on one, so all of it can be captured in a graph.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def _pick(images: Tensor, pixels: Tensor) -> Tensor:
    """Read the flat pixel positions (N, H', W') from every channel: (N, C, H', W')."""
    n, c = images.shape[:2]
    return images.flatten(2).gather(2, pixels.view(n, 1, -1).expand(-1, c, -1)).view(n, c, *pixels.shape[1:])


def crop_and_flip(images: Tensor, padding: int, top: Tensor, left: Tensor, flip: Tensor) -> Tensor:
    """Pad with zeros, crop to the old size at ``top`` and ``left`` (N,), and mirror where ``flip`` (N,) is set."""
    height, width = images.shape[2:]
    rows = top[:, None] + torch.arange(height, device=images.device)
    steps = torch.arange(width, device=images.device)
    columns = left[:, None] + torch.where(flip[:, None], width - 1 - steps, steps)
    pixels = (rows * (width + 2 * padding))[:, :, None] + columns[:, None, :]
    return _pick(F.pad(images, [padding] * 4), pixels)


def box_mask(top: Tensor, left: Tensor, bottom: Tensor, right: Tensor, height: int, width: int) -> Tensor:
    """A mask (N, 1, H, W) that is set inside each half-open box; the edges are (N,) and may lie outside."""
    rows, columns = torch.arange(height, device=top.device), torch.arange(width, device=top.device)
    in_rows = (rows >= top[:, None]) & (rows < bottom[:, None])
    in_columns = (columns >= left[:, None]) & (columns < right[:, None])
    return in_rows[:, None, :, None] & in_columns[:, None, None, :]


def warp(images: Tensor, matrix: Tensor, fill: int) -> Tensor:
    """Nearest-neighbour warp. ``matrix`` (N, 2, 3) maps an output pixel's (x, y, 1) to its source's (x, y)."""
    height, width = images.shape[2:]
    y = torch.arange(height, device=images.device)[:, None]
    x = torch.arange(width, device=images.device)
    m = matrix[..., None, None]
    source = (m[:, :, 0] * x + (m[:, :, 1] * y + m[:, :, 2])).round()
    # One ring of padding holds the fill, and every position outside is clamped onto it.
    columns, rows = source[:, 0].clamp(-1, width), source[:, 1].clamp(-1, height)
    pixels = (rows.long() + 1) * (width + 2) + (columns.long() + 1)
    return _pick(F.pad(images, [1] * 4, value=fill), pixels)


def equalize_table(values: Tensor) -> Tensor:
    """Look-up tables (N, C, 256) that equalise each channel of int64 pixel values (N, C, P), as Pillow does."""
    histogram = values.new_zeros((*values.shape[:2], 256)).scatter_add_(
        2, values, values.new_ones(()).expand_as(values)
    )
    step = (values.size(2) - histogram.gather(2, values.amax(2, keepdim=True))) // 255
    table = (histogram.cumsum(2) - histogram + step // 2) // step.clamp_min(1)
    return torch.where(step > 0, table.clamp_max(255), torch.arange(256, device=values.device))


def autocontrast_table(values: Tensor) -> Tensor:
    """Look-up tables (N, C, 256) that stretch each channel of int64 pixel values (N, C, P) to the full range."""
    low, high = values.amin(2, keepdim=True), values.amax(2, keepdim=True)
    levels = torch.arange(256, device=values.device)
    return torch.where(high > low, ((levels - low) * 255 // (high - low).clamp_min(1)).clamp(0, 255), levels)


def remap(images: Tensor, table: Tensor, equalize: Tensor, autocontrast: Tensor) -> Tensor:
    """Send each image through its ``table`` (N, 256), or equalise or stretch it where those flags (N,) are set."""
    values = images.flatten(2).long()
    tables = torch.where(equalize[:, None, None], equalize_table(values), table[:, None])
    tables = torch.where(autocontrast[:, None, None], autocontrast_table(values), tables)
    return tables.to(torch.uint8).gather(2, values).view(images.shape)


def enhance(images: Tensor, amounts: Tensor, luma: Tensor) -> Tensor:
    """Pillow's four enhancements. ``amounts`` (N, 4) holds each factor minus 1; ``luma`` (C,) weighs the channels.

    The columns are brightness, colour, contrast and sharpness. Each moves the image away from a plainer version of
    itself: black, grey, its mean grey level, and a smoothed copy.
    """
    pixels = images.float()
    grey = (pixels * luma[:, None, None]).sum(1, keepdim=True)
    detail = F.pad((pixels[..., 1:-1, 1:-1] - F.avg_pool2d(pixels, 3, stride=1)) * (9 / 13), [1] * 4)
    brightness, colour, contrast, sharpness = amounts[:, :, None, None, None].unbind(1)
    plain = colour * grey + contrast * grey.mean((2, 3), keepdim=True)
    pixels = (pixels * (1 + brightness + colour + contrast) - plain).addcmul(sharpness, detail)
    return pixels.round_().clamp_(0, 255).to(torch.uint8)
