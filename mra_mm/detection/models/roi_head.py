"""The RoI head, which lets our box and mask heads compute only what is used."""

from typing import Any

import torch
from mmdet.models.roi_heads import StandardRoIHead
from mmdet.models.task_modules import SamplingResult
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox2roi
from mmdet.utils import InstanceList
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from .bbox_head import LongTailBBoxHead
from .mask_head import LongTailMaskHead
from .nms import can_stop_early
from .paste import paste_bitmaps, paste_rles
from .roi_extractor import FastRoIExtractor

# On the CPU, this many RoIs keep the mask head's activations near the cache.
CPU_MASK_BATCH = 32


@MODELS.register_module()
class LongTailRoIHead(StandardRoIHead):
    """Takes `StandardRoIHead`'s arguments and weights, and gives its results. Stock heads inside it run as usual.

    At test time it reads two optional entries of a sample's metainfo, which `ScoredOnlyHook` sets:
    `scored`, a pair (cap, labels) that keeps only those labels among the `cap` best detections,
    and `encode_masks`, which asks for run-length codes in place of bitmaps.
    """

    @property
    def takes_any_layout(self) -> bool:
        extractors = [self.bbox_roi_extractor, *([self.mask_roi_extractor] if self.with_mask else [])]
        return all(isinstance(extractor, FastRoIExtractor) for extractor in extractors)

    def bbox_loss(self, x: tuple[Tensor, ...], sampling_results: list[SamplingResult]) -> dict[str, Any]:
        if not isinstance(self.bbox_head, LongTailBBoxHead):
            return super().bbox_loss(x, sampling_results)
        features = self._pool(self.bbox_roi_extractor, x, bbox2roi([result.priors for result in sampling_results]))
        losses = self.bbox_head.loss_from_features(features, sampling_results, self.train_cfg)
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
        features = self._mask_features(x, bbox2roi([result.pos_priors for result in sampling_results]))
        loss = self.mask_head.loss_from_features(features, sampling_results, batch_gt_instances, self.train_cfg)
        return {"loss_mask": {"loss_mask": loss}}

    def predict(
        self,
        x: tuple[Tensor, ...],
        rpn_results_list: InstanceList,
        batch_data_samples: SampleList,
        rescale: bool = False,
    ) -> InstanceList:
        metas = [sample.metainfo for sample in batch_data_samples]
        # The mask branch pools at the input's scale, and rescales the boxes itself.
        results = self.predict_bbox(x, metas, rpn_results_list, self.test_cfg, rescale and not self.with_mask)
        results = [
            _scored(result, *meta["scored"]) if "scored" in meta else result
            for result, meta in zip(results, metas, strict=True)
        ]
        return self.predict_mask(x, metas, results, rescale) if self.with_mask else results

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

    def predict_mask(
        self,
        x: tuple[Tensor, ...],
        batch_img_metas: list[dict[str, Any]],
        results_list: InstanceList,
        rescale: bool = False,
    ) -> InstanceList:
        # Below 0.5, a mask reaches out of its box.
        if not isinstance(self.mask_head, LongTailMaskHead) or self.test_cfg.mask_thr_binary < 0.5:
            return super().predict_mask(x, batch_img_metas, results_list, rescale)
        features = self._mask_features(x, bbox2roi([result.bboxes for result in results_list]))
        labels = torch.cat([result.labels for result in results_list])
        step = max(len(labels), 1) if labels.is_cuda else CPU_MASK_BATCH
        logits = torch.cat(list(map(self.mask_head.own_logits, features.split(step), labels.split(step))))
        per_image = logits.sigmoid().split([len(result) for result in results_list])
        for result, probabilities, meta in zip(results_list, per_image, batch_img_metas, strict=True):
            (height, width), (scale_x, scale_y) = meta["ori_shape"][:2], meta["scale_factor"]
            if rescale:
                result.bboxes = result.bboxes / result.bboxes.new_tensor([scale_x, scale_y] * 2)
            else:
                height, width = round(height * scale_y), round(width * scale_x)
            paste = paste_rles if meta.get("encode_masks") else paste_bitmaps
            result.masks = paste(probabilities, result.bboxes, (height, width), self.test_cfg.mask_thr_binary)
        return results_list

    def _pool(self, extractor: Any, x: tuple[Tensor, ...], rois: Tensor) -> Tensor:
        features = extractor(x[: extractor.num_inputs], rois)
        return self.shared_head(features) if self.with_shared_head else features

    def _mask_features(self, x: tuple[Tensor, ...], rois: Tensor) -> Tensor:
        return self._pool(self.mask_roi_extractor, x, rois).contiguous(memory_format=torch.channels_last)


def _scored(detections: InstanceData, cap: int, labels: Any) -> InstanceData:
    """The cap comes first: a detection that is not scored still takes one of its places."""
    best = detections.scores.argsort(descending=True, stable=True)[:cap]
    return detections[best[torch.isin(detections.labels[best], torch.as_tensor(labels, device=best.device))]]
