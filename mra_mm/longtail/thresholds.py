"""The frequency below which a class counts as tail, for EQL and for repeat-factor sampling.

LVIS's constants select nothing in a set of a few hundred images, so elsewhere they are derived from the counts.
"""

import math
from typing import Literal

import numpy as np

from mra_mm.errors import UserError

from .counts import ClassCounts

Threshold = float | Literal["auto"]

# The published values, by the number of classes and of annotated training images.
LVIS_V1, LVIS_V05 = (1203, 99_388), (1230, 56_740)
EQL_THRESHOLDS = {LVIS_V1: 1.1e-3, LVIS_V05: 1.76e-3}
REPEAT_THRESHOLDS = {LVIS_V1: 1e-3, LVIS_V05: 1e-3}

# EQL's 815 tail classes hold this share of LVIS v1's image counts.
TAIL_SHARE = 0.059


def check_threshold(threshold: Threshold) -> Threshold:
    if threshold != "auto" and not (isinstance(threshold, int | float) and 0 <= threshold <= 1):
        raise UserError(f'A frequency threshold is "auto" or a fraction of the images from 0 to 1, not {threshold!r}.')
    return threshold


def resolve_threshold(threshold: Threshold, counts: ClassCounts, published: dict[tuple[int, int], float]) -> float:
    """Return a fraction of the annotated images. Classes strictly below it are the tail."""
    if threshold != "auto":
        return threshold
    for (classes, images), value in published.items():
        if len(counts) == classes and math.isclose(counts.num_images, images, rel_tol=0.02):
            return value
    ascending = np.sort([count for count in counts.images if count])
    first_outside = ascending[np.searchsorted(ascending.cumsum(), TAIL_SHARE * ascending.sum(), side="right")]
    # Without the cap, the slightly smaller classes of a balanced set would count as tail.
    return float(min(first_outside, ascending.mean() / 2)) / counts.num_images
