"""Checking and scoring a results file: a JSON list of detections, as the LVIS and COCO servers take."""

import mmap
import os
from collections.abc import Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from hotcoco import mask as rle_ops
from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.evaluation.ap_fixed import make_scorer
from mra_mm.evaluation.average_precision import NO_CAP, Scores, best, max_per_image
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.ids import Id
from mra_mm.formats.json_files import decode_json, describe, encode_json, open_json
from mra_mm.formats.records import NO_SEGMENTATION, column, mask_problem
from mra_mm.formats.segmentations import Coordinate, checked_area, decode_segmentation, to_rle
from mra_mm.ops.ranges import group_by

from .keeper import Keeper, side_notes
from .own_predictions import from_own_predictions, is_own_predictions
from .result_ids import Notes, category_labels, result_images

_FORMAT = "A results file is a JSON list of objects with image_id, category_id, score, and bbox or segmentation."
# Records are decoded a slice at a time: LVIS val has six million.
_SLICE = 50_000
_IMAGE_KEY, _CATEGORY_KEY = attrgetter("image_id", "file_name"), attrgetter("category_id")


class _Owner(msgspec.Struct, gc=False):
    category_id: Id
    image_id: Id | None = None
    file_name: str | None = None


class _Detection(msgspec.Struct, gc=False):
    score: float
    bbox: tuple[Coordinate, Coordinate, Coordinate, Coordinate] | None = None
    segmentation: msgspec.Raw = NO_SEGMENTATION


def score_results(
    annotations: Annotations,
    results: Any,
    iou_type: str,
    max_per_class: int | None = None,
    max_detections: int | None = None,
    category_ids: str | None = None,
    notes: Notes | None = None,
    keeper: Keeper | None = None,
    side: dict[int, np.ndarray] | None = None,
) -> Scores:
    """Score a file or list on all images, checking every record. The options are `evaluate`'s.

    What was assumed about the results is added to `notes`. `keeper` gets each sample's result, and `side` each
    image's `side_notes`.
    """
    notes = [] if notes is None else notes
    scorer = make_scorer(annotations, iou_type, max_per_class, max_detections)
    scorer.keeper, file = keeper, _ResultsFile(annotations, results, notes)
    images, every_label = file.images_and_labels(category_ids, notes)
    order, bounds = group_by(images, len(annotations.image_ids))
    for image in tqdm(range(len(annotations.image_ids)), "Scoring", unit="image", delay=2, leave=False):
        rows = order[bounds[image] : bounds[image + 1]].tolist()
        detections, labels = file.decode(rows, _Detection), every_label[rows]
        read_shapes = file.boxes if iou_type == "bbox" else file.masks
        shapes = read_shapes(rows, detections, annotations.size(image))
        scorer.add(image, labels, scores := file.scores(rows, detections), partial(np.take, shapes, axis=0))
        if side is not None:
            boxes = shapes if iou_type == "bbox" else file.boxes(rows, detections, annotations.size(image))
            own = best(scores, NO_CAP if max_per_class else max_per_image(annotations, max_detections))
            side[image] = side_notes(annotations, image, labels[own], scores[own], boxes[own])
    return scorer.finish()


def _mapped(path: str) -> mmap.mmap | bytes:
    with open_json(path) as file:
        mappable = os.fstat(file.fileno()).st_size > 0  # an empty file or a pipe is not
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mappable else file.read()


class _ResultsFile:
    """The text of the results, memory-mapped if they are a file. A *row* is a position in its list."""

    def __init__(self, annotations: Annotations, results: Any, notes: Notes) -> None:
        is_file = isinstance(results, str | os.PathLike)
        self.annotations, self.path = annotations, os.fspath(results) if is_file else "the results"
        data = _mapped(self.path) if is_file else encode_json(results, self.path)
        self.records: list[msgspec.Raw] = decode_json(data, list[msgspec.Raw], self.path, _FORMAT)
        self._is_ours = bool(self.records) and is_own_predictions(self.records[0])
        if self._is_ours:
            self.records = from_own_predictions(self.records, annotations, self.path, notes)
        self._decoders = {kind: msgspec.json.Decoder(kind, strict=False) for kind in (_Owner, _Detection)}

    def images_and_labels(self, category_ids: str | None, notes: Notes) -> tuple[np.ndarray, np.ndarray]:
        """Return the image and the label of each row."""
        # Each distinct value is looked up once. It is known by the first row that has it.
        first_of_image: dict[tuple[Id | None, str | None], int] = {}
        first_of_category: dict[Id, int] = {}
        images, categories = np.zeros((2, len(self.records)), np.int64)
        for start in range(0, len(self.records), _SLICE):
            rows = range(len(self.records))[start : start + _SLICE]
            owners = self.decode(rows, _Owner)
            images[start : rows.stop] = list(map(first_of_image.setdefault, map(_IMAGE_KEY, owners), rows))
            categories[start : rows.stop] = list(map(first_of_category.setdefault, map(_CATEGORY_KEY, owners), rows))
        found, by_name = result_images(self.annotations, first_of_image, self.path, notes)
        category_ids = "file" if self._is_ours else category_ids
        labels = category_labels(self.annotations, first_of_category, category_ids, by_name, self.path, notes)
        return (
            found[np.searchsorted(list(first_of_image.values()), images)],
            labels[np.searchsorted(list(first_of_category.values()), categories)],
        )

    def decode(self, rows: Sequence[int], kind: Any) -> list[Any]:
        decode, decoded = self._decoders[kind].decode, []
        for row in rows:
            try:
                decoded.append(decode(self.records[row]))
            except msgspec.DecodeError as error:
                raise UserError(f"{self.path}: {describe(error, f'results[{row}]')}. {_FORMAT}") from None
        return decoded

    def scores(self, rows: list[int], detections: list[_Detection]) -> np.ndarray:
        scores = column(detections, "score", np.float64)
        if not np.isfinite(scores).all():
            row = rows[np.isfinite(scores).argmin()]
            raise UserError(f"{self.path}: results[{row}].score is NaN or infinite. Scores must be finite numbers.")
        return scores

    def boxes(self, rows: list[int], detections: list[_Detection], size: tuple[int, int]) -> np.ndarray:
        """Return (N, 4) boxes. A record without one takes its mask's, as in lvis-api."""
        boxes = [
            detection.bbox or rle_ops.toBbox(self._mask(row, detection, size, "Add it or a bbox."))
            for row, detection in zip(rows, detections, strict=True)
        ]
        return np.array(boxes, np.float64).reshape(-1, 4)

    def masks(self, rows: list[int], detections: list[_Detection], size: tuple[int, int]) -> np.ndarray:
        """Return (N,) RLE dicts."""
        cure = "Add it, or score boxes with --iou-type bbox."
        return np.array([self._mask(row, d, size, cure) for row, d in zip(rows, detections, strict=True)], object)

    def _mask(self, row: int, detection: _Detection, size: tuple[int, int], cure: str) -> dict[str, Any]:
        if detection.segmentation == NO_SEGMENTATION:
            raise UserError(f"{self.path}: results[{row}] has no segmentation. {cure}")
        try:
            mask = to_rle(decode_segmentation(detection.segmentation), *size)
            checked_area(mask, *size)
        except ValueError as error:
            raise UserError(f"{self.path}: {mask_problem(error, f'results[{row}]')}") from None
        return mask
