"""`mra_mm.compare`: the differences between runs, each with a paired interval."""

import csv
import io
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.evaluation.analysis import support
from mra_mm.evaluation.intervals import Measure, difference
from mra_mm.runs.logs import stage_folders
from mra_mm.tables import format_table

from .class_table import as_text
from .kept_samples import Kept, kept_samples
from .page import run_names

Data = dict[str, Any]
STYLES = ("markdown", "csv", "latex")
HEADER = ("score", "classes", "samples", "run", "seeds", "value", "difference", "low", "high")
LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


@as_user_errors()
def compare(runs: Sequence[PathLike], *, style: str = "markdown", best: bool = False, echo: Echo = silent) -> Data:
    """Set each run beside the first, on the newest data that all were scored on. No model runs.

    Args:
        runs: Runs' folders, or folders that hold a run for each seed.
        style: Of the table that `echo` gets: "markdown", "csv" or "latex".
        best: Take each run's best checkpoint, not its last, where its config keeps one.

    Returns:
        The `data`, each score's `support`, and for each of the `runs` its `name`, `seeds` and `scores`. All but the
        first have `differences` from it and those differences' 95% `intervals`. All are in the metric's units.
    """
    if isinstance(runs, str | os.PathLike) or len(runs) < 2 or style not in STYLES:
        raise UserError(f"Give two runs or more, and as the style one of {', '.join(STYLES)}.")
    folders = list(map(Path, runs))
    seeds = [_seeds(folder) for folder in folders]
    kept = _on_one_set(list(dict.fromkeys(run for own in seeds for run in own)), best)
    first, data = kept[seeds[0][0]]
    groups, unit = dict(zip(first.names, first.groups, strict=True)), first.unit
    measured = {
        run: each.samples.measures(groups=groups)
        for run, each in tqdm(kept.items(), "Resampling", delay=2, leave=False)
    }
    keys = [key for key in measured[seeds[0][0]] if all(key in each for each in measured.values())]
    sides = [{key: [measured[run][key] for run in own] for key in keys} for own in seeds]
    rows = [_row(name, side, sides[0], unit) for name, side in zip(run_names(folders), sides, strict=True)]
    result = dict(data=data, support=support({key: own[0] for key, own in sides[0].items()}), runs=rows)
    echo(_table(result, 100 / unit, style))
    print(
        *_notes(result, any(each.samples.groups != first.groups for each in kept.values())), sep="\n", file=sys.stderr
    )
    return result


def _seeds(folder: Path) -> list[Path]:
    if found := [folder] if stage_folders(folder) else sorted(filter(stage_folders, folder.glob("*/"))):
        return found
    raise UserError(f"{folder} is neither the folder of a run nor one that holds such folders.")


def _on_one_set(runs: list[Path], best: bool) -> dict[Path, Kept]:
    kept = {run: list(kept_samples(run, best)) for run in runs}
    every = {run: {each.samples.data: each for each in reversed(own)} for run, own in kept.items()}
    if lacking := [run for run, own in every.items() if not own]:
        raise UserError(f"{lacking[0]} has kept no sample's result for its checkpoint. Run: mra-mm test {lacking[0]}")
    for each in kept[runs[0]]:
        if all(each.samples.data in own for own in every.values()):
            return {run: own[each.samples.data] for run, own in every.items()}
    sets = (f"{run} on {' and '.join(str(each.data) for each in own.values())}" for run, own in every.items())
    raise UserError(
        f"The runs were scored on different data: {'; '.join(sets)}. Score all on one set: mra-mm test RUN DATA"
    )


def _row(name: str, own: dict[str, list[Measure]], base: dict[str, list[Measure]], unit: int) -> Data:
    scores = {key: unit * float(np.mean([each.mean for each in seeds])) for key, seeds in own.items()}
    row = dict(name=name, seeds=len(next(iter(own.values()))), scores=scores)
    if own is base:
        return row
    found = {key: difference(base[key], seeds) for key, seeds in own.items()}
    changes = {key: unit * change for key, (change, _) in found.items()}
    return row | dict(
        differences=changes, intervals={key: [unit * end for end in ends] for key, (_, ends) in found.items()}
    )


def _notes(result: Data, groups_differ: bool) -> list[str]:
    notes = [f"Scored on {result['data']}. A difference whose interval holds 0 may be chance."]
    if single := [each["name"] for each in result["runs"] if each["seeds"] == 1]:
        notes.append(f"With one seed of {', '.join(single)}, the intervals do not cover the spread over seeds.")
    return notes + ["The runs' frequency groups differ, and the first run's hold for all."] * groups_differ


def _table(result: Data, scale: float, style: str) -> str:
    """In percent, with a row for each score and run."""
    rows = []
    for key, behind in result["support"].items():
        for run in result["runs"]:
            change = [run["differences"][key], *run["intervals"][key]] if "differences" in run else []
            numbers = [f"{scale * run['scores'][key]:.1f}", *([f"{scale * each:+.1f}" for each in change] or [""] * 3)]
            rows.append([key, *behind.values(), run["name"], run["seeds"], *numbers])
    if style == "csv":
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
            [HEADER, *([*row[:3], as_text(row[3]), *row[4:]] for row in rows)]
        )
        return text.getvalue().rstrip()
    if style == "markdown":
        return format_table(HEADER, ([*row[:3], re.sub(r"[\\|<>*`\[]", r"\\\g<0>", row[3]), *row[4:]] for row in rows))
    head, *body = (" & ".join(map(_latex, row)) + r" \\" for row in (HEADER, *rows))
    return "\n".join([r"\begin{tabular}{lrrlrrrrr}", head, r"\hline", *body, r"\end{tabular}"])


def _latex(cell: object) -> str:
    return re.sub(r"[\\~^&%$#_{}]", lambda match: LATEX.get(match[0], f"\\{match[0]}"), str(cell))
