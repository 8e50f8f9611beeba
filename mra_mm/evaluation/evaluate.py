"""`mra_mm.evaluate`: scoring a list of detections. It needs neither torch nor mmdet."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mra_mm.arguments import Echo, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.data_set import choose_part
from mra_mm.formats.sources import read_annotations
from mra_mm.longtail.groups import LVIS_THRESHOLDS

from . import analysis
from .analysis_text import analyse, support_line
from .ap_fixed import MAX_PER_CLASS
from .average_precision import IOU_TYPES, cap_note, per_class_records
from .class_groups import groups_from_file
from .keeper import Keeper, box_samples
from .result_ids import CATEGORY_IDS
from .results_file import score_results
from .score_table import class_table, group_support, group_table


@as_user_errors()
def evaluate(
    annotations: Any,
    results: Any,
    iou_type: str | None = None,
    *,
    part: str | None = None,
    train_annotations: Any = None,
    group_thresholds: Sequence[int] | None = None,
    fixed: bool = False,
    max_per_class: int | None = None,
    max_detections: int | None = None,
    category_ids: str | None = None,
    per_class: bool = False,
    intervals: bool = False,
    errors: bool = False,
    threshold: float | None = None,
    echo: Echo = silent,
) -> dict[str, Any]:
    """Return `AP`, `AP50`, `AP75`, `APs`, `APm`, `APl`, `APr`, `APc` and `APf` as fractions, None for an empty group.

    Args:
        annotations: A detection set that `inspect` reads, a COCO file's content, or a `COCO` or `LVIS` object.
        results: COCO's results, Ultralytics' or those of our `predict`: the file, or its content.
        iou_type: "bbox" or "segm". By default masks, if the annotations have any.
        part: "val", "test" or "train", where the annotations hold several. By default the first of those.
        train_annotations: The training set, whose counts give the frequency groups. An LVIS file states its own.
        group_thresholds: The most training images of a rare and of a common class. By default 10 and 100.
        fixed: Give AP-fixed, which caps each class over the whole set, and not each image.
        max_per_class: AP-fixed with this cap, in place of 10,000.
        max_detections: In place of the protocol's cap, which is 300 an image in LVIS and 100 a class and image in COCO.
        category_ids: How the results number the classes: as the "file" does, or by position, "from-0" or "from-1".
        per_class: Add `classes`, with each one's AP.
        intervals: Add each score's 95% interval under `intervals`, and its classes and objects under `support`.
        errors: Add the mistakes by kind, under `errors`, `error_costs` and `class_errors`.
        threshold: Also add precision, recall and F1 of the detections from this score up, under `operating_point`.
    """
    if iou_type not in (None, *IOU_TYPES):
        raise UserError(f"iou_type is 'bbox' or 'segm', not {iou_type!r}.")
    if group_thresholds and train_annotations is None:
        raise UserError("--group-thresholds counts training images, so it needs --train-annotations.")
    if category_ids not in (None, *CATEGORY_IDS):
        raise UserError(f"category_ids is one of {', '.join(CATEGORY_IDS)}, not {category_ids!r}.")
    point = analysis.given_point(threshold)
    errors = errors or bool(point)
    truth = _read(annotations, "the annotations", (part,) if part else ("val", "test", "train"))
    if train_annotations is not None:
        training = _read(train_annotations, "the training annotations", ("train",))
        groups = groups_from_file(truth, training, group_thresholds or LVIS_THRESHOLDS)
    else:
        groups = truth.frequencies if truth.has_groups else np.full(len(truth.names), "")
    iou_type = iou_type or ("segm" if truth.has_mask.any() else "bbox")
    max_per_class, notes = MAX_PER_CLASS if fixed and max_per_class is None else max_per_class, list(truth.notes)
    keeper, side = Keeper(truth) if intervals or errors else None, dict[int, np.ndarray]()
    options = max_per_class, max_detections, category_ids, notes, keeper, side if errors else None
    scores = score_results(truth, results, iou_type, *options)
    notes += [] if max_per_class else cap_note(truth, max_detections, "--max-detections")
    notes += ["APr, APc and APf need the training set of this file: pass --train-annotations."] if "" in groups else []
    for note in notes:
        print(note, file=sys.stderr)
    summary: dict[str, Any] = scores.summary(groups)
    table = group_table({f"{iou_type}_{key}": value for key, value in summary.items()})
    if per_class:
        summary["classes"] = per_class_records(truth, groups, {iou_type: scores})
        echo(class_table(summary["classes"], iou_type) + "\n")
    echo(f"{table}\n\n{support_line(group_support(truth, groups))}")
    if keeper:
        samples = box_samples({iou_type: keeper}, side, groups, np.arange(len(groups)), {})
        more, text = analyse(samples, lambda key: key.partition("_")[2], intervals, errors, point)
        echo(f"\n{text}")
        summary |= more
    return summary


def _read(given: Any, name: str, parts: tuple[str, ...]) -> Annotations:
    if not isinstance(given, str | os.PathLike):
        return Annotations.from_object(getattr(given, "dataset", given), name)
    if not os.path.isdir(given):
        return read_annotations(os.fspath(given), *parts)
    if (source := choose_part(Path(given), parts)).task != "detection":
        raise UserError(f"{source} has no boxes. Score a classifier with mra-mm test.")
    return source.annotations()
