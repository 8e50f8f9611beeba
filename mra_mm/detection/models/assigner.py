"""mmdet's assigner and RoI sampler, without their loop over objects and their shuffle on the host."""

import torch
from mmdet.models.task_modules import AssignResult, MaxIoUAssigner, RandomSampler
from mmdet.registry import TASK_UTILS
from torch import Tensor


@TASK_UTILS.register_module()
class BatchedMaxIoUAssigner(MaxIoUAssigner):
    """Gives `MaxIoUAssigner`'s result. That one waits for the device twice for each object."""

    stock_type = "MaxIoUAssigner"

    def assign_wrt_overlaps(self, overlaps: Tensor, gt_labels: Tensor) -> AssignResult:
        if not overlaps.numel() or not self.gt_max_assign_all:
            return super().assign_wrt_overlaps(overlaps, gt_labels)
        best, objects = overlaps.max(0)
        low, high = self.neg_iou_thr if isinstance(self.neg_iou_thr, tuple) else (0, self.neg_iou_thr)
        background = (best >= low) & (best < high)
        assigned = torch.where(best >= self.pos_iou_thr, objects + 1, background.long() - 1)
        if self.match_low_quality:
            # Each object also takes the boxes that fit it best. Where several want one box, the last has it.
            closest = overlaps.amax(1, keepdim=True)
            wanted = overlaps == closest.masked_fill(closest < self.min_pos_iou, torch.nan)
            ranks = torch.arange(1, len(overlaps) + 1, dtype=torch.int32, device=overlaps.device)
            last = (wanted * ranks[:, None]).amax(0)
            assigned = torch.where(last > 0, last, assigned)
        labels = torch.where(assigned > 0, gt_labels[(assigned - 1).clamp(min=0)], -1)
        return AssignResult(num_gts=len(overlaps), gt_inds=assigned, max_overlaps=best, labels=labels)


@TASK_UTILS.register_module()
class DeviceRandomSampler(RandomSampler):
    """`RandomSampler` that shuffles its 260,000 anchors where they are. On the CPU the two draw the same."""

    stock_type = "RandomSampler"

    def random_choice(self, gallery: Tensor, num: int) -> Tensor:
        return gallery[torch.randperm(len(gallery), device=gallery.device)[:num]]
