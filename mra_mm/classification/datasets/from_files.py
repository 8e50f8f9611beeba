"""Data sets of image files: class folders, lists and tables."""

import logging
import os
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

from mmengine.dataset import Compose
from mmengine.logging import print_log
from mmpretrain.datasets import BaseDataset
from mmpretrain.registry import DATASETS

from mra_mm.classification.transforms.loading import LoadImageIfNeeded
from mra_mm.classification.transforms.long_images import with_trimming
from mra_mm.engine.read_pixels import take_reading
from mra_mm.errors import UserError
from mra_mm.formats.class_folders import class_folders, read_class_folders
from mra_mm.formats.class_tables import read_image_list
from mra_mm.formats.held_out import selected
from mra_mm.formats.image_files import locate_images
from mra_mm.formats.labelled import Labelled, match_names
from mra_mm.formats.sources import Source, open_source
from mra_mm.limits import check_classes
from mra_mm.longtail.seeding import SeededDraws

Records = list[dict[str, Any]]


class SeededDataset(SeededDraws, BaseDataset):
    """The base of our data sets. `pipeline` and the other arguments are those of mmpretrain's `BaseDataset`."""

    def __init__(self, pipeline: Sequence[Any] = (), **kwargs: Any) -> None:
        # Configs keep the stock name for the inferencers. Ours decodes alike, and names a bad file in one message.
        steps = [LoadImageIfNeeded() if step == dict(type="LoadImageFromFile") else step for step in pipeline]
        super().__init__(pipeline=steps, **kwargs)
        with_own_loading(self.pipeline)


def with_own_loading(pipeline: Compose) -> Compose:
    """Fold `ReadPixels` into a pipeline's loading step, and trim very long images."""
    reading, others = take_reading(pipeline.transforms)
    if loaders := [step for step in others if isinstance(step, LoadImageIfNeeded)]:
        loaders[0].reading, pipeline.transforms = reading, with_trimming(others)
    return pipeline


@DATASETS.register_module()
class ImageList(SeededDataset):
    """A list of `path label` lines, as ImageNet-LT, iNaturalist18 and Places-LT are published.

    Args:
        ann_file: The list. Its paths start from `data_root`.
        num_classes: Needed unless `classes` names them.
        check_images: Stop at the start if a listed file is missing.
    """

    def __init__(self, ann_file: str, num_classes: int | None = None, check_images: bool = True, **kwargs: Any) -> None:
        self.num_classes, self.check_images = num_classes, check_images
        super().__init__(ann_file=ann_file, **kwargs)

    def load_data_list(self) -> Records:
        check_classes(self.num_classes or 0, self.ann_file)
        classes = self._metainfo.setdefault("classes", tuple(map(str, range(self.num_classes or 0))))
        if not classes or self.num_classes not in (None, len(classes)):
            raise UserError(f"The data set of {self.ann_file} needs num_classes or classes, and they must agree.")
        listed = read_image_list(self.ann_file, len(classes))
        names = [name for name, _ in listed]
        names = locate_images(names, self.img_prefix, self.ann_file) if self.check_images else names
        return _file_records(self.img_prefix, names, [label for _, label in listed])


@DATASETS.register_module()
class LabelledImages(SeededDataset):
    """Class folders, a list, a table or iNaturalist's JSON, whose classes are the names that occur in it.

    Args:
        source: The folder or file.
        images: The folder that a file's paths start from. By default the file's own.
        classes_from: The training set's `source`, which fixes the labels of a validation set.
        without, only: A JSON list of paths in `source`, to leave out or to keep alone. `mra-mm init` writes one.
        part: "train", "val" or "test", in a table that has a column for that. By default all its rows.
        label_column, group_by: The heading of the classes' column, and of a column that is not it.
        trained_classes: A checkpoint's, which the runner passes. If they are the same classes, their spelling holds.
    """

    def __init__(
        self,
        source: str,
        images: str | None = None,
        classes_from: str | None = None,
        without: str | None = None,
        only: str | None = None,
        part: str | None = None,
        label_column: str | None = None,
        group_by: str | None = None,
        trained_classes: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        self.source, self.classes_from, self.without, self.only = source, classes_from, without, only
        self.part, self.label_column, self.group_by = part, label_column, group_by
        self.trained_classes = list(trained_classes)
        self.images = images or (source if os.path.isdir(source) else os.path.dirname(source))
        super().__init__(ann_file="", **kwargs)

    def load_data_list(self) -> Records:
        source = self._open(self.source).part_for(self.part).grouped_if_it_can(self.group_by)
        whole = source.labelled(self.CLASSES or self.trained_classes)
        notes = whole.notes if source.format != "folders" else []  # `inspect` lists a folder's strays
        if source.parts and not source.part:
            notes = [
                *notes,
                f"{source} has the parts {', '.join(source.parts)}, and all are read. Choose one with `part`.",
            ]
        for note in notes:
            print_log(note, "current", logging.WARNING)
        self._metainfo["classes"] = classes = tuple(self.CLASSES or self._classes(source, whole))
        keep = selected(whole.files, self.only, self.without)
        own = Labelled(whole.source, list(compress(whole.files, keep)), list(compress(whole.names, keep)))
        files = own.files if source.format == "folders" else locate_images(own.files, self.images, self.source)
        return _file_records(self.images, files, own.labels(classes))

    def _open(self, path: str) -> Source:
        return open_source(Path(path), label_column=self.label_column, task="classification")

    def _classes(self, source: Source, whole: Labelled) -> Sequence[str]:
        if self.classes_from:
            training = self._open(self.classes_from).select("train")
            whole = training.grouped_if_it_can(self.group_by).labelled(self.trained_classes)
        elif source.part not in (None, "train"):
            whole = source.select("train").labelled(self.trained_classes)
        names = whole.classes()
        labels = match_names(set(names), self.trained_classes)
        same = len(labels) == len(names) and len(set(labels.values())) == len(self.trained_classes)
        return self.trained_classes if same else names


@DATASETS.register_module()
class ClassFolders(SeededDataset):
    """Images in `data_root/<split>/<class>/`. The classes are all of `train_split`'s folders, or `classes`."""

    def __init__(self, data_root: str, split: str = "train", train_split: str = "train", **kwargs: Any) -> None:
        self.split, self.train_split = split, train_split
        super().__init__(ann_file="", data_root=os.path.expanduser(data_root), **kwargs)

    def load_data_list(self) -> Records:
        self._metainfo["classes"] = self.CLASSES or tuple(class_folders(Path(self.data_root, self.train_split)))
        found = read_class_folders(Path(self.data_root, self.split))
        return _file_records(str(found.source), found.files, found.labels(self.CLASSES))


def _file_records(root: str, names: Sequence[str], labels: Sequence[int]) -> Records:
    if not names:
        raise UserError(
            f"A data set under {root or '.'} has no image. Check its `part`, and its list of held-out images."
        )
    pairs = zip(names, labels, strict=True)
    return [dict(img_path=os.path.join(root, name), gt_label=label) for name, label in pairs]
