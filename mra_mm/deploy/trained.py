"""Loading a trained model from a run folder, an exported folder or a checkpoint."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mra_mm.compat import prepare_engine
from mra_mm.data.counts import ClassCounts
from mra_mm.errors import UserError

prepare_engine()

from mmengine.config import Config  # noqa: E402
from mmengine.registry import MODELS, DefaultScope  # noqa: E402
from torch import nn  # noqa: E402

from mra_mm.compat.checkpoints import read_file  # noqa: E402
from mra_mm.engine import load_config  # noqa: E402
from mra_mm.engine.checkpoints import STAGE2_FOLDER, PlainCheckpointHook, last_checkpoint, our_meta  # noqa: E402
from mra_mm.engine.counts_hook import count_users  # noqa: E402
from mra_mm.engine.run import final_stage  # noqa: E402

EXPORTED_CONFIG, EXPORTED_WEIGHTS = "config.py", "model.pth"
TASKS = {"mmdet": "detection", "mmpretrain": "classification"}
# A caller hands these pipelines a decoded image, and has no annotations.
LOADING_STEPS = ("LoadImageFromFile", "LoadImageIfNeeded", "LoadAnnotations", "LoadInstances")


@dataclass(frozen=True)
class Trained:
    """`counts` is None for a checkpoint that another toolbox wrote."""

    checkpoint: Path
    cfg: Config
    model: nn.Module
    names: tuple[str, ...]
    counts: ClassCounts | None

    @property
    def task(self) -> str:
        return TASKS[self.cfg.default_scope]

    def steps(self) -> list[dict[str, Any]]:
        """The test pipeline, from a decoded image on."""
        dataset = self.cfg.test_dataloader.dataset
        while "pipeline" not in dataset and "dataset" in dataset:
            dataset = dataset.dataset
        steps = [step for step in dataset.get("pipeline", ()) if step["type"].split(".")[-1] not in LOADING_STEPS]
        if self.task == "classification" and not any(step["type"].endswith("PackInputs") for step in steps):
            steps.append(dict(type="PackInputs"))
        return copy.deepcopy(steps)

    def metric_option(self, name: str) -> Any:
        """An argument that the config gives its test metrics, or None."""
        metrics = self.cfg.get("test_evaluator") or []
        return next(
            (each[name] for each in ([metrics] if isinstance(metrics, dict) else metrics) if name in each), None
        )


def load_trained(run: Path, config: str | None = None) -> Trained:
    """The config is the file beside the checkpoint. The text inside a checkpoint is never read: a config is code."""
    path = find_checkpoint(run)
    checkpoint = read_file(str(path))
    PlainCheckpointHook().after_load_checkpoint(None, checkpoint)
    state = checkpoint.get("state_dict") or dict(checkpoint)
    cfg = final_stage(load_config(config)) if config else load_config(_config_beside(path))
    if cfg.get("default_scope") not in TASKS or not cfg.get("test_dataloader"):
        raise UserError(f"{cfg.filename} should be a config of mmdet or mmpretrain that has a test_dataloader.")
    if "data_preprocessor" in cfg:
        cfg.model.setdefault("data_preprocessor", cfg.data_preprocessor)
    model = build_model(cfg)
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        first = str(error).splitlines()[1].strip()[:300]
        raise UserError(f"{path} does not fit {cfg.filename}: {first} Give its own config with --config.") from None
    stored = our_meta(checkpoint).get("counts")
    counts = ClassCounts.from_dict(stored) if stored else None
    for user in count_users(model):
        if counts and user.needs_counts_at_test:
            user.set_counts(counts)
    names = counts.names if counts else checkpoint["meta"].get("dataset_meta", {}).get("classes")
    if not names:
        raise UserError(f"{path} holds no class names. Use a checkpoint that training wrote.")
    return Trained(path, cfg, model, tuple(map(str, names)), counts)


def build_model(cfg: Config) -> nn.Module:
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        return MODELS.build(copy.deepcopy(cfg.model)).eval()


def find_checkpoint(run: Path) -> Path:
    """Return a folder's newest checkpoint, which is the second stage's if there is one. A file is itself."""
    if not run.is_dir():
        return run
    if found := last_checkpoint(run / STAGE2_FOLDER) or last_checkpoint(run):
        return Path(found)
    if (run / EXPORTED_WEIGHTS).is_file():
        return run / EXPORTED_WEIGHTS
    raise UserError(f"{run} holds no checkpoint. Give the folder that mra-mm train or export wrote, or a .pth file.")


def _config_beside(checkpoint: Path) -> Path:
    if checkpoint.name == EXPORTED_WEIGHTS and (exported := checkpoint.with_name(EXPORTED_CONFIG)).is_file():
        return exported
    files = list(checkpoint.parent.iterdir())
    configs = [file for file in files if file.suffix == ".py"]
    configs = configs or [file for file in files if file.suffix in (".json", ".yaml", ".yml")]
    if len(configs) != 1:
        found = f"{len(configs)} configs" if configs else "no config"
        raise UserError(f"The folder of {checkpoint} holds {found}. Name the right one with --config.")
    return configs[0]
