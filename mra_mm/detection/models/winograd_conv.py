"""A convolution layer for the wide 3×3 layers that take most of a CPU's time at inference."""

import torch
from mmengine.registry import MODELS
from torch import Tensor, nn

from mra_mm.ops.winograd import winograd_conv2d

# With fewer channels or pixels, the transforms cost more than they save.
FEWEST_CHANNELS = 128
FEWEST_PIXELS = 1024


@MODELS.register_module()
class WinogradConv2d(nn.Conv2d):
    """`nn.Conv2d`, about twice as fast on a CPU where no gradient is needed. Results differ by about 1e-5."""

    stock_type = "Conv2d"

    def forward(self, x: Tensor) -> Tensor:
        plain = (self.kernel_size, self.stride, self.padding, self.dilation) == ((3, 3), (1, 1), (1, 1), (1, 1))
        wide = self.groups == 1 and min(self.in_channels, self.out_channels) >= FEWEST_CHANNELS
        exact = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        # The result is channels-last, so the input must be: its reader then expects that layout.
        large = x.numel() >= FEWEST_PIXELS * self.in_channels and x.is_contiguous(memory_format=torch.channels_last)
        if plain and wide and exact and large and self.padding_mode == "zeros" and not torch.is_grad_enabled():
            return winograd_conv2d(x, self.weight, self.bias)
        return super().forward(x)
