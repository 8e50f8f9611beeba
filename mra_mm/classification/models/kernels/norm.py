"""Triton kernels for training-mode BatchNorm, residual sum and ReLU in one, on channels-last tensors.

A narrow network spends most of a GPU step between tiny kernels. These take two launches forward and two backward,
where the separate layers take about ten. A tensor is seen as a matrix of ``rows`` pixels by ``C`` channels. The first
kernel of each pair leaves ``PARTS`` partial sums a channel and the second adds them up, so no atomics are needed and
the result is the same on every run.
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
TILES = {
    16: dict(ROWS=256, PARTS=128, num_warps=4),
    32: dict(ROWS=128, PARTS=128, num_warps=4),
    64: dict(ROWS=64, PARTS=64, num_warps=4),
}


@triton.jit
def _tile(block, rows, C: tl.constexpr, ROWS: tl.constexpr):
    row = block * ROWS + tl.arange(0, ROWS)[:, None]
    return row * C + tl.arange(0, C)[None, :], row < rows


@triton.jit
def _store_parts(parts, first, second, C: tl.constexpr):
    slot = parts + tl.program_id(0) * 2 * C + tl.arange(0, C)
    tl.store(slot, tl.sum(first, 0))
    tl.store(slot + C, tl.sum(second, 0))


@triton.jit
def _sum_parts(parts, C: tl.constexpr, PARTS: tl.constexpr):
    slots = parts + tl.arange(0, PARTS)[:, None] * 2 * C + tl.arange(0, C)[None, :]
    return tl.sum(tl.load(slots), 0), tl.sum(tl.load(slots + C), 0)


@triton.jit
def _moments(x, parts, rows, C: tl.constexpr, ROWS: tl.constexpr, PARTS: tl.constexpr):
    # Measuring from the first pixel keeps the variance accurate when the mean is far from 0.
    origin = tl.load(x + tl.arange(0, C)).to(tl.float32)[None, :]
    total = tl.zeros((ROWS, C), tl.float32)
    squares = tl.zeros((ROWS, C), tl.float32)
    for block in range(tl.program_id(0), tl.cdiv(rows, ROWS), PARTS):
        at, valid = _tile(block, rows, C, ROWS)
        value = tl.where(valid, tl.load(x + at, valid).to(tl.float32) - origin, 0.0)
        total += value
        squares += value * value
    _store_parts(parts, total, squares, C)


@triton.jit
def _normalise(
    x, residual, y, parts, stats, weight, bias, running_mean, running_var, batches, rows, momentum, eps,
    C: tl.constexpr, ROWS: tl.constexpr, PARTS: tl.constexpr, RESIDUAL: tl.constexpr,
):  # fmt: skip
    channel = tl.arange(0, C)
    at, valid = _tile(tl.program_id(0), rows, C, ROWS)
    value = tl.load(x + at, valid).to(tl.float32)
    total, squares = _sum_parts(parts, C, PARTS)
    offset = total / rows
    variance = tl.maximum(squares / rows - offset * offset, 0.0, propagate_nan=tl.PropagateNan.ALL)
    mean = offset + tl.load(x + channel).to(tl.float32)
    scale = tl.rsqrt(variance + eps)
    value = (value - mean[None, :]) * (scale * tl.load(weight + channel))[None, :] + tl.load(bias + channel)[None, :]
    if RESIDUAL:
        value += tl.load(residual + at, valid).to(tl.float32)
    tl.store(y + at, tl.where(value < 0, 0.0, value), valid)
    if tl.program_id(0) == 0:
        tl.store(stats + channel, mean)
        tl.store(stats + C + channel, scale)
        unbiased = variance * rows / (rows - 1)
        tl.store(running_mean + channel, (1 - momentum) * tl.load(running_mean + channel) + momentum * mean)
        tl.store(running_var + channel, (1 - momentum) * tl.load(running_var + channel) + momentum * unbiased)
        tl.atomic_add(batches, 1)


@triton.jit
def _gated(grad, x, y, stats, at, valid, C: tl.constexpr):
    """The gradient behind the ReLU and the normalised input, for one tile; the gradient is 0 past the end."""
    channel = tl.arange(0, C)[None, :]
    gated = tl.where(tl.load(y + at, valid, 0.0) > 0, tl.load(grad + at, valid, 0.0).to(tl.float32), 0.0)
    centred = tl.load(x + at, valid, 0.0).to(tl.float32) - tl.load(stats + channel)
    return gated, centred * tl.load(stats + C + channel)


@triton.jit
def _grad_moments(grad, x, y, stats, parts, rows, C: tl.constexpr, ROWS: tl.constexpr, PARTS: tl.constexpr):
    total = tl.zeros((ROWS, C), tl.float32)
    products = tl.zeros((ROWS, C), tl.float32)
    for block in range(tl.program_id(0), tl.cdiv(rows, ROWS), PARTS):
        at, valid = _tile(block, rows, C, ROWS)
        gated, normalised = _gated(grad, x, y, stats, at, valid, C)
        total += gated
        products += gated * normalised
    _store_parts(parts, total, products, C)


@triton.jit
def _grad_inputs(
    grad, x, y, stats, parts, weight, grad_x, grad_residual, grad_weight, grad_bias, rows,
    C: tl.constexpr, ROWS: tl.constexpr, PARTS: tl.constexpr, RESIDUAL: tl.constexpr,
):  # fmt: skip
    channel = tl.arange(0, C)
    at, valid = _tile(tl.program_id(0), rows, C, ROWS)
    gated, normalised = _gated(grad, x, y, stats, at, valid, C)
    total, products = _sum_parts(parts, C, PARTS)
    gain = tl.load(weight + channel) * tl.load(stats + C + channel)
    centred = gated - (total / rows)[None, :] - normalised * (products / rows)[None, :]
    tl.store(grad_x + at, gain[None, :] * centred, valid)
    if RESIDUAL:
        tl.store(grad_residual + at, gated, valid)
    if tl.program_id(0) == 0:
        tl.store(grad_weight + channel, products)
        tl.store(grad_bias + channel, total)


def _plan(x: Tensor) -> tuple[int, int, dict[str, int], Tensor]:
    """The number of pixels and of tiles, the kernels' constants, and room for the partial sums."""
    channels = x.size(1)
    rows = x.numel() // channels
    sizes = dict(TILES[channels], C=channels)
    parts = x.new_empty(sizes["PARTS"], 2, channels, dtype=torch.float32)
    return rows, triton.cdiv(rows, sizes["ROWS"]), sizes, parts


class NormAddReLU(torch.autograd.Function):
    """``relu(norm(x) + residual)``, for channels-last (N, C, H, W) of 16, 32 or 64 channels."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, residual: Tensor | None, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        rows, tiles, sizes, parts = _plan(x)
        y, stats = torch.empty_like(x), parts.new_empty(2 * x.size(1))
        ctx.residual = residual is not None
        _moments[(sizes["PARTS"],)](x, parts, rows, **sizes)
        _normalise[(tiles,)](
            x, residual if ctx.residual else x, y, parts, stats, weight, bias,
            norm.running_mean, norm.running_var, norm.num_batches_tracked, rows, norm.momentum, norm.eps,
            RESIDUAL=ctx.residual, **sizes,
        )  # fmt: skip
        ctx.save_for_backward(x, y, stats, weight)
        return y

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, y, stats, weight = ctx.saved_tensors
        grad = grad.contiguous(memory_format=torch.channels_last)
        rows, tiles, sizes, parts = _plan(x)
        grad_x, grad_weight, grad_bias = torch.empty_like(x), torch.empty_like(weight), torch.empty_like(weight)
        grad_residual = torch.empty_like(x) if ctx.residual else grad_x
        _grad_moments[(sizes["PARTS"],)](grad, x, y, stats, parts, rows, **sizes)
        _grad_inputs[(tiles,)](
            grad, x, y, stats, parts, weight, grad_x, grad_residual, grad_weight, grad_bias, rows,
            RESIDUAL=ctx.residual, **sizes,
        )  # fmt: skip
        return grad_x, grad_residual if ctx.residual else None, grad_weight, grad_bias, None
