"""Linear heads for long-tailed data. Each keeps the stock `fc`, so checkpoints pass between them."""

from typing import Any

import torch
import torch.nn.functional as F
from mmpretrain.models.heads import LinearClsHead
from mmpretrain.registry import MODELS
from torch import Tensor, nn

from mra_mm.classification.models.targets import Samples, batch_targets
from mra_mm.errors import UserError
from mra_mm.functional.softmax_losses import log_prior

from .losses import LDAMLoss
from .mutual import MutualLoss
from .per_class import PerClassTables

Features = tuple[Tensor, ...]
StockHead = tuple[dict[str, Any], dict[str, Tensor]]  # its config and its weights


@torch.no_grad()
def as_linear_head(head: LinearClsHead) -> StockHead:
    """For a head that is linear at test time: read its weight (C, D) and bias (C,) off its answers to unit vectors."""
    probes = torch.cat([torch.zeros(1, head.in_channels), torch.eye(head.in_channels)])
    logits = head.double()((probes.double(),))
    head.float()
    cfg = dict(type="LinearClsHead", num_classes=head.num_classes, in_channels=head.in_channels)
    return cfg, {"fc.weight": (logits[1:] - logits[0]).T.float(), "fc.bias": logits[0].float()}


@MODELS.register_module()
class RMLHead(LinearClsHead):
    """Mutual learning between two classifiers on one backbone. Inference runs `fc` alone.

    Args:
        rml: The arguments of `MutualLoss`.
        peer_channels: The width of the peer's hidden layer. A second linear layer on the same features would converge
            to the first one, and have nothing to teach it.
    """

    training_only = ("rml", "peer_channels", "peer")
    as_stock = as_linear_head

    def __init__(self, *args: Any, rml: dict[str, Any] | None = None, peer_channels: int = 256, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.peer = nn.Sequential(
            nn.Linear(self.in_channels, peer_channels), nn.ReLU(), nn.Linear(peer_channels, self.num_classes)
        )
        self.rml = MutualLoss(**(rml or {}))

    def init_weights(self) -> None:
        super().init_weights()
        nn.init.kaiming_normal_(self.get_parameter("peer.0.weight"))  # the stock std of 0.01 suits a last layer only

    def loss(self, feats: Features, data_samples: Samples) -> dict[str, Tensor]:
        return self.rml(self(feats), self.peer(self.pre_logits(feats)), batch_targets(data_samples), self.loss_module)


@MODELS.register_module()
class CosineHead(LinearClsHead):
    """`scale` times the cosine between the features and each class's weights, in training and at test.

    Args:
        whitened: First take `centre` (D,) off the features, and multiply them by `whitening` (D, D). `ClassMeansHook`
            sets both, so that what all images share, and what varies inside a class, counts for less.
    """

    centre: Tensor | None
    whitening: Tensor

    def __init__(self, *args: Any, scale: float = 30.0, whitened: bool = False, **kwargs: Any) -> None:
        # A cosine ignores the weights' length, but its gradient does not: they start at length 1.
        super().__init__(*args, **{"init_cfg": None, **kwargs})
        self.scale = scale
        self.register_buffer("centre", torch.zeros(self.in_channels) if whitened else None)
        self.register_buffer("whitening", torch.eye(self.in_channels) if whitened else None)
        self.fc.bias = None
        self.fc.weight.data = F.normalize(self.fc.weight.data)
        if isinstance(self.loss_module, LDAMLoss) and self.loss_module.scale != scale:
            raise UserError(f"The head's scale is {scale} and LDAMLoss's is {self.loss_module.scale}. Make them equal.")

    def forward(self, feats: Features) -> Tensor:
        return self.scale * F.linear(self.directions(self.pre_logits(feats)), F.normalize(self.fc.weight))

    def directions(self, features: Tensor) -> Tensor:
        """The unit vectors (N, D) that are compared with the classes' weights."""
        return F.normalize(features if self.centre is None else F.linear(features - self.centre, self.whitening))

    def as_stock(self) -> StockHead:
        """Outside training, ArcFace's head is a scaled cosine. The export moves the whitening into a neck."""
        cfg = dict(type="ArcFaceClsHead", scale=self.scale, num_classes=self.num_classes, in_channels=self.in_channels)
        return cfg, {"norm_product.weight": self.fc.weight}


@MODELS.register_module()
class LWSHead(LinearClsHead):
    """Learnable weight scaling (Kang et al. 2020), for a second stage: `fc` is frozen; each class learns a scale."""

    as_stock = as_linear_head

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fc.requires_grad_(False)
        self.scales = nn.Parameter(torch.ones(self.num_classes))

    def forward(self, feats: Features) -> Tensor:
        return super().forward(feats) * self.scales


@MODELS.register_module()
class TauNormHead(LinearClsHead):
    """τ-normalisation (Kang et al. 2020). It trains as a linear head; at test each row is divided by its norm to the
    power `tau`, and the bias is dropped.
    """

    as_stock = as_linear_head

    def __init__(self, *args: Any, tau: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.tau = tau

    def forward(self, feats: Features) -> Tensor:
        if self.training:
            return super().forward(feats)
        norms = self.fc.weight.norm(dim=1, keepdim=True).clamp_min(1e-12)
        return F.linear(self.pre_logits(feats), self.fc.weight / norms**self.tau)


@MODELS.register_module()
class LogitAdjustedHead(PerClassTables, LinearClsHead):
    """Post-hoc logit adjustment (Menon et al. 2021): `tau` times the log prior is taken off the logits at test."""

    needs_counts_at_test = True
    as_stock = as_linear_head

    def __init__(self, *args: Any, tau: float = 1.0, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.tau = tau

    def forward(self, feats: Features) -> Tensor:
        logits = super().forward(feats)
        return logits if self.training else logits - self.tau * self.per_class(logits, log_prior)


def reset_linear_layers(head: nn.Module) -> None:
    """Draw new weights, as mmpretrain's linear head does."""
    for layer in head.modules():
        if isinstance(layer, nn.Linear):
            nn.init.normal_(layer.weight, std=0.01)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
