"""Finding the results that a run's folder has kept of each sample."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mra_mm.errors import UserError
from mra_mm.evaluation.box_samples import BoxSamples
from mra_mm.evaluation.class_samples import ClassSamples
from mra_mm.evaluation.samples import Samples
from mra_mm.runs.checkpoints import read_checkpoint
from mra_mm.runs.folder import TESTS_FOLDER, chosen_checkpoint
from mra_mm.runs.logs import stage_folders
from mra_mm.runs.scores import StoredScores, every_score, weights_id


class Kept(NamedTuple):
    samples: Samples
    data: str | None  # in words


def samples_of(scores: StoredScores) -> Samples | None:
    kind = ClassSamples if scores.task == "classification" else BoxSamples
    return kind.load(scores.samples) if scores.samples.is_file() else None


def kept_samples(run: Path, best: bool) -> Iterator[Kept]:
    """Yield the samples of each set that the run's checkpoint was scored on, newest first."""
    if not (path := chosen_checkpoint(run, best)):
        raise UserError(f"{run} has no checkpoint yet.")
    weights, stages = weights_id(read_checkpoint(path)["meta"]), stage_folders(run)
    for scores in every_score([*stages, *(stage / TESTS_FOLDER for stage in stages)]):
        scored = scores.details.get("scored", {})
        if scored.get("weights") == weights and (samples := samples_of(scores)):
            yield Kept(samples, scored["data"])
