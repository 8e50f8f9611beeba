"""`mra-mm init`: write a config for a data set and this machine."""

import argparse
import os
import re
import shlex
import sys
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.own_data.plans import PASSES

from .inspect import add_data_arguments
from .outputs import refuse_to_replace


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE.py", help="the config to write (default: DATA's name, here)")
    parser.add_argument("--force", action="store_true", help="replace the files of an earlier init")
    parser.add_argument("--minutes", type=float, default=10, help="training time to aim at on a CPU (default: 10)")
    parser.add_argument("--method", choices=PASSES, help="for a classifier (default: balanced-softmax)")
    parser.add_argument("--val-fraction", type=float, default=0.2, help="to hold out, if there is no validation set")
    parser.add_argument("--seed", type=int, default=0, help="of that choice (default: 0)")


def run(args: argparse.Namespace) -> None:
    from mra_mm.own_data.plans import Machine
    from mra_mm.own_data.problems import find_problems
    from mra_mm.own_data.project import Choices, split_files, write_project
    from mra_mm.own_data.split import read_data
    from mra_mm.own_data.summary import problem_lines

    config = args.out or Path(re.sub(r"\W+", "_", Path(os.path.abspath(args.data)).stem) + ".py")
    _check_arguments(args, config)
    train, val = read_data(args.data, args.val, args.images, args.val_images)
    if args.method and train.task == "detection":
        raise UserError("--method chooses a classifier's. A detector is trained with MRA.")
    refuse_to_replace([config, *([] if val else split_files(config, train.task))], args.force)
    problems = find_problems(train, val, open_files=not args.quick)
    if fatal := [problem for problem in problems if problem.fatal]:
        raise UserError(f"Training would fail on this data.\n{problem_lines(fatal)}")
    if problems:
        print(problem_lines(problems), end="\n\n", file=sys.stderr)
    choices = Choices(Machine.here(), args.minutes, args.method or Choices.method, args.val_fraction, args.seed)
    lines = write_project(config, train, val, choices)
    work_dir = shlex.quote(f"work_dirs/{config.stem}")
    commands = f"  mra-mm train {shlex.quote(str(config))}\n  mra-mm report {work_dir}"
    print(*lines, f"Wrote {config}. Next:", commands, sep="\n")


def _check_arguments(args: argparse.Namespace, config: Path) -> None:
    if config.suffix != ".py":
        raise UserError(f"--out names a Python config, so {config} must end in .py.")
    if not 0 < args.val_fraction <= 0.5:
        raise UserError(f"--val-fraction is above 0 and at most 0.5, not {args.val_fraction:g}.")
    if not 0 < args.minutes < float("inf") or args.seed < 0:
        raise UserError("--minutes is a positive number, and --seed is 0 or more.")
