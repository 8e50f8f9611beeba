"""Reweighted mutual learning between the box head's classifier and a peer."""

import copy

import torch
from mmdet.models.roi_heads import Shared2FCBBoxHead
from mmdet.registry import MODELS
from mmengine.logging import MessageHub
from mmengine.model import BaseModule
from torch import Tensor, nn

from mra_mm.detection.methods.losses.base import RoITerms
from mra_mm.functional import class_balanced_weights
from mra_mm.longtail.counts import ClassCounts, NeedsCounts
from mra_mm.longtail.seeding import derive_seed


@MODELS.register_module("RMLHead")
class PeerBranch(NeedsCounts, BaseModule):
    """A second classification branch, with its own hidden layers, on detached RoI features. Inference never runs it.

    Args:
        head: The box head, which passes itself.
        eta: A foreground RoI's KL terms are weighted by its class's effective number of instances. 0 weighs all alike.
            The paper's 0.9999 would give LVIS's median instance 0.003, so that only the rarest classes were taught.
        ramp: The fraction of training over which the KL terms rise from 0. An untrained peer would otherwise drag
            rare positives down harder than their label lifts them.
        loss_weight: A factor on both KL terms.
    """

    class_weights: Tensor

    def __init__(self, head: Shared2FCBBoxHead, eta: float = 0.9, ramp: float = 0.25, loss_weight: float = 1.0) -> None:
        super().__init__()
        self.eta, self.ramp, self.loss_weight = eta, ramp, loss_weight
        self.fcs = copy.deepcopy(head.shared_fcs)
        self.fc_cls = copy.deepcopy(head.fc_cls)
        self.initial_bias = getattr(head.loss_cls, "initial_bias", None)
        self.register_buffer("class_weights", torch.zeros(0), persistent=False)
        self._draw_weights()

    def init_weights(self) -> None:
        self._draw_weights()

    def _draw_weights(self) -> None:
        """From a generator of its own, so that the other layers start the same with and without a peer."""
        generator = torch.Generator(self.fc_cls.weight.device).manual_seed(derive_seed(torch.initial_seed()))
        for fc in self.fcs:
            nn.init.xavier_uniform_(fc.weight, generator=generator)
            nn.init.zeros_(fc.bias)
        nn.init.normal_(self.fc_cls.weight, std=0.01, generator=generator)
        if self.fc_cls.bias is not None:
            nn.init.constant_(self.fc_cls.bias, self.initial_bias or 0)

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        self.class_weights = class_balanced_weights(counts.instances, self.eta).to(self.class_weights)

    def forward(self, features: Tensor) -> Tensor:
        hidden = features.detach()
        for fc in self.fcs:
            hidden = fc(hidden).relu_()
        return self.fc_cls(hidden).float()

    def losses(
        self, base: RoITerms, features: Tensor, logits: Tensor, labels: Tensor, weights: Tensor, foreground: Tensor
    ) -> dict[str, Tensor]:
        """Return the peer's base loss on all N RoIs and both KL terms on the foreground, each divided by N."""
        self.require_counts()
        peer_logits, total = self(features), max(len(labels), 1)
        own, peer, classes = (tensor.index_select(0, foreground) for tensor in (logits, peer_logits, labels))
        divergence = base.divergence(own, peer, classes) + base.divergence(peer, own, classes)
        return {
            "loss_peer": (base.per_roi(peer_logits, labels) * weights).sum() * (base.loss_weight / total),
            "loss_mutual": (divergence * self.class_weights[classes]).sum() * (self._strength() / total),
        }

    def _strength(self) -> float:
        hub = MessageHub.get_current_instance()
        ramp_steps = self.ramp * hub.get_info("max_iters", 0)
        return self.loss_weight * (min(1.0, hub.get_info("iter", 0) / ramp_steps) if ramp_steps else 1.0)
