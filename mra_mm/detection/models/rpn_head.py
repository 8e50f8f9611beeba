"""A region proposal head whose backward pass touches only the sampled anchors."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from mmcv.ops import batched_nms
from mmdet.models.dense_heads import RPNHead
from mmdet.models.task_modules import PseudoSampler
from mmdet.models.utils import unpack_gt_instances
from mmdet.registry import MODELS
from mmdet.structures import SampleList
from mmdet.utils import InstanceList
from mmengine.config import ConfigDict
from mmengine.structures import InstanceData
from torch import Tensor

from .winograd_conv import WinogradConv2d

CACHED_GRIDS = 32


class AnchorGrid(NamedTuple):
    """The anchors of all levels, in mmdet's order."""

    boxes: Tensor  # (A, 4)
    origins: Tensor  # (A, 2) x and y of each anchor's cell in the image
    counts: list[int]  # anchors a level


@MODELS.register_module()
class SparseRPNHead(RPNHead):
    """Gives `RPNHead`'s losses, gradients and proposals.

    The loss reads 256 anchors an image, so it is computed from the 3×3 patches under those. The dense pass, which
    ranks the proposals, then needs no backward pass.
    """

    stock_type = "RPNHead"

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._grids: dict[tuple[Any, ...], AnchorGrid] = {}

    def _init_layers(self) -> None:
        super()._init_layers()
        if self.num_convs == 1:
            self.rpn_conv = WinogradConv2d(self.in_channels, self.feat_channels, 3, padding=1)

    def loss_and_predict(
        self, x: tuple[Tensor, ...], batch_data_samples: SampleList, proposal_cfg: ConfigDict | None = None
    ) -> tuple[dict[str, Tensor], InstanceList]:
        if not self._has_sparse_loss():
            return super().loss_and_predict(x, batch_data_samples, proposal_cfg)
        # The loss comes first: autocast would reuse, without gradients, the weights that it cast under no_grad.
        losses = self._sparse_loss(x, batch_data_samples)
        with torch.no_grad():
            metas = [sample.metainfo for sample in batch_data_samples]
            scores, deltas = self(x)
            return losses, self.predict_by_feat(scores, deltas, metas, proposal_cfg)

    def forward_single(self, x: Tensor) -> tuple[Tensor, Tensor]:
        if torch.is_grad_enabled():
            return super().forward_single(x)
        hidden = self.rpn_conv(x).relu_()
        return self.rpn_cls(hidden), self.rpn_reg(hidden)

    def predict_by_feat(
        self,
        cls_scores: list[Tensor],
        bbox_preds: list[Tensor],
        batch_img_metas: list[dict[str, Any]],
        cfg: ConfigDict | None = None,
        rescale: bool = False,
    ) -> InstanceList:
        """Rank the whole batch at once, and keep boxes in single precision under autocast."""
        cfg = cfg or self.test_cfg
        if rescale or not self.use_sigmoid_cls:
            return super().predict_by_feat(
                cls_scores, bbox_preds, batch_img_metas=batch_img_metas, cfg=cfg, rescale=rescale
            )
        grid, nms_pre = self._grid(cls_scores), cfg.get("nms_pre", -1)
        best = []
        for level, anchors in enumerate(grid.boxes.split(grid.counts)):
            logits = cls_scores[level].detach().permute(0, 2, 3, 1).flatten(1)
            logits, top = logits.topk(nms_pre if 0 < nms_pre < len(anchors) else len(anchors))
            deltas = bbox_preds[level].detach().permute(0, 2, 3, 1).reshape(len(top), -1, 4)
            best.append((logits, deltas.take_along_dim(top[..., None], 1), anchors[top], torch.full_like(top, level)))
        logits, deltas, anchors, levels = (torch.cat(parts, 1) for parts in zip(*best, strict=True))
        images = zip(logits.float().sigmoid(), deltas.float(), anchors, levels, batch_img_metas, strict=True)
        return [
            _proposals(self.bbox_coder.decode(anchors, deltas, max_shape=meta["img_shape"]), scores, levels, cfg)
            for scores, deltas, anchors, levels, meta in images
        ]

    def _has_sparse_loss(self) -> bool:
        plain = self.num_convs == 1 and not self.reg_decoded_bbox and not isinstance(self.sampler, PseudoSampler)
        return plain and self.train_cfg.allowed_border < 0 and self.train_cfg.pos_weight <= 0

    def _grid(self, features: Any) -> AnchorGrid:
        sizes, device = tuple(tuple(level.shape[-2:]) for level in features), features[0].device
        if (sizes, device) not in self._grids:
            if len(self._grids) == CACHED_GRIDS:
                del self._grids[next(iter(self._grids))]
            levels = self.prior_generator.grid_priors(sizes, device=device)
            cells = (level.view(-1, self.num_base_priors, 4)[..., :2] for level in levels)
            origins = torch.cat([(cell - cell[:1]).round().flatten(0, 1) for cell in cells])
            self._grids[sizes, device] = AnchorGrid(torch.cat(levels), origins, [len(level) for level in levels])
        return self._grids[sizes, device]

    def _sparse_loss(self, x: tuple[Tensor, ...], samples: SampleList) -> dict[str, Tensor]:
        grid = self._grid(x)
        positives, negatives, results = [], [], []
        for image, (truth, ignored, meta) in enumerate(zip(*unpack_gt_instances(samples), strict=True)):
            height, width = meta["pad_shape"][:2]
            inside = ((grid.origins[:, 0] < width) & (grid.origins[:, 1] < height)).nonzero()[:, 0]
            priors = InstanceData(priors=grid.boxes[inside])
            results.append(self.sampler.sample(self.assigner.assign(priors, truth, ignored), priors, truth))
            inside = inside + image * len(grid.boxes)
            positives.append(inside[results[-1].pos_inds])
            negatives.append(inside[results[-1].neg_inds])
        targets = self.bbox_coder.encode(
            torch.cat([result.pos_priors for result in results]),
            torch.cat([result.pos_gt_bboxes for result in results]),
        )
        logits, deltas = self._predict_anchors(x, torch.cat(positives + negatives), grid)
        labels = (torch.arange(len(logits), device=logits.device) >= len(targets)).long()  # 0 is an object
        total = sum(result.avg_factor for result in results)
        return {
            "loss_rpn_cls": self.loss_cls(logits, labels, logits.new_ones(len(logits)), avg_factor=total),
            "loss_rpn_bbox": self.loss_bbox(deltas[: len(targets)], targets, avg_factor=total),
        }

    def _predict_anchors(self, x: tuple[Tensor, ...], indices: Tensor, grid: AnchorGrid) -> tuple[Tensor, Tensor]:
        """Return the (K, channels) logits and (K, 4) deltas of K anchors, indexed across the batch."""
        cells = indices.cpu() // self.num_base_priors
        patches = gather_patches(x, cells // (total := len(grid.boxes) // self.num_base_priors), cells % total)
        hidden = F.linear(patches, self.rpn_conv.weight.permute(0, 2, 3, 1).flatten(1), self.rpn_conv.bias).relu()
        own = (indices % self.num_base_priors)[:, None, None]
        logits, deltas = (
            F.linear(hidden, conv.weight.flatten(1), conv.bias).unflatten(1, (self.num_base_priors, -1))
            for conv in (self.rpn_cls, self.rpn_reg)
        )
        return logits.take_along_dim(own, 1)[:, 0].float(), deltas.take_along_dim(own, 1)[:, 0].float()


def gather_patches(levels: tuple[Tensor, ...], images: Tensor, cells: Tensor) -> Tensor:
    """Return the (K, 9 * C) zero-padded 3×3 neighbourhoods of K cells, numbered through all levels of an image.

    `images` and `cells` are on the host, where their arithmetic is cheapest.
    """
    sizes = torch.tensor([level.shape[-2:] for level in levels])
    ends = sizes.prod(1).cumsum(0)
    level_of, order = torch.bucketize(cells, ends, right=True).sort(stable=True)
    height, width = sizes[level_of].T[..., None, None]
    cell = (cells[order] - ends[level_of])[:, None, None] + height * width
    steps = torch.arange(-1, 2)
    y, x = cell // width + steps[:, None], cell % width + steps
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    rows = ((images[order, None, None] * height + y) * width + x) * inside
    device = levels[0].device
    per_level = rows.flatten().to(device).split((9 * level_of.bincount(minlength=len(levels))).tolist())
    pixels = torch.cat(
        [
            level.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, own)
            for level, own in zip(levels, per_level, strict=True)
        ]
    )
    patches = (pixels * inside.view(-1, 1).to(device)).view(len(cells), 9 * pixels.size(1))
    return patches.index_select(0, order.argsort().to(device))


def _proposals(boxes: Tensor, scores: Tensor, levels: Tensor, cfg: ConfigDict) -> InstanceData:
    if cfg.get("min_bbox_size", -1) >= 0:
        large = ((boxes[:, 2:] - boxes[:, :2]) > cfg.min_bbox_size).all(1).nonzero()[:, 0]
        boxes, scores, levels = boxes[large], scores[large], levels[large]
    if len(boxes):
        # NMS is quadratic on the CPU, so there the levels go one by one.
        nms_cfg = {"split_thr": 10_000 if boxes.is_cuda else 1000, **cfg.nms}
        kept = batched_nms(boxes, scores, levels, nms_cfg)[0][: cfg.max_per_img]
        boxes, scores = kept[:, :4], kept[:, 4]
    return InstanceData(bboxes=boxes, scores=scores, labels=levels.new_zeros(len(boxes)))
