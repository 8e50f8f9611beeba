"""Fitting a recipe to the training images. Nothing here looks at a test part."""

import math
import statistics
from dataclasses import dataclass

import numpy as np

from mra_mm.evaluation.average_precision import most_under_cap, protocol_cap
from mra_mm.formats.data_set import DataSet
from mra_mm.formats.images import Reading

from .config_text import Caps, Preparation, Sets, classifier_text, detector_text
from .image_checks import open_images
from .pixel_survey import choose_reading, sample_of
from .plans import Machine, plan_classifier, plan_detector

SPARE_DETECTIONS = 1.5  # an unseen image may be fuller, and some detections are wrong


@dataclass(frozen=True)
class Choices:
    machine: Machine
    minutes: float
    method: str
    mirror: bool


def recipe(data: DataSet, held_out: np.ndarray, sets: Sets, choices: Choices) -> tuple[str, list[str]]:
    """Return the config's text, and the lines that say what was chosen."""
    train, images, own = data.train, np.flatnonzero(~held_out), ~held_out[data.train.owners]
    sample = [train.paths[image] for image in sample_of(train.owners[own], train.labels[own], images)]
    preparation = Preparation(choose_reading(sample), choices.mirror)
    lines = _reading_lines(preparation.reading)
    if train.annotations is None:
        sides = [min(facts.size) for facts in open_images(sample[:: max(1, len(sample) // 32)]) if facts.size]
        plan = plan_classifier(
            len(images), statistics.median_low(sides or [1]), choices.method, choices.machine, choices.minutes
        )
        text, minutes = classifier_text(plan, len(train.names), sets, preparation), plan.minutes
        what = f"ResNet-{plan.depth} ({plan.method}) at {plan.size} pixels, {plan.epochs} epochs"
    else:
        steps = plan_detector(len(images), choices.machine, choices.minutes)
        caps = _caps(data, 100 if steps.small else 300)
        text, minutes = detector_text(steps, len(train.names), train.has_masks, sets, preparation, caps), steps.minutes
        what = f"{'Mask' if train.has_masks else 'Faster'} R-CNN R{18 if steps.small else 50}, {steps.steps:,} steps"
        lines += [f"The images are crowded, so the model keeps {caps.model:,} detections."] if caps.model else []
        lines += [f"Scores count {caps.metric:,} detections, more than the protocol's cap."] if caps.metric else []
    time = "." if minutes is None else f": roughly {max(1, round(minutes))} min."
    return text, [f"{what}, for {choices.machine}{time}", *lines]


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
