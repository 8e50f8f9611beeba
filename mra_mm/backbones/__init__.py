"""timm's pretrained networks as backbones, and the ways to tune them. Both toolboxes find them by name."""

from .layer_rates import LayerwiseRates
from .timm_backbone import TimmBackbone

__all__ = ["LayerwiseRates", "TimmBackbone"]
