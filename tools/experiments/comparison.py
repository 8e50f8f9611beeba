"""What the comparisons share: naming a method, splitting its budget, and a results file that resumes."""

import argparse
import csv
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mra_mm.engine import load_config
from mra_mm.engine.config import parse_options
from mra_mm.engine.schedule import stretch_loop, stretch_schedulers
from mra_mm.engine.stages import final_stage
from mra_mm.tables import format_table

SCORES = ("AP", "APr", "APc", "APf")
COLUMNS = ("method", "sampling", "steps", "seed", *SCORES, "seconds")
SAMPLERS = {
    "uniform": dict(type="SeededInfiniteSampler"),
    "repeat": dict(type="RepeatFactorSampler"),
    "instance": dict(type="RepeatFactorSampler", instance_aware=True),
}
# Scores one run: method, sampling, steps, seed.
Run = Callable[[str, str, int, int], dict[str, float]]


def make_parser(description: str | None, methods: list[str], steps: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="CSV file of runs; those already in it are skipped")
    parser.add_argument(
        "--methods",
        nargs="+",
        default=methods,
        help='a config, then overrides, as in "mra head.rml=None"; head is the box head',
    )
    parser.add_argument("--sampling", nargs="+", choices=SAMPLERS, default=["repeat"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=steps, help="of all stages together")
    return parser


def method_config(method: str, steps: int) -> Config:
    """Return a method's LVIS config, with the schedules of its stages shrunk to `steps` in all."""
    name, *overrides = method.replace("head.", "model.roi_head.bbox_head.").split()
    options = parse_options(overrides, "A method is a name and then")
    cfg = load_config(f"mra_mm::lvis/mask_rcnn_r50{'' if name == 'plain' else f'_{name}'}.py", options)
    stages = [cfg, cfg.stage2] if cfg.get("stage2") else [cfg]
    factor = steps / sum(stage.train_cfg.max_iters for stage in stages)
    for stage in stages:
        stretch_loop(stage.train_cfg, factor)
        stretch_schedulers(stage.param_scheduler, factor)
    return cfg


def stages_of(cfg: Config) -> list[Config]:
    return [cfg, final_stage(cfg)] if cfg.get("stage2") else [cfg]


def compare(args: argparse.Namespace, run: Run) -> None:
    """Make the runs that `args.out` lacks, then print the mean and sample standard deviation of all that it holds."""
    if not args.out.exists():
        args.out.parent.mkdir(parents=True, exist_ok=True)
        _append(args.out, COLUMNS)
    done = {tuple(row[column] for column in COLUMNS[:4]) for row in _read(args.out)}
    for seed in args.seeds:
        for setting in [(method, sampling, args.steps, seed) for sampling in args.sampling for method in args.methods]:
            if tuple(map(str, setting)) not in done:
                start = time.process_time()
                scores = run(*setting)
                row = [*setting, *(f"{100 * scores[key]:.2f}" for key in SCORES), round(time.process_time() - start)]
                _append(args.out, row)
                print(*row, file=sys.stderr, flush=True)
    print(summary(args.out))


def summary(file: Path) -> str:
    groups = defaultdict(list)
    for row in _read(file):
        groups[tuple(row[column] for column in COLUMNS[:3])].append(row)
    rows = [
        [*setting, len(runs), *(_mean_and_spread([float(run[key]) for run in runs]) for key in SCORES)]
        for setting, runs in groups.items()
    ]
    return format_table([*COLUMNS[:3], "seeds", *SCORES], rows)


def _mean_and_spread(values: list[float]) -> str:
    return f"{statistics.mean(values):.1f}" + (f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else "")


def _read(file: Path) -> list[dict[str, str]]:
    with file.open(newline="") as stream:
        return list(csv.DictReader(stream))


def _append(file: Path, row: Any) -> None:
    with file.open("a", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerow(row)
