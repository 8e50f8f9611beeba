"""What shared code asks of a toolbox. `mra_mm.classification` and `mra_mm.detection` each have one `TASK`."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, ClassVar

from mmengine.config import Config, ConfigDict
from mmengine.model import is_model_wrapper
from mmengine.registry import MODELS, DefaultScope
from mmengine.runner import Runner
from torch import Tensor, nn

from mra_mm.errors import UserError
from mra_mm.formats.split import Split

from .declarations import Entry, on_stock_modules, rewrite, without_training_parts
from .predictor import Predictor

# The package that registers our modules with the toolbox of each `default_scope`.
PLUG_INS = {"mmdet": "mra_mm.detection", "mmpretrain": "mra_mm.classification"}


class Task(ABC):
    """Attributes:
    name: "classification" or "detection".
    scope: The toolbox's `default_scope`.
    registries: Those in which the parts of its models are registered.
    group_names, group_limits: The frequency groups, rarest first, and the most images of the first two's classes.
    metric, limits_argument: Our metric, and its argument that changes those limits.
    loading_steps: The transforms that read an image or its annotations, which a caller with an image skips.
    predictor: Turns a model's outputs into records.
    stock_dataset, stock_visualizer, stock_dump: What the toolbox's inferencer and analysis tools expect.
    """

    name: ClassVar[str]
    scope: ClassVar[str]
    registries: ClassVar[tuple[Any, ...]]
    group_names: ClassVar[tuple[str, ...]]
    group_limits: ClassVar[tuple[int, int]]
    metric: ClassVar[str]
    limits_argument: ClassVar[str]
    loading_steps: ClassVar[tuple[str, ...]]
    predictor: ClassVar[type[Predictor]]
    stock_dataset: ClassVar[str]
    stock_visualizer: ClassVar[str]
    stock_dump: ClassVar[str]

    @abstractmethod
    def class_heads(self, model: nn.Module) -> dict[str, nn.Module]:
        """Return the heads, by their names in the model, whose `num_classes` must be the data's."""

    @abstractmethod
    def classifier(self, model: nn.Module) -> tuple[nn.Module, Tensor | None] | None:
        """Return the head that gives the final class scores, and its class weights as stock heads hold them."""

    @abstractmethod
    def exported(self, cfg: Entry, model: nn.Module, stock: bool) -> tuple[Entry, dict[str, Tensor]]:
        """Return the config and the weights of a model for inference. `stock` asks for the toolbox's own modules."""

    @abstractmethod
    def score_on(self, cfg: Config, split: Split, classes: Sequence[str]) -> None:
        """Make a config test a model of these classes on `split`."""

    @abstractmethod
    def drawing_hook(self, folder: str | None) -> Entry:
        """Return the toolbox's hook that draws a test's predictions."""

    def keep_classes(self, loader: Entry, classes: Callable[[], Sequence[str]]) -> None:  # noqa: B027
        """Make a loader's config spell its classes as the checkpoint does, where its files leave that open."""

    def find_class(self, name: str) -> Any:
        return next(filter(None, (registry.get(name) for registry in self.registries)), None)

    def build(self, cfg: Entry) -> nn.Module:
        with DefaultScope.overwrite_default_scope(self.scope):
            return MODELS.build(ConfigDict(copy.deepcopy(cfg))).eval()

    def stock_config(self, cfg: Entry) -> Entry:
        """Return the model on the toolbox's own modules, as far as ours declare one. It keeps its losses."""
        return on_stock_modules(cfg, self.find_class)

    def inference_config(self, cfg: Entry) -> Entry:
        """Return a model's config without first weights to download, and without all else that only trains."""

        def strip(entry: Entry, cls: Any) -> Entry:
            own_scope = ("_scope_",) if entry.get("_scope_") == self.scope else ()
            return {
                k: value for k, value in entry.items() if k not in ("init_cfg", "pretrained", "train_cfg", *own_scope)
            }

        return without_training_parts(rewrite(cfg, strip, self.find_class), self.find_class)

    def image_steps(self, cfg: Config) -> list[Entry]:
        """Return the test pipeline, from a decoded image on."""
        dataset = cfg.test_dataloader.dataset
        while "pipeline" not in dataset and "dataset" in dataset:
            dataset = dataset.dataset
        steps = copy.deepcopy(dataset.get("pipeline", []))
        return [step for step in steps if step["type"].split(".")[-1] not in self.loading_steps]

    def own_limits(self, cfg: Config) -> Sequence[int] | None:
        """Return the groups' limits, if the config's metrics set any."""
        return next(filter(None, (each.get(self.limits_argument) for each in metrics_of(cfg))), None)

    def describe(self, model: nn.Module) -> dict[str, str | None]:
        """Return what a checkpoint records, so that the report needs neither the model nor its config."""
        weights = clusters = None
        if found := self.classifier(model):
            head, usual = found
            weights = _declared_tensor(head, "weights_by_class") if hasattr(head, "weights_by_class") else usual
            for part in head.modules():
                clusters = _declared_tensor(part, "cluster_by_class") if hasattr(part, "cluster_by_class") else clusters
        keys = {id(value): key for key, value in model.state_dict(keep_vars=True).items()}
        return dict(task=self.name, class_weights=keys.get(id(weights)), clusters=keys.get(id(clusters)))


def task_of(scope: str | None) -> Task | None:
    """Return a toolbox's task, which registers our modules with it, or None for a toolbox that we do not extend."""
    return import_module(PLUG_INS[scope]).TASK if scope in PLUG_INS else None


def task_of_runner(runner: Runner) -> Task | None:
    return task_of(runner.default_scope.scope_name if runner.default_scope else None)


def bare_model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def metrics_of(cfg: Config) -> list[Entry]:
    """Return the configs of the test's metrics."""
    metrics = cfg.get("test_evaluator") or []
    return [metrics] if isinstance(metrics, dict) else list(metrics)


def plain_entry(arguments: Entry) -> Entry:
    """Return arguments with their paths as text, which a config can hold."""
    return {
        key: plain_entry(value) if isinstance(value, dict) else str(value) if isinstance(value, Path) else value
        for key, value in arguments.items()
    }


def plain_loader(cfg: Config, dataset: Entry, batch_size: int) -> Entry:
    """Return a test loader that reads a data set once, in order, with as many workers as the config's own."""
    workers = cfg.test_dataloader.get("num_workers", 0)
    sampler = dict(type="DefaultSampler", shuffle=False)
    return dict(dataset=dataset, batch_size=batch_size, num_workers=workers, sampler=sampler)


def _declared_tensor(module: nn.Module, declaration: str) -> Tensor:
    name = getattr(module, declaration)
    if name not in module.state_dict():
        raise UserError(
            f"{type(module).__name__}.{declaration} is {name!r}, which is none of its parameters or buffers."
        )
    return attrgetter(name)(module)
