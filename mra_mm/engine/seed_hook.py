"""Seeding each training step."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.longtail.seeding import derive_seed, seed_host


@HOOKS.register_module()
class StepSeedHook(Hook):
    """Make mixing and RoI sampling depend on the seed, the rank and the step alone, so that resuming is exact."""

    priority = "VERY_HIGH"

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        seed = derive_seed(runner.seed, runner.rank, runner.iter)
        seed_host(seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed(seed)
