"""`mra-mm compare`: the differences between runs, with paired intervals."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm

from .output import add_json_argument, print_result
from .predict import add_best_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a run's folder, or a folder of seeds")
    parser.add_argument("--style", choices=("markdown", "csv", "latex"), default="markdown", help="of the table")
    add_best_argument(parser)
    add_json_argument(parser)


def run(as_json: bool, **arguments: Any) -> None:
    print_result(mra_mm.compare, as_json, arguments)
