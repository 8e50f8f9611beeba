"""Reweighted mutual learning between two whole networks (MRA: Xiang, Han and Ding, Pattern Recognition, 2023)."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from mmpretrain.registry import MODELS
from torch import Tensor

from mra_mm.backbones import TimmBackbone
from mra_mm.classification.models.classifier import LongTailClassifier, in_full_precision
from mra_mm.errors import UserError

from .heads import Features, RMLHead, reset_linear_layers
from .mutual import MutualLoss


@MODELS.register_module()
class RMLClassifier(LongTailClassifier):
    """MRA's two networks, which teach each other. With `mix=dict(type="MRMixup")` the loss is Eq. 18.

    The main network has the stock parameter names, and the peer's start with `peer.`. Inference never runs the peer.
    The two share whatever is frozen in a `TimmBackbone`.

    Args:
        backbone, neck, head: The configs from which each network is built.
        rml: The arguments of `MutualLoss`. `None` leaves the peer out, as a second stage does.
        mix, keep_clean, freeze_backbone, channels_last, gpu_precision, cpu_precision: As in `LongTailClassifier`.
    """

    stock_type = "ImageClassifier"
    training_only = (*LongTailClassifier.training_only, "rml", "peer")

    def __init__(
        self,
        backbone: Any,
        neck: Any = None,
        head: Any = None,
        rml: dict[str, Any] | None = {},  # noqa: B006
        mix: dict[str, Any] | None = None,
        keep_clean: bool = True,
        freeze_backbone: bool = False,
        channels_last: bool = True,
        gpu_precision: str = "fp32",
        cpu_precision: str = "fp32",
        **stock: Any,
    ) -> None:
        parts = copy.deepcopy((backbone, neck, head))
        shared: dict[str, Any] = dict(freeze_backbone=freeze_backbone, channels_last=channels_last)
        shared |= dict(gpu_precision=gpu_precision, cpu_precision=cpu_precision)
        super().__init__(backbone, neck, head, mix=mix, keep_clean=keep_clean, **shared, **stock)
        self.peer = self.rml = None
        self._peer_stream: torch.cuda.Stream | None = None
        if rml is None:
            return
        if isinstance(self.head, RMLHead) or (self.mix is not None and not self.keep_clean):
            raise UserError("A peer network needs model.keep_clean=True, and a head other than RMLHead.")
        self.peer, self.rml = LongTailClassifier(*parts, **shared), MutualLoss(**rml)
        if isinstance(self.backbone, TimmBackbone):
            self.backbone.lend_frozen(self.peer.backbone)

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
        if self.trains_on_features:
            feats = peer_feats = self.extract_feat(inputs)
        elif isinstance(self.backbone, TimmBackbone) and not self.with_neck:
            with self.training_precision(inputs):
                feats, peer_feats = in_full_precision(self.backbone.beside(self.peer.backbone, inputs))
        else:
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
