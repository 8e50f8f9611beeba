"""Hooks that break a run on purpose, or watch it. Configs import this module, so it also acts in other processes."""

import os
import signal
import time
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import HOOKS, OPTIM_WRAPPERS

import mra_mm.publishing


class Crash(Exception):
    pass


@HOOKS.register_module(force=True)
class FaultHook(Hook):
    """Acts before the step of index `step`, in the run folder whose name ends in `folder`, on one rank or on all."""

    def __init__(self, kind, step, rank=None, folder=""):
        self.kind, self.step, self.rank, self.folder = kind, step, rank, folder

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        if runner.iter == self.step and self.rank in (None, runner.rank) and runner.work_dir.endswith(self.folder):
            getattr(self, self.kind)(runner)

    def before_val_iter(self, runner, batch_idx, data_batch=None):
        if self.kind == "crash_in_validation":
            raise Crash

    def crash(self, runner):
        raise Crash

    def press_ctrl_c(self, runner):
        os.kill(os.getpid(), signal.SIGINT)

    def wait_for_another_process(self, runner):
        (parent := Path(runner.work_dir).parent).joinpath(f"{os.getpid()}.pid").touch()
        while len(list(parent.glob("*.pid"))) < 2:
            time.sleep(0.1)

    def kill_while_saving(self, runner):
        def die(partial):
            os.truncate(partial, partial.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)

        mra_mm.publishing._flush = die

    def wait_to_be_killed(self, runner):
        Path(runner.work_dir, "waiting").touch()
        time.sleep(300)

    def spoil_batch(self, runner):
        def spoil(module, inputs):
            handle.remove()
            return (inputs[0] * torch.nan,)

        handle = runner.model.backbone.register_forward_pre_hook(spoil)

    def spoil_weights(self, runner):
        next(weights for weights in runner.model.parameters() if weights.requires_grad).data.fill_(torch.nan)

    def spoil_gradient(self, runner):
        next(weights for weights in runner.model.parameters() if weights.requires_grad).register_hook(lambda g: g / 0)


@HOOKS.register_module(force=True)
class LabelLogHook(Hook):
    """Append a line of epoch and label to `labels_RANK.txt` for each sample that the loader yields."""

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        samples = data_batch["data_samples"]
        labels = samples.tolist() if torch.is_tensor(samples) else [int(sample.gt_label) for sample in samples]
        with Path(runner.work_dir, f"labels_{runner.rank}.txt").open("a") as file:
            file.writelines(f"{runner.epoch} {label}\n" for label in labels)


@HOOKS.register_module(force=True)
class RateLogHook(Hook):
    def before_train(self, runner):
        runner.rates = {}

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        runner.rates[runner.iter] = runner.optim_wrapper.optimizer.param_groups[0]["lr"]


@OPTIM_WRAPPERS.register_module(force=True)
class ScaledOnCpu(AmpOptimWrapper):
    """mmengine's own steps of mixed precision, whose constructor asks for a GPU."""

    def __init__(self, **kwargs):
        OptimWrapper.__init__(self, **kwargs)
        self.loss_scaler, self._scale_update_param, self.cast_dtype = torch.amp.GradScaler("cpu"), None, None

    optim_context = OptimWrapper.optim_context


def with_fault(cfg, kind, step=-1, **where):
    cfg.custom_imports.imports = [*cfg.custom_imports.imports, __name__]
    cfg.default_hooks.fault = dict(type="FaultHook", kind=kind, step=step, **where)
    return cfg
