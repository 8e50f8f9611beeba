"""Pasting RoI masks into an image, inside their boxes only."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor


class Crops(NamedTuple):
    """Masks of similar size, padded with False to one shape."""

    indices: list[int]  # which of the input masks these are
    windows: list[list[int]]  # x0, y0, x1, y1 of each in the image
    masks: Tensor  # (n, width, height) bool: column-major, like a COCO run-length code


def paste_crops(
    probabilities: Tensor, boxes: Tensor, size: tuple[int, int], threshold: float, pixels: int
) -> Iterator[Crops]:
    """Resize (N, h, w) probabilities bilinearly to their (N, 4) boxes, and threshold them.

    Bilinear resizing is separable, so it is two small matrix products. Outside its box a mask is below 0.5.

    Args:
        size: The image's height and width.
        pixels: About how many pixels to hold at once.
    """
    limits = boxes.new_tensor(size[::-1])
    low = (boxes[:, :2].floor() - 1).clamp(min=0).minimum(limits)
    windows = torch.cat([low, (boxes[:, 2:].ceil() + 1).minimum(limits).maximum(low)], 1)
    listed = windows.long().tolist()
    for indices, width, height in _similar_sizes(listed, pixels):
        chosen = torch.tensor(indices, device=boxes.device)
        box, window = boxes[chosen], windows[chosen]
        columns = _bilinear_weights(box[:, 0::2], window[:, 0::2], width, probabilities.size(2))
        rows = _bilinear_weights(box[:, 1::2], window[:, 1::2], height, probabilities.size(1))
        resized = columns @ probabilities[chosen].mT @ rows.mT
        yield Crops(indices, [listed[index] for index in indices], resized >= threshold)


def run_boundaries(crops: Crops, height: int) -> tuple[Tensor, Tensor]:
    """Return the mask (0 to n-1) and the column-major image position of each change of value, in ascending order."""
    padded = torch.nn.functional.pad(crops.masks, (1, 1))
    mask, x, y = (padded[..., 1:] != padded[..., :-1]).nonzero().unbind(1)
    origins = torch.tensor([x0 * height + y0 for x0, y0, _, _ in crops.windows], device=mask.device)
    position = origins[mask] + x * height + y
    # A run that leaves the bottom of a column and enters the top of the next one does not end there.
    joined = (position[1:] == position[:-1]) & (mask[1:] == mask[:-1])
    keep = torch.ones_like(position, dtype=torch.bool)
    keep[1:] &= ~joined
    keep[:-1] &= ~joined
    return mask[keep], position[keep]


def _bilinear_weights(edges: Tensor, windows: Tensor, length: int, source: int) -> Tensor:
    """Return (n, length, source) weights along one axis, from the (n, 2) edges of the boxes and of their windows."""
    centres = windows[:, :1] + torch.arange(length, device=edges.device) + 0.5
    # A box without extent shows the middle of its mask, as in mmdet.
    fraction = ((centres - edges[:, :1]) / (edges[:, 1:] - edges[:, :1])).nan_to_num(-1.0, 0.5, 0.5)
    position = (fraction * source - 0.5).masked_fill(centres > windows[:, 1:], -1)
    return (1 - (position[..., None] - torch.arange(source, device=edges.device)).abs()).clamp(min=0)


def _similar_sizes(windows: list[list[int]], pixels: int) -> Iterator[tuple[list[int], int, int]]:
    """Group windows by area, so that each group's padded pixels stay within `pixels`."""
    sizes = [(x1 - x0, y1 - y0) for x0, y0, x1, y1 in windows]
    group: list[int] = []
    width = height = 0
    for index in sorted(range(len(sizes)), key=lambda index: sizes[index][0] * sizes[index][1]):
        w, h = sizes[index]
        if group and (len(group) + 1) * max(width, w) * max(height, h) > pixels:
            yield group, width, height
            group, width, height = [], 0, 0
        group.append(index)
        width, height = max(width, w), max(height, h)
    if group:
        yield group, width, height
