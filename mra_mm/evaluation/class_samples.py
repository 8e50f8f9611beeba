"""A classifier's result on each image."""

import os
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mra_mm.longtail.groups import SHOT_GROUPS

from .intervals import Measure, image_weights
from .samples import MISTAKE, Decisions, Point, Samples, data_digest

TEMPERATURES = 2 ** np.linspace(-2, 2, 25)
LOWEST = -80.0  # the logarithm of a probability of 0
PULL_TO_1 = 2.0  # as if by so many images' losses


@dataclass
class ClassSamples(Samples):
    """Attributes:
    labels, predictions: (N,) each image's true and best class.
    own, confidence: (N,) the logarithm of the true class's probability, and the best class's probability.
    log_sums: (N, T) the logarithm of the softmax's sum at each of `TEMPERATURES`. That is all that fitting one takes.
    bins: Of the calibration error.
    """

    labels: np.ndarray
    predictions: np.ndarray
    own: np.ndarray
    confidence: np.ndarray
    log_sums: np.ndarray
    bins: int = 15

    unit, kinds, group_names = 100, ("wrong_class",), SHOT_GROUPS

    def digest(self) -> str:
        """A file's size stands for its content, wherever the set has moved."""
        sizes = [os.path.getsize(file) if os.path.isfile(file) else 0 for file in self.files]
        return data_digest([self.names[label] for label in self.labels.tolist()], sizes)

    def _tested(self) -> np.ndarray:
        """In the order of their names, which two models of other classes share."""
        return np.array(sorted(np.unique(self.labels), key=self.names.__getitem__))

    def measures(self, resampled: bool = True, groups: Mapping[str, str] | None = None) -> dict[str, Measure]:
        right, tested, rows = self.labels == self.predictions, self._tested(), []
        for weights in image_weights(len(right), resampled):
            shares = np.bincount(self.labels, weights * right)[tested] / np.bincount(self.labels, weights)[tested]
            rows.append([np.average(right, weights=weights), self.calibration_error(1, weights), *shares])
        sizes = np.array([len(right), len(right), *np.bincount(self.labels)[tested]])
        every, own = Measure(np.array(rows), sizes, sizes), self.regrouped(groups)[tested]
        by_class = every.only(np.arange(len(tested)) + 2)
        by_group = {group: by_class.only(own == group) for group in reversed(SHOT_GROUPS) if group in own}
        return dict(top1=every.only([0]), mean_class=by_class, **by_group, ece=every.only([1]))

    def class_scores(self, measures: dict[str, Measure]) -> dict[str, tuple[np.ndarray, Measure]]:
        return dict(accuracy=(self._tested(), measures["mean_class"]))

    def reliability(self, temperature: float = 1, weights: np.ndarray | None = None) -> np.ndarray:
        """Sum the images into equal bins that are closed on the right: (3, bins) of weight, confidence and hits."""
        confidence, weights = self.confidence, np.ones(len(self.labels)) if weights is None else weights
        if temperature != 1:
            place = np.abs(TEMPERATURES - temperature).argmin()
            confidence = np.exp(np.log(confidence) / TEMPERATURES[place] - self.log_sums[:, place])
        bins = np.searchsorted((np.arange(1, self.bins) / self.bins).astype(confidence.dtype), confidence)
        return np.array(
            [np.bincount(bins, weights * each, self.bins) for each in (1, confidence, self.labels == self.predictions)]
        )

    def calibration_error(self, temperature: float = 1, weights: np.ndarray | None = None) -> float:
        """The gap between confidence and accuracy, averaged over the bins by their weights (Guo et al. 2017)."""
        weight, confidence, hits = self.reliability(temperature, weights)
        return float(np.abs(confidence - hits).sum() / weight.sum())

    @property
    def loss(self) -> float:
        """The cross-entropy of the images whose classes can be predicted."""
        return float(-self.own[self.own > LOWEST].sum() / max(1, (self.own > LOWEST).sum()))

    def mistakes(self) -> np.ndarray:
        wrong = np.flatnonzero(self.labels != self.predictions)
        found = np.zeros(len(wrong), MISTAKE)
        found["label"], found["other"] = self.labels[wrong], self.predictions[wrong]
        found["image"], found["score"] = wrong, self.confidence[wrong]
        return found

    def choose_point(self) -> Point:
        """The temperature with the least loss. An image of a class that is never predicted says nothing about it."""
        losses = (self.log_sums - self.own[:, None] / TEMPERATURES)[self.own > LOWEST].sum(0)
        return dict(
            temperature=round(float(TEMPERATURES[(losses + PULL_TO_1 * np.log(TEMPERATURES) ** 2).argmin()]), 3)
        )

    def decisions(self, point: Point) -> Decisions:
        parts = self.labels[self.labels == self.predictions], self.predictions, self.labels
        return Decisions(*(np.bincount(each, minlength=len(self.names)) for each in parts))
