"""Stopping a run whose loss is not finite. Under `--amp` the scaler skips such a step, so a few are let pass."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.errors import UserError

MOST_SKIPPED = 20  # steps in a row


def has_scaler(runner: Runner) -> bool:
    scaler = getattr(runner.optim_wrapper, "loss_scaler", None)
    return scaler is not None and scaler.is_enabled()


def require_finite(losses: Iterable[float], runner: Runner) -> None:
    if not all(map(math.isfinite, losses)):
        raise UserError(
            f"The loss was not finite by step {runner.iter + 1}. The checkpoints in {runner.work_dir} are sound. "
            "Lower the learning rate, or train without --amp."
        )


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Check at every step, before a checkpoint is written.

    Without a scaler it leaves that to a hook that declares `checks_loss`, as `DeferredLogHook` does. With one it also
    undoes what a skipped step's forward pass did to BatchNorm's statistics and other buffers.
    """

    def before_train(self, runner: Runner) -> None:
        self._scaled, self._skipped, self._first_step = has_scaler(runner), 0, runner.iter
        self._active = self._scaled or not any(getattr(hook, "checks_loss", False) for hook in runner.hooks)
        self._saved: list[torch.Tensor] = []

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if self._scaled and not self._skipped:
            self._saved = [buffer.clone() for buffer in _statistics(runner)]

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not (self._active and outputs and "loss" in outputs):
            return
        loss = torch.as_tensor(outputs["loss"]).item()
        self._skipped = 0 if math.isfinite(loss) else self._skipped + 1
        never_learnt = self._skipped == runner.max_iters - self._first_step
        if not self._scaled or self._skipped > MOST_SKIPPED or never_learnt:
            require_finite([loss], runner)
        if self._skipped:
            runner.logger.warning(f"The loss of step {runner.iter + 1} was not finite, so the step is skipped.")
            for buffer, saved in zip(_statistics(runner), self._saved, strict=True):
                buffer.copy_(saved)


def _statistics(runner: Runner) -> list[torch.Tensor]:
    """The buffers that a forward pass may change. Frozen norms have most of a detector's."""
    learning = (module for module in runner.model.modules() if module.training)
    return [buffer for module in learning for buffer in module.buffers(recurse=False) if buffer.is_floating_point()]
