"""mmengine's runner, with our hooks, safe checkpoints, whole-schedule scaling and CPU ranks."""

import logging
import uuid
from collections.abc import Callable, Sized
from functools import cache
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_distributed, master_only
from mmengine.hooks import CheckpointHook
from mmengine.logging import MessageHub, MMLogger
from mmengine.optim import BaseOptimWrapper
from mmengine.registry import RUNNERS
from mmengine.runner import CheckpointLoader, Runner
from mmengine.visualization import Visualizer
from torch import nn

from mra_mm.compat.checkpoints import safe_loading
from mra_mm.compat.gloo import start_gloo
from mra_mm.compat.gpus import require_usable_gpus
from mra_mm.errors import UserError
from mra_mm.publishing import publishing
from mra_mm.runs.checkpoints import Checkpoint, stored_counts
from mra_mm.runs.folder import last_checkpoint

from .checkpoint_hook import SafeCheckpointHook
from .counts_hook import ClassCountsHook
from .finite_loss import FiniteLossHook
from .format_hook import PlainCheckpointHook
from .missing_weights import checked_first_weights, loaded_in_part, loaded_whole
from .resuming import START_ANEW, Schedule, open_ended, require_one_state
from .run_folder import held_by_first_rank, record_run, use_stored_split
from .samples_hook import SamplesHook
from .schedule import fit_to_batch, share_batch, total_batch, within_run
from .score_record import ScoreRecordHook
from .seed_hook import StepSeedHook
from .shared_statistics import SharedStatisticsHook
from .task import bare_model, task_of_runner

OWN_HOOKS = (
    ClassCountsHook,
    StepSeedHook,
    PlainCheckpointHook,
    FiniteLossHook,
    SamplesHook,
    ScoreRecordHook,
    SharedStatisticsHook,
)
# Hundreds of lines at each start. The log file keeps them.
FILE_ONLY_MESSAGES = ("\n-----", "Config:", "Hooks will be executed", "paramwise_options")


@RUNNERS.register_module()
class LongTailRunner(Runner):
    """Attributes:
    metrics: The results of the latest validation or test.
    resume_step: The step that training goes on from, known before the data loader starts.
    fine_tunes: Whether training starts anew, so that `load_from` gives only its first weights.
    """

    _load_from: str | None
    _resume: bool
    _randomness_cfg: dict[str, Any]
    param_schedulers: Any

    @safe_loading()
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self.metrics: dict[str, Any] = {}
        self.resume_step = 0
        self.fine_tunes, self._stored_schedulers = False, 0
        self._earlier_folder: Path | None = None
        # mmengine reuses a logger, hub or visualiser of the same name, so a second stage would log into the first.
        self._own_name = uuid.uuid4().hex
        super().__init__(*args, **kwargs)
        for kind in OWN_HOOKS:
            if not any(isinstance(hook, kind) for hook in self.hooks):
                self.register_hook(kind())

    def register_hook(self, hook: Any, priority: Any = None) -> None:
        if isinstance(hook, dict) and hook.get("type") in ("CheckpointHook", CheckpointHook):
            hook = {**hook, "type": SafeCheckpointHook}
        super().register_hook(hook, priority)

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self.distributed and not is_distributed() and not torch.cuda.is_available():
            require_usable_gpus()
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

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        loader = Runner.build_dataloader(dataloader, *args, **kwargs)
        if isinstance(loader.dataset, Sized) and not len(loader.dataset):
            raise UserError(
                f"A {type(loader.dataset).__name__} of the config has no image. Check its files and indices."
            )
        return loader

    def build_train_loop(self, loop: Any) -> Any:
        if isinstance(loop, dict) and loop.get("max_iters") is not None and "max_epochs" in loop:
            own = {key: value for key, value in loop.items() if key != "by_epoch"}
            if own.get("type", "EpochBasedTrainLoop") == "EpochBasedTrainLoop" and loop.get("by_epoch", True):
                loop = dict(own, type="GraphTrainLoop", graph=False)  # the stock loop, which can also count steps
        return super().build_train_loop(loop)

    def build_param_scheduler(self, scheduler: Any) -> Any:
        return super().build_param_scheduler(within_run(scheduler, self.max_epochs, self.max_iters))

    def dump_config(self) -> None:
        """The config describes the checkpoints beside it, so it is written only when training has started."""

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        if "metrics" in kwargs:
            self.metrics = dict(kwargs["metrics"])
        super().call_hook(fn_name, **kwargs)
        if fn_name == "before_train" and self.rank == 0 and self.iter < self.max_iters:
            self.cfg.randomness = dict(self._randomness_cfg, seed=self.seed)
            record_run(self.cfg, Path(self.work_dir), self._earlier_folder)

    @safe_loading()
    def train(self) -> nn.Module:
        with held_by_first_rank(self.work_dir, self.launcher):
            require_usable_gpus()
            self._prepare_training()
            return super().train()

    def _prepare_training(self) -> None:
        if self._resume:
            self._load_from = self._load_from or last_checkpoint(self.work_dir)
        self._resume = bool(self._resume and self._load_from)
        self.fine_tunes = not self._resume
        require_one_state(self._load_from, self._resume)
        checkpoint = cache(self._read_checkpoint)
        share_batch(self, checkpoint().get("meta", {}).get("total_batch") if self._resume else None)
        if self._resume:
            self._adopt_resumed_run(checkpoint())
        if self._load_from and (self._resume or self.cfg.get("is_stage2")):
            self._earlier_folder = Path(self._load_from).parent
            self._go_on_from_checkpoint(checkpoint)
        fit_to_batch(self)

    def _init_model_weights(self) -> None:
        if self._resume:  # the checkpoint has all the weights, and the first ones may need a network
            return
        with checked_first_weights():
            super()._init_model_weights()

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        if not isinstance(self.optim_wrapper, BaseOptimWrapper):  # called by hand, before training has built it
            super().resume(filename, *args, **kwargs)
            return
        schedule, randomness = Schedule(self), dict(self._randomness_cfg, seed=self.seed)
        try:
            super().resume(filename, *args, **kwargs)
        except ValueError as error:
            if "parameter group" not in str(error):
                raise
            raise UserError(f"The optimiser in {filename} has other groups of parameters. {START_ANEW}") from None
        except KeyError as error:
            if error.args != ("step",):  # which Adam looks for in any state that it loads
                raise
            raise UserError(f"{filename} was trained with another optimiser. {START_ANEW}") from None
        if self.seed != randomness["seed"]:
            self._randomness_cfg = randomness
            self.set_randomness(**randomness)
            self.logger.info(f"The run goes on with the config's seed, {self.seed}.")
        if schedule.reapply(self._stored_schedulers):
            rate = next(iter(self.optim_wrapper.get_lr().values()))[0]
            self.logger.info(f"The rate or schedule differs from the checkpoint's. The config's holds: {rate:.3g} now.")

    @safe_loading()
    def val(self) -> dict[str, Any]:
        self._go_on_from_checkpoint()
        return super().val()

    @safe_loading()
    def test(self) -> dict[str, Any]:
        self._go_on_from_checkpoint()
        return super().test()

    @safe_loading()
    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with (loaded_in_part if self.fine_tunes else loaded_whole)(bare_model(self), filename):
            return super().load_checkpoint(filename, *args, **kwargs)

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        kwargs["meta"] = {**(kwargs.get("meta") or {}), "total_batch": total_batch(self)}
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

    def _go_on_from_checkpoint(self, checkpoint: Callable[[], Checkpoint] | None = None) -> None:
        """A stored run keeps the split and the class names that it was trained with, whatever its files say today."""
        if not self._load_from or self._has_loaded:
            return
        loaders = [self._train_dataloader, self._val_dataloader, self._test_dataloader]
        use_stored_split(loaders, Path(self._load_from).parent)
        read = checkpoint or cache(self._read_checkpoint)
        if task := task_of_runner(self):
            for loader in (each for each in loaders if isinstance(each, dict)):
                task.keep_classes(loader, lambda: counts.names if (counts := stored_counts(read())) else ())

    def _read_checkpoint(self) -> Checkpoint:
        return CheckpointLoader.load_checkpoint(self._load_from, map_location="cpu")

    def _adopt_resumed_run(self, checkpoint: Checkpoint) -> None:
        """Take the checkpoint's seed before the sampler is built. mmengine takes it after, so the order changes."""
        meta = checkpoint.get("meta", {})
        if "iter" not in meta:
            raise UserError(f"{self._load_from} holds weights only, so it cannot be resumed. Use load_from alone.")
        if meta.get("total_batch", total_batch(self)) != total_batch(self):
            raise UserError(
                f"{self._load_from} was trained with a total batch of {meta['total_batch']}, and this run has "
                f"{total_batch(self)}, so its step count means something else. Match batch_size or the ranks."
            )
        self.resume_step, self._stored_schedulers = meta["iter"], _count(checkpoint.get("param_schedulers"))
        if self._randomness_cfg.get("seed") is None and meta.get("seed") is not None:
            self._randomness_cfg = {**self._randomness_cfg, "seed": meta["seed"]}
            self.set_randomness(**self._randomness_cfg)
        for index in open_ended(self.param_schedulers, checkpoint):
            for schedulers in (self.param_schedulers, self.cfg.get("param_scheduler")):
                if isinstance(schedulers, list) and isinstance(schedulers[index], dict):
                    schedulers[index] = {
                        k: value for k, value in schedulers[index].items() if k not in ("T_max", "end")
                    }


def _count(schedulers: Any) -> int:
    return sum(map(len, schedulers.values())) if isinstance(schedulers, dict) else len(schedulers or ())
