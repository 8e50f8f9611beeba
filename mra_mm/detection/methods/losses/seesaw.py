"""The Seesaw loss (Wang et al., CVPR 2021)."""

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmengine.dist import all_reduce
from torch import Tensor

from mra_mm.errors import UserError
from mra_mm.functional import categorical_kl
from mra_mm.functional.seesaw import seesaw_offsets

from .base import BoxLoss


@MODELS.register_module()
class LongTailSeesawLoss(BoxLoss):
    """Gives the loss of mmdet's `SeesawLoss` and takes its checkpoints, and also works with MR-mixup and RML.

    That one counts its labels at every call, waits for the device for each of them, and keeps different counts on each
    rank, of which a resumed run has only the first. The last two logits are foreground and background.

    Args:
        p: The power of the count ratio by which a rarer class is pushed down less.
        q: The power of the probability ratio by which a class that beats the label is pushed down more.
        eps: The least probability of the label in that ratio.
    """

    extra_channels = 2
    scores_like = dict(type="SeesawLoss")  # noqa: RUF012
    cum_samples: Tensor

    def __init__(
        self,
        p: float = 0.8,
        q: float = 2.0,
        eps: float = 1e-2,
        loss_weight: float = 1.0,
        reduction: str = "mean",
        use_sigmoid: bool = False,
    ) -> None:
        super().__init__(loss_weight, reduction, use_sigmoid)
        if p < 0 or q < 0 or eps <= 0:
            raise UserError(f"The Seesaw loss needs p >= 0, q >= 0 and eps > 0, not p={p}, q={q} and eps={eps}.")
        self.p, self.q, self.eps = p, q, eps

    def size_buffers(self, classes: int) -> None:
        self.register_buffer("cum_samples", torch.zeros(classes + 1))

    def forget_statistics(self) -> None:
        self.cum_samples.zero_()

    def observe(self, logits: Tensor, labels: Tensor) -> None:
        if self.training:
            seen = torch.zeros_like(self.cum_samples).index_add_(0, labels, self.cum_samples.new_ones(len(labels)))
            all_reduce(seen)
            self.cum_samples += seen

    def per_roi(self, logits: Tensor, labels: Tensor) -> Tensor:
        classes, objectness = logits.split([self.num_classes, 2], 1)
        background, own = labels == self.num_classes, labels.clamp(max=self.num_classes - 1)
        offsets = seesaw_offsets(classes, own, self.cum_samples[:-1], self.p, self.q, self.eps)
        which = F.cross_entropy(classes + offsets, own, reduction="none").masked_fill(background, 0)
        return which + F.cross_entropy(objectness, background.long(), reduction="none")

    def divergence(self, logits: Tensor, teacher: Tensor, labels: Tensor) -> Tensor:
        return categorical_kl(logits[:, :-2], teacher[:, :-2])

    def get_activation(self, cls_score: Tensor) -> Tensor:
        classes, objectness = (part.float().softmax(1) for part in (cls_score[:, :-2], cls_score[:, -2:]))
        return torch.cat([classes * objectness[:, :1], objectness[:, 1:]], 1)
