"""Spending a classifier's minutes: on image size, on class means and on steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .machine import Machine, Seconds
from .methods import METHODS, Method
from .networks import Network, ResNet, Timm

FEWEST_STEPS = 30  # fewer would only disturb a pretrained network
FEWEST_PATCHES, MOST_DROPPED = 48, 0.5  # a training step leaves patches out, but keeps this many
MEANS_SHARE = 0.2  # of the time, at most, for the class means
# A mean needs few images. The spread around the means, which whitens the features, gains from more.
FOR_A_MEAN, FOR_THE_SPREAD, MOST_PER_CLASS = 12, 2000, 64


@dataclass(frozen=True)
class TrainingSet:
    """Attributes:
    counts: The training images (C,) of each class.
    val_images: The number of validation images.
    side: A typical image's short side.
    is_new: Which classes (C,) the weights to start from lack.
    """

    counts: np.ndarray
    val_images: int
    side: int
    is_new: np.ndarray

    @property
    def images(self) -> int:
        return int(self.counts.sum())


@dataclass(frozen=True)
class ClassifierPlan:
    """Attributes:
    weights: A checkpoint to start from.
    adapter_width: Of the adapters that the network has, trained or not.
    freezes: Whether only the head trains.
    per_class: The images of a class whose mean starts its weights, or None for all.
    workers: Of the loaders. None holds the images in memory.
    """

    network: Network
    method_name: str
    weights: Path | None = None
    adapter_width: int | None = None
    freezes: bool = False
    size: int = 0
    batch: int = 16
    cpu_precision: str = "fp32"
    per_class: int | None = FOR_A_MEAN
    workers: int | None = None
    epochs: int = 1
    epoch_steps: int = 1
    validations: int = 1
    minutes: float = 0

    @property
    def method(self) -> Method:
        return METHODS[self.method_name]

    @property
    def steps(self) -> int:
        return self.epochs * self.epoch_steps

    @property
    def patch_drop(self) -> float:
        if self.freezes or not (isinstance(self.network, Timm) and self.network.is_vit):
            return 0
        return round(float(np.clip(1 - FEWEST_PATCHES / (self.size // self.network.patch) ** 2, 0, MOST_DROPPED)), 1)

    @property
    def saves_every(self) -> int:
        return -(-self.epochs // 4)


Timer = Callable[[ClassifierPlan], Seconds]


def plan_classifier(
    draft: ClassifierPlan, data: TrainingSet, machine: Machine, minutes: float, timed: Timer
) -> ClassifierPlan:
    """Fill in a plan that has its network and method, so that training takes `minutes` without validation."""
    is_resnet = isinstance(draft.network, ResNet)
    # A pretrained network gains from enlarging small images, but only so far.
    largest = max(draft.network.sizes[0], 4 * data.side if is_resnet else max(112, 7 * data.side))
    sizes = [size for size in draft.network.sizes if size <= largest]
    plan = replace(draft, size=sizes[-1 if machine.gpu_memory else 0], batch=_batch(draft, data, machine))
    probe = replace(plan, freezes=plan.method.tunes == "nothing")
    costs = {probe: timed(probe)}
    if machine.cpu_has_bf16 and not machine.gpu_memory:
        mixed = replace(probe, cpu_precision="bf16")
        costs[mixed] = timed(mixed)
    probe = min(costs, key=lambda each: costs[each].step * (1.2 if each.cpu_precision == "bf16" else 1))

    def guess(size: int) -> ClassifierPlan:
        known, sized, factor = costs[probe], replace(probe, size=size), (size / probe.size) ** 2
        kept = 1 / factor if sized.freezes else (1 - sized.patch_drop) / (1 - probe.patch_drop)
        scaled = replace(known, step=known.step * factor * kept, look=known.look * factor)
        return _fitted(sized, data, machine, minutes, scaled)

    # Small images overstate what a pixel costs, so the choice is made again from the times of the first one.
    for _ in range(2):
        plan = replace(probe, size=max((s for s in sizes if _is_enough(guess(s), data, minutes)), default=sizes[0]))
        costs[plan], probe = costs.get(plan) or timed(plan), plan
    fitted = _fitted(plan, data, machine, minutes, seconds := costs[plan])
    if fitted.steps < FEWEST_STEPS and not plan.freezes and (plan.weights or not is_resnet):
        seconds = replace(seconds, step=seconds.look * plan.batch * (1 + plan.method.mixes))
        fitted = _fitted(replace(plan, freezes=True), data, machine, minutes, seconds)
    return fitted


def _batch(plan: ClassifierPlan, data: TrainingSet, machine: Machine) -> int:
    if isinstance(plan.network, ResNet):
        return 16 if data.images < 256 else 32 if data.images < 2048 or 0 < machine.gpu_memory < 8e9 else 64
    return 64 if plan.method.tunes == "nothing" or (machine.gpu_memory >= 8e9 and data.images >= 2048) else 16


def _is_enough(plan: ClassifierPlan, data: TrainingSet, minutes: float) -> bool:
    """Whether a size leaves time for enough images. It is better to see more of them than to see them larger."""
    if plan.method.tunes == "nothing":
        return plan.minutes <= minutes
    # The more classes there are, the finer their differences, and the more images of each it takes.
    per_class = np.clip(0.45 * len(data.counts), 30, 80)
    wanted = max(per_class * len(data.counts), data.images / 3) if isinstance(plan.network, Timm) else 10 * data.images
    return plan.steps >= min(wanted / plan.batch, _most_steps(plan, data))


def _most_steps(plan: ClassifierPlan, data: TrainingSet) -> int:
    """Longer training gains nothing, so a small set may need less than its time."""
    epochs = 10 if data.images > 200_000 or not isinstance(plan.network, ResNet) else 30
    return math.ceil(max(epochs * data.images, min(100 * data.images, 600 * plan.batch)) / plan.batch)


def _fitted(plan: ClassifierPlan, data: TrainingSet, machine: Machine, minutes: float, each: Seconds) -> ClassifierPlan:
    """Return the plan with as many steps as the time allows at its size."""
    caches, left = plan.method.tunes == "nothing", 60 * minutes - each.start - each.save
    per_class, looks = _class_means(plan, data, MEANS_SHARE * left / (each.look + each.read))
    fits = 3 * plan.size**2 * (data.images + data.val_images) < machine.memory / 4
    # Reading every image once pays only if most are then seen again.
    sees_all = left > data.images * (each.read + each.step / plan.batch)
    if caches or (fits and (sees_all or machine.gpu_memory)):
        workers, step = None, each.step
        fixed = each.read * (data.images + data.val_images) + each.look * (data.images if caches else looks)
    else:
        workers = min(8, machine.threads) if machine.gpu_memory or machine.threads > 2 else 0
        reading = plan.batch * each.read
        step = max(each.step, reading / workers) if workers else each.step + reading
        fixed = looks * (each.look + each.read / max(1, workers))
    steps = max(1, min(_most_steps(plan, data), int((left - fixed) / step)))
    epochs = math.ceil(steps / math.ceil(data.images / plan.batch))
    saves = min(epochs, 4) - 1
    steps = max(epochs, min(steps, int((left - fixed - saves * each.save) / step)))
    plan = replace(plan, per_class=None if caches else per_class, workers=workers, epochs=epochs)
    plan = replace(plan, epoch_steps=math.ceil(steps / epochs) if steps == _most_steps(plan, data) else steps // epochs)
    seconds = each.start + fixed + plan.steps * step + (saves + 1) * each.save
    validations = int(np.clip(seconds / 4 / (data.val_images * each.look), 1, 3))
    return replace(plan, validations=validations, minutes=seconds / 60)


def _class_means(plan: ClassifierPlan, data: TrainingSet, affordable: float) -> tuple[int, int]:
    """Return the most images of a class to look at for its mean, and how many that makes in all."""
    if isinstance(plan.network, ResNet):
        counts = data.counts if plan.weights and data.is_new.any() else data.counts[:0]
    else:
        counts = data.counts if plan.method.has_peer else data.counts[data.is_new]
    totals = {most: int(np.minimum(counts, most).sum()) for most in range(1, MOST_PER_CLASS + 1)}
    least = 3 if len(counts) == len(data.counts) else FOR_A_MEAN  # an added class may get no more than its mean
    wanted = max(totals[least], min(affordable, max(FOR_THE_SPREAD, totals[FOR_A_MEAN])))
    most = max(most for most, total in totals.items() if total <= wanted)
    return most, totals[most]
