"""`mra_mm.init`: writing a data set's config and, where it has no validation set, its split."""

import os
import re
import shlex
import sys
from pathlib import Path

import numpy as np

from mra_mm.arguments import Echo, PathLike, optional_path, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.formats.data_set import DataSet, read_data
from mra_mm.formats.held_out import write_held_out
from mra_mm.outputs import check_outputs
from mra_mm.publishing import publish_text

from . import timing
from .choices import Choices
from .config_text import Sets
from .copies import together
from .holdout import FRACTION, choose_validation
from .machine import Machine
from .methods import DEFAULT_METHOD, METHODS
from .problems import find_problems, unscored
from .recipes import recipe
from .summary import problem_lines


@as_user_errors()
def init(
    data: PathLike,
    out: PathLike | None = None,
    *,
    val: PathLike | None = None,
    images: PathLike | None = None,
    val_images: PathLike | None = None,
    format: str | None = None,
    label_column: str | None = None,
    group_by: str | None = None,
    quick: bool = False,
    force: bool = False,
    minutes: float = 10,
    method: str | None = None,
    backbone: str | None = None,
    weights: PathLike | None = None,
    mirror: bool = False,
    val_fraction: float = FRACTION,
    seed: int = 0,
    echo: Echo = silent,
) -> Path:
    """Write a config that fits a data set and this machine, and return its path. The data's arguments are `inspect`'s.

    Args:
        out: The config to write. By default it has the data's name, in the current folder.
        force: Replace the files of an earlier `init`.
        minutes: The time that `train` should take on this machine, without validation.
        method: For a classifier: "balanced-softmax" (default), "plain", "mr-mixup", "rml", "mra", "lift" or "frozen".
        backbone: "resnet18", "resnet50", or a timm model: its name, `OWNER/MODEL` on Hugging Face, or its folder.
        weights: An earlier run to start from, or a checkpoint of mmdet's Faster or Mask R-CNN. Classes match by name.
        mirror: Also train on mirrored images. That is wrong where left and right differ, as in arrows, signs and text.
        val_fraction, seed: The share of each class to hold out if there is no validation set, and that draw's seed.
    """
    config = Path(out or re.sub(r"\W+", "_", Path(os.path.abspath(data)).stem) + ".py")
    _check_arguments(config, minutes, method, val_fraction, seed)
    found = read_data(data, val, images, val_images, format, label_column, group_by)
    train, split_file = found.train, Path(os.path.abspath(config)).with_suffix(".held_out.json")
    if method and train.task == "detection":
        raise UserError(
            "--method is for a classifier. A detector's methods are entries of the config that init writes."
        )
    if weights and backbone:
        raise UserError("--weights brings its own backbone. Leave out --backbone.")
    check_outputs([config, *([] if found.val else [split_file])], [each.source.path for each in found.splits], force)
    problems = find_problems(found, open_files=not quick)
    if fatal := [problem for problem in problems if problem.fatal]:
        raise UserError(f"Training would fail on this data.\n{problem_lines(fatal)}")
    held_out = np.zeros(len(train.files), bool)
    if found.val is None:
        held_out = choose_validation(train, together(train), val_fraction, seed)
        scored = np.bincount(train.labels[held_out[train.owners]], minlength=len(train.names))
        problems += unscored(train, (scored == 0) & (train.counts > 0))
    if problems:
        print(problem_lines(problems), end="\n\n", file=sys.stderr)
    sets = _sets(found, split_file, config, movable=not os.path.isabs(data))
    timing.import_seconds("mmpretrain" if train.annotations is None else "mmdet")  # before anything else imports them
    choices = Choices(Machine.here(), minutes, method or DEFAULT_METHOD, mirror, backbone, optional_path(weights))
    text, choice = recipe(found, held_out, sets, choices)
    lines = [_sizes(found, held_out, seed), *choice]
    if found.val is None:
        write_held_out(train.files, held_out, split_file)
    publish_text(config, "".join(f"# {line}\n" for line in lines) + text)
    commands = f"mra-mm train {shlex.quote(str(config))}", f"mra-mm report {shlex.quote(f'work_dirs/{config.stem}')}"
    echo("\n".join([*lines, "\n  ".join([f"Wrote {config}. Next:", *commands])]))
    return config


def _check_arguments(config: Path, minutes: float, method: str | None, val_fraction: float, seed: int) -> None:
    if config.suffix != ".py":
        raise UserError(f"--out names a Python config, so {config} must end in .py.")
    if method not in (None, *METHODS):
        raise UserError(f"--method is one of {', '.join(METHODS)}, not {method!r}.")
    if not 0 < val_fraction <= 0.5:
        raise UserError(f"--val-fraction is above 0 and at most 0.5, not {val_fraction:g}.")
    if not 0 < minutes < float("inf") or seed < 0:
        raise UserError("--minutes is a positive number, and --seed is 0 or more.")


def _sets(data: DataSet, split_file: Path, config: Path, movable: bool) -> Sets:
    train = data.train.dataset_arguments()
    if data.val is None:
        return Sets(train | dict(without=split_file), train | dict(only=split_file), None, config, movable)
    # A classifier's labels follow the training part's classes. A detector's metric matches them by name.
    classes = dict(classes_from=data.train.source.path) if data.train.annotations is None else {}
    classes |= {key: train[key] for key in ("group_by",) if classes and key in train}
    val, *test = (split.dataset_arguments() | classes for split in data.splits[1:])
    return Sets(train, val, test[0] if test else None, config, movable)


def _sizes(data: DataSet, held_out: np.ndarray, seed: int) -> str:
    start = f"{len(data.train.names):,} classes, {(~held_out).sum():,} training"
    if data.val is None:
        return f"{start} and {held_out.sum():,} validation images, held out with seed {seed}."
    if data.val is data.test:
        return f"{start} and {len(data.val.files):,} test images, which are scored during training."
    if data.test:
        return f"{start}, {len(data.val.files):,} validation and {len(data.test.files):,} test images."
    return f"{start} and {len(data.val.files):,} validation images."
