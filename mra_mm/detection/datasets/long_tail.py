"""The data set class for LVIS v1, LVIS v0.5 and COCO-format files."""

import copy
import logging
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from mmcv.transforms import LoadImageFromFile
from mmdet.datasets import BaseDetDataset
from mmdet.registry import DATASETS
from mmengine.dataset import force_full_init
from mmengine.logging import print_log

from mra_mm.detection.datasets.checked_loading import CheckedLoading
from mra_mm.detection.datasets.instances import LazyInstances
from mra_mm.errors import UserError
from mra_mm.formats.annotations import Annotations
from mra_mm.longtail.seeding import SeededDraws


@DATASETS.register_module()
class LongTailDetDataset(SeededDraws, BaseDetDataset):
    """Images of a COCO or LVIS file, read from columns that all ranks and workers share.

    The arguments are those of mmdet's ``BaseDetDataset``; ``filter_cfg`` takes ``filter_empty_gt`` and ``min_size``.
    A label is the rank of its category id among the sorted ids. ``metainfo`` gives ``classes`` and ``category_ids``
    by label.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if len(args) < 4:
            kwargs.setdefault("data_prefix", {"img": ""})
        super().__init__(*args, **kwargs)

    def full_init(self) -> None:
        if getattr(self, "_fully_initialized", False):
            return
        if self.proposal_file or self.backend_args or self.return_classes:
            raise UserError("LongTailDetDataset takes no proposal_file, backend_args or return_classes. Remove them.")
        self.annotations = Annotations.load(self.ann_file)
        self._set_classes()
        self._images = self._filtered_images()
        if self._indices is not None:
            self._images = self._subset(self._indices)
        self._root = self.data_prefix.get("img", self.data_root or "")
        self._renamed = self.annotations.locate(self._images, self._root)
        if not self.test_mode:
            self._check_boxes()
            self._check_masks()
        self.pipeline.transforms = [
            CheckedLoading(step, self.ann_file) if type(step) is LoadImageFromFile else step
            for step in self.pipeline.transforms
        ]
        self._fully_initialized = True

    @force_full_init
    def __len__(self) -> int:
        return len(self._images)

    @force_full_init
    def get_data_info(self, idx: int) -> dict[str, Any]:
        image = int(self._images[idx])
        name = self._renamed.get(image) or self.annotations.file_names[image].decode()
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
        if self.test_mode:  # for the evaluator; training sets must keep equal metainfo to be concatenated
            self._metainfo["ann_file"] = self.ann_file

    def _filtered_images(self) -> np.ndarray:
        annotations = self.annotations
        keep = np.ones(len(annotations.image_ids), bool)
        if self.test_mode:
            return np.flatnonzero(keep)
        if not len(annotations.labels):
            raise UserError(f"{self.ann_file} has no annotations to train on. For a test set, pass test_mode=True.")
        options = self.filter_cfg or {}
        keep &= np.minimum(annotations.heights, annotations.widths) >= options.get("min_size", 0)
        if options.get("filter_empty_gt"):
            keep &= np.diff(annotations.bounds) > 0
        if not keep.any():
            raise UserError(f"No image of {self.ann_file} passes filter_cfg={dict(options)}. Relax the filter.")
        if not keep.all():
            print_log(f"filter_cfg leaves out {(~keep).sum()} of the {len(keep)} images of {self.ann_file}.", "current")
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
            message = f"{without} annotations of {self.ann_file} have no usable mask. Training ignores them."
            print_log(message, "current", logging.WARNING)
