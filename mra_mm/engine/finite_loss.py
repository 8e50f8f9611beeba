"""Stopping a run whose loss is not finite."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.errors import UserError


def require_finite(losses: Iterable[float], runner: Runner) -> None:
    if not all(map(math.isfinite, losses)):
        raise UserError(
            f"The loss was not finite by step {runner.iter + 1}. The checkpoints in {runner.work_dir} are sound. "
            "Lower the learning rate, or train without --amp."
        )


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Check at every step, before a checkpoint is written. `DeferredLogHook` does that without waiting for a GPU."""

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if outputs and "loss" in outputs:
            require_finite([torch.as_tensor(outputs["loss"]).item()], runner)
