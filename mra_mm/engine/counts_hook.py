"""Handing the training set's class counts to the modules and metrics that need them."""

from collections.abc import Iterator
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import DATASETS, HOOKS
from mmengine.runner import BaseLoop, Runner
from torch import nn

from mra_mm.data.counts import ClassCounts, NeedsCounts, count_classes

from .checkpoints import our_meta


def count_users(model: nn.Module) -> Iterator[NeedsCounts]:
    """Yield the parts of a model that take counts. mmpretrain's batch augments are not modules."""
    for module in model.modules():
        augments = getattr(getattr(module, "batch_augments", None), "augments", ())
        yield from (part for part in (module, *augments) if isinstance(part, NeedsCounts))


@HOOKS.register_module()
class ClassCountsHook(Hook):
    """Count the training set, and store the counts in checkpoints.

    Training always uses the data's counts. Testing uses the checkpoint's; for a checkpoint that has none, the config's
    training set is read, and only when something needs it.
    """

    priority = "VERY_HIGH"

    def __init__(self) -> None:
        self.counts: ClassCounts | None = None
        self._training = False

    def before_train(self, runner: Runner) -> None:
        self._training = True
        self.counts = count_classes(runner.train_dataloader.dataset)
        runner.logger.info(
            f"Training set: {self.counts.num_images} annotated images, {len(self.counts)} classes "
            f"of {min(self.counts.instances)} to {max(self.counts.instances)} instances."
        )
        self._hand_out(runner, [*count_users(runner.model), *_metrics(runner.val_loop)])

    def before_val(self, runner: Runner) -> None:
        if not self._training:
            self._hand_out(runner, [*count_users(runner.model), *_metrics(runner.val_loop)])

    def before_test(self, runner: Runner) -> None:
        self._hand_out(runner, [*count_users(runner.model), *_metrics(runner.test_loop)])

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.counts is not None:
            our_meta(checkpoint)["counts"] = self.counts.to_dict()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if stored := checkpoint.get("meta", {}).get("mra_mm", {}).get("counts"):
            self.counts = ClassCounts.from_dict(stored)

    def _hand_out(self, runner: Runner, users: list[NeedsCounts]) -> None:
        loader = runner.cfg.get("train_dataloader")
        if self.counts is None and loader and any(user.needs_counts_at_test for user in users):
            self.counts = count_classes(DATASETS.build(loader["dataset"]))
        if self.counts is not None:
            for user in users:
                user.set_counts(self.counts)


def _metrics(loop: BaseLoop | None) -> list[NeedsCounts]:
    return [] if loop is None else [metric for metric in loop.evaluator.metrics if isinstance(metric, NeedsCounts)]
