"""Checking and scoring a results file: a JSON list of detections, as the LVIS and COCO servers take."""

import mmap
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from hotcoco import mask as rle_ops
from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.evaluation.ap_fixed import make_scorer
from mra_mm.evaluation.average_precision import Scores
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.coco import NO_SEGMENTATION, Box, Id, column, group_by, mask_problem, positions
from mra_mm.formats.json_files import decode_json, describe, encode_json, open_json
from mra_mm.formats.segmentations import checked_area, decode_segmentation, to_rle

_FORMAT = "A results file is a JSON list of objects with image_id, category_id, score, and bbox or segmentation."
# Records are decoded a slice at a time: LVIS val has six million.
_SLICE = 50_000


class _Owner(msgspec.Struct, gc=False):
    image_id: Id


class _Detection(msgspec.Struct, gc=False):
    category_id: Id
    score: float
    bbox: Box | None = None
    segmentation: msgspec.Raw = NO_SEGMENTATION


def score_results(annotations: Annotations, results: Any, iou_type: str, max_per_class: int | None = None) -> Scores:
    """Score a file or list on all images, checking every record. ``max_per_class`` asks for AP-fixed."""
    scorer, file = make_scorer(annotations, iou_type, max_per_class), _ResultsFile(annotations, results)
    order, bounds = group_by(file.images(), len(annotations.image_ids))
    for image in tqdm(range(len(annotations.image_ids)), "Scoring", unit="image", delay=2, leave=False):
        rows = order[bounds[image] : bounds[image + 1]].tolist()
        detections = file.decode(rows, _Detection)
        labels = file.look_up(rows, detections, "category_id", annotations.category_ids)
        read_shapes = file.boxes if iou_type == "bbox" else file.masks
        shapes = read_shapes(rows, detections, annotations.size(image))
        scorer.add(image, labels, file.scores(rows, detections), partial(np.take, shapes, axis=0))
    return scorer.finish()


def _mapped(path: str) -> mmap.mmap | bytes:
    with open_json(path) as file:
        mappable = os.fstat(file.fileno()).st_size > 0  # an empty file or a pipe is not
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if mappable else file.read()


class _ResultsFile:
    """The text of the results, memory-mapped if they are a file. A *row* is a position in its list."""

    def __init__(self, annotations: Annotations, results: Any) -> None:
        is_file = isinstance(results, str | os.PathLike)
        self.annotations, self.path = annotations, os.fspath(results) if is_file else "the results"
        data = _mapped(self.path) if is_file else encode_json(results, self.path)
        self.records: list[msgspec.Raw] = decode_json(data, list[msgspec.Raw], self.path, _FORMAT)
        self._decoders = {kind: msgspec.json.Decoder(kind, strict=False) for kind in (_Owner, _Detection)}

    def images(self) -> np.ndarray:
        """Return the image of each row."""
        parts = [np.zeros(0, np.int64)]
        for start in range(0, len(self.records), _SLICE):
            rows = range(len(self.records))[start : start + _SLICE]
            parts.append(self.look_up(rows, self.decode(rows, _Owner), "image_id", self.annotations.image_ids))
        return np.concatenate(parts)

    def decode(self, rows: Sequence[int], kind: Any) -> list[Any]:
        decode, decoded = self._decoders[kind].decode, []
        for row in rows:
            try:
                decoded.append(decode(self.records[row]))
            except msgspec.ValidationError as error:
                raise UserError(f"{self.path}: {describe(error, f'results[{row}]')}. {_FORMAT}") from None
        return decoded

    def look_up(self, rows: Sequence[int], records: list[Any], field: str, ids: np.ndarray) -> np.ndarray:
        found = positions(ids, column(records, field, np.int64))
        if (found < 0).any():
            first = int(found.argmin())
            raise UserError(
                f"{self.path}: results[{rows[first]}] has {field} {getattr(records[first], field)}, which is not in "
                f"{self.annotations.path}. Use that file's ids, or the annotation file that the results were made for."
            )
        return found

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
