"""`mra-mm predict`: images or folders to JSON and pictures."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from mra_mm.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGES", help="images, or folders of them")
    parser.add_argument("--out", type=Path, default=Path("predictions"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--no-pictures", action="store_true", help="write only the JSON file")
    parser.add_argument("--top", type=int, default=5, help="a classifier's best classes to keep (default: 5)")
    parser.add_argument("--min-score", type=float, default=0.05, help="of a detection that is kept (default: 0.05)")


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN", help="a run's folder, an exported folder or a checkpoint")
    parser.add_argument("--config", help="the model's config (default: the one beside the checkpoint)")


def run(args: argparse.Namespace) -> None:
    from mra_mm.deploy.predict import PICTURES_FOLDER, find_inputs, predict_files, write_results

    if args.top < 1 or not 0 <= args.min_score <= 1:
        raise UserError("--top is 1 or more, and --min-score is between 0 and 1.")
    images = find_inputs(args.images, args.out)
    with redirect_stdout(sys.stderr):
        from mra_mm.deploy.trained import load_trained  # first, because it checks that the stack is installed

        # isort: split
        from mmengine.device import get_device

        from mra_mm.deploy.predictors import ClassPredictor, DetectionPredictor

        trained = load_trained(args.run, args.config)
        predictor = (
            ClassPredictor(trained, get_device(), args.top)
            if trained.task == "classification"
            else DetectionPredictor(trained, get_device(), args.min_score)
        )
        args.out.mkdir(parents=True, exist_ok=True)
        records = list(predict_files(predictor, images, not args.no_pictures))
    errors = [record["error"] for record in records if "error" in record]
    pictures = "" if args.no_pictures else f", and pictures in {args.out / PICTURES_FOLDER}"
    print(f"Wrote {write_results(records, args.out)} for {len(records) - len(errors):,} images{pictures}.")
    if errors:
        raise UserError("\n".join([f"{len(errors)} of {len(records)} images could not be read.", *errors[:10]]))
