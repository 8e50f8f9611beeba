"""BatchNorm, a residual sum and ReLU, fused where the kernels of `norm_kernels` apply."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.logging import print_log
from torch import Tensor, nn

WIDTHS = (16, 32, 64, 128)


def norm_add_relu(x: Tensor, norm: nn.Module, residual: Tensor | None = None, fused: bool = True) -> Tensor:
    """Return `relu(norm(x) + residual)` for (N, C, H, W) tensors."""
    if fused and x.is_cuda and _fits(x, norm) and (kernel := _kernel()):
        if residual is not None:
            residual = residual.contiguous(memory_format=torch.channels_last)
        return kernel.apply(x, residual, norm.weight, norm.bias, norm)
    x = norm(x)
    return F.relu_(x if residual is None else x.add_(residual))


def _fits(x: Tensor, norm: nn.Module) -> bool:
    return (
        type(norm) is nn.BatchNorm2d
        and norm.training
        and norm.affine
        and norm.track_running_stats
        and norm.momentum is not None
        and norm.weight.dtype == torch.float32
        and x.size(1) in WIDTHS
        and x.size(1) < x.numel() < 2**30
        and x.is_contiguous(memory_format=torch.channels_last)
    )


@cache
def _kernel() -> Any:
    """Triton comes with torch's Linux GPU builds, but needs a C compiler to start, which we do not ask for."""
    try:
        from triton.runtime import driver

        from .norm_kernels import NormAddReLU

        driver.active.get_current_target()
    except Exception as error:
        print_log(f"Using the stock BatchNorm, because Triton does not start here: {error}", "current")
        return None
    return NormAddReLU
