"""Fitting a detector to the training images and to the machine."""

import math
from dataclasses import replace

import numpy as np

from mra_mm.evaluation.average_precision import most_under_cap, protocol_cap
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.data_set import DataSet
from mra_mm.formats.labelled import match_names

from . import networks, timing
from .choices import Choices
from .config_text import Preparation, Sets
from .detector_start import start_from
from .detector_text import Caps, FPNPlan, Given, detector_text
from .networks import Timm, find_network
from .token_plan import Objects, TokenPlan, plan_tokens

SPARE_DETECTIONS = 1.5  # an unseen image may be fuller, and some detections are wrong
# With this many images, a GPU has enough to tune a whole network.
MANY_IMAGES = 20_000
TIMED_IMAGES = 4


def detector_recipe(
    data: DataSet, annotations: Annotations, images: np.ndarray, sets: Sets, preparation: Preparation, choices: Choices
) -> tuple[str, float | None, list[str]]:
    """Return the config's text, its minutes, and the lines that say what was chosen. `images` are those that train."""
    start, names = start_from(choices.weights) if choices.weights else None, data.train.names
    plan = start.plan if start else _first_plan(choices, len(images))
    kept = match_names(set(names), start.classes if start else ())
    if isinstance(plan, FPNPlan) and isinstance(plan.network, Timm):
        from mra_mm.backbones import TimmBackbone

        backbone = TimmBackbone(plan.network.model_name, plan.network.model_args, maps=True)
        plan = replace(plan, widths=tuple(backbone.map_widths()))
    caps = _caps(data, 300 if isinstance(plan, FPNPlan) and not plan.small else 100)
    given = Given(len(names), bool(data.train.has_masks), sets, preparation, caps)
    draft = replace(given, sets=sets.whole())
    if start:
        start.require_fit(detector_text(plan, draft))
    what = f"{'Mask' if given.masks else 'Faster'} R-CNN on {plan.network}"
    if isinstance(plan, TokenPlan):
        objects, usual = _objects(annotations, images, np.array([name not in kept for name in names]), choices.mirror)
        plan = plan_tokens(
            plan,
            objects,
            choices.machine,
            choices.minutes,
            lambda each: timing.time_tokens(detector_text(each, draft), usual),
        )
        lines = [
            f"{what}, frozen, at {plan.size} pixels, {plan.steps:,} steps{' in bf16' * (plan.cpu_precision == 'bf16')}"
        ]
        lines += ["The time is too short to tune the boxes, so only the classifier trains."] * plan.freezes
    else:
        plan = _with_steps(plan, draft, len(images), choices)
        lines = [f"{what}, {plan.steps:,} steps"]
    lines += [f"{len(kept):,} classes keep their weights, and {len(names) - len(kept):,} are new."] * bool(start)
    lines += [f"The images are crowded, so the model keeps {caps.model:,} detections."] if caps.model else []
    lines += [f"Scores count {caps.metric:,} detections, more than the protocol's cap."] if caps.metric else []
    return detector_text(plan, given), plan.minutes, lines


def _first_plan(choices: Choices, images: int) -> FPNPlan | TokenPlan:
    has_gpu = bool(choices.machine.gpu_memory)
    usual = "resnet50" if has_gpu and images > MANY_IMAGES else networks.DEFAULT_BACKBONE
    network = find_network(choices.backbone or usual)
    return TokenPlan(network) if isinstance(network, Timm) and network.is_vit else FPNPlan(network, not has_gpu)


def _objects(
    annotations: Annotations, images: np.ndarray, is_new: np.ndarray, mirror: bool
) -> tuple[Objects, list[int]]:
    """Also return a few images of the usual shape, to be timed."""
    sides = np.stack([annotations.heights, annotations.widths])
    long, aspects = sides.max(0), sides.min(0) / sides.max(0)
    owners = np.repeat(np.arange(len(long)), np.diff(annotations.bounds))
    own = np.isin(owners, images) & ~annotations.crowd & ~annotations.ignore
    owners, labels, areas = owners[own], annotations.labels[own], annotations.boxes[own, 2:].clip(0).prod(1)
    aspect, shares = float(aspects[images].mean()), np.sqrt(areas) / long[owners]
    objects = Objects(
        owners, labels, is_new[labels], shares, len(images), float(np.median(long[images])), aspect, mirror
    )
    shown = np.unique(owners)
    return objects, np.resize(shown[np.abs(aspects[shown] - aspect).argsort()], TIMED_IMAGES).tolist()


def _with_steps(plan: FPNPlan, draft: Given, images: int, choices: Choices) -> FPNPlan:
    """Aim at 36 epochs, within LVIS's 90,000 steps on a GPU and within the minutes on a CPU."""
    if choices.machine.gpu_memory:
        return (
            replace(plan, batch=2, steps=8 * gpu_steps(images))
            if plan.small
            else replace(plan, batch=16, steps=gpu_steps(images))
        )
    start, step = timing.time_detector(detector_text(plan, draft))
    steps = round(int(min((60 * choices.minutes - start) / step, max(1000, 36 * images / 2))), -1)
    steps = max(10 if plan.weights else 100, steps)
    return replace(plan, steps=steps, minutes=(start + steps * step) / 60)


def gpu_steps(images: int) -> int:
    return min(90_000, max(500, round(36 * images // 16, -2)))


def _caps(data: DataSet, usual: int) -> Caps:
    """LVIS itself keeps its protocol, so that its scores compare with published ones."""
    seen = [
        split.annotations for split in (data.train, data.val) if split and split is not data.test and split.annotations
    ]
    if seen[0].has_groups:
        return Caps(None, None)
    most = max(np.bincount(each.instance_labels()[0]).max(initial=0) for each in seen)
    needed = 50 * math.ceil(SPARE_DETECTIONS * most / 50)
    binds = any(most_under_cap(each) > protocol_cap(each) for each in seen)
    return Caps(needed if needed > usual else None, needed if binds else None)
