"""The RoI head, which lets our box and mask heads compute only what is used."""

from typing import Any

from mmdet.models.roi_heads import StandardRoIHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from mmdet.utils import InstanceList
from mmengine.config import ConfigDict
from torch import Tensor

from .bbox_head import LongTailBBoxHead
from .mask_head import LongTailMaskHead
from .mask_prediction import OwnMasksRoIHead
from .nms import can_stop_early
from .roi_extractor import FastRoIExtractor


@MODELS.register_module()
class LongTailRoIHead(OwnMasksRoIHead, StandardRoIHead):
    """Takes `StandardRoIHead`'s arguments and weights, and gives its results. Stock heads inside it run as usual."""

    stock_type = "StandardRoIHead"

    @property
    def takes_any_layout(self) -> bool:
        extractors = [self.bbox_roi_extractor, *([self.mask_roi_extractor] if self.with_mask else [])]
        return all(isinstance(extractor, FastRoIExtractor) for extractor in extractors)

    def mask_branches(self) -> list[tuple[Any, Any]]:
        return [(self.mask_roi_extractor, self.mask_head)]

    def bbox_loss(self, x: tuple[Tensor, ...], sampling_results: list[SamplingResult]) -> dict[str, Any]:
        if not isinstance(self.bbox_head, LongTailBBoxHead):
            return super().bbox_loss(x, sampling_results)
        features = self._pool(self.bbox_roi_extractor, x, bbox2roi([result.priors for result in sampling_results]))
        losses = self.bbox_head.loss_from_features(features, sampling_results, self.train_cfg).losses
        return {"loss_bbox": losses, "bbox_feats": features}

    def mask_loss(
        self,
        x: tuple[Tensor, ...],
        sampling_results: list[SamplingResult],
        bbox_feats: Tensor,
        batch_gt_instances: InstanceList,
    ) -> dict[str, Any]:
        if not isinstance(self.mask_head, LongTailMaskHead):
            return super().mask_loss(x, sampling_results, bbox_feats, batch_gt_instances)
        rois = bbox2roi([result.pos_priors for result in sampling_results])
        features = self._mask_features(self.mask_roi_extractor, x, rois)
        loss = self.mask_head.loss_from_features(features, sampling_results, batch_gt_instances, self.train_cfg)
        return {"loss_mask": {"loss_mask": loss}}

    def predict_bbox(
        self,
        x: tuple[Tensor, ...],
        batch_img_metas: list[dict[str, Any]],
        rpn_results_list: InstanceList,
        rcnn_test_cfg: ConfigDict | None,
        rescale: bool = False,
    ) -> InstanceList:
        if not isinstance(self.bbox_head, LongTailBBoxHead) or not can_stop_early(rcnn_test_cfg):
            return super().predict_bbox(x, batch_img_metas, rpn_results_list, rcnn_test_cfg, rescale)
        proposals = [result.bboxes for result in rpn_results_list]
        features = self._pool(self.bbox_roi_extractor, x, bbox2roi(proposals)).split([len(own) for own in proposals])
        images = zip(features, proposals, batch_img_metas, strict=True)
        return [self.bbox_head.detect(*image, rcnn_test_cfg, rescale) for image in images]
