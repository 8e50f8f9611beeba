"""Average precision from matched detections, quickly enough to repeat it under hundreds of weights of the images."""

import numpy as np

from .matching import IOU_THRESHOLDS

RECALLS = np.linspace(0, 1, 101)


def average_precisions(curves: np.ndarray, found: np.ndarray, given: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the AP of each curve (K,), at COCO's 101 recalls.

    Args:
        curves: (P,) the curve of each right detection, ascending, and within one curve best first.
        found, given: (P,) the right detections, and all detections, of its curve up to and with it.
        wanted: (K,) the objects of each curve.
    """
    recall = found / wanted[curves]
    recall[recall > 1 - 1e-9] = 1  # sums of weights round
    reached = (100 * recall + 1e-9).astype(np.int32)
    reached += recall >= RECALLS[reached]
    steps = np.where(np.diff(curves, prepend=-1), reached, np.diff(reached, prepend=0))
    best_later = np.maximum.accumulate((found / given - 2 * curves)[::-1])[::-1] + 2 * curves
    return np.bincount(curves, steps * best_later, len(wanted)) / len(RECALLS)


def running_sums(values: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Sum each value with those before it, back to the place that `firsts` gives for it."""
    sums = np.cumsum(values)
    return sums - (sums - values)[firsts]


class Curves:
    """The curves of each IoU threshold and class, for one range of areas.

    Only the detections that match an object differ between the thresholds, so the others are summed once.
    """

    def __init__(self, objects: np.ndarray, detections: np.ndarray, classes: int, area: int) -> None:
        self.classes, own = classes, objects[objects["counts"][:, area]]
        self._object_images, self._object_labels = own["image"].copy(), own["label"].copy()
        self.samples = np.bincount(own["label"], minlength=classes)
        self.images = np.bincount(
            np.unique(own["image"].astype(np.int64) * classes + own["label"]) % classes, minlength=classes
        )
        kept = (detections["finds"][:, area] > 0) | ~detections["spared"][:, area]
        images, labels, finds, matches, spared = (
            *(detections[key][kept] for key in ("image", "label")),
            *(detections[key][kept, area] for key in ("finds", "matches", "spared")),
        )
        bits = 1 << np.arange(len(IOU_THRESHOLDS), dtype=np.uint16)[:, None]
        right, matching = finds & bits > 0, matches & bits > 0
        # How a detection changes the count of those given, beside what it adds if it matches nothing.
        change = (right & spared).astype(np.int8) - (matching & ~right & ~spared)
        thresholds, rows = np.nonzero(right | (change != 0))
        curves, self._is_right = thresholds * classes + labels[rows], right[thresholds, rows]
        self._images, self._counted, self._firsts = images, ~spared, np.searchsorted(labels, labels)
        self._own_images, self._change, self._own_firsts = (
            images[rows],
            change[thresholds, rows],
            np.searchsorted(curves, curves),
        )
        self._rows, self._curves = rows[self._is_right], curves[self._is_right]
        self._right_firsts = np.searchsorted(self._curves, self._curves)

    def __call__(self, weights: np.ndarray) -> np.ndarray:
        """Return the (thresholds, classes) APs under these weights of the images."""
        own = weights[self._own_images]
        given = running_sums(weights[self._images] * self._counted, self._firsts)[self._rows]
        given += running_sums(own * self._change, self._own_firsts)[self._is_right]
        found = running_sums(own[self._is_right], self._right_firsts)
        wanted = np.tile(
            np.bincount(self._object_labels, weights[self._object_images], self.classes), len(IOU_THRESHOLDS)
        )
        return average_precisions(self._curves, found, np.maximum(given, found), wanted).reshape(-1, self.classes)
