"""Logging losses without waiting for the device at every step."""

from typing import Any

import torch
from mmengine.hooks import LoggerHook, RuntimeInfoHook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from .finite_loss import has_scaler, require_finite


@HOOKS.register_module()
class DeferredLogHook(RuntimeInfoHook):
    """Goes in `default_hooks.runtime_info`. The stock hook reads every loss at every step; this one leaves them on
    the device until a line is logged or the epoch ends. The lines are the same. A loss that is not finite stops the
    run there, before the epoch's checkpoint is written.
    """

    checks_loss = True

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        self._pending: list[dict[str, Any]] = []
        self._interval = min((hook.interval for hook in runner.hooks if isinstance(hook, LoggerHook)), default=50)
        self._epoch_steps = len(runner.train_dataloader)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: dict[str, Any] | None = None
    ) -> None:
        if outputs:
            self._pending.append({key: torch.as_tensor(value).detach() for key, value in outputs.items()})
        if (batch_idx + 1) % self._interval == 0 or batch_idx + 1 == self._epoch_steps:
            self._flush(runner)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if getattr(self, "_pending", None):
            self._flush(runner)

    def _flush(self, runner: Runner) -> None:
        pending, self._pending = self._pending, []
        for key in dict.fromkeys(key for outputs in pending for key in outputs):
            values = torch.stack([outputs[key] for outputs in pending if key in outputs]).flatten().tolist()
            if key == "loss" and not has_scaler(runner):
                require_finite(values, runner)
            # Each update copies the whole history, and a log line reads only the last window of it.
            for value in values if runner.log_processor.custom_cfg else values[-runner.log_processor.window_size :]:
                runner.message_hub.update_scalar(f"train/{key}", value)
