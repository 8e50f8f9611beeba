"""Scoring of detectors."""

from mra_mm.detection.metrics.lvis_group_metric import LVISGroupMetric
from mra_mm.evaluation.score_table import group_table

__all__ = ["LVISGroupMetric", "group_table"]
