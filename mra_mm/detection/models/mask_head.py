"""A mask head that applies only each RoI's own filter."""

import numpy as np
import torch
from mmcv.cnn import Conv2d
from mmdet.models.layers import NormedConv2d
from mmdet.models.roi_heads import FCNMaskHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmdet.utils import InstanceList
from mmengine.config import ConfigDict
from torch import Tensor, nn
from torch.nn.modules.utils import _pair

from mra_mm.detection.models.mask_targets import has_mask, mask_targets
from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts, NeedsCounts
from mra_mm.ops.own_class_linear import own_class_linear


@MODELS.register_module()
class LongTailMaskHead(NeedsCounts, FCNMaskHead):
    """Takes `FCNMaskHead`'s arguments and weights. That one computes all 1,203 masks of a RoI and keeps one."""

    stock_type = "FCNMaskHead"

    def set_counts(self, counts: ClassCounts) -> None:
        if not self.class_agnostic and len(counts) != self.num_classes:
            raise UserError(
                f"The training set has {len(counts)} classes, but the mask head has num_classes={self.num_classes}. "
                f"Set num_classes={len(counts)} in model.roi_head.mask_head."
            )
        super().set_counts(counts)

    def own_logits(self, features: Tensor, labels: Tensor) -> Tensor:
        """Return the (N, H, W) logits of each RoI's own class from (N, C, h, w) features."""
        for conv in self.convs:
            features = conv(features)
        if self.upsample is not None:
            features = self.upsample(features)
            if self.upsample_method == "deconv":
                features = self.relu(features)
        predictor = self.conv_logits
        if self.class_agnostic:
            return predictor(features)[:, 0].float()
        if type(predictor) not in (nn.Conv2d, Conv2d, NormedConv2d):
            return predictor(features)[torch.arange(len(labels)), labels].float()
        pixels, filters = features.flatten(2).mT, predictor.weight.flatten(1)
        if isinstance(predictor, NormedConv2d):
            pixels, filters = _normed(pixels, predictor) * predictor.temperature, _normed(filters, predictor)
        logits = own_class_linear(pixels, filters, predictor.bias, labels, self.num_classes)
        return logits.view(len(labels), *features.shape[2:]).float()

    def get_targets(
        self, sampling_results: list[SamplingResult], batch_gt_instances: InstanceList, rcnn_train_cfg: ConfigDict
    ) -> Tensor:
        size = _pair(rcnn_train_cfg.mask_size)
        images = zip(sampling_results, batch_gt_instances, strict=True)
        return torch.cat(
            [mask_targets(truth.masks, own.pos_priors, own.pos_assigned_gt_inds, size) for own, truth in images]
        )

    def loss_from_features(
        self, features: Tensor, sampled: list[SamplingResult], truths: InstanceList, cfg: ConfigDict
    ) -> Tensor:
        labels = torch.cat([result.pos_gt_labels for result in sampled])
        logits = self.own_logits(features, labels)
        if not len(labels):
            return logits.sum()
        targets = self.get_targets(sampled, truths, cfg)
        drawn = [has_mask(truth.masks) for truth in truths]
        if not all(map(np.all, drawn)):  # objects that have only a box
            images = zip(drawn, sampled, strict=True)
            keep = torch.cat(
                [torch.from_numpy(own).to(labels.device)[each.pos_assigned_gt_inds] for own, each in images]
            )
            logits, targets, labels = logits[keep], targets[keep], labels[keep]
        return self.loss_mask(logits[:, None], targets, torch.zeros_like(labels)) if len(labels) else logits.sum()


def _normed(rows: Tensor, predictor: NormedConv2d) -> Tensor:
    return rows / (rows.norm(dim=-1, keepdim=True).pow(predictor.power) + predictor.eps)
