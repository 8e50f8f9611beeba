"""`mra_mm.evaluate`: scoring a list of detections. It needs neither torch nor mmdet."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from mra_mm.arguments import Echo, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.annotations import Annotations
from mra_mm.longtail.groups import LVIS_THRESHOLDS

from .ap_fixed import MAX_PER_CLASS
from .average_precision import IOU_TYPES, per_class_records
from .class_groups import groups_from_file
from .results_file import score_results
from .score_table import class_table, group_table


@as_user_errors()
def evaluate(
    annotations: Any,
    results: Any,
    iou_type: str | None = None,
    *,
    train_annotations: Any = None,
    group_thresholds: Sequence[int] | None = None,
    fixed: bool = False,
    max_per_class: int | None = None,
    per_class: bool = False,
    echo: Echo = silent,
) -> dict[str, Any]:
    """Return `AP`, `AP50`, `AP75`, `APs`, `APm`, `APl`, `APr`, `APc` and `APf` as fractions, None for an empty group.

    Args:
        annotations: An LVIS or COCO file, its content as a dictionary, or a `COCO` or `LVIS` object.
        results: A results file, or its content: a list of dictionaries.
        iou_type: "bbox" or "segm". By default masks, if the annotations have any.
        train_annotations: The training set, whose counts give the frequency groups. An LVIS file states its own.
        group_thresholds: The most training images of a rare and of a common class. By default 10 and 100.
        fixed: Give AP-fixed, which caps each class over the whole set, and not each image.
        max_per_class: AP-fixed with this cap, in place of 10,000.
        per_class: Add `classes`, with each one's AP.
    """
    if iou_type not in (None, *IOU_TYPES):
        raise UserError(f"iou_type is 'bbox' or 'segm', not {iou_type!r}.")
    if group_thresholds and train_annotations is None:
        raise UserError("--group-thresholds counts training images, so it needs --train-annotations.")
    truth = _read(annotations, "the annotations")
    if train_annotations is not None:
        training = _read(train_annotations, "the training annotations")
        groups = groups_from_file(truth, training, group_thresholds or LVIS_THRESHOLDS)
    else:
        groups = truth.frequencies if truth.has_groups else np.full(len(truth.names), "")
    iou_type = iou_type or ("segm" if truth.has_mask.any() else "bbox")
    scores = score_results(
        truth, results, iou_type, MAX_PER_CLASS if fixed and max_per_class is None else max_per_class
    )
    if "" in groups:
        print("APr, APc and APf need the training set of this file: pass --train-annotations.", file=sys.stderr)
    summary: dict[str, Any] = scores.summary(groups)
    table = group_table({f"{iou_type}_{key}": value for key, value in summary.items()})
    if per_class:
        summary["classes"] = per_class_records(truth, groups, {iou_type: scores})
        echo(class_table(summary["classes"], iou_type) + "\n")
    echo(table)
    return summary


def _read(given: Any, name: str) -> Annotations:
    if isinstance(given, str | os.PathLike):
        return Annotations.load(os.fspath(given))
    return Annotations.from_object(getattr(given, "dataset", given), name)
