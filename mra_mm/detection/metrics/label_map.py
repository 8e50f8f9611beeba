"""From a model's labels to the classes of the annotation file that it is scored on."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from mmengine.logging import print_log

from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.class_matching import match_classes
from mra_mm.longtail.counts import ClassCounts


def model_category_ids(
    annotations: Annotations, counts: ClassCounts | None, dataset_meta: Mapping[str, Any]
) -> list[int | None]:
    """Return the category id in ``annotations`` of each of the model's labels, or None where the file lacks it."""
    # A stock data set has no category ids, and its counts are then numbered from 0.
    if counts is not None and ("category_ids" in dataset_meta or list(counts.ids) != list(range(len(counts.ids)))):
        ids = match_classes(counts.names, [int(id_) for id_ in counts.ids], annotations)
    elif "category_ids" in dataset_meta:
        ids = match_classes(dataset_meta["classes"], dataset_meta["category_ids"], annotations)
    else:
        ids = _stock_ids(annotations, dataset_meta.get("classes") or annotations.names)
    if unknown := set(annotations.category_ids[annotations.labels].tolist()) - set(ids):
        message = (
            f"The model lacks {len(unknown)} classes of {annotations.path}, such as id {min(unknown)}: they score 0."
        )
        print_log(message, "current", logging.WARNING)
    return ids


def _stock_ids(annotations: Annotations, classes: Sequence[str]) -> list[int | None]:
    """Number the classes as mmdet's data sets do: those that the config names, in the order of the file."""
    in_file_order = annotations.category_ids_in_file_order.tolist()
    if len(classes) == len(in_file_order):
        return in_file_order
    id_of_name = dict(zip(annotations.names, annotations.category_ids.tolist(), strict=True))
    ids = [id_of_name.get(name) for name in classes]
    if not (named := set(ids) - {None}):
        raise UserError(f"None of the data set's classes is in {annotations.path}. Check the evaluator's ann_file.")
    return ids if None in ids else [id_ for id_ in in_file_order if id_ in named]
