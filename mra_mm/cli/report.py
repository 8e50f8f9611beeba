"""`mra-mm report`: one HTML page for a run, or for several side by side."""

import argparse
from pathlib import Path

from mra_mm.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN", help="a folder that mra-mm train wrote")
    parser.add_argument("--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: %(default)s")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="also write each class's count and score there")


def run(args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from mra_mm.report.page import page_text, run_names, write_csv
    from mra_mm.report.runs import read_run

    folders = tqdm(args.runs, "Reading runs", delay=2, leave=False)
    runs = [read_run(folder) | dict(name=name) for folder, name in zip(folders, run_names(args.runs), strict=True)]
    if len({each["task"] for each in runs}) > 1:
        raise UserError("A classifier and a detector have no score in common. Write a report for each.")
    args.out.parent.mkdir(parents=True, exist_ok=True)
    args.out.write_text(page_text(runs), encoding="utf-8")
    if args.csv:
        args.csv.parent.mkdir(parents=True, exist_ok=True)
        write_csv(runs, args.csv)
    print(f"Wrote {args.out}" + (f" and {args.csv}." if args.csv else "."))
