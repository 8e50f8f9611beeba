"""Tables of AP by frequency group and by class."""

from collections.abc import Mapping
from typing import Any

from mra_mm.evaluation.average_precision import GROUP_KEYS, IOU_TYPES, OVERALL_KEYS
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
