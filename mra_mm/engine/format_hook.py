"""Writing checkpoints in our format, and refusing those of a later one."""

import math

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from torch import Tensor

from mra_mm.compat.checkpoints import make_plain
from mra_mm.errors import UserError
from mra_mm.runs.checkpoints import FORMAT_VERSION, Checkpoint, check_format, our_meta

from .task import bare_model, task_of_runner


@HOOKS.register_module()
class PlainCheckpointHook(Hook):
    """Write checkpoints that carry a format version and that `torch.load` opens with its safe defaults."""

    priority = "LOWEST"

    def before_train(self, runner: Runner) -> None:
        self._describe(runner)  # a head's wrong declaration stops the run now, not at its first save

    def before_save_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        # A step's loss can be finite while its update is not. Attention masks hold -inf, so that passes.
        for name, value in checkpoint["state_dict"].items():
            if isinstance(value, Tensor) and value.is_floating_point() and not (value < math.inf).all():
                raise UserError(f"The weights {name} are not finite, so they were not saved. Lower the learning rate.")
        our_meta(checkpoint).update(format=FORMAT_VERSION, **self._describe(runner))
        make_plain(checkpoint)

    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        check_format(checkpoint)

    def _describe(self, runner: Runner) -> dict[str, str | None]:
        task = task_of_runner(runner)
        return task.describe(bare_model(runner)) if task else {}
