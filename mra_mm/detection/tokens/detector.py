"""The detector on a ViT's tokens."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from torch import Tensor

from mra_mm.compat.precision import check_precisions, mixed_precision
from mra_mm.detection.methods.partly_frozen import PartlyFrozenRCNN
from mra_mm.longtail.counts import ClassCounts, NeedsCounts

FEWEST_COUNTED = 30  # a class with fewer instances weighs no more, or its few boxes would be learnt by heart


@MODELS.register_module()
class TokenRCNN(NeedsCounts, PartlyFrozenRCNN):
    """Mask R-CNN of `ViTTokens`, `SimplePyramid`, `QualityRPNHead` and `TokenRoIHead`. It needs `TokenMeansHook`.

    Args:
        balance: In training, an object weighs its class's number of instances to the power `-balance`. Otherwise
            "an object" comes to mean the most frequent class.
        gpu_precision, cpu_precision: "bf16" trains in that precision where the device has it.
    """

    training_only = ("train_only", "balance", "gpu_precision", "cpu_precision")
    class_weights: Tensor

    def __init__(
        self,
        train_only: Sequence[str] | None = None,
        balance: float = 0.5,
        gpu_precision: str = "fp32",
        cpu_precision: str = "fp32",
        **kwargs: Any,
    ) -> None:
        super().__init__(train_only, **kwargs)
        check_precisions(gpu_precision, cpu_precision)
        self.balance, self.gpu_precision, self.cpu_precision = balance, gpu_precision, cpu_precision
        self.register_buffer("class_weights", torch.zeros(0), persistent=False)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        instances = self.class_weights.new_tensor(counts.instances)
        weights = instances.clamp(min=FEWEST_COUNTED) ** -self.balance
        self.class_weights = weights * instances.sum() / (weights @ instances)

    def training_precision(self, inputs: Tensor) -> AbstractContextManager[Any]:
        return mixed_precision(inputs.device.type, self.gpu_precision, self.cpu_precision)

    def extract_feat(self, batch_inputs: Tensor) -> tuple[Tensor, ...]:
        """Return the pyramid's levels, and then the last tokens."""
        tokens = self.backbone(batch_inputs)
        return (*self.neck(tokens), tokens[-1])

    def loss(self, batch_inputs: Tensor, batch_data_samples: SampleList) -> dict[str, Tensor]:
        self.require_counts()
        truths = [sample.gt_instances for sample in batch_data_samples]
        for truth in truths:
            truth.weights = self.class_weights[truth.labels]
        with self.training_precision(batch_inputs):
            x = self.extract_feat(batch_inputs)
            losses, proposals = self.rpn_head.loss_and_predict(x, truths)
            return losses | self.roi_head.loss(x, proposals, truths)
