"""What shared code may ask about an mmdet detector."""

from collections.abc import Sequence
from typing import Any

from mmdet.registry import METRICS, MODELS, TASK_UTILS
from mmengine.config import Config
from torch import Tensor, nn

from mra_mm.engine.declarations import Entry, rewrite
from mra_mm.engine.task import Task, metrics_of, plain_entry, plain_loader
from mra_mm.formats.split import Split
from mra_mm.longtail.groups import LVIS_GROUPS, LVIS_THRESHOLDS

from .methods.losses.base import BoxLoss
from .metrics import LVISGroupMetric
from .predictor import DetectionPredictor

# The arguments of our metric that belong to the config's own test set: its files, and whether it has masks.
OF_ONE_SET = ("ann_file", "metric", "per_class_file", "outfile_prefix", "format_only")


class DetectionTask(Task):
    name, scope, registries = "detection", "mmdet", (MODELS, TASK_UTILS)
    group_names, group_limits = LVIS_GROUPS, LVIS_THRESHOLDS
    metric, limits_argument = "LVISGroupMetric", "group_thresholds"
    loading_steps = ("LoadImageFromFile", "LoadAnnotations", "LoadInstances")
    predictor = DetectionPredictor
    stock_dataset, stock_visualizer, stock_dump = "BaseDetDataset", "DetLocalVisualizer", "DumpDetResults"

    def class_heads(self, model: nn.Module) -> dict[str, nn.Module]:
        heads = (
            _stages(model, "bbox_head") | _stages(model, "roi_head.bbox_head") | _stages(model, "roi_head.mask_head")
        )
        return {name: head for name, head in heads.items() if not _class_agnostic(head)}

    def classifier(self, model: nn.Module) -> tuple[nn.Module, Tensor | None] | None:
        heads = list(_stages(model, "roi_head.bbox_head").values())
        return (heads[-1], getattr(getattr(heads[-1], "fc_cls", None), "weight", None)) if heads else None

    def exported(self, cfg: Entry, model: nn.Module, stock: bool) -> tuple[Entry, dict[str, Tensor]]:
        """Our modules are faster, so they stay unless `stock`."""
        cfg = self.inference_config(cfg) | dict(train_cfg=None)  # MaskRCNN has no default for it
        if stock:
            cfg = rewrite(self.stock_config(cfg), self._with_stock_scores, self.find_class)
        return cfg, model.state_dict()

    def score_on(self, cfg: Config, split: Split, classes: Sequence[str]) -> None:
        """The metric matches the file's classes to the checkpoint's."""
        dataset = dict(plain_entry(split.dataset_arguments()), type="LongTailDetDataset", test_mode=True)
        dataset["pipeline"] = [dict(type="LoadImageFromFile"), *self.image_steps(cfg)]
        cfg.test_dataloader = plain_loader(cfg, dataset, cfg.test_dataloader.get("batch_size", 1))
        ours = [each for each in metrics_of(cfg) if METRICS.get(each["type"]) is LVISGroupMetric]
        metrics = [{key: value for key, value in each.items() if key not in OF_ONE_SET} for each in ours]
        cfg.test_evaluator = metrics or [dict(type=self.metric)]
        cfg.merge_from_dict({"default_hooks.scored_only": dict(type="ScoredOnlyHook")})

    def drawing_hook(self, folder: str | None) -> Entry:
        return dict(type="DetVisualizationHook", draw=True, test_out_dir=folder)

    def _with_stock_scores(self, head: Entry, cls: Any) -> Entry:
        """At inference a loss only turns logits into scores. One whose scores no stock loss gives stays."""
        loss = self.find_class(head["loss_cls"].get("type", "")) if head.get("loss_cls") else None
        if isinstance(loss, type) and issubclass(loss, BoxLoss) and (stock := loss.scoring_stand_in()):
            return head | dict(loss_cls=dict(stock, num_classes=head["num_classes"]))
        return head


def _stages(model: nn.Module, name: str) -> dict[str, nn.Module]:
    """Return the head of this name, or a cascade's heads, or none."""
    try:
        head = model.get_submodule(name)
    except AttributeError:
        return {}
    return (
        {f"{name}.{index}": each for index, each in enumerate(head)}
        if isinstance(head, nn.ModuleList)
        else {name: head}
    )


def _class_agnostic(head: nn.Module) -> bool:
    return getattr(head, "class_agnostic", False) or type(head).__name__.endswith("RPNHead")


TASK = DetectionTask()
