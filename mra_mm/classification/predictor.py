"""A classifier's outputs as records."""

from collections.abc import Callable
from typing import Any

from mra_mm.engine.predictor import Predictor, Record, Wanted

from .transforms.long_images import with_trimming


class ClassPredictor(Predictor):
    key, batch_size = "classes", 16

    def compose(self, steps: list[Any]) -> Callable[[Record], Any]:
        return super().compose(with_trimming(steps))

    def records(self, sample: Any, wanted: Wanted) -> list[Record]:
        scores = sample.pred_score
        scores = scores if wanted.temperature == 1 else (scores.log() / wanted.temperature).softmax(0)
        scores, labels = scores.topk(min(wanted.top, len(self.classes)))
        return list(map(self.record, labels.tolist(), scores.tolist()))
