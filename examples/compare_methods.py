#!/usr/bin/env python
"""Train the classifiers of `mra-mm init` for the same time on a CPU, and score them on two parts of the validation set.

Choose a method on every fifth image of each class, and report it on the others.
`mra-mm report WORK_DIR/*/` draws the runs.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np

import mra_mm
from mra_mm.engine import load_config
from mra_mm.evaluation.tuning_part import tuning_fifth
from mra_mm.own_data.plans import PASSES
from mra_mm.tables import format_table


def train(data: str, method: str, minutes: float, work_dir: Path) -> list[object]:
    config = work_dir / f"{method}.py"
    started = time.process_time()
    mra_mm.init(data, config, method=method, minutes=minutes, force=True)
    mra_mm.train(config, work_dir=work_dir / method)
    seconds = time.process_time() - started
    return [method, load_config(config).train_cfg.max_epochs, round(seconds), *scores(work_dir / method)]


def scores(run: Path) -> list[str | None]:
    """Mean class accuracy on the fifth; then on the rest, for all classes and for each group."""
    details = json.loads(max(run.glob("*/shot_groups.json")).read_text())
    labels, groups = np.array(details["labels"]), np.array([each["group"] for each in details["classes"]])
    right, fifth = labels == details["predictions"], tuning_fifth(labels)

    def mean_class(part: np.ndarray) -> str | None:
        per_class = [right[part & (labels == label)].mean() for label in np.unique(labels[part])]
        return f"{100 * np.mean(per_class):.1f}" if per_class else None

    rest = [~fifth & (groups[labels] == group) for group in ("many", "medium", "few")]
    return list(map(mean_class, [fifth, ~fifth, *rest]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--methods", nargs="+", choices=PASSES, default=list(PASSES))
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/compare_methods"))
    args = parser.parse_args()
    rows = [train(args.data, method, args.minutes, args.work_dir) for method in args.methods]
    print(format_table(["method", "epochs", "CPU s", "fifth", "rest", "many", "medium", "few"], rows))
