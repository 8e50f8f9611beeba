"""The files in which our metrics leave each class's score, beside the log."""

import json
from pathlib import Path
from typing import Any

from mra_mm.errors import UserError
from mra_mm.publishing import publish_text

from .logs import starts

SCORE_FILES = {"classification": "shot_groups.json", "detection": "lvis_groups.json"}
AP_FIXED_FILE = "lvis_fixed_groups.json"


def write_scores(log_file: str | None, name: str, details: dict[str, Any]) -> None:
    """A metric that is used outside a run has no log, and writes nothing."""
    if log_file:
        publish_text(Path(log_file).with_name(name), json.dumps(details))


def newest_scores(stages: list[Path]) -> tuple[Path, str, dict[str, Any]] | None:
    """Return the newest scores' file, task and content."""
    task_of = {name: task for task, name in SCORE_FILES.items()}
    files = [start / name for stage in stages for start in starts(stage) for name in task_of]
    for file in sorted(filter(Path.is_file, files), key=lambda file: file.parent.name)[-1:]:
        try:
            return file, task_of[file.name], json.loads(file.read_bytes())
        except ValueError:
            raise UserError(f"{file} is damaged. Score the run again: mra-mm test RUN") from None
    return None
