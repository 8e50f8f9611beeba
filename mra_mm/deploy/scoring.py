"""`mra_mm.test`: scoring a trained model on its own test set, or on other data."""

import os
import sys
from pathlib import Path
from typing import Any

from mmengine.config import Config

from mra_mm.arguments import Echo, PathLike, optional_path, silent
from mra_mm.engine import stages
from mra_mm.engine.config import Options, load_config
from mra_mm.engine.own_call import own_call
from mra_mm.engine.samples_hook import metric_with_samples, role_of
from mra_mm.engine.score_record import HUB_KEY
from mra_mm.engine.score_text import score_text
from mra_mm.engine.task import metrics_of, task_of
from mra_mm.errors import UserError, as_user_errors
from mra_mm.evaluation.analysis import given_point
from mra_mm.evaluation.analysis_text import analyse
from mra_mm.formats.data_set import read_scored_part
from mra_mm.formats.split import Split
from mra_mm.longtail.counts import require_same_classes
from mra_mm.outputs import check_outputs
from mra_mm.runs.folder import CONFIG_SUFFIXES, TESTS_FOLDER
from mra_mm.runs.logs import starts
from mra_mm.runs.operating_points import point_key, store_point

from .trained import Trained, open_trained


@as_user_errors()
def test(
    run: PathLike,
    data: PathLike | None = None,
    *,
    part: str | None = None,
    images: PathLike | None = None,
    format: str | None = None,
    label_column: str | None = None,
    config: PathLike | None = None,
    best: bool = False,
    intervals: bool = False,
    errors: bool = False,
    threshold: float | None = None,
    calibrate: bool = False,
    work_dir: PathLike | None = None,
    options: Options | None = None,
    out: PathLike | None = None,
    show: bool = False,
    show_dir: PathLike | None = None,
    wait_time: float = 2,
    tta: bool = False,
    launcher: str = "none",
    echo: Echo = silent,
) -> dict[str, Any]:
    """Score a model. Return the metric's keys in the metric's units, such as `shots/mean_class` or `lvis/bbox_APr`.

    `test(config, checkpoint)`, in the order of mmdet's test.py, scores a checkpoint on that config's test set.

    Args:
        run: A run's folder, an exported folder or a checkpoint.
        data: Labelled data that `inspect` reads. By default the run's own test set.
        part: "test", "val" or "train". By default the first of those that the data has.
        images, format, label_column: How to read the data, as for `inspect`.
        config: The model's config. By default the one beside the checkpoint.
        best: Take the run's best checkpoint, not its last, where its config keeps one.
        intervals: Add each score's 95% interval under `intervals`, and its classes and samples under `support`.
        errors: Add the mistakes under `errors` and `class_errors`, and the rates at the run's `operating_point`.
        threshold: Add the same, with this threshold for all detections.
        calibrate: Choose the thresholds or the temperature on these data, which are no test part, and store them.
        work_dir: Where the log and each class's score go.
        options: Entries that override the config's, by dotted key.
        out: A `.pkl` file for the predictions, which the stack's analysis tools read.
        show, show_dir, wait_time: Show each prediction for `wait_time` seconds, or save it in this folder by the log.
        tta: Use the config's `tta_model` and `tta_pipeline`.
        launcher: What started this process as one of several ranks: "pytorch", "slurm" or "mpi".
    """
    about_data, point, trained = part or images or format or label_column, given_point(threshold), None
    with own_call():
        if Path(run).suffix in CONFIG_SUFFIXES and not Path(run).is_dir():
            if data is None or about_data or config or best or calibrate:
                raise UserError(
                    f"{run} is a config, so give its checkpoint next, and no option that is for a RUN or DATA."
                )
            cfg = load_config(run, options)
            cfg.load_from = os.fspath(data)
        else:
            if about_data and data is None:
                raise UserError("--part, --images, --format and --label-column say how to read DATA, so give DATA too.")
            trained, split = open_trained(run, config, options, best), None
            if data is not None:
                split = read_scored_part(Path(data), part, optional_path(images), format, label_column, trained.names)
            cfg = _config_of(trained, split)
        cfg.update(launcher=launcher, work_dir=os.fspath(work_dir or cfg.work_dir))
        if calibrate and (role := role_of(cfg.test_dataloader)) != "val":
            raise UserError(
                f"--calibrate chooses on validation data, and this is a {role} part. Give other DATA or --part val."
            )
        if point and cfg.get("default_scope") != "mmdet":
            raise UserError("--threshold is for a detector's detections.")
        _add_outputs(cfg, out, show, show_dir, wait_time)
        if tta:
            _augment_tests(cfg)
        runner = stages.test(cfg)
    metrics = getattr(runner, "metrics", {})
    if runner.rank == 0 and metrics:
        echo(score_text(runner.test_evaluator, metrics))
    found = {key: value.tolist() if hasattr(value, "tolist") else value for key, value in metrics.items()}
    if runner.rank == 0 and (intervals or errors or point or calibrate):
        if not (metric := metric_with_samples(runner.test_evaluator)):
            raise UserError(
                "These options need ShotGroupMetric or LVISGroupMetric, without AP-fixed, in test_evaluator."
            )
        stored = trained.point if trained else {}
        if calibrate and trained:
            stored = metric.samples.choose_point() | dict(data=runner.message_hub.get_info(HUB_KEY)["data"])
            store_point(trained.checkpoint.parent, point_key(trained.checkpoint, trained.weights), stored)
        errors = errors or calibrate or bool(point)
        more, text = analyse(metric.samples, lambda key: f"{metric.prefix}/{key}", intervals, errors, point or stored)
        echo(f"\n{text}")
        found |= more
    return found


def _config_of(trained: Trained, split: Split | None) -> Config:
    """Scores on other data go into a folder of their own, so that the report keeps showing the run's."""
    cfg, folder = trained.cfg, trained.checkpoint.parent
    if starts(folder) and os.access(folder, os.W_OK):
        cfg.work_dir = str(folder / TESTS_FOLDER if split else folder)
    else:
        cfg.work_dir = os.path.join("work_dirs", TESTS_FOLDER)
    cfg.load_from = str(trained.checkpoint)
    if split is None:
        if cfg.get("test_cfg") is None:
            raise UserError(f"{cfg.filename} names no test set, as an export never does. Give the data to score.")
        return cfg
    if split.task != trained.task.name:
        raise UserError(f"{split.source} is for {split.task}, but {trained.checkpoint} is for {trained.task.name}.")
    if trained.counts is None and split.annotations is not None:
        cure = "A checkpoint of another toolbox has no category ids, so its labels go by position."
        require_same_classes(trained.names, str(trained.checkpoint), split.names, str(split.source), cure)
    print(f"Scoring {len(split.files):,} images of {split.source}.", file=sys.stderr)
    trained.task.score_on(cfg, split, trained.names)
    cfg.test_cfg = cfg.get("test_cfg") or {}
    return cfg


def _add_outputs(cfg: Config, out: PathLike | None, show: bool, show_dir: PathLike | None, wait_time: float) -> None:
    if not (out or show or show_dir):
        return
    if (task := task_of(cfg.get("default_scope"))) is None:
        raise UserError("--out, --show and --show-dir need a config of mmdet or mmpretrain.")
    if out:
        if Path(out).suffix not in (".pkl", ".pickle"):
            raise UserError(f"--out writes a pickle, so {out} must end in .pkl.")
        check_outputs([Path(out)], [cfg.load_from], force=True)
        cfg.test_evaluator = [*metrics_of(cfg), dict(type=task.stock_dump, out_file_path=os.fspath(out))]
    if show or show_dir:
        hook = task.drawing_hook(os.fspath(show_dir) if show_dir else None)
        cfg.merge_from_dict({"default_hooks.visualization": dict(hook, show=show, wait_time=wait_time)})


def _augment_tests(cfg: Config) -> None:
    if "tta_model" not in cfg or "tta_pipeline" not in cfg:
        raise UserError("--tta needs tta_model and tta_pipeline in the config.")
    cfg.model = dict(cfg.tta_model, module=cfg.model)
    cfg.test_dataloader.dataset.pipeline = cfg.tta_pipeline
