"""The classification demo: plain training beside MRA on long-tailed digits."""

from pathlib import Path

from tqdm import tqdm

from mra_mm.engine import load_config, train
from mra_mm.engine.own_call import own_call
from mra_mm.tables import format_table

from .metrics.shot_group_metric import COLUMNS

METHODS = {"plain": "digits_erm", "MRA-DRS": "digits_mra"}


@own_call()
def run_demo(work_dir: Path) -> str:
    """Train both classifiers under `work_dir`, and return the table of their test scores in percent."""
    rows = []
    for method, name in tqdm(METHODS.items(), "Training on digits", leave=False):
        options = dict(work_dir=str(work_dir / name), log_level="WARNING")
        runner = train(load_config(f"mra_mm::demo/{name}.py", options))
        rows.append([method, *runner.val_evaluator.metrics[0].row(runner.metrics)])
    return format_table(["digits", *COLUMNS.values()], rows)
