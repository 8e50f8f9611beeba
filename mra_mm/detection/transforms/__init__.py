"""Baseline++'s training pipeline."""

from mra_mm.detection.transforms.color_jitter import LinearColorJitter
from mra_mm.detection.transforms.loading import LoadInstances
from mra_mm.detection.transforms.random_view import RandomView

__all__ = ["LinearColorJitter", "LoadInstances", "RandomView"]
