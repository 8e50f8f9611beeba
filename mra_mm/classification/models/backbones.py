"""The two networks of the long-tail protocol that mmpretrain lacks (He et al. 2016)."""

from typing import Any, ClassVar

import torch.nn.functional as F
from mmpretrain.models.backbones.base_backbone import BaseBackbone
from mmpretrain.models.backbones.resnet import BasicBlock, ResNet
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from mra_mm.errors import UserError

from .fused_layers import convolve, norm_add_relu


class CifarBlock(BasicBlock):
    """A basic block whose shortcut has no parameters: every second pixel, and channels padded with zeros."""

    def __init__(self, in_channels: int, out_channels: int, stride: int, fused: bool) -> None:
        super().__init__(in_channels, out_channels, stride=stride)
        self.fused = fused

    def forward(self, x: Tensor) -> Tensor:
        shortcut = x
        if self.stride > 1:
            padding = (self.out_channels - self.in_channels) // 2
            # Pooling over one pixel is slicing whose gradient keeps the memory layout.
            shortcut = F.pad(F.avg_pool2d(x, 1, self.stride), (0, 0, 0, 0, padding, padding))
        x = norm_add_relu(convolve(x, self.conv1, self.fused), self.norm1, fused=self.fused)
        return norm_add_relu(convolve(x, self.conv2, self.fused), self.norm2, shortcut, self.fused)


@MODELS.register_module()
class CifarResNet(BaseBackbone):
    """The original CIFAR ResNet: three stages of 16, 32 and 64 channels. `depth` is 8, 14, 20, 26, 32, ….

    Args:
        in_channels: Of the images.
        fused: On a GPU, train on our kernels for narrow layers. Checkpoints are the same.
    """

    def __init__(self, depth: int = 32, in_channels: int = 3, fused: bool = True, init_cfg: Any = None) -> None:
        super().__init__(init_cfg or dict(type="Kaiming", layer="Conv2d", mode="fan_in"))
        if depth < 8 or depth % 6 != 2:
            raise UserError(f"A CIFAR ResNet has 6n + 2 layers, such as 8, 20 or 32, not {depth}.")
        self.fused = fused
        self.conv1 = nn.Conv2d(in_channels, 16, 3, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(16)
        widths = [width for width in (16, 32, 64) for _ in range(depth // 6)]
        self.blocks = nn.Sequential(
            *(CifarBlock(old, new, new // old, fused) for old, new in zip([16, *widths], widths, strict=False))
        )

    def forward(self, x: Tensor) -> tuple[Tensor]:
        return (self.blocks(norm_add_relu(self.conv1(x), self.bn1, fused=self.fused)),)


@MODELS.register_module()
class ResNet10(ResNet):
    """The ImageNet ResNet with one basic block a stage."""

    arch_settings: ClassVar[dict[int, Any]] = {10: (BasicBlock, (1, 1, 1, 1))}

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(depth=10, **kwargs)
