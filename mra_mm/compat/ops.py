"""mmcv-lite has no `mmcv._ext`, without which mmdet cannot be imported.

Mask R-CNN needs only RoIAlign and NMS, so torchvision's are supplied under that name. A compiled mmcv is left alone.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

from mra_mm.errors import UserError

NAME = "mmcv._ext"
AVERAGE_POOLING = 1


def supply_ops() -> None:
    if find_spec(NAME) is None:
        module = module_from_spec(ModuleSpec(NAME, loader=None))
        vars(module).update(
            nms=nms, roi_align_forward=roi_align_forward, roi_align_backward=roi_align_backward, __getattr__=missing_op
        )
        sys.modules[NAME] = module
        # mmpretrain imports this module, which without the ops leaves out a name that mmdet imports from it.
        if transformer := sys.modules.get("mmcv.cnn.bricks.transformer"):
            vars(transformer)["MultiScaleDeformableAttention"] = import_module("mmcv.ops").MultiScaleDeformableAttention


def missing_op(name: str) -> Callable[..., NoReturn]:
    """mmcv checks at import that each op exists, so the refusal waits for the call."""
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise UserError(f"The op {name} needs a compiled mmcv. Without one, only NMS and average RoIAlign work.")

    return refuse


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    boxes = boxes.float()
    if offset:
        boxes = torch.cat([boxes[:, :2], boxes[:, 2:] + offset], 1)
    return torchvision.ops.nms(boxes, scores.float(), iou_threshold)


def roi_align_forward(features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **options: Any) -> None:
    size, scale, sampling = _roi_options(**options)
    output.copy_(torch.ops.torchvision.roi_align(_widen(features), _widen(rois), scale, *size, *sampling))


def roi_align_backward(
    grad_output: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, grad_input: Tensor, **options: Any
) -> None:
    size, scale, sampling = _roi_options(**options)
    backward = torch.ops.torchvision._roi_align_backward
    grad_input.copy_(backward(_widen(grad_output), _widen(rois), scale, *size, *grad_input.shape, *sampling))


def _widen(tensor: Tensor) -> Tensor:
    """torchvision's kernels have no bfloat16, and want features and boxes of one type."""
    return tensor if tensor.element_size() >= 4 else tensor.float()


def _roi_options(
    aligned_height: int, aligned_width: int, spatial_scale: float, sampling_ratio: int, pool_mode: int, aligned: bool
) -> tuple[tuple[int, int], float, tuple[int, bool]]:
    if pool_mode != AVERAGE_POOLING:
        missing_op('RoIAlign(pool_mode="max")')()
    return (aligned_height, aligned_width), spatial_scale, (sampling_ratio, aligned)
