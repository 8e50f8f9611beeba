"""`mra-mm export`: a config and a checkpoint for inference."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm

from .predict import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--out", type=Path, default=Path("exported"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--force", action="store_true", help="replace an earlier export")
    parser.add_argument("--stock", action="store_true", help="use none of our modules; a detector is then slower")


def run(**arguments: Any) -> None:
    mra_mm.export(**arguments, echo=print)
