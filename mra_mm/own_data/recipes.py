"""Fitting a recipe to the training images. Nothing here looks at a test part."""

import statistics
from dataclasses import replace

import numpy as np

from mra_mm.errors import UserError
from mra_mm.formats.data_set import DataSet
from mra_mm.formats.images import Reading
from mra_mm.formats.labelled import match_names

from . import networks, timing
from .choices import Choices
from .classifier_plan import ClassifierPlan, TrainingSet, plan_classifier
from .classifier_text import classifier_text
from .config_text import Preparation, Sets
from .detector_recipe import detector_recipe
from .image_checks import open_images
from .machine import Seconds
from .methods import METHODS
from .networks import ResNet, Timm, find_network, network_of_run
from .pixel_survey import choose_reading, sample_of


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
        text, minutes, (what, *lines) = detector_recipe(data, train.annotations, images, sets, preparation, choices)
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
    plan = plan or ClassifierPlan(find_network(choices.backbone or networks.DEFAULT_BACKBONE), choices.method)
    if tunes == "adapters":
        if not (isinstance(plan.network, Timm) and plan.network.is_vit):
            raise UserError(f"--method lift needs a plain ViT, such as the default backbone, not {plan.network}.")
        plan = replace(plan, adapter_width=plan.adapter_width or lift_width(classes, plan.network.blocks))
    if tunes == "nothing" and isinstance(plan.network, ResNet):
        raise UserError(f"--method frozen needs one of timm's backbones, such as resnet{plan.network.depth}.a1_in1k.")
    return plan, known


def _duration(minutes: float) -> str:
    return f"{minutes:.0f} min" if minutes >= 1.5 else f"{60 * minutes:.0f} s"


def _reading_lines(reading: Reading) -> list[str]:
    lines = [] if reading.background is None else [f"Transparent pixels get the grey level {reading.background}."]
    if reading.value_range:
        lines.append(
            "In images of more than 8 bits, the values {:g} to {:g} become 0 to 255.".format(*reading.value_range)
        )
    return lines
