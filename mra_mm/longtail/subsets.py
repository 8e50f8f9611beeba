"""The standard long-tailed cut of a balanced set (Cao et al. 2019)."""

from collections.abc import Sequence

import numpy as np

from mra_mm.errors import UserError
from mra_mm.longtail.counts import class_pairs
from mra_mm.ops.ranges import places_among_equals


def long_tail_counts(largest: int, num_classes: int, imbalance: float, profile: str = "exp") -> list[int]:
    """How many images each class keeps: an exponential decay, or a `step` after the first half of the classes."""
    if not 1 <= imbalance <= largest:
        raise UserError(
            f"imbalance is the largest class over the smallest, such as 100. It must lie between 1 and {largest}, "
            f"and is {imbalance}."
        )
    if profile == "exp":
        return [int(largest * (1 / imbalance) ** (i / max(num_classes - 1, 1))) for i in range(num_classes)]
    if profile == "step":
        return [largest if i < num_classes // 2 else int(largest / imbalance) for i in range(num_classes)]
    raise UserError(f'profile is "exp" or "step", not {profile!r}.')


def long_tail_indices(labels: Sequence[int] | np.ndarray, imbalance: float, profile: str = "exp") -> np.ndarray:
    """The indices that the cut keeps, class by class. They do not depend on the training seed."""
    labels = np.asarray(labels)
    sizes = np.bincount(labels)
    random = np.random.RandomState(0)  # the published subsets come from the legacy generator
    counts = long_tail_counts(int(sizes.min()), len(sizes), imbalance, profile)
    return np.concatenate([random.permutation(np.flatnonzero(labels == c))[:n] for c, n in enumerate(counts)])


def images_for_means(images: np.ndarray, labels: np.ndarray, per_class: int | None) -> np.ndarray:
    """Given each instance's image (N,) and label (N,), return images that show each class up to `per_class` times.

    Every class takes its first ones in one fixed shuffle, so that classes share their images.
    """
    images, labels = class_pairs(images, labels, labels.max(initial=0) + 1)
    order = np.lexsort((np.random.default_rng(0).permutation(images.max(initial=0) + 1)[images], labels))
    place = places_among_equals(labels[order])
    return np.unique(images[order[place < (per_class or len(order))]])
