"""The HTML page, and the table of classes as CSV."""

import base64
import csv
import hashlib
import json
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from mra_mm.colours import GROUP_COLOURS

Data = dict[str, Any]
SCRIPTS = ("plot.js", "charts.js", "tables.js", "page.js")


def run_names(folders: Sequence[Path]) -> list[str]:
    """Each folder's name, with as much of its path as tells the runs apart."""
    paths = [os.path.abspath(folder) for folder in folders]
    if len(set(names := list(map(os.path.basename, paths)))) == len(names):
        return names
    top = os.path.commonpath(list(map(os.path.dirname, paths)))
    return [os.path.relpath(path, top) for path in paths]


def page_text(runs: list[Data]) -> str:
    """The page loads nothing. Names reach it as JSON, and its script writes them as text, never as markup."""
    assets = files(__package__) / "assets"
    script = "\n".join(['"use strict";', *((assets / name).read_text("utf-8") for name in SCRIPTS)])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    data = json.dumps(dict(runs=runs, colours=GROUP_COLOURS), separators=(",", ":"), allow_nan=False)
    data = data.replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>mra_mm report</title>
<style>{(assets / "page.css").read_text("utf-8")}</style>
<main><noscript>This page draws its charts with JavaScript.</noscript></main>
<div id="tip" hidden></div>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</html>
"""


def write_csv(runs: list[Data], file: Path) -> None:
    """One row for each run and class. The byte order mark makes Excel read accents."""
    with file.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(["run", "class", "images", "group", "metric", "score"])
        for run in runs:
            for name, count, group, score in zip(
                *map(run["classes"].get, ("name", "count", "group", "score")), strict=True
            ):
                writer.writerow(
                    [_text(run["name"]), _text(name), count, run["groups"][group], run["score_name"], score]
                )


def _text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
