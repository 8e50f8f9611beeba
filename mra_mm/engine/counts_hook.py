"""Handing the training set's class counts to the modules and metrics that need them."""

from collections.abc import Iterator
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import DATASETS, HOOKS
from mmengine.runner import BaseLoop, Runner
from torch import nn

from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts, NeedsCounts, count_classes, require_same_classes
from mra_mm.runs.checkpoints import our_meta, stored_counts

from .task import bare_model, task_of_runner


def count_users(model: nn.Module) -> Iterator[NeedsCounts]:
    """Yield the parts of a model that take counts. mmpretrain's batch augments are not modules."""
    for module in model.modules():
        augments = getattr(getattr(module, "batch_augments", None), "augments", ())
        yield from (part for part in (module, *augments) if isinstance(part, NeedsCounts))


@HOOKS.register_module()
class ClassCountsHook(Hook):
    """Count the training set, store the counts in checkpoints, and stop where the classes do not agree.

    Training always uses the data's counts. Testing uses the checkpoint's; for a checkpoint that has none, the config's
    training set is read, and only when something needs it.
    """

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self.counts: ClassCounts | None = None
        self._training = False

    def before_train(self, runner: Runner) -> None:
        self._training = True
        loaded, self.counts = self.counts, count_classes(runner.train_dataloader.dataset)
        runner.logger.info(
            f"Training set: {self.counts.num_images} annotated images, {len(self.counts)} classes "
            f"of {min(self.counts.instances)} to {max(self.counts.instances)} instances."
        )
        if loaded and (runner._resume or runner.cfg.get("is_stage2")):
            cure = "To start from its weights on new classes, set load_from and leave out --resume."
            require_same_classes(loaded.names, runner._load_from, self.counts.names, "the training set", cure)
        elif loaded and loaded != self.counts:
            for user in count_users(runner.model):
                user.forget_statistics()
        self._hand_out(runner, runner.val_loop, "the training set")

    def before_val(self, runner: Runner) -> None:
        if not self._training:
            self._hand_out(runner, runner.val_loop, runner._load_from)

    def before_test(self, runner: Runner) -> None:
        self._hand_out(runner, runner.test_loop, runner._load_from)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.counts is not None:
            our_meta(checkpoint)["counts"] = self.counts.to_dict()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.counts = stored_counts(checkpoint) or self.counts

    def _hand_out(self, runner: Runner, loop: BaseLoop | None, source: str | None) -> None:
        metrics = loop.evaluator.metrics if loop else []
        users = [*count_users(runner.model), *(metric for metric in metrics if isinstance(metric, NeedsCounts))]
        loader = runner.cfg.get("train_dataloader")
        if self.counts is None and loader and any(user.needs_counts_at_test for user in users):
            self.counts, source = count_classes(DATASETS.build(loader["dataset"])), None
        if self.counts is None:
            return
        source = source or "the training set"
        _check_heads(runner, len(self.counts), source)
        names = getattr(loop.dataloader.dataset, "metainfo", {}).get("classes") if loop else None
        if names and not all(getattr(metric, "matches_classes", False) for metric in metrics):
            cure = "Labels go by position, so give both one list of classes."
            require_same_classes(self.counts.names, source, tuple(map(str, names)), "the set to score", cure)
        for user in users:
            user.set_counts(self.counts)


def _check_heads(runner: Runner, classes: int, source: str) -> None:
    task = task_of_runner(runner)
    for name, head in task.class_heads(bare_model(runner)).items() if task else ():
        if (size := getattr(head, "num_classes", None)) not in (None, classes):
            raise UserError(
                f"{runner.cfg.filename or 'The config'}: model.{name} has num_classes={size}, but {source} has "
                f"{classes} classes. Set num_classes={classes} in each head."
            )
