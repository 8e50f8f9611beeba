"""Accuracy by shot group, and calibration."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from mmengine.evaluator import BaseMetric
from mmengine.logging import MMLogger
from mmpretrain.registry import METRICS

from mra_mm.engine.score_record import write_scores
from mra_mm.engine.score_text import unscored_note
from mra_mm.errors import UserError
from mra_mm.evaluation.analysis import support
from mra_mm.evaluation.analysis_text import support_line
from mra_mm.evaluation.class_samples import LOWEST, TEMPERATURES, ClassSamples
from mra_mm.longtail.counts import NeedsCounts
from mra_mm.longtail.groups import SHOT_GROUPS, SHOT_THRESHOLDS, group_indices
from mra_mm.runs.scores import SCORE_FILES
from mra_mm.tables import format_table

COLUMNS = dict(top1="top-1", mean_class="mean class", many="many", medium="medium", few="few", ece="ECE")


@METRICS.register_module()
class ShotGroupMetric(NeedsCounts, BaseMetric):
    """Top-1, mean class accuracy, the many, medium and few-shot groups, and ECE, all in percent.

    A group's accuracy is the mean over its classes that have test images; a group without any has no key.
    `details` has each class's accuracy, the confusion matrix as (true, predicted, count) triples, the reliability bins
    and the predictions, and is written as JSON beside the log. `samples` has 29 numbers for each image.

    Args:
        thresholds: The most training images that a few-shot and a medium-shot class has.
        bins: The number of ECE's bins.
    """

    default_prefix = "shots"
    needs_counts_at_test = True

    def __init__(self, thresholds: Sequence[int] = SHOT_THRESHOLDS, bins: int = 15, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        group_indices([], thresholds)  # refuse bad thresholds before training, not after
        self.thresholds, self.bins = thresholds, bins
        self.details: dict[str, Any] = {}
        self.samples: ClassSamples | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        scores = torch.stack([sample["pred_score"] for sample in data_samples]).float()
        if scores.size(1) != len(self.counts):
            raise UserError(f"The model has {scores.size(1)} classes, but was given counts of {len(self.counts)}.")
        (confidence, predicted), logs = scores.max(1), scores.log().clamp(min=LOWEST)
        labels = torch.cat([sample["gt_label"] for sample in data_samples]).to(predicted)
        own = logs.gather(1, labels[:, None].clamp(0, len(self.counts) - 1))[:, 0]
        sums = ((logs / temperature).logsumexp(1) for temperature in TEMPERATURES)
        self.results.extend(torch.stack([labels.float(), predicted.float(), own, confidence, *sums], 1).cpu().numpy())

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        table, size = np.array(results), len(self.counts)
        (labels, predicted), (own, confidence) = table[:, :2].T.astype(np.int64), table[:, 2:4].T
        self._check(labels, confidence)
        groups = group_indices(self.counts.images, self.thresholds)
        known = list(self.counts.names), [SHOT_GROUPS[group] for group in groups]
        self.samples = ClassSamples(*known, labels, predicted, own, confidence, table[:, 4:], self.bins)
        measures, tested = self.samples.measures(resampled=False), np.bincount(labels, minlength=size)
        accuracy = 100 * np.bincount(labels, labels == predicted, size) / np.maximum(tested, 1)
        metrics, binned = {key: 100 * each.mean for key, each in measures.items()}, self.samples.reliability().T
        classes = zip(self.counts.names, self.counts.images, groups, tested.tolist(), accuracy.tolist(), strict=True)
        cells, cell_counts = np.unique(labels * size + predicted, return_counts=True)
        self.details = dict(
            metrics=metrics,
            support=support(measures),
            classes=[
                dict(name=name, count=count, group=SHOT_GROUPS[group], tested=n, accuracy=value if n else None)
                for name, count, group, n, value in classes
            ],
            confusion=np.stack([cells // size, cells % size, cell_counts], 1).tolist(),
            reliability=[dict(count=int(n), confidence_sum=total, correct=int(k)) for n, total, k in binned.tolist()],
            labels=labels.tolist(),
            predictions=predicted.tolist(),
        )
        self._publish(metrics)
        return metrics

    def table(self, metrics: dict[str, float]) -> str:
        behind = {key: each for key, each in self.details.get("support", {}).items() if key not in ("top1", "ece")}
        return format_table(list(COLUMNS.values()), [self.row(metrics)]) + f"\n\n{support_line(behind)}" * bool(behind)

    @property
    def unscored(self) -> list[str]:
        """The classes that had no test image in the latest evaluation."""
        return [each["name"] for each in self.details.get("classes", ()) if not each["tested"]]

    def row(self, metrics: dict[str, float]) -> list[str | None]:
        """The cells under `COLUMNS`, from a runner's results."""
        values = (metrics.get(f"{self.prefix}/{key}") for key in COLUMNS)
        return [None if value is None else f"{value:.2f}" for value in values]

    def _check(self, labels: np.ndarray, confidence: np.ndarray) -> None:
        if len(wrong := labels[(labels < 0) | (labels >= len(self.counts))]):
            raise UserError(f"The test set has the label {wrong[0]}, but the model has {len(self.counts)} classes.")
        if not np.isfinite(confidence).all():
            raise UserError(f"The scores of test image {np.argmin(np.isfinite(confidence))} are not finite.")

    def _publish(self, metrics: dict[str, float]) -> None:
        logger = MMLogger.get_current_instance()
        logger.info("\n" + self.table({f"{self.prefix}/{key}": value for key, value in metrics.items()}))
        for note in unscored_note(self.unscored):
            logger.info(note)
        write_scores(SCORE_FILES["classification"], self.details)
