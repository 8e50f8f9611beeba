"""The machine that a config is written for, and how fast it is."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    """Memory is in bytes. `gpu_memory` is 0 without a GPU."""

    threads: int
    memory: int
    gpu_memory: int = 0
    cpu_has_bf16: bool = False

    @classmethod
    def here(cls) -> "Machine":
        import torch

        from mra_mm.compat.gpus import require_usable_gpus
        from mra_mm.compat.precision import has_bf16

        require_usable_gpus()  # or the config would be one for the CPU
        gpu_memory = torch.cuda.get_device_properties(0).total_memory if torch.cuda.is_available() else 0
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return cls(torch.get_num_threads(), memory, gpu_memory, has_bf16("cpu"))

    def __str__(self) -> str:
        return "a GPU" if self.gpu_memory else f"a CPU with {self.threads} thread{'s' * (self.threads > 1)}"


@dataclass(frozen=True)
class Seconds:
    """What a plan's parts take on this machine.

    Attributes:
        start: Importing, building the model and loading its weights.
        step, save: A training step, and writing a checkpoint.
        look, read: For one image: a pass through the network alone, and decoding and resizing it.
    """

    start: float
    step: float
    save: float
    look: float
    read: float
