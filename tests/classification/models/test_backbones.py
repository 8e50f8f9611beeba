import copy

import pytest
import torch
import torch.nn.functional as F

from mra_mm.classification import CifarResNet
from mra_mm.classification.models.fused_layers import convolve, norm_add_relu
from mra_mm.engine import load_config
from tests.classification_cases import assert_same_weights, build_model


@pytest.mark.parametrize(
    ("config", "classes", "expected"),
    [
        ("cifar_lt/resnet32", 10, 464_154),
        ("cifar_lt/resnet32", 100, 470_004),
        ("imagenet_lt/resnet10", 1000, 5_418_792),
    ],
)
def test_parameter_counts(config, classes, expected):
    model = build_model(
        load_config(f"mra_mm::{config}_erm.py", {"model.head.num_classes": classes}).model, [1] * classes
    )
    assert sum(parameter.numel() for parameter in model.parameters()) == expected


@pytest.mark.parametrize("side", [8, 7])
def test_the_shortcut_takes_every_second_pixel_and_pads_channels(side):
    block, x = CifarResNet(8).blocks[1], torch.rand(2, 16, side, side)
    torch.nn.init.zeros_(block.bn2.weight)
    assert torch.equal(block(x), F.pad(x[:, :, ::2, ::2], (0, 0, 0, 0, 8, 8)))


def test_convolutions_start_kaiming_normal():
    backbone = CifarResNet(8)
    backbone.init_weights()
    assert backbone.blocks[2].conv1.weight.std().item() == pytest.approx((2 / (32 * 9)) ** 0.5, rel=0.03)


@pytest.mark.gpu
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize(
    ("shape", "added"), [((118, 16, 32, 32), True), ((128, 64, 8, 8), False), ((3, 32, 5, 7), True)]
)
def test_the_fused_kernel_equals_the_stock_layers(shape, added, dtype, tolerance):
    torch.manual_seed(0)
    x, residual, grad = (
        torch.randn(shape).add(5 * (i == 0)).to(dtype, memory_format=torch.channels_last) for i in range(3)
    )
    norm = torch.nn.BatchNorm2d(shape[1])
    torch.nn.init.normal_(norm.weight), torch.nn.init.normal_(norm.bias)
    results, norms = [], [copy.deepcopy(norm).cuda(), norm.double()]
    for layer, place in zip(norms, [dict(device="cuda"), dict(dtype=torch.float64)], strict=True):
        inputs = [tensor.to(**place).requires_grad_() for tensor in (x, residual)[: 1 + added]]
        y = norm_add_relu(inputs[0], layer, *inputs[1:])
        assert ("NormAddReLU" in y.grad_fn.name()) == y.is_cuda
        # At the ReLU's corner rounding decides which side an element falls on.
        away = results[0][0].cpu() > 1e-3 if results else y.detach().cpu() > 1e-3
        gated = torch.where(away | (y.detach().cpu() == 0) & (not results), grad, 0).to(**place)
        results.append([y.detach(), *torch.autograd.grad(y, [*inputs, *layer.parameters()], gated)])
    for ours, expected in zip(*results, strict=True):
        assert (ours.cpu() - expected).norm() / expected.norm() < tolerance
    assert_same_weights(norms[0].cpu().double(), norms[1], rtol=1e-5, atol=1e-6)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(118, 16, 32, 32), (128, 32, 16, 16), (128, 64, 8, 8), (3, 32, 5, 7), (2, 16, 1, 3)])
def test_the_narrow_convolution_equals_the_stock_layer(shape):
    torch.manual_seed(0)
    x, grad = (torch.randn(shape).to(torch.bfloat16, memory_format=torch.channels_last) for _ in range(2))
    conv = torch.nn.Conv2d(shape[1], shape[1], 3, padding=1, bias=False).bfloat16().cuda()
    results = []
    for layer, dtype in [(copy.deepcopy(conv).float(), torch.bfloat16), (conv.double(), torch.float64)]:
        inputs = x.to("cuda", dtype).requires_grad_()
        y = convolve(inputs, layer)
        assert ("NarrowConv" in y.grad_fn.name()) == (dtype == torch.bfloat16)
        results.append([y, *torch.autograd.grad(y, [inputs, layer.weight], grad.to(y))])
    # The weights' gradient stays in single precision.
    for ours, expected, tolerance in zip(*results, (4e-3, 4e-3, 1e-4), strict=True):
        assert (ours - expected).norm() / expected.norm() < tolerance
