"""Detection data sets."""

from mra_mm.detection.datasets.long_tail import LongTailDetDataset

__all__ = ["LongTailDetDataset"]
