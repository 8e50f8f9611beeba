"""What `train` and `test` share: mmdet's arguments, the config, and the printed results."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from mra_mm.errors import UserError
from mra_mm.tables import format_table

if TYPE_CHECKING:
    from mmengine.config import Config
    from mmengine.evaluator import Evaluator


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", help="a config file, or mra_mm::lvis/mask_rcnn_r50_mra.py for one of ours")
    parser.add_argument("--work-dir", help="the folder for logs and checkpoints (default: work_dirs/CONFIG)")
    parser.add_argument(
        "--cfg-options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help='override config entries, such as train_cfg.max_iters=100 or key="[a,b]"',
    )
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


def read_config(args: argparse.Namespace) -> "Config":
    from mra_mm.engine import load_config

    os.environ.setdefault("LOCAL_RANK", str(args.local_rank))
    cfg = load_config(args.config, parse_options(args.cfg_options))
    cfg.launcher = args.launcher
    cfg.work_dir = args.work_dir or cfg.work_dir
    return cfg


def parse_options(pairs: list[str]) -> dict[str, Any]:
    from mmengine.config import DictAction

    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise UserError(f"--cfg-options takes KEY=VALUE, not {wrong[0]}.")
    parsed = argparse.Namespace(options=None)
    DictAction([], "options")(argparse.ArgumentParser(), parsed, pairs)
    return parsed.options


@contextmanager
def job() -> Iterator[None]:
    """Send the stack's logs, which it prints, to standard error, and close the process group afterwards."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Exception as error:
        if not os.environ.get("TORCHELASTIC_ERROR_FILE"):
            raise
        from torch.distributed.elastic.multiprocessing.errors import get_error_handler

        get_error_handler().record_exception(error)
        if isinstance(error, UserError):  # the launcher prints it once, not once a rank
            sys.exit(1)
        raise
    import torch.distributed as dist

    if dist.is_initialized():
        dist.barrier()
        dist.destroy_process_group()


def results_text(evaluator: "Evaluator", metrics: dict[str, Any]) -> str:
    """Use each metric's own `table` where it has one."""
    tables = [metric.table(metrics) for metric in evaluator.metrics if hasattr(metric, "table")]
    if len(tables) < len(evaluator.metrics):
        rows = [(key, f"{value:.4f}") for key, value in metrics.items() if isinstance(value, int | float)]
        tables.append(format_table(["metric", "value"], rows))
    return "\n\n".join(tables)
