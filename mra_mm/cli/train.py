"""`mra-mm train`, with the arguments of mmdet's and mmpretrain's train.py."""

import argparse
from typing import Any

import mra_mm

from .launch import add_shared_arguments, job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or mra_mm::lvis/mask_rcnn_r50_mra.py for one of ours")
    add_shared_arguments(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        default=False,
        metavar="CHECKPOINT",
        help="go on from a checkpoint (default: the latest)",
    )
    parser.add_argument("--amp", action="store_true", help="train in mixed precision on a GPU")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the schedule to the total batch size")
    parser.add_argument("--no-validate", dest="validate", action="store_false", help="do not validate during training")
    parser.add_argument("--tensorboard", action="store_true", help="also log to TensorBoard")


def run(resume: str | bool, **arguments: Any) -> None:
    with job(arguments):
        mra_mm.train(**arguments, resume=True if resume == "auto" else resume, echo=print)
