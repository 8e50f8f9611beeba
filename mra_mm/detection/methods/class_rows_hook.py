"""Starting a detector from the weights of one with other classes."""

from mmdet.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch import Tensor

from mra_mm.engine.task import bare_model, task_of
from mra_mm.runs.checkpoints import Checkpoint, stored_classes, stored_labels

# The layers and buffers that hold rows for each class, and how many. Rows for the background may follow.
ROWS = {"fc_cls.weight": 1, "fc_cls.bias": 1, "fc_cls.known": 1, "rml.means": 1}
ROWS |= {"conv_logits.weight": 1, "conv_logits.bias": 1, "fc_reg.weight": 4, "fc_reg.bias": 4}


@HOOKS.register_module()
class ClassRowsHook(Hook):
    """With `load_from`, give each class the checkpoint's rows of the same name, in the box and mask heads.

    Attributes:
        kept: The labels of those classes.
    """

    def __init__(self) -> None:
        self.kept: list[int] = []

    def after_load_checkpoint(self, runner: Runner, checkpoint: Checkpoint) -> None:
        before, task = len(stored_classes(checkpoint)), task_of("mmdet")
        if not (getattr(runner, "fine_tunes", False) and before and task):
            return
        names = runner.train_dataloader.dataset.metainfo.get("classes") or ()
        state, places = checkpoint.get("state_dict", checkpoint), stored_labels(checkpoint, names)
        for prefix, head in task.class_heads(bare_model(runner)).items():
            for key, own in head.state_dict(prefix=f"{prefix}.").items():
                rows, stored = ROWS.get(".".join(key.split(".")[-2:])), state.get(key)
                is_shared = rows == 4 and head.reg_class_agnostic
                if rows and not is_shared and stored is not None and stored.shape[1:] == own.shape[1:]:
                    state[key] = _by_name(stored.split(rows), own.cpu().clone(), places, before, len(names))
                    self.kept = list(places) if key.endswith("fc_cls.weight") else self.kept
        runner.logger.info(f"{len(self.kept)} of {len(names)} classes keep their weights from the checkpoint.")


def _by_name(stored: tuple[Tensor, ...], own: Tensor, places: dict[int, int], before: int, classes: int) -> Tensor:
    """`stored` has a block of rows for each of the `before` classes, and then the background's."""
    if len(stored) < before:  # one block served all classes
        return own
    blocks = own.split(len(stored[0]))
    background = zip(range(classes, len(blocks)), range(before, len(stored)), strict=False)
    for label, place in (*places.items(), *background):
        blocks[label].copy_(stored[place])
    return own
