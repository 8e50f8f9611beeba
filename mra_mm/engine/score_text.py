"""A runner's scores as the tables that the commands print."""

from typing import Any

from mmengine.evaluator import Evaluator

from mra_mm.formats.names import listed
from mra_mm.tables import format_table


def score_text(evaluator: "Evaluator", metrics: dict[str, Any]) -> str:
    """Use each metric's own `table` where it has one."""
    tables = [metric.table(metrics) for metric in evaluator.metrics if hasattr(metric, "table")]
    if len(tables) < len(evaluator.metrics):
        rows = [(key, f"{value:.4f}") for key, value in metrics.items() if isinstance(value, int | float)]
        tables.append(format_table(["metric", "value"], rows))
    unscored = dict.fromkeys(name for metric in evaluator.metrics for name in getattr(metric, "unscored", ()))
    return "\n\n".join([*tables, *unscored_note(list(unscored))])


def unscored_note(classes: list[str]) -> list[str]:
    return listed("Classes without a sample in this set, and so without a score", classes)
