"""The image classifier that mixing, heads and second stages plug into."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from mmpretrain.models.classifiers import ImageClassifier
from mmpretrain.models.heads import ClsHead
from mmpretrain.registry import BATCH_AUGMENTS, MODELS
from torch import Tensor, nn

from mra_mm.backbones import TimmBackbone
from mra_mm.classification.methods.heads import RMLHead
from mra_mm.classification.methods.mutual import MutualLoss
from mra_mm.compat.narrow_convolutions import survives_channels_last
from mra_mm.compat.precision import check_precisions, mixed_precision
from mra_mm.errors import UserError
from mra_mm.functional.softmax_losses import as_distribution
from mra_mm.longtail.counts import ClassCounts, NeedsCounts

from .batch_of_one import single_values_pass
from .targets import Samples, as_samples, batch_targets

NEVER = -1e4  # a logit whose probability is 0


@MODELS.register_module()
class LongTailClassifier(NeedsCounts, ImageClassifier):
    """The stock classifier, which also takes `InMemory`'s batches. Its checkpoints are the stock one's.

    It never predicts a class that had no training image. With a `TimmBackbone`, the head's `in_channels` and the
    preprocessor's `mean` and `std` may be left out.

    Args:
        mix: A batch augment, such as `MRMixup`.
        keep_clean: Train on the clean batch and on its mixed copy (Eq. 18), in separate passes so that each has its own
            BatchNorm statistics. `False` trains on the mixed batch alone, as mixup usually does.
        freeze_backbone: Train only the neck and the head. BatchNorm's statistics keep updating.
        channels_last: Keep the convolutions' weights in the layout that CPU and GPU kernels prefer.
        gpu_precision, cpu_precision: `bf16` trains the backbone in mixed precision on a GPU or CPU that has it. The
            head, the losses and testing always use `fp32`.

    Attributes:
        trains_on_features: Training batches hold the neck's outputs in place of images. `FrozenFeaturesHook` sets it.
    """

    stock_type = "ImageClassifier"
    training_only: tuple[str, ...] = (
        *("mix", "keep_clean", "freeze_backbone", "channels_last", "gpu_precision", "cpu_precision"),
    )

    def __init__(
        self,
        backbone: Any,
        neck: Any = None,
        head: Any = None,
        *args: Any,
        mix: dict[str, Any] | None = None,
        keep_clean: bool = True,
        freeze_backbone: bool = False,
        channels_last: bool = True,
        gpu_precision: str = "fp32",
        cpu_precision: str = "fp32",
        **kwargs: Any,
    ) -> None:
        backbone = backbone if isinstance(backbone, nn.Module) else MODELS.build(backbone)
        if isinstance(backbone, TimmBackbone):
            head = dict(in_channels=backbone.width) | head if isinstance(head, dict) and neck is None else head
            if isinstance(preprocessor := kwargs.get("data_preprocessor") or {}, dict):
                kwargs["data_preprocessor"] = dict(backbone.normalisation, to_rgb=True) | preprocessor
        super().__init__(backbone, neck, head, *args, **kwargs)
        check_precisions(gpu_precision, cpu_precision)
        self.mix = BATCH_AUGMENTS.build(mix) if mix else None
        self.keep_clean, self.gpu_precision, self.cpu_precision = keep_clean, gpu_precision, cpu_precision
        self.trains_on_features, self.unseen = False, list[int]()
        if self.with_head:
            self.head.register_forward_hook(self._without_unseen)
        if mix and not keep_clean and any(isinstance(module, MutualLoss) for module in self.modules()):
            raise UserError("Mutual learning runs on the clean batch. Set model.keep_clean=True.")
        if freeze_backbone:
            self.backbone.requires_grad_(False)
        if channels_last and survives_channels_last(self.backbone):
            self.backbone.to(memory_format=torch.channels_last)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        self.unseen = [label for label, images in enumerate(counts.images) if not images]

    def _without_unseen(self, head: nn.Module, inputs: Any, logits: Any) -> Any:
        if head.training or not self.unseen or not isinstance(logits, Tensor):
            return logits
        return logits.index_fill(1, torch.tensor(self.unseen, device=logits.device), NEVER)

    def training_precision(self, inputs: Tensor) -> AbstractContextManager[Any]:
        return mixed_precision(inputs.device.type, self.gpu_precision, self.cpu_precision)

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> Any:
        if not self.training or stage != "neck":
            return super().extract_feat(inputs, stage)
        if self.trains_on_features:
            return (inputs,)
        with self.training_precision(inputs):
            return in_full_precision(super().extract_feat(inputs))

    def loss(self, inputs: Tensor, data_samples: Samples) -> dict[str, Tensor]:
        target = batch_targets(data_samples)
        with single_values_pass(self) if len(inputs) == 1 else nullcontext():
            losses = self.clean_losses(inputs, target) if self.keep_clean or self.mix is None else {}
            if self.mix is not None:
                mixed, mixed_target = self.mix(inputs, as_distribution(target, self.head.num_classes))
                losses["loss_mix"] = self.head.loss_module(self.head(self.extract_feat(mixed)), mixed_target)
        return losses

    def clean_losses(self, inputs: Tensor, target: Tensor) -> dict[str, Tensor]:
        feats = self.extract_feat(inputs)
        if isinstance(self.head, RMLHead):
            return self.head.loss(feats, target)
        if type(self.head).loss is not ClsHead.loss or type(self.head)._get_loss is not ClsHead._get_loss:
            return self.head.loss(feats, as_samples(target))  # a head that computes its loss in its own way
        return dict(loss_cls=self.head.loss_module(self.head(feats), target))

    def predict(self, inputs: Tensor, data_samples: Samples | None = None, **kwargs: Any) -> list[Any]:
        if not isinstance(data_samples, Tensor):
            return super().predict(inputs, data_samples, **kwargs)
        # Metrics get dictionaries in the end, and building a DataSample costs more than a small network does.
        scores = self.head(self.extract_feat(inputs)).float().softmax(1).cpu()
        rows = zip(scores, scores.argmax(1, keepdim=True), data_samples.cpu()[:, None], strict=True)
        return [dict(pred_score=score, pred_label=guess, gt_label=label) for score, guess, label in rows]


def in_full_precision(feats: Any) -> Any:
    return feats.float() if isinstance(feats, Tensor) else type(feats)(map(in_full_precision, feats))
