"""`mra_mm.init`: writing a data set's config and, where it has no validation set, its split."""

import os
import re
import shlex
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.split import Split, read_data
from mra_mm.publishing import publish_text, refuse_to_replace

from .config_text import Sources, classifier_text, detector_text
from .holdout import choose_validation, write_held_out, write_parts
from .image_checks import open_images
from .plans import PASSES, Machine, plan_classifier, plan_detector
from .problems import find_problems
from .summary import problem_lines


@dataclass(frozen=True)
class Choices:
    machine: Machine
    minutes: float = 10
    method: str = "balanced-softmax"
    val_fraction: float = 0.2
    seed: int = 0


@as_user_errors()
def init(
    data: PathLike,
    out: PathLike | None = None,
    *,
    val: PathLike | None = None,
    images: PathLike | None = None,
    val_images: PathLike | None = None,
    quick: bool = False,
    force: bool = False,
    minutes: float = 10,
    method: str | None = None,
    val_fraction: float = 0.2,
    seed: int = 0,
    echo: Echo = silent,
) -> Path:
    """Write a config that fits a data set and this machine, and return its path. The data's arguments are `inspect`'s.

    Args:
        out: The config to write. By default it has the data's name, in the current folder.
        force: Replace the files of an earlier `init`.
        minutes: The training time to aim at on a CPU.
        method: For a classifier: "balanced-softmax", which is the default, "plain" or "mra".
        val_fraction, seed: The share of each class to hold out if there is no validation set, and that draw's seed.
    """
    config = Path(out or re.sub(r"\W+", "_", Path(os.path.abspath(data)).stem) + ".py")
    _check_arguments(config, minutes, method, val_fraction, seed)
    train, validation = read_data(data, val, images, val_images)
    if method and train.task == "detection":
        raise UserError("--method chooses a classifier's. A detector is trained with MRA.")
    refuse_to_replace([config, *([] if validation else split_files(config, train.task))], force)
    problems = find_problems(train, validation, open_files=not quick)
    if fatal := [problem for problem in problems if problem.fatal]:
        raise UserError(f"Training would fail on this data.\n{problem_lines(fatal)}")
    if problems:
        print(problem_lines(problems), end="\n\n", file=sys.stderr)
    choices = Choices(Machine.here(), minutes, method or Choices.method, val_fraction, seed)
    lines = write_project(config, train, validation, choices)
    commands = f"mra-mm train {shlex.quote(str(config))}", f"mra-mm report {shlex.quote(f'work_dirs/{config.stem}')}"
    echo("\n".join([*lines, "\n  ".join([f"Wrote {config}. Next:", *commands])]))
    return config


def _check_arguments(config: Path, minutes: float, method: str | None, val_fraction: float, seed: int) -> None:
    if config.suffix != ".py":
        raise UserError(f"--out names a Python config, so {config} must end in .py.")
    if method not in (None, *PASSES):
        raise UserError(f"--method is one of {', '.join(PASSES)}, not {method!r}.")
    if not 0 < val_fraction <= 0.5:
        raise UserError(f"--val-fraction is above 0 and at most 0.5, not {val_fraction:g}.")
    if not 0 < minutes < float("inf") or seed < 0:
        raise UserError("--minutes is a positive number, and --seed is 0 or more.")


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
    publish_text(config, "".join(f"# {line}\n" for line in lines) + text)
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
