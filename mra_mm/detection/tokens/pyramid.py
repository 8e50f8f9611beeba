"""A simple feature pyramid from maps of one stride, after ViTDet (Li et al. 2022, arXiv 2203.16527)."""

from collections.abc import Sequence

import torch
from mmdet.registry import MODELS
from torch import Tensor, nn

from mra_mm.errors import UserError


@MODELS.register_module()
class SimplePyramid(nn.Module):
    """Give three maps, at half, once and twice the tokens' stride.

    Args:
        in_channels: Of all maps of tokens together.
        out_channels: Of each level. The trunk that they share has twice as many.
        depth: The trunk's residual blocks.

    Attributes:
        mean, deviation: Of each channel of the tokens, which `TokenMeansHook` measures. A few channels of a ViT are
            far larger than the others, and would drown them.
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1) -> None:
        super().__init__()
        width = 2 * out_channels
        self.register_buffer("mean", torch.zeros(in_channels))
        self.register_buffer("deviation", torch.ones(in_channels))
        self.input = nn.Linear(in_channels, width, bias=False)
        self.trunk = nn.Sequential(_Norm(width), *(_Residual(width) for _ in range(depth)), _Norm(width))
        steps = (
            nn.Sequential(nn.Conv2d(width, 4 * out_channels, 1), nn.PixelShuffle(2)),
            nn.Conv2d(width, out_channels, 1),
            nn.Conv2d(width, out_channels, 3, stride=2, padding=1),
        )
        self.levels = nn.ModuleList(nn.Sequential(each, _Residual(out_channels), _Norm(out_channels)) for each in steps)

    def check(self, tokens: Sequence[Tensor]) -> None:
        if (channels := sum(each.size(1) for each in tokens)) != len(self.mean):
            raise UserError(f"The backbone's maps have {channels} channels together. Set neck.in_channels to that.")

    def forward(self, tokens: Sequence[Tensor]) -> tuple[Tensor, ...]:
        self.check(tokens)
        standard = (side_by_side(tokens) - self.mean).div_(self.deviation)
        trunk = self.trunk(self.input(standard).permute(0, 3, 1, 2))
        return tuple(level(trunk) for level in self.levels)


def side_by_side(tokens: Sequence[Tensor]) -> Tensor:
    """Join maps (N, D, H, W) into one (N, H, W, all D)."""
    return torch.cat([each.permute(0, 2, 3, 1) for each in tokens], -1)


class _Norm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm, self.spread = _Norm(channels), nn.Conv2d(channels, channels, 3, padding=1)
        self.mix = nn.Conv2d(channels, channels, 1)
        nn.init.zeros_(self.mix.weight)

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.mix(self.spread(self.norm(maps)).relu())
