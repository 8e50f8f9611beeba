"""Running a trained model on decoded images, with plain records as the result."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, ClassVar

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate

Record = dict[str, Any]


@dataclass(frozen=True)
class Wanted:
    """What a prediction keeps: a classifier's `top` best classes, or a detector's detections from `min_score` up.

    A classifier's logits are divided by `temperature`. A detection must also reach its label's place in `thresholds`.
    """

    top: int
    min_score: float
    temperature: float = 1.0
    thresholds: Sequence[float] | None = None

    def keeps(self, label: int, score: float) -> bool:
        return score >= self.min_score and (self.thresholds is None or score >= self.thresholds[label])


class Predictor(ABC):
    """Gives each image a list of records, best first.

    Args:
        model: In evaluation mode, on its device.
        steps: The test pipeline's transforms, from a decoded image on.
        classes: By label, the entries that each record of the class starts with.
        category_ids: By label, the ids in the training set's file, if they are known.

    Attributes:
        key: The name of that list in an image's record.
        batch_size: The images that it is best given at once.
    """

    key: ClassVar[str]
    batch_size: ClassVar[int]

    def __init__(self, model: Any, steps: list[Any], classes: list[Record], category_ids: Sequence[int] | None) -> None:
        self.model, self.pipeline, self.classes, self.category_ids = model, self.compose(steps), classes, category_ids

    def compose(self, steps: list[Any]) -> Callable[[Record], Any]:
        return Compose(steps)

    @torch.no_grad()
    def predict(self, images: Sequence[np.ndarray], wanted: Wanted) -> list[list[Record]]:
        """Take BGR images (H, W, 3)."""
        # Padding images to one size would change their scores.
        batches = (list(batch) for _, batch in groupby(map(self.pack, images), lambda item: item["inputs"].shape))
        samples = (sample for batch in batches for sample in self.model.test_step(pseudo_collate(batch)))
        return [self.records(sample, wanted) for sample in samples]

    def pack(self, image: np.ndarray) -> Record:
        return self.pipeline(loaded(image))

    @abstractmethod
    def records(self, sample: Any, wanted: Wanted) -> list[Record]: ...

    def record(self, label: int, score: float) -> Record:
        return dict(self.classes[label], score=float(f"{score:.6g}"))


def loaded(image: np.ndarray) -> Record:
    """What a pipeline's loading step would hand on."""
    return dict(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2], img_id=0, img_path="")
