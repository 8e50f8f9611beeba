"""Validating, on every rank, the very model that the checkpoint holds."""

from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch.nn.modules.batchnorm import _BatchNorm


@HOOKS.register_module()
class SharedStatisticsHook(Hook):
    """Each rank gathers its own BatchNorm statistics, and the first rank's are saved. All take those to validate."""

    def before_val_epoch(self, runner: Runner) -> None:
        if runner.distributed:
            for norm in (each for each in runner.model.modules() if isinstance(each, _BatchNorm)):
                for statistic in norm.buffers():
                    broadcast(statistic)

    def before_test_epoch(self, runner: Runner) -> None:
        self.before_val_epoch(runner)
