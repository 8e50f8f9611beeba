"""torch runs bf16 on any device, but emulates it, slowly, where the hardware lacks it."""

from functools import cache

import torch


@cache
def has_bf16(device: str) -> bool:
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device == "cpu" and torch.ops.mkldnn._is_mkldnn_bf16_supported()
