"""Writing a data set's config and, where it has no validation set, its split."""

import os
import statistics
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .config_text import Sources, classifier_text, detector_text
from .holdout import choose_validation, write_held_out, write_parts
from .image_checks import open_images
from .plans import Machine, plan_classifier, plan_detector
from .split import Split


@dataclass(frozen=True)
class Choices:
    machine: Machine
    minutes: float = 10
    method: str = "balanced-softmax"
    val_fraction: float = 0.2
    seed: int = 0


def split_files(config: Path, task: str) -> list[Path]:
    """The files beside a config that hold its split."""
    parts = ("held_out",) if task == "classification" else ("train", "val")
    return [_absolute(config).with_suffix(f".{part}.json") for part in parts]


def write_project(config: Path, train: Split, val: Split | None, choices: Choices) -> list[str]:
    """Write the files, and return the lines that head the config and say what was chosen."""
    config.parent.mkdir(parents=True, exist_ok=True)
    if val is None:
        held_out = choose_validation(train, choices.val_fraction, choices.seed)
        sets, images = _write_split(config, train, held_out), int((~held_out).sum())
        validation = f"{held_out.sum():,} validation images, held out with seed {choices.seed}"
    else:
        classes = dict(classes_from=train.source) if train.annotations is None else {}
        sets, images = (_place(train), _place(val) | classes), len(train.files)
        validation = f"{len(val.files):,} validation images"
    text, what, minutes = _recipe(train, images, sets, choices)
    lines = [
        f"{len(train.names):,} classes, {images:,} training and {validation}.",
        f"{what}, for {choices.machine}" + ("." if minutes is None else f": roughly {max(1, round(minutes))} min."),
    ]
    config.write_text("".join(f"# {line}\n" for line in lines) + text, encoding="utf-8")
    return lines


def _recipe(
    train: Split, images: int, sets: tuple[Sources, Sources], choices: Choices
) -> tuple[str, str, float | None]:
    """Return the config's text, its description and the minutes that it should take."""
    if train.annotations is None:
        plan = plan_classifier(images, _typical_side(train), choices.method, choices.machine, choices.minutes)
        what = f"ResNet-{plan.depth} ({plan.method}) at {plan.size} pixels, {plan.epochs} epochs"
        return classifier_text(plan, len(train.names), *sets), what, plan.minutes
    steps = plan_detector(images, choices.machine, choices.minutes)
    what = f"{'Mask' if train.has_masks else 'Faster'} R-CNN R{18 if steps.small else 50}, {steps.steps:,} steps"
    return detector_text(steps, len(train.names), train.has_masks, *sets), what, steps.minutes


def _place(split: Split) -> Sources:
    """The arguments that make the task's data set class read a split."""
    if split.annotations is not None:
        return dict(ann_file=split.source, data_root=_absolute(split.root))
    return dict(source=split.source) | ({} if split.source.is_dir() else dict(images=_absolute(split.root)))


def _write_split(config: Path, whole: Split, held_out: np.ndarray) -> tuple[Sources, Sources]:
    files = split_files(config, whole.task)
    if whole.annotations is None:
        write_held_out(whole, held_out, *files)
        return dict(_place(whole), without=files[0]), dict(_place(whole), only=files[0])
    write_parts(whole, held_out, *files)
    return dict(_place(whole), ann_file=files[0]), dict(_place(whole), ann_file=files[1])


def _typical_side(split: Split) -> int:
    sample = range(0, len(split.files), max(1, len(split.files) // 32))
    sides = [min(facts.size) for facts in open_images(list(map(split.path, sample))) if facts.size]
    return statistics.median_low(sides or [1])


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))
