"""The two-stage detector: Mask R-CNN, or Faster R-CNN when its RoI head has no mask branch."""

import torch
from mmdet.models.detectors import TwoStageDetector
from mmdet.models.necks import FPN
from mmdet.registry import MODELS
from torch import Tensor

from .folded_resnet import can_fold, folded_forward
from .roi_head import LongTailRoIHead


@MODELS.register_module()
class LongTailRCNN(TwoStageDetector):
    """Takes `MaskRCNN`'s arguments and weights, and runs a ResNet channels-last with its frozen norms folded."""

    stock_type = "MaskRCNN"

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        if not can_fold(self.backbone):
            return super().extract_feat(batch_inputs)
        # On a CPU, the weight gradients of large channels-last maps take three times as long.
        if (batch_inputs.is_cuda or not torch.is_grad_enabled()) and self._takes_any_layout():
            batch_inputs = batch_inputs.contiguous(memory_format=torch.channels_last)
        features = folded_forward(self.backbone, batch_inputs)
        return self.neck(features) if self.with_neck else features

    def _takes_any_layout(self) -> bool:
        """mmcv's compiled ops read any tensor as contiguous, so only modules that we know get the other layout."""
        heads = isinstance(self.roi_head, LongTailRoIHead) and self.roi_head.takes_any_layout
        return heads and self.with_neck and type(self.neck) is FPN
