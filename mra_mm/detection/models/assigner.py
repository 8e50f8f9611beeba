"""mmdet's assigner and RoI sampler, without their loop over objects and their shuffle on the host."""

from collections.abc import Iterable
from typing import Any

import torch
from mmdet.models.task_modules import AssignResult, MaxIoUAssigner, RandomSampler
from mmdet.registry import TASK_UTILS
from mmengine.structures import InstanceData
from torch import Tensor

# An object's overlaps with all of an RPN's anchors take 8 MB to compute. A GPU has the room, and wants few launches.
PAIRS_AT_ONCE = {"cpu": 1 << 21, "cuda": 1 << 24}


@TASK_UTILS.register_module()
class BatchedMaxIoUAssigner(MaxIoUAssigner):
    """Gives `MaxIoUAssigner`'s result. That one holds all overlaps at once, and waits twice for each object."""

    stock_type = "MaxIoUAssigner"

    def assign(
        self, pred_instances: InstanceData, gt_instances: InstanceData, gt_instances_ignore: Any = None, **kwargs: Any
    ) -> AssignResult:
        priors, boxes = pred_instances.priors, gt_instances.bboxes
        special = self.ignore_iof_thr > 0 or self.gpu_assign_thr > 0 or self.perm_repeat_gt_cfg is not None
        if special or not (self.gt_max_assign_all and len(priors) and len(boxes)):
            return super().assign(pred_instances, gt_instances, gt_instances_ignore, **kwargs)
        step = max(1, PAIRS_AT_ONCE["cpu" if gt_instances.labels.is_cpu else "cuda"] // len(priors))
        blocks = (self.iou_calculator(boxes[start : start + step], priors) for start in range(0, len(boxes), step))
        return self._from_blocks(blocks, gt_instances.labels)

    def assign_wrt_overlaps(self, overlaps: Tensor, gt_labels: Tensor) -> AssignResult:
        if not overlaps.numel() or not self.gt_max_assign_all:
            return super().assign_wrt_overlaps(overlaps, gt_labels)
        return self._from_blocks([overlaps], gt_labels)

    def _from_blocks(self, blocks: Iterable[Tensor], gt_labels: Tensor) -> AssignResult:
        """Take the overlaps (G, N) a few objects at a time."""
        seen = 0
        for overlaps in blocks:
            own_best, own_objects = overlaps.max(0)
            # Each object also takes the boxes that fit it best. Where several want one box, the last has it.
            closest = overlaps.amax(1, keepdim=True)
            wanted = overlaps == closest.masked_fill(closest < self.min_pos_iou, torch.nan)
            ranks = torch.arange(seen + 1, seen + len(overlaps) + 1, dtype=torch.int32, device=overlaps.device)
            own_last = (wanted * ranks[:, None]).amax(0)
            if not seen:
                best, objects, last = own_best, own_objects, own_last
            else:
                objects = torch.where(own_best > best, own_objects + seen, objects)
                best, last = best.maximum(own_best), last.maximum(own_last)
            seen += len(overlaps)
        low, high = self.neg_iou_thr if isinstance(self.neg_iou_thr, tuple) else (0, self.neg_iou_thr)
        background = (best >= low) & (best < high)
        assigned = torch.where(best >= self.pos_iou_thr, objects + 1, background.long() - 1)
        if self.match_low_quality:
            assigned = torch.where(last > 0, last, assigned)
        labels = torch.where(assigned > 0, gt_labels[(assigned - 1).clamp(min=0)], -1)
        return AssignResult(num_gts=seen, gt_inds=assigned, max_overlaps=best, labels=labels)


@TASK_UTILS.register_module()
class DeviceRandomSampler(RandomSampler):
    """`RandomSampler` that shuffles its 260,000 anchors where they are. On the CPU the two draw the same."""

    stock_type = "RandomSampler"

    def random_choice(self, gallery: Tensor, num: int) -> Tensor:
        return gallery[torch.randperm(len(gallery), device=gallery.device)[:num]]
