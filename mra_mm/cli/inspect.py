"""`mra-mm inspect`: a data set's classes, imbalance and problems. It needs neither torch nor the stack."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm
from mra_mm.errors import UserError

from .output import add_json_argument, print_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument(
        "--all", dest="all_classes", action="store_true", help="list every class, not only the largest and smallest"
    )
    add_json_argument(parser)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="class folders, a list or table, a COCO, LVIS, YOLO or VOC set, or a folder that holds such sets",
    )
    parser.add_argument("--val", type=Path, metavar="DATA", help="the validation set (default: look for one in DATA)")
    add_reading_arguments(parser)
    parser.add_argument("--val-images", type=Path, metavar="DIR", help="--images for the validation set")
    parser.add_argument("--group-by", metavar="COLUMN", help="rows that share its value stay on one side of a split")
    parser.add_argument("--quick", action="store_true", help="do not open the images to find corrupt ones and copies")


def add_reading_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--images", type=Path, metavar="DIR", help="where a file's image names start (default: look)")
    parser.add_argument(
        "--format", help="where DATA reads in two ways: folders, labels, inaturalist, coco, yolo, voc or boxes"
    )
    parser.add_argument("--label-column", metavar="NAME", help="the heading of a table's column of classes")


def run(as_json: bool, **arguments: Any) -> None:
    problems = print_result(mra_mm.inspect, as_json, arguments)["problems"]
    if errors := sum(problem["fatal"] for problem in problems):
        raise UserError(f"Training would fail on this data, which has {errors} error{'s' * (errors > 1)}.")
