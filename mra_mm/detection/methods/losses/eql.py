"""The equalization loss (Tan et al., CVPR 2020) and DropLoss (Hsieh et al., AAAI 2021)."""

import torch
from mmdet.registry import MODELS
from mmengine.logging import print_log
from torch import Tensor

from mra_mm.functional import eql_weights, tail_classes
from mra_mm.functional.eql import drop_weights
from mra_mm.longtail.counts import ClassCounts
from mra_mm.longtail.thresholds import EQL_THRESHOLDS, Threshold, check_threshold, resolve_threshold

from .sigmoid import SigmoidLoss


@MODELS.register_module()
class EQLLoss(SigmoidLoss):
    """A sigmoid loss in which other classes' objects do not push tail classes down.

    Args:
        threshold: Classes in less than this fraction of the annotated training images are the tail.
    """

    tail: Tensor

    def __init__(
        self,
        threshold: Threshold = "auto",
        prior: float = 0.001,
        loss_weight: float = 1.0,
        reduction: str = "mean",
        use_sigmoid: bool = False,
    ) -> None:
        super().__init__(prior, loss_weight, reduction, use_sigmoid)
        self.threshold = check_threshold(threshold)
        self.register_buffer("tail", torch.zeros(0, dtype=torch.bool), persistent=False)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        threshold = resolve_threshold(self.threshold, counts, EQL_THRESHOLDS)
        self.tail = tail_classes(torch.tensor(counts.images), counts.num_images, threshold).to(self.tail.device)
        print_log(
            f"EQL: threshold {threshold:.3g} makes {int(self.tail.sum())} of {len(counts)} classes tail.", "current"
        )

    def term_weights(self, targets: Tensor) -> Tensor:
        return eql_weights(targets, self.tail)


@MODELS.register_module()
class DropLoss(EQLLoss):
    """EQL in which the background pushes tail classes down only as often as the batch's foreground is tail."""

    def term_weights(self, targets: Tensor) -> Tensor:
        return drop_weights(targets, self.tail)
