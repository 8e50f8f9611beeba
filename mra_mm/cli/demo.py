"""`mra-mm demo`: two classifiers on digits, then a Mask R-CNN on generated scenes."""

import argparse
from pathlib import Path

import mra_mm


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--task", choices=["classification", "detection"], help="run only this half")
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/demo"), help="default: %(default)s")


def run(task: str | None, work_dir: Path) -> None:
    if task != "detection":
        from mra_mm.classification.demo import run_demo

        _show(run_demo(work_dir))
    if task != "classification":
        config = "mra_mm::demo/mask_rcnn_mra.py"
        mra_mm.train(config, work_dir=work_dir / "mask_rcnn_mra", options=dict(data_root=work_dir), echo=_show)


def _show(table: str) -> None:
    print(table, end="\n\n", flush=True)
