"""3×3 convolution by Winograd's F(4×4, 3×3) (Lavin and Gray, CVPR 2016), with a quarter of the multiplications."""

from itertools import product

import torch
from torch import Tensor

INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
FILTER = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
TILES_AT_ONCE = 128  # their transforms fit a CPU's cache


@torch.no_grad()
def winograd_conv2d(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve (N, C, H, W) with (O, C, 3, 3) at stride 1 and padding 1. The result is channels-last."""
    images, channels, height, width = x.shape
    outputs, rows, columns = len(weight), -(-height // 4), -(-width // 4)
    to_input, to_filter, to_output = (x.new_tensor(matrix) for matrix in (INPUT, FILTER, OUTPUT))
    filters = (to_filter.kron(to_filter) @ weight.reshape(-1, 9).T).view(36, outputs, channels).mT
    result = x.new_empty(images, height, width, outputs)
    band = min(rows, -(-TILES_AT_ONCE // columns))
    batch = max(1, TILES_AT_ONCE // (band * columns))
    for first, row in product(range(0, images, batch), range(0, rows, band)):
        top, bottom = 4 * row, 4 * min(row + band, rows)
        part = x[first : first + batch, :, max(top - 1, 0) : bottom + 1].permute(0, 2, 3, 1)
        margins = (0, 0, 1, 4 * columns + 1 - width, int(top == 0), max(bottom + 1 - height, 0))
        tiles = torch.nn.functional.pad(part, margins).unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
        products = _both_axes(to_input, tiles).view(36, -1, channels) @ filters
        if bias is not None:
            products[7] += bias  # every output takes term (1, 1) with weight 1
        blocks = _both_axes(to_output, products).view(4, 4, len(part), -1, columns, outputs)
        block_rows = blocks.permute(2, 3, 0, 4, 1, 5).reshape(len(part), bottom - top, 4 * columns, outputs)
        result[first : first + batch, top:bottom] = block_rows[:, : height - top, :width]
    return result.permute(0, 3, 1, 2)


def _both_axes(matrix: Tensor, tiles: Tensor) -> Tensor:
    """Multiply by `matrix` along the two leading axes of 6."""
    return matrix @ (matrix @ tiles.reshape(6, -1)).view(len(matrix), 6, -1)
