"""Tables of AP by frequency group and by class."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mra_mm.evaluation.average_precision import GROUP_KEYS, IOU_TYPES, OVERALL_KEYS
from mra_mm.formats.annotations import Annotations
from mra_mm.tables import format_table


def group_table(metrics: Mapping[str, float | None]) -> str:
    """Format keys such as ``lvis/segm_APr`` in percent, a row for each prefix and IoU type. A dash is no value."""
    columns = ("AP", *GROUP_KEYS.values(), *OVERALL_KEYS[1:])
    names = [key.removesuffix("_AP") for key in metrics if key.endswith(tuple(f"{kind}_AP" for kind in IOU_TYPES))]
    rows = [[name, *(_percent(metrics.get(f"{name}_{column}")) for column in columns)] for name in names]
    return format_table(["", *columns], rows) if rows else ""


def class_table(classes: list[dict[str, Any]], iou_type: str) -> str:
    """Format the classes of ``per_class_records`` that have an AP."""
    key = f"{iou_type}_AP"
    rows = [[each["name"], each["id"], each["group"], _percent(each[key])] for each in classes if each[key] is not None]
    return format_table(["class", "id", "group", key], rows)


def _percent(value: float | None) -> str | None:
    return None if value is None else f"{100 * value:.1f}"


def group_support(annotations: Annotations, groups: np.ndarray, images: np.ndarray | None = None) -> dict[str, Any]:
    """Count the classes and objects behind AP, and behind each group's, in these images or in all."""
    objects = np.bincount(annotations.instance_labels(images)[1], minlength=len(groups))
    parts = dict(AP=objects) | {key: objects[groups == letter] for letter, key in GROUP_KEYS.items()}
    return {key: dict(classes=int((own > 0).sum()), samples=int(own.sum())) for key, own in parts.items() if own.any()}
