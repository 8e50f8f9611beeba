"""The results files: one line a run, their summary over seeds, and the table in the docs."""

import csv
import re
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError
from mra_mm.publishing import publishing
from mra_mm.tables import format_table

from .tables import is_reduced

Row = dict[str, str]

SETTING = ("dataset", "imbalance", "method", "model", "epochs")
SUMMARY_COLUMNS = (*SETTING, "seeds", "top1", "spread", "ece", "published", "device")
TABLE_COLUMNS = (*SETTING, "seeds", "top1", "spread", "rest", "ece", "published", "device")
RUN_COLUMNS = (
    *(*SETTING, "seed", "top1", "top1_fifth", "top1_rest", "many", "medium", "few", "ece"),
    *("parameters", "published", "device"),
)
MARKED = re.compile(r"(<!-- results -->\n).*?(<!-- end of results -->)", re.DOTALL)


def record(results: Iterable[dict[str, Any]], summary_file: Path) -> None:
    """Add runs to `<summary>_runs.csv`, replacing those of the same setting, seed and device, and summarise all."""
    runs_file = _runs_file(summary_file)
    new = [{column: _cell(result[column]) for column in RUN_COLUMNS} for result in results]
    runs = {_key(row, *SETTING, "device", "seed"): row for row in (*read(runs_file, RUN_COLUMNS), *new)}
    ordered = [runs[key] for key in sorted(runs)]
    _write(runs_file, RUN_COLUMNS, ordered)
    _write(summary_file, SUMMARY_COLUMNS, summarise(ordered))


def summarise(runs: Iterable[Row], columns: Sequence[str] = SUMMARY_COLUMNS) -> list[Row]:
    """Means over seeds, best first. `spread` is the sample standard deviation of top-1, and empty for one seed."""
    groups = defaultdict(list)
    for run in runs:
        groups[_key(run, *SETTING, "device")].append(run)
    rows = sorted(
        map(_summary, groups.values()),
        key=lambda row: (*_key(row, "dataset", "imbalance", "model", "epochs"), -row["top1"]),
    )
    return [{column: _cell(row[column]) for column in columns} for row in rows]


def markdown(summary_file: Path) -> str:
    """The summary, with top-1 on the four fifths of the test set that nothing was tuned on."""
    rows = summarise(read(_runs_file(summary_file), RUN_COLUMNS), TABLE_COLUMNS)
    return format_table(TABLE_COLUMNS, [[cell or None for cell in row.values()] for row in rows])


def update_page(page: Path, table: str) -> None:
    """Put the table between the page's two marks."""
    text = page.read_text(encoding="utf-8")
    page.write_text(MARKED.sub(lambda match: f"{match[1]}{table}\n{match[2]}", text), encoding="utf-8")


def read(file: Path, columns: Sequence[str]) -> list[Row]:
    if not file.exists():
        return []
    with file.open(newline="", encoding="utf-8-sig") as stream:
        reader = csv.DictReader(stream)
        if reader.fieldnames != list(columns):
            raise UserError(f"{file} should have the columns {','.join(columns)}. Restore it, or name another file.")
        return list(reader)


def _summary(seeds: Sequence[Row]) -> dict[str, Any]:
    first = seeds[0]
    top1, rest, ece = ([float(run[column]) for run in seeds] for column in ("top1", "top1_rest", "ece"))
    reduced = is_reduced(first["dataset"], first["model"], int(first["epochs"]))
    return first | dict(
        model=first["model"] + (" (reduced)" if reduced else ""),
        seeds=len(seeds),
        top1=statistics.mean(top1),
        spread=statistics.stdev(top1) if len(top1) > 1 else None,
        rest=statistics.mean(rest),
        ece=statistics.mean(ece),
    )


def _runs_file(summary_file: Path) -> Path:
    return summary_file.with_stem(f"{summary_file.stem}_runs")


def _write(file: Path, columns: Sequence[str], rows: Iterable[Row]) -> None:
    with publishing(file) as partial, partial.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def _key(row: Row, *columns: str) -> tuple[str, ...]:
    return tuple(row[column] for column in columns)


def _cell(value: Any) -> str:
    return "" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)
