"""Fitting a recipe to the training images. Nothing here looks at a test part."""

import math
import statistics
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mra_mm.errors import UserError
from mra_mm.evaluation.average_precision import most_under_cap, protocol_cap
from mra_mm.formats.data_set import DataSet
from mra_mm.formats.images import Reading
from mra_mm.formats.labelled import match_names

from . import timing
from .classifier_plan import ClassifierPlan, Seconds, TrainingSet, plan_classifier
from .classifier_text import classifier_text
from .config_text import Preparation, Sets
from .detector_text import Caps, DetectorPlan, detector_text
from .image_checks import open_images
from .machine import Machine
from .methods import METHODS
from .networks import DEFAULT_BACKBONE, ResNet, Timm, find_network, network_of_run
from .pixel_survey import choose_reading, sample_of

SPARE_DETECTIONS = 1.5  # an unseen image may be fuller, and some detections are wrong


@dataclass(frozen=True)
class Choices:
    machine: Machine
    minutes: float
    method: str
    mirror: bool
    backbone: str | None
    weights: Path | None


def recipe(data: DataSet, held_out: np.ndarray, sets: Sets, choices: Choices) -> tuple[str, list[str]]:
    """Return the config's text, and the lines that say what was chosen."""
    train, images, own = data.train, np.flatnonzero(~held_out), ~held_out[data.train.owners]
    sample = [train.paths[image] for image in sample_of(train.owners[own], train.labels[own], images)]
    preparation = Preparation(choose_reading(sample), choices.mirror)
    counts = np.bincount(train.labels[own], minlength=len(train.names))
    minutes: float | None
    if train.annotations is None:
        val_images = len(data.val.files) if data.val else int(held_out.sum())
        few = sample[:: max(1, len(sample) // 32)]
        text, minutes, (what, *lines) = _classifier(train.names, counts, val_images, few, sets, preparation, choices)
    else:
        text, minutes, (what, *lines) = _detector(data, counts, len(images), sets, preparation, choices)
    time = "." if minutes is None else f": about {_duration(minutes)}, and then validation."
    return text, [f"{what}, for {choices.machine}{time}", *_reading_lines(preparation.reading), *lines]


def _classifier(
    names: list[str],
    counts: np.ndarray,
    val_images: int,
    paths: list[str],
    sets: Sets,
    preparation: Preparation,
    choices: Choices,
) -> tuple[str, float, list[str]]:
    draft, known = _draft(choices, len(names))
    sides = [min(facts.size) for facts in open_images(paths) if facts.size]
    kept = match_names(set(names), known)
    is_new = np.array([name not in kept for name in names])

    def timed(plan: ClassifierPlan) -> Seconds:
        return timing.time_classifier(
            plan, classifier_text(plan, len(names), sets, preparation), counts.tolist(), paths
        )

    data = TrainingSet(counts, val_images, statistics.median_low(sides or [1]), is_new)
    plan = plan_classifier(draft, data, choices.machine, choices.minutes, timed)
    precision = " in bf16" * (plan.cpu_precision == "bf16")
    lines = [f"{plan.network} ({plan.method_name}) at {plan.size} pixels, {plan.steps:,} steps{precision}"]
    if plan.weights:
        lines.append(f"{len(kept):,} classes keep their weights, and {is_new.sum():,} start from their means.")
    if plan.freezes and plan.method.tunes != "nothing":
        lines.append("The time is too short to tune the backbone, so only the head trains.")
    return classifier_text(plan, len(names), sets, preparation), plan.minutes, lines


def _draft(choices: Choices, classes: int) -> tuple[ClassifierPlan, tuple[str, ...]]:
    """Return a plan that has its network and method, and the classes that its first weights know."""
    from mra_mm.backbones.adapters import lift_width

    plan, known, tunes = None, tuple[str, ...](), METHODS[choices.method].tunes
    if choices.weights:
        from mra_mm.deploy.trained import open_trained
        from mra_mm.engine.own_call import own_call

        with own_call():
            trained = open_trained(choices.weights)
        model, known = trained.cfg.model.to_dict(), trained.names
        network, width = network_of_run(model, choices.weights), model["backbone"].get("adapter_width")
        method = "lift" if width and choices.method == "balanced-softmax" else choices.method
        plan = ClassifierPlan(network, method, trained.checkpoint, width)
    plan = plan or ClassifierPlan(find_network(choices.backbone or DEFAULT_BACKBONE), choices.method)
    if tunes == "adapters":
        if not (isinstance(plan.network, Timm) and plan.network.is_vit):
            raise UserError(f"--method lift needs a plain ViT, such as the default backbone, not {plan.network}.")
        plan = replace(plan, adapter_width=plan.adapter_width or lift_width(classes, plan.network.blocks))
    if tunes == "nothing" and isinstance(plan.network, ResNet):
        raise UserError(f"--method frozen needs one of timm's backbones, such as resnet{plan.network.depth}.a1_in1k.")
    return plan, known


def _detector(
    data: DataSet, counts: np.ndarray, images: int, sets: Sets, preparation: Preparation, choices: Choices
) -> tuple[str, float | None, list[str]]:
    """Aim at 36 epochs, within LVIS's 90,000 steps on a GPU and within the minutes on a CPU."""
    small, masks = not choices.machine.gpu_memory, data.train.has_masks
    plan = DetectorPlan(find_network(choices.backbone or ("resnet18" if small else "resnet50")), small)
    if isinstance(plan.network, Timm):
        from mra_mm.backbones import TimmBackbone

        backbone = TimmBackbone(plan.network.model_name, plan.network.model_args, maps=True)
        plan = replace(plan, widths=tuple(backbone.map_widths()))
    caps = _caps(data, 100 if small else 300)
    if small:
        start, step = timing.time_detector(detector_text(plan, len(counts), masks, sets.whole(), preparation, caps))
        steps = max(100, round(int(min((60 * choices.minutes - start) / step, max(1000, 36 * images / 2))), -1))
        plan = replace(plan, steps=steps, minutes=(start + steps * step) / 60)
    else:
        plan = replace(plan, steps=gpu_steps(images))
    lines = [f"{'Mask' if masks else 'Faster'} R-CNN on {plan.network}, {plan.steps:,} steps"]
    lines += [f"The images are crowded, so the model keeps {caps.model:,} detections."] if caps.model else []
    lines += [f"Scores count {caps.metric:,} detections, more than the protocol's cap."] if caps.metric else []
    return detector_text(plan, len(counts), masks, sets, preparation, caps), plan.minutes, lines


def gpu_steps(images: int) -> int:
    return min(90_000, max(500, round(36 * images // 16, -2)))


def _duration(minutes: float) -> str:
    return f"{minutes:.0f} min" if minutes >= 1.5 else f"{60 * minutes:.0f} s"


def _reading_lines(reading: Reading) -> list[str]:
    lines = [] if reading.background is None else [f"Transparent pixels get the grey level {reading.background}."]
    if reading.value_range:
        lines.append(
            "In images of more than 8 bits, the values {:g} to {:g} become 0 to 255.".format(*reading.value_range)
        )
    return lines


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
