"""The adapters of LIFT (Shi et al. 2024, arXiv 2309.10019): a narrow layer beside each MLP of a frozen ViT."""

import math

import torch
from torch import Tensor, nn


def lift_width(classes: int, blocks: int) -> int:
    """The largest power of two at which all adapters together have no more weights than the classifier."""
    return 2 ** max(0, (classes // (2 * blocks)).bit_length() - 1)


class Adapter(nn.Module):
    """It starts at zero, so the network starts as it was pretrained."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.norm, self.down, self.up = nn.LayerNorm(channels), nn.Linear(channels, width), nn.Linear(width, channels)
        self.scale = nn.Parameter(torch.ones(1))
        nn.init.kaiming_normal_(self.down.weight, a=math.sqrt(5))
        for zero in (self.down.bias, self.up.weight, self.up.bias):
            nn.init.zeros_(zero)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.scale * self.up(self.down(self.norm(tokens)).relu())


class AdaptedBlock(nn.ModuleDict):
    """The layers of timm's `Block`, under their own names, and an adapter.

    Where a block scales its MLP's output down, as DINOv2's do, it scales the adapter's too, which would swamp it.
    """

    def __init__(self, block: nn.Module, channels: int, width: int) -> None:
        super().__init__({**dict(block.named_children()), "adapter": Adapter(channels, width)})

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self["drop_path1"](self["ls1"](self["attn"](self["norm1"](tokens))))
        return tokens + self["drop_path2"](self["ls2"](self["mlp"](self["norm2"](tokens)) + self["adapter"](tokens)))
