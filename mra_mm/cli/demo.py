"""`mra-mm demo`: two classifiers on digits, then a Mask R-CNN on generated scenes."""

import argparse
from pathlib import Path

from .launch import job, results_text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", choices=["classification", "detection"], help="run only this half")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"), help="default: %(default)s")


def run(args: argparse.Namespace) -> None:
    for task, demo in (("classification", _classify), ("detection", _detect)):
        if args.task in (None, task):
            with job():
                table = demo(args.work_dir)
            print(table, end="\n\n", flush=True)


def _classify(work_dir: Path) -> str:
    from mra_mm.classification.demo import run_demo

    return run_demo(work_dir)


def _detect(work_dir: Path) -> str:
    from mra_mm.engine import load_config, train

    options = dict(work_dir=str(work_dir / "mask_rcnn_mra"), data_root=str(work_dir))
    runner = train(load_config("mra_mm::demo/mask_rcnn_mra.py", options))
    return results_text(runner.val_evaluator, runner.metrics)
