"""The second stage of a detector on tokens."""

from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures.bbox import bbox2roi
from mmdet.utils import InstanceList
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor
from torchvision.ops import box_iou, clip_boxes_to_image

from mra_mm.detection.models.nms import best_detections, can_stop_early
from mra_mm.detection.models.roi_extractor import FastRoIExtractor
from mra_mm.detection.models.roi_head import LongTailRoIHead
from mra_mm.errors import UserError

Maps = tuple[Tensor, ...]
CONTEXT = 1.3  # the box head sees this much of a box's width and height, so that it can find a side outside it
CORE = 0.7  # the classifier sees this much: the edges are mostly background
MATCHED = 0.5  # the IoU from which a box trains the classifier and the masks
MOST_JITTER = 0.2


@MODELS.register_module()
class TokenRoIHead(LongTailRoIHead):
    """Boxes and masks come from the pyramid, and classes from the tokens, which are the last of the maps that it gets.

    A detection's score is the root of three factors: its proposal's score, its box's quality and its class's
    probability. The other arguments are `StandardRoIHead`'s, with a `QualityBBoxHead`.

    Args:
        token_stride: The side of the backbone's patches.
        train_cfg: An image trains on `proposals` of its proposals, and on `jittered` shaken copies of its objects'
            boxes. Up to `masks` of those train the mask head, at `mask_size`.
        test_cfg: As in mmdet, and `refinements`: how often a box is moved.
    """

    def __init__(self, token_stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        layer = dict(type="RoIAlign", output_size=1, sampling_ratio=0)
        self.token_extractor = FastRoIExtractor(layer, self.bbox_head.fc_cls.weight.size(1), [token_stride])
        if self.test_cfg and not can_stop_early(self.test_cfg):
            raise UserError('TokenRoIHead needs a positive max_per_img and nms=dict(type="nms") in test_cfg.rcnn.')

    def init_assigner_sampler(self) -> None:
        """It has neither."""

    def token_features(self, tokens: Tensor, rois: Tensor) -> Tensor:
        """Return the (N, D) mean tokens of (N, 5) RoIs, at length 1."""
        return F.normalize(self.token_extractor((tokens,), rois, CORE).flatten(1).float())

    def box_features(self, x: Maps, rois: Tensor) -> Tensor:
        return self.bbox_roi_extractor(x[: self.bbox_roi_extractor.num_inputs], rois, CONTEXT)

    def loss(self, x: Maps, proposals: InstanceList, truths: InstanceList) -> dict[str, Tensor]:
        """`truths` have `bboxes`, `labels`, `weights` and, for a mask head, `masks`."""
        drawn = [self._draw(*image) for image in zip(proposals, truths, strict=True)]
        rois, every = bbox2roi([each.bboxes for each in drawn]), InstanceData.cat(drawn)
        quality, moved = self.bbox_head.refine(self.box_features(x, rois), every.bboxes)
        losses = self.bbox_head.box_losses(quality, moved, every.targets, every.overlaps, every.weights)
        rois[:, 1:], matched = moved.detach(), every.overlaps > MATCHED
        features = self.token_features(x[-1], rois[matched])
        losses |= self.bbox_head.class_losses(features, every.labels[matched], every.weights[matched])
        if self.with_mask:
            boxes = moved.detach().split([len(each) for each in drawn])
            chosen = [self._for_masks(*image) for image in zip(drawn, boxes, truths, strict=True)]
            losses |= self.mask_loss(x, chosen, features, truths)["loss_mask"]
        return losses

    def _draw(self, proposals: InstanceData, truth: InstanceData) -> InstanceData:
        """Return an image's RoIs, each with its nearest object. In an image without one, that is a point."""
        boxes = proposals.bboxes[torch.randperm(len(proposals))[: self.train_cfg.proposals]]
        if len(truth) and (count := self.train_cfg.jittered):
            own = truth.bboxes[torch.multinomial(truth.weights, count, replacement=True)]
            amounts = MOST_JITTER * torch.rand_like(own[:, :1]) * torch.randn_like(own).clamp(-2, 2)
            boxes = torch.cat([boxes, own + amounts * (own[:, 2:] - own[:, :2]).repeat(1, 2)])
        targets, labels, weights = (
            F.pad(truth.bboxes, (0, 0, 0, 1)),
            *(F.pad(truth[key], (0, 1)) for key in ("labels", "weights")),
        )
        overlaps, objects = box_iou(boxes, targets).nan_to_num_().max(1)
        found = dict(targets=targets[objects], labels=labels[objects], weights=weights[objects])
        return InstanceData(bboxes=boxes, overlaps=overlaps, objects=objects, **found)

    def _for_masks(self, drawn: InstanceData, moved: Tensor, truth: InstanceData) -> InstanceData:
        """Return some matched RoIs, moved as at test time, under the names that a mask head reads."""
        matched = (drawn.overlaps > MATCHED).nonzero()[:, 0]
        own = matched[torch.randperm(len(matched))[: self.train_cfg.masks]]
        boxes = clip_boxes_to_image(moved[own], (truth.masks.height, truth.masks.width))
        return InstanceData(pos_priors=boxes, pos_assigned_gt_inds=drawn.objects[own], pos_gt_labels=drawn.labels[own])

    def refined(self, x: Maps, metas: list[dict[str, Any]], proposals: InstanceList) -> tuple[Tensor, Tensor]:
        """Return the final (R, 5) RoIs of all images, and how sure (R,) it is that each fits an object."""
        rois = bbox2roi([each.bboxes for each in proposals])
        corners = rois.new_tensor([meta["img_shape"][1::-1] * 2 for meta in metas])[rois[:, 0].long()]
        for _ in range(self.test_cfg.refinements):
            quality, moved = self.bbox_head.refine(self.box_features(x, rois), rois[:, 1:])
            rois[:, 1:] = moved.clamp(min=0).minimum(corners)
        has_area = (rois[:, 3:] > rois[:, 1:3]).all(1)  # a box in a batch's padding has none
        return rois, torch.cat([each.scores for each in proposals]) * quality.sigmoid() * has_area

    def predict_bbox(
        self,
        x: Maps,
        batch_img_metas: list[dict[str, Any]],
        rpn_results_list: InstanceList,
        rcnn_test_cfg: ConfigDict | None,
        rescale: bool = False,
    ) -> InstanceList:
        rois, sure = self.refined(x, batch_img_metas, rpn_results_list)
        scores = (self.bbox_head.fc_cls(self.token_features(x[-1], rois)).softmax(1) * sure[:, None]).sqrt()
        lengths = [len(each) for each in rpn_results_list]
        images = zip(rois[:, 1:].split(lengths), scores.split(lengths), batch_img_metas, strict=True)
        return [_detections(*image, rcnn_test_cfg, rescale) for image in images]


def _detections(boxes: Tensor, scores: Tensor, meta: dict[str, Any], cfg: ConfigDict, rescale: bool) -> InstanceData:
    boxes = boxes / boxes.new_tensor(meta["scale_factor"]).repeat(2) if rescale else boxes
    return best_detections(scores, lambda rois, _: boxes[rois], 0, cfg)
