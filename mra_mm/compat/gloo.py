"""mmengine's launchers set a CUDA device and pass `device_ids`, so they fail on a machine without a GPU."""

import os
from typing import Any

import torch.distributed as dist
from mmengine.model import MMDistributedDataParallel
from mmengine.registry import MODEL_WRAPPERS

from mra_mm.errors import UserError

# The variables in which each launcher gives the rank, the world size and the rank on this node.
RANK_VARIABLES = {
    "pytorch": ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    "slurm": ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"),
    "mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
}


def start_gloo(launcher: str) -> None:
    """Start the process group before mmengine would."""
    os.environ.setdefault("MASTER_PORT", "29500")
    for name in (*RANK_VARIABLES[launcher], "MASTER_ADDR"):
        if name not in os.environ:
            raise UserError(f"--launcher {launcher} needs {name} to be set. Start the run with a script in tools/.")
    rank, world_size, os.environ["LOCAL_RANK"] = (os.environ[name] for name in RANK_VARIABLES[launcher])
    dist.init_process_group("gloo", rank=int(rank), world_size=int(world_size))


@MODEL_WRAPPERS.register_module()
class CPUDistributedDataParallel(MMDistributedDataParallel):
    def __init__(self, device_ids: list[int] | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
