"""Recording with each score which checkpoint and which data it is of."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from mmengine.dist import master_only
from mmengine.hooks import CheckpointHook, Hook
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.publishing import publish_text
from mra_mm.runs.scores import BEST_FOLDER, SAMPLES_FILE, SCORE_FILES, weights_id

HUB_KEY = "mra_mm_scored"
DATA_KEYS = ("source", "ann_file", "folders", "data_root", "type")


def write_scores(name: str, details: dict[str, Any]) -> None:
    """Write a metric's details beside the log. One that is used outside a run has no log, and writes nothing."""
    if log_file := MMLogger.get_current_instance().log_file:
        scored = MessageHub.get_current_instance().get_info(HUB_KEY)
        publish_text(Path(log_file).with_name(name), json.dumps(details | (dict(scored=scored) if scored else {})))


@HOOKS.register_module()
class ScoreRecordHook(Hook):
    """Tell `write_scores` what is being scored, and keep the scores of the best checkpoint apart."""

    priority = "LOWEST"

    def __init__(self) -> None:
        self._loaded: tuple[int, str] | None = None  # the step at which they were the model's, and the weights
        self._best: list[str | None] = []

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        meta = checkpoint.get("meta", {})
        self._loaded = meta.get("iter", 0) if runner._resume else 0, weights_id(meta)

    def before_val_epoch(self, runner: Runner) -> None:
        self._best = _best_files(runner)
        self._announce(runner, "val")

    def before_test_epoch(self, runner: Runner) -> None:
        self._announce(runner, "test")

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if _best_files(runner) != self._best:
            (folder := Path(runner.log_dir, BEST_FOLDER)).mkdir(exist_ok=True)
            for file in filter(
                Path.is_file, (Path(runner.log_dir, name) for name in (*SCORE_FILES.values(), SAMPLES_FILE))
            ):
                shutil.copy(file, folder)

    def _announce(self, runner: Runner, part: str) -> None:
        if self._loaded and self._loaded[0] == runner.iter:
            checkpoint, weights = runner._load_from, self._loaded[1]
        else:
            saved = (getattr(hook, "last_ckpt", None) for hook in runner.hooks if isinstance(hook, CheckpointHook))
            checkpoint, weights = (
                next(saved, None),
                weights_id(dict(experiment_name=runner.experiment_name, iter=runner.iter)),
            )
        if checkpoint and Path(os.path.abspath(checkpoint)).is_relative_to(runner.work_dir):
            checkpoint = os.path.relpath(checkpoint, runner.work_dir)
        data = _describe((runner.cfg.get(f"{part}_dataloader") or {}).get("dataset"))
        runner.message_hub.update_info(HUB_KEY, dict(checkpoint=checkpoint, weights=weights, data=data), resumed=False)


def _best_files(runner: Runner) -> list[str | None]:
    hooks = [hook for hook in runner.hooks if isinstance(hook, CheckpointHook)]
    return [
        path
        for hook in hooks
        for path in (getattr(hook, "best_ckpt_path", None), *getattr(hook, "best_ckpt_path_dict", {}).values())
    ]


def innermost(dataset: Any) -> Any:
    """Take the wrappers off a data set's config."""
    while isinstance(dataset, dict) and "dataset" in dataset:
        dataset = dataset["dataset"]
    return dataset


def _describe(dataset: Any) -> str | None:
    if not isinstance(dataset := innermost(dataset), dict):
        return None
    place = str(next(filter(None, map(dataset.get, DATA_KEYS)), ""))
    place = os.path.join(dataset.get("data_root") or "", place) if dataset.get("ann_file") else place
    part = "held out" if dataset.get("only") else dataset.get("part") or dataset.get("split")
    return f"{place} ({part})" if part else place
