"""`mra-mm inspect`: a data set's classes, imbalance and problems. It needs neither torch nor the stack."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument("--all", action="store_true", help="list every class, not only the largest and smallest")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="class folders, a `path label` list, a CSV file, a COCO or LVIS file, or a folder that holds such sets",
    )
    parser.add_argument("--val", type=Path, metavar="DATA", help="the validation set (default: look for one in DATA)")
    parser.add_argument("--images", type=Path, metavar="DIR", help="where a file's image names start (default: look)")
    parser.add_argument("--val-images", type=Path, metavar="DIR", help="the same for the validation set")
    parser.add_argument("--quick", action="store_true", help="do not open the images to find corrupt ones and copies")


def run(args: argparse.Namespace) -> None:
    from mra_mm.own_data.problems import find_problems
    from mra_mm.own_data.split import read_data
    from mra_mm.own_data.summary import summarise, summary_text

    train, val = read_data(args.data, args.val, args.images, args.val_images)
    summary = summarise(train, val, find_problems(train, val, open_files=not args.quick))
    print(json.dumps(summary) if args.json else summary_text(summary, args.all))
