"""Sending a transformer's products to oneDNN, which uses all of a CPU's vector units, whoever made it.

torch's fused attention and its full-precision products call MKL. On an AMD EPYC that takes 2 to 5 times as long.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MOST_TOKENS = 2048  # plain attention holds a number for each pair
FEWEST_ROWS = 64  # fewer do not pay for reordering the weights


def use_onednn(model: nn.Module) -> None:
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = OneDnnLinear
        elif getattr(module, "fused_attn", False):
            module.register_forward_pre_hook(_choose_attention)


class OneDnnLinear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        infers = not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu") or torch.jit.is_tracing())
        suits = input.is_cpu and input.dtype == torch.float32 and input.numel() >= FEWEST_ROWS * self.in_features
        if infers and suits and torch.backends.mkldnn.is_available():
            return F.linear(input.to_mkldnn(), self.weight, self.bias).to_dense()
        return super().forward(input)


def _choose_attention(attention: Any, inputs: tuple[Tensor, ...]) -> None:
    """With AMX the fused kernel uses oneDNN itself."""
    tokens = inputs[0]
    in_bf16 = tokens.is_cpu and torch.is_autocast_enabled("cpu") and not torch.cpu._is_amx_tile_supported()
    attention.fused_attn = not (in_bf16 and tokens.ndim == 3 and tokens.size(1) <= MOST_TOKENS)
