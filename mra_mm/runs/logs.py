"""Reading a run folder's logs. Each start of training or testing has a folder of its own, named by its time."""

import json
import math
import re
from pathlib import Path
from typing import Any

from .folder import STAGE2_FOLDER

Line = dict[str, Any]


def starts(folder: Path) -> list[Path]:
    """Return the log folders of the run that now lives in `folder`, oldest first. Earlier runs leave theirs behind."""
    found = sorted(path for path in folder.glob("*") if re.fullmatch(r"\d{8}_\d{6}", path.name))
    anew = [index for index, path in enumerate(found) if (folder / f"before_{path.name}").is_dir()]
    return found[max(anew, default=0) :]


def stage_folders(run: Path) -> list[Path]:
    """Return the folder of each stage that has started. The first is listed also if a checkpoint stood for it."""
    stages = [run, *([run / STAGE2_FOLDER] if starts(run / STAGE2_FOLDER) else [])]
    return stages if any(map(starts, stages)) else []


def history(folder: Path) -> tuple[list[Line], list[Line]]:
    """Return the logged training steps and the validations. Steps that a resumed run took again appear once."""
    lines: list[tuple[int, Line]] = []
    for start in starts(folder):
        own, step = [], 0
        for line in _lines(start / "vis_data" / "scalars.json"):
            step = line["step"] if "loss" in line else step
            own.append((step, line))
        first = next((step for step, line in own if "loss" in line), math.inf)
        lines = [(step, line) for step, line in lines if step < first] + own
    return [line for _, line in lines if "loss" in line], [line for _, line in lines if "loss" not in line]


def _lines(file: Path) -> list[Line]:
    """A run that is being written, or was killed, ends in half a line."""
    text = file.read_text(errors="replace") if file.is_file() else ""
    lines = []
    for raw in text.splitlines():
        try:
            lines.append(json.loads(raw))
        except ValueError:
            continue
    return lines
