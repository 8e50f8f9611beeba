"""Frequency groups: LVIS's rare, common and frequent classes, and classification's few, medium and many shots."""

from collections.abc import Sequence

import numpy as np

from mra_mm.errors import UserError

# Each pair is the largest image count of the first group and of the second.
LVIS_GROUPS = ("rare", "common", "frequent")
LVIS_THRESHOLDS = (10, 100)
SHOT_GROUPS = ("few", "medium", "many")
SHOT_THRESHOLDS = (19, 100)


def group_indices(image_counts: Sequence[int] | np.ndarray, thresholds: Sequence[int]) -> np.ndarray:
    """Return each class's group: 0 up to `thresholds[0]` images, 1 up to `thresholds[1]`, and 2 above."""
    if len(thresholds) != 2 or not 0 <= thresholds[0] <= thresholds[1]:
        raise UserError(f"Group thresholds are two ascending image counts, such as (10, 100), not {thresholds}.")
    return np.searchsorted(thresholds, image_counts, side="left")
