"""What the page shows from a run's kept samples: intervals, mistakes and the operating point. Scores are in percent."""

from typing import Any

import numpy as np

from mra_mm.evaluation import analysis
from mra_mm.evaluation.intervals import Measure, difference
from mra_mm.evaluation.samples import Point, Samples

Data = dict[str, Any]
MOST_OTHERS = 3  # of the classes that one is taken for


def own_labels(samples: Samples) -> list[int]:
    """Return the samples' label of each of the model's classes, or -1."""
    return list(getattr(samples, "model_labels", np.arange(len(samples.names))).tolist())


def sample_data(samples: Samples, measures: dict[str, Measure], point: Point, score_key: str) -> Data:
    """`by_class` has a column for each fact, by the model's labels. `score_key` is the score that a class shows."""
    found, labels, scale = analysis.errors(samples, point), own_labels(samples), 100 / samples.unit
    tested, measure = samples.class_scores(measures).get(score_key) or (np.zeros(0), None)
    sizes = dict(zip(tested.tolist(), measure.samples.tolist(), strict=True)) if measure else {}
    ends = analysis.class_intervals(samples, measures).get(score_key, {})
    rows: list[Data] = [found["class_errors"][label] if label >= 0 else {} for label in labels]
    by_class = dict(
        tested=[sizes.get(label, 0) for label in labels],
        interval=[_scaled(ends.get(label), scale) for label in labels],
        errors=[[row.get(kind, 0) for kind in samples.kinds] for row in rows],
        taken_for=[list(row.get("taken_for", {}).items())[:MOST_OTHERS] for row in rows],
        rates=[_scaled([row.get(key) for key in ("precision", "recall", "f1")], scale) for row in rows],
        threshold=[row.get("threshold") for row in rows],
    )
    own = found.get("operating_point", {})
    return dict(
        data=samples.data,
        intervals=_scaled(analysis.intervals(samples, measures), scale),
        support=analysis.support(measures),
        kinds=[kind.replace("_", " ") for kind in samples.kinds],
        errors={group: list(each.values()) for group, each in found["errors"].items()},
        costs={group: _scaled(list(each.values()), 100) for group, each in found.get("error_costs", {}).items()},
        proposal_recall=_scaled(found.get("proposal_recall"), 100),
        rates={group: _scaled(list(own[group].values()), scale) for group in found["errors"] if own},
        point={key: own[key] for key in ("chosen_on", "temperature", "ece") if key in own},
        by_class=by_class,
    )


def differences(first: dict[str, Measure], second: dict[str, Measure]) -> Data:
    """For each score that is over the same classes in both: the second's minus the first's, and its interval."""
    keys = (key for key, each in first.items() if key in second and np.array_equal(each.samples, second[key].samples))
    found = {key: difference([first[key]], [second[key]]) for key in keys}
    return {key: _scaled([change, *ends], 100) for key, (change, ends) in found.items()}


def _scaled(values: Any, factor: float) -> Any:
    if isinstance(values, dict):
        return {key: _scaled(value, factor) for key, value in values.items()}
    if isinstance(values, list):
        return [_scaled(value, factor) for value in values]
    return None if values is None else round(factor * values, 1)
