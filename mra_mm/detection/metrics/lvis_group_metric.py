"""Box and mask AP by frequency group, streamed on each rank."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmdet.registry import METRICS
from mmengine.dist import all_gather_object, broadcast_object_list, gather_object, get_world_size, is_main_process
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log

from mra_mm.detection.metrics.label_map import model_category_ids
from mra_mm.detection.metrics.results_writer import ResultsWriter
from mra_mm.detection.metrics.scoring_pass import Pass
from mra_mm.engine.score_record import write_scores
from mra_mm.engine.score_text import unscored_note
from mra_mm.errors import UserError
from mra_mm.evaluation import average_precision as scoring
from mra_mm.evaluation.analysis_text import support_line
from mra_mm.evaluation.ap_fixed import check_caps, make_scorer
from mra_mm.evaluation.box_samples import BoxSamples
from mra_mm.evaluation.class_groups import groups_from_counts, groups_from_file
from mra_mm.evaluation.keeper import Keeper, box_samples
from mra_mm.evaluation.score_table import group_support, group_table
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.sources import read_annotations
from mra_mm.longtail.counts import ClassCounts, NeedsCounts
from mra_mm.longtail.groups import LVIS_THRESHOLDS
from mra_mm.publishing import publish_text
from mra_mm.runs.scores import AP_FIXED_FILE, SCORE_FILES


@METRICS.register_module()
class LVISGroupMetric(NeedsCounts, BaseMetric):
    """AP, AP_r, AP_c and AP_f on an LVIS or COCO file, under mmdet's keys. An empty group has no key.

    Args:
        ann_file: The ground truth. By default that of the ``LongTailDetDataset`` that is being evaluated.
        metric: "bbox", "segm" or both. By default boxes, and masks if both the model and the file have them.
        group_thresholds: The most training images of a rare and of a common class. By default an LVIS file's own
            groups hold, and (10, 100) for other files.
        train_ann_file: Count training images in this file, instead of taking the counts of ``ClassCountsHook``.
        classwise: Add a key ``{metric}_AP/{class name}`` for each class with instances.
        per_class_file: Write ``per_class`` there as JSON.
        outfile_prefix: Write ``{outfile_prefix}.{metric}.json`` for the LVIS or COCO server.
        format_only: Only write those files, as for a test set without annotations.
        prefix: Takes the place of "lvis" in the keys.
        max_per_class: Give AP-fixed, under the prefix "lvis_fixed": each class keeps this many detections over the
            whole set, usually 10,000, and an image has no cap.
        max_detections: In place of the protocol's cap, which is 300 an image in LVIS and 100 a class and image in COCO.

    Attributes:
        per_class: After an evaluation, on the main rank: each class's ``id``, ``name``, ``group`` and ``{metric}_AP``.
        samples: Likewise, each object's and detection's result. AP-fixed keeps none.
    """

    default_prefix = "lvis"
    matches_classes = True  # by id or name, so `ClassCountsHook` need not find them in the training set's order

    def __init__(
        self,
        ann_file: str | None = None,
        metric: str | Sequence[str] | None = None,
        group_thresholds: Sequence[int] | None = None,
        train_ann_file: str | None = None,
        classwise: bool = False,
        per_class_file: str | None = None,
        outfile_prefix: str | None = None,
        format_only: bool = False,
        prefix: str | None = None,
        max_per_class: int | None = None,
        max_detections: int | None = None,
    ) -> None:
        check_caps(max_per_class, max_detections)
        super().__init__(prefix=prefix or ("lvis_fixed" if max_per_class else None))
        self.max_per_class, self.max_detections = max_per_class, max_detections
        self.metrics = [metric] if isinstance(metric, str) else list(metric or ())
        if not set(self.metrics) <= set(scoring.IOU_TYPES):
            raise UserError(f"LVISGroupMetric's metric is 'bbox', 'segm' or a list of them, not {metric!r}.")
        if format_only and not outfile_prefix:
            raise UserError("LVISGroupMetric's format_only needs an outfile_prefix to write to.")
        self.ann_file, self.train_ann_file, self.group_thresholds = ann_file, train_ann_file, group_thresholds
        self.classwise, self.per_class_file = classwise, per_class_file
        self.outfile_prefix, self.format_only = outfile_prefix, format_only
        self.per_class: list[dict[str, Any]] = []
        self.samples: BoxSamples | None = None
        self._support: dict[str, Any] = {}
        self._annotations: Annotations | None = None
        self._pass: Pass | None = None
        if ann_file:
            self._open(ann_file)

    @BaseMetric.dataset_meta.setter
    def dataset_meta(self, dataset_meta: dict[str, Any]) -> None:
        self._dataset_meta, self._pass = dataset_meta, None
        if not self.ann_file:
            self._open((dataset_meta or {}).get("annotations") or (dataset_meta or {}).get("ann_file"))

    def set_counts(self, counts: ClassCounts) -> None:
        super().set_counts(counts)
        self._pass = None
        if self.dataset_meta is not None:
            self._current_pass()  # classes that do not match stop a run before its first step

    @property
    def annotations(self) -> Annotations:
        return self._annotations or self._open(None)

    @property
    def max_per_image(self) -> int:
        """How many of an image's best detections count. With no such cap, as in COCO and AP-fixed, a huge number."""
        return scoring.NO_CAP if self.max_per_class else scoring.max_per_image(self.annotations, self.max_detections)

    def scored_labels(self, img_id: int) -> np.ndarray | None:
        """Return the model's labels that can affect an image's score, or None when all detections are wanted.

        A model may drop its other detections, but only after keeping the ``max_per_image`` best of all.
        """
        wanted = None if self.outfile_prefix else scoring.scored_labels(self.annotations, self._image(img_id))
        return None if wanted is None else np.flatnonzero(np.isin(self._current_pass().file_labels, wanted))

    def process(self, data_batch: Any, data_samples: Sequence[dict[str, Any]]) -> None:
        current = self._current_pass()
        for sample in data_samples:
            image, instances = self._image(sample["img_id"]), sample["pred_instances"]
            if not current.images:
                self._start(current, self.metrics or self._available_types("masks" in instances))
            if image not in current.images:  # samplers repeat images to fill the last batches
                current.add(image, instances, self.max_per_image, sample.get("img_path") or "")

    def evaluate(self, size: int) -> dict[str, float]:
        current, self._pass = self._current_pass(), None
        shards = all_gather_object(sorted(current.images))
        self._check_coverage(shards, size)
        for writer in current.writers.values():
            writer.finish(max(map(len, shards)))
            print_log(f"Wrote {writer.path}", "current")
        states = {}
        if get_world_size() > 1:
            for iou_type, scorer in current.scorers.items():
                states[iou_type] = gather_object(None if is_main_process() else scorer.state())
            for notes, files in gather_object((current.notes, current.files)) or ():
                current.notes, current.files = current.notes | notes, current.files | files
        metrics: list[Any] = [{}]
        if is_main_process() and current.scorers:
            scores = {kind: scorer.finish(states.get(kind, [])[1:]) for kind, scorer in current.scorers.items()}
            if keepers := {kind: scorer.keeper for kind, scorer in current.scorers.items() if scorer.keeper}:
                self.samples = box_samples(keepers, current.notes, current.groups, current.file_labels, current.files)
            self._support = group_support(self.annotations, current.groups, np.array(sorted(current.files)))
            metrics = [self._report(scores, current.groups)]
        broadcast_object_list(metrics)
        return metrics[0]

    def compute_metrics(self, results: list[Any]) -> dict[str, float]:
        raise TypeError("LVISGroupMetric keeps matches, not a list of results. Call process() and then evaluate().")

    @property
    def unscored(self) -> list[str]:
        """The classes that had no object in the latest evaluation."""
        return [
            each["name"]
            for each in self.per_class
            if all(ap is None for key, ap in each.items() if key.endswith("_AP"))
        ]

    def table(self, metrics: dict[str, float]) -> str:
        """Format this metric's part of an evaluator's results."""
        table = group_table({key: value for key, value in metrics.items() if key.startswith(f"{self.prefix}/")})
        return table + f"\n\n{support_line(self._support)}" * bool(self._support)

    def _open(self, ann_file: str | Annotations | None) -> Annotations:
        if not ann_file:
            raise UserError("Give LVISGroupMetric an ann_file, or evaluate a LongTailDetDataset with test_mode=True.")
        annotations = self._annotations = (
            ann_file if isinstance(ann_file, Annotations) else read_annotations(ann_file, "val", "test")
        )
        self._own_groups = annotations.has_groups and not (self.group_thresholds or self.train_ann_file)
        self.needs_counts_at_test = not (self._own_groups or self.train_ann_file or self.format_only)
        if not self.format_only:  # now, not after the training that precedes the first validation
            for iou_type in self.metrics or ["bbox"]:
                scoring.check_scorable(annotations, iou_type)
        return annotations

    def _image(self, img_id: int) -> int:
        if (image := self.annotations.image_of_id.get(int(img_id))) is None:
            raise UserError(f"Image id {img_id} is not in {self.annotations.path}. Check the evaluator's ann_file.")
        return image

    def _current_pass(self) -> Pass:
        if self._pass is None:
            ids = model_category_ids(self.annotations, self._counts, self.dataset_meta or {})
            self._pass = Pass(self.annotations, ids, self._groups(ids))
        return self._pass

    def _groups(self, ids: list[int | None]) -> np.ndarray:
        thresholds = self.group_thresholds or LVIS_THRESHOLDS
        if self._own_groups or self.format_only:
            return self.annotations.frequencies
        if self.train_ann_file:
            return groups_from_file(self.annotations, read_annotations(self.train_ann_file, "train"), thresholds)
        return groups_from_counts(self.annotations, ids, self.counts.images, thresholds)

    def _available_types(self, model_has_masks: bool) -> list[str]:
        masks = model_has_masks and (self.format_only or self.annotations.has_mask.any())
        return ["bbox", "segm"] if masks else ["bbox"]

    def _start(self, current: Pass, iou_types: list[str]) -> None:
        if not self.format_only:
            current.scorers = {
                kind: make_scorer(self.annotations, kind, self.max_per_class, self.max_detections) for kind in iou_types
            }
        for scorer in () if self.max_per_class else current.scorers.values():
            scorer.keeper = Keeper(self.annotations)
        if self.outfile_prefix:
            current.writers = {kind: ResultsWriter(f"{self.outfile_prefix}.{kind}.json") for kind in iou_types}

    def _check_coverage(self, shards: list[list[int]], size: int) -> None:
        seen, total, path = len(set().union(*shards)), len(self.annotations.image_ids), self.annotations.path
        total = (self.dataset_meta or {}).get("images_to_score") or total  # a held-out part of the file
        if seen < min(size, total) or not all(shards):
            raise UserError(
                f"{seen} of the data set's {size} images reached LVISGroupMetric, on {sum(map(bool, shards))} of "
                f"{len(shards)} ranks. Evaluate with test_mode=True, drop_last=False and the default sampler."
            )
        if seen < total:
            print_log(f"The scores cover only {seen} of the {total} images of {path}.", "current", logging.WARNING)

    def _report(self, scores: dict[str, scoring.Scores], groups: np.ndarray) -> dict[str, float]:
        self.per_class = scoring.per_class_records(self.annotations, groups, scores)
        values = {f"{kind}_{key}": ap for kind in scores for key, ap in scores[kind].summary(groups).items()}
        details = dict(metrics={key: ap for key, ap in values.items() if ap is not None}, classes=self.per_class)
        name = AP_FIXED_FILE if self.max_per_class else SCORE_FILES["detection"]
        write_scores(name, details)
        if self.classwise:
            values |= {f"{kind}_AP/{each['name']}": each[f"{kind}_AP"] for kind in scores for each in self.per_class}
        if self.per_class_file:
            publish_text(Path(self.per_class_file), json.dumps(self.per_class))
        metrics = {f"{self.prefix}/{key}": value for key, value in values.items() if value is not None}
        binding = (
            [] if self.max_per_class else scoring.cap_note(self.annotations, self.max_detections, "max_detections")
        )
        print_log("\n".join(["", self.table(metrics), *unscored_note(self.unscored), *binding]), "current")
        return metrics
