"""Gathering what the page shows of one run, as plain data. Scores are in percent."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts
from mra_mm.longtail.groups import LVIS_GROUPS, LVIS_THRESHOLDS, SHOT_GROUPS, SHOT_THRESHOLDS, group_indices
from mra_mm.runs.checkpoints import our_meta, read_checkpoint, stored_counts
from mra_mm.runs.folder import chosen_checkpoint
from mra_mm.runs.logs import Line, history, stage_folders
from mra_mm.runs.operating_points import stored_point
from mra_mm.runs.scores import scores_of, weights_id

from .kept_samples import samples_of
from .pictures import pictures
from .sample_data import own_labels, sample_data
from .weight_map import weight_map

Data = dict[str, Any]

CURVE_POINTS = 400


def read_run(folder: Path, best: bool = False, picture_bytes: float = 0) -> Data:
    """The run's config is never read, so a report on somebody else's folder runs none of its code.

    Where it has kept its samples' results, `samples` has what follows from them, and `measures` is to be taken out.
    """
    if not (stages := stage_folders(folder)):
        raise UserError(
            f"{folder} is not the folder of a run. Give one that mra-mm train wrote, such as work_dirs/NAME."
        )
    path = chosen_checkpoint(folder, best)
    checkpoint = read_checkpoint(path) if path else {}
    counts, ours = stored_counts(checkpoint), our_meta(checkpoint)
    weights = weights_id(checkpoint["meta"]) if path else None
    stored = scores_of(stages, weights)
    start, task, details = stored[:3] if stored else (None, ours.get("task"), {})
    scored = details.get("scored", {})
    if not counts and "confusion" not in details:
        raise UserError(f"{folder} has no checkpoint with class counts yet. Wait for training to write its first.")
    run = _classifier(details, counts) if task == "classification" else _detector(details, counts)
    # A test of another model in this folder must not get these weights.
    same = counts is not None and list(counts.names) == run["classes"]["name"]
    if stored and (samples := samples_of(stored)) and len(own_labels(samples)) == len(run["classes"]["name"]):
        point = stored_point(path, checkpoint) if path and scored.get("weights") == weights else {}
        run["measures"] = samples.measures()
        run["samples"] = sample_data(samples, run["measures"], point, run["class_key"])
        run["pictures"] = picture_bytes > 0 and pictures(stages[-1], samples, run["classes"]["score"], picture_bytes)
    return run | dict(
        task=task,
        checkpoint=path and path.name,
        scored=start and start.name,
        scored_checkpoint=path.name if path and scored.get("weights") == weights else _other(scored),
        scored_data=scored.get("data"),
        stages=[_curves(*history(stage), run["curve_key"]) for stage in stages],
        map=weight_map(checkpoint, len(run["classes"]["name"])) if same else None,
    )


def _other(scored: Data) -> str | None:
    """Name the weights behind scores that are not the shown checkpoint's. Format 1 does not record them."""
    return f"other weights ({scored['checkpoint'] or 'not saved'})" if scored else None


def _classifier(details: Data, counts: ClassCounts | None) -> Data:
    classes = details.get("classes") or _unscored(counts, SHOT_GROUPS, SHOT_THRESHOLDS)
    metrics = details.get("metrics", {})
    titles = dict(top1="top-1", mean_class="mean class", many="many", medium="medium", few="few", ece="ECE")
    return dict(
        groups=SHOT_GROUPS,
        score_name="accuracy",
        class_key="accuracy",
        curve_key="mean_class",
        curve_name="mean class accuracy",
        scores={title: metrics.get(key) for key, title in titles.items()},
        keys={title: key for key, title in titles.items()},
        group_keys=SHOT_GROUPS,
        group_scores=[metrics.get(group) for group in SHOT_GROUPS],
        classes=_columns(classes, SHOT_GROUPS, [each.get("accuracy") for each in classes]),
        confusion=details.get("confusion"),
        reliability=details.get("reliability"),
    )


def _detector(details: Data, counts: ClassCounts | None) -> Data:
    assert counts is not None
    metrics = {key: 100 * value for key, value in details.get("metrics", {}).items()}
    kind, word = ("segm", "mask") if "segm_AP" in metrics else ("bbox", "box")
    # The validation file may number the classes differently, or lack some.
    by_name = {each["name"]: each for each in details.get("classes", ())}
    by_both = {(each["name"], each["id"]): each for each in details.get("classes", ())}
    by_id = {each["id"]: each for each in map(by_name.__getitem__, by_name.keys() - set(counts.names))}
    scored = [
        by_both.get((name, id_)) or by_name.get(name) or by_id.get(id_, {})
        for name, id_ in zip(counts.names, counts.ids, strict=True)
    ]
    classes = _unscored(counts, LVIS_GROUPS, LVIS_THRESHOLDS)
    classes = [own | dict(group=each.get("group") or own["group"]) for own, each in zip(classes, scored, strict=True)]
    per_class, boxes = (
        [None if (ap := each.get(key)) is None else 100 * ap for each in scored] for key in (f"{kind}_AP", "bbox_AP")
    )
    kinds = {"bbox": "box"} | {kind: word}
    keys = {
        f"{title} {key}": f"{each}_{key}"
        for each, title in kinds.items()
        for key in ("AP", "APf", "APc", "APr", "AP50")
    }
    also = dict(box=_columns(classes, LVIS_GROUPS, boxes)["score"]) if kind == "segm" else {}
    return dict(
        groups=LVIS_GROUPS,
        score_name=f"{word} AP",
        curve_key=f"{kind}_AP",
        curve_name=f"{word} AP",
        class_key=f"{kind}_AP",
        keys=keys,
        group_keys=[f"{kind}_AP{letter}" for letter in "rcf"],
        scores={title: metrics.get(key) for title, key in keys.items()},
        group_scores=[metrics.get(f"{kind}_AP{letter}") for letter in "rcf"],
        classes=_columns(classes, LVIS_GROUPS, per_class) | also,
    )


def _unscored(counts: ClassCounts | None, names: tuple[str, ...], thresholds: tuple[int, int]) -> list[Data]:
    assert counts is not None
    rows = zip(counts.names, counts.images, group_indices(counts.images, thresholds), strict=True)
    return [dict(name=name, count=count, group=names[group]) for name, count, group in rows]


def _columns(classes: list[Data], groups: tuple[str, ...], scores: list[float | None]) -> Data:
    return dict(
        name=[each["name"] for each in classes],
        count=[each["count"] for each in classes],
        group=[groups.index(each["group"]) for each in classes],
        score=[None if score is None else round(score, 2) for score in scores],
    )


def _curves(steps: list[Line], validations: list[Line], key: str) -> Data:
    """mmengine logs a validation at its epoch if the loop counts epochs, and otherwise at its step."""
    losses = np.array([(line["step"], line["loss"]) for line in steps if math.isfinite(line["loss"])])
    parts = np.array_split(losses, min(len(losses), CURVE_POINTS)) if len(losses) else []
    scale = 1 if key == "mean_class" else 100
    return dict(
        loss=[part.mean(0).round(4).tolist() for part in parts],
        val=[
            [line["step"], round(scale * value, 2)]
            for line in validations
            for name, value in line.items()
            if name.endswith(f"/{key}") and "fixed" not in name
        ],
        val_loss=[[line["step"], round(line["val_loss"], 4)] for line in validations if "val_loss" in line],
        unit="epoch" if steps and "epoch" in steps[0] else "step",
    )
