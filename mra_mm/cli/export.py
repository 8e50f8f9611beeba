"""`mra-mm export`: a config and a checkpoint for inference."""

import argparse
import sys
from contextlib import redirect_stdout
from pathlib import Path

from .outputs import refuse_to_replace
from .predict import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--out", type=Path, default=Path("exported"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--force", action="store_true", help="replace an earlier export")
    parser.add_argument("--stock", action="store_true", help="use none of our modules; a detector is then slower")


def run(args: argparse.Namespace) -> None:
    with redirect_stdout(sys.stderr):
        from mra_mm.deploy.trained import EXPORTED_CONFIG, EXPORTED_WEIGHTS, load_trained

        # isort: split
        from mra_mm.deploy.export import export

        config, weights = args.out / EXPORTED_CONFIG, args.out / EXPORTED_WEIGHTS
        refuse_to_replace([config, weights], args.force)
        trained = load_trained(args.run, args.config)
        before = trained.checkpoint.stat().st_size
        ours = export(trained, args.out, args.stock)
    print(f"Wrote {config} and {weights}: {weights.stat().st_size / 1e6:.1f} MB, from {before / 1e6:.1f} MB.")
    print(f"It needs mra_mm for {', '.join(ours)}." if ours else "It needs none of mra_mm's modules.")
