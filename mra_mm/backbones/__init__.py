"""timm's pretrained networks as backbones, and the ways to tune them. Both toolboxes find them by name."""

import mra_mm.engine  # noqa: F401

from .layer_rates import LayerwiseRates
from .timm_backbone import TimmBackbone
from .vit_tokens import ViTTokens

__all__ = ["LayerwiseRates", "TimmBackbone", "ViTTokens"]
