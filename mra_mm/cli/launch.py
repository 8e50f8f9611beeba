"""What `train` and `test` share: mmdet's arguments, and being one rank of a job."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mra_mm.errors import UserError


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--work-dir", help="the folder for logs and checkpoints (default: work_dirs/CONFIG, or RUN)")
    parser.add_argument(
        "--cfg-options",
        dest="options",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help='override config entries, such as train_cfg.max_iters=100 or key="[a,b]"',
    )
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", type=int, default=0, help=argparse.SUPPRESS)


@contextmanager
def job(arguments: dict[str, Any]) -> Iterator[None]:
    """Turn the shared arguments into the API's. Tell the launcher of a failure, and close the process group."""
    try:
        from mra_mm.engine.config import parse_options

        os.environ.setdefault("LOCAL_RANK", str(arguments.pop("local_rank")))
        arguments["options"] = parse_options(arguments["options"])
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
