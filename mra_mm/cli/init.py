"""`mra-mm init`: write a config for a data set and this machine."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm
from mra_mm.own_data.methods import METHODS

from .inspect import add_data_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="FILE.py", help="the config to write (default: DATA's name, here)")
    parser.add_argument("--force", action="store_true", help="replace the files of an earlier init")
    parser.add_argument("--minutes", type=float, default=10, help="for training, without validation (default: 10)")
    parser.add_argument("--method", choices=METHODS, help="for a classifier (default: balanced-softmax)")
    parser.add_argument("--backbone", metavar="NAME", help="resnet18, resnet50, or a timm model's name or folder")
    parser.add_argument("--weights", type=Path, metavar="RUN", help="a trained model to start from")
    parser.add_argument(
        "--mirror", action="store_true", help="train on mirrored images too, if left and right are alike"
    )
    parser.add_argument("--val-fraction", type=float, default=0.2, help="to hold out, if there is no validation set")
    parser.add_argument("--seed", type=int, default=0, help="of that choice (default: 0)")


def run(**arguments: Any) -> None:
    mra_mm.init(**arguments, echo=print)
