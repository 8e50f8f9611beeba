"""`mra-mm predict`: images or folders to JSON and pictures."""

import argparse
from pathlib import Path
from typing import Any

import mra_mm
from mra_mm.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="images, or folders of them")
    parser.add_argument("--out", type=Path, default=Path("predictions"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--no-pictures", dest="pictures", action="store_false", help="write only the JSON file")
    parser.add_argument("--force", action="store_true", help="also replace files that predict did not write")
    parser.add_argument("--top", type=int, default=5, help="a classifier's best classes to keep (default: 5)")
    parser.add_argument("--min-score", type=float, help="of a detection that is kept (default: 0.05)")
    parser.add_argument("--calibrated", action="store_true", help="use the thresholds or temperature from validation")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, an exported folder or a checkpoint")
    parser.add_argument("--config", help="the model's config (default: the one beside the checkpoint)")
    add_best_argument(parser)


def add_best_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--best", action="store_true", help="take a run's best checkpoint, not its last")


def run(**arguments: Any) -> None:
    records = mra_mm.predict(**arguments, echo=print)
    if errors := [record["error"] for record in records if "error" in record]:
        raise UserError("\n".join([f"{len(errors)} of {len(records)} images could not be read.", *errors]))
