"""Gathering a detector's `BoxSamples` while its images are scored."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mra_mm.formats.annotations import Annotations
from mra_mm.longtail.groups import LVIS_GROUPS
from mra_mm.ops.ranges import places_among_equals

from .box_samples import BoxSamples
from .matching import Overlaps, best_on_objects, joined, matched, overlaps
from .samples import data_digest


class Keeper:
    """Holds each image's `Overlaps`, of boxes or of masks."""

    def __init__(self, annotations: Annotations) -> None:
        self.annotations, self.images = annotations, dict[int, Overlaps]()

    def add(
        self, image: int, truth: list[dict[str, Any]], labels: np.ndarray, scores: np.ndarray, shapes: Any, cap: int
    ) -> None:
        """Take the detections that are scored, best first. Only `cap` of each class count."""
        if len(labels) > cap:
            order = np.argsort(labels, kind="stable")
            kept = np.sort(order[places_among_equals(labels[order]) < cap])
            labels, scores, shapes = labels[kept], scores[kept], np.asarray(shapes)[kept]
        spared = (labels[:, None] == self.annotations.not_exhaustive_labels(image)).any(1)
        self.images[image] = overlaps(truth, labels, scores, shapes, spared)


def side_notes(
    annotations: Annotations,
    image: int,
    labels: np.ndarray,
    scores: np.ndarray,
    boxes: np.ndarray,
    proposals: Any = None,
) -> np.ndarray:
    """Return the `NOTE` on each of an image's rows, from all its detections, best first, and its proposals (R, 4)."""
    rows, is_unscored = annotations.rows(image), np.zeros(len(annotations.names) + 1, bool)
    if annotations.federated:
        is_unscored[:-1] = True
        is_unscored[annotations.labels[rows]] = is_unscored[annotations.negative_labels(image)] = False
        is_unscored[annotations.not_exhaustive_labels(image)] = True
        rows = rows[annotations.areas[rows] > 0]
    own = is_unscored[labels]
    return best_on_objects(
        annotations.labels[rows], annotations.boxes[rows], labels[own], scores[own], boxes[own], proposals
    )


def box_samples(
    keepers: Mapping[str, Keeper],
    notes: Mapping[int, np.ndarray],
    groups: np.ndarray,
    model_labels: np.ndarray,
    files: Mapping[int, str],
) -> BoxSamples:
    """`keepers` are by IoU type, `notes` and `files` by image, and `groups` (C,) has "r", "c", "f" or ""."""
    first = next(iter(keepers.values()))
    annotations = first.annotations
    images = sorted(first.images, key=annotations.image_ids.__getitem__)  # ties between scores go by this order
    tables: dict[str, Any] = {}
    for kind, keeper in keepers.items():
        objects, tables[kind] = matched([keeper.images[image] for image in images])
        tables["objects" if kind == "bbox" else "mask_objects"] = objects
        if len(notes) == len(images):
            own = joined([notes[image] for image in images])
            objects[list(own.dtype.names or ())] = own
    sizes = np.column_stack([annotations.heights[images], annotations.widths[images]])
    names, words = list(annotations.names), {group[0]: group for group in LVIS_GROUPS}
    return BoxSamples(
        names,
        [words.get(letter, "") for letter in groups.tolist()],
        sizes,
        model_labels,
        **tables,
        files=[files.get(image, "") for image in images],
        data=data_digest(names, sizes.tolist(), *(objects[key] for key in ("image", "label", "box", "crowd"))),
    )
