"""The layers of a narrow ResNet, on our Triton kernels where those apply and on the stock ones elsewhere."""

from functools import cache
from importlib import import_module
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.logging import print_log
from torch import Tensor, nn

WIDTHS = (16, 32, 64)


def convolve(x: Tensor, conv: nn.Conv2d, fused: bool = True) -> Tensor:
    """Return `conv(x)`, for a 3×3 layer with padding 1 and no bias."""
    plain = conv.stride == (1, 1) and conv.in_channels == conv.out_channels and conv.weight.dtype == torch.float32
    if fused and plain and x.dtype == torch.bfloat16 and (kernels := _kernels_for(x)):
        return kernels.NarrowConv.apply(x, conv.weight)
    return conv(x)


def norm_add_relu(x: Tensor, norm: nn.Module, residual: Tensor | None = None, fused: bool = True) -> Tensor:
    """Return `relu(norm(x) + residual)` for (N, C, H, W) tensors."""
    if fused and _is_plain_training_norm(norm) and (kernels := _kernels_for(x)):
        if residual is not None:
            residual = residual.contiguous(memory_format=torch.channels_last)
        return kernels.NormAddReLU.apply(x, residual, norm.weight, norm.bias, norm)
    x = norm(x)
    return F.relu_(x if residual is None else x.add_(residual))


def _is_plain_training_norm(norm: nn.Module) -> bool:
    return (
        type(norm) is nn.BatchNorm2d
        and norm.training
        and norm.affine
        and norm.track_running_stats
        and norm.momentum is not None
        and norm.weight.dtype == torch.float32
    )


def _kernels_for(x: Tensor) -> Any:
    fits = x.is_cuda and x.size(1) in WIDTHS and x.size(1) < x.numel() < 2**30
    return _kernels() if fits and x.is_contiguous(memory_format=torch.channels_last) else None


@cache
def _kernels() -> Any:
    """Triton comes with torch's Linux GPU builds, but needs a C compiler to start, which we do not ask for."""
    try:
        import_module("triton.runtime").driver.active.get_current_target()
    except Exception as error:
        print_log(f"Using the stock layers, because Triton does not start here: {error}", "current")
        return None
    return import_module(f"{__package__}.kernels")
