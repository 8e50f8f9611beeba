"""Keeping each sample's result beside the scores, and choosing an operating point from a validation's."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mra_mm.evaluation.class_samples import ClassSamples
from mra_mm.evaluation.samples import Samples
from mra_mm.formats.roles import role
from mra_mm.longtail.counts import class_pairs, instance_labels
from mra_mm.ops.ranges import places_among_equals
from mra_mm.publishing import publish_text
from mra_mm.runs.operating_points import store_point
from mra_mm.runs.scores import EXAMPLES_FILE, SAMPLES_FILE

from .score_record import HUB_KEY, innermost

EXAMPLES = 3  # of each class


def metric_with_samples(evaluator: Any) -> Any:
    return next((each for each in evaluator.metrics if isinstance(getattr(each, "samples", None), Samples)), None)


def role_of(dataset: Any) -> str:
    """Say from a data set's config whether it is a "train", "val" or "test" part. One that no name marks is "val"."""
    dataset = innermost(dataset)
    if not isinstance(dataset, dict) or dataset.get("only"):
        return "val"
    place = Path(dataset.get("source") or dataset.get("ann_file") or "")
    names = dataset.get("part"), dataset.get("split"), place.name, "" if place.is_dir() else place.parent.name
    return next(filter(None, (role(str(name or "")) for name in names)), "val")


@HOOKS.register_module()
class SamplesHook(Hook):
    """Write a metric's `samples` beside its scores, and a few training examples of each class for the report."""

    priority = "LOW"

    def __init__(self) -> None:
        self._known: dict[str, tuple[list[str], str]] = {}  # each part's files and digest

    @master_only
    def before_train(self, runner: Runner) -> None:
        dataset, examples = runner.train_dataloader.dataset, dict[int, list[Any]]()
        images, labels = instance_labels(dataset)
        images, labels = class_pairs(images, labels, labels.max(initial=0) + 1)
        order = np.argsort(labels, kind="stable")
        first = order[places_among_equals(labels[order]) < EXAMPLES]
        for image, label in zip(images[first].tolist(), labels[first].tolist(), strict=True):
            if (record := _record(dataset, image)).get("img_path"):
                examples.setdefault(label, []).append(_example(record, label))
        publish_text(Path(runner.log_dir, EXAMPLES_FILE), json.dumps(examples))

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: Any = None) -> None:
        if not (samples := self._keep(runner, "val")):
            return
        if isinstance(samples, ClassSamples):
            step = runner.epoch if runner.log_processor.by_epoch else runner.iter
            runner.visualizer.add_scalars(dict(val_loss=samples.loss), step)
        if role_of(runner.cfg.get("val_dataloader")) == "val":
            scored = runner.message_hub.get_info(HUB_KEY)
            store_point(Path(runner.work_dir), scored["weights"], samples.choose_point() | dict(data=scored["data"]))

    @master_only
    def after_test_epoch(self, runner: Runner, metrics: Any = None) -> None:
        self._keep(runner, "test")

    def _keep(self, runner: Runner, part: str) -> Samples | None:
        loop = getattr(runner, f"{part}_loop")
        if not (metric := metric_with_samples(loop.evaluator)):
            return None
        samples, dataset = metric.samples, loop.dataloader.dataset
        if isinstance(samples, ClassSamples):  # whose batches may carry labels alone
            if part not in self._known:
                in_order = not getattr(loop.dataloader.sampler, "shuffle", False) and len(dataset) == len(
                    samples.labels
                )
                samples.files = [
                    _record(dataset, index).get("img_path") or "" for index in range(in_order * len(dataset))
                ]
                self._known[part] = samples.files, samples.digest()
            samples.files, samples.data = self._known[part]
        samples.files = [file and os.path.abspath(file) for file in samples.files]
        steps = (runner.cfg.get(f"{part}_dataloader") or {}).get("dataset", {}).get("pipeline", ())
        reading = next((step for step in steps if isinstance(step, dict) and step["type"] == "ReadPixels"), {})
        samples.reading = {key: value for key, value in reading.items() if key in ("background", "value_range")}
        samples.save(Path(runner.log_dir, SAMPLES_FILE))
        return samples


def _record(dataset: Any, index: int) -> dict[str, Any]:
    own = dataset if hasattr(dataset, "get_data_info") else getattr(dataset, "dataset", None)
    return own.get_data_info(index) if own is not None and hasattr(own, "get_data_info") else {}


def _example(record: dict[str, Any], label: int) -> dict[str, Any]:
    """A detector's is the largest object of its class in the image."""
    own = (each for each in record.get("instances", ()) if each["bbox_label"] == label and not each.get("ignore_flag"))
    boxes = [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in (map(float, each["bbox"]) for each in own)]
    found = (
        dict(box=max(boxes, key=lambda box: box[2] * box[3]), size=[record["height"], record["width"]]) if boxes else {}
    )
    return dict(file=os.path.abspath(record["img_path"]), **found)
