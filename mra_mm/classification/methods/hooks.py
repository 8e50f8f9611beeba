"""Hooks that change the classifier during a run."""

from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmpretrain.registry import HOOKS

from mra_mm.engine.task import bare_model
from mra_mm.errors import UserError

from .heads import reset_linear_layers
from .losses import SoftmaxLoss


@HOOKS.register_module()
class DeferredReweightHook(Hook):
    """DRW (Cao et al. 2019): the model's losses take class-balanced weights from the epoch of index `start_epoch`."""

    def __init__(self, start_epoch: int) -> None:
        self.start_epoch = start_epoch

    def before_train_epoch(self, runner: Runner) -> None:
        losses = [module for module in runner.model.modules() if isinstance(module, SoftmaxLoss)]
        if not losses:
            raise UserError('DeferredReweightHook needs one of our losses, such as loss=dict(type="SoftmaxLoss").')
        for loss in losses:
            loss.class_balanced = runner.epoch >= self.start_epoch


@HOOKS.register_module()
class FreshClassifierHook(Hook):
    """cRT (Kang et al. 2020): draw the head anew after loading the first stage. A resumed run keeps its head."""

    def before_train(self, runner: Runner) -> None:
        if runner.iter == 0:
            head = bare_model(runner).get_submodule("head")
            reset_linear_layers(head)
            for parameter in head.parameters():
                broadcast(parameter.data)
