"""`mra-mm evaluate`: score a results file. It needs neither torch nor mmdet."""

import argparse
import json
import sys

from mra_mm.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("annotations", help="LVIS or COCO annotation file")
    parser.add_argument("results", help="JSON list of detections")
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
    parser.add_argument("--per-class", action="store_true", help="add each class's AP")
    parser.add_argument("--json", action="store_true", help="print one JSON object of unrounded fractions")


def run(args: argparse.Namespace) -> None:
    import numpy as np

    from mra_mm.data.annotations import Annotations
    from mra_mm.data.class_matching import groups_from_file
    from mra_mm.data.fixed_scoring import MAX_PER_CLASS
    from mra_mm.data.groups import LVIS_THRESHOLDS
    from mra_mm.data.results import score_results
    from mra_mm.data.score_table import class_table, group_table
    from mra_mm.data.scoring import per_class_records

    if args.group_thresholds and not args.train_annotations:
        raise UserError("--group-thresholds counts training images, so it needs --train-annotations.")
    annotations = Annotations.load(args.annotations)
    if args.train_annotations:
        training = Annotations.load(args.train_annotations)
        groups = groups_from_file(annotations, training, args.group_thresholds or LVIS_THRESHOLDS)
    else:
        groups = annotations.frequencies if annotations.has_groups else np.full(len(annotations.names), "")
    iou_type = args.iou_type or ("segm" if annotations.has_mask.any() else "bbox")
    max_per_class = MAX_PER_CLASS if args.fixed and args.max_per_class is None else args.max_per_class
    scores = score_results(annotations, args.results, iou_type, max_per_class)
    summary = scores.summary(groups)
    classes = per_class_records(annotations, groups, {iou_type: scores})
    if "" in groups:
        print("APr, APc and APf need the training set of this file: pass --train-annotations.", file=sys.stderr)
    if args.json:
        print(json.dumps({**summary, "classes": classes} if args.per_class else summary))
        return
    if args.per_class:
        print(class_table(classes, iou_type), end="\n\n")
    print(group_table({f"{iou_type}_{key}": value for key, value in summary.items()}))
