"""`mra-mm test RUN [DATA]`, or `mra-mm test CONFIG CHECKPOINT` with the arguments of mmdet's test.py."""

import argparse
import json
from typing import Any

import mra_mm
from mra_mm.arguments import silent

from .inspect import add_reading_arguments
from .launch import add_shared_arguments, job
from .output import add_analysis_arguments, add_json_argument
from .predict import add_best_argument


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, an exported folder or a checkpoint; or a config")
    parser.add_argument(
        "data",
        nargs="?",
        metavar="DATA",
        help="labelled data that inspect reads (default: the run's own test set); after a config, its checkpoint",
    )
    parser.add_argument("--part", choices=("train", "val", "test"), help="of DATA (default: test, or else val)")
    add_reading_arguments(parser)
    parser.add_argument("--config", help="the model's config (default: the one beside the checkpoint)")
    add_best_argument(parser)
    add_analysis_arguments(parser)
    parser.add_argument(
        "--calibrate", action="store_true", help="choose thresholds or a temperature here, and store them"
    )
    add_json_argument(parser, "print one JSON object of the metric's keys, in its units")
    add_shared_arguments(parser)
    parser.add_argument("--out", help="dump the predictions to this .pkl file, for the stack's analysis tools")
    parser.add_argument("--show", action="store_true", help="show the predictions in a window")
    parser.add_argument("--show-dir", help="save pictures of the predictions in WORK_DIR/TIMESTAMP/SHOW_DIR")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds to show each picture")
    parser.add_argument("--tta", action="store_true", help="test with the config's tta_model and tta_pipeline")


def run(as_json: bool, **arguments: Any) -> None:
    with job(arguments):
        scores = mra_mm.test(**arguments, echo=silent if as_json else print)
        from mmengine.dist import is_main_process

        if as_json and is_main_process():
            print(json.dumps(scores))
