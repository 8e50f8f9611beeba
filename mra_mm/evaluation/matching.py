"""Which detection found which object. hotcoco's stream keeps that to itself, so this repeats COCO's greedy matching."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from hotcoco import mask as shape_ops

from mra_mm.ops.ranges import bounds_of, group_by

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREAS = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])  # all, small, medium and large
# `proposal` is a proposal's best IoU with an object, or NaN without any. The `rival` is the class of the best detection
# on it that is not scored, because LVIS has no verdict on that class in this image.
NOTE = np.dtype([("proposal", "f4"), ("rival", "i4"), ("rival_score", "f4")])
# `counts` is for each range of areas.
OBJECT = np.dtype([("image", "i4"), ("label", "i4"), ("box", "f4", 4), ("crowd", "?"), ("counts", "?", 4), *NOTE.descr])
# For each range of areas: `spared` says that it is no mistake even if it matches nothing, and `matches` and `finds`
# have a bit for each IoU threshold at which it matches any object, and one that counts. `own` and `other` are the
# objects of its class and of another that it overlaps most, and `found` the one that it finds at IoU 0.5, or -1.
DETECTION = np.dtype(
    [
        *[("image", "i4"), ("label", "i4"), ("score", "f8"), ("box", "f4", 4)],
        *[("spared", "?", 4), ("matches", "u2", 4), ("finds", "u2", 4), ("found", "i4")],
        *[("own", "i4"), ("own_iou", "f4"), ("other", "i4"), ("other_iou", "f4")],
    ]
)


class Overlaps(NamedTuple):
    """One image's objects and detections, and the (P,) pairs of one class that may match, with their IoUs."""

    objects: np.ndarray
    detections: np.ndarray
    by: np.ndarray
    of: np.ndarray
    ious: np.ndarray


def overlaps(
    truth: list[dict[str, Any]], labels: np.ndarray, scores: np.ndarray, shapes: Any, spared: np.ndarray
) -> Overlaps:
    """Take an image's objects as COCO has them, and its detections, best first, with their boxes (N, 4) or masks."""
    objects, detections = np.zeros(len(truth), OBJECT), np.zeros(len(labels), DETECTION)
    are_masks = getattr(shapes, "ndim", 1) == 1
    boxes = np.array([each["bbox"] for each in truth]).reshape(-1, 4)
    facts = np.array([(each["category_id"], each["iscrowd"], each["area"]) for each in truth]).reshape(-1, 3)
    objects["label"], objects["crowd"], objects["box"] = facts[:, 0], facts[:, 1], boxes
    objects["counts"] = counts = _within(facts[:, 2]) & ~objects["crowd"][:, None]
    objects["proposal"], objects["rival"] = np.nan, -1
    ious = np.zeros((len(labels), len(truth) + 1))  # the last column stands for no object
    if len(labels):
        shapes = list(shapes) if are_masks else shapes
        detections["box"] = shape_ops.toBbox(shapes) if are_masks else shapes
        detections["spared"] = spared[:, None] | ~_within(
            shape_ops.area(shapes) if are_masks else shapes[:, 2:].prod(1)
        )
        if truth:
            ious[:, :-1] = shape_ops.iou(
                shapes, [each["segmentation"] for each in truth] if are_masks else boxes, objects["crowd"]
            )
    detections["label"], detections["score"] = labels, scores
    same, counted = labels[:, None] == np.append(objects["label"], -1), ious * np.append(counts[:, 0], False)
    for name, own in dict(own=counted * same, other=counted * ~same).items():
        detections[name], detections[f"{name}_iou"] = own.argmax(1), own.max(1)
    by, of = np.nonzero(same & (ious >= IOU_THRESHOLDS[0]))
    return Overlaps(objects, detections, by, of, ious[by, of])


def _within(areas: np.ndarray) -> np.ndarray:
    return (areas[:, None] >= AREAS[:, 0]) & (areas[:, None] <= AREAS[:, 1])


def matched(images: list[Overlaps]) -> tuple[np.ndarray, np.ndarray]:
    """Join the images' objects and detections, and match them. The detections come by class, and then best first."""
    objects, detections, by, of, ious = map(joined, zip(*images, strict=True))
    (first_object, first_detection), place = (
        (bounds_of([len(each[part]) for each in images]) for part in (0, 1)),
        np.arange(len(images)),
    )
    objects["image"], detections["image"] = place.repeat(np.diff(first_object)), place.repeat(np.diff(first_detection))
    for name in ("own", "other"):
        detections[name] += first_object[detections["image"]]
    owner = place.repeat([len(each.by) for each in images])
    detections["found"] = -1
    _match(objects, detections, by + first_detection[owner], of + first_object[owner], ious)
    return objects, detections[np.lexsort((-detections["score"], detections["label"]))]


def joined(parts: Sequence[np.ndarray]) -> np.ndarray:
    """`np.concatenate` would compare the fields of each part's type."""
    return np.frombuffer(bytearray().join(each.tobytes() for each in parts), parts[0].dtype)


def _match(objects: np.ndarray, detections: np.ndarray, by: np.ndarray, of: np.ndarray, ious: np.ndarray) -> None:
    """In turn, best first, each detection takes the free object that it overlaps most, preferring one that counts.

    All images, classes, areas and thresholds take their n-th turn at once.
    """
    rivals = (
        detections["image"][by].astype(np.int64) * (detections["label"].max(initial=0) + 1) + detections["label"][by]
    )
    order = np.lexsort((of, ious, by, rivals))
    by, of, ious, rivals = by[order], of[order], ious[order], rivals[order]
    number = np.cumsum(np.diff(by, prepend=-1) != 0)
    turns, bounds = group_by(number - number[np.searchsorted(rivals, rivals)], 0)
    free, bits = np.ones((len(objects), len(AREAS), len(IOU_THRESHOLDS)), bool), 1 << np.arange(len(IOU_THRESHOLDS))
    for pairs in np.split(turns, bounds[1:-1]) if len(by) else ():
        own, size = of[pairs], len(pairs)
        able = (free[own] | objects["crowd"][own, None, None]) & (ious[pairs, None, None] >= IOU_THRESHOLDS)
        merit = (np.arange(1, size + 1)[:, None] + size * objects["counts"][own]).astype(np.int32)
        starts = np.flatnonzero(np.diff(by[pairs], prepend=-1))
        best = np.maximum.reduceat(able * merit[..., None], starts)
        taken, rows = own[(best - 1) % size], by[pairs[starts]]
        free[(taken[best > 0], *np.nonzero(best)[1:])] = False
        detections["matches"][rows], detections["finds"][rows] = (best > 0) @ bits, (best > size) @ bits
        detections["found"][rows] = np.where(best[:, 0, 0] > size, taken[:, 0, 0], -1)


def best_on_objects(
    own_labels: np.ndarray, own: np.ndarray, labels: np.ndarray, scores: np.ndarray, boxes: np.ndarray, proposals: Any
) -> np.ndarray:
    """Return the `NOTE` on each of the boxes `own`, from unscored detections, best first, and proposals or None."""
    notes, no_crowd = np.full(len(own), np.array((np.nan, -1, 0), NOTE)), np.zeros(len(own), bool)
    if len(own) and len(labels):
        on_it = (shape_ops.iou(boxes, own, no_crowd) >= IOU_THRESHOLDS[0]) & (labels[:, None] != own_labels)
        notes["rival"], notes["rival_score"] = (
            np.where(on_it.any(0), labels[on_it.argmax(0)], -1),
            scores[on_it.argmax(0)],
        )
    if len(own) and proposals is not None:
        notes["proposal"] = shape_ops.iou(proposals, own, no_crowd).max(0) if len(proposals) else 0
    return notes
