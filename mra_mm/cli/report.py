"""`mra-mm report`: one HTML page for a run, or for several side by side."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm

from .predict import add_best_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a folder that mra-mm train wrote")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: %(default)s")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write each class's count and score there")
    parser.add_argument("--no-pictures", dest="pictures", action="store_false", help="leave out all of your images")
    parser.add_argument("--force", action="store_true", help="also replace files that report did not write")
    add_best_argument(parser)


def run(**arguments: Any) -> None:
    mra_mm.write_report(**arguments, echo=print)
