"""The data set class for every detection format."""

import copy
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.dataset import force_full_init
from mmengine.logging import print_log

from mra_mm.detection.datasets.checked_loading import CheckedLoading
from mra_mm.detection.datasets.instances import LazyInstances
from mra_mm.engine.read_pixels import take_reading
from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.formats.held_out import selected
from mra_mm.formats.sources import open_source
from mra_mm.longtail.seeding import SeededDraws


@DATASETS.register_module()
class LongTailDetDataset(SeededDraws, BaseDetDataset):
    """Images of a COCO, LVIS, YOLO or Pascal VOC set, or of a table of boxes, read from columns that workers share.

    ``ann_file`` is the JSON file, the ``data.yaml``, the VOC folder or the table. The other arguments are those of
    mmdet's ``BaseDetDataset``; ``filter_cfg`` takes ``filter_empty_gt`` and ``min_size``. A label is the rank of its
    category id among the sorted ids. ``metainfo`` gives ``classes`` and ``category_ids`` by label.

    Args:
        part: "train", "val" or "test", where ``ann_file`` holds several. By default "train", or "val" in ``test_mode``.
        without, only: A JSON list of file names, to leave out or to keep alone. ``mra-mm init`` writes one.
        label_column, group_by: The heading of a table's column of classes, and of a column that is not it.
        drop_placeholders: Leave out unused categories that are no class, such as Roboflow's first.
    """

    def __init__(
        self,
        *args: Any,
        part: str | None = None,
        without: str | None = None,
        only: str | None = None,
        label_column: str | None = None,
        group_by: str | None = None,
        drop_placeholders: bool = False,
        **kwargs: Any,
    ) -> None:
        self.part, self.without, self.only = part, without, only
        self.label_column, self.group_by, self.drop_placeholders = label_column, group_by, drop_placeholders
        if len(args) < 4:
            kwargs.setdefault("data_prefix", {"img": ""})
        self._has_prefix = bool(kwargs.get("data_prefix", {"img": True}).get("img"))
        super().__init__(*args, **kwargs)

    def full_init(self) -> None:
        if getattr(self, "_fully_initialized", False):
            return
        if self.proposal_file or self.backend_args or self.return_classes:
            raise UserError("LongTailDetDataset takes no proposal_file, backend_args or return_classes. Remove them.")
        prefix = self.data_prefix.get("img", self.data_root or "")
        self.annotations = self._read(Path(prefix) if self._has_prefix else None)
        self._root = str(self.annotations.root or prefix)
        self._set_classes()
        self._images = self._filtered_images()
        if self._indices is not None:
            self._images = self._subset(self._indices)
        self._renamed = self.annotations.locate(self._images, self._root)
        if not self.test_mode:
            self._check_boxes()
            self._check_masks()
        reading, steps = take_reading(self.pipeline.transforms)
        if any(type(step) is LoadImageFromFile for step in steps):
            self.pipeline.transforms = [
                CheckedLoading(step, self.ann_file, reading) if type(step) is LoadImageFromFile else step
                for step in steps
            ]
        if self.test_mode:  # for the evaluator; training sets must keep equal metainfo to be concatenated
            whole = (
                selected(self.annotations.files, self.only, self.without).sum() if self.only or self.without else None
            )
            self._metainfo.update(ann_file=self.ann_file, annotations=self.annotations, images_to_score=whole)
        self._fully_initialized = True

    @force_full_init
    def __len__(self) -> int:
        return len(self._images)

    @force_full_init
    def get_data_info(self, idx: int) -> dict[str, Any]:
        image = int(self._images[idx])
        name = self._renamed.get(image) or self.annotations.file_names[image].decode(errors="surrogateescape")
        height, width = self.annotations.size(image)
        return {
            "img_path": os.path.join(self._root, name),
            "img_id": int(self.annotations.image_ids[image]),
            "height": height,
            "width": width,
            "instances": LazyInstances(self.annotations, image),
            "sample_idx": int(idx) % len(self._images),
        }

    def get_cat_ids(self, idx: int) -> list[int]:
        return self.get_data_info(idx)["instances"].labels()

    @force_full_init
    def instance_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the sample index and the label of each instance. Crowds do not count."""
        return self.annotations.instance_labels(self._images)

    @force_full_init
    def get_subset_(self, indices: Sequence[int] | int) -> None:
        self._images = self._subset(indices)

    @force_full_init
    def get_subset(self, indices: Sequence[int] | int) -> "LongTailDetDataset":
        subset = copy.deepcopy(self)
        subset.get_subset_(indices)
        return subset

    def _read(self, images: Path | None) -> Annotations:
        source = open_source(Path(self.ann_file), label_column=self.label_column, task="detection")
        source = source.part_for(self.part, *(("val", "test") if self.test_mode else ("train",)))
        annotations = source.grouped_if_it_can(self.group_by).annotations(images)
        for note in annotations.notes:
            print_log(note, "current", logging.WARNING)
        return annotations.without_placeholders() if self.drop_placeholders else annotations

    def _subset(self, indices: Sequence[int] | int) -> np.ndarray:
        if isinstance(indices, int):
            return self._images[:indices] if indices >= 0 else self._images[indices:]
        return self._images[np.array(indices, np.int64)]

    def _set_classes(self) -> None:
        names = self.annotations.names
        if tuple(self._metainfo.get("classes") or names) != names:
            raise UserError(
                f"metainfo['classes'] differs from the {len(names)} categories of {self.ann_file} in the order of "
                "their ids. Remove it from the config: the classes come from the file."
            )
        self._metainfo.update(classes=names, category_ids=tuple(self.annotations.category_ids.tolist()))

    def _filtered_images(self) -> np.ndarray:
        annotations = self.annotations
        keep = selected(annotations.files, self.only, self.without)
        if not keep.any():
            raise UserError(f"{self.only or self.without} leaves no image of {self.ann_file}. Run mra-mm init again.")
        if self.test_mode:
            return np.flatnonzero(keep)
        if not len(annotations.labels):
            raise UserError(f"{self.ann_file} has no annotations to train on. For a test set, pass test_mode=True.")
        options, given = self.filter_cfg or {}, keep.sum()
        keep &= np.minimum(annotations.heights, annotations.widths) >= options.get("min_size", 0)
        if options.get("filter_empty_gt"):
            keep &= np.diff(annotations.bounds) > 0
        if not keep.any():
            raise UserError(f"No image of {self.ann_file} passes filter_cfg={dict(options)}. Relax the filter.")
        if dropped := given - keep.sum():
            print_log(f"filter_cfg leaves out {dropped} of the {given} images of {self.ann_file}.", "current")
        return np.flatnonzero(keep)

    def _check_boxes(self) -> None:
        lengths = np.diff(self.annotations.bounds)
        usable = self.annotations.usable_boxes(np.arange(lengths.sum()), np.repeat(np.arange(len(lengths)), lengths))
        problem = f"{self.ann_file}: {(~usable).sum()} of {len(usable)} boxes are under a pixel or outside their image."
        if not usable.any():
            raise UserError(f"{problem} A bbox is [x, y, width, height] in pixels, not in fractions of the image.")
        if not usable.all():
            print_log(f"{problem} Training leaves them out.", "current")

    def _check_masks(self) -> None:
        if not any(getattr(step, "with_mask", False) for step in self.pipeline.transforms):
            return
        without = int((~self.annotations.has_mask).sum())
        if without == len(self.annotations.has_mask):
            raise UserError(f"{self.ann_file} has boxes only. Set with_mask=False and use a model without a mask head.")
        if without:
            boxes = any(getattr(step, "keep_boxes", False) for step in self.pipeline.transforms)
            fate = (
                "They train the boxes only." if boxes else "Training ignores them, unless LoadInstances has keep_boxes."
            )
            print_log(
                f"{without} annotations of {self.ann_file} have no usable mask. {fate}", "current", logging.WARNING
            )
