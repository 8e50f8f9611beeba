"""One pass of `LVISGroupMetric` over the data."""

from functools import partial
from typing import Any

import numpy as np

from mra_mm.evaluation import average_precision as scoring
from mra_mm.evaluation.keeper import side_notes
from mra_mm.formats.annotations import Annotations
from mra_mm.ops.ranges import positions

from .predictions import Predictions
from .results_writer import ResultsWriter


class Pass:
    """What one rank gathers during one pass over the data. ``ids`` are the category ids of the model's labels."""

    def __init__(self, annotations: Annotations, ids: list[int | None], groups: np.ndarray) -> None:
        self.annotations, self.ids, self.groups = annotations, ids, groups
        known = np.array([id_ is not None for id_ in ids])
        self.file_labels = np.where(known, positions(annotations.category_ids, np.array([i or 0 for i in ids])), -1)
        self.images: set[int] = set()
        self.notes, self.files = dict[int, np.ndarray](), dict[int, str]()  # by image
        self.scorers: dict[str, scoring.Scorer] = {}
        self.writers: dict[str, ResultsWriter] = {}

    def add(self, image: int, instances: dict[str, Any], max_per_image: int, file: str) -> None:
        image_id = int(self.annotations.image_ids[image])
        predictions = Predictions(instances, image_id, self.annotations.size(image), len(self.ids))
        labels = self.file_labels[predictions.labels]
        if everything := predictions.everything():
            everything = self.file_labels[everything[0]], everything[1]
        for kind, scorer in self.scorers.items():
            scorer.add(image, labels, predictions.scores(kind), partial(predictions.shapes, kind), everything)
        for kind, writer in self.writers.items():
            scores = predictions.scores(kind)
            chosen = scoring.best(scores, max_per_image)
            chosen = chosen[labels[chosen] >= 0]
            category_ids = list(map(self.annotations.category_keys.own, labels[chosen].tolist()))
            writer.add(
                image,
                self.annotations.image_keys.own(image),
                category_ids,
                scores[chosen],
                predictions.shapes(kind, chosen),
            )
        if any(scorer.keeper for scorer in self.scorers.values()) and (boxed := predictions.every_box()):
            every_label, scores, boxes = (each[scoring.best(boxed[1], max_per_image)] for each in boxed)
            own = self.file_labels[every_label], scores, boxes
            self.notes[image] = side_notes(self.annotations, image, *own, predictions.proposals())
        self.images.add(image)
        self.files[image] = str(file)
