"""Detection data sets."""

from mra_mm.detection.datasets.long_tail import LongTailDetDataset
from mra_mm.detection.datasets.scenes import ScenesDataset

__all__ = ["LongTailDetDataset", "ScenesDataset"]
