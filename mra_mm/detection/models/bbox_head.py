"""The box head: two shared FC layers, with optional MR-mixup, a mutually taught peer, AHRL and NorCal."""

from typing import Any, NamedTuple

import torch
from mmdet.models.losses import accuracy
from mmdet.models.roi_heads import Shared2FCBBoxHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor, nn

from mra_mm.detection.methods.losses.base import terms_of
from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts, NeedsCounts
from mra_mm.ops.own_class_linear import own_class_linear

from .nms import best_detections

# Past this many candidates, one product for all classes is cheaper than copying each candidate's weights.
MOST_GATHERED = 8192

Part = dict[str, Any] | None


class BoxStep(NamedTuple):
    """A training step's losses, with the (N, D) hidden features and (N,) labels from which a cascade goes on."""

    losses: dict[str, Tensor]
    hidden: Tensor
    labels: Tensor


@MODELS.register_module()
class LongTailBBoxHead(NeedsCounts, Shared2FCBBoxHead):
    """Takes `Shared2FCBBoxHead`'s arguments and weights, and computes only the boxes that are used.

    Args:
        mixup: The config of an `MRMixup`, or None.
        rml: The config of an `RMLHead`, or None.
        ahrl: The config of an `AHRL`, or None.
        norcal: The config of a `NorCal`, or None.
    """

    stock_type = "Shared2FCBBoxHead"
    training_only = ("mixup", "rml", "ahrl")
    own_arguments = ("norcal",)

    def __init__(
        self, mixup: Part = None, rml: Part = None, ahrl: Part = None, norcal: Part = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if self.with_avg_pool or not (self.with_cls and self.with_reg) or type(self.fc_reg) is not nn.Linear:
            raise UserError("LongTailBBoxHead needs a classifier, a linear regressor and with_avg_pool=False.")
        if mixup or rml:
            terms_of(self.loss_cls)  # refuses a loss before the data are read
        self.mixup = MODELS.build(mixup) if mixup else None
        self.rml = MODELS.build(rml, default_args=dict(head=self)) if rml else None
        self.ahrl = MODELS.build(ahrl, default_args=dict(head=self)) if ahrl else None
        self.norcal = MODELS.build(norcal, default_args=dict(num_classes=self.num_classes)) if norcal else None

    def set_counts(self, counts: ClassCounts) -> None:
        if len(counts) != self.num_classes:
            raise UserError(
                f"The training set has {len(counts)} classes, but the box head has num_classes={self.num_classes}. "
                f"Set num_classes={len(counts)} in model.roi_head.bbox_head and mask_head."
            )
        super().set_counts(counts)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logits, deltas = super().forward(x)
        return self._calibrated(logits), deltas

    def loss(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        if self.mixup or self.rml or self.ahrl:
            raise UserError(
                "MR-mixup, RML and AHRL need the RoI features. Use LongTailRoIHead or LongTailCascadeRoIHead."
            )
        return super().loss(*args, **kwargs)

    def loss_from_features(self, features: Tensor, sampled: list[SamplingResult], cfg: ConfigDict) -> BoxStep:
        """Return all losses for the (N, C, h, w) features of the sampled RoIs: by image, positives first."""
        labels, weights, targets, _ = self.get_targets(sampled, cfg)
        foreground = (labels < self.num_classes).nonzero()[:, 0]
        losses, hidden = self.classification_losses(features, labels, weights, foreground)
        deltas = self.own_deltas(hidden.index_select(0, foreground), labels[foreground])
        if not len(foreground):
            return BoxStep({**losses, "loss_bbox": deltas.sum()}, hidden, labels)
        if self.reg_decoded_bbox:
            deltas = self.bbox_coder.decode(torch.cat([result.pos_priors for result in sampled]), deltas)
        losses["loss_bbox"] = self.loss_bbox(deltas, targets[foreground], avg_factor=len(labels))
        return BoxStep(losses, hidden, labels)

    def classification_losses(
        self, features: Tensor, labels: Tensor, weights: Tensor, foreground: Tensor
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Return the losses, each divided by N, and the (N, D) hidden features.

        Args:
            labels: (N,), in which `num_classes` is the background.
            weights: (N,) weights of the RoIs.
            foreground: (P,) indices of the foreground RoIs.
        """
        features, total = features.flatten(1), max(len(labels), 1)
        first = self.shared_fcs[0](features)
        hidden = self._hidden(first)
        logits = self.fc_cls(hidden).float()
        base = self.loss_cls(logits, labels, weights, avg_factor=total)
        losses = dict(base) if isinstance(base, dict) else {"loss_cls": base}
        with torch.no_grad():
            own_accuracy = self.custom_activation and self.loss_cls.get_accuracy(logits, labels)
            losses.update(own_accuracy or {"acc": accuracy(logits, labels)})
        if self.mixup:
            # The first layer is linear, so mixing its outputs equals mixing the RoI features.
            mixed, pairs = self.mixup(first.index_select(0, foreground), labels[foreground])
            mixed_logits = self.fc_cls(self._hidden(mixed)).float()
            losses["loss_mixed"] = self.mixup.loss(terms_of(self.loss_cls), mixed_logits, pairs, total)
        if self.rml:
            losses.update(self.rml.losses(terms_of(self.loss_cls), features, logits, labels, weights, foreground))
        if self.ahrl:
            losses.update(self.ahrl(self.fc_cls.weight, hidden.index_select(0, foreground), labels[foreground], total))
        return losses, hidden

    def own_deltas(self, hidden: Tensor, labels: Tensor) -> Tensor:
        """Return the (N, 4) deltas of each RoI's own class."""
        if self.reg_class_agnostic:
            return self.fc_reg(hidden).float()
        deltas = own_class_linear(hidden[:, None], self.fc_reg.weight, self.fc_reg.bias, labels, self.num_classes)
        return deltas[:, 0].float()

    def detect(
        self, features: Tensor, proposals: Tensor, meta: dict[str, Any], cfg: ConfigDict, rescale: bool
    ) -> InstanceData:
        """Return one image's detections from the features of its (R, 4) proposals. `can_stop_early(cfg)` must hold."""
        hidden = self._hidden(self.shared_fcs[0](features.flatten(1)))
        logits = self._calibrated(self.fc_cls(hidden).float())
        scores = self.loss_cls.get_activation(logits) if self.custom_cls_channels else logits.softmax(-1)
        scale_x, scale_y = (1 / factor for factor in meta["scale_factor"]) if rescale else (1, 1)

        def decode(rois: Tensor, labels: Tensor) -> Tensor:
            if len(rois) > MOST_GATHERED and not self.reg_class_agnostic:
                deltas = self.fc_reg(hidden).view(len(hidden), self.num_classes, -1)[rois, labels].float()
            else:
                deltas = self.own_deltas(hidden[rois], labels)
            boxes = self.bbox_coder.decode(proposals[rois], deltas, max_shape=meta["img_shape"])
            return boxes * boxes.new_tensor([scale_x, scale_y] * 2) if rescale else boxes

        height, width = meta["img_shape"][:2]
        return best_detections(scores[:, :-1], decode, max(width * scale_x, height * scale_y), cfg)

    def _hidden(self, first: Tensor) -> Tensor:
        return self.shared_fcs[1](first.relu()).relu_()

    def _calibrated(self, logits: Tensor) -> Tensor:
        return self.norcal(logits) if self.norcal and not self.training else logits
