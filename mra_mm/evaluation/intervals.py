"""95% intervals of a mean over classes, from scoring the same images again under random weights (Rubin 1981).

Reweighting shows too little of the spread of a class with few images, and none for a class with one. That part is
added back, and the interval is then as wide as one for so many coin tosses would be (Korn and Graubard 1998).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

Interval = tuple[float, float]
PRIOR_SAMPLES = 4  # until there are more images than these, they are taken to vary as much as a score from 0 to 1 can


class Measure(NamedTuple):
    """A score from 0 to 1 for each of K classes.

    Attributes:
        values: (1 + B, K). The first row is the score itself, and each other one is under a draw of `image_weights`.
        images, samples: (K,) the images that show each class, and its images or objects that are scored.
    """

    values: np.ndarray
    images: np.ndarray
    samples: np.ndarray

    def only(self, classes: np.ndarray | list[int]) -> "Measure":
        return Measure(self.values[:, classes], self.images[classes], self.samples[classes])

    @property
    def mean(self) -> float:
        return float(self.values[0].mean())


def image_weights(images: int, resampled: bool = True) -> Iterator[np.ndarray]:
    """Yield equal weights, and then random ones. Two models with as many images get the same."""
    yield np.ones(images)
    random = np.random.default_rng(0)
    for _ in range(resampled * (200 if images <= 5000 else 100)):
        yield random.exponential(size=images)


def interval(measure: Measure) -> Interval:
    from scipy.special import betaincinv

    share, (variance, size) = min(max(measure.mean, 0), 1), _spread(measure)
    beside_coins = variance * size / (share * (1 - share)) if 1e-9 < share < 1 - 1e-9 else 1
    tosses = size * (size - 1 + PRIOR_SAMPLES) / ((size - 1) * beside_coins + PRIOR_SAMPLES)
    heads, tails = share * tosses, (1 - share) * tosses
    low = betaincinv(heads, tails + 1, 0.025) if heads > 1e-9 else 0
    return float(low), float(betaincinv(heads + 1, tails, 0.975) if tails > 1e-9 else 1)


def difference(first: Sequence[Measure], second: Sequence[Measure]) -> tuple[float, Interval]:
    """Return the second's mean minus the first's, and its interval. Each has a measure for each of its seeds.

    All are of the same images, so what makes an image hard for both cancels. The spread over seeds is added.
    """
    from scipy.special import stdtrit

    before, after = (np.mean([each.values for each in seeds], 0) for seeds in (first, second))
    change = Measure(after - before, first[0].images, first[0].samples)
    variance, size = _spread(change)
    parts = [(variance + 0.25 / (size + 1) ** 2, max(1, size - 1))]  # a few images that agree prove little
    for seeds in (each for each in (first, second) if len(each) > 1):
        parts.append((float(np.var([each.mean for each in seeds], ddof=1)) / len(seeds), len(seeds) - 1))
    total = sum(part for part, _ in parts)
    reach = stdtrit(total**2 / sum(part**2 / freedom for part, freedom in parts), 0.975) * total**0.5  # Welch's
    return change.mean, (max(-1.0, float(change.mean - reach)), min(1.0, float(change.mean + reach)))


def _spread(measure: Measure) -> tuple[float, float]:
    """Return the variance of the mean, and the number of equally weighted images that would be worth as much."""
    drawn, images, classes = measure.values[1:], measure.images, len(measure.images)
    # Of the variance of a mean of n images, reweighting shows the share (n - 1) / (n + 1). A class of one image is
    # taken to vary as much as it differs from the other classes.
    apart = (measure.values[0] - measure.mean) ** 2 * classes / max(1, classes - 1)
    unseen = np.where(images > 1, drawn.var(0, ddof=1) * 2 / np.maximum(images - 1, 1), apart)
    return float(drawn.mean(1).var(ddof=1) + unseen.sum() / classes**2), classes**2 / float((1 / images).sum())
