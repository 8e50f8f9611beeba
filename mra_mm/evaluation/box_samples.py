"""A detector's result on each object and each detection."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from mra_mm.longtail.groups import LVIS_GROUPS

from . import box_errors
from .intervals import Measure, image_weights
from .matching import AREAS
from .precision_curves import Curves
from .samples import Decisions, Point, Samples

THRESHOLDS = (1 / (1 + np.exp(-np.linspace(-9, 5, 141)))).round(6)
PULL = 20  # a class's own F1 and its group's count equally at this many objects; likewise a group's and all classes'
BLUR = 2.0  # of the F1 curves, in steps of `THRESHOLDS`, so that no threshold sits just under one lucky score


@dataclass
class BoxSamples(Samples):
    """Attributes:
    sizes: (I, 2) each image's height and width.
    model_labels: (M,) the label here of each of the model's classes, or -1.
    objects, bbox: `OBJECT` and `DETECTION` rows, as matched by their boxes, or None.
    mask_objects, segm: The same, as matched by their masks.
    """

    sizes: np.ndarray
    model_labels: np.ndarray
    objects: np.ndarray | None = None
    bbox: np.ndarray | None = None
    mask_objects: np.ndarray | None = None
    segm: np.ndarray | None = None

    unit, kinds, group_names = 1, box_errors.KINDS, LVIS_GROUPS

    @property
    def tables(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        both = dict(bbox=(self.objects, self.bbox), segm=(self.mask_objects, self.segm))
        return {
            kind: (objects, found)
            for kind, (objects, found) in both.items()
            if objects is not None and found is not None
        }

    @property
    def judged(self) -> tuple[np.ndarray, np.ndarray]:
        """Mistakes and thresholds go by the boxes, if those were scored."""
        return next(iter(self.tables.values()))

    def measures(self, resampled: bool = True, groups: Mapping[str, str] | None = None) -> dict[str, Measure]:
        found, own = dict[str, Measure](), self.regrouped(groups)
        for kind, table in self.tables.items():
            curves = [Curves(*table, len(self.names), area) for area in range(len(AREAS))]
            rows = []
            for weights in image_weights(len(self.sizes), resampled):
                whole, *by_area = (each(weights) for each in curves)
                rows.append([whole.mean(0), whole[0], whole[5], *(each.mean(0) for each in by_area)])
            values = zip(np.stack(rows, 1), [curves[0]] * 2 + curves, strict=True)
            scores = dict(
                zip(
                    ("", "50", "75", *"sml"), (Measure(each, of.images, of.samples) for each, of in values), strict=True
                )
            )
            scores |= {group[0]: scores[""].only(own == group) for group in LVIS_GROUPS}
            found |= {
                f"{kind}_AP{key}": each.only(each.samples > 0) for key, each in scores.items() if each.samples.any()
            }
        return found

    def class_scores(self, measures: dict[str, Measure]) -> dict[str, tuple[np.ndarray, Measure]]:
        labels = {f"{kind}_AP": np.unique(own["label"][own["counts"][:, 0]]) for kind, (own, _) in self.tables.items()}
        return {key: (own, measures[key]) for key, own in labels.items() if key in measures}

    def mistakes(self) -> np.ndarray:
        return box_errors.faults(*self.judged)

    def costs(self) -> np.ndarray:
        return box_errors.costs(*self.judged, len(self.names))

    def proposal_recalls(self) -> np.ndarray:
        """Return the share (C,) of each class's objects that a proposal overlaps by half, or NaN."""
        objects = self.judged[0]
        own = objects[objects["counts"][:, 0] & ~np.isnan(objects["proposal"])]
        every = np.bincount(own["label"], minlength=len(self.names))
        return np.bincount(own["label"], own["proposal"] >= 0.5, len(every)) / np.where(every, every, np.nan)

    def choose_point(self) -> Point:
        """Each class takes the threshold with the best F1, in a blend of its own curve and its group's."""
        from scipy.ndimage import gaussian_filter1d

        right, given, wanted = self._counts(
            lambda found: np.searchsorted(THRESHOLDS, found["score"], "right"), len(THRESHOLDS)
        )
        curves = gaussian_filter1d(2 * right / np.maximum(given + wanted[:, None], 1), BLUR, mode="nearest")
        overall = curves[wanted > 0].mean(0) if wanted.any() else -np.abs(THRESHOLDS - 0.5)
        for members in (np.array(self.groups) == group for group in set(self.groups)):
            seen = members & (wanted > 0)
            group = (wanted[seen].sum() * curves[seen].sum(0) / max(1, seen.sum()) + PULL * overall) / (
                wanted[seen].sum() + PULL
            )
            curves[members] = wanted[members, None] * curves[members] + PULL * group
        # Of equally good ones the highest is taken, since lower ones only let more through.
        chosen = THRESHOLDS[::-1][np.vstack([curves, overall])[:, ::-1].argmax(1)]
        return dict(thresholds=chosen[self.model_labels].tolist())

    def thresholds(self, point: Point) -> np.ndarray:
        """Return them (C,) by the labels here. `point` may also have one `threshold` for all."""
        own = np.full(len(self.names) + 1, point.get("threshold", 1.0))
        own[self.model_labels] = point.get("thresholds", own[0])
        return own[:-1]

    def decisions(self, point: Point) -> Decisions | None:
        if not point:
            return None
        right, given, wanted = self._counts(lambda found: found["score"] >= self.thresholds(point)[found["label"]], 1)
        return Decisions(right[:, 0], given[:, 0], wanted)

    def _counts(self, passed: Callable[[np.ndarray], np.ndarray], steps: int) -> Decisions:
        """Count (C, steps) at IoU 0.5, given how many of some rising thresholds each detection passes."""
        (objects, found), classes = self.judged, len(self.names)
        right, false = found["found"] >= 0, (found["matches"][:, 0] & 1 == 0) & ~found["spared"][:, 0]
        cells = found["label"] * (steps + 1) + passed(found)
        tallies = (
            np.bincount(cells[each], minlength=classes * (steps + 1)).reshape(classes, -1)
            for each in (right, right | false)
        )
        wanted = np.bincount(objects["label"][objects["counts"][:, 0]], minlength=classes)
        right_ones, given = (each[:, :0:-1].cumsum(1)[:, ::-1] for each in tallies)
        return Decisions(right_ones, given, wanted)
