"""`mra-mm train`, with the arguments of mmdet's and mmpretrain's train.py."""

import argparse
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mra_mm.errors import UserError

from .launch import add_shared_arguments, job, read_config, results_text

if TYPE_CHECKING:
    from mmengine.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument(
        "--resume", nargs="?", const="auto", metavar="CHECKPOINT", help="go on from a checkpoint (default: the latest)"
    )
    parser.add_argument("--amp", action="store_true", help="train in mixed precision on a GPU")
    parser.add_argument("--auto-scale-lr", action="store_true", help="scale the schedule to the total batch size")
    parser.add_argument("--no-validate", action="store_true", help="do not validate during training")
    parser.add_argument("--tensorboard", action="store_true", help="also log to TensorBoard")


def run(args: argparse.Namespace) -> None:
    with job():
        from mra_mm.engine import train

        runner = train(apply_arguments(read_config(args), args))
    if runner.rank == 0 and runner.metrics:
        print(results_text(runner.val_evaluator, runner.metrics))


def apply_arguments(cfg: "Config", args: argparse.Namespace) -> "Config":
    import torch

    if args.amp:
        if not torch.cuda.is_available():
            raise UserError("--amp needs a GPU, and torch finds none. Leave it out to train on the CPU.")
        cfg.optim_wrapper.update(type="AmpOptimWrapper", loss_scale="dynamic")
    if args.auto_scale_lr:
        if "base_batch_size" not in cfg.get("auto_scale_lr", {}):
            raise UserError("--auto-scale-lr needs auto_scale_lr = dict(base_batch_size=...) in the config.")
        cfg.auto_scale_lr.enable = True
    if args.no_validate:
        cfg.update(val_cfg=None, val_dataloader=None, val_evaluator=None)
    if args.tensorboard:
        if find_spec("tensorboard") is None:
            raise UserError("--tensorboard needs its package: pip install tensorboard")
        visualizer = cfg.get("visualizer") or dict(type="Visualizer", name="visualizer")
        backends = visualizer.get("vis_backends") or [dict(type="LocalVisBackend")]
        cfg.visualizer = dict(visualizer, vis_backends=[*backends, dict(type="TensorboardVisBackend")])
    if args.resume:
        from mra_mm.engine.checkpoints import last_checkpoint

        latest = last_checkpoint(cfg.work_dir) if args.resume == "auto" else args.resume
        # A job that is always started with --resume keeps the config's own `load_from` on its first start.
        if latest or not cfg.get("load_from"):
            cfg.update(resume=True, load_from=latest)
    return cfg
