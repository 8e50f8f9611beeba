"""`write_report`, and the HTML page that it writes."""

import base64
import hashlib
import json
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.colours import GROUP_COLOURS
from mra_mm.errors import UserError, as_user_errors
from mra_mm.outputs import check_outputs, starts_with
from mra_mm.publishing import publish_text

from .class_table import HEADER, write_csv
from .run_data import read_run
from .sample_data import differences

Data = dict[str, Any]
SCRIPTS = ("plot.js", "charts.js", "tables.js", "mistakes.js", "page.js")
PICTURE_BYTES = 7e6  # of all runs together, which keeps the page under 10 MB


@as_user_errors()
def write_report(
    runs: PathLike | Sequence[PathLike],
    out: PathLike = "report.html",
    *,
    csv: PathLike | None = None,
    best: bool = False,
    pictures: bool = True,
    force: bool = False,
    echo: Echo = silent,
) -> Path:
    """Write one HTML page about a run, or about several of one task side by side, and return its path.

    Args:
        runs: Folders that `train` wrote.
        csv: Also write each class's count and score to this file.
        best: Take each run's best checkpoint, not its last, where its config keeps one.
        pictures: Show mistakes and training images, cut from your files. Without them the page holds no image.
        force: Also replace files that an earlier report did not write.
    """
    folders = [Path(runs)] if isinstance(runs, str | os.PathLike) else list(map(Path, runs))
    if not folders:
        raise UserError("Give the folder of at least one run.")
    outputs = [Path(out), *([Path(csv)] if csv else [])]
    if len({file.resolve() for file in outputs}) < len(outputs):
        raise UserError(f"The page and the table cannot both be {out}.")
    inside = [file for file in outputs if any(file.resolve().is_relative_to(each.resolve()) for each in folders)]
    check_outputs(outputs, [file for file in inside if file.is_file() and not _is_own(file)], force, _is_own)
    named = zip(tqdm(folders, "Reading runs", delay=2, leave=False), run_names(folders), strict=True)
    found: list[Data] = [
        read_run(folder, best, pictures * PICTURE_BYTES / len(folders)) | dict(name=name) for folder, name in named
    ]
    if len({each["task"] for each in found}) > 1:
        raise UserError("A classifier and a detector have no score in common. Write a report for each.")
    first, *others = (each.pop("measures", None) for each in found)
    for run, measures in zip(found[1:], others, strict=True):
        if first and measures and run["samples"]["data"] == found[0]["samples"]["data"]:
            run["differences"] = differences(first, measures)
    publish_text(Path(out), page_text(found))
    if csv:
        write_csv(found, Path(csv))
    echo(f"Wrote {out}" + (f" and {csv}." if csv else "."))
    return Path(out)


def _is_own(file: Path) -> bool:
    return starts_with(file, "<!doctype html>", "<title>mra_mm report</title>") or starts_with(
        file, ",".join(HEADER) + "\r\n"
    )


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
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'">
<title>mra_mm report</title>
<style>{(assets / "page.css").read_text("utf-8")}</style>
<main><noscript>This page draws its charts with JavaScript.</noscript></main>
<div id="tip" hidden></div>
<script type="application/json" id="data">{data}</script>
<script>{script}</script>
</html>
"""
