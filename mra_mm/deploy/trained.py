"""Opening a trained model from a run's folder, an exported folder or a checkpoint."""

from dataclasses import dataclass
from pathlib import Path

from mmengine.config import Config
from torch import Tensor, nn

from mra_mm.arguments import PathLike
from mra_mm.engine.config import Options, load_config
from mra_mm.engine.config_checks import explained
from mra_mm.engine.counts_hook import count_users
from mra_mm.engine.stages import final_stage
from mra_mm.engine.task import Task, task_of
from mra_mm.errors import UserError
from mra_mm.longtail.counts import ClassCounts
from mra_mm.runs.checkpoints import read_checkpoint, stored_counts
from mra_mm.runs.folder import config_beside, find_checkpoint
from mra_mm.runs.operating_points import Point, stored_point
from mra_mm.runs.scores import weights_id


@dataclass(frozen=True)
class Trained:
    """A checkpoint with its config. `counts` is None for one that another toolbox wrote.

    `weights` names them as the run's scores do, and `point` is their operating point, or empty.
    """

    checkpoint: Path
    cfg: Config
    task: Task
    state: dict[str, Tensor]
    names: tuple[str, ...]
    counts: ClassCounts | None
    weights: str
    point: Point

    def build(self) -> nn.Module:
        """Return the model with its weights, in evaluation mode on the CPU."""
        with explained(self.cfg):
            model = self.task.build(self.cfg.model)
        try:
            model.load_state_dict(self.state)
        except RuntimeError as error:
            first = str(error).splitlines()[1].strip()[:300]
            raise UserError(
                f"{self.checkpoint} does not fit {self.cfg.filename}: {first} Give its own config with --config."
            ) from None
        for user in count_users(model):
            if self.counts and (user.needs_counts_at_test or user is model):
                user.set_counts(self.counts)
        return model


def open_trained(
    run: PathLike, config: PathLike | None = None, options: Options | None = None, best: bool = False
) -> Trained:
    """The config is the one that the folder records. The text inside a checkpoint is never read: a config is code."""
    path = find_checkpoint(Path(run), best)
    checkpoint = read_checkpoint(path)
    if config:
        cfg = final_stage(load_config(config, options))
    else:
        cfg = load_config(config_beside(path, str(checkpoint["meta"].get("experiment_name"))), options)
    cfg.pop("stage2", None)  # the config beside a first stage's checkpoint still has it
    task = task_of(cfg.get("default_scope"))
    if task is None or not cfg.get("test_dataloader"):
        raise UserError(f"{cfg.filename} should be a config of mmdet or mmpretrain that has a test_dataloader.")
    if "data_preprocessor" in cfg:
        cfg.model.setdefault("data_preprocessor", cfg.pop("data_preprocessor"))
    counts = stored_counts(checkpoint)
    names = counts.names if counts else checkpoint["meta"].get("dataset_meta", {}).get("classes")
    if not names:
        raise UserError(f"{path} holds no class names. Use a checkpoint that training wrote.")
    return Trained(
        path,
        cfg,
        task,
        checkpoint["state_dict"],
        tuple(map(str, names)),
        counts,
        weights_id(checkpoint["meta"]),
        stored_point(path, checkpoint),
    )
