"""`mra_mm.train`: a config with the choices of mmdet's and mmpretrain's train.py."""

import os
from importlib.util import find_spec
from pathlib import Path

import torch
from mmengine.config import Config

from mra_mm.arguments import Echo, PathLike, silent
from mra_mm.errors import UserError, as_user_errors
from mra_mm.runs.folder import last_checkpoint

from . import stages
from .config import Options, load_config
from .own_call import own_call
from .score_text import score_text


@as_user_errors()
def train(
    config: PathLike | Config,
    *,
    work_dir: PathLike | None = None,
    options: Options | None = None,
    resume: bool | PathLike = False,
    amp: bool = False,
    auto_scale_lr: bool = False,
    validate: bool = True,
    tensorboard: bool = False,
    launcher: str = "none",
    echo: Echo = silent,
) -> Path:
    """Train a config, and then its second stage if it has one. Return the run's folder.

    Args:
        config: A file, or `mra_mm::lvis/mask_rcnn_r50_mra.py` for one of ours.
        work_dir: The run's folder. By default `work_dirs/CONFIG`.
        options: Entries that override the config's, by dotted key, such as `{"train_cfg.max_epochs": 5}`.
        resume: Go on from the folder's newest checkpoint, if there is one, or from this checkpoint.
        amp: Train in mixed precision on a GPU.
        auto_scale_lr: Scale the schedule to the total batch.
        validate: Score the validation set during training.
        tensorboard: Also log to TensorBoard.
        launcher: What started this process as one of several ranks: "pytorch", "slurm" or "mpi".
    """
    with own_call():
        cfg = load_config(config, options)
        cfg.update(launcher=launcher, work_dir=os.fspath(work_dir or cfg.work_dir))
        if amp:
            _use_amp(cfg)
        if auto_scale_lr:
            _scale_to_batch(cfg)
        if not validate:
            cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
        if tensorboard:
            _add_tensorboard(cfg)
        if resume:
            _resume(cfg, last_checkpoint(cfg.work_dir) if resume is True else os.fspath(resume))
        runner = stages.train(cfg)
    if runner.rank == 0 and getattr(runner, "metrics", None):
        echo(score_text(runner.val_evaluator, runner.metrics))
    return Path(cfg.work_dir)


def _use_amp(cfg: Config) -> None:
    if not torch.cuda.is_available():
        raise UserError("--amp needs a GPU, and torch finds none. Leave it out to train on the CPU.")
    cfg.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")


def _scale_to_batch(cfg: Config) -> None:
    if "base_batch_size" not in cfg.get("auto_scale_lr", {}):
        raise UserError("--auto-scale-lr needs auto_scale_lr = dict(base_batch_size=...) in the config.")
    cfg.auto_scale_lr.enable = True


def _add_tensorboard(cfg: Config) -> None:
    if find_spec("tensorboard") is None:
        raise UserError("--tensorboard needs its package: pip install tensorboard")
    visualizer = cfg.get("visualizer") or dict(type="Visualizer", name="visualizer")
    backends = visualizer.get("vis_backends") or [dict(type="LocalVisBackend")]
    cfg.visualizer = dict(visualizer, vis_backends=[*backends, dict(type="TensorboardVisBackend")])


def _resume(cfg: Config, checkpoint: str | None) -> None:
    # A job that is always started with --resume keeps the config's own `load_from` on its first start.
    if checkpoint or not cfg.get("load_from"):
        cfg.update(resume=True, load_from=checkpoint)
