"""Cascade R-CNN's RoI head, in which each stage can have MR-mixup, a peer and AHRL."""

from typing import Any

import torch
from mmdet.models.roi_heads import CascadeRoIHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from mmdet.utils import InstanceList
from torch import Tensor

from .bbox_head import LongTailBBoxHead
from .mask_head import LongTailMaskHead
from .mask_prediction import OwnMasksRoIHead


@MODELS.register_module()
class LongTailCascadeRoIHead(OwnMasksRoIHead, CascadeRoIHead):
    """Takes `CascadeRoIHead`'s arguments and weights, and gives its results. Stock heads inside it run as usual."""

    stock_type = "CascadeRoIHead"

    def mask_branches(self) -> list[tuple[Any, Any]]:
        return list(zip(self.mask_roi_extractor, self.mask_head, strict=True))

    def bbox_loss(self, stage: int, x: tuple[Tensor, ...], sampling_results: list[SamplingResult]) -> dict[str, Any]:
        head = self.bbox_head[stage]
        if not isinstance(head, LongTailBBoxHead):
            return super().bbox_loss(stage, x, sampling_results)
        rois = bbox2roi([result.priors for result in sampling_results])
        features = self._pool(self.bbox_roi_extractor[stage], x, rois)
        step = head.loss_from_features(features, sampling_results, self.train_cfg[stage])
        results = {"loss_bbox": step.losses, "rois": rois, "bbox_targets": (step.labels,)}
        if stage < self.num_stages - 1:
            with torch.no_grad():  # only to refine the next stage's proposals
                results.update(cls_score=head.fc_cls(step.hidden), bbox_pred=head.fc_reg(step.hidden).float())
        return results

    def mask_loss(
        self,
        stage: int,
        x: tuple[Tensor, ...],
        sampling_results: list[SamplingResult],
        batch_gt_instances: InstanceList,
    ) -> dict[str, Any]:
        extractor, head = self.mask_branches()[stage]
        if not isinstance(head, LongTailMaskHead):
            return super().mask_loss(stage, x, sampling_results, batch_gt_instances)
        features = self._mask_features(extractor, x, bbox2roi([result.pos_priors for result in sampling_results]))
        loss = head.loss_from_features(features, sampling_results, batch_gt_instances, self.train_cfg[stage])
        return {"loss_mask": {"loss_mask": loss}}
