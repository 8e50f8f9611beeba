"""The files in which our metrics leave each class's score, beside the log.

Their entry `scored` has the `checkpoint`, its `weights` (see `weights_id`) and the `data`. Format 1 lacks it.
"""

import json
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from mra_mm.errors import UserError

from .logs import starts

SCORE_FILES = {"classification": "shot_groups.json", "detection": "lvis_groups.json"}
AP_FIXED_FILE = "lvis_fixed_groups.json"
SAMPLES_FILE, EXAMPLES_FILE = "samples.npz", "examples.json"  # each sample's result; a few training images a class
BEST_FOLDER = "best"  # beside those files, for the scores of the best checkpoint


class StoredScores(NamedTuple):
    start: Path  # the log's folder
    task: str
    details: dict[str, Any]
    samples: Path  # which a format 1 folder lacks


def weights_id(meta: dict[str, Any]) -> str:
    """Name a model's weights by the start of training and the step. A file's name passes to other weights."""
    return f"{meta.get('experiment_name')}@{meta.get('iter')}"


def every_score(folders: list[Path]) -> Iterator[StoredScores]:
    """Yield the scores beside the logs of these folders, newest first."""
    for start in sorted((start for folder in folders for start in starts(folder)), key=lambda start: start.name)[::-1]:
        for place, (task, name) in product((start, start / BEST_FOLDER), SCORE_FILES.items()):
            if (place / name).is_file():
                yield StoredScores(start, task, _read(place / name), place / SAMPLES_FILE)


def scores_of(stages: list[Path], weights: str | None) -> StoredScores | None:
    """Return the newest scores of these weights or, if they have none, the newest of all."""
    newest = None
    for found in every_score(stages):
        if found.details.get("scored", {}).get("weights", weights) == weights:
            return found if "scored" in found.details else newest or found
        newest = newest or found
    return newest


def _read(file: Path) -> dict[str, Any]:
    try:
        return json.loads(file.read_bytes())
    except ValueError:
        raise UserError(f"{file} is damaged. Score the run again: mra-mm test RUN") from None
