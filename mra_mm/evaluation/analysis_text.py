"""The tables that `--intervals` and `--errors` print, in percent."""

from collections.abc import Callable
from typing import Any

from mra_mm.tables import format_table

from . import analysis
from .samples import Point, Samples

Data = dict[str, Any]
MOST_CONFUSED = 10


def support_line(support: Data) -> str:
    parts = (f"{key.replace('_', ' ')} {each['classes']:,} / {each['samples']:,}" for key, each in support.items())
    return f"Classes / samples behind the scores: {'; '.join(parts)}."


def analyse(
    samples: Samples, named: Callable[[str], str], intervals: bool, errors: bool, point: Point
) -> tuple[Data, str]:
    """Return what the two options add to a result, and its text. `named` gives a score's key in that result."""
    found, parts = dict[str, Any](), []
    if intervals:
        measures = {named(key): each for key, each in samples.measures().items()}
        found |= dict(intervals=analysis.intervals(samples, measures), support=analysis.support(measures))
        scores = {key: samples.unit * each.mean for key, each in measures.items()}
        parts.append(interval_table(scores, found["intervals"], found["support"], samples.unit))
    if errors:
        found |= analysis.errors(samples, point)
        parts.append(error_tables(samples, found))
    return found, "\n\n".join(parts)


def interval_table(scores: Data, intervals: Data, support: Data, unit: int) -> str:
    rows = [
        [
            key,
            _percent(scores[key], unit),
            " to ".join(_percent(end, unit) or "" for end in ends),
            *(f"{n:,}" for n in support[key].values()),
        ]
        for key, ends in intervals.items()
    ]
    return format_table(["", "score", "95% interval", "classes", "samples"], rows)


def error_tables(samples: Samples, found: Data) -> str:
    kinds, costs, parts = [kind.replace("_", " ") for kind in samples.kinds], found.get("error_costs"), []
    rows = [
        [
            group,
            *(
                f"{count:,}" + (f" ({_percent(costs[group][kind], 1) or '-'})" if costs else "")
                for kind, count in own.items()
            ),
        ]
        for group, own in found["errors"].items()
    ]
    parts.append(format_table(["mistakes" + " (AP50 lost)" * bool(costs), *kinds], rows))
    pairs = [
        (each["name"], other, count) for each in found["class_errors"] for other, count in each["taken_for"].items()
    ]
    if pairs := sorted(pairs, key=lambda pair: -pair[2])[:MOST_CONFUSED]:
        parts.append(format_table(["class", "taken for", "times"], pairs))
    if recalls := found.get("proposal_recall"):
        parts.append(
            format_table(["", *recalls], [["proposal recall", *(_percent(each, 1) for each in recalls.values())]])
        )
    if point := found.get("operating_point"):
        rows = [[group, *(_percent(each, samples.unit) for each in point[group].values())] for group in found["errors"]]
        parts.append(format_table(["", "precision", "recall", "F1"], rows))
        if "temperature" in point:
            parts.append(
                f"ECE is {point['ece']:.2f} at the temperature {point['temperature']:g}, from {point['chosen_on']}."
            )
        elif point["chosen_on"]:
            parts.append(f"These are at the thresholds that were chosen on {point['chosen_on']}.")
    return "\n\n".join(parts)


def _percent(value: float | None, unit: int) -> str | None:
    return None if value is None else f"{100 * value / unit:.1f}"
