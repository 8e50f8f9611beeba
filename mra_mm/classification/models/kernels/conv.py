"""A 3×3 convolution of 16 to 64 channels. cuDNN's tiles are made for wider layers, and run mostly empty on these.

The input is seen as a matrix of ``rows`` pixels by the ``9 * C`` values around each, which is never written out.
"""

# Triton reads annotations as instructions to its compiler, so the kernels have none but `constexpr`.
# ruff: noqa: ANN001, ANN202
# mypy: allow-untyped-defs, allow-incomplete-defs

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

# By the number of channels: the fastest tiles on an H100.
CONVOLVE = {
    16: dict(ROWS=256, COLUMNS=16, num_warps=4, num_stages=1),
    32: dict(ROWS=256, COLUMNS=32, num_warps=8, num_stages=4),
    64: dict(ROWS=64, COLUMNS=64, num_warps=4, num_stages=4),
}
CORRELATE = {
    16: dict(ROWS=64, COLUMNS=64, PARTS=88, num_warps=4, num_stages=4),
    32: dict(ROWS=128, COLUMNS=64, PARTS=26, num_warps=4, num_stages=4),
    64: dict(ROWS=64, COLUMNS=64, PARTS=14, num_warps=4, num_stages=4),
}


@triton.jit
def _patches(x, pixel, column, rows, H: tl.constexpr, W: tl.constexpr, C: tl.constexpr):
    tap = column // C
    down, right = tap // 3 - 1, tap % 3 - 1
    y, across = pixel // W % H + down, pixel % W + right
    valid = (pixel < rows) & (tap < 9) & (y >= 0) & (y < H) & (across >= 0) & (across < W)
    return tl.load(x + (pixel + down * W + right) * C + column % C, valid, 0.0)


@triton.jit
def _convolve(
    x, weight, y, rows, H: tl.constexpr, W: tl.constexpr, C: tl.constexpr,
    BACKWARD: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    pixel, channel = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, C)[None, :]
    total = tl.zeros((ROWS, C), tl.float32)
    for block in range(tl.cdiv(9 * C, COLUMNS)):
        columns = block * COLUMNS + tl.arange(0, COLUMNS)
        column = columns[:, None]
        # The input's gradient takes the filter turned by half a turn, with its inputs and outputs swapped.
        at = (column % C * 9 + 8 - column // C) * C + channel if BACKWARD else channel * 9 * C + column
        filters = tl.load(weight + at, column < 9 * C, 0.0)
        total = tl.dot(_patches(x, pixel, columns[None, :], rows, H, W, C), filters, total)
    tl.store(y + pixel * C + channel, total, pixel < rows)


@triton.jit
def _correlate(
    x, grad, parts, rows, H: tl.constexpr, W: tl.constexpr, C: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, PARTS: tl.constexpr,
):  # fmt: skip
    """One of PARTS partial sums of the filter's gradient. Without atomics, the result is the same on every run."""
    columns, channel = tl.program_id(0) * COLUMNS + tl.arange(0, COLUMNS), tl.arange(0, C)[None, :]
    total = tl.zeros((COLUMNS, C), tl.float32)
    for block in range(tl.program_id(1), tl.cdiv(rows, ROWS), PARTS):
        pixel = block * ROWS + tl.arange(0, ROWS)[:, None]
        patches = _patches(x, pixel, columns[None, :], rows, H, W, C)
        total = tl.dot(tl.trans(patches), tl.load(grad + pixel * C + channel, pixel < rows, 0.0), total)
    tl.store(parts + (tl.program_id(1) * C + channel) * 9 * C + columns[:, None], total, columns[:, None] < 9 * C)


def convolve(x: Tensor, weight: Tensor, backward: bool) -> Tensor:
    images, channels, height, width = x.shape
    y, rows, tiles = torch.empty_like(x), images * height * width, CONVOLVE[channels]
    _convolve[(triton.cdiv(rows, tiles["ROWS"]),)](x, weight, y, rows, height, width, channels, backward, **tiles)
    return y


def correlate(x: Tensor, grad: Tensor) -> Tensor:
    images, channels, height, width = x.shape
    tiles = CORRELATE[channels]
    parts = x.new_empty(tiles["PARTS"], channels, 3, 3, channels, dtype=torch.float32)
    grid = (triton.cdiv(9 * channels, tiles["COLUMNS"]), tiles["PARTS"])
    _correlate[grid](x, grad, parts, images * height * width, height, width, channels, **tiles)
    return parts.sum(0).permute(0, 3, 1, 2)


class NarrowConv(torch.autograd.Function):
    """Stride 1 and padding 1, for channels-last (N, C, H, W) in half precision and (C, C, 3, 3) weights in single."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        weight = weight.to(x.dtype, memory_format=torch.channels_last)
        ctx.save_for_backward(x, weight)
        return convolve(x, weight, backward=False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        grad = grad.contiguous(memory_format=torch.channels_last)
        return convolve(grad, weight, backward=True), correlate(x, grad)
