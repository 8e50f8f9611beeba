"""torch runs bf16 on any device, but emulates it, slowly, where the hardware lacks it."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch

from mra_mm.errors import UserError

PRECISIONS = ("fp32", "bf16")


@cache
def has_bf16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def check_precisions(gpu_precision: str, cpu_precision: str) -> None:
    if wrong := {gpu_precision, cpu_precision} - set(PRECISIONS):
        raise UserError(f"gpu_precision and cpu_precision are one of {', '.join(PRECISIONS)}, not {wrong.pop()!r}.")


def mixed_precision(device: str, gpu_precision: str, cpu_precision: str) -> AbstractContextManager[Any]:
    """Compute in bf16 where that is asked of this kind of device, and it has it."""
    mixed = (gpu_precision if device == "cuda" else cpu_precision) == "bf16" and has_bf16(device)
    return torch.autocast(device, torch.bfloat16) if mixed else nullcontext()
