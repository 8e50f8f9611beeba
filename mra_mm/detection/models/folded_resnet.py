"""Running a stock ResNet with its frozen BatchNorm folded into the convolutions.

This saves a pass over every activation in each direction. The norms' scales and shifts still get their gradients.
"""

from collections.abc import Callable, Iterator

import torch
from mmdet.models.backbones.resnet import BasicBlock, Bottleneck, ResNet
from torch import Tensor, nn

Pair = tuple[nn.Conv2d, nn.BatchNorm2d]


def can_fold(backbone: nn.Module) -> bool:
    if type(backbone) is not ResNet or backbone.deep_stem or backbone.avg_down or backbone.with_cp or backbone.plugins:
        return False
    return all(
        type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d and norm.affine and not norm.training
        for conv, norm in _pairs(backbone)
    )


def folded_forward(backbone: ResNet, x: Tensor) -> tuple[Tensor, ...]:
    folded = _fold(list(_pairs(backbone)))

    def convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
        return conv._conv_forward(x, *folded[conv])

    x = backbone.maxpool(convolve(backbone.conv1, x)).relu_()  # the two commute, and pooling leaves a quarter
    outputs = []
    for stage, name in enumerate(backbone.res_layers):
        for block in getattr(backbone, name):
            x = _block_forward(block, x, convolve)
        if stage in backbone.out_indices:
            outputs.append(x)
    return tuple(outputs)


def _block_forward(
    block: BasicBlock | Bottleneck, x: Tensor, convolve: Callable[[nn.Conv2d, Tensor], Tensor]
) -> Tensor:
    *inner, (last, _) = _branch(block)
    out = x
    for conv, _ in inner:
        out = convolve(conv, out).relu_()
    return convolve(last, out).add_(x if block.downsample is None else convolve(block.downsample[0], x)).relu_()


def _fold(pairs: list[Pair]) -> dict[nn.Conv2d, tuple[Tensor, Tensor]]:
    """Return each convolution's weight and bias. The norms are folded together, since launches bound a GPU."""
    folded = {}
    # Frozen stages are kept apart, or their weights would come to need gradients.
    for trained in (False, True):
        if not (group := [(conv, norm) for conv, norm in pairs if norm.weight.requires_grad == trained]):
            continue
        gamma, beta, mean, variance = (
            torch.cat([getattr(norm, name) for _, norm in group])
            for name in ("weight", "bias", "running_mean", "running_var")
        )
        scale = gamma * (variance + group[0][1].eps).rsqrt()
        sizes = [conv.out_channels for conv, _ in group]
        scales, shifts = scale.view(-1, 1, 1, 1).split(sizes), (beta - mean * scale).split(sizes)
        for (conv, _), own_scale, shift in zip(group, scales, shifts, strict=True):
            folded[conv] = (conv.weight * own_scale, shift)
    return folded


def _branch(block: BasicBlock | Bottleneck) -> list[Pair]:
    pairs = [(block.conv1, block.norm1), (block.conv2, block.norm2)]
    return [*pairs, (block.conv3, block.norm3)] if isinstance(block, Bottleneck) else pairs


def _pairs(backbone: ResNet) -> Iterator[Pair]:
    yield backbone.conv1, backbone.norm1
    for name in backbone.res_layers:
        for block in getattr(backbone, name):
            yield from _branch(block)
            if block.downsample is not None:
                yield block.downsample[0], block.downsample[1]
