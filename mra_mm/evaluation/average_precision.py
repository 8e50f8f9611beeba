"""Average precision of detections, matched image by image with hotcoco.

LVIS files are scored as lvis-api does (Gupta et al. 2019), COCO files as pycocotools does (Lin et al. 2014).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import hotcoco
import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.records import NOT_SCORED_AREA
from mra_mm.formats.segmentations import to_rle
from mra_mm.longtail.groups import LVIS_GROUPS

from .keeper import Keeper

IOU_TYPES = ("bbox", "segm")
OVERALL_KEYS = ("AP", "AP50", "AP75", "APs", "APm", "APl")
GROUP_KEYS = {"r": "APr", "c": "APc", "f": "APf"}
LVIS_MAX_PER_IMAGE = 300
COCO_MAX_PER_CLASS = 100
NO_CAP = 2**31 - 1

Shapes = Callable[[np.ndarray], Sequence[Any] | Any]


@dataclass(frozen=True)
class Scores:
    """The values of ``OVERALL_KEYS``, None where no instance counts, and each label's AP (C,), there NaN."""

    overall: dict[str, float | None]
    per_class: np.ndarray

    def summary(self, groups: np.ndarray) -> dict[str, float | None]:
        """Add the mean AP of each frequency group. ``groups`` (C,) holds "r", "c", "f" or "" for each label."""
        members = {key: self.per_class[(groups == g) & ~np.isnan(self.per_class)] for g, key in GROUP_KEYS.items()}
        return self.overall | {key: float(ap.mean()) if len(ap) else None for key, ap in members.items()}


def per_class_records(annotations: Annotations, groups: np.ndarray, scores: dict[str, Scores]) -> list[dict[str, Any]]:
    """Return each class's ``id``, ``name``, ``group`` and AP for each IoU type, with None where it has no value."""
    ids, group_names = (
        list(map(annotations.category_keys.own, range(len(annotations.names)))),
        dict(zip(GROUP_KEYS, LVIS_GROUPS, strict=True)),
    )
    per_class = {f"{iou_type}_AP": each.per_class.tolist() for iou_type, each in scores.items()}
    return [
        {"id": ids[label], "name": name, "group": group_names.get(groups[label])}
        | {key: None if np.isnan(values[label]) else values[label] for key, values in per_class.items()}
        for label, name in enumerate(annotations.names)
    ]


def check_scorable(annotations: Annotations, iou_type: str) -> None:
    """Refuse a file that lacks the ground truth for an IoU type."""
    if not len(annotations.labels):
        raise UserError(f"{annotations.path} has no annotations to score against. Use the file of a labelled split.")
    if iou_type == "segm" and not annotations.has_mask.any():
        raise UserError(f"{annotations.path} has no masks, so 'segm' cannot be scored. Score 'bbox' only.")


def protocol_cap(annotations: Annotations) -> int:
    """LVIS caps an image's detections, and COCO those of each class in an image."""
    return LVIS_MAX_PER_IMAGE if annotations.federated else COCO_MAX_PER_CLASS


def max_per_image(annotations: Annotations, max_detections: int | None = None) -> int:
    """Return how many of an image's best detections count. `max_detections` takes the protocol's place."""
    return max_detections or LVIS_MAX_PER_IMAGE if annotations.federated else NO_CAP


def most_under_cap(annotations: Annotations) -> int:
    """Return the most objects that compete for one cap's places."""
    images, labels = annotations.instance_labels()
    rivals = images if annotations.federated else images * len(annotations.names) + labels
    return int(np.unique(rivals, return_counts=True)[1].max(initial=0))


def cap_note(annotations: Annotations, max_detections: int | None, option: str) -> list[str]:
    """Return a sentence if even perfect detections would not score 1."""
    most, cap = most_under_cap(annotations), max_detections or protocol_cap(annotations)
    which = "" if annotations.federated else " of one class"
    binds = f"The cap of {cap} detections binds: an image has {most} objects{which}, so AP cannot reach 1."
    return [f"{binds} Raise it with {option}; the scores are then not the protocol's."] if most > cap else []


def scored_labels(annotations: Annotations, image: int) -> np.ndarray | None:
    """Return the sorted labels whose detections can affect an image's score, or None for all."""
    if not annotations.federated:
        return None
    return np.union1d(annotations.labels[_truth_rows(annotations, image)], annotations.negative_labels(image))


def best(scores: np.ndarray, limit: int) -> np.ndarray:
    """Return the positions of the ``limit`` best scores. Among equal scores the earlier comes first."""
    return np.argsort(-scores, kind="stable")[:limit]


def _truth_rows(annotations: Annotations, image: int) -> np.ndarray:
    rows = annotations.rows(image)
    # lvis-api sees neither annotations nor detections of zero area.
    return rows[annotations.areas[rows] > 0] if annotations.federated else rows


class Scorer:
    """Matches one image's detections at a time, and keeps only what the precision curves need.

    Attributes:
        keeper: Set it before the first image, to also keep each sample's result.
    """

    keeper: Keeper | None = None

    def __init__(self, annotations: Annotations, iou_type: str, max_detections: int | None = None) -> None:
        check_scorable(annotations, iou_type)
        self.annotations, self.iou_type = annotations, iou_type
        self._cap, self._image_cap = (
            max_detections or protocol_cap(annotations),
            max_per_image(annotations, max_detections),
        )
        self._class_cap = NO_CAP if annotations.federated else self._cap
        # Ties between images go by image id. Ranks keep that order, and suit hotcoco whatever the ids are.
        self._image_ranks = np.argsort(np.argsort(annotations.image_ids))
        params = hotcoco.Params(iou_type)
        params.max_dets = [self._cap]
        self._categories = [{"id": label, "name": str(label)} for label in range(len(annotations.names))]
        self._stream = hotcoco.StreamingEval(self._categories, iou_type, annotations.federated, params)

    def add(
        self,
        image: int,
        labels: np.ndarray,
        scores: np.ndarray,
        shapes: Shapes,
        everything: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        """Match all of an image's detections. Every image must be added, also one without any.

        Args:
            labels: (N,), with -1 for a class that the annotation file lacks.
            scores: (N,)
            shapes: Given the positions (K,) of the detections that count, returns their boxes (K, 4) as x, y, width,
                height, or their RLE masks. LVIS scores few of an image's detections, so few masks need encoding.
            everything: The labels and scores from before a model dropped what is not scored. AP-fixed reads them.
        """
        keep = self._scored(image, labels, scores, self._image_cap)
        self._stream.update(*self._records(image, labels[keep], scores[keep], shapes(keep)))

    def state(self) -> Any:
        """Return the matches so far, for ``finish`` in another process."""
        return self._stream.to_bytes(), self.keeper and self.keeper.images

    def finish(self, other_states: Iterable[Any] = ()) -> Scores:
        """Score this scorer's images and those of the other states, each image once. This uses the scorer up."""
        stream, others = self._stream, []
        for state, kept in other_states:
            others.append(hotcoco.StreamingEval.from_bytes(state))
            if self.keeper:
                self.keeper.images |= kept
        if others:
            stream = hotcoco.StreamingEval.merge([*others, stream])  # of a repeated image it keeps the last
        return self._summarise(stream.finalize())

    def _summarise(self, evaluation: hotcoco.COCOeval) -> Scores:
        evaluation.accumulate()
        evaluation.summary_lines()  # summarize(), without its printing
        values = {key: value for key, value in evaluation.get_results(per_class=True).items() if value >= 0}
        per_class = [values.get(f"AP/{label}", np.nan) for label in range(len(self.annotations.names))]
        return Scores({key: values.get(key) for key in OVERALL_KEYS}, np.array(per_class))

    def _scored(self, image: int, labels: np.ndarray, scores: np.ndarray, cap: int) -> np.ndarray:
        keep, wanted = best(scores, cap), scored_labels(self.annotations, image)
        return keep[labels[keep] >= 0 if wanted is None else np.isin(labels[keep], wanted)]

    def _records(self, image: int, labels: np.ndarray, scores: np.ndarray, shapes: Any) -> tuple[Any, Any, Any]:
        """Return the image, its truth and its detections as hotcoco takes them."""
        record = self._image_record(image)
        truth = self._truth(image, record["id"])
        if self.annotations.federated and len(labels):  # lvis-api sees no detection of zero area
            seen = shapes[:, 2] * shapes[:, 3] > 0 if self.iou_type == "bbox" else hotcoco.mask.area(list(shapes)) > 0
            labels, scores, shapes = labels[seen], scores[seen], np.asarray(shapes)[seen]
        if self.keeper:
            self.keeper.add(image, truth, labels, scores, shapes, self._class_cap)
        return [record], truth, self._detections(record["id"], labels, scores, shapes)

    def _image_record(self, image: int) -> dict[str, Any]:
        height, width = self.annotations.size(image)
        return {
            "id": int(self._image_ranks[image]),
            "height": height,
            "width": width,
            "neg_category_ids": self.annotations.negative_labels(image).tolist(),
            "not_exhaustive_category_ids": self.annotations.not_exhaustive_labels(image).tolist(),
        }

    def _truth(self, image: int, image_id: int) -> list[dict[str, Any]]:
        annotations = self.annotations
        rows = _truth_rows(annotations, image)
        areas, crowd = annotations.areas[rows], annotations.crowd[rows]
        if annotations.federated:
            # lvis-api has no crowds, and treats an "ignore" annotation like one outside every range of areas.
            areas, crowd = np.where(annotations.ignore[rows], NOT_SCORED_AREA, areas), np.zeros_like(crowd)
        fields = (rows + 1, annotations.labels[rows], annotations.boxes[rows], areas, crowd.astype(int))
        truth = [
            {"id": id_, "image_id": image_id, "category_id": label, "bbox": box, "area": area, "iscrowd": is_crowd}
            for id_, label, box, area, is_crowd in zip(*(field.tolist() for field in fields), strict=True)
        ]
        if self.iou_type == "segm":
            size = annotations.size(image)
            for record, row in zip(truth, rows.tolist(), strict=True):
                mask = annotations.segmentation(row)
                if not mask and annotations.is_box_only(row):  # neither found nor missed, whatever lies in its box
                    x, y, width, height = record["bbox"]
                    mask = [[x, y, x + width, y, x + width, y + height, x, y + height]]
                    record.update(area=NOT_SCORED_AREA, iscrowd=int(not annotations.federated))
                record["segmentation"] = to_rle(mask, *size) if self.keeper or not mask else mask
        return truth

    def _detections(self, image_id: int, labels: np.ndarray, scores: np.ndarray, shapes: Any) -> Any:
        if self.iou_type == "bbox":
            return np.column_stack([np.full(len(labels), image_id), shapes, scores, labels]).astype(np.float64)
        # With no "bbox" in a record, its size is the mask's area.
        return [
            {"image_id": image_id, "category_id": label, "score": score, "segmentation": mask}
            for label, score, mask in zip(labels.tolist(), scores.tolist(), shapes, strict=True)
        ]
