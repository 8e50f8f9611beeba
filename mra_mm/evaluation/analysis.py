"""What `--intervals` and `--errors` add to the scores, as plain data."""

from collections import Counter
from typing import Any

import numpy as np

from mra_mm.errors import UserError

from .box_samples import BoxSamples
from .class_samples import ClassSamples
from .intervals import Measure, interval
from .samples import Decisions, Point, Samples

Data = dict[str, Any]
WHOLE_SET = ("top1", "ece")  # they count images, whatever their classes


def given_point(threshold: float | None) -> Point:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"--threshold is a score from 0 to 1, not {threshold}.")
    return {} if threshold is None else dict(threshold=threshold)


def support(measures: dict[str, Measure]) -> Data:
    """The classes, and the images or objects, behind each score."""
    classes = {key: len(each.samples) for key, each in measures.items()}
    classes |= {key: max(classes.values()) for key in classes if key.endswith(WHOLE_SET)}
    return {key: dict(classes=classes[key], samples=int(each.samples.sum())) for key, each in measures.items()}


def intervals(samples: Samples, measures: dict[str, Measure]) -> dict[str, list[float]]:
    return {key: [samples.unit * end for end in interval(each)] for key, each in measures.items()}


def class_intervals(samples: Samples, measures: dict[str, Measure]) -> dict[str, dict[int, list[float]]]:
    """For each score that classes have, each label's interval."""
    return {
        key: {
            label: [samples.unit * end for end in interval(each.only([place]))]
            for place, label in enumerate(labels.tolist())
        }
        for key, (labels, each) in samples.class_scores(measures).items()
    }


def errors(samples: Samples, point: Point) -> Data:
    """Return `errors` by group and `class_errors`, the `operating_point` if there is one, and a detector's
    `error_costs` and `proposal_recall`."""
    mistakes, members, kinds = samples.mistakes(), samples.members(), samples.kinds
    counts = np.array(
        [
            np.bincount(mistakes["label"][mistakes["kind"] == kind], minlength=len(samples.names))
            for kind in range(len(kinds))
        ]
    )
    by_class: list[Data] = [dict(zip(kinds, own, strict=True), taken_for={}) for own in counts.T.tolist()]
    wrong = mistakes[mistakes["kind"] == 0]
    for (label, other), count in Counter(
        zip(wrong["label"].tolist(), wrong["other"].tolist(), strict=True)
    ).most_common():
        by_class[label]["taken_for"][samples.names[other]] = count
    found: Data = dict(
        errors={group: dict(zip(kinds, counts[:, own].sum(1).tolist(), strict=True)) for group, own in members.items()}
    )
    if isinstance(samples, BoxSamples):
        costs, recalls = samples.costs(), samples.proposal_recalls()
        found["error_costs"] = {
            group: dict(zip(kinds, map(_mean, costs[:, own]), strict=True)) for group, own in members.items()
        }
        for label, own in enumerate(by_class):
            own["costs"] = dict(
                zip(kinds, (None if np.isnan(cost) else cost for cost in costs[:, label].tolist()), strict=True)
            )
        if not np.isnan(recalls).all():
            found["proposal_recall"] = {group: _mean(recalls[own]) for group, own in members.items()}
    if decisions := samples.decisions(point):
        found["operating_point"], rates = _at_point(samples, point, decisions)
        by_class = [own | more for own, more in zip(by_class, rates, strict=True)]
    return found | dict(
        class_errors=[dict(name=name, **own) for name, own in zip(samples.names, by_class, strict=True)]
    )


def _at_point(samples: Samples, point: Point, decisions: Decisions) -> tuple[Data, list[Data]]:
    """A group's rate is the mean over its classes that have samples. A class that is never given has no precision."""
    right, given, wanted = decisions
    parts = dict(precision=(right, given), recall=(right, wanted), f1=(2 * right, given + wanted))
    rates = {
        key: samples.unit * above / np.where((below > 0) & (wanted > 0), below, np.nan)
        for key, (above, below) in parts.items()
    }
    found: Data = {
        group: {key: _mean(each[own]) for key, each in rates.items()} for group, own in samples.members().items()
    }
    found["chosen_on"] = point.get("data")
    if isinstance(samples, BoxSamples):
        rates["threshold"] = samples.thresholds(point)
    elif isinstance(samples, ClassSamples) and "temperature" in point:
        found |= dict(temperature=point["temperature"], ece=100 * samples.calibration_error(point["temperature"]))
    columns = ([None if np.isnan(value) else value for value in each.tolist()] for each in rates.values())
    return found, [dict(zip(rates, own, strict=True)) for own in zip(*columns, strict=True)]


def _mean(values: np.ndarray) -> float | None:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None
