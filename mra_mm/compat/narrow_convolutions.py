"""On a CPU without AVX-512, the gradient of one kind of convolution writes past its buffer, and the process aborts.

The kind is 1×1 with a stride and fewer input channels than a register holds, in the channels-last layout (torch 2.14).
"""

from torch import nn

REGISTER = 8  # floats, with AVX2


def survives_channels_last(network: nn.Module) -> bool:
    return not any(
        layer.kernel_size == (1, 1) and layer.stride != (1, 1) and layer.in_channels < REGISTER
        for layer in network.modules()
        if isinstance(layer, nn.Conv2d)
    )
