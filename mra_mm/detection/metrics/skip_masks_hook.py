"""Telling the detector which of its results the metric will read."""

from typing import Any

import numpy as np
from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mra_mm.detection.models.mask_prediction import OwnMasksRoIHead
from mra_mm.engine.task import bare_model

from .lvis_group_metric import LVISGroupMetric


@HOOKS.register_module()
class ScoredOnlyHook(Hook):
    """In validation and testing, skip the masks that LVIS will not score, and encode the others straight to RLE.

    LVIS scores about a dozen classes an image. Nothing is skipped when results are exported or drawn, or when another
    metric reads them.
    """

    def before_val_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._mark(runner, runner.val_evaluator.metrics, data_batch)

    def before_test_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        self._mark(runner, runner.test_evaluator.metrics, data_batch)

    def _mark(self, runner: Runner, metrics: list[Any], data_batch: dict[str, Any]) -> None:
        model = bare_model(runner)
        if (
            not isinstance(getattr(model, "roi_head", None), OwnMasksRoIHead)
            or not all(isinstance(metric, LVISGroupMetric) for metric in metrics)
            or any(getattr(hook, "draw", False) for hook in runner.hooks)
        ):
            return
        caps = {metric.max_per_image for metric in metrics}
        for sample in data_batch["data_samples"]:
            sample.set_metainfo(dict(encode_masks=True, keep_proposals=True))
            wanted = [metric.scored_labels(sample.img_id) for metric in metrics]
            if len(caps) == 1 and all(labels is not None for labels in wanted):
                sample.set_metainfo({"scored": (*caps, np.concatenate(wanted))})
