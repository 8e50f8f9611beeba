"""Generated long-tailed scenes, on which a small detector trains in minutes with no download."""

from .dataset import ScenesDataset

__all__ = ["ScenesDataset"]
