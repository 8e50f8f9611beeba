"""`mra-mm suspects`: likely wrong labels, as a list and as pictures."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm

from .inspect import add_reading_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="labelled data that inspect reads")
    parser.add_argument("--out", type=Path, default=Path("suspects"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--part", choices=("train", "val", "test"), help="of DATA (default: train)")
    add_reading_arguments(parser)
    parser.add_argument("--backbone", help="a timm model, as for init (default: DINOv2-S)")
    parser.add_argument("--size", type=int, default=112, help="the side at which each sample is seen (default: 112)")
    parser.add_argument("--top", type=int, default=100, help="the most suspects to keep (default: 100)")
    parser.add_argument("--force", action="store_true", help="also replace files that suspects did not write")


def run(**arguments: Any) -> None:
    mra_mm.suspects(**arguments, echo=print)
