"""Prediction that computes only each detection's own mask, and only for the detections that are wanted."""

from typing import Any

import torch
from mmdet.models.roi_heads import BaseRoIHead
from mmdet.structures import SampleList
from mmdet.structures.bbox import bbox2roi
from mmdet.utils import InstanceList
from mmengine.structures import InstanceData
from torch import Tensor

from .mask_head import LongTailMaskHead
from .paste import paste_bitmaps, paste_rles

# On the CPU, this many RoIs keep the mask head's activations near the cache.
CPU_MASK_BATCH = 32


class OwnMasksRoIHead(BaseRoIHead):
    """The part that our RoI heads share. It is listed before their stock base class.

    At test time it reads optional entries of a sample's metainfo, which `ScoredOnlyHook` sets:
    `scored`, a pair (cap, labels) that keeps only those labels among the `cap` best detections,
    `encode_masks`, which asks for run-length codes in place of bitmaps, and `keep_proposals`.
    """

    def mask_branches(self) -> list[tuple[Any, Any]]:
        """Return the RoI extractor and the head of each branch whose masks are averaged."""
        raise NotImplementedError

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
        for index, (meta, proposals) in enumerate(zip(metas, rpn_results_list, strict=True)):
            scale = proposals.bboxes.new_tensor(meta["scale_factor"] if rescale else (1, 1)).repeat(2)
            if "scored" in meta:
                cap, labels = meta["scored"]
                results[index] = _scored(results[index], cap, labels, scale if self.with_mask else 1)
            if meta.get("keep_proposals"):
                results[index].set_metainfo(dict(proposals=proposals.bboxes / scale))
        return self.predict_mask(x, metas, results, rescale) if self.with_mask else results

    def predict_mask(
        self,
        x: tuple[Tensor, ...],
        batch_img_metas: list[dict[str, Any]],
        results_list: InstanceList,
        rescale: bool = False,
    ) -> InstanceList:
        branches = self.mask_branches()
        # Below 0.5, a mask reaches out of its box.
        if not all(isinstance(head, LongTailMaskHead) for _, head in branches) or self.test_cfg.mask_thr_binary < 0.5:
            return super().predict_mask(x, batch_img_metas, results_list, rescale)
        rois = bbox2roi([result.bboxes for result in results_list])
        labels = torch.cat([result.labels for result in results_list])
        mean = torch.stack([self._mask_probabilities(*branch, x, rois, labels) for branch in branches]).mean(0)
        per_image = mean.split([len(result) for result in results_list])
        for result, probabilities, meta in zip(results_list, per_image, batch_img_metas, strict=True):
            (height, width), (scale_x, scale_y) = meta["ori_shape"][:2], meta["scale_factor"]
            if rescale:
                result.bboxes = result.bboxes / result.bboxes.new_tensor([scale_x, scale_y] * 2)
            else:
                height, width = round(height * scale_y), round(width * scale_x)
            paste = paste_rles if meta.get("encode_masks") else paste_bitmaps
            result.masks = paste(probabilities, result.bboxes, (height, width), self.test_cfg.mask_thr_binary)
        return results_list

    def _mask_probabilities(
        self, extractor: Any, head: LongTailMaskHead, x: tuple[Tensor, ...], rois: Tensor, labels: Tensor
    ) -> Tensor:
        features = self._mask_features(extractor, x, rois)
        step = max(len(labels), 1) if labels.is_cuda else CPU_MASK_BATCH
        return torch.cat(list(map(head.own_logits, features.split(step), labels.split(step)))).sigmoid()

    def _pool(self, extractor: Any, x: tuple[Tensor, ...], rois: Tensor) -> Tensor:
        features = extractor(x[: extractor.num_inputs], rois)
        return self.shared_head(features) if self.with_shared_head else features

    def _mask_features(self, extractor: Any, x: tuple[Tensor, ...], rois: Tensor) -> Tensor:
        return self._pool(extractor, x, rois).contiguous(memory_format=torch.channels_last)


def _scored(detections: InstanceData, cap: int, labels: Any, scale: Tensor | int) -> InstanceData:
    """The cap comes first: a detection that is not scored still takes one of its places.

    It also takes one of its class's places in AP-fixed, and may be a wrong class, so the metainfo keeps them all.
    """
    best = detections.scores.argsort(descending=True, stable=True)[:cap]
    kept = detections[best[torch.isin(detections.labels[best], torch.as_tensor(labels, device=best.device))]]
    kept.set_metainfo(
        dict(all_labels=detections.labels, all_scores=detections.scores, all_bboxes=detections.bboxes / scale)
    )
    return kept
