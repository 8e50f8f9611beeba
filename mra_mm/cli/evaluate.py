"""`mra-mm evaluate`: score a results file. It needs neither torch nor mmdet."""

import argparse
from typing import Any

import mra_mm

from .output import add_analysis_arguments, add_json_argument, print_result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("annotations", help="a detection set: LVIS, COCO, YOLO, Pascal VOC or a table of boxes")
    parser.add_argument("results", help="a .json or .json.gz list of detections: COCO's, Ultralytics' or our predict's")
    parser.add_argument("--part", choices=("train", "val", "test"), help="of a set that has several (default: val)")
    parser.add_argument(
        "--iou-type",
        choices=("bbox", "segm"),
        help="score boxes or masks (default: masks, if the annotations have any)",
    )
    parser.add_argument("--train-annotations", metavar="FILE", help="take the frequency groups from this training set")
    parser.add_argument(
        "--group-thresholds",
        type=int,
        nargs=2,
        metavar=("RARE", "COMMON"),
        help="the most training images of a rare and of a common class (default: 10 100)",
    )
    parser.add_argument(
        "--fixed", action="store_true", help="AP-fixed: cap each class over the whole set, not each image"
    )
    parser.add_argument("--max-per-class", type=int, metavar="N", help="AP-fixed with this cap (default: 10000)")
    parser.add_argument(
        "--max-detections", type=int, metavar="N", help="the cap (default: LVIS's 300 an image, COCO's 100 a class)"
    )
    parser.add_argument(
        "--category-ids",
        choices=("file", "from-0", "from-1"),
        help="how the results number the classes: as the annotations do, or by position",
    )
    parser.add_argument("--per-class", action="store_true", help="add each class's AP")
    add_analysis_arguments(parser)
    add_json_argument(parser, "print one JSON object of unrounded fractions")


def run(as_json: bool, **arguments: Any) -> None:
    print_result(mra_mm.evaluate, as_json, arguments)
