#!/usr/bin/env python
"""Train the classifiers of `mra-mm init` for the same time, and score them on two parts of the test set.

Choose a method on every fifth test image of each class, and report it on the others. The same command goes on where
it stopped, and a config that is already in WORK_DIR is kept. `mra-mm report WORK_DIR/*/` draws the runs.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from itertools import groupby
from pathlib import Path

import numpy as np

import mra_mm
from mra_mm.evaluation.tuning_part import tuning_fifth
from mra_mm.own_data.methods import METHODS
from mra_mm.tables import format_table

SETTING = ("data", "backbone", "minutes", "method")
SCORES = ("all", "fifth", "rest", "many", "medium", "few", "ece")
COLUMNS = (*SETTING, "seed", "size", "steps", "seconds", *SCORES)


def run(setting: dict[str, str], seed: int, args: argparse.Namespace) -> dict[str, object]:
    """`seconds` is the whole `train` command by the clock, without validation."""
    from mra_mm.engine import load_config

    config = args.work_dir / f"{'_'.join(setting.values()).replace('.', '_')}.py"
    folder, command = config.with_name(f"{config.stem}_seed{seed}"), [sys.executable, "-m", "mra_mm"]
    if not config.exists():
        choices = [
            f"--{key}={value}" for key, value in dict(minutes=args.minutes, backbone=args.backbone).items() if value
        ]
        subprocess.run(
            [*command, "init", args.data, f"--out={config}", f"--method={setting['method']}", *choices],
            stdout=sys.stderr,
            check=True,
        )
    options = ["--work-dir", str(folder), "--no-validate", "--cfg-options", f"randomness.seed={seed}"]
    started = time.perf_counter()
    subprocess.run([*command, "train", str(config), *options], stdout=sys.stderr, check=True)
    seconds, cfg = time.perf_counter() - started, load_config(config)
    mra_mm.test(folder)
    steps = cfg.train_cfg.max_epochs * cfg.sampler.images // cfg.train_dataloader.batch_size
    return setting | dict(seed=seed, size=cfg.size, steps=steps, seconds=round(seconds)) | scores(folder)


def scores(folder: Path) -> dict[str, str | None]:
    """Mean class accuracy on all test images, on the fifth and on the rest. The groups and ECE are of all."""
    details = json.loads(max(folder.glob("*/shot_groups.json")).read_text())
    labels = np.array(details["labels"])
    right, fifth = labels == details["predictions"], tuning_fifth(labels)

    def mean_class(part: np.ndarray) -> float:
        return 100 * float(np.mean([right[part & (labels == label)].mean() for label in np.unique(labels[part])]))

    found = details["metrics"] | dict(all=mean_class(fifth | True), fifth=mean_class(fifth), rest=mean_class(~fifth))
    return {key: f"{found[key]:.2f}" if key in found else None for key in SCORES}


def read(file: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(file.read_text().splitlines()))


def summary(rows: list[dict[str, str]]) -> str:
    """Means over the seeds. `spread` is the standard deviation of `all`."""
    lines = []
    for setting, group in groupby(sorted(rows, key=setting_of), setting_of):
        seeds = list(group)
        columns = {key: [float(row[key]) for row in seeds if row[key]] for key in ("seconds", *SCORES)}
        seconds, *means = (
            f"{statistics.mean(each):.{key != 'seconds':d}f}" if each else None for key, each in columns.items()
        )
        spread = f"{statistics.stdev(columns['all']):.1f}" if len(seeds) > 1 else None
        lines.append([*setting, len(seeds), seeds[0]["size"], seeds[0]["steps"], seconds, *means, spread])
    return format_table([*SETTING, "seeds", "size", "steps", "seconds", *SCORES, "spread"], lines)


def setting_of(row: dict[str, str]) -> list[str]:
    return [row[key] for key in SETTING]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--backbone", help="as for init")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/compare_methods"))
    parser.add_argument("--results", type=Path, help="gets a line for each run (default: WORK_DIR/results.csv)")
    args = parser.parse_args()
    args.work_dir.mkdir(parents=True, exist_ok=True)
    if not (results := args.results or args.work_dir / "results.csv").exists():
        results.write_text(",".join(COLUMNS) + "\n")
    names = Path(args.data).resolve().stem, Path(args.backbone or "default").name, f"{args.minutes:g}"
    for seed in args.seeds:
        for method in args.methods:
            setting = dict(zip(SETTING, (*names, method), strict=True))
            if not any(row.items() >= (setting | dict(seed=str(seed))).items() for row in read(results)):
                row = run(setting, seed, args)
                with results.open("a", newline="") as stream:
                    csv.DictWriter(stream, COLUMNS, lineterminator="\n").writerow(row)
    print(summary(read(results)))


if __name__ == "__main__":
    main()
