"""`mra-mm test`, with the arguments of mmdet's test.py."""

import argparse
from typing import TYPE_CHECKING

from mra_mm.errors import UserError

from .launch import add_shared_arguments, job, read_config, results_text

if TYPE_CHECKING:
    from mmengine.config import Config


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser)
    parser.add_argument("checkpoint", help="the checkpoint to score")
    parser.add_argument("--out", help="dump the predictions to this .pkl file, for the stack's analysis tools")
    parser.add_argument("--show", action="store_true", help="show the predictions in a window")
    parser.add_argument("--show-dir", help="save pictures of the predictions in WORK_DIR/TIMESTAMP/SHOW_DIR")
    parser.add_argument("--wait-time", type=float, default=2, help="seconds to show each picture")
    parser.add_argument("--tta", action="store_true", help="test with the config's tta_model and tta_pipeline")


def run(args: argparse.Namespace) -> None:
    with job():
        from mra_mm.engine import test

        runner = test(apply_arguments(read_config(args), args))
    if runner.rank == 0 and runner.metrics:
        print(results_text(runner.test_evaluator, runner.metrics))


def apply_arguments(cfg: "Config", args: argparse.Namespace) -> "Config":
    cfg.load_from = args.checkpoint
    detection = cfg.get("default_scope") == "mmdet"
    if args.out:
        if not args.out.endswith((".pkl", ".pickle")):
            raise UserError(f"--out writes a pickle, so {args.out} must end in .pkl.")
        metrics = cfg.test_evaluator if isinstance(cfg.test_evaluator, list) else [cfg.test_evaluator]
        dump = dict(type="DumpDetResults" if detection else "DumpResults", out_file_path=args.out)
        cfg.test_evaluator = [*metrics, dump]
    if args.show or args.show_dir:
        hook = (
            dict(type="DetVisualizationHook", draw=True) if detection else dict(type="VisualizationHook", enable=True)
        )
        hook["test_out_dir" if detection else "out_dir"] = args.show_dir
        cfg.merge_from_dict({"default_hooks.visualization": dict(hook, show=args.show, wait_time=args.wait_time)})
    if args.tta:
        if "tta_model" not in cfg or "tta_pipeline" not in cfg:
            raise UserError("--tta needs tta_model and tta_pipeline in the config.")
        cfg.model = dict(cfg.tta_model, module=cfg.model)
        cfg.test_dataloader.dataset.pipeline = cfg.tta_pipeline
    return cfg
