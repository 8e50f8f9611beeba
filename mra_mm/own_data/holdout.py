"""Making a validation set out of a training set."""

import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.split import Split
from mra_mm.longtail.counts import class_pairs, images_per_class
from mra_mm.ops.ranges import group_by

FRACTION = 0.2


def too_small(split: Split, tied: np.ndarray, fraction: float = FRACTION) -> np.ndarray:
    """Say which classes (C,) have images, but none to spare. `tied` is what `together` returns."""
    bundles = images_per_class(tied[split.owners], split.labels, len(split.names))
    return (bundles == 1) | ((bundles > 1) & (np.round(fraction * split.counts) == 0))


def choose_validation(split: Split, tied: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Return which images (I,) to hold out: about `fraction` of each class, and never all of one.

    Images that are `tied` form a bundle, which goes to one side. A bundle may show several classes, so the rarest class
    chooses first, while it still has a choice.
    """
    size = len(split.names) + 1  # images without annotations are one more class
    empty = np.setdiff1d(np.arange(len(tied)), split.owners)
    images, labels = class_pairs(np.r_[split.owners, empty], np.r_[split.labels, np.full(len(empty), size - 1)], size)
    counts = np.bincount(labels, minlength=size)
    # From here on there is one entry for each bundle and class, with its number of images.
    keys, weights = np.unique(tied[images] * size + labels, return_counts=True)
    bundles, labels = np.divmod(keys, size)
    order, class_bounds = group_by(labels, size)
    bundle_bounds = group_by(bundles, len(tied))[1]
    wanted, most = np.round(fraction * counts), np.minimum(counts - 1, np.ceil(1.5 * fraction * counts))

    random, taken, chosen = np.random.default_rng(seed), np.zeros(size, int), np.zeros(len(tied), bool)

    def take(bundle: int, limits: np.ndarray) -> None:
        own = slice(bundle_bounds[bundle], bundle_bounds[bundle + 1])
        if not chosen[bundle] and (taken[labels[own]] + weights[own] <= limits[labels[own]]).all():
            chosen[bundle] = True
            taken[labels[own]] += weights[own]

    rarest_first = np.argsort(counts, kind="stable")
    for label in rarest_first:
        for bundle in random.permutation(bundles[order[class_bounds[label] : class_bounds[label + 1]]]):
            if taken[label] >= wanted[label]:
                break
            take(bundle, most)
    # Where every bundle is too large a share, a class gives its smallest, or it would have no score.
    for label in rarest_first[(taken == 0)[rarest_first] & (wanted > 0)[rarest_first]]:
        entries = random.permutation(order[class_bounds[label] : class_bounds[label + 1]])
        for entry in entries[np.argsort(weights[entries], kind="stable")]:
            if not taken[label] and weights[entry] > 1:
                take(int(bundles[entry]), np.maximum(most, counts // 2))
    if not taken[:-1].any():
        raise UserError(
            f"No class of {split.source} has enough images to spare one for validation, with copies and groups kept "
            "together. Give --val."
        )
    return chosen[tied]
