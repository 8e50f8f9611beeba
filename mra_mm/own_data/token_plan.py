"""Spending the minutes of a detector on tokens: on image size, on class means and on steps."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mra_mm.longtail.subsets import images_for_means

from .machine import Machine, Seconds
from .networks import Timm

CACHE_GB = 20
SMALLEST, USUAL, LARGEST = 224, 448, 896  # the long side, in pixels
PATCHES_AN_OBJECT, MOST_ENLARGED = 3, 1.5
FEWEST_STEPS = 100  # fewer would only disturb a trained detector, and teach a new one nothing
MEANS_SHARE = 0.3  # of the steps, at most, are given up for the class means


@dataclass(frozen=True)
class Objects:
    """A training set's instances.

    Attributes:
        owners, labels, is_new: (N,) each one's image and class, and whether the weights to start from lack that class.
        sides: (N,) the root of each one's area, as a share of its image's long side.
        images, long_side, aspect: The images' number, their usual long side, and their mean short side over the long.
        mirror: Whether each image has a second view.
    """

    owners: np.ndarray
    labels: np.ndarray
    is_new: np.ndarray
    sides: np.ndarray
    images: int
    long_side: float
    aspect: float
    mirror: bool

    def small_side(self) -> float:
        """A quarter of the objects are smaller, if each class counts the same."""
        weights = 1 / np.bincount(self.labels)[self.labels]
        order = self.sides.argsort()
        return float(self.sides[order[np.searchsorted(weights[order].cumsum(), weights.sum() / 4)]])


@dataclass(frozen=True)
class TokenPlan:
    """Attributes:
    weights: A checkpoint to start from. It brings its `size`, the images' long side.
    workers: Of the loaders. With any, images are augmented, and so their tokens are not kept.
    per_class: The images of a class whose mean starts its weights, or None for all.
    freezes: Whether only the classifier trains.
    """

    network: Timm
    weights: Path | None = None
    size: int = 0
    batch: int = 1
    workers: int = 0
    cpu_precision: str = "fp32"
    per_class: int | None = None
    freezes: bool = False
    steps: int = FEWEST_STEPS
    minutes: float = 0


def plan_tokens(
    draft: TokenPlan, data: Objects, machine: Machine, minutes: float, timed: Callable[[TokenPlan], Seconds]
) -> TokenPlan:
    """Take the size that the objects need, or the largest below it that leaves time for enough steps."""
    patch = draft.network.patch
    wanted = min(PATCHES_AN_OBJECT * patch / max(data.small_side(), 1e-3), MOST_ENLARGED * data.long_side, LARGEST)
    sizes = (
        [draft.size] if draft.size else range(patch * -(-SMALLEST // patch), int(max(wanted, SMALLEST)) + patch, patch)
    )
    probe = replace(draft, size=min(sizes, key=lambda size: abs(size - USUAL)))
    if machine.gpu_memory:
        probe = replace(probe, batch=4, workers=min(8, machine.threads))
    costs = {probe: timed(probe)}
    if machine.cpu_has_bf16 and not machine.gpu_memory:
        mixed = replace(probe, cpu_precision="bf16")
        costs[mixed] = timed(mixed)
    probe = min(costs, key=lambda each: costs[each].look + costs[each].step)

    def is_enough(size: int) -> bool:
        known, area = costs[probe], (size / probe.size) ** 2
        scaled = replace(known, step=known.step * (1 + area) / 2, look=known.look * area**1.15)
        steps = _steps(replace(probe, size=size, per_class=8), data, minutes, scaled)[0]
        return steps * probe.batch >= np.clip(3 * data.images, 2000, 5000)

    for _ in range(2):  # the second choice is made from the times of the first
        plan = replace(probe, size=max(filter(is_enough, sizes), default=sizes[0]))
        costs[plan], probe = costs.get(plan) or timed(plan), plan
    # A few images make a mean, so the choice among those that leave about as many steps takes the most.
    options = {most: _steps(replace(plan, per_class=most), data, minutes, costs[plan]) for most in (None, 32, 8)}
    most = next(
        most for most, (steps, _) in options.items() if steps >= (1 - MEANS_SHARE) * options[8][0] > 1 or most == 8
    )
    steps, seconds = options[most]
    return replace(plan, per_class=most, steps=steps, minutes=seconds / 60, freezes=steps < FEWEST_STEPS)


def _steps(plan: TokenPlan, data: Objects, minutes: float, each: Seconds) -> tuple[int, float]:
    """Return the most steps that the minutes allow, and the seconds that the run then takes."""
    first = len(images_for_means(data.owners[data.is_new], data.labels[data.is_new], plan.per_class))
    views, patches = data.images * (1 + data.mirror), data.aspect * (plan.size / plan.network.patch) ** 2
    room = CACHE_GB * 1e9 / (patches * 4 * plan.network.width * 2)
    step = max(each.step, plan.batch * each.read / plan.workers) if plan.workers else each.step + each.read

    def seconds(steps: int) -> float:
        """With a cache, a view's tokens are computed once, as far as there is room."""
        distinct = min(steps, data.images) + data.mirror * data.images * (1 - 0.5 ** max(steps / data.images - 1, 0))
        computed = 0 if plan.workers else max(distinct * (1 - first / views), steps * (1 - room / views))
        saves = min(4, -(-steps // 1000))
        return each.start + saves * each.save + first * each.read + (first + computed) * each.look + steps * step

    # Longer training would only learn the images by heart.
    least, most = 1 if plan.weights else FEWEST_STEPS, max(3000, 12 * data.images // plan.batch)
    steps = max(least, bisect(range(1, most + 1), 60 * minutes, key=seconds))
    return steps, seconds(steps)
