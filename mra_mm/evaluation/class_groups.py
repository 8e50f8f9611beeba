"""The frequency group of each class in an annotation file, by a training set's counts."""

from collections.abc import Sequence

import numpy as np

from mra_mm.formats.annotations import Annotations
from mra_mm.formats.class_matching import match_classes
from mra_mm.longtail.counts import images_per_class
from mra_mm.longtail.groups import group_indices


def groups_from_counts(
    annotations: Annotations, ids: Sequence[int | None], image_counts: Sequence[int], thresholds: Sequence[int]
) -> np.ndarray:
    """Return "r", "c" or "f" for each label of ``annotations``, from the training images of the classes ``ids``."""
    count_of_id = dict(zip(ids, image_counts, strict=True))
    counts = [count_of_id.get(id_, 0) for id_ in annotations.category_ids.tolist()]
    return np.array(["r", "c", "f"])[group_indices(counts, thresholds)]


def groups_from_file(annotations: Annotations, training: Annotations, thresholds: Sequence[int]) -> np.ndarray:
    """Like ``groups_from_counts``, counting the images of a training file."""
    counts = images_per_class(*training.instance_labels(), len(training.names)).tolist()
    ids = match_classes(training.names, training.category_ids.tolist(), annotations)
    return groups_from_counts(annotations, ids, counts, thresholds)
