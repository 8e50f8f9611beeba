"""A classifier's temperature or a detector's thresholds, kept in the run's folder for each set of weights."""

import hashlib
import json
from pathlib import Path

from mra_mm.errors import UserError
from mra_mm.evaluation.samples import Point
from mra_mm.publishing import publish_text

from .checkpoints import Checkpoint, our_meta
from .scores import weights_id

POINTS_FILE = "operating_points.json"


def store_point(folder: Path, weights: str, point: Point) -> None:
    publish_text(folder / POINTS_FILE, json.dumps(_points(folder) | {weights: point}))


def stored_point(path: Path, checkpoint: Checkpoint) -> Point:
    """Return that of the checkpoint at `path`, which is empty if none was chosen. An export holds its own."""
    own = our_meta(checkpoint).get("operating_point") or {}
    points = _points(path.parent)
    return points.get(point_key(path, weights_id(checkpoint["meta"])), own) if points else own


def point_key(path: Path, weights: str) -> str:
    """Weights that record no step, as an export's, are known by their file's content."""
    if not weights.endswith("@None"):
        return weights
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _points(folder: Path) -> dict[str, Point]:
    if not (file := folder / POINTS_FILE).is_file():
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise UserError(f"{file} is damaged. Delete it, and run: mra-mm test RUN DATA --calibrate") from None
