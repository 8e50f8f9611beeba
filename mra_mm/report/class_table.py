"""The report's table of classes, as CSV."""

import csv
from pathlib import Path

from mra_mm.publishing import publishing

from .run_data import Data

HEADER = ("run", "class", "images", "group", "metric", "score")


def write_csv(runs: list[Data], file: Path) -> None:
    """One row for each run and class. The byte order mark makes Excel read accents."""
    with publishing(file) as partial, partial.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(HEADER)
        for run in runs:
            for name, count, group, score in zip(
                *map(run["classes"].get, ("name", "count", "group", "score")), strict=True
            ):
                writer.writerow(
                    [as_text(run["name"]), as_text(name), count, run["groups"][group], run["score_name"], score]
                )


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
