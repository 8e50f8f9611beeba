"""Small pictures of each class's worst mistakes and of its training images, within a budget of bytes."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mra_mm.errors import UserError
from mra_mm.evaluation.samples import Samples
from mra_mm.formats.crops import annotated_image, thumbnail
from mra_mm.formats.images import Reading
from mra_mm.ops.ranges import group_by
from mra_mm.runs.logs import starts
from mra_mm.runs.record import read_record
from mra_mm.runs.scores import EXAMPLES_FILE

from .sample_data import own_labels

Data = dict[str, Any]
MISTAKES, SUSPECTS = 5, 12  # of a class; of the whole set


def pictures(folder: Path, samples: Samples, scores: Sequence[float | None], budget: float) -> Data:
    """The classes with the lowest `scores` come first. A file that is gone or unreadable has no picture."""
    mistakes, labels, examples = samples.mistakes(), own_labels(samples), _examples(folder)
    mistakes = mistakes[np.argsort(-mistakes["score"], kind="stable")]
    order, bounds = group_by(mistakes["label"], len(samples.names))
    ends = samples.reading.get("value_range")
    picture = _painter(folder, Reading(samples.reading.get("background"), ends and (ends[0], ends[1])))
    sizes = getattr(samples, "sizes", None)

    def of_mistake(row: Any) -> list[str | None]:
        kind, other, image = samples.kinds[row["kind"]].replace("_", " "), row["other"], row["image"]
        words = (f"taken for {samples.names[other]}" if row["kind"] == 0 else kind) + f", {row['score']:.2f}" * bool(
            row["score"]
        )
        place = {} if sizes is None else dict(box=row["box"].tolist(), size=sizes[image].tolist())
        return [picture(samples.files[image], **place) if samples.files else None, words]

    surest = mistakes[mistakes["kind"] == 0][:SUSPECTS]
    suspects = [
        [source, f"{samples.names[row['label']]}, {words}"]
        for row in surest
        for source, words in [of_mistake(row)]
        if source
    ]
    by_class, budget = dict[int, Data](), budget - len(json.dumps(suspects))
    scored = sorted((score, own) for own, score in enumerate(scores) if score is not None and labels[own] >= 0)
    for _, own in tqdm(scored, "Drawing pictures", delay=2, leave=False):
        rows = mistakes[order[bounds[labels[own]] : bounds[labels[own] + 1]]]
        wrong = [each for each in map(of_mistake, _worst(rows)) if each[0]]
        found = dict(
            mistakes=wrong, examples=list(filter(None, (picture(**each) for each in examples.get(str(own), ()))))
        )
        if (budget := budget - len(json.dumps(found))) < 0:
            break
        by_class[own] = found
    return dict(suspects=suspects, by_class=by_class)


def _worst(rows: np.ndarray) -> np.ndarray:
    """The surest mistakes, and a miss if there is one: it has no score, and so comes last."""
    return (
        np.concatenate([rows[: MISTAKES - 1], rows[-1:]])
        if len(rows) > MISTAKES and not rows["score"][-1]
        else rows[:MISTAKES]
    )


def _examples(folder: Path) -> dict[str, list[Data]]:
    for file in (start / EXAMPLES_FILE for start in reversed(starts(folder))):
        with suppress(OSError, ValueError):
            return dict(json.loads(file.read_bytes()))
    return {}


def _painter(folder: Path, reading: Reading) -> Callable[..., str | None]:
    record, opened = read_record(folder), lru_cache(4)(annotated_image)

    def picture(file: str, box: list[float] | None = None, size: Sequence[int] = ()) -> str | None:
        with suppress(UserError):
            return thumbnail(opened(record.followed(file, folder) if record else file, reading, tuple(size)), box)
        return None

    return picture
