"""AP-fixed (Dave et al., "Evaluating Large-Vocabulary Object Detectors: The Devil is in the Details", 2021).

Each class keeps its best detections over the whole set, and an image has no cap. So a class's AP no longer depends on
how its scores compare with other classes'.
"""

from collections.abc import Iterable
from typing import Any

import hotcoco
import numpy as np

from mra_mm.errors import UserError
from mra_mm.evaluation.average_precision import LVIS_MAX_PER_IMAGE, NO_CAP, Scorer, Scores, Shapes
from mra_mm.formats.annotations import Annotations
from mra_mm.ops.ranges import group_by

MAX_PER_CLASS = 10_000
_CANDIDATE = np.dtype([("image", np.int32), ("label", np.int32), ("score", np.float64)])


def make_scorer(
    annotations: Annotations, iou_type: str, max_per_class: int | None, max_detections: int | None = None
) -> Scorer:
    """Return the scorer of AP-fixed, or without `max_per_class` that of the usual AP."""
    check_caps(max_per_class, max_detections)
    if max_per_class is not None:
        return FixedScorer(annotations, iou_type, max_per_class)
    if annotations.federated and (max_detections or 0) > LVIS_MAX_PER_IMAGE:  # past what hotcoco's stream takes
        return FixedScorer(annotations, iou_type, NO_CAP, max_detections or 0)
    return Scorer(annotations, iou_type, max_detections)


def check_caps(max_per_class: int | None, max_detections: int | None) -> None:
    if max_per_class is not None and (type(max_per_class) is not int or max_per_class < 1):
        raise UserError(f"AP-fixed keeps a positive number of detections a class, such as 10000, not {max_per_class}.")
    if max_detections is not None and (type(max_detections) is not int or not 0 < max_detections <= NO_CAP):
        raise UserError(f"The cap on detections is a positive number, such as 1000, not {max_detections}.")
    if max_per_class and max_detections:
        raise UserError("AP-fixed has no cap on an image's detections. Leave out one of the two.")


class FixedScorer(Scorer):
    """Holds back the detections that are scored until each class's cut is known. Those tied with the last one stay.

    The others only compete for places, so their scores alone are kept, and only while they are among the best.
    """

    def __init__(
        self, annotations: Annotations, iou_type: str, max_per_class: int = MAX_PER_CLASS, per_image: int = NO_CAP
    ) -> None:
        super().__init__(annotations, iou_type)
        self.max_per_class, self._image_cap, self._class_cap = max_per_class, per_image, NO_CAP
        self._held: dict[int, tuple[np.ndarray, np.ndarray, Any]] = {}
        self._candidates, self._num_candidates = [np.zeros(0, _CANDIDATE)], 0
        self._cuts = np.full(len(annotations.names), -np.inf)

    def add(
        self,
        image: int,
        labels: np.ndarray,
        scores: np.ndarray,
        shapes: Shapes,
        everything: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        keep = self._scored(image, labels, scores, self._image_cap)
        self._held[image] = labels[keep], scores[keep], shapes(keep)
        labels, scores = everything or (labels, scores)
        rivals = (labels >= 0) & (scores >= self._cuts[labels])
        self._candidates.append(
            np.rec.fromarrays([np.full(rivals.sum(), image), labels[rivals], scores[rivals]], _CANDIDATE)
        )
        self._num_candidates += rivals.sum()
        if self._num_candidates > self.max_per_class * len(self._cuts):
            self._prune()

    def state(self) -> Any:
        self._prune()
        return self._held, self._candidates[0]

    def finish(self, other_states: Iterable[Any] = ()) -> Scores:
        for held, candidates in other_states:
            self._candidates.append(candidates[~np.isin(candidates["image"], list(self._held))])
            self._held = held | self._held
            self._prune()
        self._prune()
        # hotcoco's stream always caps an LVIS image at 300, so all images are matched at once.
        images, truths, found = zip(*map(self._records_above_cuts, self._held), strict=True)
        truth = hotcoco.COCO(dict(images=_joined(images), annotations=_joined(truths), categories=self._categories))
        results = hotcoco.LVISResults(truth, np.concatenate(found) if self.iou_type == "bbox" else _joined(found), None)
        evaluation = hotcoco.COCOeval(truth, results, self.iou_type, lvis_style=self.annotations.federated)
        evaluation.params.max_dets = [NO_CAP]
        evaluation.evaluate()
        return self._summarise(evaluation)

    def _records_above_cuts(self, image: int) -> tuple[Any, Any, Any]:
        labels, scores, shapes = self._held[image]
        keep = np.flatnonzero(scores >= self._cuts[labels])
        return self._records(image, labels[keep], scores[keep], np.asarray(shapes)[keep])

    def _prune(self) -> None:
        candidates = np.concatenate(self._candidates)
        order, bounds = group_by(candidates["label"], len(self._cuts))
        for label in np.flatnonzero(np.diff(bounds) >= self.max_per_class):
            own = candidates["score"][order[bounds[label] : bounds[label + 1]]]
            self._cuts[label] = np.partition(own, -self.max_per_class)[-self.max_per_class]
        self._candidates = [candidates[candidates["score"] >= self._cuts[candidates["label"]]]]
        self._num_candidates = 0


def _joined(parts: Iterable[list[Any]]) -> list[Any]:
    return [item for part in parts for item in part]
