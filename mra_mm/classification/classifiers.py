"""Image classifiers with mixing, a second stage and mutual learning."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from mmpretrain.models.classifiers import ImageClassifier
from mmpretrain.registry import BATCH_AUGMENTS, MODELS
from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.functional.softmax_losses import as_distribution

from .heads import Features, RMLHead
from .mutual import MutualLoss
from .single_image import single_values_pass
from .targets import Samples, batch_targets

PRECISIONS = ("fp32", "bf16")


@MODELS.register_module()
class LongTailClassifier(ImageClassifier):
    """The stock classifier, which also takes `InMemory`'s batches. Its checkpoints are the stock one's.

    Args:
        mix: A batch augment, such as `MRMixup`.
        keep_clean: Train on the clean batch and on its mixed copy (Eq. 18), in separate passes so that each has its own
            BatchNorm statistics. `False` trains on the mixed batch alone, as mixup usually does.
        freeze_backbone: Train the head alone. BatchNorm's statistics keep updating.
        channels_last: Keep the convolutions' weights in the layout that CPU and GPU kernels prefer.
        gpu_precision: `bf16` trains the backbone in mixed precision on a GPU that has it. The head, the losses, testing
            and the CPU always use `fp32`.
    """

    def __init__(
        self,
        *args: Any,
        mix: dict[str, Any] | None = None,
        keep_clean: bool = True,
        freeze_backbone: bool = False,
        channels_last: bool = True,
        gpu_precision: str = "fp32",
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        if gpu_precision not in PRECISIONS:
            raise UserError(f"gpu_precision is one of {', '.join(PRECISIONS)}, not {gpu_precision!r}.")
        self.mix = BATCH_AUGMENTS.build(mix) if mix else None
        self.keep_clean, self.gpu_precision = keep_clean, gpu_precision
        if mix and not keep_clean and any(isinstance(module, MutualLoss) for module in self.modules()):
            raise UserError("Mutual learning runs on the clean batch. Set model.keep_clean=True.")
        if freeze_backbone:
            for name, parameter in self.named_parameters():
                parameter.requires_grad_(parameter.requires_grad and name.startswith("head."))
        if channels_last:
            self.backbone.to(memory_format=torch.channels_last)

    def extract_feat(self, inputs: Tensor, stage: str = "neck") -> Any:
        mixed = self.training and self.gpu_precision == "bf16" and inputs.is_cuda and stage == "neck"
        if not mixed or not torch.cuda.is_bf16_supported(including_emulation=False):
            return super().extract_feat(inputs, stage)
        with torch.autocast("cuda", torch.bfloat16):
            return tuple(feat.float() for feat in super().extract_feat(inputs))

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
        return dict(loss_cls=self.head.loss_module(self.head(feats), target))

    def predict(self, inputs: Tensor, data_samples: Samples | None = None, **kwargs: Any) -> list[Any]:
        if not isinstance(data_samples, Tensor):
            return super().predict(inputs, data_samples, **kwargs)
        # Metrics get dictionaries in the end, and building a DataSample costs more than a small network does.
        scores = self.head(self.extract_feat(inputs)).float().softmax(1).cpu()
        rows = zip(scores, scores.argmax(1, keepdim=True), data_samples.cpu()[:, None], strict=True)
        return [dict(pred_score=score, pred_label=guess, gt_label=label) for score, guess, label in rows]


@MODELS.register_module()
class RMLClassifier(LongTailClassifier):
    """MRA's two networks, which teach each other. With `mix=dict(type="MRMixup")` the loss is Eq. 18.

    The main network has the stock parameter names, and the peer's start with `peer.`. Inference never runs the peer.

    Args:
        rml: The arguments of `MutualLoss`. `None` leaves the peer out, as a second stage does.
    """

    def __init__(
        self,
        backbone: Any,
        neck: Any = None,
        head: Any = None,
        rml: dict[str, Any] | None = {},  # noqa: B006
        **kwargs: Any,
    ) -> None:
        parts = copy.deepcopy((backbone, neck, head))
        super().__init__(backbone, neck, head, **kwargs)
        self.peer = self.rml = None
        self._peer_stream: torch.cuda.Stream | None = None
        if rml is None:
            return
        if isinstance(self.head, RMLHead) or (self.mix is not None and not self.keep_clean):
            raise UserError("A peer network needs model.keep_clean=True, and a head other than RMLHead.")
        shared = {key: kwargs[key] for key in ("freeze_backbone", "channels_last", "gpu_precision") if key in kwargs}
        self.peer, self.rml = LongTailClassifier(*parts, **shared), MutualLoss(**rml)

    def init_weights(self) -> None:
        super().init_weights()
        # Equal networks get equal gradients. That happens when both load a whole model, or their heads start at 0.
        if self.peer is not None and all(map(torch.equal, self.head.parameters(), self.peer.head.parameters())):
            reset_linear_layers(self.peer.head)

    def _load_from_state_dict(self, state_dict: dict[str, Tensor], prefix: str, *args: Any) -> None:
        if self.peer is None:  # a second stage loads the first one's checkpoint
            for key in [key for key in state_dict if key.startswith(f"{prefix}peer.")]:
                del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *args)

    def clean_losses(self, inputs: Tensor, target: Tensor) -> dict[str, Tensor]:
        if self.peer is None or self.rml is None:
            return super().clean_losses(inputs, target)
        feats, peer_feats = self._side_by_side(self.extract_feat, self.peer.extract_feat, inputs)
        return self.rml(self.head(feats), self.peer.head(peer_feats), target, self.head.loss_module)

    def _side_by_side(
        self, main: Callable[[Tensor], Features], peer: Callable[[Tensor], Features], inputs: Tensor
    ) -> tuple[Features, Features]:
        """In a CUDA graph the peer is a branch of its own, so that both networks run at once, backward too."""
        if not (inputs.is_cuda and torch.cuda.is_current_stream_capturing()):
            return main(inputs), peer(inputs)
        trunk = torch.cuda.current_stream()
        while self._peer_stream in (None, trunk):  # torch hands streams out from a ring
            self._peer_stream = torch.cuda.Stream()
        branch = self._peer_stream
        assert branch is not None
        branch.wait_stream(trunk)
        feats = main(inputs)
        with torch.cuda.stream(branch):
            peer_feats = peer(inputs)
        trunk.wait_stream(branch)
        inputs.record_stream(branch)
        for feat in peer_feats:
            feat.record_stream(trunk)
        return feats, peer_feats


def reset_linear_layers(head: nn.Module) -> None:
    """Draw new weights, as mmpretrain's linear head does."""
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
