"""Scoring of detectors."""

from mra_mm.data.score_table import group_table
from mra_mm.detection.evaluation.lvis_group_metric import LVISGroupMetric

__all__ = ["LVISGroupMetric", "group_table"]
