"""What the box head's classification losses share, and what MR-mixup and RML ask of them."""

from typing import Any, ClassVar, NamedTuple

import torch
from mmdet.models.losses import CrossEntropyLoss
from mmdet.models.losses.utils import weight_reduce_loss
from torch import Tensor, nn

from mra_mm.compat.classifier_bias import SetsInitialBias
from mra_mm.errors import UserError
from mra_mm.functional import categorical_kl
from mra_mm.longtail.counts import ClassCounts, NeedsCounts


class Pairs(NamedTuple):
    """The (P,) labels of each mixed RoI's two sources, and the rectified label weight on the first."""

    first: Tensor
    second: Tensor
    share: Tensor


class RoITerms:
    """A loss as functions that change no running statistic, so that a step can use them several times."""

    loss_weight = 1.0

    def per_roi(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Return the (N,) losses. The label `num_classes` is the background."""
        raise NotImplementedError

    def mixed(self, logits: Tensor, pairs: Pairs) -> Tensor:
        """Return the (P,) losses of mixed foreground RoIs."""
        return self.per_roi(logits, pairs.second).lerp(self.per_roi(logits, pairs.first), pairs.share)

    def divergence(self, logits: Tensor, teacher: Tensor, labels: Tensor) -> Tensor:
        """Return the (P,) divergences of foreground RoIs' predictions from a teacher's."""
        return categorical_kl(logits, teacher)


class BoxLoss(RoITerms, NeedsCounts, SetsInitialBias, nn.Module):
    """A classification loss for any mmdet box head. Its logits are the C classes, then `extra_channels` more.

    Args:
        loss_weight, reduction: As in mmdet's losses.
        use_sigmoid: Ignored. A config inherits it from the stock loss that this one replaces.
    """

    # mmdet's box head asks for these.
    custom_cls_channels = True
    custom_activation = True
    custom_accuracy = True

    extra_channels = 0
    why_not_mra: str | None = None
    scores_like: ClassVar[dict[str, Any] | None] = None  # the stock loss that has this class's `get_activation`

    def __init__(self, loss_weight: float = 1.0, reduction: str = "mean", use_sigmoid: bool = False) -> None:
        super().__init__()
        self.loss_weight, self.reduction = loss_weight, reduction
        self.num_classes = 0

    def size_buffers(self, classes: int) -> None:
        """Create the state that checkpoints hold. It must exist before they load, and so before the counts come."""

    def observe(self, logits: Tensor, labels: Tensor) -> None:
        """Update the running statistics and make the step's draws, from the main classifier's clean RoIs."""

    def get_activation(self, cls_score: Tensor) -> Tensor:
        """Return (N, C + 1) scores. mmdet expects a last column for the background, and drops it."""
        raise NotImplementedError

    @classmethod
    def scoring_stand_in(cls) -> dict[str, Any] | None:
        """Return the config of a stock loss that turns logits into the same scores, if there is one."""
        return vars(next(base for base in cls.__mro__ if "get_activation" in vars(base))).get("scores_like")

    def get_cls_channels(self, num_classes: int) -> int:
        if not self.num_classes:
            self.num_classes = num_classes
            self.size_buffers(num_classes)
        return num_classes + self.extra_channels

    def set_counts(self, counts: ClassCounts) -> None:
        self.get_cls_channels(len(counts))
        self._check_classes(self.num_classes, counts)
        super().set_counts(counts)

    def forward(
        self,
        cls_score: Tensor,
        labels: Tensor,
        weight: Tensor | None = None,
        avg_factor: float | None = None,
        reduction_override: str | None = None,
    ) -> Tensor:
        """Return the loss of (N, C + extra_channels) logits with (N,) labels and (N,) weights."""
        self._check_classes(cls_score.size(1) - self.extra_channels, self.counts)
        logits = cls_score.float()
        self.observe(logits.detach(), labels)
        reduction = reduction_override or self.reduction
        return self.loss_weight * weight_reduce_loss(self.per_roi(logits, labels), weight, reduction, avg_factor)

    def get_accuracy(self, cls_score: Tensor, labels: Tensor) -> dict[str, Tensor]:
        """The percentage of foreground RoIs whose own class scores highest."""
        ranked = self.class_ranking(cls_score)
        foreground = (labels < ranked.size(1)).sum().clamp(min=1)
        return {"acc_foreground": 100 * (ranked.max(1).indices == labels).sum() / foreground}

    def class_ranking(self, logits: Tensor) -> Tensor:
        """Return (N, C) values that order each RoI's classes as their scores do."""
        return logits[:, : logits.size(1) - self.extra_channels]

    @staticmethod
    def _check_classes(classes: int, counts: ClassCounts) -> None:
        if classes != len(counts):
            raise UserError(f"The box head has {classes} classes and the data {len(counts)}. Set num_classes.")


class _StockSoftmax(RoITerms):
    def __init__(self, loss: CrossEntropyLoss) -> None:
        self.loss = loss

    def per_roi(self, logits: Tensor, labels: Tensor) -> Tensor:
        return self.loss(logits, labels, reduction_override="none")


def terms_of(loss: nn.Module) -> RoITerms:
    """Return the form of a box head's loss that MR-mixup and RML use, or refuse the loss."""
    if type(loss) is CrossEntropyLoss and not loss.use_sigmoid:
        return _StockSoftmax(loss)
    if isinstance(loss, BoxLoss) and not loss.why_not_mra:
        return loss
    reason = getattr(loss, "why_not_mra", "they need to know what its logits mean, and call it several times a step")
    raise UserError(
        f"MR-mixup and RML cannot use this {type(loss).__name__}: {reason}. Use EQLLoss, DropLoss, EQLv2Loss, "
        "FederatedLoss, LongTailSeesawLoss, SigmoidLoss or a softmax CrossEntropyLoss."
    )


def hard_targets(labels: Tensor, classes: int) -> Tensor:
    """Return (N, C) one-hot rows. A background label gives a row of zeros."""
    return (labels[:, None] == torch.arange(classes, device=labels.device)).float()
