"""One run of a table: its config, its folder and its scores."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.runner import Runner

from mra_mm.engine import load_config
from mra_mm.engine.config import parse_options
from mra_mm.engine.declarations import inference_parameters
from mra_mm.evaluation.tuning_part import tuning_fifth

from . import readings  # noqa: F401
from .tables import CIFAR, DERIVED, FOLDERS, NETWORKS, published

SCHEDULE_KEYS = ("max_epochs", "val_interval", "start_epoch", "begin", "end", "T_max", "milestones")


@dataclass(frozen=True)
class Run:
    """`method` is a config's or a derived method's name, and may go on with `key=value` overrides.

    `epochs` and `depth` reduce the protocol. `folders` holds the long-tailed set as class folders.
    """

    dataset: str
    imbalance: int
    method: str
    seed: int
    epochs: int | None = None
    depth: int | None = None
    folders: str | None = None

    def config(self, work_dir: Path) -> Config:
        """The run's folder is named by the config's content, so a changed config never reuses an old result."""
        name, *extra = self.method.split()
        name, *derived = DERIVED.get(name, name).split()
        path = f"mra_mm::{FOLDERS[self.dataset]}/{NETWORKS[self.dataset]}_{name}.py"
        cfg = load_config(path, {**self._options(), **parse_options([*derived, *extra], "A method is a name and then")})
        if self.epochs is not None:
            _scale_epochs(cfg, self.epochs / cfg.train_cfg.max_epochs)
        cfg.pop("work_dir")
        digest = hashlib.sha256(json.dumps(cfg.to_dict(), sort_keys=True).encode()).hexdigest()[:10]
        cfg.experiment_name = f"{self.dataset}_{self.imbalance}_{name}_seed{self.seed}_{digest}"
        cfg.work_dir = str(work_dir / cfg.experiment_name)
        return cfg

    def labels(self, cfg: Config) -> dict[str, Any]:
        """What names this run in a results file. A reduced or altered run has no published figure beside it."""
        whole = self.epochs is None and self.depth is None
        return dict(
            dataset=self.dataset,
            imbalance=self.imbalance,
            method=self.method,
            model=f"resnet{self.depth}" if self.depth else NETWORKS[self.dataset],
            epochs=cfg.train_cfg.max_epochs,
            seed=self.seed,
            published=published(self.dataset, self.imbalance, self.method) if whole else None,
        )

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"randomness.seed": self.seed}
        if self.dataset in CIFAR:
            options["num_classes"] = int(self.dataset.removeprefix("cifar"))
            options.update(dict(folders=self.folders) if self.folders else dict(imbalance=self.imbalance))
        if self.depth:
            options["model.backbone.depth"] = self.depth
        return options


def scores(runner: Runner) -> dict[str, Any]:
    """The scores of a tested run, in percent, also on the tuning fifth of the test set and on the rest of it."""
    details = runner.test_evaluator.metrics[0].details
    labels = np.array(details["labels"])
    correct, fifth = labels == np.array(details["predictions"]), tuning_fifth(labels)
    inference = list(inference_parameters(runner.model).values())
    return dict(
        **{key: details["metrics"].get(key) for key in ("top1", "ece", "many", "medium", "few")},
        top1_fifth=100 * float(correct[fifth].mean()),
        top1_rest=100 * float(correct[~fifth].mean()),
        parameters=sum(parameter.numel() for parameter in inference),
        device=torch.cuda.get_device_name() if inference[0].is_cuda else "CPU",
    )


def _scale_epochs(cfg: Config, factor: float) -> None:
    """Scale the first stage's length, milestones and deferred switches. The warm-up keeps at least two epochs."""
    entries = [cfg.train_cfg, cfg.train_dataloader.sampler, *cfg.param_scheduler, *cfg.get("custom_hooks", ())]
    for entry in entries:
        for key in (key for key in SCHEDULE_KEYS if entry.get(key)):
            least = 2 if key in ("begin", "end") else 1
            entry[key] = np.maximum(np.rint(np.multiply(entry[key], factor)), least).astype(int).tolist()
