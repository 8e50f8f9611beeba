"""What shared code may ask about an mmpretrain classifier."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.registry import DefaultScope
from mmpretrain.registry import DATASETS, METRICS, MODELS
from torch import Tensor, nn

from mra_mm.engine.declarations import Entry, inference_parameters
from mra_mm.engine.predictor import loaded
from mra_mm.engine.read_pixels import take_reading
from mra_mm.engine.score_record import innermost
from mra_mm.engine.task import Task, metrics_of, plain_entry, plain_loader
from mra_mm.formats.split import Split
from mra_mm.longtail.groups import SHOT_GROUPS, SHOT_THRESHOLDS

from .datasets.from_files import LabelledImages
from .metrics.shot_group_metric import ShotGroupMetric
from .predictor import ClassPredictor
from .stock_form import stock_form


class ClassificationTask(Task):
    name, scope, registries = "classification", "mmpretrain", (MODELS,)
    group_names, group_limits = SHOT_GROUPS, SHOT_THRESHOLDS
    metric, limits_argument = "ShotGroupMetric", "thresholds"
    loading_steps = ("LoadImageFromFile", "LoadImageIfNeeded")
    predictor = ClassPredictor
    stock_dataset, stock_visualizer, stock_dump = "CustomDataset", "UniversalVisualizer", "DumpResults"

    def class_heads(self, model: nn.Module) -> dict[str, nn.Module]:
        return {name: module for name, module in model.named_children() if name == "head"}

    def classifier(self, model: nn.Module) -> tuple[nn.Module, Tensor | None] | None:
        """Stock heads name their last layer in many ways, so it is told by its shape."""
        if (head := self.class_heads(model).get("head")) is None:
            return None
        classes = getattr(head, "num_classes", None)
        matrices = [each for each in inference_parameters(head).values() if each.ndim == 2 and len(each) == classes]
        return head, matrices[-1] if matrices else None

    def exported(self, cfg: Entry, model: Any, stock: bool) -> tuple[Entry, dict[str, Tensor]]:
        """A classifier loses nothing on stock modules, so it takes them wherever it can."""
        return stock_form(self.stock_config(self.inference_config(cfg)), model)

    def image_steps(self, cfg: Config) -> list[Entry]:
        steps = super().image_steps(cfg)  # `InMemory` packs its batches itself
        return (
            steps if any(step["type"].endswith("PackInputs") for step in steps) else [*steps, dict(type="PackInputs")]
        )

    def score_on(self, cfg: Config, split: Split, classes: Sequence[str]) -> None:
        steps = self.image_steps(cfg)
        dataset = dict(plain_entry(split.dataset_arguments()), type="LabelledImages", classes=list(classes))
        dataset["pipeline"] = [dict(type="LoadImageFromFile"), *steps]
        batch_size = cfg.test_dataloader.get("batch_size", self.predictor.batch_size)
        # Padding images to one size would change their scores.
        cfg.test_dataloader = plain_loader(cfg, dataset, batch_size if self._give_one_size(steps) else 1)
        cfg.test_dataloader.collate_fn = dict(type="default_collate")
        metrics = metrics_of(cfg)
        ours = any(METRICS.get(each["type"]) is ShotGroupMetric for each in metrics)
        cfg.test_evaluator = metrics if ours else [*metrics, dict(type=self.metric)]

    def keep_classes(self, loader: Entry, classes: Callable[[], Sequence[str]]) -> None:
        dataset = innermost(loader["dataset"])
        if isinstance(dataset, dict) and DATASETS.get(str(dataset.get("type"))) is LabelledImages:
            dataset["trained_classes"] = list(classes())

    def drawing_hook(self, folder: str | None) -> Entry:
        return dict(type="VisualizationHook", enable=True, out_dir=folder)

    def _give_one_size(self, steps: list[Entry]) -> bool:
        with DefaultScope.overwrite_default_scope(self.scope):
            pipeline = Compose(take_reading(Compose(steps).transforms)[1])
        probes = (np.zeros((*size, 3), np.uint8) for size in ((30, 50), (4000, 2000)))
        return len({pipeline(loaded(probe))["inputs"].shape for probe in probes}) == 1


TASK = ClassificationTask()
