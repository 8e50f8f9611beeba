"""mmengine's runner, with our hooks, safe checkpoints, whole-schedule scaling and CPU ranks."""

import logging
import uuid
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_distributed, master_only
from mmengine.hooks import CheckpointHook
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import RUNNERS
from mmengine.runner import CheckpointLoader, Runner
from mmengine.visualization import Visualizer
from torch import nn

from mra_mm.compat.checkpoints import safe_loading
from mra_mm.compat.gloo import start_gloo
from mra_mm.errors import UserError
from mra_mm.publishing import publishing
from mra_mm.runs.checkpoints import stored_counts
from mra_mm.runs.folder import last_checkpoint

from .checkpoint_hook import SafeCheckpointHook
from .counts_hook import ClassCountsHook
from .deferred_log import DeferredLogHook
from .finite_loss import FiniteLossHook
from .format_hook import PlainCheckpointHook
from .missing_weights import loaded_whole
from .schedule import stretch, stretch_loop, stretch_schedulers
from .seed_hook import StepSeedHook
from .task import task_of_runner

# Hundreds of lines at each start. The log file keeps them.
FILE_ONLY_MESSAGES = ("\n-----", "Config:", "Hooks will be executed", "paramwise_options")


@RUNNERS.register_module()
class LongTailRunner(Runner):
    """Attributes:
    metrics: The results of the latest validation or test.
    resume_step: The step that training goes on from, known before the data loader starts.
    """

    _load_from: str | None
    _resume: bool
    _randomness_cfg: dict[str, Any]

    @safe_loading()
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.metrics: dict[str, Any] = {}
        self.resume_step = 0
        self._fine_tunes = False
        # mmengine reuses a logger, hub or visualiser of the same name, so a second stage would log into the first.
        self._own_name = uuid.uuid4().hex
        super().__init__(*args, **kwargs)
        # A hook is added unless it, or one listed with it, is there.
        for kinds in ((ClassCountsHook,), (StepSeedHook,), (PlainCheckpointHook,), (FiniteLossHook, DeferredLogHook)):
            if not any(isinstance(hook, kinds) for hook in self.hooks):
                self.register_hook(kinds[0]())

    def register_hook(self, hook: Any, priority: Any = None) -> None:
        if isinstance(hook, dict) and hook.get("type") in ("CheckpointHook", CheckpointHook):
            hook = {**hook, "type": SafeCheckpointHook}
        super().register_hook(hook, priority)

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.distributed and not is_distributed() and not torch.cuda.is_available():
            start_gloo(self.launcher)
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if self.distributed and model_wrapper_cfg is None and not torch.cuda.is_available():
            model_wrapper_cfg = dict(
                type="CPUDistributedDataParallel",
                broadcast_buffers=False,
                find_unused_parameters=self.cfg.get("find_unused_parameters", False),
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **{**kwargs, "name": self._own_name})
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.addFilter(lambda record: not str(record.msg).startswith(FILE_ONLY_MESSAGES))
        return logger

    def build_message_hub(self, message_hub: dict[str, Any] | None = None) -> MessageHub:
        return super().build_message_hub({**(message_hub or {}), "name": self._own_name})

    def build_visualizer(self, visualizer: Any = None) -> Visualizer:
        visualizer = visualizer or dict(type="Visualizer", vis_backends=[dict(type="LocalVisBackend")])
        if isinstance(visualizer, dict):
            visualizer = {**visualizer, "name": self._own_name}
        return super().build_visualizer(visualizer)

    @master_only
    def dump_config(self, training: bool = False) -> None:
        """The file describes the checkpoints beside it, so only training that has started writes it."""
        file = Path(self.work_dir, Path(self.cfg.filename or f"{self.timestamp}.py").name)
        is_source = file.resolve() == Path(self.cfg.filename or "").resolve()
        if training and not is_source:
            super().dump_config()

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if "metrics" in kwargs:
            self.metrics = dict(kwargs["metrics"])
        super().call_hook(fn_name, **kwargs)
        if fn_name == "before_train":
            self.dump_config(training=True)

    @safe_loading()
    def train(self) -> nn.Module:
        if self._resume:
            self._load_from = self._load_from or last_checkpoint(self.work_dir)
        self._resume = bool(self._resume and self._load_from)
        self._fine_tunes = not self._resume
        if self._resume:
            self._adopt_resumed_run()
        if self._resume or self.cfg.get("is_stage2"):
            self._keep_classes()
        self._scale_schedule()
        return super().train()

    @safe_loading()
    def val(self) -> dict[str, Any]:
        self._keep_classes()
        return super().val()

    @safe_loading()
    def test(self) -> dict[str, Any]:
        self._keep_classes()
        return super().test()

    @safe_loading()
    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if self._fine_tunes:
            return super().load_checkpoint(filename, *args, **kwargs)
        with loaded_whole(self.model, filename):
            return super().load_checkpoint(filename, *args, **kwargs)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        kwargs["meta"] = {**(kwargs.get("meta") or {}), "total_batch": self._total_batch()}
        if "://" in str(out_dir):
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        final = Path(out_dir, filename)
        try:
            with publishing(final) as partial:
                super().save_checkpoint(str(partial.parent), partial.name, *args, **kwargs)
        except OSError as error:
            raise UserError(
                f"Cannot write {final}: {error.strerror}. The earlier checkpoints are whole, so --resume goes on."
            ) from error

    def _keep_classes(self) -> None:
        """A stored run keeps the class names that it was trained with, however its files are read today."""

        @cache
        def classes() -> Sequence[str]:
            counts = stored_counts(CheckpointLoader.load_checkpoint(self._load_from, map_location="cpu"))
            return counts.names if counts else ()

        if self._load_from and not self._has_loaded and (task := task_of_runner(self)):
            for loader in (self._train_dataloader, self._val_dataloader, self._test_dataloader):
                if isinstance(loader, dict):
                    task.keep_classes(loader, classes)

    def _total_batch(self) -> int:
        loader = self._train_dataloader
        per_rank = loader["batch_size"] if isinstance(loader, dict) else loader.batch_sampler.batch_size
        return self.world_size * per_rank

    def _adopt_resumed_run(self) -> None:
        """Take the checkpoint's seed before the sampler is built. mmengine takes it after, so the order changes."""
        meta = CheckpointLoader.load_checkpoint(self._load_from, map_location="cpu").get("meta", {})
        if "iter" not in meta:
            raise UserError(f"{self._load_from} holds weights only, so it cannot be resumed. Use load_from alone.")
        if meta.get("total_batch", self._total_batch()) != self._total_batch():
            raise UserError(
                f"{self._load_from} was trained with a total batch of {meta['total_batch']}, and this run has "
                f"{self._total_batch()}, so its step count means something else. Match batch_size or the ranks."
            )
        self.resume_step = meta["iter"]
        if meta.get("seed") is not None:
            self._randomness_cfg = {**self._randomness_cfg, "seed": meta["seed"]}
            self.set_randomness(**self._randomness_cfg)

    def _scale_schedule(self) -> None:
        """Keep the number of images seen. mmengine scales the rate alone, so one GPU would see an eighth of them."""
        scaling, loop = self.auto_scale_lr or {}, self._train_loop
        if not scaling.get("enable") or not isinstance(loop, dict) or "max_iters" not in loop:
            return
        factor = scaling["base_batch_size"] / self._total_batch()
        if factor == 1:
            return
        stretch_loop(loop, factor)
        stretch_schedulers(self.param_schedulers, factor)
        for hook in self.hooks:
            if isinstance(hook, CheckpointHook) and not hook.by_epoch:
                hook.interval = stretch(hook.interval, factor)
        self.logger.info(
            f"The schedule is written for a total batch of {scaling['base_batch_size']}, and this run has "
            f"{self._total_batch()}: steps, milestones and warm-up are scaled by {factor:g}, to {loop['max_iters']} "
            "steps, and the rate is divided by it. auto_scale_lr.enable=False takes the numbers as written."
        )
