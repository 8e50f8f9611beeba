#!/usr/bin/env python3
"""Run a table of the MRA paper over seeds. Call it again to go on where it stopped.

Tables 1, 4, 5 and 6 use CIFAR-LT, which is downloaded. Tables 2 and 3 need ImageNet-LT and iNaturalist18.
`main` compares MRA, our own recipe and the strongest simple baselines.
"""

import argparse
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))  # the sweep is in tools/, which no wheel holds
DOCS = ROOT / "docs"
# CUDA maps streams onto 8 hardware queues unless told otherwise, before it starts.
os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) < 2**31:
            raise argparse.ArgumentTypeError(f"must be between {least} and 2^31")
        return int(text)

    return number


def method(text: str) -> str:
    """Take MRA-DRS for mra_drs. The overrides stay as they are."""
    name, *overrides = text.split()
    return " ".join([name.lower().replace("-", "_"), *overrides])


def parse_arguments(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, positive = parser.add_argument, at_least(1)
    add("table", choices=["main", *"123456"])
    add("--budget", type=float, default=1e9, metavar="SECONDS", help="save and stop after this long; 0 only collects")
    add("--seeds", type=at_least(0), nargs="+", default=[0, 1, 2], metavar="SEED", help="default: 0 1 2")
    add("--datasets", nargs="+", choices=["cifar10", "cifar100"], help="only these")
    add("--imbalance", type=positive, nargs="+", help="for CIFAR (default: 100 10; with --folders, 100)")
    add("--methods", type=method, nargs="+", help='in place of the table\'s, each a name or "name key=value ..."')
    add("--folders", nargs="+", default=[], metavar="SET=DIR", help="class folders in place of the download")
    add("--epochs", type=at_least(3), help="a shorter schedule of the same shape; the warm-up keeps 2")
    add("--depth", type=positive, help="a shallower CIFAR ResNet, such as 8")
    add("--lanes", type=positive, help="runs at once in each process (default: 3 for CIFAR on a GPU, else 1)")
    add("--processes", type=positive, help="default: 2 for CIFAR on a GPU, else 1")
    add("--work-dir", type=Path, default=Path("work_dirs/reproduce"))
    add("--results", type=Path, help="the summary's file (default: docs/results/cifar_lt.csv, and the page on it)")
    return parser.parse_args(argv)


def plan(args: argparse.Namespace) -> list:
    """The runs, the most telling first: imbalance 100 before 10, and all seeds of the core methods before others."""
    from mra_mm.errors import UserError
    from tools.experiments.sweep.runs import Run
    from tools.experiments.sweep.tables import CIFAR, CORE, IMBALANCES, TABLES

    table = TABLES[args.table]
    folders = {name: folder for name, _, folder in (pair.partition("=") for pair in args.folders)}
    if table.datasets != CIFAR and (folders or args.datasets or args.imbalance or args.depth):
        raise UserError("--folders, --datasets, --imbalance and --depth apply to the CIFAR tables only.")
    if set(folders) - set(CIFAR) or not all(Path(folder, "train").is_dir() for folder in folders.values()):
        raise UserError("--folders takes cifar10=DIR or cifar100=DIR, where DIR holds train/ and test/.")
    runs = [
        Run(dataset, imbalance, method, seed, args.epochs, args.depth, folders.get(dataset))
        for seed in args.seeds
        for method in args.methods or table.methods.split()
        for dataset in args.datasets or folders or table.datasets
        for imbalance in args.imbalance or IMBALANCES[dataset][: 1 if folders else None]
    ]
    return sorted(dict.fromkeys(runs), key=lambda run: (-run.imbalance, not args.methods and run.method not in CORE))


def reproduce(args: argparse.Namespace) -> int:
    deadline = time.time() + args.budget
    import torch

    from tools.experiments.sweep import results
    from tools.experiments.sweep.sweep import Sweep
    from tools.experiments.sweep.tables import CIFAR, FOLDERS

    runs = plan(args)
    lanes, processes = (3, 2) if torch.cuda.is_available() and runs[0].dataset in CIFAR else (1, 1)
    sweep = Sweep(runs, args.work_dir, deadline, args.lanes or lanes, args.processes or processes)
    summary = args.results or DOCS / "results" / f"{FOLDERS[runs[0].dataset]}.csv"
    results.record([], summary)  # a bad file fails now, not after the training
    try:
        status = 1 if args.budget > 0 and sweep.train() else 0
    except KeyboardInterrupt:
        print("Stopped. The same command goes on from each run's last checkpoint.", file=sys.stderr)
        status = 130
    results.record(finished := sweep.results(), summary)
    print(table := results.markdown(summary))
    if summary == DOCS / "results" / "cifar_lt.csv":
        results.update_page(DOCS / "cifar_results.md", table)
    print(f"{len(finished)} of {len(runs)} runs are finished.", file=sys.stderr)
    return status


def main(argv: list[str] | None = None) -> int:
    args = parse_arguments(argv)
    from mra_mm.errors import UserError

    try:
        return reproduce(args)
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
