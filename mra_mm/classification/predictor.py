"""A classifier's outputs as records."""

from typing import Any

from mra_mm.engine.predictor import Predictor, Record, Wanted


class ClassPredictor(Predictor):
    key, batch_size = "classes", 16

    def records(self, sample: Any, wanted: Wanted) -> list[Record]:
        scores, labels = sample.pred_score.topk(min(wanted.top, len(self.classes)))
        return list(map(self.record, labels.tolist(), scores.tolist()))
