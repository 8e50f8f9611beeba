"""Gathering what the page shows of one run, as plain data. Scores are in percent."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from mra_mm.compat import prepare_engine
from mra_mm.data.counts import ClassCounts
from mra_mm.data.groups import LVIS_GROUPS, LVIS_THRESHOLDS, SHOT_GROUPS, SHOT_THRESHOLDS, group_indices
from mra_mm.errors import UserError

from .logs import Line, history, starts
from .weight_map import weight_map

prepare_engine()

from mra_mm.compat.checkpoints import read_file  # noqa: E402
from mra_mm.engine.checkpoints import STAGE2_FOLDER, last_checkpoint, our_meta  # noqa: E402

Data = dict[str, Any]

# What ShotGroupMetric and LVISGroupMetric write beside the log. Importing the names would load their toolboxes.
SCORE_FILES = {"shot_groups.json": "classification", "lvis_groups.json": "detection"}
CURVE_POINTS = 400


def read_run(folder: Path) -> Data:
    stages = [folder, *([folder / STAGE2_FOLDER] if starts(folder / STAGE2_FOLDER) else [])]
    if not any(map(starts, stages)):
        raise UserError(
            f"{folder} is not the folder of a run. Give one that mra-mm train wrote, such as work_dirs/NAME."
        )
    path = next(filter(None, map(last_checkpoint, reversed(stages))), None)
    checkpoint = read_file(path) if path else {}
    state, stored = checkpoint.get("state_dict", {}), our_meta(checkpoint).get("counts")
    file, details = _newest_scores(stages)
    if not stored and "confusion" not in details:
        raise UserError(f"{folder} has no checkpoint with class counts yet. Wait for training to write its first.")
    counts = ClassCounts.from_dict(stored) if stored else None
    task = SCORE_FILES[file.name] if file else "classification" if _is_classifier(state) else "detection"
    run = _classifier(details, counts) if task == "classification" else _detector(details, counts)
    # A test of another model in this folder must not get these weights.
    same = counts is not None and list(counts.names) == run["classes"]["name"]
    return run | dict(
        task=task,
        checkpoint=path and Path(path).name,
        scored=file and file.parent.name,
        stages=[_curves(*history(stage), run["curve_key"]) for stage in stages],
        map=weight_map(state, len(run["classes"]["name"])) if same else None,
    )


def _is_classifier(state: Data) -> bool:
    return any(key.startswith("head.") for key in state)


def _newest_scores(stages: list[Path]) -> tuple[Path | None, Data]:
    files = [start / name for stage in stages for start in starts(stage) for name in SCORE_FILES]
    for file in sorted(filter(Path.is_file, files), key=lambda file: file.parent.name)[-1:]:
        try:
            return file, json.loads(file.read_bytes())
        except ValueError:
            raise UserError(f"{file} is damaged. Score the run again: mra-mm test CONFIG CHECKPOINT") from None
    return None, {}


def _classifier(details: Data, counts: ClassCounts | None) -> Data:
    classes = details.get("classes") or _unscored(counts, SHOT_GROUPS, SHOT_THRESHOLDS)
    metrics = details.get("metrics", {})
    titles = dict(top1="top-1", mean_class="mean class", many="many", medium="medium", few="few", ece="ECE")
    return dict(
        groups=SHOT_GROUPS,
        score_name="accuracy",
        curve_key="mean_class",
        curve_name="mean class accuracy",
        scores={title: metrics.get(key) for key, title in titles.items()},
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
    per_class = [None if (ap := each.get(f"{kind}_AP")) is None else 100 * ap for each in scored]
    kinds = {"bbox": "box"} | {kind: word}
    keys = ("AP", "APf", "APc", "APr", "AP50")
    return dict(
        groups=LVIS_GROUPS,
        score_name=f"{word} AP",
        curve_key=f"{kind}_AP",
        curve_name=f"{word} AP",
        scores={f"{title} {key}": metrics.get(f"{each}_{key}") for each, title in kinds.items() for key in keys},
        group_scores=[metrics.get(f"{kind}_AP{letter}") for letter in "rcf"],
        classes=_columns(classes, LVIS_GROUPS, per_class),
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
        unit="epoch" if steps and "epoch" in steps[0] else "step",
    )
